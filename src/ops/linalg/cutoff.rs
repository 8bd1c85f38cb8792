//! What comes of the SVD once its smallest singular values count as 0: least squares, the pseudo-inverse and the rank.

use super::checks::{as_columns, matrix_sides, shaped_as_right};
use super::{Mode, Svd, svd, svdvals};
use crate::array::{Placement, cast};
use crate::ops::MatMul;
use crate::{ArrayRef, Error, Float, Inexact, NDArray, Result, View};

/// The greatest default cutoff of least squares. One that grew with the rows would drop much of a long fit in single precision.
const GREATEST_LSTSQ_RTOL: f64 = 3e-5;

/// The share of a matrix's greatest singular value at or below which the others count as 0: the standard's `rtol`.
///
/// [`lstsq`], [`pinv`] and [`matrix_rank`] are its methods with the default. `F` is `f32` or `f64`, as the matrices' parts are.
///
/// ```
/// use larmor::{NDArray, linalg::{Cutoff, matrix_rank}};
/// let a = NDArray::from_vec([2, 2], vec![1.0f32, 0.0, 0.0, 0.001])?;
/// assert_eq!(matrix_rank(&a)?.item()?, 2);
/// assert_eq!(Cutoff::rtol(0.01).matrix_rank(&a)?.item()?, 1);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Cutoff<'a, F: Float> {
    share: Share<'a, F>,
}

#[derive(Clone, Debug)]
enum Share<'a, F: Float> {
    Usual,
    ForAll(f64),
    ForEach(View<'a, F>),
}

impl<F: Float> Default for Cutoff<'_, F> {
    fn default() -> Self {
        Self { share: Share::Usual }
    }
}

impl<'a, F: Float> Cutoff<'a, F> {
    /// Counts as 0 the singular values up to this `share` of the greatest, in every matrix of a batch.
    pub fn rtol(share: f64) -> Self {
        Self { share: Share::ForAll(share) }
    }

    /// A share for each matrix, in an array that broadcasts to the shape of their batch.
    pub fn rtol_each(shares: &'a ArrayRef<F>) -> Self {
        Self { share: Share::ForEach(shares.view()) }
    }

    /// The least-squares solution that [`lstsq`] describes, with this cutoff.
    ///
    /// # Errors
    /// If the one share is negative or NaN, the shares do not broadcast to the batch, or in the cases that [`lstsq`] lists.
    pub fn lstsq<T: Inexact<Real = F>>(&self, a: &ArrayRef<T>, b: &ArrayRef<T>) -> Result<NDArray<T>> {
        let usual = usual_share::<F>(matrix_sides("lstsq", a.shape())?).min(GREATEST_LSTSQ_RTOL);
        let right = as_columns(a.shape(), b)?;
        // The SVD does not see `b`, but must follow it to its GPU.
        let device = Placement::of([a.raw(), b.raw()])?.device();
        let is_elsewhere = device.as_gpu().is_some() && a.device().as_ref() != Some(&device);
        let matrices = if is_elsewhere { a.copy()?.on(&device).into() } else { a.view() };
        let Svd { u, s, vh } = svd(&matrices, Mode::Reduced)?;
        let is_kept = self.is_kept(&s, usual)?;

        let adjoint_times = MatMul::default().conj_left();
        let projections = adjoint_times.apply(&u.view().transpose()?, &right)?;
        let weights = divided_rows(&projections, &s, &is_kept)?;
        shaped_as_right(adjoint_times.apply(&vh.view().transpose()?, &weights)?, b)
    }

    /// The pseudo-inverse that [`pinv`] describes, with this cutoff.
    ///
    /// # Errors
    /// If the one share is negative or NaN, the shares do not broadcast to the batch, or in the cases that [`pinv`] lists.
    pub fn pinv<T: Inexact<Real = F>>(&self, a: &ArrayRef<T>) -> Result<NDArray<T>> {
        let usual = usual_share::<F>(matrix_sides("pinv", a.shape())?);
        let Svd { u, s, vh } = svd(a, Mode::Reduced)?;
        let weights = divided_rows(&u.view().transpose()?, &s, &self.is_kept(&s, usual)?)?;
        MatMul::default().conj_left().conj_right().apply(&vh.view().transpose()?, &weights)
    }

