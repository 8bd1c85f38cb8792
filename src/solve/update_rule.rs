//! What each solver must do: take the iterate, which is the solution so far, one iteration further.

use super::Array;
use super::movement::MovementMeter;
use super::objective::Objective;
use crate::Result;

/// One algorithm, with the arrays that it keeps from one iteration to the next.
pub(super) trait UpdateRule: Send {
    /// Does one iteration on `x`, which has had `done` iterations so far.
    ///
    /// If there is a `meter`, the new `x` must be measured with it. An algorithm that ends on a reduction does both in one pass.
    fn step(
        &mut self,
        objective: &Objective,
        x: &mut Array,
        done: usize,
        meter: Option<&mut MovementMeter>,
    ) -> Result<()>;

    /// The algorithm's stages, if convergence ends only one of them and not the run.
    fn continuation(&mut self) -> Option<&mut dyn Continuation> {
        None
    }
}

/// An algorithm that solves ever harder problems in stages, each of which starts from the solution of the one before.
pub(super) trait Continuation {
    /// What the tolerance is multiplied by in the present stage.
    fn tolerance_factor(&self) -> f32;

    /// Takes note that the iterate has come to rest, and returns whether that ends the last stage.
    fn came_to_rest(&mut self) -> bool;
}
