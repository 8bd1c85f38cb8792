//! Accelerated gradients for penalties whose joint proximal map has no closed form. It is approximated by steps on their duals.
//!
//! FISTA's momentum would amplify that approximation's error. So the long steps are taken by a leading point, which the solution is
//! an average of (Auslender and Teboulle, 2006; Kovalev, Salim and Richtárik, 2020).

use super::algorithm::Algorithm;
use super::gauge::Gauge;
use super::objective::Objective;
use super::{Array, Penalty};
use crate::Result;
use crate::linop::Linop;

/// The leading point's least share of the average, which bounds its step. Random shifts want shorter ones.
const LEAST_SHARE: f32 = 0.05;
const LEAST_SHARE_WHEN_JITTERY: f32 = 0.15;
/// Over the squared norm of the operators. These two do the work of three equal steps, and together stay under the 4/3 that is
/// stable.
const DUAL_STEPS: [f32; 2] = [1.1, 3.0];

pub(super) struct PrimalDual<'a> {
    curvature: f32,
    /// The one penalty whose proximal map is applied as it is.
    direct: Option<Penalty<'a>>,
    duals: Vec<Dual<'a>>,
    /// That of the duals' operators together.
    squared_norm: f32,
    leading: Array,
    /// The leading point after its step down the gradient of the data term.
    descended: Array,
    /// The sum of each adjoint of its dual variable.
    penalty_gradient: Array,
    spare: Array,
}

struct Dual<'a> {
    penalty: Penalty<'a>,
    operator: Linop<'a>,
    adjoint: Linop<'a>,
    variable: Array,
    spare: Array,
}

impl<'a> PrimalDual<'a> {
    /// From `x`. `curvature` is at least the objective's greatest.
    pub fn new(objective: &Objective<'a>, curvature: f32, x: &Array) -> Result<Self> {
        let mut direct = None;
        let mut duals = Vec::new();
        let mut squared_norm = f32::MIN_POSITIVE;
        for penalty in objective.penalties.iter().cloned() {
            if penalty.operator.is_none() && direct.is_none() {
                direct = Some(penalty);
                continue;
            }
            let operator = penalty.operator_on(x.shape());
            squared_norm += operator.squared_norm(&objective.device)?;
            let spare = operator.apply(x)?;
            let variable = Array::zeros_like(&spare)?;
            duals.push(Dual { penalty, adjoint: operator.adjoint(), operator, variable, spare });
        }
        Ok(Self {
            curvature,
            direct,
            duals,
            squared_norm,
            leading: x.copy()?,
            descended: Array::zeros_like(x)?,
            penalty_gradient: Array::zeros_like(x)?,
            spare: Array::zeros_like(x)?,
        })
    }

    /// Puts the leading point where the duals now have it.
    fn place_leading(&mut self, step_length: f32, done: usize) -> Result<()> {
        self.leading.assign(&self.descended - &self.penalty_gradient * step_length)?;
        if let Some(penalty) = &self.direct {
            penalty.shrink(&mut self.leading, step_length, done)?;
        }
        Ok(())
    }

    fn ascend_duals(&mut self, step_length: f32, done: usize) -> Result<()> {
        for (place, dual) in self.duals.iter_mut().enumerate() {
            dual.operator.apply_into(&self.leading, &mut dual.spare)?;
            dual.penalty.ascend(&mut dual.variable, &mut dual.spare, step_length, done)?;
            if place == 0 {
                dual.adjoint.apply_into(&dual.variable, &mut self.penalty_gradient)?;
            } else {
                dual.adjoint.apply_into(&dual.variable, &mut self.spare)?;
                self.penalty_gradient.update(|sum| sum + &self.spare)?;
            }
        }
        Ok(())
    }
}

impl Algorithm for PrimalDual<'_> {
    fn step(&mut self, objective: &Objective, x: &mut Array, done: usize, gauge: Option<&mut Gauge>) -> Result<()> {
        let least_share = if objective.is_jittery() { LEAST_SHARE_WHEN_JITTERY } else { LEAST_SHARE };
        let share = (2.0 / (done + 2) as f32).max(least_share);
        let step_length = (share * self.curvature).recip();

        let between = &mut self.spare;
        between.assign(&*x * (1.0 - share) + &self.leading * share)?;
        objective.normal.apply_into(between, &mut self.descended)?;
        self.descended.update(|product| {
            let gradient = objective.curvature_times(between, product) - &objective.target;
            &self.leading - gradient * step_length
        })?;

        for dual_step in DUAL_STEPS {
            self.place_leading(step_length, done)?;
            self.ascend_duals(dual_step / (step_length * self.squared_norm), done)?;
        }
        self.place_leading(step_length, done)?;
        x.update(|x| x * (1.0 - share) + &self.leading * share)?;
        gauge.map_or(Ok(()), |gauge| gauge.measure(x))
    }
}
