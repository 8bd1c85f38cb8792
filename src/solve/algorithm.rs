//! The choice of an algorithm, and what each of them must do.

use super::Array;
use super::gauge::Gauge;
use super::objective::Objective;
use crate::{Error, Result};

/// An algorithm. It parses from `cg`, `fista`, `admm` and `nesta`.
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

impl std::str::FromStr for Solver {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::ConjugateGradients, Self::Fista, Self::Admm, Self::Nesta]
            .into_iter()
            .find(|solver| solver.to_string() == name);
        known
            .ok_or_else(|| Error::invalid(format!("'{}' is not one of cg, fista, admm and nesta", name.escape_debug())))
    }
}

impl std::fmt::Display for Solver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["cg", "fista", "admm", "nesta"][*self as usize])
    }
}

/// What an algorithm remembers between its iterations.
pub(super) trait Algorithm: Send {
    /// Moves `x` on from where `done` iterations have left it. If there is a `gauge`, it then measures the new `x`, which an
    /// algorithm with a reduction of its own does in the same pass.
    fn step(&mut self, objective: &Objective, x: &mut Array, done: usize, gauge: Option<&mut Gauge>) -> Result<()>;

    /// `Some` if convergence ends only a stage of it.
    fn stages(&mut self) -> Option<&mut dyn Stages> {
        None
    }
}

/// An algorithm that solves a sequence of ever harder problems.
pub(super) trait Stages {
    /// What the tolerance is multiplied by in this stage.
    fn strictness(&self) -> f32;

    /// Takes note that the iterate has come to rest, and says whether that ends the last stage.
    fn came_to_rest(&mut self) -> bool;
}
