//! Checking an operator's adjoint, and finding its norm.

use super::operator::Author;
use super::{Kind, Linop, Pieces};
use crate::ops::Random;
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Order, Result};

/// What an estimate of a squared norm is multiplied by. Power iteration comes at it from below, and a step that is too long diverges.
const MARGIN: f32 = 1.03;
const POWER_ITERATIONS: usize = 20;
/// The relative error that a solver accepts in a user's adjoint, which lets an approximate one pass.
const WORST_MISMATCH: f32 = 0.05;
/// The relative error that rounding alone may cause in an inner product.
const ROUNDING: f32 = 1e-5;

impl Linop<'_> {
    /// How far `⟨A x, y⟩` is from `⟨x, Aᴴ y⟩`, relative to their size, for seeded random arrays on `device`. For a right adjoint it
    /// is under 1e-5, also where the operator is linear only over the reals.
    ///
    /// # Errors
    /// If the operator's own arrays are on another GPU than `device`, or the device or a part of the operator fails.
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

    /// Refuses an operator with a user's part whose adjoint is plainly wrong on the data `y`, where `back_projection` is `Aᴴ y`.
    /// Conjugate gradients would end at nonsense with no sign of it.
    ///
    /// `⟨A Aᴴ y, y⟩` must be `‖Aᴴ y‖²`, also for an operator that is linear only over the reals.
    pub(crate) fn check_custom_adjoint(
        &self,
        y: &ArrayRef<Complex32>,
        back_projection: &ArrayRef<Complex32>,
    ) -> Result<()> {
        if !self.has_opaque_part(&|opaque| opaque.author == Author::User) {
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
        let rounding = ROUNDING * there.norm().item()? * y.norm().item()?;
        if error > WORST_MISMATCH + rounding {
            return Err(Error::invalid(format!(
                "the operator {self} and its adjoint disagree by {:.0}% on the data; `adjoint_error` tests each part",
                100.0 * error
            )));
        }
        Ok(())
    }

    /// The largest eigenvalue of a normal operator, from below, after `iterations` of the power method on `device`.
    ///
    /// # Errors
    /// If the operator's input and output differ in shape, it gives NaN or infinity, or applying it fails.
    pub fn power_iteration(&self, iterations: usize, device: &Device) -> Result<f32> {
        Ok(self.largest_eigenvalues(iterations, Pieces::One, device)?[0])
    }

    /// The largest eigenvalue of a normal operator in each of `pieces`, after `iterations` of the power method.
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

    /// A number that is at least the square of the operator's norm, and close to it.
    pub(crate) fn squared_norm(&self, device: &Device) -> Result<f32> {
        Ok(self.squared_norms(|| self.normal(), Pieces::One, device)?[0])
    }

    /// A close upper bound of the operator's squared norm in each of `pieces`: from its structure if that tells, or else by power
    /// iteration on its `normal` form.
    pub(crate) fn squared_norms(
        &self,
        normal: impl FnOnce() -> Result<Self>,
        pieces: Pieces,
        device: &Device,
    ) -> Result<Vec<f32>> {
        if let Some(bounds) = self.norm_bounds(pieces)? {
            return Ok(bounds.into_iter().map(|bound| bound * bound).collect());
        }
        let eigenvalues = normal()?.largest_eigenvalues(POWER_ITERATIONS, pieces, device)?;
        Ok(eigenvalues.into_iter().map(|eigenvalue| MARGIN * eigenvalue).collect())
    }

    /// A factor for each piece that no array's norm grows by more than, if the operator's structure tells one.
    fn norm_bounds(&self, pieces: Pieces) -> Result<Option<Vec<f32>>> {
        let for_each_piece = |bound: f32| vec![bound; pieces.count()];
        Ok(match &self.0.kind {
            Kind::Scale(factor) => Some(for_each_piece(factor.norm())),
            Kind::Multiply(multiply) => multiply.norms(self.output_shape().len(), pieces)?,
            Kind::Matrix(matrix) => Some(for_each_piece(matrix.norm()?)),
            Kind::Fft(_) => Some(for_each_piece(1.0)),
            Kind::Opaque(opaque) => opaque.operator.norm_bound().map(for_each_piece),
            Kind::Adjoint(original) => original.norm_bounds(pieces)?,
            Kind::Product(factors) => {
                let mut products = for_each_piece(1.0);
                for factor in factors {
                    let Some(bounds) = factor.norm_bounds(pieces)? else { return Ok(None) };
                    for (product, bound) in products.iter_mut().zip(bounds) {
                        *product *= bound;
                    }
                }
                Some(products)
            }
            Kind::Nufft(_) | Kind::OffResonantNufft(_) | Kind::Sum(_) | Kind::Stack(..) => None,
        })
    }
}
