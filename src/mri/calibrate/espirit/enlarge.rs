//! Cubic interpolation from ESPIRiT's coarse grid to the image's, one axis at a time.
//!
//! ESPIRiT finds its eigenvectors, which become the coil maps, on a coarse grid of points. The image's own points are called fine.
//! Interpolation is a product with a matrix of weights, and wraps around, since the coarse values are a Fourier series. Most of that
//! matrix is 0, so a long axis is cut into stretches, each of which is made from only the coarse points around it.

use std::ops::RangeInclusive;

use crate::mri::calibrate::dense::along_axis;
use crate::ops::Axes;
use crate::{Complex32, Inexact, NDArray, Order, Result};

/// Into how many stretches an axis may be cut.
const STRETCHES: RangeInclusive<usize> = 6..=10;
/// Products with fewer rows or columns are too small to gain from stretches.
const SHORTEST_SIDE: usize = 32;
/// How many coarse points a fine one depends on.
const TAPS: usize = 4;

/// Enlarges `axis` of `array` to `len` by cubic interpolation, with its middle kept in the middle.
pub(crate) fn enlarge<T: Inexact + From<f32>>(array: &NDArray<T>, axis: usize, len: usize) -> Result<NDArray<T>> {
    let columns: usize = array.shape()[axis + 1..].iter().product();
    // The most stretches that are equal and not too short.
    let stretches = STRETCHES.rev().find(|&count| len.is_multiple_of(count) && len / count >= SHORTEST_SIDE);
    match stretches {
        Some(stretches) if columns >= SHORTEST_SIDE => enlarge_in_stretches(array, axis, len, stretches),
        _ => enlarge_at_once(array, axis, len),
    }
}

/// Enlarges `axis` to `len` with one matrix, of fine × coarse points.
fn enlarge_at_once<T: Inexact + From<f32>>(array: &NDArray<T>, axis: usize, len: usize) -> Result<NDArray<T>> {
    let coarse_len = array.shape()[axis];
    let half = coarse_len as f64 / 2.0;
    let weights = NDArray::from_fn([len, coarse_len], |index| {
        let distance = coarse_position(index[0], len, coarse_len) - index[1] as f64;
        let shorter_way_round = (distance + half).rem_euclid(coarse_len as f64) - half;
        T::from(cubic_weight(shorter_way_round))
    })?;
    along_axis(&weights, array, axis)
}

/// Enlarges `axis` to `len` in equal `stretches`. Each has a small matrix of its own, which is applied to a window of coarse points.
fn enlarge_in_stretches<T: Inexact + From<f32>>(
    array: &NDArray<T>,
    axis: usize,
    len: usize,
    stretches: usize,
) -> Result<NDArray<T>> {
    let coarse_len = array.shape()[axis];
    let stretch_len = len / stretches;
    let window_len = coarse_len.div_ceil(stretches) + TAPS;
    // A window starts one coarse point before its stretch, and may reach beyond either end of the axis.
    let window_start = |stretch: usize| coarse_position(stretch * stretch_len, len, coarse_len).floor() - 1.0;

    let window_indices = NDArray::from_fn(stretches * window_len, |index| {
        let coarse = window_start(index[0] / window_len) + (index[0] % window_len) as f64;
        coarse.rem_euclid(coarse_len as f64) as u32
    })?;
    let weights = NDArray::from_fn([stretches, stretch_len, window_len], |index| {
        let fine = index[0] * stretch_len + index[1];
        let coarse = window_start(index[0]) + index[2] as f64;
        T::from(cubic_weight(coarse_position(fine, len, coarse_len) - coarse))
    })?;

    let before: usize = array.shape()[..axis].iter().product();
    let after: usize = array.shape()[axis + 1..].iter().product();
    let windows = array.gather(axis, &window_indices)?.to_order(Order::RowMajor)?;
    let windows = windows.reshape([before, stretches, window_len, after])?;

    let mut shape = array.shape().to_vec();
    shape[axis] = len;
    weights.matmul(&windows)?.reshape(shape)
}

/// Where the point `fine` of an axis of `fine_len` lies among the `coarse_len` points of the same axis.
fn coarse_position(fine: usize, fine_len: usize, coarse_len: usize) -> f64 {
    (fine as f64 - (fine_len / 2) as f64) * coarse_len as f64 / fine_len as f64 + (coarse_len / 2) as f64
}

/// The weight of a point at `distance` in Lagrange's interpolation through four points.
fn cubic_weight(distance: f64) -> f32 {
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
    let inner_products = (vectors.conj() * &next).sum(Axes::keep(coil_axis));
    let mut phase_steps = inner_products.arg().eval()?;

    // What the steps leave of a whole turn is spread evenly, so that the last vector also fits the first.
    let total = phase_steps.sum(Axes::keep(axis)).eval()?;
    let left_over = total.cos().with_imag(total.sin()).arg();
    phase_steps.update(|steps| steps - left_over / len as f32)?;

    // Each vector is turned back by the sum of the steps before it.
    let running_sum = NDArray::from_fn([len, len], |index| f32::from(index[1] < index[0]))?;
    let phases = along_axis(&running_sum, &phase_steps, axis)?;
    let phase_factors = phases.cos().with_imag(-phases.sin()).eval()?;
    vectors.update(|vectors| vectors * &phase_factors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_wave_is_enlarged_to_itself() {
        let wave = |point: usize, len: usize| {
            (std::f64::consts::TAU * (point as f64 - (len / 2) as f64) / len as f64 + 1.0).sin()
        };
        let cases = [(64, 320, 40), (64, 320, 3), (64, 67, 40), (64, 297, 32), (40, 224, 40), (64, 192, 33)];
        for (coarse, len, columns) in cases {
            let array = NDArray::from_fn([2, coarse, columns], |index| wave(index[1], coarse) as f32).unwrap();
            let enlarged = enlarge(&array, 1, len).unwrap();
            let expected = NDArray::from_fn([2, len, columns], |index| wave(index[1], len) as f32).unwrap();
            let error = (&enlarged - &expected).abs().max(..).item().unwrap();
            assert!(error < 1e-4, "{coarse} to {len} with {columns} columns: {error}");
        }
    }
}
