//! What a user has said about the solver and its penalties.
//!
//! A regulariser is a term of the objective that larmor knows by name, such as `wavelet`. An own penalty is one that the user has
//! written. A piece is a slice, an echo or the like, with all of its coils and frames.

use std::fmt;
use std::sync::Arc;

use super::grappa::HeldFilling;
use super::partial_fourier::Filling;
use crate::Result;
use crate::mri::calibrate::nlinv::CoarseImage;
use crate::mri::{Axis, Basis, ImageLayout, PartialFourier, Regulariser};
use crate::solve::{Penalty, Solver, Stop};

/// A user's function that makes a penalty for the image of one piece.
#[derive(Clone)]
pub(crate) struct OwnPenalty(pub Arc<MakePenalty>);

/// A function from the layout of an image to a penalty for it.
type MakePenalty = dyn Fn(&ImageLayout) -> Result<Penalty<'static>> + Send + Sync;

/// The settings of larmor's methods, most of which are for the iterative ones. The user sets them through a [`Reconstruction`](crate::mri::Reconstruction).
#[derive(Clone, Debug)]
pub(crate) struct SolverSettings {
    pub regularisers: Vec<Regulariser>,
    pub own_penalties: Vec<OwnPenalty>,
    /// The solver, or `None` for the one that suits the penalties.
    pub solver: Option<Solver>,
    /// Exactly how many iterations to run, or `None` to run until convergence.
    pub iterations: Option<usize>,
    /// When to stop, in place of what suits the penalties.
    pub stop: Option<Stop>,
    /// Where GRAPPA keeps how it has filled one piece, if that is to serve for the piece's replicas.
    pub held_filling: Option<HeldFilling>,
    /// NLINV's coarse image of one piece, whose replicas are given its maps.
    pub held_coarse_image: Option<Arc<CoarseImage>>,
    /// Whether the user's weights are scaled by each piece's own peak and noise.
    pub weights_from_noise: bool,
    /// Whether each piece's report has its residual.
    pub measures_residuals: bool,
    /// Whether the wavelet is shifted at random in each iteration.
    pub cycle_spinning: bool,
    /// How often motion compensation estimates the motion and solves again.
    pub motion_rounds: usize,
    /// How the user wants a missing side of k-space filled, if they have said so.
    pub partial_fourier: Option<PartialFourier>,
    /// Whether a missing side is filled although the user has not said how.
    pub fills_by_default: bool,
    /// The axis that the user wants solved jointly.
    pub series: Option<Axis>,
    pub basis: Option<Basis>,
    /// Whether the image is the series that the coefficients of the basis stand for.
    pub expands_basis: bool,
}

impl Default for SolverSettings {
    fn default() -> Self {
        Self {
            regularisers: Vec::new(),
            own_penalties: Vec::new(),
            solver: None,
            iterations: None,
            stop: None,
            held_filling: None,
            held_coarse_image: None,
            weights_from_noise: false,
            measures_residuals: false,
            cycle_spinning: true,
            motion_rounds: 2,
            partial_fourier: None,
            fills_by_default: false,
            series: None,
            basis: None,
            expands_basis: false,
        }
    }
}

impl SolverSettings {
    /// The step that fills a missing side of k-space, unless that is to stay zero.
    pub fn filling(&self) -> Option<Filling> {
        match self.partial_fourier {
            Some(PartialFourier::Zero) => None,
            Some(way) => Some(Filling { way, is_asked_for: true }),
            None if self.fills_by_default => Some(Filling { way: PartialFourier::Pocs, is_asked_for: false }),
            None => None,
        }
    }

    /// Whether the user has chosen the terms of the objective, so that a method adds none of its own.
    pub fn has_penalties(&self) -> bool {
        !self.regularisers.is_empty() || !self.own_penalties.is_empty()
    }

    /// Whether anything is set that only an iterative method has a use for.
    pub fn need_iterative_method(&self) -> bool {
        self.has_penalties() || self.solver.is_some() || self.iterations.is_some() || self.basis.is_some()
    }

    /// Whether all of the user's terms are known to be `l2`, which is `λ ½‖x‖²`, so that the problem is linear.
    pub fn are_quadratic(&self) -> bool {
        self.own_penalties.is_empty() && self.regularisers.iter().all(|regulariser| regulariser.is_quadratic())
    }
}

impl OwnPenalty {
    /// A new penalty, with a state of its own, for one piece's `image`.
    pub fn make(&self, image: &ImageLayout) -> Result<Penalty<'static>> {
        self.0(image)
    }
}

impl fmt::Debug for OwnPenalty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a penalty of the user's")
    }
}
