//! Starting a low-rank penalty with a high threshold, and lowering that to its own, which is known as continuation.
//!
//! Only the thresholding fills in what was not sampled, and an iteration fills in about as much as the threshold. At one that suits the
//! noise, that takes a hundred iterations or more.

use super::Stop;
use super::objective::Objective;
use super::penalty::{Function, Penalty};

/// The first threshold over the last one.
const FIRST_FACTOR: f32 = 100.0;
/// The iterations that the threshold falls for, unless they would be over two thirds of all.
pub(super) const USUAL_ITERATIONS: usize = 30;

/// The first iterations of a solver, in which a threshold is raised. By default there are none.
#[derive(Clone, Copy, Default)]
pub(super) struct WarmUp {
    pub iterations: usize,
}

impl WarmUp {
    /// The warm-up of a solver that ends at `stop`, which has at most `most_iterations`.
    pub fn before(stop: Stop, most_iterations: usize) -> Self {
        Self { iterations: most_iterations.min(stop.max_iterations.saturating_mul(2) / 3) }
    }

    /// What the threshold is multiplied by, once so many iterations are `done`.
    pub fn factor(self, done: usize) -> f32 {
        if done >= self.iterations {
            return 1.0;
        }
        FIRST_FACTOR.powf(1.0 - done as f32 / self.iterations as f32)
    }
}

impl Penalty<'_> {
    /// Gives the penalty a warm-up, if it is one of low rank.
    pub(super) fn set_warm_up(&mut self, planned: WarmUp) {
        match &mut self.function {
            Function::LowRank { warm_up, .. } => *warm_up = planned,
            Function::PerPiece(per_piece) => {
                for penalty in &mut per_piece.penalties {
                    penalty.set_warm_up(planned);
                }
            }
            _ => {}
        }
    }

    /// The penalty's warm-up, if it is one of low rank.
    fn warm_up(&self) -> Option<WarmUp> {
        match &self.function {
            Function::LowRank { warm_up, .. } => Some(*warm_up),
            Function::PerPiece(per_piece) => per_piece.penalties.iter().find_map(Self::warm_up),
            _ => None,
        }
    }
}

impl Objective<'_> {
    /// The warm-up of its low-rank penalties, if it has any. It may have no iterations.
    pub fn warm_up(&self) -> Option<WarmUp> {
        self.penalties.iter().find_map(Penalty::warm_up)
    }
}
