//! The regularisers that a problem can have, and what a solver asks about them. Their proximal maps are in `proximal.rs`.

use std::sync::Arc;

use super::components_of_generalised_variation;
use super::warm_up::WarmUp;
use crate::linop::Linop;
use crate::ops::{LowRank, Wavelet};
use crate::{ArrayRef, Complex32, Error, Result};

/// A term `λ R(G x)` of the objective, where `G` is the identity unless it is [given](Self::of).
#[derive(Clone)]
#[must_use]
pub struct Penalty<'a> {
    /// `λ`.
    pub(super) weight: f32,
    /// `G`, or `None` for the identity.
    pub(super) operator: Option<Linop<'a>>,
    /// `R`.
    pub(super) function: Function<'a>,
}

/// The function `R` of a penalty.
#[derive(Clone)]
pub(super) enum Function<'a> {
    L2,
    L1,
    /// The sum of the Euclidean norms along `axis`, so that the elements along it shrink together.
    GroupL1 {
        axis: usize,
    },
    /// The `l1` norm of wavelet coefficients, with cycle spinning if there is a seed for its shifts.
    Wavelet {
        wavelet: Wavelet,
        spinning_seed: Option<u64>,
    },
    /// The sum of the singular values of all blocks, which are shifted if there is a seed for that.
    LowRank {
        blocks: LowRank,
        spinning_seed: Option<u64>,
        warm_up: WarmUp,
    },
    /// Total generalised variation over `axes` of arrays of `shape`, which no solver sees: see `generalised_variation.rs`.
    GeneralisedVariation {
        shape: Vec<usize>,
        axes: Vec<usize>,
    },
    Custom(Arc<ProximalMap<'a>>),
    PerPiece(PerPiece<'a>),
}

/// A user's proximal map, which is given the array, the threshold and the iteration.
type ProximalMap<'a> = dyn Fn(&mut ArrayRef<Complex32>, f32, usize) -> Result<()> + Send + Sync + 'a;

/// A penalty for each of the pieces, such as slices, that lie side by side along `axis`.
#[derive(Clone)]
pub(super) struct PerPiece<'a> {
    pub penalties: Vec<Penalty<'a>>,
    pub axis: usize,
    /// What each piece of the iterate is multiplied by to give that piece's solution.
    pub gains: Vec<f32>,
}

impl<'a> Penalty<'a> {
    pub(super) fn new(weight: f32, function: Function<'a>) -> Self {
        Self { weight, operator: None, function }
    }

    /// Tikhonov regularisation, `λ ½‖x‖²`, where `λ` is the `weight`.
    pub fn l2(weight: f32) -> Self {
        Self::new(weight, Function::L2)
    }

    /// Sparsity of the solution itself, `λ ‖x‖₁`, where `λ` is the `weight`.
    pub fn l1(weight: f32) -> Self {
        Self::new(weight, Function::L1)
    }

    /// Sparsity of the solution's wavelet coefficients, `λ ‖W x‖₁`, where `λ` is the `weight`.
    pub fn wavelet(weight: f32, wavelet: Wavelet) -> Self {
        Self::new(weight, Function::Wavelet { wavelet, spinning_seed: None })
    }

    /// A [wavelet](Self::wavelet) penalty with cycle spinning: each iteration first shifts the image by a random amount, which hides
    /// the wavelet's grid.
    ///
    /// The shifts follow from `seed` alone. The solver then stops when the image slows no further, as it never comes to rest.
    pub fn spinning_wavelet(weight: f32, wavelet: Wavelet, seed: u64) -> Self {
        Self::new(weight, Function::Wavelet { wavelet, spinning_seed: Some(seed) })
    }

