//! Infinities, NaN, signed zeros, and the arguments at which a function's usual formula loses its digits.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use larmor::ops::Expr;
use larmor::{ArrayRef, Complex32, Device, NDArray};

use crate::support::*;

const INF: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;
/// The magnitudes of the real arguments. `exp(89)` is just too large for an `f32`.
const SIZES: [f32; 14] = [0.0, 1e-30, 0.25, 0.999_999, 1.0, 1.000_001, 1.001, 2.0, 2.5, 3.0, 89.0, 1e30, INF, NAN];

/// The real and imaginary parts of a number.
type Parts = (f32, f32);
type Function<T> = fn(&ArrayRef<T>) -> Expr<'_, T>;

/// Returns whether `actual` is `expected` within a relative `tolerance`.
///
/// Zeros and infinities must be exact, with their signs. A GPU may flush what is subnormal.
fn agrees(actual: f32, expected: f32, tolerance: f32) -> bool {
    if expected.is_nan() {
        return actual.is_nan();
    }
    if expected.is_subnormal() {
        return actual.abs() < f32::MIN_POSITIVE;
    }
    let is_close = expected.is_normal() && (actual / expected - 1.0).abs() < tolerance;
    is_close || actual.to_bits() == expected.to_bits()
}

fn real_arguments() -> Vec<f32> {
    SIZES.into_iter().flat_map(|size| [size, -size]).collect()
}

fn complex_array(values: impl Iterator<Item = Parts>, device: &Device) -> NDArray<Complex32> {
    let values: Vec<Complex32> = values.map(|(re, im)| Complex32::new(re, im)).collect();
    NDArray::from_vec(values.len(), values).unwrap().on(device)
}

/// Checks that `function` takes the first of each case to the second, and the conjugate of one to that of the other.
fn check_complex(name: &str, function: Function<Complex32>, cases: &[(Parts, Parts)]) {
    let conjugates = cases.iter().map(|&((x, y), (re, im))| ((x, -y), (re, -im)));
    let cases: Vec<(Parts, Parts)> = cases.iter().copied().chain(conjugates).collect();
    for device in both_back_ends() {
        let arguments = complex_array(cases.iter().map(|&(argument, _)| argument), &device);
        let results = function(&arguments).eval().unwrap().to_vec().unwrap();
        for ((argument, (re, im)), actual) in cases.iter().zip(results) {
            let is_right = agrees(actual.re, *re, 1e-5) && agrees(actual.im, *im, 1e-5);
            assert!(is_right, "{name}{argument:?} is {actual:?} on {device}, not ({re}, {im})");
        }
    }
}

#[test]
fn real_functions_agree_with_double_precision() {
    type Reference = fn(f64) -> f64;
    let functions: [(&str, Function<f32>, Reference); 5] = [
        ("sqrt", |x| x.sqrt(), f64::sqrt),
        ("exp", |x| x.exp(), f64::exp),
        ("log", |x| x.log(), f64::ln),
        ("sin", |x| x.sin(), f64::sin),
        ("cos", |x| x.cos(), f64::cos),
    ];
    let arguments = real_arguments();
    for device in both_back_ends() {
        let array = NDArray::from_vec(arguments.len(), arguments.clone()).unwrap().on(&device);
        for (name, function, reference) in functions {
            for (&x, actual) in arguments.iter().zip(function(&array).eval().unwrap().to_vec().unwrap()) {
                assert!(agrees(actual, reference(x.into()) as f32, 1e-6), "{name}({x}) is {actual} on {device}");
            }
        }
    }
}

#[test]
fn real_powers_agree_with_double_precision() {
    let arguments = real_arguments();
    for device in both_back_ends() {
        let bases = NDArray::from_vec([arguments.len(), 1], arguments.clone()).unwrap().on(&device);
        let exponents = NDArray::from_vec(arguments.len(), arguments.clone()).unwrap();
        let powers = bases.pow(&exponents).eval().unwrap();
        let powers = powers.host().unwrap();
        for (row, &base) in arguments.iter().enumerate() {
            for (column, &exponent) in arguments.iter().enumerate() {
                let actual = powers[[row, column]];
                let expected = f64::from(base).powf(exponent.into()) as f32;
                // The rounding of the result's logarithm becomes its relative error.
                let tolerance = 3e-7 * (2.0 + expected.abs().ln().abs());
                assert!(agrees(actual, expected, tolerance), "{base} to the {exponent} is {actual} on {device}");
            }
        }
    }
}

#[test]
fn logarithms_keep_their_digits_near_one() {
    let steps: Vec<f32> = (-40..40i32).filter(|&n| n != 0).map(|n| n.pow(3) as f32 * f32::EPSILON).collect();
    for device in both_back_ends() {
        let real = NDArray::from_fn(steps.len(), |i| 1.0 + steps[i[0]]).unwrap().on(&device);
        let complex = complex_array(steps.iter().map(|&step| (1.0, step)), &device);
        let of_real = real.log().eval().unwrap().to_vec().unwrap();
        let of_complex = complex.log().eval().unwrap().to_vec().unwrap();
        for (place, &step) in steps.iter().enumerate() {
            let step = f64::from(step);
            assert!(agrees(of_real[place], step.ln_1p() as f32, 5e-7), "1 + {step} on {device}");
            let expected = 0.5 * (step * step).ln_1p();
            assert!(agrees(of_complex[place].re, expected as f32, 1e-6), "1 + {step}i on {device}");
        }
    }
}

