//! What the host learns from one piece's calibration region.

use std::f32::consts::PI;

use crate::mri::CoilMatrix;
use crate::mri::calibrate::dense::dominant_eigenpairs;
use crate::ops::MatMul;
use crate::{ArrayRef, Complex32, NDArray, Order, Result};

pub(super) struct Calibration {
    /// Coils × space, with a greatest magnitude of 1.
    region: NDArray<Complex32>,
    /// See [`lag_sums`].
    pub lags: NDArray<Complex32>,
    /// The coils' leading principal components, one to a row.
    pub components: NDArray<Complex32>,
}

impl Calibration {
    /// The calibration of `region`, which is coils × space, with a kernel of at most `side` and `count` principal components.
    pub fn new(region: &ArrayRef<Complex32>, side: usize, threshold: f32, count: usize) -> Result<Self> {
        let coils = region.shape()[0];
        let region = (region / region.norm_max()).eval()?;
        let kernel = [1, 2, 3].map(|axis| side.min(region.shape()[axis].div_ceil(2)));
        Ok(Self {
            lags: lag_sums(&signal_projector(&region, kernel, threshold)?, coils, kernel)?,
            components: CoilMatrix::compression(&region, 0, count)?.matrix().conj().eval()?,
            region,
        })
    }

    /// The calibration of a piece without data, whose eigenvalues are 0.
    pub fn empty(coils: usize, count: usize) -> Result<Self> {
        Ok(Self {
            region: NDArray::zeros([coils, 1, 1, 1])?,
            lags: NDArray::zeros([1, 1, 1, coils, coils])?,
            components: NDArray::zeros([count, coils])?,
        })
    }

    /// The coils' images at the region's low resolution, as coils × `grid`. A window keeps ringing out of their background.
    pub fn blurred_images(&self, grid: [usize; 3]) -> Result<NDArray<Complex32>> {
        let coils = self.region.shape()[0];
        let extent = [0, 1, 2].map(|axis| grid[axis].min(self.region.shape()[axis + 1]));
        let window = NDArray::from_fn(extent, |index| {
            (0..3)
                .map(|axis| (PI * (index[axis] + 1) as f32 / (extent[axis] + 1) as f32).sin().powi(3))
                .product::<f32>()
        })?;
        let mut spectra = self.region.pad_or_crop(&[coils, extent[0], extent[1], extent[2]])?;
        spectra.update(|spectra| spectra * &window)?;
        spectra.pad_or_crop(&[coils, grid[0], grid[1], grid[2]])?.ifft_centered(&[1, 2, 3])
    }
}

/// The projector onto the span of the region's patches, whose elements go by coil and then by place in the `kernel`.
fn signal_projector(region: &ArrayRef<Complex32>, kernel: [usize; 3], threshold: f32) -> Result<NDArray<Complex32>> {
    let (coils, places) = (region.shape()[0], [0, 1, 2].map(|axis| region.shape()[axis + 1] - kernel[axis] + 1));
    let mut patches = NDArray::<Complex32>::zeros(crate::shape![coils, kernel.iter().product::<usize>(), places])?;
    for (number, start) in offsets(kernel).enumerate() {
        let shifted = (0..3)
            .try_fold(region.view(), |view, axis| view.slice(axis + 1, start[axis]..start[axis] + places[axis]))?;
        patches.view_mut().index_axis(1, number)?.assign(shifted)?;
    }
    let count: usize = places.iter().product();
    let len = patches.len() / count;
    let patches = patches.reshape([len, count])?;
    let (transposed, [left, right]) =
        (patches.view().transpose()?, [MatMul::default().conj_left(), MatMul::default().conj_right()]);
    // The smaller of the two Gram matrices has the same eigenvalues.
    let basis = if len <= count {
        dominant_eigenpairs(&right.apply(&patches, &transposed)?, threshold)?.1
    } else {
        let (values, mixtures) = dominant_eigenpairs(&left.apply(&transposed, &patches)?, threshold)?;
        (&patches.matmul(&mixtures)? / NDArray::from_vec(values.len(), values)?.sqrt()).eval()?
    };
    right.apply(&basis, &basis.view().transpose()?)
}

/// Every index of a box, in row-major order.
fn offsets([a, b, c]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> + Clone {
    (0..a * b * c).map(move |number| [number / (b * c), number / c % b, number % c])
}

/// The projector summed over pairs of places with the same lag, as lags × coils × coils. Its Fourier series is the matrix whose
/// eigenvectors of eigenvalue 1 are the coils' sensitivities.
fn lag_sums(projector: &ArrayRef<Complex32>, coils: usize, kernel: [usize; 3]) -> Result<NDArray<Complex32>> {
    let (lags, places) = (kernel.map(|side| 2 * side - 1), kernel.iter().product::<usize>());
    let position = |place: [usize; 3]| (place[0] * lags[1] + place[1]) * lags[2] + place[2];
    let (positions, zero): (Vec<usize>, _) =
        (offsets(kernel).map(position).collect(), position(kernel.map(|side| side - 1)));
    let mut sums = vec![Complex32::ZERO; lags.iter().product::<usize>() * coils * coils];
    for (row, elements) in projector.copy()?.into_vec(Order::RowMajor)?.chunks_exact(places).enumerate() {
        let (coil, place, other_coil) = (row / coils / places, row / coils % places, row % coils);
        for (element, other_position) in elements.iter().zip(&positions) {
            sums[((zero + positions[place] - other_position) * coils + coil) * coils + other_coil] +=
                element / places as f32;
        }
    }
    NDArray::from_vec(crate::shape![lags, coils, coils], sums)
}
