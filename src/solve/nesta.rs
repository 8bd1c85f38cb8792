//! NESTA (Becker, Bobin and Candès, 2011) for the penalised problem. Each penalty is smoothed to its Moreau envelope, which for
//! `l1` is Huber's function.

use super::algorithm::{Algorithm, Stages};
use super::convergence::{BETWEEN_CHECKS, Stop};
use super::gauge::Gauge;
use super::objective::Objective;
use super::{Array, Penalty};
use crate::linop::Linop;
use crate::ops::Assignments;
use crate::{Complex32, Result};

const STAGES: usize = 4;
/// The last stage's smoothing, as a share of the largest coefficient, when there is no tolerance to go by.
const USUAL_SMOOTHING: f32 = 1e-3;

/// For one piece, since each would pass through the stages at its own pace.
pub(super) struct Nesta<'a> {
    /// That of the data term.
    curvature: f32,
    terms: Vec<SmoothedPenalty<'a>>,
    /// The last stage's smoothing, as a share of the coarsest.
    finest: f32,
    max_iterations: usize,
    /// From 1.
    stage: usize,
    steps_in_stage: usize,
    ahead: Array,
    /// The stage's start, moved by a weighted sum of all its gradients.
    anchor: Array,
    gradient: Array,
    spare: Array,
}

struct SmoothedPenalty<'a> {
    penalty: Penalty<'a>,
    operator: Linop<'a>,
    adjoint: Linop<'a>,
    squared_norm: f32,
    /// With this smoothing, the penalty is quadratic for every coefficient of a first guess.
    coarsest: f32,
    transformed: Array,
    clipped: Array,
}

impl<'a> Nesta<'a> {
    /// `curvature` is at least the objective's greatest.
    pub fn new(objective: &Objective<'a>, curvature: f32, stop: Stop) -> Result<Self> {
        let target = &objective.target;
        let mut terms = Vec::new();
        for penalty in objective.penalties.iter().cloned() {
            let operator = penalty.operator_on(target.shape());
            let transformed = operator.apply(target)?;
            let largest = if transformed.is_empty() { 0.0 } else { transformed.norm_max().item()? };
            let coarsest = largest / curvature / penalty.weight;
            terms.push(SmoothedPenalty {
                penalty,
                adjoint: operator.adjoint(),
                squared_norm: operator.squared_norm(&objective.device)?,
                operator,
                coarsest: if coarsest > 0.0 { coarsest } else { 1.0 },
                clipped: Array::zeros_like(&transformed)?,
                transformed,
            });
        }
        Ok(Self {
            curvature,
            terms,
            finest: stop.tolerance.map_or(USUAL_SMOOTHING, |tolerance| (tolerance / 2.0).clamp(1e-5, 1e-2)),
            max_iterations: stop.max_iterations,
            stage: 1,
            steps_in_stage: 0,
            ahead: Array::zeros_like(target)?,
            anchor: Array::zeros_like(target)?,
            gradient: Array::zeros_like(target)?,
            spare: Array::zeros_like(target)?,
        })
    }

    /// The iteration at which this stage ends at the latest. Later stages take shorter steps, and so get more of them.
    fn end_of_stage(&self) -> usize {
        self.max_iterations.saturating_mul(self.stage * self.stage) / (STAGES * STAGES)
    }

    fn next_stage(&mut self) {
        self.stage += 1;
        self.steps_in_stage = 0;
    }

    /// This stage's smoothing, as a share of the coarsest.
    fn smoothing(&self) -> f32 {
        self.finest.powf(self.stage as f32 / STAGES as f32)
    }

    /// That of the data term and the smoothed penalties together.
    fn total_curvature(&self) -> f32 {
        let smoothing = self.smoothing();
        self.curvature + self.terms.iter().map(|term| term.squared_norm / (term.coarsest * smoothing)).sum::<f32>()
    }

    fn find_gradient(&mut self, objective: &Objective, done: usize) -> Result<()> {
        let smoothing = self.smoothing();
        objective.normal.apply_into(&self.ahead, &mut self.gradient)?;
        self.gradient.update(|product| objective.curvature_times(&self.ahead, product) - &objective.target)?;
        for term in &mut self.terms {
            term.operator.apply_into(&self.ahead, &mut term.transformed)?;
            term.clipped.assign(Complex32::ZERO)?;
            term.penalty.ascend(&mut term.clipped, &mut term.transformed, (term.coarsest * smoothing).recip(), done)?;
            term.adjoint.apply_into(&term.clipped, &mut self.spare)?;
            self.gradient.update(|gradient| gradient + &self.spare)?;
        }
        Ok(())
    }
}

impl Algorithm for Nesta<'_> {
    fn step(&mut self, objective: &Objective, x: &mut Array, done: usize, gauge: Option<&mut Gauge>) -> Result<()> {
        while self.stage < STAGES && done >= self.end_of_stage() {
            self.next_stage();
        }
        if self.steps_in_stage == 0 {
            self.ahead.assign(&*x)?;
            self.anchor.assign(&*x)?;
        }
        self.find_gradient(objective, done)?;
        self.steps_in_stage += 1;

        let curvature = self.total_curvature();
        let anchor_share = 2.0 / (self.steps_in_stage + 2) as f32;
        let mut pass = Assignments::new();
        let ahead = pass.variable(&mut self.ahead);
        let anchor = pass.variable(&mut self.anchor);
        let next_x = &ahead - &self.gradient * curvature.recip();
        let next_anchor = &anchor - &self.gradient * (self.steps_in_stage as f32 / 2.0 / curvature);
        pass.set(&ahead, &next_anchor * anchor_share + &next_x * (1.0 - anchor_share));
        pass.set(&anchor, next_anchor);
        pass.assign(x, next_x);
        pass.run()?;
        gauge.map_or(Ok(()), |gauge| gauge.measure(x))
    }

    fn stages(&mut self) -> Option<&mut dyn Stages> {
        Some(self)
    }
}

impl Stages for Nesta<'_> {
    fn strictness(&self) -> f32 {
        self.curvature / self.total_curvature()
    }

    fn came_to_rest(&mut self) -> bool {
        // A stage starts without momentum, so its first iterations say little.
        if self.steps_in_stage <= BETWEEN_CHECKS {
            return false;
        }
        if self.stage == STAGES {
            return true;
        }
        self.next_stage();
        false
    }
}
