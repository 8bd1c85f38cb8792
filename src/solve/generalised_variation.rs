//! Total generalised variation of second order (Bredies, Kunisch and Pock, 2010; for MRI, Knoll and others, 2011).
//!
//! It is the least `‖∇x − w‖₁ + 2 ‖(∇w + ∇wᵀ) / 2‖₁` over all slopes `w`, and has no proximal map of closed form. So a problem that
//! has it is restated: the slopes become unknowns beside the image, and the two terms become ordinary penalties. Every solver takes that.

use super::penalty::Function;
use super::{LeastSquares, Penalty};
use crate::linop::{JointLayout, Linop};
use crate::{Error, Result};

/// The weight of the second-order term over that of the first, as Knoll and others have it.
const SECOND_ORDER_WEIGHT: f32 = 2.0;

impl Penalty<'_> {
    /// The total generalised variation over `axes` of arrays of `shape`: `λ min_w (‖∇x − w‖₁ + 2 ‖(∇w + ∇wᵀ) / 2‖₁)`, isotropic and
    /// wrapping around. It keeps edges as [total variation](Self::total_variation) does, but does not turn ramps into steps.
    ///
    /// A problem can have one such penalty, and that takes no [operator](Self::of).
    ///
    /// ```
    /// use larmor::solve::{LeastSquares, Penalty};
    /// use larmor::{Complex32, NDArray, linop::Linop};
    /// let roof = NDArray::from_fn([64], |i| Complex32::from(i[0].min(64 - i[0]) as f32 / 32.0))?;
    /// let penalty = Penalty::total_generalised_variation(0.02, &[64], &[0])?;
    /// let smoothed = LeastSquares::new(&Linop::identity(&[64]), &roof)?.penalty(penalty).solve()?;
    /// assert!((&smoothed - &roof).norm_max().item()? < 0.05);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `axes` is empty, repeats an axis or has one that `shape` lacks, or if `shape` has a length of 0.
    pub fn total_generalised_variation(weight: f32, shape: &[usize], axes: &[usize]) -> Result<Self> {
        Linop::differences(shape, axes).map(drop)?;
        let function = Function::GeneralisedVariation { shape: shape.to_vec(), axes: axes.to_vec() };
        Ok(Self { weight, operator: None, function })
    }
}

/// How many components a solver's memory is planned with, for total generalised variation over so many `axes`: those of its two
/// terms, and three for each slope, which every array of the solver holds.
pub(crate) fn components_of_generalised_variation(axes: usize) -> usize {
    axes + axes * (axes + 1) / 2 + 3 * axes
}

impl LeastSquares<'_> {
    /// Adds slopes to the unknowns of the problem, if it has a penalty of total generalised variation. Its penalties have been
    /// checked, and none has a weight of 0.
    pub(super) fn with_slopes(mut self) -> Result<Self> {
        let mut variations = Vec::new();
        let mut others = Vec::new();
        for penalty in &self.penalties {
            match &penalty.function {
                Function::GeneralisedVariation { axes, .. } => variations.push((penalty.weight, axes)),
                _ => others.push(penalty.clone()),
            }
        }
        let (weight, axes) = match variations[..] {
            [] => return Ok(self),
            [only] => only,
            _ => return Err(Error::invalid("a problem can have only one penalty of total generalised variation")),
        };

        let layout = JointLayout::new(&self.back_projection, axes);
        let image = layout.image();
        let isotropic =
            |weight, operator| Penalty { weight, operator: Some(operator), function: Function::GroupL1 { axis: 0 } };
        self.penalties = vec![
            isotropic(weight, layout.first_order()),
            isotropic(SECOND_ORDER_WEIGHT * weight, layout.second_order()),
        ];
        for penalty in others {
            self.penalties.push(penalty.of(&image)?);
        }

        self.operator = (&self.operator * &image)?;
        self.back_projection = image.adjoint().apply(&self.back_projection)?;
        if let Some(guess) = &self.start {
            self.start = Some(image.adjoint().apply(guess)?);
        }
        self.solution_part = Some(image);
        Ok(self)
    }
}
