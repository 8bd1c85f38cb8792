//! Smooth coil sensitivities, as sums of a few cosines.
//!
//! Cosines of half periods, unlike a Fourier series, let a sensitivity differ at the two ends of the field of view. Each has a weight
//! that falls with its frequency, so the norm of the coefficients is a Sobolev norm, which penalises roughness.

use std::f64::consts::PI;

use crate::mri::calibrate::dense::{along_axis, outermost_first};
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

/// The cosines along an axis. The next would have a weight below 0.001.
const MOST_COSINES: usize = 16;
/// A cosine of this many half periods has a weight of about 0.4.
const BANDWIDTH: f64 = 4.5;
/// How fast the weights fall beyond the bandwidth.
const SOBOLEV_ORDER: f64 = 8.0;

/// The map from coefficients, as coils × cosines along x, y and z, to sensitivities, as coils × x × y × z.
pub(super) struct SmoothBasis {
    /// For each axis, the weighted cosines as pixels × cosines.
    matrices: Vec<NDArray<Complex32>>,
}

impl SmoothBasis {
    /// The basis that is fitted on the coarse `grid`, as it is at the pixels of an image of `size`.
    pub fn new(grid: [usize; 3], size: [usize; 3], device: &Device) -> Result<Self> {
        let mut matrices = Vec::new();
        for (coarse_len, len) in grid.into_iter().zip(size) {
            let shape = [len, coarse_len.min(MOST_COSINES)];
            let matrix = NDArray::from_fn(shape, |index| weighted_cosine(index[1], index[0], len, coarse_len))?;
            matrices.push(matrix.on(device));
        }
        Ok(Self { matrices })
    }

    /// The number of cosines along x, y and z.
    pub fn cosines(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.matrices[axis].shape()[1])
    }

    /// The sensitivities that have these `coefficients`, in their memory order.
    pub fn expand(&self, coefficients: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        // The largest product is fastest along the outermost axis, so that comes last.
        let mut axes = self.long_axes();
        axes.sort_by_key(|&axis| outermost_first(coefficients.strides()[axis + 1]));

        let mut expanded = coefficients.copy()?;
        for axis in axes.into_iter().rev() {
            expanded = along_axis(&self.matrices[axis], &expanded, axis + 1)?;
        }
        Ok(expanded)
    }

    /// The adjoint of [`expand`](Self::expand), which takes coil `images` to coefficients.
    pub fn project(&self, images: NDArray<Complex32>) -> Result<NDArray<Complex32>> {
        let mut projected = images;
        for axis in self.long_axes() {
            projected = along_axis(&self.matrices[axis].view().transpose()?, &projected, axis + 1)?;
        }
        Ok(projected)
    }

    /// Coil `images` without all that is too fine for a sensitivity.
    pub fn blur(&self, images: NDArray<Complex32>) -> Result<NDArray<Complex32>> {
        self.expand(&self.project(images)?)
    }

    /// The axes that have more than one pixel. The matrix of any other is the number 1.
    fn long_axes(&self) -> Vec<usize> {
        (0..3).filter(|&axis| self.matrices[axis].len() > 1).collect()
    }
}

/// The cosine of so many `half_periods` at one `pixel` of an axis of `len`, times its weight. Without that it would have a norm of 1
/// on an axis of `coarse_len`.
fn weighted_cosine(half_periods: usize, pixel: usize, len: usize, coarse_len: usize) -> Complex32 {
    let frequency = half_periods as f64;
    let weight = (1.0 + (frequency / BANDWIDTH).powi(2) / SOBOLEV_ORDER).powf(-SOBOLEV_ORDER);
    let mean_square = if half_periods == 0 { 1.0 } else { 0.5 };
    let norm = (mean_square * coarse_len as f64).sqrt();

    let position = 0.5 + (pixel as f64 - (len / 2) as f64) / len as f64;
    Complex32::from((weight * (PI * frequency * position).cos() / norm) as f32)
}
