//! *Butterflies*: forward transforms of 2 to 31 values, written out so that they stay in registers.
//!
//! Each value is a vector with one line in each lane, so several lines are transformed at once. `x[j]` is input `j`,
//! and `k` numbers the results.

use std::f64::consts::FRAC_1_SQRT_2;

use pulp::Simd;

use super::vector::{Precision, Twiddle, Vector};
use crate::array::cast;
use crate::ops::fft::numbers::root_of_unity;

/// The table that [`transform`] needs for `radix`: the cosine and sine of `2π jk / odd`, where `odd` is the radix
/// without its factors of 2. It has a row for each `k`, and both `j` and `k` run from 1 to half of `odd`.
pub(super) fn constants<F: Precision>(radix: usize) -> Vec<[F; 2]> {
    let odd = radix >> radix.trailing_zeros();
    let exponents = (1..=odd / 2).flat_map(|k| (1..=odd / 2).map(move |j| j * k));
    exponents.map(|exponent| root_of_unity(exponent, odd)).map(|root| [cast(root.re), cast(-root.im)]).collect()
}

/// Transforms the `R` values `x`, and gives the results to `put`.
#[inline(always)]
pub(super) fn transform<F: Precision, S: Simd, const R: usize>(
    simd: S,
    x: [Vector<F, S>; R],
    constants: &[[F; 2]],
    put: &impl Sink<F, S>,
) {
    match R {
        2 => put.all([x[0] + x[1], x[0] - x[1]]),
        4 => put.all(four([x[0], x[1], x[2], x[3]])),
        8 => put.all(eight(&x)),
        16 => sixteen(&x, put),
        6 => twice_odd::<F, S, 3>(simd, &x, constants, put),
        10 => twice_odd::<F, S, 5>(simd, &x, constants, put),
        _ => odd(simd, x, constants, put, 1, 0, R),
    }
}

/// Where a butterfly's results go. A closure would not be inlined into the code that has the SIMD features enabled.
pub(super) trait Sink<F: Precision, S: Simd> {
    /// Takes result number `k`.
    fn one(&self, k: usize, value: Vector<F, S>);

    /// Takes all results, in order.
    #[inline(always)]
    fn all<const N: usize>(&self, values: [Vector<F, S>; N]) {
        for (k, value) in values.into_iter().enumerate() {
            self.one(k, value);
        }
    }
}

/// The transform of four values.
#[inline(always)]
fn four<F: Precision, S: Simd>([a, b, c, d]: [Vector<F, S>; 4]) -> [Vector<F, S>; 4] {
    let even = a + c;
    let odd = b + d;
    let [first, third] = (a - c).minus_plus_i(b - d);
    [even + odd, first, even - odd, third]
}

/// The transform of eight values, from those of the even and of the odd ones.
#[inline(always)]
fn eight<F: Precision, S: Simd>(x: &[Vector<F, S>]) -> [Vector<F, S>; 8] {
    let even = four([x[0], x[2], x[4], x[6]]);
    let odd = four([x[1], x[3], x[5], x[7]]);
    let half_root: F = cast(FRAC_1_SQRT_2);
    // The twiddles of `odd[1]` and `odd[3]` are (1 - i)/√2 and -(1 + i)/√2.
    let [y1, y5] = even[1].plus_minus_scaled(half_root, odd[1].minus_plus_i(odd[1])[0]);
    let [y2, y6] = even[2].minus_plus_i(odd[2]);
    let [y7, y3] = even[3].plus_minus_scaled(half_root, odd[3].minus_plus_i(odd[3])[1]);
    [even[0] + odd[0], y1, y2, y3, even[0] - odd[0], y5, y6, y7]
}

