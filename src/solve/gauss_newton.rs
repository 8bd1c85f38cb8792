//! The iteratively regularised Gauss-Newton method (Bakushinsky, Computational Mathematics and Mathematical Physics, 1992).
//!
//! Each Newton step replaces the model by its derivative, and solves that linear problem by conjugate gradients. A Tikhonov term keeps
//! the early steps short, and its weight falls from step to step.

use std::ops::ControlFlow;

use super::cg::ConjugateGradients;
use super::{Array, Progress};
use crate::linop::{Linop, NonlinearOperator, Pieces};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result};

/// The problem of fitting a non-linear model `f` to data `y`, with the settings of the iteratively regularised Gauss-Newton method.
///
/// Step `n` minimises `‖A f(x) − y‖² + αₙ ‖x − r‖²`, with `f` replaced by its derivative at the last point. `A` is a linear
/// [encoding](Self::encoding) and `r` the [reference](Self::reference). The default [weights](Self::weights) `αₙ` suit data and
/// unknowns that are scaled to about 1.
///
/// ```
/// use larmor::linop::{Linop, NonlinearOperator};
/// use larmor::solve::GaussNewton;
/// use larmor::{ArrayRef, Complex32, NDArray, Result};
///
/// struct Square;
///
/// impl NonlinearOperator for Square {
///     fn value(&self, x: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
///         (x * x).eval()
///     }
///
///     fn derivative<'a>(&'a self, x: &'a ArrayRef<Complex32>) -> Result<Linop<'a>> {
///         Linop::diagonal(x.shape(), (x * 2.0).eval()?)
///     }
/// }
///
/// let data = NDArray::full([1], Complex32::new(3.0, 4.0))?;
/// let root = GaussNewton::new(&Square, &data, NDArray::full([1], Complex32::ONE)?).solve()?;
/// assert!((root.host()?[[0]] - Complex32::new(2.0, 1.0)).norm() < 1e-3);
/// # Ok::<(), larmor::Error>(())
/// ```
#[must_use]
pub struct GaussNewton<'a> {
    model: &'a dyn NonlinearOperator,
    data: &'a ArrayRef<Complex32>,
    encoding: Linop<'a>,
    start: Array,
    /// `None` stands for the start.
    reference: Option<Array>,
    first_weight: f32,
    /// What the weight is multiplied by after each step.
    reduction: f32,
    steps: usize,
    inner_iterations: usize,
}

/// What every Newton step needs, and none changes.
struct Equations<'a> {
    model: &'a dyn NonlinearOperator,
    /// `Aᴴ A`.
    normal: Linop<'a>,
    /// `Aᴴ y`.
    back_projection: Array,
    reference: Array,
    inner_iterations: usize,
    device: Device,
}

impl<'a> GaussNewton<'a> {
    /// The problem of fitting `model` to `data`, from the point `start`. It is solved on the device that the data are on.
    pub fn new(model: &'a dyn NonlinearOperator, data: &'a ArrayRef<Complex32>, start: NDArray<Complex32>) -> Self {
        Self {
            model,
            data,
            encoding: Linop::identity(data.shape()),
            start,
            reference: None,
            first_weight: 1.0,
            reduction: 0.5,
            steps: 12,
            inner_iterations: 20,
        }
    }

    /// Puts a linear operator between the model's value and the data, such as a mask and an FFT, or a NUFFT. The steps apply only its
    /// [normal form](Linop::normal), which is found once.
    pub fn encoding(self, encoding: &Linop<'a>) -> Self {
        Self { encoding: encoding.clone(), ..self }
    }

    /// Sets the point that the Tikhonov term pulls towards. By default it is the start.
    pub fn reference(self, reference: NDArray<Complex32>) -> Self {
        Self { reference: Some(reference), ..self }
    }

    /// Sets the Tikhonov weight of the `first` step, and the `reduction` that it is multiplied by after each. By default they are 1
    /// and 0.5.
    pub fn weights(self, first: f32, reduction: f32) -> Self {
        Self { first_weight: first, reduction, ..self }
    }

    /// Sets the number of Newton steps, which is 12 by default. Each further one fits the data more closely, and their noise too.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Sets the iterations of conjugate gradients in each Newton step, which are 20 by default.
    pub fn inner_iterations(self, inner_iterations: usize) -> Self {
        Self { inner_iterations, ..self }
    }

