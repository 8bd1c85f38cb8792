//! Projection onto convex sets (Haacke, Lindskog and Lin, Journal of Magnetic Resonance, 1991), with the coils taken together and a
//! Wiener filter on what is filled in.
//!
//! The band is the part of k-space that is measured on both sides of the echo. Its blurred coil images, divided by their root sum of
//! squares, are the sensitivities. Those include the object's phase, so combining the coils by them should give a real image. The two sets
//! are the coil images for which that is so, and those that agree with the measured samples.
//!
//! Plain POCS copies the noise of the measured side to the missing one, and on a noisy scan does worse than zero filling. Hence the filter.

use std::f32::consts::LN_2;

use super::extent::Extent;
use crate::ops::{Axes, Filter};
use crate::{ArrayRef, Complex32, NDArray, Result};

/// The share of the band over which the window for the sensitivities falls to 0.
const TAPER: f32 = 0.85;
/// The sensitivities have this much more detail along the axes that lack nothing. All of it would make them noisy.
const SHARPNESS: f32 = 4.0;
/// How many projections follow the first estimate. More change the error by about 1%.
const PROJECTIONS: usize = 1;
/// The side of the neighbourhood in k-space over which the estimate's power is averaged.
const NEIGHBOURHOOD: usize = 7;
/// The noise counts this many times in the filter, since the phase fits the missing side less well than the band.
const CAUTION: f32 = 1.5;

/// Fills the missing side of the `kspace` of one image, which has `extent`. Where the estimate is only noise, what is there stays.
pub(super) fn fill(kspace: &mut ArrayRef<Complex32>, extent: &Extent) -> Result<()> {
    let coil_axis = extent.coil_axis.as_slice();
    let missing = extent.missing()?;
    let sensitivities = sensitivities(kspace, extent)?;
    let combine = |images: &ArrayRef<Complex32>| (images * sensitivities.conj()).sum(Axes::keep(coil_axis)).eval();

    let mut estimate = extent.inverse_fft().apply(kspace)?;
    let zero_filled = combine(&estimate)?;
    let noise = noise_power(&zero_filled, extent)?;

    // A projection only halves what is lacking. The conjugate goes twice as far, which is all the way if the phase is constant.
    estimate.assign(&sensitivities * zero_filled.conj())?;
    drop(zero_filled);
    extent.forward_fft().apply_in_place(&mut estimate)?;
    for _ in 0..PROJECTIONS {
        estimate.update(|estimate| missing.clone().select(estimate, &*kspace))?;
        extent.inverse_fft().apply_in_place(&mut estimate)?;
        let combined = combine(&estimate)?;
        estimate.assign(&sensitivities * combined.real())?;
        extent.forward_fft().apply_in_place(&mut estimate)?;
    }

    // Powers are relative to the peak, so that no scanner's units overflow.
    let power = (estimate.rss(Axes::keep(coil_axis)).eval()? / extent.peak).square().masked(missing.clone()).eval()?;
    let power = Filter::along(&extent.space()).uniform(&power, &[NEIGHBOURHOOD])?;
    let gain = ((&power - &noise * CAUTION).maximum(0.0) / power.maximum(f32::MIN_POSITIVE)).masked(missing).eval()?;
    kspace.update(|kspace| kspace + (&estimate - kspace) * &gain)
}

/// The coils' sensitivities, with the object's phase, from the band of `kspace`. Their root sum of squares is 1.
fn sensitivities(kspace: &ArrayRef<Complex32>, extent: &Extent) -> Result<NDArray<Complex32>> {
    let mut blurred = (kspace * extent.band_window(TAPER, SHARPNESS)?).eval()?;
    extent.inverse_fft().apply_in_place(&mut blurred)?;
    let magnitude = blurred.rss(Axes::keep(extent.coil_axis.as_slice())).eval()?;
    blurred.update(|blurred| blurred / magnitude.maximum(f32::MIN_POSITIVE))?;
    Ok(blurred)
}

/// The power in one sample of k-space, relative to the peak's, of what keeps the `combined` image from being real: its noise, and any
/// phase that is too rapid for the band.
fn noise_power(combined: &ArrayRef<Complex32>, extent: &Extent) -> Result<NDArray<f32>> {
    let mut spectrum = combined.imag().cast::<Complex32>().eval()?;
    extent.forward_fft().apply_in_place(&mut spectrum)?;

    // Outside the band, the missing side makes the image complex too. Taking the phase out has moved the echo to the centre.
    let widest = extent.partial_axes().max_by_key(|axis| axis.half_band()).expect("the image has a missing side");
    let mut band = spectrum.view();
    for axis in &extent.axes {
        let centre = axis.span.len / 2;
        let half_band = axis.half_band().min(axis.span.len - 1 - centre);
        // In the band's inner half, the sensitivities have fitted the noise. A real array's spectrum is the same on both sides.
        let first = if axis.position == widest.position { centre + half_band.div_ceil(2) } else { centre - half_band };
        band = band.slice(axis.position, first..centre + half_band + 1)?;
    }
    let median = (band.abs() / extent.peak).square().eval()?.median(..)?;
    // The imaginary part has half of the noise, and the median of a noise's power is ln 2 of its mean.
    (median * (2.0 / LN_2)).eval()
}
