//! The normal operator of a NUFFT, as a Toeplitz convolution.

use super::{MOST_VOXELS, Nufft};
use crate::error::check_limit;
use crate::ops::fft::next_fast_len;
use crate::ops::{Convolution, Fft};
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

/// The padded image of a volume of 256³. Beyond it, the Toeplitz form takes gigabytes for each coil, and gridding a
/// tenth as much.
const MOST_TOEPLITZ_POINTS: usize = 1 << 27;

/// A size with room for every lag between two pixels of an image of `size`.
pub(super) fn padded_size(size: &[usize]) -> Vec<usize> {
    size.iter().map(|&len| if len > 1 { next_fast_len(2 * len - 1) } else { 1 }).collect()
}

/// Whether the Toeplitz form for images of `size` is small enough to be chosen over gridding.
pub(super) fn suits_toeplitz(size: &[usize]) -> bool {
    padded_size(size).iter().product::<usize>() <= MOST_TOEPLITZ_POINTS
}

impl Nufft {
    /// The adjoint after the forward transform, for images of `shape`, as a Toeplitz convolution that needs no
    /// gridding.
    ///
    /// `weights` multiply the samples in between. They broadcast to the data's shape, and are the same for all of a
    /// batch. The convolution's spectrum is computed on `device`.
    ///
    /// # Errors
    /// If the image, padded to twice its size, has more than 2²⁸ points, as a volume above 320³ does.
    /// [`Linop::normal`](crate::linop::Linop::normal) takes any size. Also if `shape` does not fit the plan, the
    /// weights do not broadcast as described, or the device fails or runs out of memory.
    pub fn normal(
        &self,
        shape: &[usize],
        weights: Option<&ArrayRef<f32>>,
        device: &Device,
    ) -> Result<Convolution<'static>> {
        let plan = &self.0;
        let first_image_axis = shape.len().saturating_sub(plan.size.len());
        let mut data_shape = self.data_shape(shape)?;
        data_shape[plan.frames.len()..first_image_axis].fill(1);

        let mut data = NDArray::zeros(&data_shape)?.on(device);
        match weights {
            Some(weights) => data.assign(weights.cast::<Complex32>())?,
            None => data.assign(Complex32::ONE)?,
        }
        let axes: Vec<usize> = (first_image_axis..shape.len()).collect();
        Convolution::new(shape, &axes, self.toeplitz_spectra(&data)?)
    }

    /// The spectrum of the Toeplitz form for each of several sets of `weights`, which have no imaginary part. They have the shape
    /// `[frames, batch.., samples..]` of data, and the result has the padded image's size in place of the samples.
    pub(crate) fn toeplitz_spectra(&self, weights: &ArrayRef<Complex32>) -> Result<NDArray<f32>> {
        let plan = &self.0;
        let padded = padded_size(&plan.size);
        let points = padded.iter().product::<usize>() as u64;
        check_limit("the number of points in the padded image of a Toeplitz form", points, MOST_VOXELS)?;

        // The point spread function, at every lag between two pixels.
        let padded_nufft = Self::from_cycles(plan.cycles.clone(), &plan.frames, &plan.samples, &padded, plan.accuracy)?;
        let mut response = padded_nufft.adjoint(weights)?;
        // Its grids are large, and are freed before more is allocated.
        drop(padded_nufft);

        let axes: Vec<usize> = (response.rank() - padded.len()..response.rank()).collect();
        Fft::forward(&axes).centered().apply_in_place(&mut response)?;
        let scale: f64 = padded.iter().zip(&plan.size).map(|(&padded, &len)| padded as f64 / len as f64).product();
        (response.real() * scale as f32).eval()
    }

    /// Whether [`Self::normal`] takes weights of this shape, and is better than gridding there and back.
    pub(crate) fn suits_normal(&self, shape: &[usize], weights: &[usize]) -> bool {
        let batch_axes = shape.len() - self.0.size.len() - self.0.frames.len();
        let is_one_for_batch = weights.iter().rev().skip(self.0.samples.len()).take(batch_axes).all(|&len| len == 1);
        is_one_for_batch && suits_toeplitz(&self.0.size)
    }
}
