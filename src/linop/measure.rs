//! Checking an operator's adjoint, and finding its norm.

use super::{CUSTOM, Kind, Linop};
use crate::ops::Random;
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Result};

/// Power iteration comes at the norm from below, and a step that is too long diverges.
const MARGIN: f32 = 1.03;
const POWER_ITERATIONS: usize = 20;
/// It lets an approximate adjoint pass.
const WORST_MISMATCH: f32 = 0.05;

impl Linop<'_> {
    /// How far `⟨A x, y⟩` is from `⟨x, Aᴴ y⟩`, relative to their size, for seeded random arrays on `device`. For a right adjoint it
    /// is under 1e-5.
    pub fn adjoint_error(&self, device: &Device) -> Result<f32> {
        let mut random = Random::new(0).on(device);
        let (x, noise) =
            (random.normal::<Complex32>(self.input_shape())?, random.normal::<Complex32>(self.output_shape())?);
        let forward = self.apply(&x)?;
        // With `y` wholly random, both products would be close to 0 whatever the adjoint is.
        let share = forward.norm().item()? / noise.norm().item()?.max(f32::MIN_POSITIVE);
        let y = (&forward + &noise * if share > 0.0 { share } else { 1.0 }).eval()?;
        let (there, back) = (forward.dot(&y).item()?, x.dot(&self.adjoint().apply(&y)?).item()?);
        Ok(if there == back { 0.0 } else { (there - back).norm() / there.norm().max(back.norm()) })
    }

    /// With a wrong adjoint, conjugate gradients would end at nonsense with no sign of it. `⟨A Aᴴ y, y⟩` must be `‖Aᴴ y‖²`, also
    /// for an operator that is linear only over the reals.
    pub(crate) fn check_custom_adjoint(
        &self,
        y: &ArrayRef<Complex32>,
        back_projection: &ArrayRef<Complex32>,
    ) -> Result<()> {
        if !self.has_custom_part() {
            return Ok(());
        }
        let size = back_projection.norm().item()?;
        if !size.is_normal() {
            return Ok(());
        }
        let there = self.apply(&(back_projection / size).eval()?)?;
        let error = ((there.conj() * (y / size)).real().sum(..).item()? - 1.0).abs();
        let rounding = 1e-5 * there.norm().item()? * (y.norm().item()? / size);
        if error > WORST_MISMATCH + rounding {
            return Err(Error::invalid(format!(
                "the operator {self} and its adjoint disagree by {:.0}% on the data; `adjoint_error` tests each part",
                100.0 * error
            )));
        }
        Ok(())
    }

    fn has_custom_part(&self) -> bool {
        match &self.0.kind {
            Kind::Opaque(opaque) => opaque.name == CUSTOM,
            Kind::Adjoint(original) => original.has_custom_part(),
            Kind::Product(parts) | Kind::Sum(parts) | Kind::Stack(parts, _) => parts.iter().any(Self::has_custom_part),
            Kind::Scale(_) | Kind::Multiply(_) | Kind::Fft(_) | Kind::Nufft(_) => false,
        }
    }

    /// The largest eigenvalue of a normal operator, from below, after `iterations` of the power method on `device`.
    pub fn power_iteration(&self, iterations: usize, device: &Device) -> Result<f32> {
        let mut vector = Random::new(0).on(device).normal::<Complex32>(self.input_shape())?;
        let (mut product, mut size) = (NDArray::zeros_like(&vector)?, vector.norm().eval()?);
        product.assign(&vector)?;
        for _ in 0..iterations.max(1) {
            vector.assign(&product / size.maximum(f32::MIN_POSITIVE))?;
            self.apply_into(&vector, &mut product)?;
            size.assign(product.norm())?;
        }
        Some(size.item()?)
            .filter(|size| size.is_finite())
            .ok_or_else(|| Error::invalid("the operator gives NaN or infinity"))
    }

    /// A number that is at least the square of its norm, and close to it: from its structure if that tells, or else by power
    /// iteration on its `normal` form.
    pub(crate) fn squared_norm(&self, normal: impl FnOnce() -> Result<Self>, device: &Device) -> Result<f32> {
        match self.bound()? {
            Some(bound) => Ok(bound * bound),
            None => Ok(MARGIN * normal()?.power_iteration(POWER_ITERATIONS, device)?),
        }
    }

    fn bound(&self) -> Result<Option<f32>> {
        let bounds = |parts: &[Self]| parts.iter().map(Self::bound).collect::<Result<Option<Vec<f32>>>>();
        Ok(match &self.0.kind {
            Kind::Scale(factor) => Some(factor.norm()),
            Kind::Multiply(multiply) => multiply.norm(self.output_shape().len())?,
            Kind::Fft(_) => Some(1.0),
            Kind::Opaque(opaque) => opaque.bound,
            Kind::Adjoint(original) => original.bound()?,
            Kind::Product(factors) => bounds(factors)?.map(|bounds| bounds.into_iter().product()),
            Kind::Nufft(_) | Kind::Sum(_) | Kind::Stack(..) => None,
        })
    }
}
