//! A regularised least-squares problem as a user states it, and the ways to have it solved.

use std::ops::ControlFlow;

use super::{Array, Penalty, Progress, Run, Solver, SolverState, Stop};
use crate::linop::{Linop, Pieces};
use crate::{ArrayRef, Complex32, Error, NDArray, Result};

/// When a solver stops, unless it is told otherwise.
const USUAL_STOP: Stop = Stop { tolerance: Some(2e-3), max_iterations: 200 };

/// The problem of minimising `½‖A x − y‖²` plus penalties, with the settings of its solver.
///
/// ```
/// use larmor::solve::{LeastSquares, Penalty};
/// use larmor::{Complex32, NDArray, linop::Linop};
/// let y = NDArray::full([4], Complex32::new(3.0, 0.0))?;
/// let x = LeastSquares::new(&Linop::identity(&[4]), &y)?.penalty(Penalty::l1(1.0)).solve()?;
/// assert!((x.host()?[[0]].re - 2.0).abs() < 1e-3);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct LeastSquares<'a> {
    /// `A`.
    pub(super) operator: Linop<'a>,
    /// `Aᴴ y`, which is all that the solvers need of the data.
    pub(super) back_projection: Array,
    /// The norm of each piece of the back projection.
    pub(super) norms: Vec<f32>,
    /// How the arrays divide into independent problems, such as the slices of a scan.
    pub(super) pieces: Pieces,
    pub(super) penalties: Vec<Penalty<'a>>,
    /// `None` leaves the choice to the penalties.
    pub(super) solver: Option<Solver>,
    pub(super) stop: Stop,
    /// For how many iterations the threshold of a low-rank penalty falls.
    pub(super) warm_up_iterations: usize,
    pub(super) start: Option<Array>,
    /// What the data of each piece are divided by.
    pub(super) scales: Vec<f32>,
    /// What takes the solution from the unknowns, where a penalty has added unknowns of its own.
    pub(super) solution_part: Option<Linop<'static>>,
}

impl<'a> LeastSquares<'a> {
    /// The problem with the `operator` `A` and the `data` `y`, and no penalty so far. It computes `Aᴴ y`, and does not keep the data.
    ///
    /// # Errors
    /// If the data do not have the shape that the operator gives, if either holds NaN or infinity that no mask hides, or if the
    /// adjoint of a [custom](Linop::custom) operator is plainly wrong.
    pub fn new(operator: &Linop<'a>, data: &ArrayRef<Complex32>) -> Result<Self> {
        let problem = Self::of_pieces(operator, operator.adjoint().apply(data)?, Pieces::One)?;
        operator.check_custom_adjoint(data, &problem.back_projection)?;
        Ok(problem)
    }

    /// A problem for each of `pieces`, from the `back_projection` `Aᴴ y`. Several pieces take neither a start nor NESTA, and a custom
    /// penalty only through [`Penalty::of_each_piece`].
    pub(crate) fn of_pieces(operator: &Linop<'a>, back_projection: Array, pieces: Pieces) -> Result<Self> {
        let norms = pieces.norms(&back_projection)?;
        if !norms.iter().all(|norm| norm.is_finite()) {
            return Err(Error::invalid(
                "the data or the operator hold NaN, infinity, or values beyond single precision",
            ));
        }
        Ok(Self {
            operator: operator.clone(),
            back_projection,
            norms,
            pieces,
            penalties: Vec::new(),
            solver: None,
            stop: USUAL_STOP,
            warm_up_iterations: super::warm_up::USUAL_ITERATIONS,
            start: None,
            scales: vec![1.0; pieces.count()],
            solution_part: None,
        })
    }

    /// Adds a term to the objective.
    pub fn penalty(mut self, penalty: Penalty<'a>) -> Self {
        self.penalties.push(penalty);
        self
    }

    /// Chooses the solver. By default it is conjugate gradients if every penalty is `l2`, and otherwise FISTA.
    pub fn solver(self, solver: Solver) -> Self {
        Self { solver: Some(solver), ..self }
    }

