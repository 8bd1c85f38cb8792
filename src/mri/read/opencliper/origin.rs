//! Converting between OpenCLIPER's k-space, which has its origin at index 0 and whose inverse FFT divides by N, and the centred,
//! unitary kind.

use std::f64::consts::TAU;

use crate::io::Variable;
use crate::mri::{Axis, AxisNames};
use crate::ops::Expr;
use crate::{ArrayRef, Complex32, NDArray, Result};

/// The echo is in the middle half of an axis if that has more than this share of the k-space's norm.
const SHARE_OF_ECHO: f32 = 0.9;

/// Converts OpenCLIPER's `kspace`, whose axes of space are `axes`, to the centred kind.
pub(super) fn to_centre(kspace: &ArrayRef<Complex32>, axes: &[usize]) -> Result<NDArray<Complex32>> {
    with_image_moved(kspace, axes, 1.0)?.fftshift(axes)
}

/// Converts centred `kspace`, whose axes of space are `axes`, to OpenCLIPER's kind.
pub(super) fn to_start(kspace: &ArrayRef<Complex32>, axes: &[usize]) -> Result<NDArray<Complex32>> {
    with_image_moved(&kspace.ifftshift(axes)?, axes, -1.0)
}

/// Tells for x, y and z whether the echo is in the middle after all. OpenCLIPER's own examples have it there, which gives their images
/// an alternating sign that coil estimation, wavelets and warping must not see.
pub(super) fn has_echo_in_middle(kspace: &Variable, axes: &AxisNames) -> Result<[bool; 3]> {
    let mut first_frame = kspace.clone();
    for (position, axis) in axes.as_slice().iter().enumerate() {
        if matches!(axis, Axis::Time | Axis::Other) {
            first_frame = first_frame.slice(position, ..1)?;
        }
    }
    let first_frame = first_frame.read_cast::<Complex32>()?;

    let mut is_in_middle = [false; 3];
    for (number, axis) in [Axis::X, Axis::Y, Axis::Z].into_iter().enumerate() {
        let Some(position) = axes.position(axis) else { continue };
        let len = first_frame.shape()[position];
        if len.is_multiple_of(2) {
            let middle_half = first_frame.view().slice(position, len / 4..len - len / 4)?;
            is_in_middle[number] = middle_half.norm().item()? > SHARE_OF_ECHO * first_frame.norm().item()?;
        }
    }
    Ok(is_in_middle)
}

/// `kspace` with its image moved by half of each of `axes` and rescaled, forth or back as `sign` says.
fn with_image_moved(kspace: &ArrayRef<Complex32>, axes: &[usize], sign: f64) -> Result<NDArray<Complex32>> {
    let ramps: Vec<NDArray<Complex32>> =
        axes.iter().map(|&axis| phase_ramp(kspace.shape(), axis, sign)).collect::<Result<_>>()?;
    let pixels: f64 = axes.iter().map(|&axis| kspace.shape()[axis] as f64).product();

    let mut product: Expr<Complex32> = kspace * pixels.powf(-sign / 2.0) as f32;
    for ramp in &ramps {
        product = product * ramp;
    }
    product.eval()
}

/// The phases along `axis` of a k-space of `shape` that move its image by half of that axis.
fn phase_ramp(shape: &[usize], axis: usize, sign: f64) -> Result<NDArray<Complex32>> {
    let len = shape[axis];
    let mut ramp_shape = vec![1; shape.len()];
    ramp_shape[axis] = len;
    NDArray::from_fn(ramp_shape, |index| {
        // The phase is `steps / len` of a turn, and half a turn is made exact.
        let steps = index[axis] * (len / 2) % len;
        if 2 * steps == len { -Complex32::ONE } else { Complex32::cis((sign * TAU * steps as f64 / len as f64) as f32) }
    })
}
