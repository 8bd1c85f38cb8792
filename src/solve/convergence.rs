//! Telling from the iterate's movement whether one piece of a problem, such as a slice, has converged or diverged.
//!
//! Every tenth iterate is checked. Its change is how far it has moved since the check before, relative to its norm.

use super::movement::Movement;
use crate::{Error, Result};

/// The iterations from one check of the iterate to the next.
pub(super) const BETWEEN_CHECKS: usize = 10;
/// Under cycle spinning, a change below this may be no more than the jitter of the random shifts.
const GREATEST_JITTER: f32 = 0.05;
/// A change above this share of the one before it has stopped falling.
const LEVELLED_RATIO: f32 = 0.85;
/// A norm that grows by this factor from one check to the next has diverged.
const EXPLOSIVE_GROWTH: f32 = 1e3;
/// Momentum can make the solution grow as the square of the iterations, but no faster. So after this many, its norm does not double
/// from one check to the next.
const EARLY_ITERATIONS: usize = 3 * BETWEEN_CHECKS;

/// When a solver ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stop {
    /// The change at which a piece has converged, or `None` to run all the iterations.
    pub tolerance: Option<f32>,
    pub max_iterations: usize,
}

/// What the checks so far have shown of one piece.
#[derive(Clone, Default)]
pub(super) struct History {
    /// The change at the last check, if there has been one.
    pub change: Option<f32>,
    previous_change: Option<f32>,
    /// The iterate's norm at the last check.
    norm: f32,
    /// The ratio of that norm to the one at the check before.
    growth: f32,
    /// The checks in a row at which the norm had doubled.
    doublings: usize,
}

impl History {
    /// Adds the check of `iteration`. It is an error if that shows divergence.
    pub fn record(&mut self, movement: Movement, iteration: usize) -> Result<()> {
        let Movement { distance, norm } = movement;
        if !distance.is_finite() {
            return Err(Error::Diverged { iteration });
        }
        self.record_norm(norm, iteration)?;

        self.previous_change = self.change;
        self.change = Some(if distance > 0.0 { distance / norm } else { 0.0 });
        Ok(())
    }

    /// Adds only the iterate's norm at `iteration`. It is an error if that shows divergence.
    pub fn record_norm(&mut self, norm: f32, iteration: usize) -> Result<()> {
        let growth = if self.norm > 0.0 { norm / self.norm } else { 1.0 };
        if growth > 2.0 && iteration > EARLY_ITERATIONS {
            self.doublings += 1;
        } else {
            self.doublings = 0;
        }
        if !norm.is_finite() || growth > EXPLOSIVE_GROWTH || self.doublings > 1 {
            return Err(Error::Diverged { iteration });
        }

        self.norm = norm;
        self.growth = growth;
        Ok(())
    }

    /// Whether the last change was at most `tolerance`.
    pub fn is_within(&self, tolerance: f32) -> bool {
        self.change.is_some_and(|change| change <= tolerance)
    }

    /// Whether the iterate only jitters and slows no further, which is as near to rest as cycle spinning lets it come.
    pub fn has_levelled(&self) -> bool {
        let Some(change) = self.change else { return false };
        let Some(previous_change) = self.previous_change else { return false };

        // A heavy weight makes for more jitter. A drift of the same size would have lengthened the iterate by three times this.
        let keeps_its_norm = (self.growth - 1.0).abs() < change * change / 2.0;
        let is_jitter = change < GREATEST_JITTER || keeps_its_norm;
        is_jitter && change > LEVELLED_RATIO * previous_change
    }
}
