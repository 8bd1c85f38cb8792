//! Iterative solvers for `½‖A x − y‖² + Σ λ R(x)`.
//!
//! They run where the data are. Step sizes and dot products stay there, and one number is read back every ten iterations.
//!
//! ```
//! use larmor::{Complex32, NDArray, linop::Linop, solve::{LeastSquares, Penalty}};
//! let data = NDArray::from_vec(3, [4.0, -0.5, 2.0].map(Complex32::from).to_vec())?;
//! let x = LeastSquares::new(&Linop::identity(&[3]), &data)?.penalty(Penalty::l1(1.0)).solve()?;
//! assert_eq!(x.to_vec()?, [3.0, 0.0, 1.0].map(Complex32::from));
//! # Ok::<(), larmor::Error>(())
//! ```

mod admm;
mod cg;
mod fista;
mod monitor;
mod nesta;
mod penalty;
mod primal_dual;
mod problem;

pub use monitor::Progress;
pub use penalty::Penalty;
pub use problem::{LeastSquares, Solver};

type Array = crate::NDArray<crate::Complex32>;

/// A number on the device of `like`.
fn scalar_beside(like: &Array, value: f32) -> crate::Result<crate::NDArray<f32>> {
    let mut scalar = like.device().iter().fold(crate::NDArray::zeros([])?, crate::NDArray::on);
    scalar.assign(value)?;
    Ok(scalar)
}
