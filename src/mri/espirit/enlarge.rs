//! Interpolation from the coarse grid to the image's. It wraps around, as the eigenproblems' matrices do.

use crate::mri::dense::along_axis;
use crate::ops::Axes;
use crate::{Complex32, Inexact, NDArray, Result};

/// Stretches `axis` to `len` by cubic interpolation, with its middle kept in the middle.
pub(super) fn enlarge<T: Inexact + From<f32>>(array: &NDArray<T>, axis: usize, len: usize) -> Result<NDArray<T>> {
    let coarse = array.shape()[axis] as f64;
    let weights = NDArray::from_fn([len, array.shape()[axis]], |index| {
        let place = (index[0] as f64 - (len / 2) as f64) * coarse / len as f64 + (coarse / 2.0).floor();
        let distance = ((place - index[1] as f64 + coarse / 2.0).rem_euclid(coarse) - coarse / 2.0).abs() as f32;
        T::from(match distance {
            ..1.0 => (1.0 - distance) * (1.0 + distance) * (2.0 - distance) / 2.0,
            ..2.0 => (1.0 - distance) * (2.0 - distance) * (3.0 - distance) / 6.0,
            _ => 0.0,
        })
    })?;
    along_axis(&weights, array, axis)
}

/// Turns each of `vectors`, whose coils are along `coil_axis`, into phase with its neighbours on `axis`.
///
/// An eigenvector's phase is arbitrary. Between two of opposite phase, interpolation would cancel them and leave a wrong map.
pub(super) fn align_phases(vectors: &mut NDArray<Complex32>, coil_axis: usize, axis: usize) -> Result<()> {
    let len = vectors.shape()[axis];
    let next = vectors.roll(&[axis], &[-1])?;
    let mut steps = (vectors.conj() * &next).sum(Axes::keep(&[coil_axis])).arg().eval()?;

    // What the steps leave of a whole turn is spread evenly, so that the last vector also fits the first.
    let total = steps.sum(Axes::keep(&[axis])).eval()?;
    steps.update(|steps| steps - total.cos().with_imag(total.sin()).arg() / len as f32)?;
    let running_sum = NDArray::from_fn([len, len], |index| f32::from(index[1] < index[0]))?;
    let phases = along_axis(&running_sum, &steps, axis)?;
    let turns = phases.cos().with_imag(-phases.sin()).eval()?;
    vectors.update(|vectors| vectors * &turns)
}
