//! A regularised least-squares problem, and the choice of its solver.

use std::ops::ControlFlow;

use super::monitor::Monitor;
use super::{Array, Penalty, Progress, admm, cg, fista, nesta, primal_dual};
use crate::linop::Linop;
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result};

/// An algorithm. It parses from `cg`, `fista`, `admm` and `nesta`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Solver {
    /// Conjugate gradients on the normal equations, for `l2` penalties only.
    ConjugateGradients,
    /// Accelerated proximal gradients, whose momentum restarts when it points uphill. With several penalties, or one that has an
    /// operator, it takes a primal-dual form.
    Fista,
    /// The alternating direction method of multipliers, with a few steps of conjugate gradients in each iteration. It suits
    /// operators with a wide spread of singular values, such as a NUFFT.
    Admm,
    /// Nesterov's method on smoothed penalties, with the smoothing reduced in stages (Becker, Bobin and Candès, 2011).
    Nesta,
}

impl std::str::FromStr for Solver {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = [Self::ConjugateGradients, Self::Fista, Self::Admm, Self::Nesta]
            .into_iter()
            .find(|solver| solver.to_string() == name);
        known
            .ok_or_else(|| Error::invalid(format!("'{}' is not one of cg, fista, admm and nesta", name.escape_debug())))
    }
}

impl std::fmt::Display for Solver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["cg", "fista", "admm", "nesta"][*self as usize])
    }
}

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
    penalties: Vec<Penalty<'a>>,
    solver: Option<Solver>,
    limit: usize,
    tolerance: Option<f32>,
    start: Option<Array>,
    scale: f32,
}

/// `½ xᴴ N x − Re bᴴ x` plus the penalties that are not quadratic.
pub(super) struct Objective<'a> {
    pub normal: Linop<'a>,
    pub target: Array,
    pub penalties: Vec<Penalty<'a>>,
    pub device: Device,
}

impl<'a> LeastSquares<'a> {
    /// For the `operator` `A` and the `data` `y`, which it does not keep. NaN or infinity in either is an error, and so is a
    /// [custom](Linop::custom) operator whose adjoint is plainly wrong.
    pub fn new(operator: &Linop<'a>, data: &ArrayRef<Complex32>) -> Result<Self> {
        let back_projection = operator.adjoint().apply(data)?;
        if !back_projection.norm().item()?.is_finite() {
            return Err(Error::invalid(
                "the data or the operator hold NaN, infinity, or values beyond single precision",
            ));
        }
        operator.check_custom_adjoint(data, &back_projection)?;
        let operator = operator.clone();
        Ok(Self {
            operator,
            back_projection,
            penalties: Vec::new(),
            solver: None,
            limit: 200,
            tolerance: Some(2e-3),
            start: None,
            scale: 1.0,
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
        Self { limit: count, tolerance: None, ..self }
    }

    /// Stops when ten iterations move the solution by less than `tolerance` times its norm, or at `limit` iterations. By default
    /// they are 2e-3 and 200.
    pub fn until(self, tolerance: f32, limit: usize) -> Self {
        Self { limit, tolerance: Some(tolerance), ..self }
    }

    /// Starts from `guess` rather than from zeros.
    pub fn start(self, guess: NDArray<Complex32>) -> Self {
        Self { start: Some(guess), ..self }
    }

    /// Divides the data by `scale` and multiplies the solution back, so that the weights apply to a solution of that size.
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    /// The solution. It is an error if the iteration diverges.
    pub fn solve(self) -> Result<NDArray<Complex32>> {
        self.solve_with(|_| ControlFlow::Continue(()))
    }

    /// The same, with `callback` told of each iteration. If it breaks, the solution so far is returned.
    pub fn solve_with(self, mut callback: impl FnMut(&Progress) -> ControlFlow<()>) -> Result<NDArray<Complex32>> {
        self.run(&mut callback)
    }

    fn run(self, callback: super::monitor::Callback) -> Result<Array> {
        let Self { operator, back_projection: mut target, penalties, solver, limit, tolerance, start, mut scale } =
            self;
        let (shape, device) = (target.shape().to_vec(), target.device().unwrap_or_else(Device::cpu));
        penalties.iter().try_for_each(|penalty| penalty.check(&shape))?;
        if !(scale > 0.0 && scale.is_finite()) {
            return Err(Error::invalid(format!("the scale must be above 0, not {scale}")));
        }
        let (quadratic, penalties): (Vec<_>, Vec<_>) =
            penalties.into_iter().filter(|penalty| penalty.weight > 0.0).partition(Penalty::is_quadratic);
        let solver = match solver {
            None if penalties.is_empty() => Solver::ConjugateGradients,
            Some(Solver::ConjugateGradients) if !penalties.is_empty() => {
                return Err(Error::invalid("conjugate gradients take only l2 penalties; use fista, admm or nesta"));
            }
            chosen => chosen.unwrap_or(Solver::Fista),
        };
        // Such a problem is linear, so any scale gives the same result, and this one keeps the squares in range.
        if penalties.is_empty() {
            scale = Some(target.norm().item()?).filter(|norm| norm.is_normal()).unwrap_or(1.0);
        }
        target.update(|target| target / scale)?;
        let mut x = NDArray::zeros_like(&target)?;
        match start {
            Some(guess) if guess.shape() != shape => {
                return Err(Error::shape_mismatch("the solution and its start", &shape, guess.shape()));
            }
            Some(guess) if !guess.norm().item()?.is_finite() => {
                return Err(Error::invalid("the start holds NaN or infinity"));
            }
            Some(guess) => x.assign(&guess / scale)?,
            None => {}
        }
        let mut normal = operator.normal()?;
        let needs_step = matches!(solver, Solver::Fista | Solver::Nesta);
        let mut curvature = if needs_step { operator.squared_norm(|| Ok(normal.clone()), &device)? } else { 0.0 };
        drop(operator);
        for penalty in quadratic {
            let own = penalty.operator_on(&shape);
            normal = (normal + penalty.weight * own.normal()?)?;
            curvature += if needs_step { penalty.weight * own.squared_norm(|| own.normal(), &device)? } else { 0.0 };
        }
        if limit > 0 && !x.is_empty() {
            let mut monitor = Monitor::new(&x, limit, tolerance, callback)?;
            monitor.is_jittery = penalties.iter().any(Penalty::is_random);
            let (objective, curvature) =
                (Objective { normal, target, penalties, device }, if curvature > 0.0 { curvature } else { 1.0 });
            match solver {
                Solver::ConjugateGradients => cg::solve(&objective, &mut x, &mut monitor),
                Solver::Fista if matches!(objective.penalties[..], [] | [Penalty { operator: None, .. }]) => {
                    fista::solve(&objective, curvature, &mut x, &mut monitor)
                }
                Solver::Fista => primal_dual::solve(&objective, curvature, &mut x, &mut monitor),
                Solver::Admm => admm::solve(&objective, &mut x, &mut monitor),
                Solver::Nesta => nesta::solve(&objective, curvature, &mut x, &mut monitor),
            }?;
        }
        x.update(|x| x * scale)?;
        Ok(x)
    }
}
