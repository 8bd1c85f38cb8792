//! FISTA (Beck and Teboulle, 2009), with the gradient restart of O'Donoghue and Candès (2015).
//!
//! An iteration extrapolates from the last two iterates, steps from there down the data term's gradient, and applies the penalty's
//! proximal map. The momentum grows with each iteration, and starts again from 0 when it has carried the iterate uphill.

use super::Array;
use super::movement::MovementMeter;
use super::objective::Objective;
use super::update_rule::UpdateRule;
use crate::ops::Assignments;
use crate::{NDArray, Result};

/// More momentum would amplify the jitter of cycle spinning's random shifts.
const MOST_MOMENTUM_WHEN_SPINNING: f32 = 0.9;
/// A low-rank penalty has a low threshold, with less jitter and more need of momentum.
const MOST_MOMENTUM_FOR_LOW_RANK: f32 = 0.95;

/// FISTA for an objective with at most one penalty, which has no operator.
pub(super) struct Fista {
    step_length: f32,
    /// The iterate before the last step.
    previous: Array,
    /// Where momentum carries the iterate, and where the gradient is taken.
    extrapolated: Array,
    /// Beck and Teboulle's `t − 1` for each piece, which is 0 at the start and after a restart.
    t_minus_one: NDArray<f32>,
    /// The share of its last step by which each piece is extrapolated.
    momentum: NDArray<f32>,
}

impl Fista {
    /// Prepares to minimise `objective`. `lipschitz` is at least the greatest eigenvalue of its data term's Hessian.
    pub fn new(objective: &Objective, lipschitz: f32) -> Result<Self> {
        Ok(Self {
            step_length: lipschitz.recip(),
            previous: Array::zeros_like(&objective.right_side)?,
            extrapolated: Array::zeros_like(&objective.right_side)?,
            t_minus_one: objective.pieces.zeros(&objective.device)?,
            momentum: objective.pieces.zeros(&objective.device)?,
        })
    }

    /// Finds the momentum that follows the step to `x`. The same pass measures `x`, if there is a `meter`.
    fn update_momentum(&mut self, objective: &Objective, x: &Array, meter: Option<&mut MovementMeter>) -> Result<()> {
        let most_momentum = if !objective.has_cycle_spinning() {
            1.0
        } else if objective.warm_up().is_some() {
            MOST_MOMENTUM_FOR_LOW_RANK
        } else {
            MOST_MOMENTUM_WHEN_SPINNING
        };
        let uphill = &self.extrapolated - x;
        let last_step = x - &self.previous;
        let slope = (uphill.conj() * last_step).real().sum(objective.pieces.within());

        let mut pass = Assignments::new();
        let t_minus_one = pass.variable(&mut self.t_minus_one);
        let unless_restarted = slope.greater(0.0).select(0.0, &t_minus_one);
        let next_t = 0.5 + (0.25 + (&unless_restarted + 1.0).abs2()).sqrt();
        pass.assign(&mut self.momentum, (&unless_restarted / &next_t).minimum(most_momentum));
        pass.set(&t_minus_one, next_t - 1.0);
        if let Some(meter) = meter {
            meter.measure_in(&mut pass, x);
        }
        pass.run()
    }
}

impl UpdateRule for Fista {
    fn step(
        &mut self,
        objective: &Objective,
        x: &mut Array,
        done: usize,
        meter: Option<&mut MovementMeter>,
    ) -> Result<()> {
        self.extrapolated.assign(&*x + (&*x - &self.previous) * &self.momentum)?;

        // The previous iterate has served, so the next one takes its memory.
        let next = &mut self.previous;
        objective.normal.apply_into(&self.extrapolated, next)?;
        next.update(|product| &self.extrapolated - objective.gradient(&self.extrapolated, product) * self.step_length)?;
        for penalty in &objective.penalties {
            penalty.shrink(next, self.step_length, done)?;
        }
        std::mem::swap(x, next);

        self.update_momentum(objective, x, meter)
    }
}
