//! The complex transforms of a real array.

use std::ops::Deref;

use super::Fft;
use crate::{ArrayRef, Complex, Float, NDArray, Result};

/// Gives real arrays [`fft`](Self::fft) and its kin, with complex results. Arrays dereference to it, so just write
/// `image.fft(&[0, 1])`.
///
/// The result is that for a complex array without imaginary parts. [`ArrayRef::rfft`] gives the half of it that determines
/// the rest, with less work.
//
// If `ArrayRef` itself had a second `fft`, a call on an array whose element type is inferred later would be ambiguous, as
// in `let image: NDArray<Complex32> = io::load(path)?.fft(&[0])?`. Rust looks here only when the complex method does not fit.
#[repr(transparent)]
pub struct RealAsComplex<T>(ArrayRef<T>);

impl<T> Deref for ArrayRef<T> {
    type Target = RealAsComplex<T>;

    fn deref(&self) -> &RealAsComplex<T> {
        // SAFETY: `RealAsComplex` is a transparent wrapper of `Self`.
        unsafe { &*(std::ptr::from_ref(self) as *const RealAsComplex<T>) }
    }
}

impl<F: Float> RealAsComplex<F> {
    /// The whole discrete Fourier transform of a real array over `axes`, as `numpy.fft.fftn` gives it.
    ///
    /// # Errors
    /// If an axis is missing or named twice, and in the other cases that [`Fft::apply`] lists.
    pub fn fft(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        self.transformed(&Fft::forward(axes))
    }

    /// The inverse Fourier transform of a real array over `axes`, as `numpy.fft.ifftn` gives it.
    ///
    /// # Errors
    /// If an axis is missing or named twice, and in the other cases that [`Fft::apply`] lists.
    pub fn ifft(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        self.transformed(&Fft::inverse(axes))
    }

    /// The centred, unitary transform of a real array over `axes`: from image to k-space.
    ///
    /// # Errors
    /// If an axis is missing or named twice, and in the other cases that [`Fft::apply`] lists.
    pub fn fft_centered(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        self.transformed(&Fft::forward(axes).centered())
    }

    /// The centred, unitary inverse of a real array over `axes`: from k-space to image.
    ///
    /// # Errors
    /// If an axis is missing or named twice, and in the other cases that [`Fft::apply`] lists.
    pub fn ifft_centered(&self, axes: &[usize]) -> Result<NDArray<Complex<F>>> {
        self.transformed(&Fft::inverse(axes).centered())
    }

    fn transformed(&self, fft: &Fft) -> Result<NDArray<Complex<F>>> {
        let mut complex = self.0.cast::<Complex<F>>().eval()?;
        fft.apply_in_place(&mut complex)?;
        Ok(complex)
    }
}
