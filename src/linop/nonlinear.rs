//! The trait for operators that are not linear, whose derivative at each point is a [`Linop`].

use super::Linop;
use crate::ops::Random;
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

/// A finite difference moves the point by this share of its norm. Less would lose too many digits of single precision.
const RELATIVE_SHIFT: f32 = 3e-3;

/// A function from one array to another that need not be linear, with its derivative. [`GaussNewton`](crate::solve::GaussNewton)
/// fits one to data. Unknowns of several kinds lie side by side in the one array.
///
/// ```
/// use larmor::linop::{Linop, NonlinearOperator};
/// use larmor::{ArrayRef, Complex32, NDArray, Result};
///
/// struct Square;
///
/// impl NonlinearOperator for Square {
///     fn value(&self, x: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
///         (x * x).eval()
///     }
///
///     fn derivative<'a>(&'a self, x: &'a ArrayRef<Complex32>) -> Result<Linop<'a>> {
///         Linop::diagonal(x.shape(), (x * 2.0).eval()?)
///     }
/// }
///
/// assert!(Square.derivative_error(&NDArray::full([5], Complex32::new(1.0, 2.0))?)? < 1e-3);
/// # Ok::<(), larmor::Error>(())
/// ```
pub trait NonlinearOperator {
    /// The operator's value at the point `x`.
    ///
    /// # Errors
    /// Any error that you return reaches the caller of the solver.
    fn value(&self, x: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>>;

    /// The derivative (the Jacobian) at the point `x`, which takes a small change of `x` to the change of the value. It need be
    /// linear only over the reals, as it is where an unknown is a real number.
    ///
    /// # Errors
    /// Any error that you return reaches the caller of the solver.
    fn derivative<'a>(&'a self, x: &'a ArrayRef<Complex32>) -> Result<Linop<'a>>;

    /// How far the derivative at `x` is from a central difference of the values, in a seeded random direction and relative to their
    /// size. For a right derivative it is usually under 1e-3. [`Linop::adjoint_error`] tests the derivative's adjoint.
    ///
    /// # Errors
    /// If the value or the derivative fails, or their shapes do not fit `x` and each other.
    fn derivative_error(&self, x: &ArrayRef<Complex32>) -> Result<f32> {
        let device = x.device().unwrap_or_else(Device::cpu);
        let direction = Random::new(0).on(&device).normal::<Complex32>(x.shape())?;
        let norm = x.norm().item()?;
        let length = RELATIVE_SHIFT * if norm > 0.0 { norm } else { 1.0 };
        let shift = (&direction * (length / direction.norm().item()?)).eval()?;

        let ahead = self.value(&(x + &shift).eval()?)?;
        let behind = self.value(&(x - &shift).eval()?)?;
        let found = ((&ahead - &behind) * 0.5).eval()?;
        let predicted = self.derivative(x)?.apply(&shift)?;

        let size = found.norm().item()?.max(predicted.norm().item()?);
        Ok((&found - &predicted).norm().item()? / size.max(f32::MIN_POSITIVE))
    }
}
