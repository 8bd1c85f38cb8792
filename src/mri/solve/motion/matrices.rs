//! What registration does along one axis of space, each as a small matrix.
//!
//! Downsampling, B-spline interpolation and image gradients are all separable. As matrices they need no kernels of their own, and their
//! adjoints are their transposes.

use crate::ops::Axes;
use crate::{NDArray, Result};

/// The standard deviation of the Gaussian that blurs an image as it is downsampled, in the new pixels.
const BLUR: f32 = 0.7;
/// The Gaussian is cut off at this many standard deviations.
const BLUR_REACH: f32 = 4.0;

/// One axis of space at one resolution.
#[derive(Clone, Copy)]
pub(super) struct LevelAxis {
    /// Its pixels at this resolution.
    pub len: usize,
    /// Its pixels at full resolution.
    pub full_len: usize,
    /// The distance between its control points, in pixels at full resolution.
    pub spacing: usize,
}

impl LevelAxis {
    /// Where the middle of `pixel` is at full resolution.
    fn full_position(self, pixel: usize) -> f32 {
        (pixel as f32 + 0.5) * self.full_len as f32 / self.len as f32 - 0.5
    }

    /// How many control points it has. Number `j` is at `(j - 1) * spacing`, so there is one more beyond each end.
    pub fn control_count(self) -> usize {
        (self.full_len - 1).div_ceil(self.spacing) + 3
    }

    /// The matrix from the pixels at full resolution to blurred ones at this. Even where those are as many, the blur keeps
    /// interpolation from favouring whole pixels.
    pub fn downsampling(self) -> Result<NDArray<f32>> {
        let sigma = BLUR * self.full_len as f32 / self.len as f32;
        let gaussian = NDArray::from_fn([self.len, self.full_len], |index| {
            let distance = (index[1] as f32 - self.full_position(index[0])) / sigma;
            if distance.abs() < BLUR_REACH { (-distance * distance / 2.0).exp() } else { 0.0 }
        })?;
        (&gaussian / gaussian.sum(Axes::keep(1))).eval()
    }

    /// The matrix from the control points to the pixels, whose columns are cubic B-splines.
    pub fn splines(self) -> Result<NDArray<f32>> {
        NDArray::from_fn([self.len, self.control_count()], |index| {
            let among_control_points = self.full_position(index[0]) / self.spacing as f32 + 1.0;
            cubic_b_spline(among_control_points - index[1] as f32)
        })
    }

    /// The matrix that differentiates an image by central differences, per pixel at full resolution.
    pub fn derivative(self) -> Result<NDArray<f32>> {
        NDArray::from_fn([self.len, self.len], |index| {
            let next = (self.len - 1).min(index[0] + 1);
            let previous = index[0].saturating_sub(1);
            let sign = f32::from(index[1] == next) - f32::from(index[1] == previous);
            sign * 0.5 * self.len as f32 / self.full_len as f32
        })
    }
}

fn cubic_b_spline(position: f32) -> f32 {
    let distance = position.abs();
    ((2.0 - distance).max(0.0).powi(3) - 4.0 * (1.0 - distance).max(0.0).powi(3)) / 6.0
}

/// The matrix from `coarse` control points to the `fine` ones, at half the spacing, that give the same curve.
pub(super) fn subdivision(fine: usize, coarse: usize) -> Result<NDArray<f32>> {
    // Coarse point `j` is where fine point `2 j - 1` is.
    NDArray::from_fn([fine, coarse], |index| match (index[0] + 1).abs_diff(2 * index[1]) {
        0 => 6.0 / 8.0,
        1 => 4.0 / 8.0,
        2 => 1.0 / 8.0,
        _ => 0.0,
    })
}
