//! The norms of vectors and of matrices.

use super::checks::matrix_sides;
use super::svdvals;
use crate::array::cast;
use crate::ops::{Axes, Expr};
use crate::{ArrayRef, Error, Float, Inexact, NDArray, Result};

/// The norm `(Σ |x|^order)^(1 / order)` over `axes`, which [`Axes::keep`] leaves in the result.
///
/// The order 2 is the Euclidean norm. 0 counts the elements that are not 0, and plus and minus infinity give the greatest and the least
/// magnitude. In single precision no power overflows or vanishes on the way.
///
/// ```
/// use larmor::{NDArray, linalg::vector_norm};
/// let a = NDArray::from_vec([2, 2], vec![3.0f32, -4.0, 0.0, 1.0])?;
/// assert_eq!(vector_norm(&a, 1, 2.0)?.to_vec()?, [5.0, 1.0]);
/// assert_eq!(vector_norm(&a, .., f64::INFINITY)?.item()?, 4.0);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If `order` is NaN, an axis is missing or named twice, or is empty for the order minus infinity, or
/// [the device fails](super#failures-of-the-device).
pub fn vector_norm<T: Inexact>(a: &ArrayRef<T>, axes: impl Into<Axes>, order: f64) -> Result<NDArray<T::Real>> {
    if order == 2.0 { a.rss(axes).eval() } else { norm_of_magnitudes(a.abs(), a.is_empty(), axes.into(), order) }
}

/// The vector norm of any `order` but 2.
fn norm_of_magnitudes<F: Float>(sizes: Expr<F>, is_empty: bool, axes: Axes, order: f64) -> Result<NDArray<F>> {
    if order.is_nan() {
        return Err(Error::invalid("the order of a norm is NaN"));
    }
    if order == 1.0 || (is_empty && order > 0.0) {
        return sizes.sum(axes).eval();
    }
    if order == 0.0 {
        return sizes.count_nonzero(axes).cast::<F>().eval();
    }
    let extreme = |axes: Axes| if order > 0.0 { sizes.max(axes) } else { sizes.min(axes) };
    if order.is_infinite() {
        return extreme(axes).eval();
    }

    let root = cast::<f64, F>(order.recip());
    if is_empty {
        return sizes.sum(axes).pow(root).eval();
    }
    // The greatest term becomes 1, unless it is 0 or not finite, and so settles the norm anyway.
    let extreme = extreme(Axes::keep(axes.clone()));
    let scale = (extreme.is_finite() * extreme.greater(F::zero())).select(&extreme, F::one()).eval()?;
    let sums = (sizes / &scale).pow(cast::<f64, F>(order)).sum(axes).eval()?;
    (sums.pow(root) * scale.view().reshape(sums.shape())?).eval()
}

/// Which norm of a matrix is meant: the standard's `ord`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MatrixNorm {
    /// The root of the sum of all squared magnitudes: `"fro"`.
    #[default]
    Frobenius,
    /// The sum of the singular values: `"nuc"`.
    Nuclear,
    /// The greatest sum of magnitudes in a column: `1`.
    One,
    /// The least sum of magnitudes in a column: `-1`.
    MinusOne,
    /// The greatest singular value, or spectral norm: `2`.
    Two,
    /// The least singular value: `-2`.
    MinusTwo,
    /// The greatest sum of magnitudes in a row: `inf`.
    Infinity,
    /// The least sum of magnitudes in a row: `-inf`.
    MinusInfinity,
}

/// A `norm` of each matrix of `a` `[.., m, n]`, as `[..]`. The greatest of no sums or values is 0.
///
/// # Errors
/// If `a` has fewer than two axes, the least of no sums or values is asked for, or [the device fails](super#failures-of-the-device).
pub fn matrix_norm<T: Inexact>(a: &ArrayRef<T>, norm: MatrixNorm) -> Result<NDArray<T::Real>> {
    matrix_sides("matrix_norm", a.shape())?;
    let row_axis = a.rank() - 2;
    let column_axis = a.rank() - 1;
    // Each of the others is a vector norm of one line of numbers, which takes the place of the rows' axis.
    let (line, order) = match norm {
        MatrixNorm::Frobenius => return a.rss([row_axis, column_axis]).eval(),
        MatrixNorm::Nuclear => (svdvals(a)?, 1.0),
        MatrixNorm::One => (a.abs().sum(row_axis).eval()?, f64::INFINITY),
        MatrixNorm::MinusOne => (a.abs().sum(row_axis).eval()?, f64::NEG_INFINITY),
        MatrixNorm::Two => (svdvals(a)?, f64::INFINITY),
        MatrixNorm::MinusTwo => (svdvals(a)?, f64::NEG_INFINITY),
        MatrixNorm::Infinity => (a.abs().sum(column_axis).eval()?, f64::INFINITY),
        MatrixNorm::MinusInfinity => (a.abs().sum(column_axis).eval()?, f64::NEG_INFINITY),
    };
    norm_of_magnitudes(line.expr(), line.is_empty(), row_axis.into(), order)
}
