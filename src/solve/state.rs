//! A solver that a user steps in a loop of their own, and can ask for its residual and its objective.

use super::Penalty;
use super::stepper::Stepper;
use crate::linop::Linop;
use crate::{ArrayRef, Complex32, Error, NDArray, Result};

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
    pub(super) stepper: Stepper<'a>,
    pub(super) operator: Linop<'a>,
    /// All the penalties as they were given. The stepper's objective has folded the quadratic ones into its data term.
    pub(super) penalties: Vec<Penalty<'a>>,
}

impl SolverState<'_> {
    /// Does one iteration. After the first two, this allocates, compiles and transfers nothing.
    ///
    /// # Errors
    /// If the device fails, or a custom operator or penalty does. The state is then of no further use.
    pub fn step(&mut self) -> Result<()> {
        self.stepper.step(None)
    }

    /// How many iterations are done.
    pub fn iteration(&self) -> usize {
        self.stepper.done
    }

    /// A copy of the solution so far, on the solver's device.
    ///
    /// # Errors
    /// If the device fails or is out of memory.
    pub fn iterate(&self) -> Result<NDArray<Complex32>> {
        self.stepper.solution_in((&self.stepper.x * self.stepper.units[0]).eval()?)
    }

    /// The residual `A x − y` of the solution so far. The solver keeps no copy of the `data` `y`, so they are given again.
    /// It is 0 where they are not finite, as they may be outside a mask.
    ///
    /// # Errors
    /// If the data do not have the shape that the operator gives, or the operator or the device fails.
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
        let scale = f64::from(self.stepper.units[0]);
        let mut sum = 0.5 * misfit * misfit;
        for penalty in &self.penalties {
            sum += scale * scale * penalty.value(&self.stepper.x)?;
        }
        Ok(sum)
    }
}

impl std::fmt::Debug for SolverState<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "solver of {} with {:?}, after {} iterations", self.operator, self.penalties, self.iteration())
    }
}
