//! The operators that stand on one of the library's operations: the FFT, the NUFFT, wavelets, resizing and warping.

use super::{Array, Kind, Linop, Operator};
use crate::layout::axis_flags;
use crate::ops::{Nufft, Sampler, Wavelet};
use crate::{Complex32, Error, NDArray, Result, View};

impl<'a> Linop<'a> {
    /// Leaves arrays of `shape` as they are.
    pub fn identity(shape: &[usize]) -> Self {
        Self::of_kind(shape, shape, Kind::Scale(Complex32::ONE))
    }

    /// The centred, unitary FFT over `axes`.
    ///
    /// # Errors
    /// If an axis is named twice, or is not in `shape`.
    pub fn fft_centered(shape: &[usize], axes: &[usize]) -> Result<Self> {
        axis_flags(shape, axes)?;
        Ok(Self::of_kind(shape, shape, Kind::Fft(axes.to_vec())))
    }

    /// Takes images of `shape` to their samples through `nufft`.
    ///
    /// # Errors
    /// Unless `shape` ends with the NUFFT's size, and begins with its frames if it has any.
    pub fn nufft(shape: &[usize], nufft: &Nufft) -> Result<Self> {
        Ok(Self::of_kind(shape, &nufft.data_shape(shape)?, Kind::Nufft(nufft.clone())))
    }

    /// Takes arrays of `shape` to their coefficients under `wavelet`.
    ///
    /// # Errors
    /// Unless the wavelet has 1 to 4 vanishing moments, and each of its axes is in `shape` and named once.
    pub fn wavelet(shape: &[usize], wavelet: Wavelet) -> Result<Self> {
        wavelet.check(shape)?;
        Ok(Self::built_in(WaveletTransform { shape: shape.to_vec(), wavelet }))
    }

    /// Pads with zeros or crops each axis about its centre, as [`pad_or_crop`](crate::ArrayRef::pad_or_crop) does.
    ///
    /// # Errors
    /// If the two shapes differ in their number of axes.
    pub fn pad_or_crop(input_shape: &[usize], output_shape: &[usize]) -> Result<Self> {
        if input_shape.len() != output_shape.len() {
            return Err(Error::shape_mismatch("padding or cropping", input_shape, output_shape));
        }
        Ok(Self::built_in(PadOrCrop { input_shape: input_shape.to_vec(), output_shape: output_shape.to_vec() }))
    }

    /// Deforms images of `shape` by `field`, as [`Sampler::warp`] does.
    ///
    /// # Errors
    /// If the sampler filters in hardware, which has no exact adjoint, or `axes` and `field` do not suit `shape`. Also if the
    /// field's device fails, since the operator's norm is bounded there.
    pub fn warp(shape: &[usize], sampler: Sampler, axes: &[usize], field: impl Into<View<'a, f32>>) -> Result<Self> {
        let field = field.into();
        sampler.check_warp(shape, axes, &field)?;

        // Each result is an average, so the squared norm is at most the most that any pixel is read.
        let one = NDArray::full([], 1.0f32)?;
        let reads = sampler.warp_adjoint(&one.view().broadcast(shape)?, axes, &field)?;
        let norm_bound = if reads.is_empty() { 0.0 } else { reads.max(..).item()?.sqrt() };
        Ok(Self::built_in(Warp { shape: shape.to_vec(), sampler, axes: axes.to_vec(), field, norm_bound }))
    }
}

struct WaveletTransform {
    shape: Vec<usize>,
    wavelet: Wavelet,
}

impl Operator for WaveletTransform {
    fn input_shape(&self) -> &[usize] {
        &self.shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.shape
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        output.assign(input)?;
        self.wavelet.forward_in_place(output)
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        output.assign(input)?;
        self.wavelet.inverse_in_place(output)
    }

    fn name(&self) -> &str {
        "wavelet"
    }

    fn normal(&self) -> Result<Option<Linop<'static>>> {
        Ok(Some(Linop::identity(&self.shape)))
    }

    fn norm_bound(&self) -> Option<f32> {
        Some(1.0)
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}

struct PadOrCrop {
    input_shape: Vec<usize>,
    output_shape: Vec<usize>,
}

impl Operator for PadOrCrop {
    fn input_shape(&self) -> &[usize] {
        &self.input_shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        input.pad_or_crop_into(output)
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        input.pad_or_crop_into(output)
    }

    fn name(&self) -> &str {
        "resize"
    }

    fn norm_bound(&self) -> Option<f32> {
        Some(1.0)
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}

/// The operator that resamples an image at the displacements in `field`.
struct Warp<'a> {
    shape: Vec<usize>,
    sampler: Sampler,
    axes: Vec<usize>,
    field: View<'a, f32>,
    norm_bound: f32,
}

impl Operator for Warp<'_> {
    fn input_shape(&self) -> &[usize] {
        &self.shape
    }

    fn output_shape(&self) -> &[usize] {
        &self.shape
    }

    fn forward(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.sampler.warp_into(input, &self.axes, &self.field, output)
    }

    fn adjoint(&self, input: &Array, output: &mut Array) -> Result<()> {
        self.sampler.warp_adjoint_into(input, &self.axes, &self.field, output)
    }

    fn name(&self) -> &str {
        "warp"
    }

    fn norm_bound(&self) -> Option<f32> {
        Some(self.norm_bound)
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}
