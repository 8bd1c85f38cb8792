//! A solver between two iterations.

use super::algorithm::Algorithm;
use super::gauge::Gauge;
use super::objective::Objective;
use super::{Array, Penalty};
use crate::linop::Linop;
use crate::{ArrayRef, Complex32, Error, NDArray, Result};

/// An algorithm at work on an objective.
pub(super) struct Iteration<'a> {
    pub objective: Objective<'a>,
    pub algorithm: Box<dyn Algorithm + 'a>,
    pub x: Array,
    /// What each piece of `x` is multiplied by to have the data's units.
    pub units: Vec<f32>,
    pub done: usize,
}

impl Iteration<'_> {
    pub fn step(&mut self, gauge: Option<&mut Gauge>) -> Result<()> {
        self.algorithm.step(&self.objective, &mut self.x, self.done, gauge)?;
        self.done += 1;
        Ok(())
    }
}

/// A solver that you step yourself, from [`LeastSquares::state`](super::LeastSquares::state).
///
/// It never stops by itself, and does not check for divergence. On a GPU a step only queues work, and reading a number waits for it.
///
/// ```
/// use larmor::solve::{LeastSquares, Penalty};
/// use larmor::{Complex32, NDArray, linop::Linop};
/// let data = NDArray::full([4], Complex32::new(3.0, 0.0))?;
/// let mut solver = LeastSquares::new(&Linop::identity(&[4]), &data)?.penalty(Penalty::l1(1.0)).state()?;
/// while solver.iteration() < 100 && solver.objective(&data)? > 10.001 {
///     solver.step()?;
/// }
/// assert!((&solver.iterate()? - 2.0).norm().item()? < 1e-5);
/// assert!((solver.residual(&data)?.norm().item()? - 2.0).abs() < 1e-5);
/// # Ok::<(), larmor::Error>(())
/// ```
pub struct SolverState<'a> {
    pub(super) iteration: Iteration<'a>,
    pub(super) operator: Linop<'a>,
    /// All of them, as they were given.
    pub(super) penalties: Vec<Penalty<'a>>,
}

impl SolverState<'_> {
    /// Does one iteration. After the first two, this allocates, compiles and transfers nothing.
    ///
    /// # Errors
    /// If the device fails, or a custom operator or penalty does. The state is then of no further use.
    pub fn step(&mut self) -> Result<()> {
        self.iteration.step(None)
    }

    /// How many iterations are done.
    pub fn iteration(&self) -> usize {
        self.iteration.done
    }

    /// A copy of the solution so far, on the solver's device.
    ///
    /// # Errors
    /// If the device fails or is out of memory.
    pub fn iterate(&self) -> Result<NDArray<Complex32>> {
        (&self.iteration.x * self.iteration.units[0]).eval()
    }

    /// The residual `A x − y` of the solution so far. The solver keeps no copy of the `data` `y`, so they are given again.
    /// It is 0 where they are not finite, as they may be outside a mask.
    ///
    /// # Errors
    /// If the data do not have the shape that the operator gives.
    pub fn residual(&self, data: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
        if data.shape() != self.operator.output_shape() {
            return Err(Error::shape_mismatch("an operator and its data", self.operator.output_shape(), data.shape()));
        }
        let mut residual = self.operator.apply(&self.iterate()?)?;
        residual.update(|predicted| (predicted - data).masked(data.is_finite()))?;
        Ok(residual)
    }

    /// What is being minimised, `½‖A x − y‖² + Σ λ R(x)`, for the solution so far and the `data` `y`.
    ///
    /// With a [scale](super::LeastSquares::scale) `s`, each penalty counts as `s² λ R(x / s)`. A spinning wavelet counts unshifted.
    ///
    /// # Errors
    /// If the data do not have the shape that the operator gives, or a penalty is [custom](Penalty::custom), of which only the
    /// proximal map is known.
    pub fn objective(&self, data: &ArrayRef<Complex32>) -> Result<f64> {
        let misfit = f64::from(self.residual(data)?.norm().item()?);
        let scale = f64::from(self.iteration.units[0]);
        let mut sum = 0.5 * misfit * misfit;
        for penalty in &self.penalties {
            sum += scale * scale * penalty.value(&self.iteration.x)?;
        }
        Ok(sum)
    }
}

impl std::fmt::Debug for SolverState<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "solver of {} with {:?}, after {} iterations", self.operator, self.penalties, self.iteration())
    }
}
