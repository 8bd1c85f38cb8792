//! The operations on single elements whose standard forms overflow, panic or lose NaN.

use crate::array::cast;
use crate::{Complex, Complex64, Float, Ordered};

#[inline(always)]
#[allow(clippy::eq_op, reason = "only NaN differs from itself")]
pub(super) fn is_nan<T: PartialEq + Copy>(value: T) -> bool {
    value != value
}

#[inline(always)]
pub(super) fn minimum<T: Ordered>(a: T, b: T) -> T {
    if b < a || is_nan(b) { b } else { a }
}

#[inline(always)]
pub(super) fn maximum<T: Ordered>(a: T, b: T) -> T {
    if b > a || is_nan(b) { b } else { a }
}

fn is_single<F>() -> bool {
    size_of::<F>() == size_of::<f32>()
}

/// In single precision, a power of two brings the squares into range, which is several times faster than `hypot`.
#[inline(always)]
pub(super) fn magnitude<F: Float>(a: Complex<F>) -> F {
    if !is_single::<F>() {
        return a.re.hypot(a.im);
    }
    const SHIFT: f32 = (1u128 << 90) as f32;
    let (a, size): (Complex<f32>, f32) = (cast(a), cast(a.re.abs() + a.im.abs()));
    let (there, back) = match size {
        _ if size > 1e15 => (1.0 / SHIFT, SHIFT),
        _ if size < 1e-15 => (SHIFT, 1.0 / SHIFT),
        _ => (1.0, 1.0),
    };
    cast(a.scale(there).norm_sqr().sqrt() * back)
}

/// The magnitude, which is infinite if either part is, even if the other is NaN.
#[inline(always)]
pub(super) fn hypot<F: Float>(a: Complex<F>) -> F {
    let size = magnitude(a);
    if is_infinite(a) { F::infinity() } else { size }
}

#[inline(always)]
pub(super) fn is_infinite<F: Float>(a: Complex<F>) -> bool {
    (a.re.abs() == F::infinity()) | (a.im.abs() == F::infinity())
}

/// Over 0, each part is divided by 0, as in NumPy. What is finite over an infinity is 0.
#[inline(always)]
pub(super) fn quotient<F: Float>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    let ordinary = if is_single::<F>() {
        // No square of an `f32` leaves the range of `f64`.
        let (a, b): (Complex64, Complex64) = (cast(a), cast(b));
        cast((a * b.conj()).scale(b.norm_sqr().recip()))
    } else {
        let larger = b.re.abs().max(b.im.abs());
        a.unscale(larger) / b.unscale(larger)
    };
    let is_zero = (b.re == F::zero()) & (b.im == F::zero());
    let zero_or_nan = a.re * F::zero() + a.im * F::zero();
    let extreme = a.scale(if is_zero { F::infinity() } else { zero_or_nan });
    if is_zero | is_infinite(b) { extreme } else { ordinary }
}

/// `chosen` unless `condition` is 0. As whole words, so that it needs no branch.
#[inline(always)]
pub(super) fn choice(condition: u32, chosen: Complex<f32>, otherwise: Complex<f32>) -> Complex<f32> {
    let bits = u64::from(condition != 0).wrapping_neg();
    bytemuck::cast(bytemuck::cast::<_, u64>(chosen) & bits | bytemuck::cast::<_, u64>(otherwise) & !bits)
}

/// What soft thresholding multiplies a value of this `size` by.
#[inline(always)]
pub(super) fn shrinkage<F: Float>(size: F, threshold: F) -> F {
    if size > threshold && size > F::zero() { F::one() - threshold / size } else { F::zero() }
}
