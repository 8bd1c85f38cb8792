//! What follows from a NUFFT's trajectory: its normal operator, and its density compensation.

use super::Nufft;
use crate::ops::fft::next_fast_len;
use crate::ops::{Convolution, Fft};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result};

impl Nufft {
    /// The adjoint after the forward transform, for images of `shape`, as a Toeplitz convolution that needs no gridding.
    ///
    /// `weights` multiply the samples in between. They broadcast to the data's shape, and are the same for all of a batch.
    /// The convolution's spectrum is computed on `device`.
    pub fn normal(
        &self,
        shape: &[usize],
        weights: Option<&ArrayRef<f32>>,
        device: &Device,
    ) -> Result<Convolution<'static>> {
        let (plan, front) = (&self.0, shape.len().saturating_sub(self.0.size.len()));
        let mut data_shape = self.data_shape(shape)?;
        data_shape[plan.frames.len()..front].fill(1);
        let mut data = NDArray::zeros(&data_shape)?.on(device);
        match weights {
            Some(weights) => data.assign(weights.cast::<Complex32>())?,
            None => data.assign(Complex32::ONE)?,
        }
        // The response to a point, at every lag between two pixels.
        let padded: Vec<usize> =
            plan.size.iter().map(|&len| if len > 1 { next_fast_len(2 * len - 1) } else { 1 }).collect();
        let mut response = Self::from_cycles(plan.cycles.clone(), &plan.frames, &plan.samples, &padded, plan.accuracy)?
            .adjoint(&data)?;
        let axes: Vec<usize> = (front..shape.len()).collect();
        Fft::forward(&axes).centered().apply_in_place(&mut response)?;
        let scale: f64 = padded.iter().zip(&plan.size).map(|(&padded, &len)| padded as f64 / len as f64).product();
        Convolution::new(shape, &axes, (response.real() * scale as f32).eval()?)
    }

    /// Whether [`Self::normal`] takes weights of this shape.
    pub(crate) fn suits_normal(&self, shape: &[usize], weights: &[usize]) -> bool {
        let batch = shape.len() - self.0.size.len() - self.0.frames.len();
        weights.iter().rev().skip(self.0.samples.len()).take(batch).all(|&len| len == 1)
    }

    /// Weights with the trajectory's shape, under which the adjoint after the forward transform is close to the identity.
    ///
    /// They come from `iterations` of Pipe and Menon's method (Magnetic Resonance in Medicine, 1999), of which 10 to 20 do. Each
    /// is the area that its sample stands for, in Cartesian samples.
    pub fn density_compensation(&self, iterations: usize, device: &Device) -> Result<NDArray<f32>> {
        if iterations == 0 {
            return Err(Error::invalid("density compensation needs at least one iteration"));
        }
        // A narrower window would not span the gap between turns or spokes at Nyquist's distance.
        let accuracy = super::Accuracy::default().tolerance(3e-4).oversampling(2.0);
        let narrow = Self::from_cycles(self.0.cycles.clone(), &self.0.frames, &self.0.samples, &self.0.size, accuracy)?;
        let (griddings, windows) = (&narrow.0.griddings, &narrow.0.windows);
        let cell_area = windows.iter().map(|window| window.len as f32 / window.grid as f32).product::<f32>();
        let mut all = NDArray::zeros([griddings.len(), griddings[0].cells.len(), 1])?.on(device);
        let mut weights = NDArray::<Complex32>::zeros(&all.shape()[1..])?.on(device);
        for (frame, gridding) in griddings.iter().enumerate() {
            weights.assign(Complex32::ONE)?;
            narrow.with_buffers(device, 1, |grid, density| {
                (0..iterations).try_for_each(|_| {
                    gridding.spread(&weights, grid)?;
                    gridding.interpolate(grid, density)?;
                    weights.update(|weights| weights / density.real())
                })
            })?;
            all.view_mut().index_axis(0, frame)?.assign(weights.real() * cell_area)?;
        }
        all.reshape([&self.0.frames[..], &self.0.samples].concat())
    }
}
