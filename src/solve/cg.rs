//! Conjugate gradients, with one reduction and one update an iteration.
//!
//! The textbook form needs the new residual's norm before it can turn the direction, and so a second reduction. Here that norm is
//! predicted from the same dot products as the step, and recomputed in the next iteration so that no error builds up (Chen and
//! Carson, SIAM Journal on Scientific Computing, 2020).

use super::Array;
use super::movement::MovementMeter;
use super::objective::Objective;
use super::update_rule::UpdateRule;
use crate::linop::{Linop, Pieces};
use crate::ops::{Assignments, Expr};
use crate::{Complex32, Device, NDArray, Result};

/// Below this share of the right side's squared norm, a squared residual is rounding, and following it could lead anywhere.
const ROUNDING: f32 = 1e-13;

/// Solves `(operator + ridge) x = b`, for a Hermitian operator without negative eigenvalues.
pub(super) struct ConjugateGradients<'a> {
    operator: Linop<'a>,
    ridge: f32,
    pieces: Pieces,
    residual: Array,
    direction: Array,
    /// The operator times the direction, without the ridge.
    product: Array,
    /// The textbook's `α`, for each piece.
    step_length: NDArray<f32>,
    /// The textbook's `β`, for each piece: how much of the direction is kept in the next one.
    direction_weight: NDArray<f32>,
    /// The squared norm of the residual at which each piece stops moving.
    noise_floor: NDArray<f32>,
}

impl<'a> ConjugateGradients<'a> {
    /// Allocates a solver for solutions that are `like` this array. It must be [restarted](Self::restart) before its first step.
    pub fn new(operator: Linop<'a>, ridge: f32, like: &Array, pieces: Pieces, device: &Device) -> Result<Self> {
        Ok(Self {
            operator,
            ridge,
            pieces,
            residual: Array::zeros_like(like)?,
            direction: Array::zeros_like(like)?,
            product: Array::zeros_like(like)?,
            step_length: pieces.zeros(device)?,
            direction_weight: pieces.zeros(device)?,
            noise_floor: pieces.zeros(device)?,
        })
    }

    /// Prepares to minimise `objective`, from `start` or else from zeros, and plans the first step.
    pub fn for_objective(objective: &Objective<'a>, start: Option<&Array>) -> Result<Self> {
        let Objective { normal, ridge, right_side, pieces, device, .. } = objective;
        let mut solver = Self::new(normal.clone(), *ridge, right_side, *pieces, device)?;
        solver.restart(right_side, start)?;
        solver.plan_step(None)?;
        Ok(solver)
    }

    /// Begins anew with another `right_side`, from `start` or else from zeros.
    pub fn restart(&mut self, right_side: &Array, start: Option<&Array>) -> Result<()> {
        let mut residual = right_side.expr();
        if let Some(start) = start {
            self.operator.apply_into(start, &mut self.product)?;
            residual = residual - with_ridge(&self.product, start.expr(), self.ridge);
        }

        let mut pass = Assignments::new();
        pass.assign(&mut self.residual, &residual);
        pass.assign(&mut self.direction, &residual);
        pass.assign(&mut self.noise_floor, right_side.abs2().sum(self.pieces.within()) * ROUNDING);
        pass.run()
    }

    /// Finds how far to go along the direction, and how to turn it afterwards. If `also_measure` has a meter and an iterate, the
    /// same pass over memory measures the one with the other.
    pub fn plan_step(&mut self, also_measure: Option<(&mut MovementMeter, &Array)>) -> Result<()> {
        self.operator.apply_into(&self.direction, &mut self.product)?;
        let product = with_ridge(&self.product, self.direction.expr(), self.ridge);
        let each_piece = || self.pieces.within();
        let residual_norm_sq = self.residual.abs2().sum(each_piece());
        let curvature = (self.direction.conj() * &product).real().sum(each_piece());
        let overlap = (self.residual.conj() * &product).real().sum(each_piece());
        let product_norm = product.rss(each_piece());

        // Written so that NaN passes through, and is reported.
        let is_finished = residual_norm_sq.less_equal(&self.noise_floor) + curvature.equal(0.0);
        let step_length = is_finished.select(0.0, &residual_norm_sq / &curvature);
        let next_norm_sq = &residual_norm_sq - 2.0 * &step_length * overlap + (&step_length * product_norm).abs2();
        let direction_weight = is_finished.select(0.0, next_norm_sq.maximum(0.0) / &residual_norm_sq);

        let mut pass = Assignments::new();
        pass.assign(&mut self.step_length, step_length);
        pass.assign(&mut self.direction_weight, direction_weight);
        if let Some((meter, x)) = also_measure {
            meter.measure_in(&mut pass, x);
        }
        pass.run()
    }

    /// Moves `x` as [planned](Self::plan_step), and turns the direction.
    pub fn take_step(&mut self, x: &mut Array) -> Result<()> {
        let mut pass = Assignments::new();
        let x = pass.variable(x);
        let residual = pass.variable(&mut self.residual);
        let direction = pass.variable(&mut self.direction);

        let product = with_ridge(&self.product, direction.clone(), self.ridge);
        let next_residual = &residual - product * &self.step_length;
        pass.set(&x, &x + &direction * &self.step_length);
        pass.set(&direction, &next_residual + &direction * &self.direction_weight);
        pass.set(&residual, next_residual);
        pass.run()
    }
}

/// `(operator + ridge) x`, where `product` is the operator times `x`.
fn with_ridge<'x>(product: &'x Array, x: Expr<'x, Complex32>, ridge: f32) -> Expr<'x, Complex32> {
    if ridge == 0.0 { product.expr() } else { product + x * ridge }
}

impl UpdateRule for ConjugateGradients<'_> {
    fn step(&mut self, _: &Objective, x: &mut Array, _: usize, meter: Option<&mut MovementMeter>) -> Result<()> {
        self.take_step(x)?;
        self.plan_step(meter.map(|meter| (meter, &*x)))
    }
}
