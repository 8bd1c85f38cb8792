//! The factorisations with orthonormal columns: QR, the eigenvectors of Hermitian matrices, and the SVD.
//!
//! The kernels take tall matrices for QR and square ones for the SVD. Other shapes are brought to those here.

use super::checks::{matrix_sides, row_major, square_side, transposed, zeros_beside};
use super::kernels::{Problem, Task};
use crate::ops::{MatMul, eye};
use crate::{ArrayRef, Inexact, NDArray, Result};

/// Above this side, a QR factorisation first saves Jacobi's method more sweeps than it costs.
const LARGEST_DIRECT_SVD: usize = 16;

/// How many orthonormal columns a factorisation of `m × n` matrices has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The `min(m, n)` that are needed to give the matrix back: NumPy's `mode="reduced"` and `full_matrices=False`.
    Reduced,
    /// Enough to be square: NumPy's `mode="complete"` and `full_matrices=True`.
    Complete,
}

/// The factors of `a = q r`, from [`qr`]. `k` is `min(m, n)`, or `m` in [`Mode::Complete`].
#[derive(Debug)]
pub struct Qr<T: Inexact> {
    /// `[.., m, k]`, with orthonormal columns.
    pub q: NDArray<T>,
    /// `[.., k, n]`, upper triangular. Its diagonal is real and not negative.
    pub r: NDArray<T>,
}

/// The QR factorisation of each matrix of `a` `[.., m, n]`, by Householder reflections. `q` is orthonormal whatever the rank.
///
/// The diagonal of `r` is not negative, which makes the reduced factors of a matrix of full rank unique. NumPy's may have either sign.
///
/// # Errors
/// If `a` has fewer than two axes, or [the device fails](super#failures-of-the-device).
pub fn qr<T: Inexact>(a: &ArrayRef<T>, mode: Mode) -> Result<Qr<T>> {
    let [rows, columns] = matrix_sides("qr", a.shape())?;
    let last = a.rank() - 1;
    let side = rows.min(columns);
    let q_columns = if mode == Mode::Complete { rows } else { side };
    let Qr { q, r: triangle } = tall_qr(&a.view().slice(last, ..side)?, q_columns)?;
    if q_columns == columns {
        return Ok(Qr { q, r: triangle });
    }

    // Below the triangle there are zeros, and to its right the rest of a wide matrix in the basis of Q.
    let mut r = zeros_beside::<T>(&[&a.shape()[..last - 1], &[q_columns, columns]].concat(), a.raw())?;
    r.view_mut().slice(last - 1, ..side)?.slice(last, ..side)?.assign(&triangle)?;
    if columns > rows {
        let rest = a.view().slice(last, side..)?;
        let mut rest_of_r = r.view_mut().slice(last, side..)?;
        MatMul::default().conj_left().apply_into(&q.view().transpose()?, &rest, &mut rest_of_r)?;
    }
    Ok(Qr { q, r })
}

/// The square `r` of matrices that are not wide, and the first `q_columns` of `q`: none, or at least as many as `a` has.
pub(super) fn tall_qr<T: Inexact>(a: &ArrayRef<T>, q_columns: usize) -> Result<Qr<T>> {
    let problem = Problem::new(Task::Qr, a.raw(), None, q_columns)?;
    let results = problem.run()?;
    let mut q = NDArray::<T>::from_raw(results.second);
    if problem.columns == 0 && !q.is_empty() {
        q.assign(eye::<T>(problem.rows))?;
    }
    Ok(Qr { q, r: NDArray::from_raw(results.first) })
}

/// The eigenvalues and eigenvectors of Hermitian matrices, from [`eigh`].
#[derive(Debug)]
pub struct Eigh<T: Inexact> {
    /// `[.., n]`, from the least to the greatest.
    pub eigenvalues: NDArray<T::Real>,
    /// `[.., n, n]`, whose orthonormal columns are in the order of the eigenvalues.
    pub eigenvectors: NDArray<T>,
}

/// The eigenvalues and eigenvectors of each Hermitian or real symmetric matrix of `a` `[.., n, n]`, of which only the lower triangle
/// is read.
///
/// The sign or phase of a vector, and the choice among those of equal eigenvalues, may differ between devices and sizes of batch.
///
/// # Errors
/// If the matrices are not square, or [the device fails](super#failures-of-the-device).
pub fn eigh<T: Inexact>(a: &ArrayRef<T>) -> Result<Eigh<T>> {
    let side = square_side("eigh", a.shape())?;
    let results = Problem::new(Task::Eigh, a.raw(), None, side)?.run()?;
    Ok(Eigh { eigenvalues: NDArray::from_raw(results.values), eigenvectors: NDArray::from_raw(results.second) })
}

/// The eigenvalues `[.., n]`, from the least to the greatest, of each Hermitian or real symmetric matrix of `a` `[.., n, n]`, of which
/// only the lower triangle is read.
///
/// # Errors
/// If the matrices are not square, or [the device fails](super#failures-of-the-device).
pub fn eigvalsh<T: Inexact>(a: &ArrayRef<T>) -> Result<NDArray<T::Real>> {
    square_side("eigvalsh", a.shape())?;
    Ok(NDArray::from_raw(Problem::new(Task::Eigh, a.raw(), None, 0)?.run()?.values))
}

