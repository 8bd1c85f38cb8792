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

/// No square of an `f32` leaves the range of `f64`.
#[inline(always)]
pub(super) fn quotient<F: Float>(a: Complex<F>, b: Complex<F>) -> Complex<F> {
    if is_single::<F>() {
        let (a, b): (Complex64, Complex64) = (cast(a), cast(b));
        return cast((a * b.conj()).scale(b.norm_sqr().recip()));
    }
    let larger = b.re.abs().max(b.im.abs());
    a.unscale(larger) / b.unscale(larger)
}

pub(super) fn complex_power<F: Float>(base: Complex<F>, exponent: Complex<F>) -> Complex<F> {
    let (base, exponent): (Complex64, Complex64) = (cast(base), cast(exponent));
    cast(match (base, exponent) {
        (_, Complex64::ZERO) => Complex64::ONE,
        (Complex64::ZERO, _) if exponent.re > 0.0 => Complex64::ZERO,
        _ => (exponent * base.ln()).exp(),
    })
}

/// What soft thresholding multiplies a value of this `size` by.
#[inline(always)]
pub(super) fn shrinkage<F: Float>(size: F, threshold: F) -> F {
    if size > threshold && size > F::zero() { F::one() - threshold / size } else { F::zero() }
}
