//! What registration does along one axis, each as a matrix.

use crate::{NDArray, Result};

type Matrix = Result<NDArray<f32>>;

/// Where pixel `index` of an axis that was shrunk from `len` to `short` is on the whole one.
fn position(index: usize, short: usize, len: usize) -> f32 {
    (index as f32 + 0.5) * len as f32 / short as f32 - 0.5
}

/// From `len` pixels to `short` blurred ones. Even at full size, the blur keeps interpolation from favouring whole pixels.
pub(super) fn shrinking(short: usize, len: usize) -> Matrix {
    let width = 0.7 * len as f32 / short as f32;
    let bell = NDArray::from_fn([short, len], |i| match (i[1] as f32 - position(i[0], short, len)) / width {
        distance if distance.abs() < 4.0 => (-distance * distance / 2.0).exp(),
        _ => 0.0,
    })?;
    (&bell / bell.sum(crate::ops::Axes::keep(&[1]))).eval()
}

/// Control point `j` is at `(j - 1) * spacing`.
pub(super) fn control_points(len: usize, spacing: usize) -> usize {
    (len - 1).div_ceil(spacing) + 3
}

/// From the control points to the `short` pixels.
pub(super) fn splines(short: usize, len: usize, spacing: usize) -> Matrix {
    NDArray::from_fn([short, control_points(len, spacing)], |i| {
        let distance = (position(i[0], short, len) / spacing as f32 + 1.0 - i[1] as f32).abs();
        ((2.0 - distance).max(0.0).powi(3) - 4.0 * (1.0 - distance).max(0.0).powi(3)) / 6.0
    })
}

/// From `coarse` control points to the `fine` ones, at half the spacing, of the same curve.
pub(super) fn subdivision(fine: usize, coarse: usize) -> Matrix {
    NDArray::from_fn([fine, coarse], |i| {
        [6.0, 4.0, 1.0].get((i[0] + 1).abs_diff(2 * i[1])).map_or(0.0, |weight| weight / 8.0)
    })
}

/// Central differences, per pixel of the whole axis.
pub(super) fn slopes(short: usize, len: usize) -> Matrix {
    let at = |index: usize, wanted: usize| f32::from(index == wanted);
    NDArray::from_fn([short, short], |i| {
        (at(i[1], (short - 1).min(i[0] + 1)) - at(i[1], i[0].saturating_sub(1))) * 0.5 * short as f32 / len as f32
    })
}

/// `Dᵀ D` for the differences that `stencil` takes, wherever it fits or all around.
pub(super) fn roughness(len: usize, stencil: &[f32], is_cyclic: bool) -> Matrix {
    let mut sums = vec![0.0; len * len];
    for start in 0..if is_cyclic { len } else { (len + 1).saturating_sub(stencil.len()) } {
        for (row, first) in stencil.iter().enumerate() {
            for (column, second) in stencil.iter().enumerate() {
                sums[(start + row) % len * len + (start + column) % len] += first * second;
            }
        }
    }
    NDArray::from_vec([len, len], sums)
}
