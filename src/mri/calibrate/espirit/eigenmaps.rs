//! The eigenproblem of each pixel of a coarse grid.

use std::f64::consts::TAU;

use super::calibration::Calibration;
use crate::mri::calibrate::dense::along_axis;
use crate::ops::leading_eigenpairs;
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result};

const POWER_ITERATIONS: usize = 30;
/// The elements of the matrices that are held at once, for each piece, unless one plane of the grid has more.
pub const SLAB_ELEMENTS: usize = 1 << 20;

pub(super) struct Eigenmaps {
    /// Pieces × sets × 1 × grid.
    pub values: NDArray<f32>,
    /// Pieces × sets × coils × grid.
    pub vectors: NDArray<Complex32>,
}

impl Eigenmaps {
    /// By the power method from `starts`, which have the shape of the vectors.
    pub fn new(calibrations: &[Calibration], starts: &ArrayRef<Complex32>, device: &Device) -> Result<Self> {
        let [pieces, sets, coils] = [0, 1, 2].map(|axis| starts.shape()[axis]);
        let grid = [3, 4, 5].map(|axis| starts.shape()[axis]);
        let lags = stacked_lags(calibrations)?.on(device);
        let waves: Vec<_> = (0..3).map(|axis| waves(grid[axis], lags.shape()[axis + 1])).collect::<Result<_>>()?;

        let mut values = NDArray::zeros(crate::shape![pieces, sets, 1, grid])?.on(device);
        let mut vectors = NDArray::zeros(starts.shape())?.on(device);
        let per_slab = (SLAB_ELEMENTS / (grid[1] * grid[2] * coils * coils)).max(1);
        for first in (0..grid[0]).step_by(per_slab) {
            let planes = first..grid[0].min(first + per_slab);
            let mut matrices = along_axis(&waves[0].view().slice(0, planes.clone())?, &lags, 1)?;
            for axis in (1..3).filter(|&axis| grid[axis] > 1) {
                matrices = along_axis(&waves[axis], &matrices, axis + 1)?;
            }
            let pixels = [pieces, planes.len(), grid[1], grid[2]];
            let count: usize = pixels.iter().product();
            let matrices = matrices.reshape([count, coils, coils])?;
            let starts = starts.view().slice(3, planes.clone())?.permute(&[0, 3, 4, 5, 1, 2])?;
            let starts = starts.to_order(Order::RowMajor)?.reshape([count, sets, coils])?;
            let (sizes, directions) = leading_eigenpairs(&matrices, &starts, POWER_ITERATIONS)?;

            let sizes = sizes.reshape(crate::shape![pixels, sets, 1])?;
            let directions = directions.reshape(crate::shape![pixels, sets, coils])?;
            values.view_mut().slice(3, planes.clone())?.assign(&sizes.permute(&[0, 4, 5, 1, 2, 3])?)?;
            vectors.view_mut().slice(3, planes)?.assign(&directions.permute(&[0, 4, 5, 1, 2, 3])?)?;
        }
        Ok(Self { values, vectors })
    }
}

/// The lag sums of all the pieces. One with a small calibration region has fewer lags, and is padded with zeros.
fn stacked_lags(calibrations: &[Calibration]) -> Result<NDArray<Complex32>> {
    let longest = |axis: usize| calibrations.iter().map(|each| each.lags.shape()[axis]).max().unwrap_or(1);
    let shape: Vec<usize> = (0..5).map(longest).collect();
    let mut stacked = NDArray::zeros(crate::shape![calibrations.len(), shape])?;
    for (piece, calibration) in calibrations.iter().enumerate() {
        calibration.lags.pad_or_crop_into(&mut stacked.view_mut().index_axis(0, piece)?)?;
    }
    Ok(stacked)
}

/// The matrix that sums a Fourier series of centred `lags` at centred `points`.
fn waves(points: usize, lags: usize) -> Result<NDArray<Complex32>> {
    NDArray::from_fn([points, lags], |index| {
        let turns = (index[0] as f64 - (points / 2) as f64) * (index[1] as f64 - (lags / 2) as f64) / points as f64;
        Complex32::cis((TAU * turns.fract()) as f32)
    })
}