/// The transform of sixteen values, as two rounds of four transforms of four.
#[inline(always)]
fn sixteen<F: Precision, S: Simd>(x: &[Vector<F, S>], put: &impl Sink<F, S>) {
    // The cosine and sine of π/8.
    const COS: f64 = 0.923_879_532_511_286_7;
    const SIN: f64 = 0.382_683_432_365_089_8;
    // `wN` is exp(-2πi N/16).
    let w1 = Twiddle::new(COS, -SIN);
    let w3 = Twiddle::new(SIN, -COS);
    let w9 = Twiddle::new(-COS, SIN);
    let w2 = Twiddle::new(FRAC_1_SQRT_2, -FRAC_1_SQRT_2);
    let w6 = Twiddle::new(-FRAC_1_SQRT_2, -FRAC_1_SQRT_2);

    let a = four([x[0], x[4], x[8], x[12]]);
    let b = four([x[1], x[5], x[9], x[13]]);
    let c = four([x[2], x[6], x[10], x[14]]);
    let d = four([x[3], x[7], x[11], x[15]]);
    put_quarter(put, 0, four([a[0], b[0], c[0], d[0]]));
    put_quarter(put, 1, four([a[1], b[1].twiddled(&w1), c[1].twiddled(&w2), d[1].twiddled(&w3)]));
    put_quarter(put, 2, four([a[2], b[2].twiddled(&w2), c[2].times_minus_i(), d[2].twiddled(&w6)]));
    put_quarter(put, 3, four([a[3], b[3].twiddled(&w3), c[3].twiddled(&w6), d[3].twiddled(&w9)]));
}

/// Gives `put` every fourth of sixteen results, from number `first` on.
#[inline(always)]
fn put_quarter<F: Precision, S: Simd>(put: &impl Sink<F, S>, first: usize, [a, b, c, d]: [Vector<F, S>; 4]) {
    put.one(first, a);
    put.one(first + 4, b);
    put.one(first + 8, c);
    put.one(first + 12, d);
}

/// The transform of `2 P` values for an odd `P`. Two and `P` have no common factor, so they combine without twiddles.
#[inline(always)]
fn twice_odd<F: Precision, S: Simd, const P: usize>(
    simd: S,
    x: &[Vector<F, S>],
    constants: &[[F; 2]],
    put: &impl Sink<F, S>,
) {
    let mut sums = [x[0]; P];
    let mut differences = [x[0]; P];
    for j in 0..P {
        let a = x[2 * j];
        let b = x[(2 * j + P) % (2 * P)];
        sums[j] = a + b;
        differences[j] = a - b;
    }
    odd(simd, sums, constants, put, P + 1, 0, 2 * P);
    odd(simd, differences, constants, put, P + 1, P, 2 * P);
}

/// The transform of an odd number `P` of values. Result `k` goes to `put` as number `(k * step + first) % wrap`.
///
/// Inputs `j` and `P - j` share their cosines and sines, which saves three quarters of the multiplications.
#[inline(always)]
fn odd<F: Precision, S: Simd, const P: usize>(
    simd: S,
    mut x: [Vector<F, S>; P],
    constants: &[[F; 2]],
    put: &impl Sink<F, S>,
    step: usize,
    first: usize,
    wrap: usize,
) {
    let half = P / 2;
    let constants = &constants[..half * half];
    let mut total = x[0];
    for j in 1..=half {
        let sum = x[j] + x[P - j];
        let difference = x[j] - x[P - j];
        x[j] = sum;
        x[P - j] = difference;
        total = total + x[j];
    }
    put.one(first, total);

    for k in 1..half + 1 {
        let row = &constants[(k - 1) * half..][..half];
        let mut cosines = x[1].mul_add(Vector::splat(simd, row[0][0]), x[0]);
        let mut sines = x[P - 1] * Vector::splat(simd, row[0][1]);
        for j in 2..half + 1 {
            cosines = x[j].mul_add(Vector::splat(simd, row[j - 1][0]), cosines);
            sines = x[P - j].mul_add(Vector::splat(simd, row[j - 1][1]), sines);
        }
        let [low, high] = cosines.minus_plus_i(sines);
        put.one((k * step + first) % wrap, low);
        put.one(((P - k) * step + first) % wrap, high);
    }
}
