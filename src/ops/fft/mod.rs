//! Fourier transforms over any axes of any strided array.
//!
//! A transform over several axes is one along each in turn. A *line* is the run of elements along the axis that is
//! being transformed, with all other indices fixed. This file has the public type and the scaling; `cpu` and `gpu` each
//! say which algorithms they use.

mod convolution;
mod convolution_problem;
mod cpu;
mod gpu;
mod memory;
mod numbers;
mod problem;
mod sizes;

pub use self::convolution::Convolution;
pub(crate) use self::numbers::next_fast_len;
use self::problem::{Operands, Problem, Variant};
pub(crate) use self::sizes::ConvolutionSizes;
use crate::array::{Placement, RawRef};
use crate::layout::{axes_fastest_first, axis_flags};
use crate::{ArrayRef, Complex, DType, Error, Float, NDArray, Result};

/// Which direction of a transform of N points is scaled, with NumPy's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Norm {
    /// The inverse is divided by N.
    Backward,
    /// Both are divided by √N, which makes them unitary.
    Ortho,
    /// The forward transform is divided by N.
    Forward,
}

/// A discrete Fourier transform that agrees with `numpy.fft`.
///
/// Any length is transformed as it is, never padded. The first use on a device with a given shape and strides builds a
/// plan, which the device caches; later uses allocate and compile nothing but the result.
///
/// ```
/// use larmor::{Complex32, NDArray, ops::Fft};
/// let mut a = NDArray::full([3, 4], Complex32::ONE)?;
/// Fft::forward(&[0, 1]).centered().apply_in_place(&mut a)?;
/// assert!((a.host()?[[1, 2]].re - 12f32.sqrt()).abs() < 1e-6);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Fft {
    axes: Vec<usize>,
    inverse: bool,
    centered: bool,
    norm: Option<Norm>,
}

impl Fft {
    /// The transform with `exp(-2πi jk/N)` along each of `axes`.
    pub fn forward(axes: &[usize]) -> Self {
        Self { axes: axes.to_vec(), inverse: false, centered: false, norm: None }
    }

    /// The transform with `exp(+2πi jk/N)` along each of `axes`.
    pub fn inverse(axes: &[usize]) -> Self {
        Self { inverse: true, ..Self::forward(axes) }
    }

    /// Puts the origin at index `N / 2` on both sides, as `fftshift(fft(ifftshift(x)))` does, at no cost. This form is
    /// unitary unless a [`norm`](Self::norm) is given.
    pub fn centered(self) -> Self {
        Self { centered: true, ..self }
    }

    /// Sets the scaling, which is otherwise [`Norm::Backward`], or [`Norm::Ortho`] if centred.
    pub fn norm(self, norm: Norm) -> Self {
        Self { norm: Some(norm), ..self }
    }

    /// Transforms `input` into a new array of the same memory order.
    ///
    /// # Errors
    /// If the array lacks one of the axes, an axis is named twice, the array is in double precision on a GPU, or the
    /// device fails or runs out of memory.
    pub fn apply<F: Float>(&self, input: &ArrayRef<Complex<F>>) -> Result<NDArray<Complex<F>>> {
        let mut output = NDArray::zeros_like(input)?;
        self.apply_into(input, &mut output)?;
        Ok(output)
    }

    /// Transforms `input` into `output`, which has the same shape and any strides.
    ///
    /// # Errors
    /// If the two arrays differ in shape or are on different GPUs, and in the cases that [`Fft::apply`] lists.
    pub fn apply_into<F: Float>(&self, input: &ArrayRef<Complex<F>>, output: &mut ArrayRef<Complex<F>>) -> Result<()> {
        if input.shape() != output.shape() {
            return Err(Error::shape_mismatch("the FFT's input and output", input.shape(), output.shape()));
        }
        match self.problem(input.raw(), output.raw())? {
            Some(problem) => {
                self.run(problem, Operands { separate_input: Some(input.raw()), output: output.raw_mut() })
            }
            None => output.assign(input),
        }
    }

