//! A regularised least-squares problem, and the choice of its solver.

use std::ops::ControlFlow;

use super::admm::{self, Admm};
use super::algorithm::Algorithm;
use super::cg::ConjugateGradients;
use super::fista::Fista;
use super::nesta::Nesta;
use super::objective::Objective;
use super::primal_dual::PrimalDual;
use super::state::Iteration;
use super::{Array, Penalty, Progress, Run, Solver, SolverState, Stop};
use crate::linop::{Linop, Pieces};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result};

/// The reciprocal of a greater scale would lose digits.
const GREATEST_SCALE: f32 = 1e37;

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
    operator: Linop<'a>,
    /// `Aᴴ y`.
    back_projection: Array,
    /// Its norm in each piece.
    norms: Vec<f32>,
    pieces: Pieces,
    penalties: Vec<Penalty<'a>>,
    solver: Option<Solver>,
    stop: Stop,
    start: Option<Array>,
    /// One for each piece.
    scales: Vec<f32>,
}

impl<'a> LeastSquares<'a> {
    /// For the `operator` `A` and the `data` `y`, which it does not keep. NaN or infinity in either is an error, and so is a
    /// [custom](Linop::custom) operator whose adjoint is plainly wrong.
    pub fn new(operator: &Linop<'a>, data: &ArrayRef<Complex32>) -> Result<Self> {
        let problem = Self::of_pieces(operator, operator.adjoint().apply(data)?, Pieces::One)?;
        operator.check_custom_adjoint(data, &problem.back_projection)?;
        Ok(problem)
    }

