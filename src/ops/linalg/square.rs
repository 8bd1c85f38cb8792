//! What elimination gives for square matrices: solutions, inverses, determinants and Cholesky factors. Also their powers.

use super::checks::{as_columns, first_failure, row_major, shaped_as_right, square_side, transposed, zeros_beside};
use super::kernels::{Problem, Results, Task};
use crate::array::{RawArray, RawRef, cast};
use crate::ops::eye;
use crate::{ArrayRef, Error, Inexact, NDArray, Order, Result, View};

/// The `x` for which `a x = b`, by Gaussian elimination with partial pivoting.
///
/// `a` is `[.., n, n]`. `b` is one vector `[n]`, which gives `[.., n]`, or is `[.., n, k]` with a batch that broadcasts with that of `a`.
/// A GPU reads one number back, which says whether a matrix was singular.
///
/// # Errors
/// If the shapes are not as described, or [the device fails](super#failures-of-the-device). [`Error::Singular`] names the first matrix
/// that has a pivot of 0, or one that is nothing but rounding error. For such matrices there is [`lstsq`](super::lstsq).
pub fn solve<T: Inexact>(a: &ArrayRef<T>, b: &ArrayRef<T>) -> Result<NDArray<T>> {
    square_side("solve", a.shape())?;
    let right = as_columns(a.shape(), b)?;
    let solution = solution(Task::Solve, a.raw(), Some(right.raw()), right.shape()[right.rank() - 1])?;
    shaped_as_right(NDArray::from_raw(solution), b)
}

/// The inverse of each matrix of `a` `[.., n, n]`. A GPU reads one number back, which says whether a matrix was singular.
///
/// # Errors
/// If the matrices are not square, or [the device fails](super#failures-of-the-device). [`Error::Singular`] names the first matrix
/// that has a pivot of 0, or one that is nothing but rounding error. For such matrices there is [`pinv`](super::pinv).
#[doc(alias = "inverse")]
pub fn inv<T: Inexact>(a: &ArrayRef<T>) -> Result<NDArray<T>> {
    let side = square_side("inv", a.shape())?;
    solution(Task::Invert, a.raw(), None, side).map(NDArray::from_raw)
}

/// The result of [`Task::Solve`] or [`Task::Invert`], unless a matrix is singular.
fn solution(task: Task, matrices: &RawRef, right: Option<&RawRef>, right_columns: usize) -> Result<RawArray> {
    let results = Problem::new(task, matrices, right, right_columns)?.run()?;
    match first_failure(&results.values, matrices.shape().len() - 2)? {
        Some(index) => Err(Error::Singular { index }),
        None => Ok(results.first),
    }
}

/// The determinant of each matrix of `a` `[.., n, n]`, as `[..]`. Where it would overflow or vanish, use [`slogdet`].
///
/// # Errors
/// If the matrices are not square, or [the device fails](super#failures-of-the-device).
#[doc(alias = "determinant")]
pub fn det<T: Inexact>(a: &ArrayRef<T>) -> Result<NDArray<T>> {
    Ok(NDArray::from_raw(determinants("det", a)?.first))
}

/// A determinant as `sign × exp(logabsdet)`, from [`slogdet`].
#[derive(Debug)]
pub struct Slogdet<T: Inexact> {
    /// The determinant over its magnitude, or 0 if it is 0.
    pub sign: NDArray<T>,
    /// The natural logarithm of its magnitude, which is -∞ if it is 0.
    pub logabsdet: NDArray<T::Real>,
}

/// The sign and the logarithm of the determinant of each matrix of `a` `[.., n, n]`, as `[..]`. Neither can overflow.
///
/// # Errors
/// If the matrices are not square, or [the device fails](super#failures-of-the-device).
pub fn slogdet<T: Inexact>(a: &ArrayRef<T>) -> Result<Slogdet<T>> {
    let results = determinants("slogdet", a)?;
    Ok(Slogdet { sign: NDArray::from_raw(results.second), logabsdet: NDArray::from_raw(results.values) })
}

fn determinants<T: Inexact>(function: &str, a: &ArrayRef<T>) -> Result<Results> {
    let side = square_side(function, a.shape())?;
    let mut results = Problem::new(Task::Determinant, a.raw(), None, 0)?.run()?;
    // A product of no pivots is 1.
    if side == 0 {
        for ones in [&mut results.first, &mut results.second] {
            ones.typed_mut::<T>().assign(cast::<u8, T>(1))?;
        }
    }
    Ok(results)
}

/// The lower triangular `L` for which `L Lᴴ` is each Hermitian, positive definite matrix of `a` `[.., n, n]`.
///
/// Only the lower triangle of `a` is read. A GPU reads one number back, which says whether all were positive definite.
///
/// # Errors
/// If the matrices are not square, or [the device fails](super#failures-of-the-device). [`Error::NotPositiveDefinite`] names the first
/// matrix that is not.
pub fn cholesky<T: Inexact>(a: &ArrayRef<T>) -> Result<NDArray<T>> {
    cholesky_factor(a.raw()).map(NDArray::from_raw)
}

/// The upper triangular `U` for which `Uᴴ U` is each Hermitian, positive definite matrix of `a` `[.., n, n]`: the standard's
/// `cholesky(a, upper=True)`. Only the upper triangle of `a` is read.
///
/// # Errors
/// In the cases that [`cholesky`] lists.
pub fn cholesky_upper<T: Inexact>(a: &ArrayRef<T>) -> Result<NDArray<T>> {
    square_side("cholesky", a.shape())?;
    row_major(transposed(cholesky(&a.view().transpose()?)?)?)
}

fn cholesky_factor(matrices: &RawRef) -> Result<RawArray> {
    square_side("cholesky", matrices.shape())?;
    let results = Problem::new(Task::Cholesky, matrices, None, 0)?.run()?;
    match first_failure(&results.values, matrices.shape().len() - 2)? {
        Some(index) => Err(Error::NotPositiveDefinite { index }),
        None => Ok(results.first),
    }
}

/// Each matrix of `a` `[.., n, n]` to a whole `power`, by repeated squaring. The power 0 is the identity, and a negative one is a power
/// of the [inverse](inv).
///
/// # Errors
/// If the matrices are not square, one is singular and `power` is negative, or [the device fails](super#failures-of-the-device).
pub fn matrix_power<T: Inexact>(a: &ArrayRef<T>, power: i64) -> Result<NDArray<T>> {
    let side = square_side("matrix_power", a.shape())?;
    if power == 0 {
        let mut identities = zeros_beside::<T>(a.shape(), a.raw())?;
        identities.assign(eye::<T>(side))?;
        return Ok(identities);
    }

    // From the highest bit of the power down, each one squares the product, and a set one multiplies it by the base.
    let base: View<T> = if power < 0 { inv(a)?.into() } else { a.view() };
    let bits = power.unsigned_abs();
    let mut product = base.to_order(Order::RowMajor)?;
    for bit in (0..bits.ilog2()).rev() {
        product = product.matmul(&product)?;
        if bits >> bit & 1 == 1 {
            product = product.matmul(&base)?;
        }
    }
    Ok(product)
}