    /// Replaces `array` with its transform.
    ///
    /// # Errors
    /// If the array lacks one of the axes, an axis is named twice, the array is in double precision on a GPU, or the
    /// device fails or runs out of memory.
    pub fn apply_in_place<F: Float>(&self, array: &mut ArrayRef<Complex<F>>) -> Result<()> {
        match self.problem(array.raw(), array.raw())? {
            Some(problem) => self.run(problem, Operands { separate_input: None, output: array.raw_mut() }),
            None => Ok(()),
        }
    }

    /// Describes the transform of these arrays, or gives `None` if it would change nothing.
    fn problem(&self, input: &RawRef, output: &RawRef) -> Result<Option<Problem>> {
        let shape = input.shape();
        let is_transformed = axis_flags(shape, &self.axes)?;
        let mut axes = axes_fastest_first(shape, &[output.layout().strides()]);
        axes.retain(|&axis| is_transformed[axis] && shape[axis] > 1);
        if axes.is_empty() || shape.contains(&0) {
            return Ok(None);
        }
        Ok(Some(Problem {
            shape: shape.to_vec(),
            input_strides: input.layout().strides().to_vec(),
            output_strides: output.layout().strides().to_vec(),
            axes,
        }))
    }

    /// The factor that the normalisation puts on the result.
    fn scale(&self, problem: &Problem) -> f64 {
        let points = problem.axes.iter().map(|&axis| problem.shape[axis] as f64).product::<f64>();
        let default_norm = if self.centered { Norm::Ortho } else { Norm::Backward };
        match (self.norm.unwrap_or(default_norm), self.inverse) {
            (Norm::Ortho, _) => points.sqrt().recip(),
            (Norm::Backward, true) | (Norm::Forward, false) => points.recip(),
            (Norm::Backward, false) | (Norm::Forward, true) => 1.0,
        }
    }

    /// Hands the transform to the back end of its operands' device.
    fn run(&self, problem: Problem, operands: Operands) -> Result<()> {
        let scale = self.scale(&problem);
        let variant = Variant { inverse: self.inverse, centered: self.centered };
        let device = Placement::of([operands.input(), operands.output])?.device();
        match (device.as_gpu(), operands.output.dtype()) {
            (None, DType::C32) => cpu::run::<f32>(problem, variant, scale, operands),
            (None, _) => cpu::run::<f64>(problem, variant, scale, operands),
            (Some(gpu), DType::C32) => {
                let plan = gpu.plans().get_or_build(problem, |problem| gpu::Plan::new(gpu, problem))?;
                plan.launch(&device, gpu, variant, scale, operands)
            }
            (Some(_), dtype) => Err(Error::UnsupportedOnGpu { dtype }),
        }
    }
}

/// Shorthands for the common forms of [`Fft`].
impl<F: Float> ArrayRef<Complex<F>> {
    /// The discrete Fourier transform over `axes`, as `numpy.fft.fftn` gives it.
    ///
    /// # Errors
    /// If an axis is missing or named twice, and in the other cases that [`Fft::apply`] lists.
    pub fn fft(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::forward(axes).apply(self)
    }

    /// The inverse Fourier transform over `axes`, as `numpy.fft.ifftn` gives it.
    ///
    /// # Errors
    /// If an axis is missing or named twice, and in the other cases that [`Fft::apply`] lists.
    pub fn ifft(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::inverse(axes).apply(self)
    }

    /// The centred, unitary transform over `axes`: from image to k-space.
    ///
    /// # Errors
    /// If an axis is missing or named twice, and in the other cases that [`Fft::apply`] lists.
    pub fn fft_centered(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::forward(axes).centered().apply(self)
    }

    /// The centred, unitary inverse over `axes`: from k-space to image.
    ///
    /// # Errors
    /// If an axis is missing or named twice, and in the other cases that [`Fft::apply`] lists.
    pub fn ifft_centered(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::inverse(axes).centered().apply(self)
    }
}
