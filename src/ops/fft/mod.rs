//! Fourier transforms over any axes of any strided array.
//!
//! A transform over several axes is one along each in turn. A *line* is the run of elements along the axis that is
//! being transformed, with all other indices fixed. This file has the public type and the scaling, and `real` its methods
//! for real arrays; `cpu` and `gpu` each say which algorithms they use.

mod convolution;
mod convolution_problem;
mod coupling;
mod cpu;
mod frequencies;
mod gpu;
mod lengths;
mod memory;
mod numbers;
mod problem;
mod real;
mod real_as_complex;
mod real_on_gpu;
mod sizes;

pub use self::convolution::Convolution;
pub(crate) use self::coupling::Coupling;
pub use self::frequencies::{fftfreq, rfftfreq};
use self::lengths::{pad_into, truncated};
pub(crate) use self::numbers::next_fast_len;
use self::problem::{Operands, Problem, Variant};
pub use self::real_as_complex::RealAsComplex;
pub(crate) use self::sizes::ConvolutionSizes;
use crate::array::{Placement, RawRef};
use crate::{ArrayRef, Complex, DType, Device, Error, Float, NDArray, Result};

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
/// Any length is transformed as it is, unless you give other [`lengths`](Self::lengths). The first use on a device with a
/// given shape and strides builds a plan, which the device caches; later uses of a complex transform allocate and compile
/// nothing but the result. Real arrays have [`real_to_complex`](Self::real_to_complex) and
/// [`complex_to_real`](Self::complex_to_real).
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
    /// One for each of `axes`, if they are not to be the array's own.
    lengths: Option<Vec<usize>>,
}

impl Fft {
    /// The transform with `exp(-2πi jk/N)` along each of `axes`.
    pub fn forward(axes: &[usize]) -> Self {
        Self { axes: axes.to_vec(), inverse: false, centered: false, norm: None, lengths: None }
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

    /// Sets the length of the transform along each of its axes, as NumPy's `n` and `s` do. An input that is longer loses
    /// its end, and one that is shorter is padded with zeros at the end.
    ///
    /// That holds for a centred transform too. To keep the centre in place, use [`ArrayRef::pad_or_crop`].
    pub fn lengths(self, lengths: &[usize]) -> Self {
        Self { lengths: Some(lengths.to_vec()), ..self }
    }

    /// Transforms `input` into a new array of the same memory order.
    ///
    /// # Errors
    /// If the array lacks one of the axes, an axis is named twice, the [`lengths`](Self::lengths) are not one above 0 for
    /// each axis, the array is in double precision on a GPU, or the device fails or runs out of memory.
    pub fn apply<F: Float>(&self, input: &ArrayRef<Complex<F>>) -> Result<NDArray<Complex<F>>> {
        let shape = self.transformed_shape(input.shape())?;
        let mut output = NDArray::zeros_in(input.raw().layout().packed_like(&shape)?, input.device())?;
        self.apply_into(input, &mut output)?;
        Ok(output)
    }

    /// Transforms `input` into `output`, which may have any strides. It has the input's shape, but for any
    /// [`lengths`](Self::lengths) that were given.
    ///
    /// # Errors
    /// If `output` has another shape, the two arrays are on different GPUs, and in the cases that [`Fft::apply`] lists.
    pub fn apply_into<F: Float>(&self, input: &ArrayRef<Complex<F>>, output: &mut ArrayRef<Complex<F>>) -> Result<()> {
        self.transform_into(input.raw(), output.raw_mut())
    }

    /// Replaces `array` with its transform.
    ///
    /// # Errors
    /// If [`lengths`](Self::lengths) would change its shape, and in the cases that [`Fft::apply`] lists.
    pub fn apply_in_place<F: Float>(&self, array: &mut ArrayRef<Complex<F>>) -> Result<()> {
        self.check_output(array.shape(), array.shape())?;
        self.transform_in_place(array.raw_mut())
    }

    /// Refuses an `output` that has not the shape of the transform of `input`.
    fn check_output(&self, input: &[usize], output: &[usize]) -> Result<()> {
        let shape = self.transformed_shape(input)?;
        if shape != output {
            let what = if shape == input { "the FFT's input and output" } else { "the FFT's lengths and its output" };
            return Err(Error::shape_mismatch(what, &shape, output));
        }
        Ok(())
    }

    fn transform_into(&self, input: &RawRef, output: &mut RawRef) -> Result<()> {
        self.check_output(input.shape(), output.shape())?;
        let input = truncated(input, output.shape())?;
        let strides = [input.layout().strides(), output.layout().strides()];
        match Problem::new(output.shape(), strides, &self.axes) {
            Some(problem) if input.shape() == output.shape() => {
                let scale = self.scale(output.shape());
                run(problem, self.variant(), scale, Operands { separate_input: Some(&input), output })
            }
            Some(_) => {
                // What cannot be transformed is refused before the output is touched.
                device_for([&input, output])?;
                pad_into(&input, output)?;
                self.transform_in_place(output)
            }
            None => pad_into(&input, output),
        }
    }

    fn transform_in_place(&self, array: &mut RawRef) -> Result<()> {
        let scale = self.scale(array.shape());
        run_in_place(array, &self.axes, self.variant(), scale)
    }

    fn variant(&self) -> Variant {
        Variant { inverse: self.inverse, centered: self.centered }
    }

    /// The factor that the normalisation puts on the transform of an array of `shape`.
    fn scale(&self, shape: &[usize]) -> f64 {
        let points = self.axes.iter().map(|&axis| shape[axis] as f64).product::<f64>();
        let default_norm = if self.centered { Norm::Ortho } else { Norm::Backward };
        match (self.norm.unwrap_or(default_norm), self.inverse) {
            (Norm::Ortho, _) => points.sqrt().recip(),
            (Norm::Backward, true) | (Norm::Forward, false) => points.recip(),
            (Norm::Backward, false) | (Norm::Forward, true) => 1.0,
        }
    }
}

/// The device that transforms one of `operands` into the other, unless it lacks their precision.
fn device_for(operands: [&RawRef; 2]) -> Result<Device> {
    let device = Placement::of(operands)?.device();
    if device.as_gpu().is_some() {
        operands[0].dtype().wgsl()?;
    }
    Ok(device)
}

/// Replaces `array` with its transform over `axes`. Where none of them is longer than 1, `scale` must be 1.
fn run_in_place(array: &mut RawRef, axes: &[usize], variant: Variant, scale: f64) -> Result<()> {
    match Problem::new(array.shape(), [array.layout().strides(); 2], axes) {
        Some(problem) => run(problem, variant, scale, Operands { separate_input: None, output: array }),
        None => Ok(()),
    }
}

/// Hands a complex transform to the back end of its operands' device.
fn run(problem: Problem, variant: Variant, scale: f64, operands: Operands) -> Result<()> {
    let device = device_for([operands.input(), operands.output])?;
    match (device.as_gpu(), operands.output.dtype()) {
        (None, DType::C32) => cpu::run::<f32>(problem, variant, scale, operands),
        (None, _) => cpu::run::<f64>(problem, variant, scale, operands),
        (Some(gpu), _) => {
            let plan = gpu.plans().get_or_build(problem, |problem| gpu::Plan::new(gpu, problem, None))?;
            plan.launch(&device, gpu, variant, scale, operands)
        }
    }
}

/// Shorthands for the common forms of [`Fft`]. A real array has them too, from [`RealAsComplex`].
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
