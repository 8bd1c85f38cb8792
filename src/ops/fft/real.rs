//! Fourier transforms between a real array and its half spectrum.
//!
//! The spectrum of a real array is Hermitian: its value at `-k` is the conjugate of that at `k`. The *half spectrum*
//! leaves out the negative frequencies of one axis, the *halved axis*, which is the last that the caller names.

use super::lengths::resized;
use super::problem::{RealDirection, RealProblem, halved};
use super::{Fft, cpu, device_for, real_on_gpu};
use crate::array::RawRef;
use crate::layout::Layout;
use crate::{ArrayRef, Complex, DType, Error, Float, NDArray, Result};

/// Transforms between a real array and its *half spectrum*: along the last of the axes that were named, only the
/// `N / 2 + 1` frequencies from 0 upwards. The others are their conjugates.
impl Fft {
    /// Transforms the real `input` into a new half spectrum of the same memory order. A [`forward`](Self::forward)
    /// transform is NumPy's `rfftn`, and an [`inverse`](Self::inverse) one its `ihfft`.
    ///
    /// # Errors
    /// If no axis is named, one that is named is empty, or the transform is centred, and in the cases that [`Fft::apply`]
    /// lists.
    pub fn real_to_complex<F: Float>(&self, input: &ArrayRef<F>) -> Result<NDArray<Complex<F>>> {
        let mut output = NDArray::zeros_in(self.spectrum_layout(input.raw())?, input.device())?;
        self.real_to_complex_into(input, &mut output)?;
        Ok(output)
    }

    /// Transforms the real `input` into the half spectrum `output`, which may have any strides.
    ///
    /// # Errors
    /// If `output` has another shape than the half spectrum, the two arrays are on different GPUs, and in the cases that
    /// [`Fft::real_to_complex`] lists.
    pub fn real_to_complex_into<F: Float>(&self, input: &ArrayRef<F>, output: &mut ArrayRef<Complex<F>>) -> Result<()> {
        self.write_spectrum(input.raw(), output.raw_mut())
    }

    /// Transforms the half spectrum `input`, which stays as it is, into a new real array of the same memory order. An
    /// [`inverse`](Self::inverse) transform is NumPy's `irfftn`, and a [`forward`](Self::forward) one its `hfft`.
    ///
    /// [`lengths`](Self::lengths) are those of the real array, and the spectrum is truncated or padded to suit them. Without
    /// them, `M` frequencies give the even length `2 (M - 1)`. As in NumPy, what no real array's spectrum has is ignored:
    /// over one axis, the imaginary parts at frequency 0 and, for an even length, at `N / 2`.
    ///
    /// # Errors
    /// If no axis is named, the result would be empty along one that is named, or the transform is centred, and in the
    /// cases that [`Fft::apply`] lists.
    pub fn complex_to_real<F: Float>(&self, input: &ArrayRef<Complex<F>>) -> Result<NDArray<F>> {
        let shape = self.real_shape_of_spectrum(input.shape(), None)?;
        let mut output = NDArray::zeros_in(input.raw().layout().packed_like(&shape)?, input.device())?;
        self.complex_to_real_into(input, &mut output)?;
        Ok(output)
    }

    /// Transforms the half spectrum `input`, which stays as it is, into the real `output`, which may have any strides.
    ///
    /// Without [`lengths`](Self::lengths), `output` may have either length that goes with `M` frequencies: `2 M - 2` or
    /// `2 M - 1`.
    ///
    /// # Errors
    /// If `output` has another shape, the two arrays are on different GPUs, and in the cases that
    /// [`Fft::complex_to_real`] lists.
    pub fn complex_to_real_into<F: Float>(&self, input: &ArrayRef<Complex<F>>, output: &mut ArrayRef<F>) -> Result<()> {
        self.write_real(input.raw(), output.raw_mut())
    }

    fn halved_axis(&self) -> Result<usize> {
        if self.centered {
            return Err(Error::invalid("a half spectrum has no centred form; use `fft_centered` for the whole one"));
        }
        self.axes.last().copied().ok_or_else(|| Error::invalid("a real FFT needs at least one axis"))
    }

