//! The operations on single elements whose standard forms overflow, panic or lose NaN.

use crate::array::cast;
use crate::{Complex, Complex64, Float, Ordered};

#[inline(always)]
#[allow(clippy::eq_op, reason = "only NaN differs from itself")]
pub(super) fn is_nan<T: PartialEq + Copy>(value: T) -> bool {
    value != value
}

/// The smaller value, or NaN if either is.
#[inline(always)]
pub(super) fn minimum<T: Ordered>(a: T, b: T) -> T {
    if b < a || is_nan(b) { b } else { a }
}

/// The larger value, or NaN if either is.
#[inline(always)]
pub(super) fn maximum<T: Ordered>(a: T, b: T) -> T {
    if b > a || is_nan(b) { b } else { a }
}

pub(super) fn is_single_precision<F>() -> bool {
    size_of::<F>() == size_of::<f32>()
}

/// The magnitude of `a`, even where its square would overflow or vanish.
///
/// In single precision, a power of two brings the squares into range, which is several times faster than `f32::hypot`.
#[inline(always)]
pub(super) fn magnitude<F: Float>(a: Complex<F>) -> F {
    /// Between these sizes, squares are well within the range of `f32`.
    const SMALL: f32 = 1e-15;
    const LARGE: f32 = 1e15;
    const SHIFT: f32 = (1u128 << 90) as f32;

    if !is_single_precision::<F>() {
        return a.re.hypot(a.im);
    }
    let single: Complex<f32> = cast(a);
    let size: f32 = cast(a.re.abs() + a.im.abs());
    let (scale, inverse_scale) = if size > LARGE {
        (1.0 / SHIFT, SHIFT)
    } else if size < SMALL {
        (SHIFT, 1.0 / SHIFT)
    } else {
        (1.0, 1.0)
    };
    cast(single.scale(scale).norm_sqr().sqrt() * inverse_scale)
}

/// The magnitude, which is infinite if either part is, even if the other is NaN.
#[inline(always)]
pub(super) fn hypot<F: Float>(a: Complex<F>) -> F {
    let size = magnitude(a);
    if is_infinite(a) { F::infinity() } else { size }
}

/// Whether either part is infinite.
#[inline(always)]
pub(super) fn is_infinite<F: Float>(a: Complex<F>) -> bool {
    (a.re.abs() == F::infinity()) | (a.im.abs() == F::infinity())
}

/// Divides `a` by `b`. If `b` is 0, each part is divided by 0, as in NumPy. What is finite over an infinity is 0.
#[inline(always)]
pub(super) fn quotient<F: Float>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    let ordinary = if is_single_precision::<F>() {
        // No square of an `f32` leaves the range of `f64`.
        let a: Complex64 = cast(a);
        let b: Complex64 = cast(b);
        cast((a * b.conj()).scale(b.norm_sqr().recip()))
    } else {
        let larger = b.re.abs().max(b.im.abs());
        a.unscale(larger) / b.unscale(larger)
    };

    // Both answers are computed, so that the loop around this has no branch.
    let is_zero = (b.re == F::zero()) & (b.im == F::zero());
    let zero_or_nan = a.re * F::zero() + a.im * F::zero();
    let extreme = a.scale(if is_zero { F::infinity() } else { zero_or_nan });
    if is_zero | is_infinite(b) { extreme } else { ordinary }
}

/// Gives `chosen`, or `otherwise` if `condition` is 0. It picks by masking bits, which needs no branch.
#[inline(always)]
pub(super) fn select(condition: u32, chosen: Complex<f32>, otherwise: Complex<f32>) -> Complex<f32> {
    let mask = u64::from(condition != 0).wrapping_neg();
    let chosen: u64 = bytemuck::cast(chosen);
    let otherwise: u64 = bytemuck::cast(otherwise);
    bytemuck::cast(chosen & mask | otherwise & !mask)
}

/// What soft thresholding multiplies a value of this `size` by.
#[inline(always)]
pub(super) fn shrinkage<F: Float>(size: F, threshold: F) -> F {
    if size > threshold && size > F::zero() { F::one() - threshold / size } else { F::zero() }
}
