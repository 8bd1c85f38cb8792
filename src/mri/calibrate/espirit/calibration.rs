//! The first step of ESPIRiT: what the host learns from the ACS region of one piece, such as a slice.
//!
//! A kernel slides over the region, and each patch that it covers is a column of the calibration matrix. The leading singular vectors
//! of that span the signal's subspace. Projecting every patch of k-space onto it is a convolution that mixes the coils.

use std::f32::consts::PI;

use crate::mri::CoilMatrix;
use crate::mri::calibrate::dense::{adjoint_times, dominant_eigenpairs, times_adjoint};
use crate::mri::calibrate::grid::{flat_index, grid_points};
use crate::{ArrayRef, Complex32, NDArray, Order, Result};

/// What ESPIRiT needs to know of one piece.
pub(super) struct Calibration {
    /// The ACS region, as coils × space, with a greatest magnitude of 1.
    acs: NDArray<Complex32>,
    /// The convolution in k-space that projects onto the signal's subspace, as lags in three directions × coils × coils. Its Fourier
    /// series is each pixel's matrix, whose eigenvectors of eigenvalue 1 are the coils' sensitivities.
    pub convolution: NDArray<Complex32>,
    /// The coils' leading principal components, one to a row.
    pub components: NDArray<Complex32>,
}

impl Calibration {
    /// Calibrates on `acs`, which is coils × space, with a kernel of at most `kernel_side` points along each axis. Signal is what has
    /// a squared singular value above `threshold` times the greatest.
    pub fn new(acs: &ArrayRef<Complex32>, kernel_side: usize, threshold: f32, component_count: usize) -> Result<Self> {
        let coils = acs.shape()[0];
        let acs = (acs / acs.norm_max()).eval()?;
        let kernel = spatial_shape(&acs).map(|len| kernel_side.min(len.div_ceil(2)));

        let projector = signal_projector(&calibration_matrix(&acs, kernel)?, threshold)?;
        let convolution = as_convolution(&projector, coils, kernel)?;
        let components = CoilMatrix::compression(&acs, 0, component_count)?.matrix().conj().eval()?;
        Ok(Self { acs, convolution, components })
    }

    /// The calibration of a piece without data, whose eigenvalues are 0.
    pub fn empty(coils: usize, component_count: usize) -> Result<Self> {
        Ok(Self {
            acs: NDArray::zeros([coils, 1, 1, 1])?,
            convolution: NDArray::zeros([1, 1, 1, coils, coils])?,
            components: NDArray::zeros([component_count, coils])?,
        })
    }

    /// The coils' images at the ACS region's low resolution, as coils × `grid`. A window keeps ringing out of their background.
    pub fn blurred_images(&self, grid: [usize; 3]) -> Result<NDArray<Complex32>> {
        let coils = self.acs.shape()[0];
        let acs_size = spatial_shape(&self.acs);
        let extent = [0, 1, 2].map(|axis| grid[axis].min(acs_size[axis]));
        let window =
            NDArray::from_fn(extent, |index| (0..3).map(|axis| taper(index[axis], extent[axis])).product::<f32>())?;

        let mut kspace = self.acs.pad_or_crop(crate::shape![coils, extent].lengths())?;
        kspace.update(|kspace| kspace * &window)?;
        kspace.pad_or_crop(crate::shape![coils, grid].lengths())?.ifft_centered(&[1, 2, 3])
    }
}

/// The three lengths in space of an array of coils × space.
fn spatial_shape(acs: &ArrayRef<Complex32>) -> [usize; 3] {
    [1, 2, 3].map(|axis| acs.shape()[axis])
}

/// The value at `index` of a window of `len` points that is the cube of a sine's arch.
fn taper(index: usize, len: usize) -> f32 {
    (PI * (index + 1) as f32 / (len + 1) as f32).sin().powi(3)
}

/// The calibration matrix, which has a column for each patch of `acs` that `kernel` can cover. Its rows go by coil, and then by point
/// of the kernel.
fn calibration_matrix(acs: &ArrayRef<Complex32>, kernel: [usize; 3]) -> Result<NDArray<Complex32>> {
    let coils = acs.shape()[0];
    let acs_size = spatial_shape(acs);
    let kernel_points: usize = kernel.iter().product();
    let patches_along = [0, 1, 2].map(|axis| acs_size[axis] - kernel[axis] + 1);

    // What one point of the kernel sees in all the patches is a shifted part of the region.
    let mut matrix = NDArray::<Complex32>::zeros(crate::shape![coils, kernel_points, patches_along])?;
    for (number, offset) in grid_points(kernel).enumerate() {
        let mut shifted = acs.view();
        for axis in 0..3 {
            shifted = shifted.slice(axis + 1, offset[axis]..offset[axis] + patches_along[axis])?;
        }
        matrix.view_mut().index_axis(1, number)?.assign(shifted)?;
    }
    matrix.reshape([coils * kernel_points, patches_along.iter().product()])
}

/// The projector `U Uᴴ` onto the signal's subspace. `U` has those left singular vectors of the calibration `matrix` whose squared
/// singular value is above `threshold` times the greatest.
fn signal_projector(matrix: &ArrayRef<Complex32>, threshold: f32) -> Result<NDArray<Complex32>> {
    // `A Aᴴ` and `Aᴴ A` both have the squared singular values as eigenvalues, so the smaller of them is factorised.
    let left_vectors = if matrix.shape()[0] <= matrix.shape()[1] {
        let (_, left_vectors) = dominant_eigenpairs(&times_adjoint(matrix, matrix)?, threshold)?;
        left_vectors
    } else {
        let (squares, right_vectors) = dominant_eigenpairs(&adjoint_times(matrix, matrix)?, threshold)?;
        let squares = NDArray::from_vec(squares.len(), squares)?;
        (&matrix.matmul(&right_vectors)? / squares.sqrt()).eval()?
    };
    times_adjoint(&left_vectors, &left_vectors)
}

/// Turns the `projector` of one patch into a convolution of all k-space, as lags × coils × coils.
///
/// A lag is the offset from one point of the `kernel` to another. The projector's elements for all the pairs of points with one lag
/// are summed, and divided by the number of patches that a point of k-space lies in.
fn as_convolution(projector: &ArrayRef<Complex32>, coils: usize, kernel: [usize; 3]) -> Result<NDArray<Complex32>> {
    let kernel_points: usize = kernel.iter().product();
    let lags = kernel.map(|side| 2 * side - 1);
    // In the grid of lags, the difference of two points' flat indices is their lag's offset from the lag 0.
    let offsets: Vec<usize> = grid_points(kernel).map(|point| flat_index(point, lags)).collect();
    let zero_lag = flat_index(kernel.map(|side| side - 1), lags);

    // The projector's elements go by coil and point, and then by other coil and other point.
    let elements = projector.copy()?.into_vec(Order::RowMajor)?;
    let mut sums = vec![Complex32::ZERO; lags.iter().product::<usize>() * coils * coils];
    for (number, of_other_points) in elements.chunks_exact(kernel_points).enumerate() {
        let coil = number / coils / kernel_points;
        let point = number / coils % kernel_points;
        let other_coil = number % coils;
        for (element, other_offset) in of_other_points.iter().zip(&offsets) {
            let lag = zero_lag + offsets[point] - other_offset;
            sums[(lag * coils + coil) * coils + other_coil] += element / kernel_points as f32;
        }
    }
    NDArray::from_vec(crate::shape![lags, coils, coils], sums)
}
