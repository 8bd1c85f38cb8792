//! The elementary functions of complex numbers, against the textbook formulas in double precision and the standard's special values.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, PI};

use larmor::{Complex32, Complex64};

use super::*;
use crate::support::*;

/// The real and imaginary parts of a number.
type Parts = (f32, f32);

/// The logarithm of twice 10³⁰.
const LOG_OF_HUGE: f32 = 69.770_7;

/// Checks a function, in both precisions, against `reference` at random places and against the `special` values.
///
/// Each special case stands for its conjugate too. Where the standard leaves a sign open, the case has the one that follows from that.
macro_rules! check {
    ($function:ident, $reference:expr, $special:expr) => {
        check(stringify!($function), |z| z.$function(), |z| z.$function(), $reference, &$special)
    };
}

fn check(
    name: &str,
    single: fn(&NDArray<Complex32>) -> Expr<Complex32>,
    double: fn(&NDArray<Complex64>) -> Expr<Complex64>,
    reference: fn(Complex64) -> Complex64,
    special: &[(Parts, Parts)],
) {
    let mut cases = Vec::new();
    for &((x, y), (re, im)) in special {
        let expected = Complex32::new(re, im).wide();
        cases.push((Complex32::new(x, y), expected));
        if !y.is_nan() {
            cases.push((Complex32::new(x, -y), expected.conj()));
        }
    }
    let special_count = cases.len();
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..2000 {
        let z = Complex32::new(log_uniform(&mut random, -8, 5), log_uniform(&mut random, -8, 5));
        cases.push((z, reference(z.wide())));
    }

    let arguments: Vec<Complex32> = cases.iter().map(|&(z, _)| z).collect();
    let wide_arguments: Vec<Complex64> = arguments.iter().map(|z| z.wide()).collect();
    let in_double = values(double(&array_of(&wide_arguments, &Device::cpu())));
    for device in both_back_ends() {
        let results = values(single(&array_of(&arguments, &device)));
        for (place, &(z, exact)) in cases.iter().enumerate() {
            let actual = results[place];
            let is_right = if place < special_count {
                ulps(actual.re, exact.re, &device) <= 8.0 && ulps(actual.im, exact.im, &device) <= 8.0
            } else {
                (actual.wide() - exact).norm() <= 1e-6 * exact.norm()
            };
            assert!(is_right, "{name}({z:?}) is {actual:?} on {device}, not {exact:?}");
        }
    }

    for (&(z, exact), actual) in cases.iter().zip(in_double).skip(special_count) {
        assert!((actual - exact).norm() <= 1e-11 * exact.norm(), "{name}({z:?}) is {actual:?}, not {exact:?}");
    }
}

#[test]
fn exponentials() {
    check!(exp, Complex64::exp, [((0.0, 0.0), (1.0, 0.0)), ((-200.0, 2.0), (-0.0, 0.0))]);
    let special = [
        ((-0.0, 0.0), (0.0, 0.0)),
        ((1e-20, 1e-20), (1e-20, 1e-20)),
        ((0.0, 1e-10), (-5e-21, 1e-10)),
        ((INF, 0.0), (INF, 0.0)),
        ((-INF, 1.0), (-1.0, 0.0)),
        ((-INF, NAN), (-1.0, 0.0)),
        ((INF, INF), (INF, NAN)),
        ((0.5, INF), (NAN, NAN)),
        ((NAN, 0.0), (NAN, 0.0)),
    ];
    check!(expm1, |z| z.exp() - 1.0, special);
}

#[test]
fn logarithms() {
    let special = [
        ((-1.0, 0.0), (-INF, 0.0)),
        ((-3.0, 0.0), (LN_2, PI)),
        ((1e-20, 1e-20), (1e-20, 1e-20)),
        ((0.0, 1e-10), (5e-21, 1e-10)),
        ((1.0, INF), (INF, FRAC_PI_2)),
        ((-INF, INF), (INF, 3.0 * FRAC_PI_4)),
        ((NAN, INF), (INF, NAN)),
        ((0.0, NAN), (NAN, NAN)),
    ];
    check!(log1p, |z| (z + 1.0).ln(), special);
    check!(log2, Complex64::log2, [((0.0, 0.0), (-INF, 0.0)), ((-8.0, 0.0), (3.0, PI / LN_2))]);
    check!(log10, Complex64::log10, [((100.0, 0.0), (2.0, 0.0))]);
}

#[test]
fn hyperbolic_functions() {
    let sinh =
        [((0.0, 0.0), (0.0, 0.0)), ((INF, 0.0), (INF, 0.0)), ((INF, 2.0), (-INF, INF)), ((NAN, 0.0), (NAN, 0.0))];
    check!(sinh, Complex64::sinh, sinh);
    let cosh = [((0.0, 0.0), (1.0, 0.0)), ((INF, 0.0), (INF, 0.0)), ((INF, NAN), (INF, NAN)), ((1.0, INF), (NAN, NAN))];
    check!(cosh, Complex64::cosh, cosh);

    let tanh = [
        ((-0.0, 0.0), (-0.0, 0.0)),
        ((0.0, INF), (0.0, NAN)),
        ((50.0, INF), (NAN, NAN)),
        ((-INF, 2.0), (-1.0, 0.0)),
        ((INF, INF), (1.0, 0.0)),
        ((NAN, 0.0), (NAN, 0.0)),
        ((1000.0, 1.0), (1.0, 0.0)),
        ((30.0, FRAC_PI_4), (1.0, 2.0 * (-60f32).exp())),
    ];
    check!(tanh, |z| z.sinh() / z.cosh(), tanh);
    check!(tan, |z| z.sin() / z.cos(), [((0.0, INF), (0.0, 1.0)), ((1e-20, 1e-20), (1e-20, 1e-20))]);
}

