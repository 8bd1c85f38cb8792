//! What the NUFFT of a series in a subspace needs: one trajectory for all of its frames, and a Toeplitz form that couples images.

use super::Nufft;
use crate::ops::{Convolution, Coupling};
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

impl Nufft {
    /// Whether each frame has a trajectory of its own.
    pub(crate) fn is_per_frame(&self) -> bool {
        !self.0.frames.is_empty()
    }

    /// The transform that takes every image along the trajectories of all the frames, to `[batch.., frames, samples..]`.
    pub(crate) fn with_frames_merged(&self) -> Result<Self> {
        let plan = &self.0;
        let samples = [&plan.frames[..], &plan.samples].concat();
        Self::from_cycles(plan.cycles.clone(), &[], &samples, &plan.size, plan.accuracy)
    }

    /// The adjoint after the forward transform, for images of `shape`, with a Hermitian matrix on each sample in between. `entries` has
    /// those of the `coupling` on its first axis, and broadcasts to the samples on the others. The transform has no frames.
    pub(crate) fn coupled_normal(
        &self,
        shape: &[usize],
        coupling: Coupling,
        entries: &ArrayRef<f32>,
        device: &Device,
    ) -> Result<Convolution<'static>> {
        let mut data = NDArray::zeros(crate::shape![coupling.entries(), self.0.samples])?.on(device);
        data.assign(entries.cast::<Complex32>())?;
        let spectra = self.toeplitz_spectra(&data)?;

        let first_image_axis = shape.len() - self.size().len();
        let mut leading = vec![1; first_image_axis];
        leading[coupling.axis] = coupling.entries();
        let spectra_shape = crate::shape![leading, spectra.shape()[1..]];
        let axes: Vec<usize> = (first_image_axis..shape.len()).collect();
        Convolution::coupled(shape, &axes, coupling, spectra.reshape(spectra_shape)?)
    }
}