/// The factors of `a = u diag(s) vh`, from [`svd`]. `k` is `min(m, n)`.
#[derive(Debug)]
pub struct Svd<T: Inexact> {
    /// `[.., m, k]`, or `[.., m, m]` in [`Mode::Complete`], with orthonormal columns.
    pub u: NDArray<T>,
    /// The singular values `[.., k]`, from the greatest to the least.
    pub s: NDArray<T::Real>,
    /// `[.., k, n]`, or `[.., n, n]` in [`Mode::Complete`], with orthonormal rows.
    pub vh: NDArray<T>,
}

impl<T: Inexact> Svd<T> {
    /// The factors of the transposed matrices.
    fn transposed(self) -> Result<Self> {
        Ok(Self { u: transposed(self.vh)?, s: self.s, vh: transposed(self.u)? })
    }
}

/// The singular value decomposition of each matrix of `a` `[.., m, n]`. The vectors are orthonormal whatever the rank.
///
/// The sign or phase of a pair of vectors, and the choice among those of equal values, may differ between devices and sizes of batch.
///
/// ```
/// use larmor::{NDArray, linalg::{Mode, Svd, svd}};
/// let a = NDArray::from_vec([3, 2], vec![0.0f32, 2.0, 3.0, 0.0, 0.0, 0.0])?;
/// let Svd { u, s, vh } = svd(&a, Mode::Reduced)?;
/// assert_eq!(s.to_vec()?, [3.0, 2.0]);
/// assert!(((&u * &s).eval()?.matmul(&vh)?.view() - &a).norm().item()? < 1e-6);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If `a` has fewer than two axes, or [the device fails](super#failures-of-the-device).
pub fn svd<T: Inexact>(a: &ArrayRef<T>, mode: Mode) -> Result<Svd<T>> {
    let [rows, columns] = matrix_sides("svd", a.shape())?;
    let Svd { u, s, vh } =
        if rows < columns { tall_svd(&a.view().transpose()?, mode)?.transposed()? } else { tall_svd(a, mode)? };
    Ok(Svd { u: row_major(u)?, s, vh: row_major(vh)? })
}

/// The SVD of matrices that are not wide.
fn tall_svd<T: Inexact>(a: &ArrayRef<T>, mode: Mode) -> Result<Svd<T>> {
    let [rows, columns] = matrix_sides("svd", a.shape())?;
    if !needs_qr_first(a, columns)? {
        return square_svd(a, columns);
    }

    let q_columns = if mode == Mode::Complete { rows } else { columns };
    let Qr { mut q, r } = tall_qr(a, q_columns)?;
    // The rows of R are nearer to being orthogonal than its columns are.
    let Svd { u: rotation, s, vh } = square_svd(&r.view().transpose()?, columns)?.transposed()?;
    let last = a.rank() - 1;
    let u = q.view().slice(last, ..columns)?.matmul(&rotation)?;
    if q_columns == columns {
        return Ok(Svd { u, s, vh });
    }
    q.view_mut().slice(last, ..columns)?.assign(&u)?;
    Ok(Svd { u: q, s, vh })
}

/// Whether the SVD of matrices that are not wide, with this many `vectors`, is found from their factor `R`.
fn needs_qr_first<T: Inexact>(a: &ArrayRef<T>, vectors: usize) -> Result<bool> {
    let problem = Problem::new(Task::Svd, a.raw(), None, vectors)?;
    Ok(problem.rows > problem.columns || (problem.columns > LARGEST_DIRECT_SVD && !problem.is_large()))
}

/// The SVD of square matrices of this `side`.
pub(super) fn square_svd<T: Inexact>(a: &ArrayRef<T>, side: usize) -> Result<Svd<T>> {
    let problem = Problem::new(Task::Svd, a.raw(), None, side)?;
    let results = problem.run()?;
    let mut u = NDArray::<T>::from_raw(results.first);
    if !problem.is_large() {
        // The columns are orthogonal, but those for a singular value of 0 have no direction. QR gives them one.
        u = tall_qr(&u, side)?.q;
    }
    Ok(Svd { u, s: NDArray::from_raw(results.values), vh: NDArray::from_raw(results.second) })
}

/// The singular values `[.., min(m, n)]` of each matrix of `a` `[.., m, n]`, from the greatest to the least.
///
/// # Errors
/// If `a` has fewer than two axes, or [the device fails](super#failures-of-the-device).
pub fn svdvals<T: Inexact>(a: &ArrayRef<T>) -> Result<NDArray<T::Real>> {
    let [rows, columns] = matrix_sides("svdvals", a.shape())?;
    let mut matrices = if rows < columns { a.view().transpose()? } else { a.view() };
    if needs_qr_first(&matrices, 0)? {
        matrices = transposed(tall_qr(&matrices, 0)?.r)?.into();
    }
    Ok(NDArray::from_raw(Problem::new(Task::Svd, matrices.raw(), None, 0)?.run()?.values))
}
