//! Approximations of the exponential, the logarithm, and the hyperbolic functions that follow from them.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::{nan_unless, nearest_whole, polynomial};

/// What rounding to `f32` took from the logarithms of 2.
const LN_2_REST: f32 = -1.904_654_2e-9;
const LOG10_2_REST: f32 = -1.432_098_9e-8;

/// `(exp(r) - 1 - r) / r²`, for `r` within ±ln(2) / 2.
const EXP: [f32; 5] = [0.499_999_97, 0.166_665_46, 0.041_667_435, 0.008_366_259, 0.001_387_064_6];
/// `(log(1 + f) - f) / f²`, for `1 + f` from √½ to √2.
const LOG: [f32; 9] = [
    -0.499_999_88,
    0.333_333_25,
    -0.250_016_03,
    0.200_020_07,
    -0.166_086_67,
    0.141_809_36,
    -0.132_452_89,
    0.129_109_62,
    -0.076_245_63,
];

/// Up to this argument, the power of two in an exponential is finite.
const GREATEST_EXPONENT: f32 = 88.0;
const MANTISSA_BITS: u32 = 23;

/// 2 to the `power`, which is from -126 to 127.
#[inline(always)]
fn two_to_the(power: i32) -> f32 {
    f32::from_bits((power.wrapping_add(127) as u32) << MANTISSA_BITS)
}

/// The `k` and `p` for which `exp(x)` is `2ᵏ (1 + p)`, with `p` small.
#[inline(always)]
fn split_exp(x: f32) -> (i32, f32) {
    let (whole, power) = nearest_whole(x, LOG2_E);
    let rest = whole.mul_add(-LN_2_REST, whole.mul_add(-LN_2, x));
    (power, (rest * rest).mul_add(polynomial(rest, EXP), rest))
}

/// Covers all arguments.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    const OVERFLOWS: f32 = 89.0;
    const VANISHES: f32 = -104.0;

    // Arguments whose results vanish are kept from the arithmetic, which is slow when it underflows.
    let vanishes = x < VANISHES;
    let bounded = if x > OVERFLOWS { OVERFLOWS } else { x };
    let (power, excess) = split_exp(if vanishes { 0.0 } else { bounded });

    // The power of two is taken in halves, since by itself it may be out of range.
    let first = two_to_the(power >> 1);
    let second = two_to_the(power - (power >> 1));
    let result = excess.mul_add(first, first) * second;
    if vanishes { 0.0 } else { result }
}

/// Covers the arguments whose exponentials are far from overflowing.
#[inline(always)]
pub(super) fn finite_exp(x: f32) -> f32 {
    nan_unless(x <= GREATEST_EXPONENT, exp(x))
}

/// `exp(x) - 1`, for `x` from -87 to [`GREATEST_EXPONENT`].
#[inline(always)]
fn unchecked_expm1(x: f32) -> f32 {
    let (power, excess) = split_exp(x);
    let scale = two_to_the(power);
    excess.mul_add(scale, scale - 1.0)
}

#[inline(always)]
pub(super) fn expm1(x: f32) -> f32 {
    const SATURATES: f32 = -20.0;

    let bounded = if x < SATURATES { SATURATES } else { x };
    nan_unless(x <= GREATEST_EXPONENT, unchecked_expm1(bounded).copysign(x))
}

#[inline(always)]
pub(super) fn sinh(x: f32) -> f32 {
    let excess = unchecked_expm1(x.abs());
    let size = 0.5 * (excess + excess / (excess + 1.0));
    nan_unless(x.abs() <= GREATEST_EXPONENT, size.copysign(x))
}

#[inline(always)]
pub(super) fn cosh(x: f32) -> f32 {
    let (power, excess) = split_exp(x.abs());
    let scale = two_to_the(power);
    let growth = excess.mul_add(scale, scale);
    nan_unless(x.abs() <= GREATEST_EXPONENT, growth.mul_add(0.5, 0.5 / growth))
}

/// Covers all arguments.
#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    const SATURATES: f32 = 10.0;

    let size = if x.abs() > SATURATES { SATURATES } else { x.abs() };
    let excess = unchecked_expm1(2.0 * size);
    (excess / (excess + 2.0)).copysign(x)
}

/// The `k` and `log(m)` for which a positive, normal `x` is `2ᵏ m`, with `m` from √½ to √2.
#[inline(always)]
fn split_log(x: f32) -> (f32, f32) {
    let power = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> MANTISSA_BITS;
    let excess = f32::from_bits(x.to_bits().wrapping_sub((power << MANTISSA_BITS) as u32)) - 1.0;
    (power as f32, (excess * excess).mul_add(polynomial(excess, LOG), excess))
}

/// Covers the logarithms of 0 and of positive, normal numbers, which have this `value`.
#[inline(always)]
fn checked_log(x: f32, value: f32) -> f32 {
    let of_others = nan_unless(x == 0.0, f32::NEG_INFINITY);
    if (f32::MIN_POSITIVE..=f32::MAX).contains(&x) { value } else { of_others }
}

#[inline(always)]
pub(super) fn log(x: f32) -> f32 {
    let (power, rest) = split_log(x);
    checked_log(x, power.mul_add(LN_2, rest))
}

#[inline(always)]
pub(super) fn log2(x: f32) -> f32 {
    let (power, rest) = split_log(x);
    checked_log(x, rest.mul_add(LOG2_E, power))
}

#[inline(always)]
pub(super) fn log10(x: f32) -> f32 {
    let (power, rest) = split_log(x);
    checked_log(x, power.mul_add(LOG10_2, rest.mul_add(LOG10_E, power * LOG10_2_REST)))
}

#[inline(always)]
pub(super) fn log1p(x: f32) -> f32 {
    // What the sum lost to rounding is put back, times the logarithm's slope.
    let sum = 1.0 + x;
    let lost = x - (sum - 1.0);
    let (power, rest) = split_log(sum);
    checked_log(sum, power.mul_add(LN_2, rest + lost / sum)).copysign(x)
}

/// Covers the arguments whose squares are finite.
#[inline(always)]
pub(super) fn asinh(x: f32) -> f32 {
    let square = x * x;
    log1p(x.abs() + square / (1.0 + (1.0 + square).sqrt())).copysign(x)
}

/// Covers the arguments whose squares are finite.
#[inline(always)]
pub(super) fn acosh(x: f32) -> f32 {
    let excess = x - 1.0;
    nan_unless(x >= 1.0, log1p(excess + excess.mul_add(excess, 2.0 * excess).sqrt()))
}

#[inline(always)]
pub(super) fn atanh(x: f32) -> f32 {
    let size = x.abs();
    nan_unless(size < 1.0, 0.5 * log1p(2.0 * size / (1.0 - size))).copysign(x)
}
