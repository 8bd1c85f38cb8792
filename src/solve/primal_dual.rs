//! The primal-dual form of FISTA, for several penalties or one with an operator, such as total variation.
//!
//! Their joint proximal map has no closed form, so it is approximated by two steps on their dual variables. FISTA's momentum would
//! amplify that approximation's error. So the long steps are taken by a leading point, and the solution is a running average of that
//! (Auslender and Teboulle, 2006; Kovalev, Salim and Richtárik, 2020).

use super::movement::MovementMeter;
use super::objective::Objective;
use super::update_rule::UpdateRule;
use super::{Array, Penalty};
use crate::Result;
use crate::linop::Linop;

/// The leading point's least share of the average, which bounds its step.
const LEAST_SHARE: f32 = 0.05;
/// Cycle spinning's random shifts want shorter steps, and so a greater share.
const LEAST_SHARE_WHEN_SPINNING: f32 = 0.15;
/// The lengths of an iteration's dual steps, over the squared norm of the operators. These two do the work of three equal steps, and
/// together stay under the 4/3 that is stable.
const DUAL_STEPS: [f32; 2] = [1.1, 3.0];

/// The state of the primal-dual method between its iterations.
pub(super) struct PrimalDual<'a> {
    /// The Lipschitz constant of the data term's gradient.
    lipschitz: f32,
    /// The first penalty without an operator. It needs no dual variable, since its proximal map is applied as it is.
    primal_penalty: Option<Penalty<'a>>,
    /// All the other penalties.
    duals: Vec<DualPenalty<'a>>,
    /// The sum of the squared norms of their operators.
    operators_norm_sq: f32,
    leading: Array,
    /// The leading point after its step down the gradient of the data term.
    descended: Array,
    /// `Σ Gᴴ p` over the dual variables `p`, which stands for the gradient of their penalties.
    penalty_gradient: Array,
    scratch: Array,
}

/// One penalty `R(G x)`, with its dual variable.
struct DualPenalty<'a> {
    penalty: Penalty<'a>,
    /// `G`.
    operator: Linop<'a>,
    adjoint: Linop<'a>,
    variable: Array,
    scratch: Array,
}

impl<'a> PrimalDual<'a> {
    /// Prepares to minimise `objective`, starting from `x`. `lipschitz` is at least the greatest eigenvalue of its data term's
    /// Hessian.
    pub fn new(objective: &Objective<'a>, lipschitz: f32, x: &Array) -> Result<Self> {
        let mut primal_penalty = None;
        let mut duals = Vec::new();
        let mut operators_norm_sq = f32::MIN_POSITIVE;
        for penalty in objective.penalties.iter().cloned() {
            if penalty.operator.is_none() && primal_penalty.is_none() {
                primal_penalty = Some(penalty);
                continue;
            }
            let operator = penalty.operator_or_identity(x.shape());
            operators_norm_sq += operator.squared_norm(&objective.device)?;
            let scratch = operator.apply(x)?;
            let variable = Array::zeros_like(&scratch)?;
            duals.push(DualPenalty { penalty, adjoint: operator.adjoint(), operator, variable, scratch });
        }
        Ok(Self {
            lipschitz,
            primal_penalty,
            duals,
            operators_norm_sq,
            leading: x.copy()?,
            descended: Array::zeros_like(x)?,
            penalty_gradient: Array::zeros_like(x)?,
            scratch: Array::zeros_like(x)?,
        })
    }

    /// Steps from the leading point down the data term's gradient. That is taken at the mean of `x` and the leading point in which
    /// the latter has `share`.
    fn descend(&mut self, objective: &Objective, x: &Array, share: f32, step_length: f32) -> Result<()> {
        let between = &mut self.scratch;
        between.assign(x * (1.0 - share) + &self.leading * share)?;
        objective.normal.apply_into(between, &mut self.descended)?;
        self.descended.update(|product| &self.leading - objective.gradient(between, product) * step_length)
    }

    /// Puts the leading point where the penalties move the descended one, with the dual variables as they stand.
    fn place_leading(&mut self, step_length: f32, done: usize) -> Result<()> {
        self.leading.assign(&self.descended - &self.penalty_gradient * step_length)?;
        if let Some(penalty) = &self.primal_penalty {
            penalty.shrink(&mut self.leading, step_length, done)?;
        }
        Ok(())
    }

    /// Takes one step on each dual variable, and sums their penalties' gradient anew.
    fn update_duals(&mut self, step_length: f32, done: usize) -> Result<()> {
        for (number, dual) in self.duals.iter_mut().enumerate() {
            dual.operator.apply_into(&self.leading, &mut dual.scratch)?;
            dual.penalty.dual_step(&mut dual.variable, &mut dual.scratch, step_length, done)?;
            if number == 0 {
                dual.adjoint.apply_into(&dual.variable, &mut self.penalty_gradient)?;
            } else {
                dual.adjoint.apply_into(&dual.variable, &mut self.scratch)?;
                self.penalty_gradient.update(|sum| sum + &self.scratch)?;
            }
        }
        Ok(())
    }
}

impl UpdateRule for PrimalDual<'_> {
    fn step(
        &mut self,
        objective: &Objective,
        x: &mut Array,
        done: usize,
        meter: Option<&mut MovementMeter>,
    ) -> Result<()> {
        let least_share = if objective.has_cycle_spinning() { LEAST_SHARE_WHEN_SPINNING } else { LEAST_SHARE };
        let share = (2.0 / (done + 2) as f32).max(least_share);
        let step_length = (share * self.lipschitz).recip();

        self.descend(objective, x, share, step_length)?;
        for dual_step in DUAL_STEPS {
            self.place_leading(step_length, done)?;
            self.update_duals(dual_step / (step_length * self.operators_norm_sq), done)?;
        }
        self.place_leading(step_length, done)?;
        x.update(|x| x * (1.0 - share) + &self.leading * share)?;

        if let Some(meter) = meter {
            meter.measure(x)?;
        }
        Ok(())
    }
}