    /// The isotropic total variation over `axes` of arrays of `shape`: `λ Σ √(Σ_d |x[i] − x[i − e_d]|²)`, wrapping around.
    ///
    /// # Errors
    /// If `axes` is empty, repeats an axis or has one that `shape` lacks, or if `shape` has a length of 0.
    pub fn total_variation(weight: f32, shape: &[usize], axes: &[usize]) -> Result<Self> {
        // The differences along the several axes are stacked on a new first axis.
        let function = if axes.len() > 1 { Function::GroupL1 { axis: 0 } } else { Function::L1 };
        Self::new(weight, function).of(&Linop::differences(shape, axes)?)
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

    /// Applies the penalty to the result of `operator`, so that `R(x)` becomes `R(G x)`.
    ///
    /// # Errors
    /// If the penalty has an operator already, and that does not take the shape that `operator` gives, or if it is
    /// [total generalised variation](Self::total_generalised_variation).
    pub fn of(self, operator: &Linop<'a>) -> Result<Self> {
        if self.has_slopes() {
            return Err(Error::invalid("total generalised variation is of the solution itself, and takes no operator"));
        }
        let combined = match self.operator {
            Some(own) => (own * operator)?,
            None => operator.clone(),
        };
        Ok(Self { operator: Some(combined), ..self })
    }

    /// Joins `penalties`, one for each of the pieces that lie along `axis`, into one penalty on them all. Each must
    /// [suit a batch](Self::suits_a_batch).
    pub(crate) fn of_each_piece(mut penalties: Vec<Self>, axis: usize) -> Self {
        if penalties.len() == 1 {
            return penalties.remove(0);
        }
        let gains = vec![1.0; penalties.len()];
        Self::new(1.0, Function::PerPiece(PerPiece { penalties, axis, gains }))
    }

    /// Whether a solver needs only the penalty's proximal map, which can be applied to one piece of several.
    pub(crate) fn suits_a_batch(&self) -> bool {
        let is_plain_map = self.operator.is_none() && !self.is_quadratic() && !self.has_slopes();
        is_plain_map && self.weight > 0.0 && self.weight.is_finite()
    }

    /// Takes note of what each piece of the iterate is multiplied by to give its solution. To a norm that makes no difference.
    pub(super) fn set_gains(&mut self, gains: &[f32]) {
        if let Function::PerPiece(per_piece) = &mut self.function {
            per_piece.gains = gains.to_vec();
        }
    }

    /// How many elements the penalty acts on for each element of a solution of `shape`. It is 0 if a solver keeps no arrays for it.
    pub(crate) fn components(&self, shape: &[usize]) -> f64 {
        if self.is_quadratic() {
            return 0.0;
        }
        if let Function::GeneralisedVariation { axes, .. } = &self.function {
            return components_of_generalised_variation(axes.len()) as f64;
        }
        let elements = |shape: &[usize]| shape.iter().map(|&len| len as f64).product::<f64>();
        match &self.operator {
            Some(operator) => elements(operator.output_shape()) / elements(shape),
            None => 1.0,
        }
    }

    /// Whether it is an `l2` penalty, which a solver adds to the normal equations.
    pub(crate) fn is_quadratic(&self) -> bool {
        matches!(self.function, Function::L2)
    }

    /// Whether it is total generalised variation, which adds slopes to a solver's unknowns.
    fn has_slopes(&self) -> bool {
        matches!(self.function, Function::GeneralisedVariation { .. })
    }

    pub(super) fn has_cycle_spinning(&self) -> bool {
        match &self.function {
            Function::Wavelet { spinning_seed, .. } | Function::LowRank { spinning_seed, .. } => {
                spinning_seed.is_some()
            }
            Function::PerPiece(per_piece) => per_piece.penalties.iter().any(Self::has_cycle_spinning),
            _ => false,
        }
    }

    /// The penalty's operator `G`, for a solution of `shape`.
    pub(super) fn operator_or_identity(&self, shape: &[usize]) -> Linop<'a> {
        match &self.operator {
            Some(operator) => operator.clone(),
            None => Linop::identity(shape),
        }
    }

    /// Checks the weight, and that the operator takes a solution of `shape`.
    pub(super) fn check(&self, shape: &[usize]) -> Result<()> {
        if !(0.0..f32::INFINITY).contains(&self.weight) {
            return Err(Error::invalid(format!("a penalty's weight must be 0 or more, not {}", self.weight)));
        }
        if let Some(operator) = &self.operator
            && operator.input_shape() != shape
        {
            return Err(Error::shape_mismatch("the solution and a penalty's operator", shape, operator.input_shape()));
        }
        if let Function::GeneralisedVariation { shape: own, .. } = &self.function
            && own != shape
        {
            return Err(Error::shape_mismatch("the solution and its total generalised variation", shape, own));
        }
        Ok(())
    }
}

impl std::fmt::Debug for Penalty<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = match self.function {
            Function::L2 => "l2",
            Function::L1 | Function::GroupL1 { .. } => "l1",
            Function::Wavelet { .. } => "wavelet",
            Function::LowRank { .. } => "low_rank",
            Function::GeneralisedVariation { .. } => "tgv",
            Function::Custom(_) | Function::PerPiece(_) => "custom",
        };
        match &self.operator {
            Some(operator) => write!(f, "{} {name}({operator} * x)", self.weight),
            None => write!(f, "{} {name}(x)", self.weight),
        }
    }
}
