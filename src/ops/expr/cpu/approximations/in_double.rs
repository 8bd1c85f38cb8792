//! The approximations that need more digits on the way than their results have: powers and remainders.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::nan_unless;

const MANTISSA_BITS: u32 = 52;

/// The logarithm of a positive, normal `x`, to about 12 digits.
#[inline(always)]
fn log(x: f64) -> f64 {
    // x is 2ᵏ m, with m from √½ to √2.
    let high_bits = (x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) >> 32) as i32;
    let power = high_bits >> (MANTISSA_BITS - 32);
    let mantissa = f64::from_bits(x.to_bits().wrapping_sub((power as u64) << MANTISSA_BITS));

    // log(m) is 2 atanh(s), whose series has the odd powers of s.
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let mut series = 2.0f64 / 13.0;
    for coefficient in [2.0 / 11.0, 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0] {
        series = series.mul_add(s * s, coefficient);
    }
    f64::from(power).mul_add(LN_2, s * series)
}

/// The exponential of `x`, which is within ±700, to about 10 digits.
#[inline(always)]
fn exp(x: f64) -> f64 {
    /// Floats of this size are 1 apart, so adding it rounds, and leaves the whole number in the lowest bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;

    let sum = x.mul_add(LOG2_E, ROUNDER);
    let rest = (sum - ROUNDER).mul_add(-LN_2, x);
    let mut series = 1.0f64 / 40320.0;
    for factorial in [5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = series.mul_add(rest, 1.0 / factorial);
    }
    series * f64::from_bits(sum.to_bits().wrapping_add(1023) << MANTISSA_BITS)
}

/// Covers finite bases, and negative ones only with whole exponents.
#[inline(always)]
pub(super) fn power(base: f32, exponent: f32) -> f32 {
    /// Beyond this logarithm, a result is 0 or infinite in single precision.
    const OUT_OF_RANGE: f64 = 200.0;

    let logarithm = log(base.abs().into());
    let logarithm = if base == 0.0 { f64::NEG_INFINITY } else { logarithm };
    let size = exp((logarithm * f64::from(exponent)).clamp(-OUT_OF_RANGE, OUT_OF_RANGE)) as f32;

    let is_whole = exponent.trunc() == exponent;
    let is_even = (0.5 * exponent).trunc() == 0.5 * exponent;
    let is_covered = base.is_finite() & (is_whole | base.is_sign_positive());
    nan_unless(is_covered, if is_even { size } else { size.copysign(base) })
}

/// Covers finite divisors, and the quotients that are too small to round up to a whole number in double precision.
#[inline(always)]
pub(super) fn floor_divide(a: f32, b: f32) -> f64 {
    const GREATEST_QUOTIENT: f64 = (1 << 28) as f64;

    let quotient = f64::from(a) / f64::from(b);
    if b.is_finite() & (quotient.abs() < GREATEST_QUOTIENT) { quotient.floor() } else { f64::NAN }
}

#[inline(always)]
pub(super) fn remainder(a: f32, b: f32) -> f32 {
    let rest = floor_divide(a, b).mul_add(-f64::from(b), a.into());
    (rest as f32).copysign(b)
}
