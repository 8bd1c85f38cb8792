//! Reconstructions without iteration: an inverse FFT, and a sum over the coils.

use super::{Axis, AxisNames};
use crate::ops::{Axes, Fft};
use crate::{ArrayRef, Complex32, Error, NDArray, Result, View};

/// The root sum of squares of the coil images, which are the centred, unitary inverse FFT of `kspace`.
///
/// The result has the same axes, with length 1 for the coils. `kspace` is consumed because it is transformed in place.
pub fn rss(mut kspace: NDArray<Complex32>, axes: &AxisNames) -> Result<NDArray<f32>> {
    axes.check_cartesian(kspace.shape())?;
    Fft::inverse(&axes.spatial()).centered().apply_in_place(&mut kspace)?;
    kspace.rss(coil_axis(axes)).eval()
}

/// The sum over the coils of the conjugate map times the coil image. The result is as for [`rss`].
///
/// `maps` has the axes of `kspace`. Those other than space and coil may have length 1, and may be left out: either the
/// trailing ones, or all of them. Several sets of maps along [`Axis::Map`] give an image each.
pub fn combine(
    mut kspace: NDArray<Complex32>,
    maps: &ArrayRef<Complex32>,
    axes: &AxisNames,
) -> Result<NDArray<Complex32>> {
    axes.check_cartesian(kspace.shape())?;
    let maps = aligned(maps, kspace.shape(), axes)?;
    // The FFT too must run where the maps are, if only they have a device.
    if let (None, Some(device)) = (kspace.device(), maps.device()) {
        kspace = kspace.on(&device);
    }
    Fft::inverse(&axes.spatial()).centered().apply_in_place(&mut kspace)?;
    (&kspace * maps.conj()).sum(coil_axis(axes)).eval()
}

fn coil_axis(axes: &AxisNames) -> Axes {
    Axes::keep(axes.position(Axis::Coil).as_slice())
}

/// `maps` with one axis for each of the data's.
fn aligned<'a>(maps: &'a ArrayRef<Complex32>, shape: &[usize], axes: &AxisNames) -> Result<View<'a, Complex32>> {
    let names = axes.as_slice();
    let must_match = |axis: usize| names[axis].is_spatial() || names[axis] == Axis::Coil;
    let misfit = |maps: &[usize]| {
        (0..shape.len()).find(|&axis| {
            let stretches = maps[axis] == 1 || names[axis] == Axis::Map && shape[axis] == 1 && maps[axis] > 0;
            maps[axis] != shape[axis] && (must_match(axis) || !stretches)
        })
    };
    let mut own = maps.view();
    while own.rank() > shape.len() && own.shape().last() == Some(&1) {
        let last = own.rank() - 1;
        own = own.index_axis(last, 0)?;
    }
    let mismatch = |detail: String| {
        Error::invalid(format!(
            "maps of shape {:?} do not fit data of shape {shape:?} with axes {axes}: {detail}",
            maps.shape()
        ))
    };
    if own.rank() > shape.len() {
        return Err(mismatch("they have more axes".into()));
    }
    let with_trailing = (own.rank()..shape.len()).try_fold(own.clone(), View::insert_axis)?;
    let Some(axis) = misfit(with_trailing.shape()) else { return Ok(with_trailing) };
    let with_others = (0..shape.len()).filter(|&axis| !must_match(axis)).try_fold(own, View::insert_axis);
    with_others.ok().filter(|maps| maps.rank() == shape.len() && misfit(maps.shape()).is_none()).ok_or_else(|| {
        mismatch(format!(
            "'{}' has length {} in the maps and {} in the data",
            names[axis],
            with_trailing.shape()[axis],
            shape[axis]
        ))
    })
}
