//! Conjugate gradients.

use super::monitor::Monitor;
use super::problem::Objective;
use super::{Array, scalar_beside};
use crate::linop::Linop;
use crate::{NDArray, Result};

/// Below this share of the target's, a squared residual is rounding, and following it could lead anywhere.
const NOISE: f32 = 1e-13;

pub(super) struct ConjugateGradients {
    residual: Array,
    direction: Array,
    product: Array,
    /// The squared norm of the residual, and that before the last step.
    size: NDArray<f32>,
    size_before: NDArray<f32>,
    floor: NDArray<f32>,
    factor: NDArray<f32>,
}

pub(super) fn solve(objective: &Objective, x: &mut Array, monitor: &mut Monitor) -> Result<()> {
    let mut state = ConjugateGradients::new(x)?;
    state.restart(&objective.normal, &objective.target, x)?;
    loop {
        state.step(&objective.normal, x)?;
        if !monitor.goes_on(x)? {
            return Ok(());
        }
    }
}

impl ConjugateGradients {
    pub fn new(like: &Array) -> Result<Self> {
        let (array, scalar) = (|| Array::zeros_like(like), || scalar_beside(like, 0.0));
        Ok(Self {
            residual: array()?,
            direction: array()?,
            product: array()?,
            size: scalar()?,
            size_before: scalar()?,
            floor: scalar()?,
            factor: scalar()?,
        })
    }

    /// Starts on `operator x = target` from `x`.
    pub fn restart(&mut self, operator: &Linop, target: &Array, x: &Array) -> Result<()> {
        operator.apply_into(x, &mut self.product)?;
        self.residual.assign(target - &self.product)?;
        self.direction.assign(&self.residual)?;
        self.floor.assign(target.abs2().sum(..) * NOISE)?;
        self.size.assign(self.residual.abs2().sum(..))
    }

    pub fn step(&mut self, operator: &Linop, x: &mut Array) -> Result<()> {
        let Self { residual, direction, product, size, size_before, floor, factor } = self;
        operator.apply_into(direction, product)?;
        factor.assign((direction.conj() * &*product).real().sum(..))?;
        // Written so that NaN passes through, and is reported.
        factor.update(|curvature| (size.less_equal(&*floor) + curvature.equal(0.0)).select(0.0, &*size / curvature))?;
        x.update(|x| x + &*factor * &*direction)?;
        residual.update(|residual| residual - &*factor * &*product)?;
        std::mem::swap(size, size_before);
        size.assign(residual.abs2().sum(..))?;
        factor.assign(size_before.less_equal(&*floor).select(0.0, &*size / &*size_before))?;
        direction.update(|direction| &*residual + &*factor * direction)
    }
}