    /// Checks the axes and their lengths, and returns the shape that an input of `shape` is given along them.
    fn nonempty_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        let shape = self.transformed_shape(shape)?;
        match self.axes.iter().find(|&&axis| shape[axis] == 0) {
            Some(&axis) => Err(Error::EmptyAxis { axis, shape }),
            None => Ok(shape),
        }
    }

    /// The layout of a new half spectrum of `real`.
    fn spectrum_layout(&self, real: &RawRef) -> Result<Layout> {
        let shape = self.nonempty_shape(real.shape())?;
        real.layout().packed_like(&halved(&shape, self.halved_axis()?))
    }

    /// The shape of the real array for a `spectrum` of this shape. Where that is open, an `output` that is given says
    /// whether the halved axis is odd.
    fn real_shape_of_spectrum(&self, spectrum: &[usize], output: Option<&[usize]>) -> Result<Vec<usize>> {
        let axis = self.halved_axis()?;
        let mut shape = self.nonempty_shape(spectrum)?;
        if self.lengths.is_some() {
            return Ok(shape);
        }

        let len_of_output = output.and_then(|shape| shape.get(axis));
        shape[axis] = 2 * (spectrum[axis] - 1) + len_of_output.map_or(0, |len| len % 2);
        if shape[axis] == 0 {
            return Err(Error::invalid(format!(
                "axis {axis} has only one frequency, so the FFT must be given its lengths"
            )));
        }
        Ok(shape)
    }

    /// This transform with the lengths of `spectrum`, but for `len` along the halved axis.
    fn with_real_len(self, spectrum: &[usize], len: usize) -> Result<Self> {
        self.halved_axis()?;
        let shape = self.transformed_shape(spectrum)?;
        let mut lengths: Vec<usize> = self.axes.iter().map(|&axis| shape[axis]).collect();
        lengths.pop();
        lengths.push(len);
        Ok(self.lengths(&lengths))
    }

    fn write_spectrum(&self, input: &RawRef, output: &mut RawRef) -> Result<()> {
        let shape = self.nonempty_shape(input.shape())?;
        let spectrum_shape = halved(&shape, self.halved_axis()?);
        if output.shape() != spectrum_shape {
            return Err(Error::shape_mismatch(
                "the half spectrum and the FFT's output",
                &spectrum_shape,
                output.shape(),
            ));
        }
        self.run_real(RealDirection::ToSpectrum, input, &shape, output)
    }

    fn write_real(&self, input: &RawRef, output: &mut RawRef) -> Result<()> {
        let shape = self.real_shape_of_spectrum(input.shape(), Some(output.shape()))?;
        if output.shape() != shape {
            return Err(Error::shape_mismatch(
                "the half spectrum's real array and the FFT's output",
                &shape,
                output.shape(),
            ));
        }
        self.run_real(RealDirection::ToReal, input, &halved(&shape, self.halved_axis()?), output)
    }

    /// Gives `input` the shape `input_shape`, and hands the transform to the back end of its operands' device.
    fn run_real(
        &self,
        direction: RealDirection,
        input: &RawRef,
        input_shape: &[usize],
        output: &mut RawRef,
    ) -> Result<()> {
        if output.layout().len() == 0 {
            return Ok(());
        }
        let device = device_for([input, output])?;
        let input = resized(input, input_shape, &device)?;
        let (real, spectrum): (&RawRef, &RawRef) = match direction {
            RealDirection::ToSpectrum => (&input, output),
            RealDirection::ToReal => (output, &input),
        };

        let shape = real.shape();
        let halved_axis = self.halved_axis()?;
        let problem = RealProblem {
            shape: shape.to_vec(),
            real_strides: real.layout().strides().to_vec(),
            spectrum_strides: spectrum.layout().strides().to_vec(),
            halved_axis,
            other_axes: self.axes.iter().copied().filter(|&axis| axis != halved_axis && shape[axis] > 1).collect(),
            direction,
            variant: self.variant(),
        };
        let scale = self.scale(shape);
        match (device.as_gpu(), real.dtype()) {
            (Some(gpu), _) => real_on_gpu::run(&device, gpu, &problem, scale, &input, output),
            (None, DType::F32) => cpu::run_real::<f32>(problem, scale, &input, output),
            (None, _) => cpu::run_real::<f64>(problem, scale, &input, output),
        }
    }
}

/// Shorthands for the common forms of [`Fft::real_to_complex`].
impl<F: Float> ArrayRef<F> {
    /// The Fourier transform of a real array over `axes`, as `numpy.fft.rfftn` gives it: along the last of `axes`, only
    /// the `N / 2 + 1` frequencies from 0 upwards.
    ///
    /// ```
    /// use larmor::NDArray;
    /// let image = NDArray::from_fn([4, 7], |i| (i[0] * i[1]) as f32)?;
    /// let spectrum = image.rfft(&[0, 1])?;
    /// assert_eq!(spectrum.shape(), [4, 4]);
    /// let restored = spectrum.irfft(&[0, 1], 7)?;
    /// assert!((&restored - &image).norm_max().item()? < 1e-4);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an axis is missing, empty or named twice, and in the other cases that [`Fft::real_to_complex`] lists.
    pub fn rfft(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::forward(axes).real_to_complex(self)
    }

    /// The first half of the Hermitian signal whose spectrum over `axes` is this real array, as `numpy.fft.ihfft` gives it.
    /// It undoes [`hfft`](Self::hfft).
    ///
    /// # Errors
    /// If an axis is missing, empty or named twice, and in the other cases that [`Fft::real_to_complex`] lists.
    pub fn ihfft(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        Fft::inverse(axes).real_to_complex(self)
    }
}

/// Shorthands for the common forms of [`Fft::complex_to_real`].
impl<F: Float> ArrayRef<Complex<F>> {
    /// The real array whose half spectrum over `axes` this is, as `numpy.fft.irfftn` gives it. It undoes
    /// [`rfft`](Self::rfft).
    ///
    /// `len` is the result's length along the last of `axes`, where the spectrum is truncated or padded to `len / 2 + 1`.
    ///
    /// # Errors
    /// If an axis is missing or named twice, or `len` is 0, and in the other cases that [`Fft::complex_to_real`] lists.
    pub fn irfft(&self, axes: &[usize], len: usize) -> Result<NDArray<F>> {
        Fft::inverse(axes).with_real_len(self.shape(), len)?.complex_to_real(self)
    }

    /// The real spectrum over `axes` of the Hermitian signal whose first half this is, as `numpy.fft.hfft` gives it.
    ///
    /// `len` is the result's length along the last of `axes`, where the signal is truncated or padded to `len / 2 + 1`.
    ///
    /// # Errors
    /// If an axis is missing or named twice, or `len` is 0, and in the other cases that [`Fft::complex_to_real`] lists.
    pub fn hfft(&self, axes: &[usize], len: usize) -> Result<NDArray<F>> {
        Fft::forward(axes).with_real_len(self.shape(), len)?.complex_to_real(self)
    }
}
