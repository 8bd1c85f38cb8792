//! Regularisers, by their proximal maps.

use std::sync::Arc;

use super::Array;
use crate::linop::Linop;
use crate::ops::{Axes, Shrinkage, Wavelet};
use crate::{ArrayRef, Complex32, Error, Result};

/// A term `λ R(G x)` of the objective, where `G` is the identity unless it is [given](Self::of).
#[derive(Clone)]
#[must_use]
pub struct Penalty<'a> {
    pub(super) weight: f32,
    pub(super) operator: Option<Linop<'a>>,
    function: Function<'a>,
}

#[derive(Clone)]
enum Function<'a> {
    L2,
    /// With the axis, if any, over which elements shrink together.
    L1(Option<usize>),
    /// With the seed of its shifts.
    Wavelet(Wavelet, Option<u64>),
    Custom(Arc<ProximalMap<'a>>),
}

type ProximalMap<'a> = dyn Fn(&mut ArrayRef<Complex32>, f32) -> Result<()> + Send + Sync + 'a;

impl<'a> Penalty<'a> {
    fn new(weight: f32, function: Function<'a>) -> Self {
        Self { weight, operator: None, function }
    }

    /// `λ ½‖x‖²`.
    pub fn l2(weight: f32) -> Self {
        Self::new(weight, Function::L2)
    }

    /// `λ ‖x‖₁`.
    pub fn l1(weight: f32) -> Self {
        Self::new(weight, Function::L1(None))
    }

    /// `λ ‖W x‖₁`.
    pub fn wavelet(weight: f32, wavelet: Wavelet) -> Self {
        Self::new(weight, Function::Wavelet(wavelet, None))
    }

    /// The same with cycle spinning: each iteration first shifts the image by a random amount, which hides the wavelet's grid.
    /// The shifts follow from `seed` alone. The solver then stops when the image slows no further, as it never comes to rest.
    pub fn spinning_wavelet(weight: f32, wavelet: Wavelet, seed: u64) -> Self {
        Self::new(weight, Function::Wavelet(wavelet, Some(seed)))
    }

    /// The isotropic total variation over `axes` of arrays of `shape`: `λ Σ √(Σ_d |x[i] − x[i − e_d]|²)`, wrapping around.
    pub fn total_variation(weight: f32, shape: &[usize], axes: &[usize]) -> Result<Self> {
        Self::new(weight, Function::L1((axes.len() > 1).then_some(0))).of(&Linop::differences(shape, axes)?)
    }

    /// A convex `R` of your own. `proximal_map(v, t)` replaces `v` with the `x` that minimises `½‖x − v‖² + t R(x)`.
    ///
    /// ```
    /// let non_negative = larmor::solve::Penalty::custom(1.0, |v, _| v.update(|v| v.real().maximum(0.0).cast()));
    /// ```
    pub fn custom(
        weight: f32,
        proximal_map: impl Fn(&mut ArrayRef<Complex32>, f32) -> Result<()> + Send + Sync + 'a,
    ) -> Self {
        Self::new(weight, Function::Custom(Arc::new(proximal_map)))
    }

    /// The same penalty on the result of `operator`.
    pub fn of(self, operator: &Linop<'a>) -> Result<Self> {
        Ok(Self { operator: Some(self.operator.map_or(Ok(operator.clone()), |own| own * operator)?), ..self })
    }

    /// Applies the proximal map of `step λ R`, without the operator, for a loop of your own. `iteration` picks the shifts.
    pub fn shrink(&self, v: &mut ArrayRef<Complex32>, step: f32, iteration: usize) -> Result<()> {
        let threshold = step * self.weight;
        match &self.function {
            Function::L2 => v.update(|v| v * (1.0 + threshold).recip()),
            Function::L1(None) => v.update(|v| v.soft_threshold(threshold)),
            Function::L1(Some(axis)) => v.update(|v| {
                v * (1.0 - threshold / v.rss(Axes::keep(&[*axis])).maximum(threshold.max(f32::MIN_POSITIVE)))
            }),
            Function::Wavelet(wavelet, seed) => {
                let shifts = seed.map(|seed| shifts(v.shape(), seed, iteration)).unwrap_or_default();
                wavelet.shrink(v, &Shrinkage { shifts: &shifts, threshold })
            }
            Function::Custom(proximal_map) => proximal_map(v, threshold),
        }
    }

