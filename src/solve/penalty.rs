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
    OfEachPiece(OfEachPiece<'a>),
}

/// A user's function, which is given the array, the threshold and the iteration.
type ProximalMap<'a> = dyn Fn(&mut ArrayRef<Complex32>, f32, usize) -> Result<()> + Send + Sync + 'a;

/// A penalty for each of the pieces that lie side by side along `axis`.
#[derive(Clone)]
struct OfEachPiece<'a> {
    penalties: Vec<Penalty<'a>>,
    axis: usize,
    /// What each piece of the iterate is multiplied by to give that piece's solution.
    gains: Vec<f32>,
}

impl OfEachPiece<'_> {
    /// Each penalty sees its piece as it would if that were solved alone, since it need not be a norm.
    fn shrink(&self, v: &mut ArrayRef<Complex32>, step: f32, iteration: usize) -> Result<()> {
        for (number, (penalty, &gain)) in self.penalties.iter().zip(&self.gains).enumerate() {
            let mut piece = v.view_mut().slice(self.axis, number..number + 1)?;
            piece.update(|piece| piece * gain)?;
            penalty.shrink(&mut piece, step * gain, iteration)?;
            piece.update(|piece| piece * gain.recip())?;
        }
        Ok(())
    }
}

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
        Self::new(weight, Function::Custom(Arc::new(move |v, threshold, _| proximal_map(v, threshold))))
    }

    /// A [custom](Self::custom) penalty whose proximal map may change what it has captured, and is also told how many iterations are
    /// done. That serves for a threshold that falls as the solver goes on, for reweighting, or for a denoiser with buffers of its own.
    ///
    /// A solver with several penalties may call the map more than once in an iteration. Clones of the penalty share its state, and
    /// it is an error if two solvers use that at the same moment.
    ///
    /// ```
    /// use larmor::solve::{LeastSquares, Penalty};
    /// use larmor::{Complex32, NDArray, linop::Linop};
    /// let mut calls = 0;
    /// let falling = Penalty::stateful(1.0, |v, threshold, iteration| {
    ///     calls += 1;
    ///     v.update(|v| v.soft_threshold(threshold / (1 + iteration) as f32))
    /// });
    /// let data = NDArray::full([4], Complex32::ONE)?;
    /// let x = LeastSquares::new(&Linop::identity(&[4]), &data)?.penalty(falling).iterations(4).solve()?;
    /// assert!((x.host()?[[0]].re - 0.75).abs() < 1e-6);
    /// assert_eq!(calls, 4);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn stateful(
        weight: f32,
        proximal_map: impl FnMut(&mut ArrayRef<Complex32>, f32, usize) -> Result<()> + Send + 'a,
    ) -> Self {
        let state = parking_lot::Mutex::new(proximal_map);
        // Waiting for the lock could be for ever, since a thread that holds it may take up another solver's work meanwhile.
        let locked_map = move |v: &mut ArrayRef<Complex32>, threshold, iteration| match state.try_lock() {
            Some(mut proximal_map) => proximal_map(v, threshold, iteration),
            None => Err(Error::invalid("two solvers use one stateful penalty at once; make one for each")),
        };
        Self::new(weight, Function::Custom(Arc::new(locked_map)))
    }

    /// One penalty for pieces that lie along `axis`, of each one's own. They must all [suit a batch](Self::suits_a_batch).
    pub(crate) fn of_each_piece(mut penalties: Vec<Self>, axis: usize) -> Self {
        if penalties.len() == 1 {
            return penalties.remove(0);
        }
        let gains = vec![1.0; penalties.len()];
        Self::new(1.0, Function::OfEachPiece(OfEachPiece { penalties, axis, gains }))
    }

    /// Whether a solver has no use for more than its proximal map, which can be applied to one piece of several.
    pub(crate) fn suits_a_batch(&self) -> bool {
        self.operator.is_none() && !self.is_quadratic() && self.weight > 0.0 && self.weight.is_finite()
    }

    /// Takes note of what each piece of the iterate is multiplied by to give its solution. To a norm that makes no difference.
    pub(super) fn set_gains(&mut self, gains: &[f32]) {
        if let Function::OfEachPiece(of_each) = &mut self.function {
            of_each.gains = gains.to_vec();
        }
    }

    /// How many elements it acts on for each element of a solution of `shape`, which is 0 if a solver keeps no arrays for it.
    pub(crate) fn components(&self, shape: &[usize]) -> f64 {
        let elements = |shape: &[usize]| shape.iter().map(|&len| len as f64).product::<f64>();
        match &self.operator {
            _ if self.is_quadratic() => 0.0,
            Some(operator) => elements(operator.output_shape()) / elements(shape),
            None => 1.0,
        }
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
            Function::Custom(proximal_map) => proximal_map(v, threshold, iteration),
            Function::OfEachPiece(of_each) => of_each.shrink(v, threshold, iteration),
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
            Function::Custom(_) | Function::OfEachPiece(_) => {
                return Err(Error::invalid("a custom penalty has only its proximal map, so its value is not known"));
            }
        };
        Ok(f64::from(self.weight) * unweighted)
    }

    pub(crate) fn is_quadratic(&self) -> bool {
        matches!(self.function, Function::L2)
    }

    pub(super) fn is_random(&self) -> bool {
        match &self.function {
            Function::Wavelet(_, seed) => seed.is_some(),
            Function::OfEachPiece(of_each) => of_each.penalties.iter().any(Self::is_random),
            _ => false,
        }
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
            Function::Custom(_) | Function::OfEachPiece(_) => "custom",
        };
        write!(
            f,
            "{} {name}({})",
            self.weight,
            self.operator.as_ref().map_or("x".into(), |operator| format!("{operator} * x"))
        )
    }
}
