//! Fourier transforms over any axes of any strided array.

mod convolution;
mod cpu;
mod gpu;
mod memory;
mod numbers;

pub use self::convolution::Convolution;
pub(crate) use self::memory::ConvolutionSizes;
pub(crate) use self::numbers::next_fast_len;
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

/// Everything that a plan depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Problem {
    shape: Vec<usize>,
    /// Of the input and of the output.
    strides: [Vec<isize>; 2],
    /// Those longer than 1, the output's fastest first.
    axes: Vec<usize>,
}

/// The arrays of one transform, which may be one and the same.
struct Operands<'a> {
    /// `None` if the transform is in place.
    separate_input: Option<&'a RawRef>,
    output: &'a mut RawRef,
}

impl Operands<'_> {
    fn input(&self) -> &RawRef {
        self.separate_input.unwrap_or(self.output)
    }
}

/// What varies between transforms of one [`Problem`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    inverse: bool,
    centered: bool,
}

impl Variant {
    /// Where index 0 of a line of `len` lies in memory, on both sides.
    fn origin(self, len: usize) -> usize {
        if self.centered { len / 2 } else { 0 }
    }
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
    pub fn apply<F: Float>(&self, input: &ArrayRef<Complex<F>>) -> Result<NDArray<Complex<F>>> {
        let mut output = NDArray::zeros_like(input)?;
        self.apply_into(input, &mut output)?;
        Ok(output)
    }

    /// Transforms `input` into `output`, which has the same shape and any strides.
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
    pub fn apply_in_place<F: Float>(&self, array: &mut ArrayRef<Complex<F>>) -> Result<()> {
        match self.problem(array.raw(), array.raw())? {
            Some(problem) => self.run(problem, Operands { separate_input: None, output: array.raw_mut() }),
            None => Ok(()),
        }
    }

    /// `None` if the transform changes nothing.
    fn problem(&self, input: &RawRef, output: &RawRef) -> Result<Option<Problem>> {
        let shape = input.shape();
        let transformed = axis_flags(shape, &self.axes)?;
        let mut axes = axes_fastest_first(shape, &[output.layout().strides()]);
        axes.retain(|&axis| transformed[axis] && shape[axis] > 1);
        let strides = [input, output].map(|array| array.layout().strides().to_vec());
        Ok((!axes.is_empty() && !shape.contains(&0)).then(|| Problem { shape: shape.to_vec(), strides, axes }))
    }

    fn run(&self, problem: Problem, operands: Operands) -> Result<()> {
        let points = problem.axes.iter().map(|&axis| problem.shape[axis] as f64).product::<f64>();
        let default_norm = if self.centered { Norm::Ortho } else { Norm::Backward };
        let scale = match (self.norm.unwrap_or(default_norm), self.inverse) {
            (Norm::Ortho, _) => points.sqrt().recip(),
            (Norm::Backward, true) | (Norm::Forward, false) => points.recip(),
            (Norm::Backward, false) | (Norm::Forward, true) => 1.0,
        };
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
    /// `numpy.fft.fftn` over `axes`.
    pub fn fft(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::forward(axes).apply(self)
    }

    /// `numpy.fft.ifftn` over `axes`.
    pub fn ifft(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::inverse(axes).apply(self)
    }

    /// The centred, unitary transform over `axes`: from image to k-space.
    pub fn fft_centered(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::forward(axes).centered().apply(self)
    }

    /// The centred, unitary inverse over `axes`: from k-space to image.
    pub fn ifft_centered(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::inverse(axes).centered().apply(self)
    }
}
