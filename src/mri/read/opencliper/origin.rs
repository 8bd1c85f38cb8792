//! Between k-space with its origin at index 0, whose inverse FFT divides by N, and the centred, unitary kind.

use std::f64::consts::TAU;

use crate::io::Variable;
use crate::mri::{Axis, AxisNames};
use crate::ops::Expr;
use crate::{ArrayRef, Complex32, NDArray, Result};

pub(super) fn to_centre(kspace: &ArrayRef<Complex32>, axes: &[usize]) -> Result<NDArray<Complex32>> {
    ramped(kspace, axes, 1.0)?.fftshift(axes)
}

pub(super) fn to_start(kspace: &ArrayRef<Complex32>, axes: &[usize]) -> Result<NDArray<Complex32>> {
    ramped(&kspace.ifftshift(axes)?, axes, -1.0)
}

/// For x, y and z, whether the echo is in the middle after all. OpenCLIPER's own examples have it there, which gives their images
/// an alternating sign that coil estimation, wavelets and warping must not see.
pub(super) fn is_in_middle(kspace: &Variable, axes: &AxisNames) -> Result<[bool; 3]> {
    let mut series =
        (0..kspace.shape().len()).filter(|&axis| matches!(axes.as_slice()[axis], Axis::Time | Axis::Other));
    let first = series.try_fold(kspace.clone(), |part, axis| part.slice(axis, ..1))?.read_cast::<Complex32>()?;
    let mut found = [false; 3];
    for (is_found, axis) in found.iter_mut().zip([Axis::X, Axis::Y, Axis::Z]) {
        let Some((axis, len)) =
            axes.position(axis).map(|axis| (axis, first.shape()[axis])).filter(|(_, len)| len % 2 == 0)
        else {
            continue;
        };
        *is_found = first.view().slice(axis, len / 4..len - len / 4)?.norm().item()? > 0.9 * first.norm().item()?;
    }
    Ok(found)
}

/// Moves the image by half of each axis and rescales it, forth or back as `sign` says.
fn ramped(kspace: &ArrayRef<Complex32>, axes: &[usize], sign: f64) -> Result<NDArray<Complex32>> {
    let ramp = |&axis: &usize| {
        let (len, mut shape) = (kspace.shape()[axis], vec![1; kspace.rank()]);
        shape[axis] = len;
        NDArray::from_fn(shape, |index| match index[axis] * (len / 2) % len {
            half if 2 * half == len => -Complex32::ONE,
            turn => Complex32::cis((sign * TAU * turn as f64 / len as f64) as f32),
        })
    };
    let ramps: Vec<NDArray<Complex32>> = axes.iter().map(ramp).collect::<Result<_>>()?;
    let scale = axes.iter().map(|&axis| kspace.shape()[axis] as f64).product::<f64>().powf(-sign / 2.0);
    ramps.iter().fold(kspace * scale as f32, |product: Expr<Complex32>, ramp| product * ramp).eval()
}
