//! Signs, neighbours and remainders of single floating-point numbers.

use super::arithmetic::is_single_precision;
use crate::array::cast;
use crate::{Complex64, Float};

#[inline(always)]
pub(super) fn sign<F: Float>(a: F) -> F {
    let unit = if a == F::zero() { F::zero() } else { F::one().copysign(a) };
    if a.is_nan() { a } else { unit }
}

/// `z / |z|`, or 0 for 0. One infinite part gives its own direction, as in NumPy, and two give none.
pub(super) fn complex_sign(z: Complex64) -> Complex64 {
    if z.is_nan() {
        return Complex64::new(f64::NAN, f64::NAN);
    }
    if z == Complex64::ZERO {
        return Complex64::ZERO;
    }
    if z.re.is_infinite() != z.im.is_infinite() {
        let part = |part: f64| if part.is_infinite() { sign(part) } else { 0.0 };
        return Complex64::new(part(z.re), part(z.im));
    }

    // The magnitude of `z` itself could overflow.
    let scaled = z.unscale(z.re.abs().max(z.im.abs()));
    scaled.unscale(scaled.norm_sqr().sqrt())
}

pub(super) fn next_after<F: Float>(a: F, towards: F) -> F {
    if a.is_nan() || towards.is_nan() {
        F::nan()
    } else if a == towards {
        towards
    } else if is_single_precision::<F>() {
        let single: f32 = cast(a);
        cast(if a < towards { single.next_up() } else { single.next_down() })
    } else {
        let double: f64 = cast(a);
        cast(if a < towards { double.next_up() } else { double.next_down() })
    }
}

/// Whether the division by `divisor` that truncated, and left `rest`, rounded up.
fn was_rounded_up(rest: f64, divisor: f64) -> bool {
    rest != 0.0 && (rest < 0.0) != (divisor < 0.0)
}

/// What [`floor_divide`] leaves over, which has the sign of `b`.
pub(super) fn remainder(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if was_rounded_up(rest, b) { rest + b } else { rest.copysign(b) }
}

/// The exact quotient, rounded down. That of 1 by 0.1, which is a little above a tenth, is 9 although `1.0 / 0.1` is 10.
pub(super) fn floor_divide(a: f64, b: f64) -> f64 {
    let quotient = a / b;
    if !quotient.is_finite() || b.is_infinite() || a == 0.0 {
        return quotient;
    }

    // The division can only have misled by rounding up to a whole number. The fused product tells exactly whether it has.
    let whole = quotient.floor();
    let is_too_high = was_rounded_up((-whole).mul_add(b, a), b);
    if is_too_high { whole - 1.0 } else { whole }
}
