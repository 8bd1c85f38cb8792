//! Complex roots, exponentials, logarithms and powers, with the special values of C99 and NumPy.

use super::arithmetic::{is_infinite, is_single_precision, quotient};
use crate::array::cast;
use crate::{Complex, Complex64, Float};

/// Whole powers below this are products, as in NumPy, so that `i²` is exactly -1.
const WHOLE_POWERS_BELOW: f64 = 100.0;

/// About the greatest arguments whose exponentials are finite, in single and in double precision.
const GREATEST_SINGLE_EXPONENT: f64 = 88.0;
const GREATEST_DOUBLE_EXPONENT: f64 = 709.0;

/// The principal square root, whose real part is never negative.
pub(super) fn sqrt<F: Float>(a: Complex<F>) -> Complex<F> {
    let Complex { re: x, im: y }: Complex64 = cast(a);
    if y.is_infinite() {
        return cast(Complex::new(f64::INFINITY, y));
    }

    // An even power of two keeps the sum below from overflowing, or from losing its digits.
    let (scale, root_of_scale) = match x.abs().max(y.abs()) {
        1e300.. => (0.25, 0.5),
        ..1e-300 => (2f64.powi(108), 2f64.powi(54)),
        _ => (1.0, 1.0),
    };
    // These are the sizes of the root's two parts. The smaller comes from the larger, since its own formula would cancel.
    let larger = (0.5 * ((x * scale).hypot(y * scale) + (x * scale).abs())).sqrt() / root_of_scale;
    let smaller = if larger == 0.0 { 0.0 } else { y.abs() / (2.0 * larger) };

    let root =
        if x < 0.0 { Complex::new(smaller, larger.copysign(y)) } else { Complex::new(larger, smaller.copysign(y)) };
    cast(root)
}

/// Multiplies `factor` by `other`, except that a `factor` of 0 stays 0 even if `other` is infinite or NaN.
fn times_keeping_zero<F: Float>(factor: F, other: F) -> F {
    if factor == F::zero() { factor } else { factor * other }
}

/// Whether `exp(x)` overflows, or nearly does.
fn exp_overflows<F: Float>(x: F) -> bool {
    x > cast(if is_single_precision::<F>() { GREATEST_SINGLE_EXPONENT } else { GREATEST_DOUBLE_EXPONENT })
}

/// Multiplies both `factors` by `exp(x)`, which is taken in two halves where it alone would overflow.
fn times_exp<F: Float>(factors: Complex<F>, x: F) -> Complex<F> {
    let times = |a: Complex<F>, size: F| Complex::new(times_keeping_zero(a.re, size), times_keeping_zero(a.im, size));
    if !exp_overflows(x) {
        return times(factors, x.exp());
    }
    let half = (x * cast(0.5)).exp();
    times(times(factors, half), half)
}

pub(super) fn exp<F: Float>(a: Complex<F>) -> Complex<F> {
    if a.re.is_infinite() && !a.im.is_finite() {
        return if a.re < F::zero() { Complex::default() } else { Complex::new(a.re, F::nan()) };
    }
    times_exp(Complex::cis(a.im), a.re)
}

/// The principal value of the natural logarithm.
pub(super) fn log<F: Float>(a: Complex<F>) -> Complex<F> {
    let Complex { re: x, im: y }: Complex64 = cast(a);
    let larger = x.abs().max(y.abs());
    let real = if is_infinite(a) {
        f64::INFINITY
    } else if x.is_nan() || y.is_nan() {
        f64::NAN
    } else if larger == 0.0 {
        f64::NEG_INFINITY
    } else {
        // The magnitude itself could overflow, and near 1 its rounding would be all of its logarithm.
        let ratio = x.abs().min(y.abs()) / larger;
        larger.ln() + 0.5 * (ratio * ratio).ln_1p()
    };
    Complex::new(cast(real), a.arg())
}

/// The complex number `even cosh(y) + i odd sinh(y)`, which is the form of both the complex sine and the cosine.
fn times_hyperbolic<F: Float>(even: F, odd: F, y: F) -> Complex<F> {
    let odd = if y.is_sign_negative() { -odd } else { odd };
    let size = y.abs();
    if size == F::zero() {
        Complex::new(even, size.copysign(odd))
    } else if exp_overflows(size) {
        times_exp(Complex::new(even, odd).scale(cast(0.5)), size)
    } else {
        Complex::new(times_keeping_zero(even, size.cosh()), times_keeping_zero(odd, size.sinh()))
    }
}

pub(super) fn sin<F: Float>(a: Complex<F>) -> Complex<F> {
    if !a.re.is_finite() && a.im.is_infinite() {
        return Complex::new(F::nan(), a.im);
    }
    times_hyperbolic(a.re.sin(), a.re.cos(), a.im)
}

pub(super) fn cos<F: Float>(a: Complex<F>) -> Complex<F> {
    if !a.re.is_finite() && a.im.is_infinite() {
        return Complex::new(F::infinity(), F::nan());
    }
    times_hyperbolic(a.re.cos(), -a.re.sin(), a.im)
}

/// The principal value of `base` to the power `exponent`, computed in double precision.
pub(super) fn power<F: Float>(base: Complex<F>, exponent: Complex<F>) -> Complex<F> {
    let base: Complex64 = cast(base);
    let exponent: Complex64 = cast(exponent);
    let is_real = exponent.im == 0.0;
    let result = if exponent == Complex64::ZERO {
        Complex64::ONE
    } else if base == Complex64::ZERO {
        if exponent.re > 0.0 { Complex64::ZERO } else { Complex::new(f64::NAN, f64::NAN) }
    } else if is_real && exponent.re.abs() < WHOLE_POWERS_BELOW && exponent.re.fract() == 0.0 {
        let factor = if exponent.re < 0.0 { quotient(Complex64::ONE, base) } else { base };
        factor.powu(exponent.re.abs() as u32)
    } else if is_real {
        let logarithm = log(base);
        exp(Complex::new(times_keeping_zero(logarithm.re, exponent.re), times_keeping_zero(logarithm.im, exponent.re)))
    } else {
        exp(exponent * log(base))
    };
    cast(result)
}
