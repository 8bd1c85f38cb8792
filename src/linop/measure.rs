//! Checking an operator's adjoint, and finding its norm.

use super::{CUSTOM, Kind, Linop, Pieces};
use crate::ops::Random;
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Order, Result};

/// Power iteration comes at the norm from below, and a step that is too long diverges.
const MARGIN: f32 = 1.03;
const POWER_ITERATIONS: usize = 20;
/// It lets an approximate adjoint pass.
const WORST_MISMATCH: f32 = 0.05;

impl Linop<'_> {
    /// How far `⟨A x, y⟩` is from `⟨x, Aᴴ y⟩`, relative to their size, for seeded random arrays on `device`. For a right adjoint it
    /// is under 1e-5, also where the operator is linear only over the reals.
    pub fn adjoint_error(&self, device: &Device) -> Result<f32> {
        let mut random = Random::new(0).on(device);
        let x = random.normal::<Complex32>(self.input_shape())?;
        let noise = random.normal::<Complex32>(self.output_shape())?;
        let forward = self.apply(&x)?;
        // With `y` wholly random, both products would be close to 0 whatever the adjoint is.
        let share = forward.norm().item()? / noise.norm().item()?.max(f32::MIN_POSITIVE);
        let y = (&forward + &noise * if share > 0.0 { share } else { 1.0 }).eval()?;
        // Only the products' real parts agree for an operator that conjugates. With `y` turned by a quarter, they are what the
        // imaginary parts are for any other.
        let turned = (&y * -Complex32::I).eval()?;
        let adjoint = self.adjoint();
        let there = forward.dot(&y).item()?;
        let back_real = x.dot(&adjoint.apply(&y)?).item()?.re;
        let back_imaginary = x.dot(&adjoint.apply(&turned)?).item()?.re;
        let back = Complex32::new(back_real, back_imaginary);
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
        // The back projection is finite, so any data that are not lie outside a mask.
        let y = y.masked(y.is_finite()) / size;
        let error = ((there.conj() * &y).real().sum(..).item()? - 1.0).abs();
        let rounding = 1e-5 * there.norm().item()? * y.norm().item()?;
        if error > WORST_MISMATCH + rounding {
            return Err(Error::invalid(format!(
                "the operator {self} and its adjoint disagree by {:.0}% on the data; `adjoint_error` tests each part",
                100.0 * error
            )));
        }
        Ok(())
    }

    pub(super) fn has_custom_part(&self) -> bool {
        match &self.0.kind {
            Kind::Opaque(opaque) => opaque.name == CUSTOM,
            Kind::Adjoint(original) => original.has_custom_part(),
            Kind::Product(parts) | Kind::Sum(parts) | Kind::Stack(parts, _) => parts.iter().any(Self::has_custom_part),
            Kind::Scale(_) | Kind::Multiply(_) | Kind::Fft(_) | Kind::Nufft(_) => false,
        }
    }

    /// The largest eigenvalue of a normal operator, from below, after `iterations` of the power method on `device`.
    pub fn power_iteration(&self, iterations: usize, device: &Device) -> Result<f32> {
        Ok(self.largest_eigenvalues(iterations, Pieces::One, device)?[0])
    }

    fn largest_eigenvalues(&self, iterations: usize, pieces: Pieces, device: &Device) -> Result<Vec<f32>> {
        let mut product = self.random_input(pieces, device)?;
        let mut vector = NDArray::zeros_like(&product)?;
        let mut sizes = product.rss(pieces.within()).eval()?;
        for _ in 0..iterations.max(1) {
            vector.assign(&product / sizes.maximum(f32::MIN_POSITIVE))?;
            self.apply_into(&vector, &mut product)?;
            sizes.assign(product.rss(pieces.within()))?;
        }
        let sizes = sizes.to_vec()?;
        if !sizes.iter().all(|size| size.is_finite()) {
            return Err(Error::invalid("the operator gives NaN or infinity"));
        }
        Ok(sizes)
    }

    /// Seeded noise that is the same in each piece, so that a piece's result does not depend on its neighbours.
    pub(crate) fn random_input(&self, pieces: Pieces, device: &Device) -> Result<NDArray<Complex32>> {
        let noise = Random::new(0).on(device).normal::<Complex32>(pieces.shape_of_one(self.input_shape()))?;
        if pieces.count() == 1 {
            return Ok(noise);
        }
        noise.view().broadcast(self.input_shape())?.to_order(Order::RowMajor)
    }

    /// A number that is at least the square of its norm, and close to it.
    pub(crate) fn squared_norm(&self, device: &Device) -> Result<f32> {
        Ok(self.squared_norms(|| self.normal(), Pieces::One, device)?[0])
    }

    /// Such a number for each of `pieces`: from its structure if that tells, or else by power iteration on its `normal` form.
    pub(crate) fn squared_norms(
        &self,
        normal: impl FnOnce() -> Result<Self>,
        pieces: Pieces,
        device: &Device,
    ) -> Result<Vec<f32>> {
        if let Some(bounds) = self.bounds(pieces)? {
            return Ok(bounds.into_iter().map(|bound| bound * bound).collect());
        }
        let eigenvalues = normal()?.largest_eigenvalues(POWER_ITERATIONS, pieces, device)?;
        Ok(eigenvalues.into_iter().map(|eigenvalue| MARGIN * eigenvalue).collect())
    }

    /// For each piece, a factor that no vector grows by more than.
    fn bounds(&self, pieces: Pieces) -> Result<Option<Vec<f32>>> {
        let for_each_piece = |bound: f32| vec![bound; pieces.count()];
        Ok(match &self.0.kind {
            Kind::Scale(factor) => Some(for_each_piece(factor.norm())),
            Kind::Multiply(multiply) => multiply.norms(self.output_shape().len(), pieces)?,
            Kind::Fft(_) => Some(for_each_piece(1.0)),
            Kind::Opaque(opaque) => opaque.bound.map(for_each_piece),
            Kind::Adjoint(original) => original.bounds(pieces)?,
            Kind::Product(factors) => {
                let mut products = for_each_piece(1.0);
                for factor in factors {
                    let Some(bounds) = factor.bounds(pieces)? else { return Ok(None) };
                    for (product, bound) in products.iter_mut().zip(bounds) {
                        *product *= bound;
                    }
                }
                Some(products)
            }
            Kind::Nufft(_) | Kind::Sum(_) | Kind::Stack(..) => None,
        })
    }
}
