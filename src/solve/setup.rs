//! From a problem as the user stated it to a solver that is ready for its first iteration.
//!
//! The settings are checked, the data are scaled, the `l2` penalties join the normal equations, and the chosen algorithm gets its
//! step length. A new algorithm is an `UpdateRule` in a file of its own, a variant of `Solver`, and an arm in `update_rule` here.

use super::admm::{self, Admm};
use super::cg::ConjugateGradients;
use super::fista::Fista;
use super::nesta::Nesta;
use super::objective::Objective;
use super::primal_dual::PrimalDual;
use super::stepper::Stepper;
use super::update_rule::UpdateRule;
use super::warm_up::WarmUp;
use super::{Array, LeastSquares, Penalty, Solver, Stop};
use crate::{Device, Error, Result};

/// The reciprocal of a greater scale would lose digits.
const GREATEST_SCALE: f32 = 1e37;

/// An objective, with what the step lengths are found from.
struct Prepared<'a> {
    objective: Objective<'a>,
    /// For each piece, the Lipschitz constant of the data term's gradient. It is empty if the solver has no use for it.
    lipschitz_constants: Vec<f32>,
}

impl<'a> LeastSquares<'a> {
    /// Checks the problem, and gives it in the form that the solvers take.
    pub(super) fn restated(mut self) -> Result<Self> {
        self.check()?;
        self.penalties.retain(|penalty| penalty.weight > 0.0);
        self.with_slopes()
    }

    /// Sets up the solver of a problem that has been [restated](Self::restated).
    pub(super) fn into_stepper(mut self) -> Result<Stepper<'a>> {
        let solution_part = self.solution_part.take();
        let solver = self.chosen_solver()?;
        let stop = self.stop;
        // NESTA has stages of its own, and a high threshold would spoil a start that the user gave.
        if solver != Solver::Nesta && self.start.is_none() {
            for penalty in &mut self.penalties {
                penalty.set_warm_up(WarmUp::before(stop, self.warm_up_iterations));
            }
        }

        // Any scale gives a linear problem the same result, and this one keeps the squares in range.
        if self.is_linear() {
            self.scales = self.norms.iter().map(|&norm| usable_scale(norm)).collect();
        }
        let mut units = self.scales.clone();

        let start = self.start.take();
        let mut x = Array::zeros_like(&self.back_projection)?;
        if let Some(guess) = &start {
            x.assign(guess / units[0])?;
        }

        let mut prepared = self.prepare_for(solver)?;
        let rule = prepared.update_rule(solver, &x, start.is_some(), stop)?;
        let objective = prepared.objective;

        if let Some(gains) = &objective.gains {
            for (unit, gain) in units.iter_mut().zip(gains.to_vec()?) {
                *unit *= gain;
            }
        }
        Ok(Stepper { objective, rule, x, units, solution_part, done: 0 })
    }

    /// Checks that the penalties, the scales and the start fit the problem.
    fn check(&self) -> Result<()> {
        let shape = self.back_projection.shape();
        for penalty in &self.penalties {
            penalty.check(shape)?;
        }
        for &scale in &self.scales {
            if !(scale > 0.0 && scale.is_finite()) {
                return Err(Error::invalid(format!("the scale must be above 0, not {scale}")));
            }
        }
        if let Some(guess) = &self.start {
            if guess.shape() != shape {
                return Err(Error::shape_mismatch("the solution and its start", shape, guess.shape()));
            }
            if !guess.norm().item()?.is_finite() {
                return Err(Error::invalid("the start holds NaN or infinity"));
            }
        }
        Ok(())
    }

    /// Whether the solution is a linear function of the data, as it is when every penalty is `l2`.
    fn is_linear(&self) -> bool {
        self.penalties.iter().all(Penalty::is_quadratic)
    }

    /// The solver that was asked for, or else the one that suits the penalties.
    fn chosen_solver(&self) -> Result<Solver> {
        match self.solver {
            None if self.is_linear() => Ok(Solver::ConjugateGradients),
            None => Ok(Solver::Fista),
            Some(Solver::ConjugateGradients) if !self.is_linear() => {
                Err(Error::invalid("conjugate gradients take only l2 penalties; use fista, admm or nesta"))
            }
            Some(solver) => Ok(solver),
        }
    }

    /// Scales the data, and forms the normal equations with the `l2` penalties in them.
    fn prepare_for(self, solver: Solver) -> Result<Prepared<'a>> {
        let Self { operator, back_projection: mut right_side, pieces, penalties, scales, .. } = self;
        let device = right_side.device().unwrap_or_else(Device::cpu);
        pieces.multiply(&mut right_side, scales.into_iter().map(f32::recip).collect())?;

        // The Lipschitz constants may take power iterations, which the other solvers are spared.
        let needs_lipschitz = matches!(solver, Solver::Fista | Solver::Nesta);
        let mut normal = operator.normal()?;
        let mut lipschitz_constants = Vec::new();
        if needs_lipschitz {
            lipschitz_constants = operator.squared_norms(|| Ok(normal.clone()), pieces, &device)?;
        }

        let (quadratic, penalties): (Vec<_>, Vec<_>) = penalties.into_iter().partition(Penalty::is_quadratic);
        let mut ridge = 0.0;
        for penalty in quadratic {
            let mut penalty_lipschitz = penalty.weight;
            if let Some(penalty_operator) = &penalty.operator {
                normal = (normal + penalty.weight * penalty_operator.normal()?)?;
                if needs_lipschitz {
                    penalty_lipschitz *= penalty_operator.squared_norm(&device)?;
                }
            } else {
                ridge += penalty.weight;
            }
            for constant in &mut lipschitz_constants {
                *constant += penalty_lipschitz;
            }
        }

        let objective = Objective { normal, ridge, gains: None, right_side, penalties, pieces, device };
        Ok(Prepared { objective, lipschitz_constants })
    }
}

impl<'a> Prepared<'a> {
    /// Builds the algorithm that `solver` names, to go on from `x`. That is all zeros, unless the user gave a start.
    fn update_rule(
        &mut self,
        solver: Solver,
        x: &Array,
        has_start: bool,
        stop: Stop,
    ) -> Result<Box<dyn UpdateRule + 'a>> {
        let objective = &mut self.objective;
        match solver {
            Solver::ConjugateGradients => {
                let start = has_start.then_some(x);
                Ok(Box::new(ConjugateGradients::for_objective(objective, start)?))
            }
            Solver::Fista => {
                let lipschitz = objective.equalise_pieces(&self.lipschitz_constants)?;
                let has_one_proximal_map = matches!(objective.penalties[..], [] | [Penalty { operator: None, .. }]);
                if has_one_proximal_map {
                    Ok(Box::new(Fista::new(objective, lipschitz)?))
                } else {
                    Ok(Box::new(PrimalDual::new(objective, lipschitz, x)?))
                }
            }
            Solver::Admm => {
                let rhos = admm::rho_of_each_piece(objective)?;
                let rho = objective.equalise_pieces(&rhos)?;
                Ok(Box::new(Admm::new(objective, rho, x)?))
            }
            Solver::Nesta => {
                let lipschitz = objective.equalise_pieces(&self.lipschitz_constants)?;
                Ok(Box::new(Nesta::new(objective, lipschitz, stop)?))
            }
        }
    }
}

/// The scale nearest to `norm` that data can safely be divided by.
fn usable_scale(norm: f32) -> f32 {
    if norm.is_normal() { norm.min(GREATEST_SCALE) } else { 1.0 }
}
