//! The hyperbolic and inverse functions of single numbers, `expm1` and `log1p`, with the special values of the Array API standard.
//!
//! They are in double precision, which serves single precision too. The complex inverses follow Kahan, "Branch cuts for complex
//! elementary functions" (1987). The real ones are here because the standard library's overflow, or lose digits near ±1.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::arithmetic::is_infinite;
use super::transcendental::{exp, log, sqrt};
use crate::Complex64;

/// Beyond this size, 1 is lost in the rounding of a number's square.
const LARGE: f64 = 1e9;
/// Beyond this size, the hyperbolic tangent rounds to ±1.
const TANH_SATURATES: f64 = 20.0;

pub(super) fn asinh(x: f64) -> f64 {
    let size = x.abs();
    if size > LARGE {
        return (size.ln() + LN_2).copysign(x);
    }
    let square = size * size;
    (size + square / (1.0 + (1.0 + square).sqrt())).ln_1p().copysign(x)
}

pub(super) fn acosh(x: f64) -> f64 {
    if x < 1.0 {
        return f64::NAN;
    }
    if x > LARGE {
        return x.ln() + LN_2;
    }
    let excess = x - 1.0;
    (excess + (excess * (x + 1.0)).sqrt()).ln_1p()
}

pub(super) fn atanh(x: f64) -> f64 {
    let size = x.abs();
    (0.5 * (2.0 * size / (1.0 - size)).ln_1p()).copysign(x)
}

pub(super) fn complex_expm1(z: Complex64) -> Complex64 {
    let Complex64 { re: x, im: y } = z;
    if z == Complex64::ZERO {
        return Complex64::new(0.0, y);
    }
    if x.abs() < 1.0 {
        // cos(y) - 1 is -2 sin²(y / 2), which does not cancel.
        return Complex64::new(x.exp_m1() * y.cos() - 2.0 * (0.5 * y).sin().powi(2), x.exp() * y.sin());
    }
    exp(z) - 1.0
}

pub(super) fn complex_log1p(z: Complex64) -> Complex64 {
    let Complex64 { re: x, im: y } = z;
    if x.abs() < 0.5 && y.abs() < 0.5 {
        return Complex64::new(0.5 * (x * (2.0 + x) + y * y).ln_1p(), y.atan2(1.0 + x));
    }
    log(z + 1.0)
}

pub(super) fn complex_tanh(z: Complex64) -> Complex64 {
    let Complex64 { re: x, im: y } = z;
    if x.is_infinite() || y == 0.0 {
        return Complex64::new(x.tanh(), 0f64.copysign(y));
    }
    if !y.is_finite() {
        return Complex64::new(if x == 0.0 { x } else { f64::NAN }, f64::NAN);
    }

    let (sin, cos) = y.sin_cos();
    if x.abs() > TANH_SATURATES {
        return Complex64::new(x.signum(), 4.0 * sin * cos * (-2.0 * x.abs()).exp());
    }
    let sinh = x.sinh();
    Complex64::new(sinh * x.cosh(), sin * cos).unscale(sinh * sinh + cos * cos)
}

fn is_large(z: Complex64) -> bool {
    z.re.abs() > LARGE || z.im.abs() > LARGE
}

/// For `z = sin(u + iv)`, whose real part is `sin(u) cosh(v)`: `cos(u) cosh(v)` and `v`. Both `asin` and `acos` follow from those.
fn cosine_and_height(z: Complex64) -> (f64, f64) {
    let Complex64 { re: x, im: y } = z;
    if is_large(z) {
        return (y.abs(), (log(z).re + LN_2).copysign(y));
    }
    if x == 0.0 && y.is_nan() {
        return (1.0, y);
    }

    // With the signs taken off, all four parts are positive, and neither sum cancels.
    let below = sqrt(Complex64::new(1.0 - x.abs(), y.abs()));
    let above = sqrt(Complex64::new(1.0 + x.abs(), y.abs()));
    let cosine = below.re * above.re + below.im * above.im;
    (cosine, asinh(below.re * above.im + below.im * above.re).copysign(y))
}

pub(super) fn complex_asin(z: Complex64) -> Complex64 {
    let (cosine, height) = cosine_and_height(z);
    Complex64::new(z.re.atan2(cosine), height)
}

pub(super) fn complex_acos(z: Complex64) -> Complex64 {
    let (cosine, height) = cosine_and_height(z);
    Complex64::new(cosine.atan2(z.re), -height)
}

pub(super) fn complex_atanh(z: Complex64) -> Complex64 {
    let x = z.re.abs();
    let y = z.im.abs();
    let with_signs = |real: f64, imag: f64| Complex64::new(real.copysign(z.re), imag.copysign(z.im));

    if is_infinite(z) || (x == 0.0 && y.is_nan()) {
        return with_signs(0.0, if y.is_nan() { y } else { FRAC_PI_2 });
    }
    if is_large(z) {
        // It is 1 / z + iπ / 2. Halving keeps the magnitude from overflowing.
        let half_size = (0.5 * x).hypot(0.5 * y);
        let part_of_inverse = |part: f64| 0.25 * (part / half_size) / half_size;
        return with_signs(part_of_inverse(x), FRAC_PI_2 - part_of_inverse(y));
    }

    let gap = 1.0 - x;
    let is_at_pole = gap == 0.0 && y < 1.0 / LARGE;
    let real = if is_at_pole { 0.5 * (LN_2 - y.ln()) } else { 0.25 * (4.0 * x / (gap * gap + y * y)).ln_1p() };
    with_signs(real, 0.5 * (2.0 * y).atan2(gap * (1.0 + x) - y * y))
}
