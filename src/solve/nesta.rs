//! NESTA (Becker, Bobin and Candès, 2011) for the penalised problem.
//!
//! Each penalty is smoothed to its Moreau envelope, which for `l1` is Huber's function. The objective then has a gradient, and
//! Nesterov's accelerated method minimises it. The smoothing `μ` falls in four stages, which the paper calls continuation.

use super::convergence::{BETWEEN_CHECKS, Stop};
use super::movement::MovementMeter;
use super::objective::Objective;
use super::update_rule::{Continuation, UpdateRule};
use super::{Array, Penalty};
use crate::linop::Linop;
use crate::ops::Assignments;
use crate::{Complex32, Device, Result};

const STAGES: usize = 4;
/// The last stage's smoothing, as a share of the coarsest, when there is no tolerance to go by.
const USUAL_FINAL_SMOOTHING: f32 = 1e-3;

/// NESTA for a problem of one piece. Several would each pass through the stages at their own pace.
pub(super) struct Nesta<'a> {
    /// The Lipschitz constant of the data term's gradient.
    data_lipschitz: f32,
    penalties: Vec<SmoothedPenalty<'a>>,
    /// The last stage's smoothing, as a share of the coarsest.
    final_smoothing: f32,
    max_iterations: usize,
    /// The present stage, counted from 1.
    stage: usize,
    steps_in_stage: usize,
    /// The point at which the gradient is taken: a mean of the iterate and the anchor.
    extrapolated: Array,
    /// The stage's start, moved by a weighted sum of all its gradients. It is the paper's `z`.
    anchor: Array,
    gradient: Array,
    scratch: Array,
}

/// One penalty `R(G x)`, with what its smoothed gradient needs.
struct SmoothedPenalty<'a> {
    penalty: Penalty<'a>,
    /// `G`.
    operator: Linop<'a>,
    adjoint: Linop<'a>,
    operator_norm_sq: f32,
    /// The `μ` at which the smoothed penalty is quadratic for every coefficient of a first guess.
    coarsest_smoothing: f32,
    /// `G x`.
    coefficients: Array,
    /// The gradient of the smoothed `R` at the coefficients.
    dual: Array,
}

impl<'a> SmoothedPenalty<'a> {
    /// The first guess, which sets the coarsest smoothing, is one gradient step from 0: `right_side / data_lipschitz`.
    fn new(penalty: Penalty<'a>, right_side: &Array, data_lipschitz: f32, device: &Device) -> Result<Self> {
        let operator = penalty.operator_or_identity(right_side.shape());
        let coefficients = operator.apply(right_side)?;
        let largest = if coefficients.is_empty() { 0.0 } else { coefficients.norm_max().item()? };
        let coarsest = largest / data_lipschitz / penalty.weight;
        Ok(Self {
            penalty,
            adjoint: operator.adjoint(),
            operator_norm_sq: operator.squared_norm(device)?,
            operator,
            coarsest_smoothing: if coarsest > 0.0 { coarsest } else { 1.0 },
            dual: Array::zeros_like(&coefficients)?,
            coefficients,
        })
    }

    /// The Lipschitz constant of the gradient, at a `smoothing` that is a share of the coarsest.
    fn lipschitz(&self, smoothing: f32) -> f32 {
        self.operator_norm_sq / (self.coarsest_smoothing * smoothing)
    }

    /// Writes the gradient at `x` to `gradient`, at a `smoothing` that is a share of the coarsest.
    fn gradient_into(&mut self, x: &Array, smoothing: f32, done: usize, gradient: &mut Array) -> Result<()> {
        let mu = self.coarsest_smoothing * smoothing;
        self.operator.apply_into(x, &mut self.coefficients)?;
        // A Moreau envelope's gradient is one dual step of length 1/μ from 0.
        self.dual.assign(Complex32::ZERO)?;
        self.penalty.dual_step(&mut self.dual, &mut self.coefficients, mu.recip(), done)?;
        self.adjoint.apply_into(&self.dual, gradient)
    }
}

