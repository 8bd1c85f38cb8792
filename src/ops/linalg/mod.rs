//! Linear algebra over the last two axes of real and complex arrays, with the other axes as a batch.
//!
//! ```
//! use larmor::{NDArray, linalg};
//! let a = NDArray::from_vec([2, 2], vec![2.0f32, 1.0, 1.0, 2.0])?;
//! let b = NDArray::from_vec(2, vec![4.0, 5.0])?;
//! assert_eq!(linalg::solve(&a, &b)?.to_vec()?, [1.0, 2.0]);
//! assert_eq!(linalg::eigvalsh(&a)?.to_vec()?, [1.0, 3.0]);
//! # Ok::<(), larmor::Error>(())
//! ```
//!
//! Names and rules are those of the Python Array API standard, which are also `numpy.linalg`'s. Operands may be any views, and
//! factors and solutions are new row-major arrays on the operands' device.
//!
//! # Where a factorisation runs
//! A GPU has kernels for matrices whose shorter side is at most 64. The longer side may then be up to 512, or 2,048 if the shorter is at
//! most 32, or 8,192 if at most 16, or 32,768 if at most 8. **A larger matrix is factorised on the host**, by the `faer` crate, whatever
//! its device. That downloads it, and the results are uploaded when the GPU next uses them.
//!
//! The host shares a batch among threads, with one thread for a matrix. It works in double precision, and rounds the results.
//!
//! # NaN and infinity
//! A matrix that has either gives results that are NaN, and leaves the rest of its batch alone. In [`qr`], a column beyond the
//! square part of a wide matrix affects only its own column of `r`.
//!
//! # Failures of the device
//! Beside the errors that it lists, each function fails if its operands are on two GPUs, if their GPU lacks their type, such as double
//! precision, or if memory runs out or the GPU is lost.

mod checks;
mod cutoff;
mod factors;
mod kernels;
mod norms;
mod products;
mod right_vectors;
mod square;

pub use cutoff::{Cutoff, lstsq, matrix_rank, pinv};
pub use factors::{Eigh, Mode, Qr, Svd, eigh, eigvalsh, qr, svd, svdvals};
pub use norms::{MatrixNorm, matrix_norm, vector_norm};
pub use products::{cross, matmul, outer, tensordot, trace, vecdot};
pub(crate) use right_vectors::right_singular_pairs;
pub use square::{Slogdet, cholesky, cholesky_upper, det, inv, matrix_power, slogdet, solve};
