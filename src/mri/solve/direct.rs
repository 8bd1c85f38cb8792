//! Reconstructions without iteration: an inverse FFT or gridding, and a sum over the coils.

use rayon::prelude::*;

use crate::mri::pieces::batch::{Batch, COILS, SPACE};
use crate::mri::pieces::division::Division;
use crate::mri::{Acquisition, Axis, Espirit, ImageLayout, Method, PieceReport, Survey};
use crate::ops::{Axes, Fft};
use crate::{ArrayRef, Complex32, NDArray, Result};

/// The root sum of squares, or with `espirit`, the combination by the scan's maps or else by those that it estimates.
/// The pieces that it estimates maps for are added to `reports`.
pub(crate) fn reconstruct(
    mut scan: Acquisition,
    layout: &ImageLayout,
    shape: &[usize],
    espirit: Option<&Espirit>,
    pieces_at_once: usize,
    reports: &mut Vec<PieceReport>,
) -> Result<NDArray<Complex32>> {
    if !scan.axes.is_cartesian() || espirit.is_some() && scan.maps.is_none() {
        return Division::new(&scan, layout, pieces_at_once)?.join(shape, &mut |batches| {
            let done: Vec<_> =
                batches.par_iter().map(|batch| reconstruct_batch(batch, espirit)).collect::<Result<_>>()?;
            let mut images = Vec::new();
            for (image, of_batch) in done {
                images.push(image);
                reports.extend(of_batch);
            }
            Ok(images)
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

fn reconstruct_batch(batch: &Batch, espirit: Option<&Espirit>) -> Result<(NDArray<Complex32>, Vec<PieceReport>)> {
    let coil_images = match (batch.nufft()?, &batch.mask) {
        (Some(nufft), _) => batch.gridded(&nufft)?,
        (None, Some(mask)) => batch.kspace.masked(mask).eval()?.ifft_centered(&SPACE)?,
        (None, None) => batch.kspace.ifft_centered(&SPACE)?,
    };
    let coil_images = batch.unrolled(coil_images)?;
    let Some(espirit) = espirit else { return Ok((sum_coils(&coil_images, None, &[COILS])?, Vec::new())) };

    let maps = espirit.unless_given(batch)?;
    let mut reports = Vec::new();
    if batch.maps.is_none() {
        for (&piece, needs_another_set) in batch.numbers.iter().zip(maps.needs_another_set) {
            reports.push(PieceReport { piece, needs_another_set, solver: None });
        }
    }
    Ok((sum_coils(&coil_images, Some(&maps.values), &[COILS])?, reports))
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
pub(crate) fn whitened(scan: Acquisition, method: Method, survey: Option<Survey>) -> Result<Acquisition> {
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