    /// Takes all the Newton steps, and returns the last point.
    ///
    /// # Errors
    /// [`Error::Diverged`] if that point is not finite. It is also an error if the shapes do not fit, a weight is out of range, the
    /// data hold NaN or infinity, the derivative's adjoint is plainly wrong, or the device or the model fails.
    pub fn solve(self) -> Result<NDArray<Complex32>> {
        self.try_solve_with(|_| Ok(ControlFlow::Continue(())))
    }

    /// Takes the Newton steps, and tells `callback` of each. If that breaks, the point so far is returned.
    ///
    /// # Errors
    /// The callback's own error, and those of [`solve`](Self::solve).
    pub fn try_solve_with(
        self,
        mut callback: impl FnMut(&Progress) -> Result<ControlFlow<()>>,
    ) -> Result<NDArray<Complex32>> {
        self.run(&mut callback)
    }

    fn run(self, callback: &mut dyn FnMut(&Progress) -> Result<ControlFlow<()>>) -> Result<Array> {
        self.check()?;
        let equations = self.equations()?;
        let mut x = self.start.on(&equations.device);
        equations.check_adjoint(&x)?;

        let mut weight = self.first_weight;
        let mut done = 0;
        while done < self.steps {
            let change = equations.newton_step(&x, weight)?;
            x.update(|x| x + &change)?;
            weight *= self.reduction;
            done += 1;
            if callback(&Progress { iteration: done, limit: self.steps, change: None })?.is_break() {
                break;
            }
        }

        if !x.norm().item()?.is_finite() {
            return Err(Error::Diverged { iteration: done });
        }
        Ok(x)
    }

    /// Checks that the weights are in range, and that the reference fits the start.
    fn check(&self) -> Result<()> {
        let Self { first_weight, reduction, .. } = *self;
        if !(0.0..f32::INFINITY).contains(&first_weight) || !(0.0..=1.0).contains(&reduction) {
            return Err(Error::invalid(format!(
                "Gauss-Newton needs a weight of 0 or more and a reduction from 0 to 1, not {first_weight} and {reduction}"
            )));
        }
        if let Some(reference) = &self.reference
            && reference.shape() != self.start.shape()
        {
            return Err(Error::shape_mismatch("the start and the reference", self.start.shape(), reference.shape()));
        }
        Ok(())
    }

    /// Takes the data back through the encoding, and finds its normal form.
    fn equations(&self) -> Result<Equations<'a>> {
        let back_projection = self.encoding.adjoint().apply(self.data)?;
        if !back_projection.norm().item()?.is_finite() {
            return Err(Error::invalid("the data hold NaN, infinity, or values beyond single precision"));
        }
        self.encoding.check_custom_adjoint(self.data, &back_projection)?;

        let device = back_projection.device().or(self.start.device()).unwrap_or_else(Device::cpu);
        Ok(Equations {
            model: self.model,
            normal: self.encoding.normal()?,
            back_projection,
            reference: self.reference.as_ref().unwrap_or(&self.start).copy()?.on(&device),
            inner_iterations: self.inner_iterations,
            device,
        })
    }
}

impl Equations<'_> {
    /// Refuses a model whose derivative at `x` has a plainly wrong adjoint.
    fn check_adjoint(&self, x: &Array) -> Result<()> {
        let derivative = self.model.derivative(x)?;
        let gradient = derivative.adjoint().apply(&self.back_projection)?;
        derivative.check_custom_adjoint(&self.back_projection, &gradient)
    }

    /// The change of `x` that solves the linearised problem with the Tikhonov `weight`.
    fn newton_step(&self, x: &Array, weight: f32) -> Result<Array> {
        let mut residual = self.normal.apply(&self.model.value(x)?)?;
        residual.update(|predicted| &self.back_projection - predicted)?;

        let derivative = self.model.derivative(x)?;
        let mut right_side = derivative.adjoint().apply(&residual)?;
        right_side.update(|gradient| gradient + (&self.reference - x) * weight)?;

        let hessian = (derivative.adjoint() * &self.normal * &derivative)?;
        let mut solver = ConjugateGradients::new(hessian, weight, &right_side, Pieces::One, &self.device)?;
        solver.restart(&right_side, None)?;
        let mut change = Array::zeros_like(&right_side)?;
        for _ in 0..self.inner_iterations {
            solver.plan_step(None)?;
            solver.take_step(&mut change)?;
        }
        Ok(change)
    }
}

impl std::fmt::Debug for GaussNewton<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} Gauss-Newton steps for unknowns of shape {:?}", self.steps, self.start.shape())
    }
}
