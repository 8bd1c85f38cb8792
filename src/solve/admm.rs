//! The alternating direction method of multipliers (Boyd and others, 2011), over-relaxed.

use super::algorithm::Algorithm;
use super::cg::ConjugateGradients;
use super::gauge::Gauge;
use super::objective::Objective;
use super::{Array, Penalty};
use crate::Result;
use crate::linop::Linop;

const INNER_STEPS: usize = 4;
const RELAXATION: f32 = 1.6;
/// The weight of the constraints, as a share of the normal operator's mean eigenvalue. Its largest can be far from typical.
const COUPLING: f32 = 0.4;

pub(super) struct Admm<'a> {
    coupling: f32,
    splits: Vec<Split<'a>>,
    inner: ConjugateGradients<'a>,
    /// The right side of the inner problem.
    target: Array,
    spare: Array,
}

/// A penalty on a variable of its own, which is constrained to equal the operator times the solution.
struct Split<'a> {
    penalty: Penalty<'a>,
    operator: Linop<'a>,
    adjoint: Linop<'a>,
    variable: Array,
    multiplier: Array,
    spare: Array,
}

/// The weight of the constraints that suits each piece.
pub(super) fn couplings(objective: &Objective) -> Result<Vec<f32>> {
    let mut noise = Array::zeros_like(&objective.target)?;
    let mut product = Array::zeros_like(&noise)?;
    noise.assign(&objective.normal.random_input(objective.pieces, &objective.device)?)?;
    objective.normal.apply_into(&noise, &mut product)?;

    let traces = (noise.conj() * &product).real().sum(objective.pieces.within()).eval()?.to_vec()?;
    let len = (noise.len() / objective.pieces.count()) as f32;
    Ok(traces.into_iter().map(|trace| COUPLING * (trace / len + objective.ridge)).collect())
}

impl<'a> Admm<'a> {
    /// From `x`.
    pub fn new(objective: &Objective<'a>, coupling: f32, x: &Array) -> Result<Self> {
        let mut system = objective.ridged_normal()?;
        if let Some(gains) = &objective.gains {
            system = (Linop::weights(x.shape(), gains.copy()?)? * system)?;
        }
        let mut splits = Vec::new();
        for penalty in objective.penalties.iter().cloned() {
            let operator = penalty.operator_on(x.shape());
            system = (system + coupling * operator.normal()?)?;
            let variable = operator.apply(x)?;
            let multiplier = Array::zeros_like(&variable)?;
            let spare = Array::zeros_like(&variable)?;
            splits.push(Split { penalty, adjoint: operator.adjoint(), operator, variable, multiplier, spare });
        }
        Ok(Self {
            coupling,
            splits,
            inner: ConjugateGradients::new(system, 0.0, x, objective.pieces, &objective.device)?,
            target: Array::zeros_like(x)?,
            spare: Array::zeros_like(x)?,
        })
    }
}

impl Algorithm for Admm<'_> {
    fn step(&mut self, objective: &Objective, x: &mut Array, done: usize, gauge: Option<&mut Gauge>) -> Result<()> {
        self.target.assign(&objective.target)?;
        for split in &mut self.splits {
            split.spare.assign(&split.variable - &split.multiplier)?;
            split.adjoint.apply_into(&split.spare, &mut self.spare)?;
            self.target.update(|target| target + &self.spare * self.coupling)?;
        }

        self.inner.restart(&self.target, Some(x))?;
        for _ in 0..INNER_STEPS {
            self.inner.plan_step(None)?;
            self.inner.take_step(x)?;
        }

        for Split { penalty, operator, variable, multiplier, spare: transformed, .. } in &mut self.splits {
            operator.apply_into(x, transformed)?;
            multiplier
                .update(|multiplier| multiplier + &*transformed * RELAXATION + &*variable * (1.0 - RELAXATION))?;
            variable.assign(&*multiplier)?;
            penalty.shrink(variable, self.coupling.recip(), done)?;
            multiplier.update(|multiplier| multiplier - &*variable)?;
        }
        gauge.map_or(Ok(()), |gauge| gauge.measure(x))
    }
}
