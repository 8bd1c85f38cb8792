//! The alternating direction method of multipliers (Boyd and others, 2011), over-relaxed.
//!
//! Each penalty `R(G x)` is moved to an auxiliary variable `z`, with the constraint `z = G x` and a scaled multiplier `u`. An
//! iteration solves a linear problem for `x` with a few steps of conjugate gradients, and then updates each `z` and `u`.

use super::cg::ConjugateGradients;
use super::movement::MovementMeter;
use super::objective::Objective;
use super::update_rule::UpdateRule;
use super::{Array, Penalty};
use crate::Result;
use crate::linop::Linop;

/// The steps of conjugate gradients in each iteration.
const CG_STEPS: usize = 4;
/// Boyd's `α`, for which he suggests 1.5 to 1.8.
const OVER_RELAXATION: f32 = 1.6;
/// `ρ` as a share of the normal operator's mean eigenvalue. Its largest can be far from typical.
const RHO_PER_MEAN_EIGENVALUE: f32 = 0.4;

/// The state of ADMM between its iterations.
pub(super) struct Admm<'a> {
    /// `ρ`, the weight of the constraints.
    rho: f32,
    splits: Vec<Split<'a>>,
    /// Solves `(H + ρ Σ Gᴴ G) x = right_side`, where `H` is the data term's Hessian.
    inner_solver: ConjugateGradients<'a>,
    /// `b + ρ Σ Gᴴ (z − u)`, where `b` is the objective's right side.
    right_side: Array,
    scratch: Array,
}

/// One penalty `R(G x)`, with its auxiliary variable.
struct Split<'a> {
    penalty: Penalty<'a>,
    /// `G`.
    operator: Linop<'a>,
    adjoint: Linop<'a>,
    /// `z`.
    auxiliary: Array,
    /// `u`.
    multiplier: Array,
    scratch: Array,
}

/// The `ρ` that suits each piece. The mean eigenvalue is the trace over the length, and one random vector estimates the trace.
pub(super) fn rho_of_each_piece(objective: &Objective) -> Result<Vec<f32>> {
    let mut noise = Array::zeros_like(&objective.right_side)?;
    let mut product = Array::zeros_like(&noise)?;
    noise.assign(&objective.normal.random_input(objective.pieces, &objective.device)?)?;
    objective.normal.apply_into(&noise, &mut product)?;

    let traces = (noise.conj() * &product).real().sum(objective.pieces.within()).eval()?.to_vec()?;
    let piece_len = (noise.len() / objective.pieces.count()) as f32;
    Ok(traces.into_iter().map(|trace| RHO_PER_MEAN_EIGENVALUE * (trace / piece_len + objective.ridge)).collect())
}

impl<'a> Admm<'a> {
    /// Prepares to minimise `objective`, starting from `x`.
    pub fn new(objective: &Objective<'a>, rho: f32, x: &Array) -> Result<Self> {
        let mut system = objective.hessian()?;
        let mut splits = Vec::new();
        for penalty in &objective.penalties {
            let operator = penalty.operator_or_identity(x.shape());
            system = (system + rho * operator.normal()?)?;
            splits.push(Split::new(penalty.clone(), operator, x)?);
        }
        Ok(Self {
            rho,
            splits,
            inner_solver: ConjugateGradients::new(system, 0.0, x, objective.pieces, &objective.device)?,
            right_side: Array::zeros_like(x)?,
            scratch: Array::zeros_like(x)?,
        })
    }

    /// Moves `x` towards the minimum of the data term plus `ρ/2 Σ ‖G x − z + u‖²`.
    fn update_solution(&mut self, objective: &Objective, x: &mut Array) -> Result<()> {
        self.right_side.assign(&objective.right_side)?;
        for split in &mut self.splits {
            split.scratch.assign(&split.auxiliary - &split.multiplier)?;
            split.adjoint.apply_into(&split.scratch, &mut self.scratch)?;
            self.right_side.update(|right_side| right_side + &self.scratch * self.rho)?;
        }

        self.inner_solver.restart(&self.right_side, Some(x))?;
        for _ in 0..CG_STEPS {
            self.inner_solver.plan_step(None)?;
            self.inner_solver.take_step(x)?;
        }
        Ok(())
    }
}

impl<'a> Split<'a> {
    /// Starts with the constraint met at `x`, and a multiplier of 0.
    fn new(penalty: Penalty<'a>, operator: Linop<'a>, x: &Array) -> Result<Self> {
        let auxiliary = operator.apply(x)?;
        let multiplier = Array::zeros_like(&auxiliary)?;
        let scratch = Array::zeros_like(&auxiliary)?;
        Ok(Self { penalty, adjoint: operator.adjoint(), operator, auxiliary, multiplier, scratch })
    }

    /// Updates `z` and `u` for a new `x`. With `v = u + α G x + (1 − α) z`, they become `prox(v)` and `v − prox(v)`.
    fn update(&mut self, x: &Array, rho: f32, done: usize) -> Result<()> {
        self.operator.apply_into(x, &mut self.scratch)?;
        self.multiplier.update(|multiplier| {
            multiplier + &self.scratch * OVER_RELAXATION + &self.auxiliary * (1.0 - OVER_RELAXATION)
        })?;

        self.auxiliary.assign(&self.multiplier)?;
        self.penalty.shrink(&mut self.auxiliary, rho.recip(), done)?;
        self.multiplier.update(|multiplier| multiplier - &self.auxiliary)
    }
}

impl UpdateRule for Admm<'_> {
    fn step(
        &mut self,
        objective: &Objective,
        x: &mut Array,
        done: usize,
        meter: Option<&mut MovementMeter>,
    ) -> Result<()> {
        self.update_solution(objective, x)?;
        for split in &mut self.splits {
            split.update(x, self.rho, done)?;
        }
        if let Some(meter) = meter {
            meter.measure(x)?;
        }
        Ok(())
    }
}
