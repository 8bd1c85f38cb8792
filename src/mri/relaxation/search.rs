//! Finding the curve of a [`Dictionary`] that fits each pixel best.
//!
//! One matrix product compares all pixels with all entries. Near a pixel's best entry, its inner product with the curves is a polynomial
//! in the offset, and Newton's method finds where the magnitude of that is greatest. The squared residual is least there.

use super::dictionary::Dictionary;
use crate::ops::{self, Expr, MatMul, Operand};
use crate::{ArrayRef, Complex32, NDArray, Result};

/// Newton's method starts within half a step of the answer, and this many iterations take it to single precision.
const NEWTON_ITERATIONS: usize = 3;
/// The most that one iteration changes the offset by.
const LONGEST_NEWTON_STEP: f32 = 0.5;
/// It stands in for a divisor of 0, where the pixels have unit length.
const TINY: f32 = 1e-20;

impl Dictionary {
    /// The [maps](super::rows) × pixels that fit `pixels`, which are values × pixels and have a length of 1 or 0.
    pub fn search(&self, pixels: &ArrayRef<Complex32>) -> Result<NDArray<f32>> {
        let values = self.values();
        let entries = self.table.view().index_axis(0, 0)?.slice(0, ..values)?;
        let all_products = MatMul::default().conj_left().apply(&entries.transpose()?, pixels)?;
        let best_entry = all_products.abs2().argmax(0).eval()?;

        // These are polynomials in the offset, with one for each pixel.
        let near_best = self.table.gather(2, &best_entry)?;
        let curves = near_best.view().slice(1, ..values)?;
        let decay_factors = near_best.view().index_axis(1, values)?;
        let constant_shares = near_best.view().index_axis(1, values + 1)?;
        let products = (curves.conj() * pixels).sum(1).eval()?;

        let offset = self.best_offset(&products, &best_entry)?;
        let product = polynomial(&products, &offset)?.eval()?;
        let position = best_entry.cast::<f32>() + &offset;
        let time = ((position * self.step as f32).exp() * self.range.shortest as f32).eval()?;
        let misfit = pixels - &product * polynomial(&curves, &offset)?;
        // The decay is followed back from the earliest time to 0.
        let decay = &product * polynomial(&decay_factors, &offset)? * (self.earliest_time as f32 / &time).exp();

        let Some(constant) = &self.constant else {
            let amplitude = decay.abs().eval()?;
            let inversion = NDArray::zeros_like(&time)?;
            let residual = misfit.rss(0).eval()?;
            return ops::stack(&[time.view(), amplitude.view(), inversion.view(), residual.view()], 0);
        };
        let along_constant = (constant.direction.conj() * pixels).sum(0).eval()?;
        let plateau =
            ((&along_constant - &product * polynomial(&constant_shares, &offset)?) / constant.length).eval()?;
        let amplitude = plateau.abs().eval()?;
        let inversion = (-(decay * plateau.conj()).real() / plateau.abs2().maximum(TINY)).eval()?;
        let residual = (misfit - &constant.direction * &along_constant).rss(0).eval()?;
        ops::stack(&[time.view(), amplitude.view(), inversion.view(), residual.view()], 0)
    }

    /// The offset from each pixel's `entry` at which the polynomial `products` has its greatest magnitude, within the range.
    fn best_offset(&self, products: &ArrayRef<Complex32>, entry: &ArrayRef<u32>) -> Result<NDArray<f32>> {
        let mut offset = NDArray::<f32>::zeros_like(entry)?;
        if self.powers() == 1 {
            return Ok(offset);
        }

        let lowest = (-entry.cast::<f32>()).maximum(-1.0);
        let highest = ((self.entries() - 1) as f32 - entry.cast::<f32>()).minimum(1.0);
        for _ in 0..NEWTON_ITERATIONS {
            let product = polynomial(products, &offset)?;
            let first = derivative(products, &offset, 1)?;
            let second = derivative(products, &offset, 2)?;

            // These are half the slope and half the curvature of the squared magnitude.
            let slope = (product.conj() * &first).real();
            let curvature = first.abs2() + (product.conj() * second).real();
            // Where the curvature shows no peak, the step goes uphill as far as it may.
            let step = (slope / (-curvature).maximum(TINY)).clamp(-LONGEST_NEWTON_STEP, LONGEST_NEWTON_STEP);
            let moved = (&offset + step).clamp(&lowest, &highest).eval()?;
            offset = moved;
        }
        Ok(offset)
    }
}

/// The polynomials at `offset` whose `factors` lie along the first axis, from the lowest power on.
fn polynomial<'a>(factors: &'a ArrayRef<Complex32>, offset: &'a ArrayRef<f32>) -> Result<Expr<'a, Complex32>> {
    derivative(factors, offset, 0)
}

/// The derivatives of some `order` of the polynomials with `factors`, at `offset`, by Horner's rule.
fn derivative<'a>(
    factors: &'a ArrayRef<Complex32>,
    offset: &'a ArrayRef<f32>,
    order: usize,
) -> Result<Expr<'a, Complex32>> {
    let mut sum: Option<Expr<Complex32>> = None;
    for power in (order..factors.shape()[0]).rev() {
        let mut term = Operand::<Complex32>::into_expr(factors.view().index_axis(0, power)?);
        if order > 0 {
            term = term * (power - order + 1..=power).product::<usize>() as f32;
        }
        sum = Some(match sum {
            Some(higher) => higher * offset + term,
            None => term,
        });
    }
    Ok(sum.expect("no derivative is taken beyond a polynomial's degree"))
}
