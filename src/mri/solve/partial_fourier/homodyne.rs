//! Homodyne detection (Noll, Nishimura and Macovski, IEEE Transactions on Medical Imaging, 1991), for each coil by itself.
//!
//! A sample's opposite lies as far from the echo on its other side. The band is the part of k-space in which both are measured.

use super::extent::{AxisExtent, Coverage, Extent};
use crate::ops::Expr;
use crate::{ArrayRef, Complex32, Result};

/// The window for the phase falls over all of the band, as a Hann window.
const PHASE_TAPER: f32 = 1.0;
/// The share of the band over which the weights pass from 1 to 0 and to 2. A longer ramp adds noise, and a step rings.
const RAMP: f32 = 0.15;
/// The phase keeps all of its detail along the axes that lack nothing.
const SHARPNESS: f32 = f32::INFINITY;

/// Turns the `kspace` of one image, which has `extent`, into its coil images. They have the phase of the band's images.
pub(super) fn transform_in_place(kspace: &mut ArrayRef<Complex32>, extent: &Extent) -> Result<()> {
    let mut phases = (&*kspace * extent.band_window(PHASE_TAPER, SHARPNESS)?).eval()?;
    extent.inverse_fft().apply_in_place(&mut phases)?;
    phases.update(|blurred| blurred / blurred.clone().abs().maximum(f32::MIN_POSITIVE))?;

    let weights = weights(extent)?;
    kspace.update(|kspace| kspace * weights)?;
    extent.inverse_fft().apply_in_place(kspace)?;
    kspace.update(|images| &phases * (images * phases.conj()).real())
}

/// The weight of each sample, such that a sample and its opposite have 2 together.
///
/// Where several axes are partial, there are corners in which neither is measured. Those stay 0.
fn weights(extent: &Extent) -> Result<Expr<'static, f32>> {
    let own = extent.weights(presence)?;
    let opposite = extent.weights(|axis, index| {
        let len = axis.span.len;
        presence(axis, (2 * axis.echo + len - index) % len)
    })?;
    Ok(&own * 2.0f32 / (&own + opposite).maximum(f32::MIN_POSITIVE))
}

/// How fully `index` of `axis` counts as measured: 1, but for a ramp down to the missing side.
fn presence(axis: &AxisExtent, index: usize) -> f32 {
    if axis.coverage != Coverage::Partial || (index == 0 && axis.has_wrapped_line) {
        return 1.0;
    }
    let is_on_short_side = (index < axis.echo) == axis.lacks_start();
    if is_on_short_side { axis.window(index, axis.half_band() as f32, RAMP) } else { f32::from(axis.has(index)) }
}
