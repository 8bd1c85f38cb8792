//! The second step of ESPIRiT: the eigenproblem of each pixel of a coarse grid.
//!
//! The Fourier series of a calibration's convolution gives a coils × coils matrix at each pixel, and power iteration finds its leading
//! eigenvectors. The matrices of a volume would fill the memory, so they are made a slab at a time: a few planes of the first axis.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use std::f64::consts::TAU;
use std::ops::Range;

use super::calibration::Calibration;
use crate::mri::calibrate::dense::along_axis;
use crate::ops::leading_eigenpairs;
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result};

const POWER_ITERATIONS: usize = 30;
/// How many elements the matrices of one piece's slab have at most, unless one plane of the grid has more.
pub const SLAB_ELEMENTS: usize = 1 << 20;

// The axes of maps while they are estimated, which are pieces × sets × coils × three of space.
pub(super) const SET_AXIS: usize = 1;
pub(super) const COIL_AXIS: usize = 2;
pub(super) const FIRST_SPATIAL_AXIS: usize = 3;
/// The permutation from those axes to pieces × space × sets × coils, in which the eigenproblems are solved.
const TO_SPACE_FIRST: [usize; 6] = [0, 3, 4, 5, 1, 2];
/// The inverse of [`TO_SPACE_FIRST`].
const TO_SPACE_LAST: [usize; 6] = [0, 4, 5, 1, 2, 3];

/// The leading eigenvalues and eigenvectors at each pixel, one for each set of maps.
pub(super) struct Eigenmaps {
    /// Pieces × sets × 1 × grid.
    pub values: NDArray<f32>,
    /// Pieces × sets × coils × grid.
    pub vectors: NDArray<Complex32>,
}

impl Eigenmaps {
    /// Solves the eigenproblems of pieces with `calibrations` on `device`. Power iteration begins at `starts`, whose shape of
    /// pieces × sets × coils × grid the vectors get.
    pub fn new(calibrations: &[Calibration], starts: &ArrayRef<Complex32>, device: &Device) -> Result<Self> {
        let pieces = calibrations.len();
        let sets = starts.shape()[SET_AXIS];
        let coils = starts.shape()[COIL_AXIS];
        let grid = [0, 1, 2].map(|axis| starts.shape()[FIRST_SPATIAL_AXIS + axis]);
        let series = FourierSeries::new(calibrations, grid, device)?;

        let mut maps = Self {
            values: NDArray::zeros(crate::shape![pieces, sets, 1, grid])?.on(device),
            vectors: NDArray::zeros(starts.shape())?.on(device),
        };
        let planes_per_slab = (SLAB_ELEMENTS / (grid[1] * grid[2] * coils * coils)).max(1);
        for first in (0..grid[0]).step_by(planes_per_slab) {
            let planes = first..grid[0].min(first + planes_per_slab);
            maps.solve_slab(series.matrices(planes.clone())?, starts, planes)?;
        }
        Ok(maps)
    }

    /// Fills in the `planes` of one slab from their `matrices`, which are pieces × space × coils × coils.
    fn solve_slab(
        &mut self,
        matrices: NDArray<Complex32>,
        starts: &ArrayRef<Complex32>,
        planes: Range<usize>,
    ) -> Result<()> {
        let sets = starts.shape()[SET_AXIS];
        let coils = starts.shape()[COIL_AXIS];
        let pixels = [0, 1, 2, 3].map(|axis| matrices.shape()[axis]);
        let pixel_count: usize = pixels.iter().product();

        let matrices = matrices.reshape([pixel_count, coils, coils])?;
        let starts = starts.view().slice(FIRST_SPATIAL_AXIS, planes.clone())?.permute(&TO_SPACE_FIRST)?;
        let starts = starts.to_order(Order::RowMajor)?.reshape([pixel_count, sets, coils])?;
        let (values, vectors) = leading_eigenpairs(&matrices, &starts, POWER_ITERATIONS)?;

        let values = values.reshape(crate::shape![pixels, sets, 1])?;
        let vectors = vectors.reshape(crate::shape![pixels, sets, coils])?;
        self.values.view_mut().slice(FIRST_SPATIAL_AXIS, planes.clone())?.assign(&values.permute(&TO_SPACE_LAST)?)?;
        self.vectors.view_mut().slice(FIRST_SPATIAL_AXIS, planes)?.assign(&vectors.permute(&TO_SPACE_LAST)?)
    }
}

/// The Fourier series whose sum at a pixel is that pixel's matrix.
struct FourierSeries {
    /// The convolutions of all the pieces, as pieces × lags in three directions × coils × coils.
    coefficients: NDArray<Complex32>,
    /// For each axis of space, the matrix of pixels × lags that sums the series along it.
    transforms: Vec<NDArray<Complex32>>,
}

impl FourierSeries {
    fn new(calibrations: &[Calibration], grid: [usize; 3], device: &Device) -> Result<Self> {
        let coefficients = stacked_convolutions(calibrations)?.on(device);
        let mut transforms = Vec::new();
        for (axis, pixels) in grid.into_iter().enumerate() {
            transforms.push(fourier_matrix(pixels, coefficients.shape()[axis + 1])?);
        }
        Ok(Self { coefficients, transforms })
    }

    /// The matrices of the pixels in some `planes` of the grid, as pieces × space × coils × coils.
    fn matrices(&self, planes: Range<usize>) -> Result<NDArray<Complex32>> {
        let mut matrices = along_axis(&self.transforms[0].view().slice(0, planes)?, &self.coefficients, 1)?;
        for axis in 1..3 {
            let transform = &self.transforms[axis];
            if transform.shape()[0] > 1 {
                matrices = along_axis(transform, &matrices, axis + 1)?;
            }
        }
        Ok(matrices)
    }
}

/// The convolutions of all the pieces in one array. A piece with a small ACS region has fewer lags, and is padded with zeros.
fn stacked_convolutions(calibrations: &[Calibration]) -> Result<NDArray<Complex32>> {
    let longest = |axis: usize| calibrations.iter().map(|each| each.convolution.shape()[axis]).max().unwrap_or(1);
    let shape: [usize; 5] = std::array::from_fn(longest);
    let mut stacked = NDArray::zeros(crate::shape![calibrations.len(), shape])?;
    for (piece, calibration) in calibrations.iter().enumerate() {
        calibration.convolution.pad_or_crop_into(&mut stacked.view_mut().index_axis(0, piece)?)?;
    }
    Ok(stacked)
}

/// The inverse discrete Fourier transform from centred `lags` to centred `pixels`, as a matrix and without normalisation.
fn fourier_matrix(pixels: usize, lags: usize) -> Result<NDArray<Complex32>> {
    NDArray::from_fn([pixels, lags], |index| {
        let position = index[0] as f64 - (pixels / 2) as f64;
        let lag = index[1] as f64 - (lags / 2) as f64;
        let cycles = position * lag / pixels as f64;
        Complex32::cis((TAU * cycles.fract()) as f32)
    })
}
