//! Telling from the iterate's movement whether one piece has converged or diverged.

use super::gauge::Movement;
use crate::{Error, Result};

/// The iterations from one measurement of the iterate to the next.
pub(super) const BETWEEN_CHECKS: usize = 10;
/// Under cycle spinning, a change below this that is this share of the one before it is jitter.
const LEVELLED_BELOW: f32 = 0.05;
const LEVELLED_RATIO: f32 = 0.85;

/// When a solver ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stop {
    /// `None` to run all the iterations.
    pub tolerance: Option<f32>,
    pub max_iterations: usize,
}

/// What the checks so far have shown of one piece.
#[derive(Clone, Default)]
pub(super) struct History {
    /// How far it moved up to the last check, relative to its norm.
    pub change: Option<f32>,
    previous_change: Option<f32>,
    norm: f32,
    /// The ratio of its norm to that at the check before.
    growth: f32,
    /// The checks in a row at which its norm had doubled.
    doublings: usize,
}

impl History {
    /// Adds the check of `iteration`.
    pub fn record(&mut self, Movement { distance, norm }: Movement, iteration: usize) -> Result<()> {
        if !distance.is_finite() {
            return Err(Error::Diverged { iteration });
        }
        self.record_norm(norm, iteration)?;
        self.previous_change = self.change;
        self.change = Some(if distance > 0.0 { distance / norm } else { 0.0 });
        Ok(())
    }

    /// Adds the norm at `iteration`, which is an error if it shows divergence.
    pub fn record_norm(&mut self, norm: f32, iteration: usize) -> Result<()> {
        // Momentum can make the solution grow as the square of the iterations, but no faster.
        let growth = if self.norm > 0.0 { norm / self.norm } else { 1.0 };
        self.doublings = if growth > 2.0 && iteration > 3 * BETWEEN_CHECKS { self.doublings + 1 } else { 0 };
        if !norm.is_finite() || growth > 1e3 || self.doublings > 1 {
            return Err(Error::Diverged { iteration });
        }
        self.norm = norm;
        self.growth = growth;
        Ok(())
    }

    pub fn is_within(&self, tolerance: f32) -> bool {
        self.change.is_some_and(|change| change <= tolerance)
    }

    /// Whether it slows no further, which is as near to rest as random shifts let it come.
    pub fn has_levelled(&self) -> bool {
        let (Some(change), Some(previous)) = (self.change, self.previous_change) else { return false };
        // A heavy weight makes for more jitter. A drift of the same size would have lengthened the iterate by three times this.
        let keeps_its_norm = (self.growth - 1.0).abs() < change * change / 2.0;
        (change < LEVELLED_BELOW || keeps_its_norm) && change > LEVELLED_RATIO * previous
    }
}