    /// A problem for each of `pieces`, from `Aᴴ y`. Several take neither a start nor NESTA, and a custom penalty only through
    /// [`Penalty::of_each_piece`].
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
            stop: Stop { tolerance: Some(2e-3), max_iterations: 200 },
            start: None,
            scales: vec![1.0; pieces.count()],
        })
    }

    /// Adds a term to the objective.
    pub fn penalty(mut self, penalty: Penalty<'a>) -> Self {
        self.penalties.push(penalty);
        self
    }

    /// By default it is conjugate gradients if every penalty is `l2`, and otherwise FISTA.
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

    pub(crate) fn stop(self, stop: Stop) -> Self {
        Self { stop, ..self }
    }

    /// Starts from `guess` rather than from zeros.
    pub fn start(self, guess: NDArray<Complex32>) -> Self {
        Self { start: Some(guess), ..self }
    }

    /// Divides the data by `scale` and multiplies the solution back, so that the weights apply to a solution of that size.
    pub fn scale(self, scale: f32) -> Self {
        self.scales(vec![scale])
    }

    /// A scale for each piece.
    pub(crate) fn scales(self, scales: Vec<f32>) -> Self {
        Self { scales, ..self }
    }

    /// What the data of the first piece are divided by.
    pub(crate) fn first_scale(&self) -> f32 {
        self.scales[0]
    }

    /// The solution. It is an error if the iteration diverges.
    pub fn solve(self) -> Result<NDArray<Complex32>> {
        self.solve_with(|_| ControlFlow::Continue(()))
    }

    /// The solution, with `callback` told of each iteration. If it breaks, the solution so far is returned.
    ///
    /// While a GPU runs [until](Self::until) convergence, the callback hears of the iterations after the tenth in bursts, once it is
    /// sure that they count. The solution so far may then be up to nine iterations further than the one that it broke at.
    pub fn solve_with(self, mut callback: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<NDArray<Complex32>> {
        self.try_solve_with(|progress| Ok(callback(progress)))
    }

    /// The solution, with a `callback` that is told of each iteration as in [`solve_with`](Self::solve_with), and that may fail.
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
        let penalties = self.penalties.clone();
        Ok(SolverState { iteration: self.into_iteration()?, operator, penalties })
    }

    pub(crate) fn begin(self) -> Result<Run<'a>> {
        let stop = self.stop;
        let has_start = self.start.is_some();
        let iteration = self.into_iteration()?;
        let start = if has_start { iteration.x.copy()? } else { Array::zeros_like(&iteration.x)? };
        Run::new(iteration, start, stop)
    }

    fn check(&self) -> Result<()> {
        let shape = self.back_projection.shape();
        for penalty in &self.penalties {
            penalty.check(shape)?;
        }
        if let Some(scale) = self.scales.iter().find(|&&scale| !(scale > 0.0 && scale.is_finite())) {
            return Err(Error::invalid(format!("the scale must be above 0, not {scale}")));
        }
        match &self.start {
            Some(guess) if guess.shape() != shape => {
                Err(Error::shape_mismatch("the solution and its start", shape, guess.shape()))
            }
            Some(guess) if !guess.norm().item()?.is_finite() => Err(Error::invalid("the start holds NaN or infinity")),
            _ => Ok(()),
        }
    }

    fn is_linear(&self) -> bool {
        self.penalties.iter().all(Penalty::is_quadratic)
    }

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

    fn into_iteration(mut self) -> Result<Iteration<'a>> {
        self.check()?;
        self.penalties.retain(|penalty| penalty.weight > 0.0);
        let solver = self.chosen_solver()?;
        // Any scale gives a linear problem the same result, and this one keeps the squares in range.
        if self.is_linear() {
            let usable = |&norm: &f32| if norm.is_normal() { norm.min(GREATEST_SCALE) } else { 1.0 };
            self.scales = self.norms.iter().map(usable).collect();
        }
        let stop = self.stop;
        let mut units = self.scales.clone();
        let start = self.start.take();
        let mut x = Array::zeros_like(&self.back_projection)?;
        if let Some(guess) = &start {
            x.assign(guess / units[0])?;
        }

        let needs_step_length = matches!(solver, Solver::Fista | Solver::Nesta);
        let (mut objective, curvatures) = self.into_objective(needs_step_length)?;
        let algorithm: Box<dyn Algorithm + 'a> = match solver {
            Solver::ConjugateGradients => {
                Box::new(ConjugateGradients::for_objective(&objective, start.is_some().then_some(&x))?)
            }
            Solver::Fista => {
                let curvature = objective.equalise(&curvatures)?;
                match objective.penalties[..] {
                    [] | [Penalty { operator: None, .. }] => Box::new(Fista::new(&objective, curvature)?),
                    _ => Box::new(PrimalDual::new(&objective, curvature, &x)?),
                }
            }
            Solver::Admm => {
                let coupling = objective.equalise(&admm::couplings(&objective)?)?;
                Box::new(Admm::new(&objective, coupling, &x)?)
            }
            Solver::Nesta => {
                let curvature = objective.equalise(&curvatures)?;
                Box::new(Nesta::new(&objective, curvature, stop)?)
            }
        };

        if let Some(gains) = &objective.gains {
            for (unit, gain) in units.iter_mut().zip(gains.to_vec()?) {
                *unit *= gain;
            }
        }
        Ok(Iteration { objective, algorithm, x, units, done: 0 })
    }

    /// The objective, and each piece's greatest curvature if it `needs_step_length`.
    fn into_objective(self, needs_step_length: bool) -> Result<(Objective<'a>, Vec<f32>)> {
        let Self { operator, back_projection: mut target, pieces, penalties, scales, .. } = self;
        let device = target.device().unwrap_or_else(Device::cpu);
        pieces.multiply(&mut target, scales.into_iter().map(f32::recip).collect())?;

        let mut normal = operator.normal()?;
        let mut curvatures = Vec::new();
        if needs_step_length {
            curvatures = operator.squared_norms(|| Ok(normal.clone()), pieces, &device)?;
        }

        let (quadratic, penalties): (Vec<_>, Vec<_>) = penalties.into_iter().partition(Penalty::is_quadratic);
        let mut ridge = 0.0;
        for penalty in quadratic {
            let mut curvature = penalty.weight;
            if let Some(own) = &penalty.operator {
                normal = (normal + penalty.weight * own.normal()?)?;
                if needs_step_length {
                    curvature *= own.squared_norm(&device)?;
                }
            } else {
                ridge += penalty.weight;
            }
            for total in &mut curvatures {
                *total += curvature;
            }
        }
        Ok((Objective { normal, ridge, gains: None, target, penalties, pieces, device }, curvatures))
    }
}