#[test]
fn inverse_sines_and_cosines() {
    // cosh(log 2) is 1.25.
    let asinh = [
        ((-0.0, 0.0), (-0.0, 0.0)),
        ((0.0, 1.25), (LN_2, FRAC_PI_2)),
        ((-0.0, 1.25), (-LN_2, FRAC_PI_2)),
        ((1e-20, 1e-30), (1e-20, 1e-30)),
        ((1e30, 1.0), (LOG_OF_HUGE, 1e-30)),
        ((1.0, INF), (INF, FRAC_PI_2)),
        ((INF, 1.0), (INF, 0.0)),
        ((INF, INF), (INF, FRAC_PI_4)),
        ((INF, NAN), (INF, NAN)),
        ((NAN, 0.0), (NAN, 0.0)),
        ((NAN, 1.0), (NAN, NAN)),
    ];
    check!(asinh, Complex64::asinh, asinh);
    check!(asin, Complex64::asin, [((-1.25, 0.0), (-FRAC_PI_2, LN_2)), ((1.0, 0.0), (FRAC_PI_2, 0.0))]);

    let acos = [
        ((-0.0, 0.0), (FRAC_PI_2, -0.0)),
        ((1.0, 0.0), (0.0, -0.0)),
        ((1.0, 1e-20), (1e-10, -1e-10)),
        ((-1.25, 0.0), (PI, -LN_2)),
        ((0.0, NAN), (FRAC_PI_2, NAN)),
        ((1.0, NAN), (NAN, NAN)),
        ((1.0, INF), (FRAC_PI_2, -INF)),
        ((-INF, 1.0), (PI, -INF)),
        ((-INF, INF), (3.0 * FRAC_PI_4, -INF)),
        ((NAN, INF), (NAN, -INF)),
    ];
    check!(acos, Complex64::acos, acos);
    let acosh = [
        ((0.0, 0.0), (0.0, FRAC_PI_2)),
        ((-1.25, 0.0), (LN_2, PI)),
        ((-1e30, 1.0), (LOG_OF_HUGE, PI)),
        ((INF, 1.0), (INF, 0.0)),
        ((-INF, NAN), (INF, NAN)),
    ];
    check!(acosh, Complex64::acosh, acosh);
}

#[test]
fn inverse_tangents() {
    // tanh(log 2) is 0.6.
    let atanh = [
        ((-0.0, 0.0), (-0.0, 0.0)),
        ((1.0, 0.0), (INF, 0.0)),
        ((1.0, 1e-30), (0.5 * LOG_OF_HUGE, FRAC_PI_4)),
        ((-1.0 / 0.6, 0.0), (-LN_2, FRAC_PI_2)),
        ((1e30, 1e30), (5e-31, FRAC_PI_2)),
        ((0.0, NAN), (0.0, NAN)),
        ((1.0, NAN), (NAN, NAN)),
        ((1.0, INF), (0.0, FRAC_PI_2)),
        ((-INF, 1.0), (-0.0, FRAC_PI_2)),
        ((INF, NAN), (0.0, NAN)),
    ];
    check!(atanh, Complex64::atanh, atanh);
    check!(atan, Complex64::atan, [((0.0, 1.0), (0.0, INF)), ((-0.0, 1.0 / 0.6), (-FRAC_PI_2, LN_2))]);
}

#[test]
fn signs_and_simple_powers() {
    let signs = [
        ((-3.0, 4.0), (-0.6, 0.8)),
        ((3e-36, 4e-36), (0.6, 0.8)),
        ((2.4e38, 3.2e38), (0.6, 0.8)),
        ((INF, INF), (NAN, NAN)),
        ((INF, NAN), (NAN, NAN)),
    ];
    check!(sign, |z| z / z.norm(), signs);
    check!(square, |z| z * z, []);
    check!(reciprocal, |z| z.inv(), []);

    for device in both_back_ends() {
        let z =
            array_of(&[(-0.0, 0.0), (-INF, 2.5), (-1.5, INF), (NAN, INF)].map(|(x, y)| Complex32::new(x, y)), &device);
        assert_eq!(values(z.sign())[..3], [Complex32::ZERO, -Complex32::ONE, Complex32::I]);
        assert_eq!(values(z.round())[1..3], [Complex32::new(-INF, 2.0), Complex32::new(-2.0, INF)]);
        assert_eq!(values(z.is_infinite() + z.is_nan() * 2 + z.logical_not() * 4), [4, 1, 1, 3]);
    }
}
