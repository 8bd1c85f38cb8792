//! The convolution that takes any problem: whole FFTs and expressions, one step after another.

use super::{Convolution, broadcast_strides};
use crate::layout::{Layout, axes_fastest_first};
use crate::ops::Fft;
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

impl Convolution<'_> {
    /// Convolves with one whole-array operation for each step, which takes any problem. A coupled one has its whole `matrices`.
    pub(super) fn in_steps(
        &self,
        device: &Device,
        matrices: Option<&NDArray<Complex32>>,
        input: &ArrayRef<Complex32>,
        output: &mut ArrayRef<Complex32>,
    ) -> Result<()> {
        let mut padded = self.shape.clone();
        for &axis in &self.axes {
            padded[axis] = self.weights.shape()[axis];
        }
        let sequence =
            axes_fastest_first(&padded, &[&broadcast_strides(self.maps.raw()), &broadcast_strides(input.raw())]);
        let layout = Layout::packed_in_sequence(&padded, &sequence)?;
        self.spares.with(layout.clone(), device, |spectra: &mut NDArray<Complex32>| {
            if padded != self.shape {
                spectra.assign(Complex32::ZERO)?;
            }
            let coil_images = (input * &self.maps).sum_over(self.set_axis.as_slice());
            spectra.view_mut().corner(&self.shape)?.assign(coil_images)?;

            Fft::forward(&self.axes).centered().apply_in_place(spectra)?;
            if let Some((coupling, matrices)) = self.coupling.zip(matrices) {
                return self.spares.with(layout, device, |mixed: &mut NDArray<Complex32>| {
                    coupling.mix(matrices, spectra, mixed)?;
                    self.sum_images_of(mixed, output)
                });
            }
            spectra.update(|spectra| spectra * &self.weights)?;
            self.sum_images_of(spectra, output)
        })
    }

    /// Transforms `spectra` back in place, and overwrites `output` with their sum over the coils.
    fn sum_images_of(&self, spectra: &mut ArrayRef<Complex32>, output: &mut ArrayRef<Complex32>) -> Result<()> {
        Fft::inverse(&self.axes).centered().apply_in_place(spectra)?;
        let coil_images = spectra.view().corner(&self.shape)?;
        output.assign((coil_images * self.maps.conj()).sum_over(&self.coil_axes()))
    }
}
