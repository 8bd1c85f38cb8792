//! What a solver computes of a penalty `R`: its proximal map, the step on its dual variable, and its value.
//!
//! The proximal map of `t R` takes `v` to the `x` that minimises `½‖x − v‖² + t R(x)`. For `l1` it is soft thresholding by `t`.

use super::penalty::{Function, Penalty, PerPiece};
use super::{Array, cycle_spinning};
use crate::ops::{Axes, Shrinkage};
use crate::{ArrayRef, Complex32, Error, Result};

impl Penalty<'_> {
    /// Applies the proximal map of `step λ R` to `v`, for a loop of your own. The penalty's [operator](Self::of) is left out.
    /// `iteration` picks the shifts of a spinning penalty, and is passed on to a [stateful](Self::stateful) penalty.
    ///
    /// # Errors
    /// If `v` lacks an axis that the penalty acts along, the device or a custom proximal map fails, or the penalty is
    /// [total generalised variation](Self::total_generalised_variation), which has no such map.
    pub fn shrink(&self, v: &mut ArrayRef<Complex32>, step: f32, iteration: usize) -> Result<()> {
        let threshold = step * self.weight;
        match &self.function {
            Function::L2 => v.update(|v| v * (1.0 + threshold).recip()),
            Function::L1 => v.update(|v| v.soft_threshold(threshold)),
            Function::GroupL1 { axis } => v.update(|v| {
                let group_norms = v.rss(Axes::keep(*axis)).maximum(threshold.max(f32::MIN_POSITIVE));
                v * (1.0 - threshold / group_norms)
            }),
            Function::Wavelet { wavelet, spinning_seed } => {
                let shifts = cycle_spinning::shifts(v.shape(), *spinning_seed, iteration);
                wavelet.shrink(v, &Shrinkage { shifts: &shifts, threshold })
            }
            Function::LowRank { blocks, spinning_seed, warm_up } => {
                let threshold = threshold * warm_up.factor(iteration);
                let shifts = cycle_spinning::shifts(v.shape(), *spinning_seed, iteration);
                blocks.shrink(v, &Shrinkage { shifts: &shifts, threshold })
            }
            Function::GeneralisedVariation { .. } => Err(Error::invalid(
                "total generalised variation has no proximal map of closed form; give it to `LeastSquares`",
            )),
            Function::Custom(proximal_map) => proximal_map(v, threshold, iteration),
            Function::PerPiece(per_piece) => shrink_each_piece(per_piece, v, threshold, iteration),
        }
    }

    /// Moves `dual` by `step` along `direction`, and applies the proximal map of the penalty's convex conjugate. It overwrites
    /// `direction`.
    pub(super) fn dual_step(&self, dual: &mut Array, direction: &mut Array, step: f32, iteration: usize) -> Result<()> {
        // The conjugate's map of an `l1` norm clips each element, or each group, to a ball.
        let radius = self.weight.max(f32::MIN_POSITIVE);
        match self.function {
            Function::L1 => dual.update(|dual| {
                let moved = dual + &*direction * step;
                &moved * (radius / moved.abs().maximum(radius))
            }),
            Function::GroupL1 { axis } => {
                direction.update(|direction| &*dual + direction * step)?;
                let moved = &*direction;
                dual.assign(moved * (radius / moved.rss(Axes::keep(axis)).maximum(radius)))
            }
            // Moreau's identity gives the conjugate's map from the penalty's own.
            _ => {
                dual.update(|dual| dual + &*direction * step)?;
                let shrunk = direction;
                shrunk.assign(&*dual * step.recip())?;
                self.shrink(shrunk, step.recip(), iteration)?;
                dual.update(|dual| dual - &*shrunk * step)
            }
        }
    }

    /// The penalty's value `λ R(G x)`. It is an error for a custom penalty.
    pub(super) fn value(&self, x: &Array) -> Result<f64> {
        let mut transformed = self.operator_or_identity(x.shape()).apply(x)?;
        let unweighted = match &self.function {
            Function::L2 => 0.5 * f64::from(transformed.norm().item()?).powi(2),
            Function::L1 => transformed.norm_l1().item()?.into(),
            Function::GroupL1 { axis } => transformed.rss(*axis).sum(..).item()?.into(),
            Function::Wavelet { wavelet, .. } => {
                wavelet.forward_in_place(&mut transformed)?;
                transformed.norm_l1().item()?.into()
            }
            Function::LowRank { blocks, .. } => blocks.nuclear_norm(&transformed)?.into(),
            Function::GeneralisedVariation { .. } => unreachable!("a solver has its two terms in its place"),
            Function::Custom(_) | Function::PerPiece(_) => {
                return Err(Error::invalid("a custom penalty has only its proximal map, so its value is not known"));
            }
        };
        Ok(f64::from(self.weight) * unweighted)
    }
}

/// Applies each piece's own proximal map to its part of `v`. Each penalty sees its piece as it would if that were solved alone, since
/// it need not be a norm.
fn shrink_each_piece(per_piece: &PerPiece, v: &mut ArrayRef<Complex32>, step: f32, iteration: usize) -> Result<()> {
    for (number, penalty) in per_piece.penalties.iter().enumerate() {
        let gain = per_piece.gains[number];
        let mut piece = v.view_mut().slice(per_piece.axis, number..number + 1)?;
        piece.update(|piece| piece * gain)?;
        penalty.shrink(&mut piece, step * gain, iteration)?;
        piece.update(|piece| piece * gain.recip())?;
    }
    Ok(())
}
