//! FISTA (Beck and Teboulle, 2009), with the gradient restart of O'Donoghue and Candès (2015).

use super::Array;
use super::algorithm::Algorithm;
use super::gauge::Gauge;
use super::objective::Objective;
use crate::ops::Assignments;
use crate::{NDArray, Result};

/// More would amplify the jitter of random shifts.
const MOST_MOMENTUM_WHEN_JITTERY: f32 = 0.9;

/// For one penalty at most, without an operator.
pub(super) struct Fista {
    step_length: f32,
    /// The iterate before the last step.
    previous: Array,
    /// Where momentum carries the iterate, and where the gradient is taken.
    ahead: Array,
    /// For each piece, Beck and Teboulle's `t − 1`, which is 0 at the start and after a restart.
    age: NDArray<f32>,
    momentum: NDArray<f32>,
}

impl Fista {
    /// `curvature` is at least the objective's greatest.
    pub fn new(objective: &Objective, curvature: f32) -> Result<Self> {
        Ok(Self {
            step_length: curvature.recip(),
            previous: Array::zeros_like(&objective.target)?,
            ahead: Array::zeros_like(&objective.target)?,
            age: objective.pieces.zeros(&objective.device)?,
            momentum: objective.pieces.zeros(&objective.device)?,
        })
    }

    /// The momentum grows with each step, and starts again from 0 when it has carried `x` uphill.
    fn update_momentum(&mut self, objective: &Objective, x: &Array, gauge: Option<&mut Gauge>) -> Result<()> {
        let most_momentum = if objective.is_jittery() { MOST_MOMENTUM_WHEN_JITTERY } else { 1.0 };
        let slope = ((&self.ahead - x).conj() * (x - &self.previous)).real().sum(objective.pieces.within());

        let mut pass = Assignments::new();
        let age = pass.variable(&mut self.age);
        let kept_age = slope.greater(0.0).select(0.0, &age);
        let time = 0.5 + (0.25 + (&kept_age + 1.0).abs2()).sqrt();
        pass.assign(&mut self.momentum, (&kept_age / &time).minimum(most_momentum));
        pass.set(&age, time - 1.0);
        if let Some(gauge) = gauge {
            gauge.measure_in(&mut pass, x);
        }
        pass.run()
    }
}

impl Algorithm for Fista {
    fn step(&mut self, objective: &Objective, x: &mut Array, done: usize, gauge: Option<&mut Gauge>) -> Result<()> {
        self.ahead.assign(&*x + (&*x - &self.previous) * &self.momentum)?;

        // The previous iterate has served, so the next one takes its memory.
        let next = &mut self.previous;
        objective.normal.apply_into(&self.ahead, next)?;
        next.update(|product| {
            let gradient = objective.curvature_times(&self.ahead, product) - &objective.target;
            &self.ahead - gradient * self.step_length
        })?;
        for penalty in &objective.penalties {
            penalty.shrink(next, self.step_length, done)?;
        }
        std::mem::swap(x, next);

        self.update_momentum(objective, x, gauge)
    }
}
