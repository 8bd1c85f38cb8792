//! Interpolation from the coarse grid to the image's. It wraps around, as the eigenproblems' matrices do.

use std::ops::RangeInclusive;

use crate::mri::calibrate::dense::along_axis;
use crate::ops::Axes;
use crate::{Complex32, Inexact, NDArray, Order, Result};

/// A coarse axis is cut into this many stretches, each of which is enlarged from only the points around it.
const STRETCHES: RangeInclusive<usize> = 6..=10;
/// Products with fewer rows or columns are too small to gain from that.
const SHORTEST_SIDE: usize = 32;
/// The coarse points that a fine one depends on.
const TAPS: usize = 4;

/// Stretches `axis` to `len` by cubic interpolation, with its middle kept in the middle.
pub(super) fn enlarge<T: Inexact + From<f32>>(array: &NDArray<T>, axis: usize, len: usize) -> Result<NDArray<T>> {
    let mut shape = array.shape().to_vec();
    let coarse = shape[axis];
    let before: usize = shape[..axis].iter().product();
    let after: usize = shape[axis + 1..].iter().product();
    let place = |fine: usize| (fine as f64 - (len / 2) as f64) * coarse as f64 / len as f64 + (coarse / 2) as f64;

    let stretches = STRETCHES.rev().find(|&count| len.is_multiple_of(count) && len / count >= SHORTEST_SIDE);
    let Some(stretches) = stretches.filter(|_| after >= SHORTEST_SIDE) else {
        let half = coarse as f64 / 2.0;
        let wrapped = |distance: f64| (distance + half).rem_euclid(coarse as f64) - half;
        let weights =
            NDArray::from_fn([len, coarse], |index| T::from(cubic(wrapped(place(index[0]) - index[1] as f64))))?;
        return along_axis(&weights, array, axis);
    };

    let per_stretch = len / stretches;
    let window = coarse.div_ceil(stretches) + TAPS;
    let coarse_point = |stretch: usize, tap: usize| place(stretch * per_stretch).floor() - 1.0 + tap as f64;
    let points = NDArray::from_fn(stretches * window, |index| {
        coarse_point(index[0] / window, index[0] % window).rem_euclid(coarse as f64) as u32
    })?;
    let weights = NDArray::from_fn([stretches, per_stretch, window], |index| {
        T::from(cubic(place(index[0] * per_stretch + index[1]) - coarse_point(index[0], index[2])))
    })?;
    let windows =
        array.gather(axis, &points)?.to_order(Order::RowMajor)?.reshape([before, stretches, window, after])?;
    shape[axis] = len;
    weights.matmul(&windows)?.reshape(shape)
}

/// Lagrange's weight for a point at `distance`.
fn cubic(distance: f64) -> f32 {
    let distance = distance.abs() as f32;
    match distance {
        ..1.0 => (1.0 - distance) * (1.0 + distance) * (2.0 - distance) / 2.0,
        ..2.0 => (1.0 - distance) * (2.0 - distance) * (3.0 - distance) / 6.0,
        _ => 0.0,
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_wave_is_enlarged_to_itself() {
        let wave = |point: usize, len: usize| {
            (std::f64::consts::TAU * (point as f64 - (len / 2) as f64) / len as f64 + 1.0).sin()
        };
        for (coarse, len, columns) in
            [(64, 320, 40), (64, 320, 3), (64, 67, 40), (64, 297, 32), (40, 224, 40), (64, 192, 33)]
        {
            let array = NDArray::from_fn([2, coarse, columns], |index| wave(index[1], coarse) as f32).unwrap();
            let enlarged = enlarge(&array, 1, len).unwrap();
            let expected = NDArray::from_fn([2, len, columns], |index| wave(index[1], len) as f32).unwrap();
            let error = (&enlarged - &expected).abs().max(..).item().unwrap();
            assert!(error < 1e-4, "{coarse} to {len} with {columns} columns: {error}");
        }
    }
}
