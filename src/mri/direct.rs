//! Reconstructions without iteration: an inverse FFT, and a sum over the coils.

use super::{Axis, AxisNames};
use crate::ops::{Axes, Fft};
use crate::{ArrayRef, Complex32, NDArray, Result};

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
    let maps = maps.view().reshape(axes.align_maps(maps.shape(), kspace.shape())?)?;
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
