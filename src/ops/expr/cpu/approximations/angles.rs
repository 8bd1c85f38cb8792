//! Approximations of the trigonometric functions and their inverses.

use std::f32::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4};

use super::{nan_unless, nearest_whole, polynomial};

/// Three numbers whose sum is π/2 to 72 bits.
const QUARTER_TURN: [f32; 3] = [FRAC_PI_2, -4.371_139e-8, -1.715_124_5e-15];
/// Up to this angle, those bits leave the remainder by a quarter turn its full precision.
const GREATEST_ANGLE: f32 = (1 << 20) as f32;

/// `(sin(r) - r) / r³` in powers of `r²`, for `r` within ±0.83. That is beyond π/4, since quarter turns are counted roughly.
const SIN: [f32; 3] = [-0.166_666_5, 0.008_331_838, -0.000_194_733_35];
/// `cos(r)` in powers of `r²`, for `r` within ±0.83.
const COS: [f32; 5] = [1.0, -0.5, 0.041_666_638, -0.001_388_695_1, 2.439_223_3e-5];
/// `(atan(t) - t) / t³` in powers of `t²`, for `t` within ±0.5.
const ATAN: [f32; 5] = [-0.333_332_36, 0.199_942_93, -0.141_758_17, 0.101_638_44, -0.051_388_34];

const SIGN_BIT: u32 = 1 << 31;

/// Negates `x` if the highest of `bits` is set.
#[inline(always)]
fn flip_sign(x: f32, bits: u32) -> f32 {
    f32::from_bits(x.to_bits() ^ (bits & SIGN_BIT))
}

/// Covers the angles within ±[`GREATEST_ANGLE`].
#[inline(always)]
pub(super) fn sin_cos(x: f32) -> (f32, f32) {
    let size = nan_unless(x.abs() <= GREATEST_ANGLE, x.abs());
    let (whole, quarters) = nearest_whole(size, FRAC_2_PI);
    let mut rest = size;
    for part in QUARTER_TURN {
        rest = whole.mul_add(-part, rest);
    }

    let square = rest * rest;
    let sin = (rest * square).mul_add(polynomial(square, SIN), rest);
    let cos = polynomial(square, COS);

    // Each quarter turn swaps the two. The sine is negative in the third and fourth quarters, and the cosine a quarter earlier.
    let is_swapped = quarters & 1 == 1;
    let turn = (quarters as u32) << 30;
    let turned_sin = flip_sign(if is_swapped { cos } else { sin }, turn ^ x.to_bits());
    let turned_cos = flip_sign(if is_swapped { sin } else { cos }, turn.wrapping_add(1 << 30));
    (turned_sin, turned_cos)
}

#[inline(always)]
pub(super) fn tan(x: f32) -> f32 {
    let (sin, cos) = sin_cos(x);
    sin / cos
}

/// Covers the points whose coordinates can be added without overflow.
#[inline(always)]
pub(super) fn atan2(y: f32, x: f32) -> f32 {
    let is_steep = y.abs() > x.abs();
    let smaller = if is_steep { x.abs() } else { y.abs() };
    let larger = if is_steep { y.abs() } else { x.abs() };

    // The angle is measured from the nearest axis, or else from the diagonal.
    let is_diagonal = 2.0 * smaller > larger;
    let rise = if is_diagonal { smaller - larger } else { smaller };
    let run = if is_diagonal { smaller + larger } else { larger };
    let slope = rise / if run == 0.0 { 1.0 } else { run };
    let square = slope * slope;
    let rest = (slope * square).mul_add(polynomial(square, ATAN), slope);

    // The whole angle is some eighths of a turn, plus or minus that.
    let mut eighths = if is_diagonal { 1.0f32 } else { 0.0 };
    eighths = if is_steep { 2.0 - eighths } else { eighths };
    eighths = if x.is_sign_negative() { 4.0 - eighths } else { eighths };
    let rest = if is_steep != x.is_sign_negative() { -rest } else { rest };
    let angle = eighths.mul_add(FRAC_PI_4, eighths.mul_add(0.5 * QUARTER_TURN[1], rest));
    nan_unless(run <= f32::MAX, angle.copysign(y))
}

/// `sqrt(1 - x²)`. The fused product keeps the difference from cancelling.
#[inline(always)]
fn other_side(x: f32) -> f32 {
    x.mul_add(-x, 1.0).sqrt()
}

#[inline(always)]
pub(super) fn asin(x: f32) -> f32 {
    atan2(x, other_side(x))
}

#[inline(always)]
pub(super) fn acos(x: f32) -> f32 {
    atan2(other_side(x), x)
}