    /// Runs exactly this many iterations.
    pub fn iterations(self, count: usize) -> Self {
        self.stop(Stop { tolerance: None, max_iterations: count })
    }

    /// Stops when ten iterations move the solution by less than `tolerance` times its norm, or at `limit` iterations. By default
    /// they are 2e-3 and 200.
    pub fn until(self, tolerance: f32, limit: usize) -> Self {
        self.stop(Stop { tolerance: Some(tolerance), max_iterations: limit })
    }

    /// Sets when the solver ends.
    pub(crate) fn stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Sets for how many iterations the threshold of a low-rank penalty falls, unless that is over two thirds of them all.
    pub(crate) fn warm_up(self, iterations: usize) -> Self {
        Self { warm_up_iterations: iterations, ..self }
    }

    /// Starts from `guess` rather than from zeros.
    pub fn start(self, guess: NDArray<Complex32>) -> Self {
        Self { start: Some(guess), ..self }
    }

    /// Divides the data by `scale` and multiplies the solution back, so that the weights apply to a solution of that size.
    pub fn scale(self, scale: f32) -> Self {
        self.scales(vec![scale])
    }

    /// Sets a [scale](Self::scale) for each piece.
    pub(crate) fn scales(self, scales: Vec<f32>) -> Self {
        Self { scales, ..self }
    }

    /// What the data of the first piece are divided by.
    pub(crate) fn first_scale(&self) -> f32 {
        self.scales[0]
    }

    /// Runs the solver to its end, and returns the solution.
    ///
    /// # Errors
    /// [`Error::Diverged`] if the iteration diverges. It is also an error if a penalty, the start or the scale does not fit the
    /// problem, if conjugate gradients are given a penalty other than `l2`, or if the device or a custom operator or penalty fails.
    pub fn solve(self) -> Result<NDArray<Complex32>> {
        self.solve_with(|_| ControlFlow::Continue(()))
    }

    /// Runs the solver, and tells `callback` of each iteration. If that breaks, the solution so far is returned.
    ///
    /// While a GPU runs [until](Self::until) convergence, the callback hears of the iterations after the tenth in bursts, once it is
    /// sure that they count. The solution so far may then be up to nine iterations further than the one that it broke at.
    ///
    /// # Errors
    /// If the iteration diverges or the settings do not fit the problem, as in [`solve`](Self::solve).
    pub fn solve_with(self, mut callback: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<NDArray<Complex32>> {
        self.try_solve_with(|progress| Ok(callback(progress)))
    }

    /// Runs the solver with a `callback` that is told of each iteration as in [`solve_with`](Self::solve_with), and that may fail.
    ///
    /// # Errors
    /// The callback's own error, such as [`Error::Cancelled`] or one from [`Error::other`], and those of [`solve`](Self::solve).
    pub fn try_solve_with(
        self,
        mut callback: impl FnMut(&Progress) -> Result<ControlFlow<()>>,
    ) -> Result<NDArray<Complex32>> {
        let mut run = self.begin()?;
        while !run.is_finished() {
            run.advance()?;
            run.report(&mut |_, progress| callback(progress))?;
        }
        run.into_solution()
    }

    /// The solver before its first iteration, for a loop of your own. Only NESTA looks at the number of iterations and the
    /// tolerance, to plan its stages.
    ///
    /// # Errors
    /// If a penalty, the start or the scale does not fit the problem, or the solver does not take the penalties.
    pub fn state(self) -> Result<SolverState<'a>> {
        let operator = self.operator.clone();
        let problem = self.restated()?;
        let penalties = problem.penalties.clone();
        Ok(SolverState { stepper: problem.into_stepper()?, operator, penalties })
    }

    /// The solver before its first iteration, as a run that checks for convergence and divergence.
    pub(crate) fn begin(self) -> Result<Run<'a>> {
        let stop = self.stop;
        let has_start = self.start.is_some();
        let stepper = self.restated()?.into_stepper()?;
        let start = if has_start { stepper.x.copy()? } else { Array::zeros_like(&stepper.x)? };
        Run::new(stepper, start, stop)
    }
}