// The special values below are those of Annex G of the C standard, which NumPy gives too.

#[test]
fn complex_roots() {
    let cases = [
        ((-INF, 3.0), (0.0, INF)),
        ((INF, 3.0), (INF, 0.0)),
        ((3.0, INF), (INF, INF)),
        ((-INF, INF), (INF, INF)),
        ((NAN, INF), (INF, INF)),
        ((INF, NAN), (INF, NAN)),
        ((NAN, 1.0), (NAN, NAN)),
        ((-0.0, 0.0), (0.0, 0.0)),
        ((-4.0, 0.0), (0.0, 2.0)),
        ((-4.0, 1e-20), (2.5e-21, 2.0)),
        ((3e38, 3e38), (1.902_977e19, 7.882_388e18)),
        ((3e-36, 4e-36), (2e-18, 1e-18)),
    ];
    check_complex("sqrt", |z| z.sqrt(), &cases);
}

#[test]
fn complex_exponentials() {
    let cases = [
        ((INF, 0.0), (INF, 0.0)),
        ((INF, 2.0), (-INF, INF)),
        ((-INF, 2.0), (-0.0, 0.0)),
        ((NAN, 0.0), (NAN, 0.0)),
        ((1.0, INF), (NAN, NAN)),
        ((100.0, 0.0), (INF, 0.0)),
        ((89.0, 0.8), (3.127_924e38, 3.220_631e38)),
    ];
    check_complex("exp", |z| z.exp(), &cases);
}

#[test]
fn complex_logarithms() {
    let cases = [
        ((0.0, 0.0), (-INF, 0.0)),
        ((-0.0, 0.0), (-INF, PI)),
        ((-1.0, 0.0), (0.0, PI)),
        ((1.0, INF), (INF, FRAC_PI_2)),
        ((-INF, 1.0), (INF, PI)),
        ((INF, INF), (INF, FRAC_PI_4)),
        ((INF, NAN), (INF, NAN)),
        ((1.0, NAN), (NAN, NAN)),
        ((3e38, 3e38), (88.943_42, FRAC_PI_4)),
    ];
    check_complex("log", |z| z.log(), &cases);
}

#[test]
fn complex_sines_and_cosines() {
    let sines =
        [((0.0, INF), (0.0, INF)), ((2.0, INF), (INF, -INF)), ((0.0, 100.0), (0.0, INF)), ((INF, 1.0), (NAN, NAN))];
    check_complex("sin", |z| z.sin(), &sines);
    let cosines = [((0.0, INF), (INF, -0.0)), ((2.0, INF), (-INF, -INF)), ((0.0, 89.0), (2.244_806_4e38, -0.0))];
    check_complex("cos", |z| z.cos(), &cosines);
}

/// Fails unless `expression` gives exactly the `expected` values. NaN equals NaN here, and a zero may have either sign.
#[track_caller]
fn assert_exactly(expression: Expr<Complex32>, expected: &[Parts], device: &Device) {
    let is_same = |actual: f32, expected: f32| actual == expected || (actual.is_nan() && expected.is_nan());
    let results = expression.eval().unwrap().to_vec().unwrap();
    assert_eq!(results.len(), expected.len());
    for (actual, &(re, im)) in results.iter().zip(expected) {
        assert!(is_same(actual.re, re) && is_same(actual.im, im), "{results:?} on {device}, not {expected:?}");
    }
}

#[test]
fn complex_magnitudes_quotients_and_powers() {
    for device in both_back_ends() {
        let array = |values: &[Parts]| complex_array(values.iter().copied(), &device);
        let partly_nan = array(&[(INF, NAN), (NAN, -INF), (1.0, NAN)]);
        assert_exactly(partly_nan.abs().cast(), &[(INF, 0.0), (INF, 0.0), (NAN, 0.0)], &device);

        let numerators = array(&[(1.0, -2.0), (1.0, 0.0), (0.0, 0.0), (3.0, 4.0), (INF, 4.0)]);
        let denominators = array(&[(0.0, 0.0), (0.0, 0.0), (0.0, 0.0), (INF, 1.0), (INF, 1.0)]);
        let quotients = [(INF, -INF), (INF, NAN), (NAN, NAN), (0.0, 0.0), (NAN, NAN)];
        assert_exactly(&numerators / &denominators, &quotients, &device);

        let bases = array(&[(0.0, 1.0), (0.0, 0.0), (0.0, 0.0), (0.0, 0.0), (NAN, 1.0), (1.0, 1.0)]);
        let exponents = array(&[(2.0, 0.0), (0.0, 0.0), (0.5, 1.0), (-1.0, 0.0), (0.0, 0.0), (8.0, 0.0)]);
        let powers = [(-1.0, 0.0), (1.0, 0.0), (0.0, 0.0), (NAN, NAN), (1.0, 0.0), (16.0, 0.0)];
        assert_exactly(bases.pow(&exponents), &powers, &device);
    }
}
