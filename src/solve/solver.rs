//! The choice of a solver, and its name on a command line.

use crate::{Error, Result};

/// The algorithm that solves a [`LeastSquares`](super::LeastSquares) problem. It parses from `cg`, `fista`, `admm` and `nesta`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Solver {
    /// Conjugate gradients on the normal equations, for `l2` penalties only.
    ConjugateGradients,
    /// Accelerated proximal gradients, whose momentum restarts when it points uphill. With several penalties, or one that has an
    /// operator, it takes a primal-dual form.
    Fista,
    /// The alternating direction method of multipliers, with a few steps of conjugate gradients in each iteration. It suits
    /// operators with a wide spread of singular values, such as a NUFFT.
    Admm,
    /// Nesterov's method on smoothed penalties, with the smoothing reduced in stages (Becker, Bobin and Candès, 2011).
    Nesta,
}

impl Solver {
    const ALL: [Self; 4] = [Self::ConjugateGradients, Self::Fista, Self::Admm, Self::Nesta];

    fn name(self) -> &'static str {
        match self {
            Self::ConjugateGradients => "cg",
            Self::Fista => "fista",
            Self::Admm => "admm",
            Self::Nesta => "nesta",
        }
    }
}

impl std::str::FromStr for Solver {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|solver| solver.name() == name) {
            Some(solver) => Ok(solver),
            None => Err(Error::invalid(format!("'{}' is not one of cg, fista, admm and nesta", name.escape_debug()))),
        }
    }
}

impl std::fmt::Display for Solver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}
