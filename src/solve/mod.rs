//! Iterative solvers for `½‖A x − y‖² + Σ λ R(x)`.
//!
//! They run where the data are. Step sizes and dot products stay there, and two numbers are read back every ten iterations.
//! [`LeastSquares`] runs a solver to its end, or gives its [`SolverState`] for a loop of your own.
//!
//! ```
//! use larmor::{Complex32, NDArray, linop::Linop, solve::{LeastSquares, Penalty}};
//! let data = NDArray::from_vec(3, [4.0, -0.5, 2.0].map(Complex32::from).to_vec())?;
//! let x = LeastSquares::new(&Linop::identity(&[3]), &data)?.penalty(Penalty::l1(1.0)).solve()?;
//! assert_eq!(x.to_vec()?, [3.0, 0.0, 1.0].map(Complex32::from));
//! # Ok::<(), larmor::Error>(())
//! ```

mod admm;
mod algorithm;
mod cg;
mod convergence;
mod fista;
mod gauge;
mod nesta;
mod objective;
mod penalty;
mod primal_dual;
mod problem;
mod run;
mod state;

pub use algorithm::Solver;
pub(crate) use convergence::Stop;
pub use penalty::Penalty;
pub use problem::LeastSquares;
pub use run::Progress;
pub(crate) use run::{Ending, Run};
pub use state::SolverState;

type Array = crate::NDArray<crate::Complex32>;
