//! Iterative solvers for `½‖A x − y‖² + Σ λ R(x)`.
//!
//! `A` is the encoding operator, `y` the data, and each `λ R` a [`Penalty`]. The solvers run on the device that the data are on.
//! Step sizes and dot products stay there, and two numbers are read back every ten iterations.
//! [`LeastSquares`] runs a solver to its end, or gives its [`SolverState`] for a loop of your own. [`GaussNewton`] fits a model that is not
//! linear.
//!
//! ```
//! use larmor::{Complex32, NDArray, linop::Linop, solve::{LeastSquares, Penalty}};
//! let data = NDArray::from_vec(3, [4.0, -0.5, 2.0].map(Complex32::from).to_vec())?;
//! let x = LeastSquares::new(&Linop::identity(&[3]), &data)?.penalty(Penalty::l1(1.0)).solve()?;
//! assert_eq!(x.to_vec()?, [3.0, 0.0, 1.0].map(Complex32::from));
//! # Ok::<(), larmor::Error>(())
//! ```

// The problem, as a user states it.
mod cycle_spinning;
mod generalised_variation;
mod low_rank;
mod penalty;
mod problem;
mod proximal;
mod solver;
mod warm_up;

// The algorithms, one to a file, and what they are given and must do.
mod admm;
mod cg;
mod fista;
mod gauss_newton;
mod nesta;
mod objective;
mod primal_dual;
mod update_rule;

// Starting an algorithm, stepping it, and telling when to stop.
mod convergence;
mod movement;
mod run;
mod setup;
mod state;
mod stepper;

pub(crate) use convergence::Stop;
pub use gauss_newton::GaussNewton;
pub(crate) use generalised_variation::components_of_generalised_variation;
pub use penalty::Penalty;
pub use problem::LeastSquares;
pub use run::Progress;
pub(crate) use run::{Ending, Run};
pub use solver::Solver;
pub use state::SolverState;

/// All the arrays of a solver are complex, in single precision.
type Array = crate::NDArray<crate::Complex32>;