impl<'a> Nesta<'a> {
    /// Prepares to minimise `objective`, with stages that are planned to end at `stop`. `data_lipschitz` is at least the greatest
    /// eigenvalue of the data term's Hessian.
    pub fn new(objective: &Objective<'a>, data_lipschitz: f32, stop: Stop) -> Result<Self> {
        let right_side = &objective.right_side;
        let mut penalties = Vec::new();
        for penalty in &objective.penalties {
            penalties.push(SmoothedPenalty::new(penalty.clone(), right_side, data_lipschitz, &objective.device)?);
        }
        let final_smoothing = match stop.tolerance {
            Some(tolerance) => (tolerance / 2.0).clamp(1e-5, 1e-2),
            None => USUAL_FINAL_SMOOTHING,
        };
        Ok(Self {
            data_lipschitz,
            penalties,
            final_smoothing,
            max_iterations: stop.max_iterations,
            stage: 1,
            steps_in_stage: 0,
            extrapolated: Array::zeros_like(right_side)?,
            anchor: Array::zeros_like(right_side)?,
            gradient: Array::zeros_like(right_side)?,
            scratch: Array::zeros_like(right_side)?,
        })
    }

    /// The iteration at which this stage ends at the latest. Later stages take shorter steps, and so get more of them.
    fn end_of_stage(&self) -> usize {
        self.max_iterations.saturating_mul(self.stage * self.stage) / (STAGES * STAGES)
    }

    fn begin_next_stage(&mut self) {
        self.stage += 1;
        self.steps_in_stage = 0;
    }

    /// This stage's smoothing, as a share of the coarsest.
    fn smoothing(&self) -> f32 {
        self.final_smoothing.powf(self.stage as f32 / STAGES as f32)
    }

    /// The Lipschitz constant of the whole gradient in this stage: the data term's and the smoothed penalties' together.
    fn total_lipschitz(&self) -> f32 {
        let smoothing = self.smoothing();
        let of_penalties: f32 = self.penalties.iter().map(|penalty| penalty.lipschitz(smoothing)).sum();
        self.data_lipschitz + of_penalties
    }

    /// Computes the gradient of the smoothed objective at the extrapolated point.
    fn find_gradient(&mut self, objective: &Objective, done: usize) -> Result<()> {
        objective.normal.apply_into(&self.extrapolated, &mut self.gradient)?;
        self.gradient.update(|product| objective.gradient(&self.extrapolated, product))?;

        let smoothing = self.smoothing();
        for penalty in &mut self.penalties {
            penalty.gradient_into(&self.extrapolated, smoothing, done, &mut self.scratch)?;
            self.gradient.update(|gradient| gradient + &self.scratch)?;
        }
        Ok(())
    }

    /// Moves `x` and the anchor down the gradient, and puts the extrapolated point between them.
    fn descend(&mut self, x: &mut Array) -> Result<()> {
        let lipschitz = self.total_lipschitz();
        let anchor_step = self.steps_in_stage as f32 / 2.0 / lipschitz;
        let anchor_share = 2.0 / (self.steps_in_stage + 2) as f32;

        let mut pass = Assignments::new();
        let extrapolated = pass.variable(&mut self.extrapolated);
        let anchor = pass.variable(&mut self.anchor);
        let next_x = &extrapolated - &self.gradient * lipschitz.recip();
        let next_anchor = &anchor - &self.gradient * anchor_step;
        pass.set(&extrapolated, &next_anchor * anchor_share + &next_x * (1.0 - anchor_share));
        pass.set(&anchor, next_anchor);
        pass.assign(x, next_x);
        pass.run()
    }
}

impl UpdateRule for Nesta<'_> {
    fn step(
        &mut self,
        objective: &Objective,
        x: &mut Array,
        done: usize,
        meter: Option<&mut MovementMeter>,
    ) -> Result<()> {
        while self.stage < STAGES && done >= self.end_of_stage() {
            self.begin_next_stage();
        }
        if self.steps_in_stage == 0 {
            self.extrapolated.assign(&*x)?;
            self.anchor.assign(&*x)?;
        }

        self.find_gradient(objective, done)?;
        self.steps_in_stage += 1;
        self.descend(x)?;

        if let Some(meter) = meter {
            meter.measure(x)?;
        }
        Ok(())
    }

    fn continuation(&mut self) -> Option<&mut dyn Continuation> {
        Some(self)
    }
}

impl Continuation for Nesta<'_> {
    /// Finer smoothing shortens the steps by this factor, which is no sign of convergence.
    fn tolerance_factor(&self) -> f32 {
        self.data_lipschitz / self.total_lipschitz()
    }

    fn came_to_rest(&mut self) -> bool {
        // A stage starts without momentum, so its first iterations say little.
        if self.steps_in_stage <= BETWEEN_CHECKS {
            return false;
        }
        if self.stage == STAGES {
            return true;
        }
        self.begin_next_stage();
        false
    }
}
