//! Reconstructions without iteration: an inverse FFT or gridding, and a sum over the coils.

use super::piece::{self, COILS, Piece, SPACE};
use super::{Acquisition, Axis, AxisNames, Espirit, Method, Survey};
use crate::ops::{Axes, Fft};
use crate::{ArrayRef, Complex32, NDArray, Result, View};

/// The root sum of squares, or with `espirit`, the combination by the scan's maps or else by those that it estimates.
pub(super) fn reconstruct(
    mut scan: Acquisition,
    layout: &(AxisNames, Vec<usize>),
    shape: &[usize],
    espirit: Option<&Espirit>,
) -> Result<NDArray<Complex32>> {
    if !scan.axes.is_cartesian() || espirit.is_some() && scan.maps.is_none() {
        return piece::joined(&scan, layout, shape, &mut |piece| {
            let maps =
                |espirit: &Espirit| piece.maps.clone().map_or_else(|| espirit.of_piece(piece).map(View::from), Ok);
            sum_coils(&piece.unrolled(coil_images(piece)?)?, espirit.map(maps).transpose()?.as_deref(), &[COILS])
        });
    }
    let maps = scan.maps.as_deref().filter(|_| espirit.is_some());
    // The FFT too must run where the maps are, if only they have a device.
    if let (None, Some(device)) = (scan.kspace.device(), maps.and_then(|maps| maps.device())) {
        scan.kspace = scan.kspace.on(&device);
    }
    if let Some(mask) = &scan.mask {
        scan.kspace.update(|kspace| kspace.masked(mask))?;
    }
    Fft::inverse(&scan.axes.spatial()).centered().apply_in_place(&mut scan.kspace)?;
    sum_coils(&scan.kspace, maps, scan.axes.position(Axis::Coil).as_slice())
}

fn coil_images(piece: &Piece) -> Result<NDArray<Complex32>> {
    match (piece.nufft()?, &piece.mask) {
        (Some(nufft), _) => piece.gridded(&nufft),
        (None, Some(mask)) => piece.kspace.masked(mask).eval()?.ifft_centered(&SPACE),
        (None, None) => piece.kspace.ifft_centered(&SPACE),
    }
}

fn sum_coils(
    images: &ArrayRef<Complex32>,
    maps: Option<&ArrayRef<Complex32>>,
    axis: &[usize],
) -> Result<NDArray<Complex32>> {
    match maps {
        Some(maps) => (images * maps.conj()).sum(Axes::keep(axis)).eval(),
        None => images.rss(Axes::keep(axis)).cast().eval(),
    }
}

/// Whitening changes how strong given maps are at each pixel. A solver allows for that, and `combine` needs it undone.
pub(super) fn whitened(scan: Acquisition, method: Method, survey: Option<Survey>) -> Result<Acquisition> {
    let axis = scan.image_axes().position(Axis::Coil);
    let powers = |maps: &NDArray<Complex32>| maps.abs2().sum(Axes::keep(axis.as_slice())).eval();
    let before =
        scan.maps.as_ref().filter(|_| method == Method::Combine && scan.noise.is_some()).map(powers).transpose()?;
    let mut scan = scan.whiten_for(survey)?;
    if let (Some(before), Some(maps)) = (before, &mut scan.maps) {
        let gains = (&before / powers(maps)?.maximum(f32::MIN_POSITIVE)).eval()?;
        maps.update(|maps| maps * &gains)?;
    }
    Ok(scan)
}