    /// Moves `dual` by `step` along `slope`, which is spoilt, and applies the proximal map of the penalty's conjugate.
    pub(super) fn ascend(&self, dual: &mut Array, slope: &mut Array, step: f32, iteration: usize) -> Result<()> {
        let radius = self.weight.max(f32::MIN_POSITIVE);
        match self.function {
            Function::L1(None) => dual.update(|dual| {
                let moved = dual + &*slope * step;
                &moved * (radius / moved.abs().maximum(radius))
            }),
            Function::L1(Some(axis)) => {
                slope.update(|slope| &*dual + slope * step)?;
                dual.assign(&*slope * (radius / slope.rss(Axes::keep(&[axis])).maximum(radius)))
            }
            _ => {
                dual.update(|dual| dual + &*slope * step)?;
                slope.assign(&*dual * step.recip())?;
                self.shrink(slope, step.recip(), iteration)?;
                dual.update(|dual| dual - &*slope * step)
            }
        }
    }

    /// `λ R(G x)`.
    pub(super) fn value(&self, x: &Array) -> Result<f64> {
        let mut transformed = self.operator_on(x.shape()).apply(x)?;
        let unweighted = match &self.function {
            Function::L2 => 0.5 * f64::from(transformed.norm().item()?).powi(2),
            Function::L1(None) => transformed.norm_l1().item()?.into(),
            Function::L1(Some(axis)) => transformed.rss(&[*axis]).sum(..).item()?.into(),
            Function::Wavelet(wavelet, _) => {
                wavelet.forward_in_place(&mut transformed)?;
                transformed.norm_l1().item()?.into()
            }
            Function::Custom(_) => {
                return Err(Error::invalid("a custom penalty has only its proximal map, so its value is not known"));
            }
        };
        Ok(f64::from(self.weight) * unweighted)
    }

    pub(super) fn is_quadratic(&self) -> bool {
        matches!(self.function, Function::L2)
    }

    pub(super) fn is_random(&self) -> bool {
        matches!(self.function, Function::Wavelet(_, Some(_)))
    }

    pub(super) fn operator_on(&self, shape: &[usize]) -> Linop<'a> {
        self.operator.clone().unwrap_or_else(|| Linop::identity(shape))
    }

    pub(super) fn check(&self, shape: &[usize]) -> Result<()> {
        if !(0.0..f32::INFINITY).contains(&self.weight) {
            return Err(Error::invalid(format!("a penalty's weight must be 0 or more, not {}", self.weight)));
        }
        match self.operator.as_ref().filter(|operator| operator.input_shape() != shape) {
            Some(operator) => {
                Err(Error::shape_mismatch("the solution and a penalty's operator", shape, operator.input_shape()))
            }
            None => Ok(()),
        }
    }
}

/// One for each axis. Their lowest bits place the finest grid, which matters most, so those run through every combination in turn.
fn shifts(shape: &[usize], seed: u64, iteration: usize) -> Vec<usize> {
    let mut random = fastrand::Rng::with_seed(seed ^ (iteration as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    // The last axes first, as those are usually space. Axes of length 1 draw nothing, so that they do not change the sequence.
    let (mut shifts, mut bits) = (vec![0; shape.len()], iteration);
    for axis in (0..shape.len()).rev().filter(|&axis| shape[axis] > 1) {
        shifts[axis] = 2 * (random.u32(..) as usize % (shape[axis] / 2)) + bits % 2;
        bits /= 2;
    }
    shifts
}

impl std::fmt::Debug for Penalty<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match self.function {
            Function::L2 => "l2",
            Function::L1(_) => "l1",
            Function::Wavelet(..) => "wavelet",
            Function::Custom(_) => "custom",
        };
        write!(
            f,
            "{} {name}({})",
            self.weight,
            self.operator.as_ref().map_or("x".into(), |operator| format!("{operator} * x"))
        )
    }
}