    /// The rank that [`matrix_rank`] describes, with this cutoff.
    ///
    /// # Errors
    /// If the one share is negative or NaN, the shares do not broadcast to the batch, or in the cases that [`matrix_rank`] lists.
    pub fn matrix_rank<T: Inexact<Real = F>>(&self, a: &ArrayRef<T>) -> Result<NDArray<u32>> {
        let usual = usual_share::<F>(matrix_sides("matrix_rank", a.shape())?);
        let s = svdvals(a)?;
        if s.is_finite().all(..).item()? == 0 {
            return Err(Error::invalid("a matrix with NaN or infinity has no rank"));
        }
        self.is_kept(&s, usual)?.sum(s.rank() - 1).eval()
    }

    /// 0 for each of the singular `values` that counts as 0, and 1 for the others, even for NaN.
    fn is_kept(&self, values: &ArrayRef<F>, usual_share: f64) -> Result<NDArray<u32>> {
        let last = values.rank() - 1;
        let greatest = values.view().slice(last, ..values.shape()[last].min(1))?;
        let threshold = match &self.share {
            Share::Usual => greatest * cast::<f64, F>(usual_share),
            Share::ForAll(share) if *share >= 0.0 => greatest * cast::<f64, F>(*share),
            Share::ForAll(share) => return Err(Error::invalid(format!("the cutoff rtol is {share}, not 0 or more"))),
            Share::ForEach(shares) => {
                greatest * shares.clone().broadcast(&values.shape()[..last])?.insert_axis(last)?
            }
        };
        values.less_equal(threshold).equal(0).eval()
    }
}

/// The standard's cutoff for matrices with these `sides`.
fn usual_share<F: Float>(sides: [usize; 2]) -> f64 {
    sides[0].max(sides[1]) as f64 * cast::<F, f64>(F::epsilon())
}

/// Each row of `matrices` over its singular value if that `is_kept`, and otherwise 0.
fn divided_rows<T: Inexact>(
    matrices: &ArrayRef<T>,
    values: &ArrayRef<T::Real>,
    is_kept: &ArrayRef<u32>,
) -> Result<NDArray<T>> {
    let new_axis = values.rank();
    (matrices / values.view().insert_axis(new_axis)?).masked(is_kept.view().insert_axis(new_axis)?).eval()
}

/// The `x` that minimises `‖a x − b‖`, and of several such the shortest, by the SVD. `a` may have any shape and rank.
///
/// `a` is `[.., m, n]`. `b` is one vector `[m]`, which gives `[.., n]`, or is `[.., m, k]` with a batch that broadcasts with that of `a`.
/// Singular values count as 0 up to `max(m, n)` times the type's epsilon of the greatest, but never above 3·10⁻⁵ of it. [`Cutoff`]
/// changes that.
///
/// # Errors
/// If the shapes are not as described, or [the device fails](super#failures-of-the-device).
#[doc(alias = "least squares")]
pub fn lstsq<T: Inexact>(a: &ArrayRef<T>, b: &ArrayRef<T>) -> Result<NDArray<T>> {
    Cutoff::default().lstsq(a, b)
}

/// The Moore-Penrose pseudo-inverse `[.., n, m]` of each matrix of `a` `[.., m, n]`, by the SVD.
///
/// Singular values count as 0 up to `max(m, n)` times the type's epsilon of the greatest. [`Cutoff`] changes that.
///
/// # Errors
/// If `a` has fewer than two axes, or [the device fails](super#failures-of-the-device).
pub fn pinv<T: Inexact>(a: &ArrayRef<T>) -> Result<NDArray<T>> {
    Cutoff::default().pinv(a)
}

/// How many singular values of each matrix of `a` `[.., m, n]` are above `max(m, n)` times the type's epsilon of the greatest, as `[..]`.
/// [`Cutoff`] changes that share. A GPU reads one number back, which says whether all were finite.
///
/// # Errors
/// If `a` has fewer than two axes, holds NaN or infinity, or [the device fails](super#failures-of-the-device).
pub fn matrix_rank<T: Inexact>(a: &ArrayRef<T>) -> Result<NDArray<u32>> {
    Cutoff::default().matrix_rank(a)
}
