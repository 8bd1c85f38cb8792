//! The samples of a series whose frames are mixtures of a few images, and each have a trajectory of their own.
//!
//! Each of those images is sampled along the trajectories of all the frames at once, so no frame's image is made.

use super::{Array, Operator};
use crate::array::{Placement, Spares};
use crate::layout::Layout;
use crate::ops::Nufft;
use crate::{ArrayRef, Complex32, NDArray, Order, Result, View};

/// The operator from coefficients × batch × image to frames × batch × samples.
pub(super) struct MergedFrames {
    /// The transform of one coefficient, to batch × frames × samples.
    nufft: Nufft,
    /// Frames × coefficients.
    basis: NDArray<Complex32>,
    input_shape: Vec<usize>,
    output_shape: Vec<usize>,
    spares: Spares,
}

impl MergedFrames {
    /// The operator for a `nufft` with a trajectory for each frame of `basis`.
    pub fn new(
        nufft: &Nufft,
        basis: &ArrayRef<Complex32>,
        input_shape: &[usize],
        output_shape: &[usize],
    ) -> Result<Self> {
        Ok(Self {
            nufft: nufft.with_frames_merged()?,
            basis: basis.copy()?,
            input_shape: input_shape.to_vec(),
            output_shape: output_shape.to_vec(),
            spares: Spares::default(),
        })
    }

    /// The number of axes in the batch.
    fn batch_axes(&self) -> usize {
        self.input_shape.len() - self.nufft.size().len() - 1
    }

    /// The permutation that moves the frames of the data behind the batch.
    fn frames_after_batch(&self) -> Vec<usize> {
        let mut sequence: Vec<usize> = (0..self.output_shape.len()).collect();
        sequence[..=self.batch_axes()].rotate_left(1);
        sequence
    }

    /// The curve of one `coefficient`, with axes of length 1 for the samples.
    fn curve(&self, coefficient: usize) -> Result<View<'_, Complex32>> {
        let sample_axes = self.output_shape.len() - self.batch_axes() - 1;
        self.basis.view().index_axis(1, coefficient)?.reshape(crate::shape![self.output_shape[0], vec![1; sample_axes]])
    }
}

impl Operator for MergedFrames {
    fn input_shape(&self) -> &[usize] {
        &self.input_shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    fn forward(&self, images: &Array, data: &mut Array) -> Result<()> {
        let device = Placement::of([images.raw(), data.raw()])?.device();
        data.assign(Complex32::ZERO)?;
        let mut data = data.view_mut().permute(&self.frames_after_batch())?;
        self.spares.with(Layout::packed(data.shape(), Order::RowMajor)?, &device, |samples: &mut NDArray<Complex32>| {
            for coefficient in 0..self.input_shape[0] {
                self.nufft.forward_into(&images.view().index_axis(0, coefficient)?, samples)?;
                let curve = self.curve(coefficient)?;
                data.update(|sum| sum + &*samples * &curve)?;
            }
            Ok(())
        })
    }

    fn adjoint(&self, data: &Array, images: &mut Array) -> Result<()> {
        let device = Placement::of([images.raw(), data.raw()])?.device();
        let data = data.view().permute(&self.frames_after_batch())?;
        self.spares.with(Layout::packed(data.shape(), Order::RowMajor)?, &device, |samples: &mut NDArray<Complex32>| {
            for coefficient in 0..self.input_shape[0] {
                samples.assign(&data * self.curve(coefficient)?.conj())?;
                self.nufft.adjoint_into(samples, &mut images.view_mut().index_axis(0, coefficient)?)?;
            }
            Ok(())
        })
    }

    fn name(&self) -> &str {
        "nufft of a subspace"
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}
