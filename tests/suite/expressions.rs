//! Element-wise expressions against the same formulas in double precision, and what evaluating one costs.

use larmor::device::Options;
use larmor::ndarray::{ArrayD, Axis, Zip};
use larmor::ops::Expr;
use larmor::{Complex32, Complex64, Device, Element, NDArray, Order};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// Returns 1 if `condition` holds and 0 if not, as larmor's comparisons do.
fn truth(condition: bool) -> Complex64 {
    f64::from(u8::from(condition)).into()
}

/// Returns the device for each seed: twelve on the CPU, and one on each GPU, where every case costs a compilation.
fn device_for_each_seed() -> Vec<Device> {
    let mut devices = vec![Device::cpu(); 12];
    devices.extend([gpu(), cramped_gpu()]);
    devices
}

/// Returns `shape` with about a third of its lengths set to 1, so that it broadcasts to `shape`.
fn with_some_ones(shape: &[usize], random: &mut fastrand::Rng) -> Vec<usize> {
    shape.iter().map(|&len| if random.u8(..3) == 0 { 1 } else { len }).collect()
}

/// Checks each `expression => reference` on random operands: complex `a` and `b`, and real `x` and `y`.
///
/// In the expression they are arrays, of which `a` is a random view and `b` and `y` are broadcast. In the reference they are
/// single elements, in double precision.
macro_rules! check_cases {
    (|$a:ident, $b:ident, $x:ident, $y:ident| $($expression:expr => $reference:expr;)*) => {
        for (seed, device) in (0..).zip(device_for_each_seed()) {
            let mut random = fastrand::Rng::with_seed(seed);
            let whole = random_complex(random_shape(&mut random), seed).on(&device);
            let a = random_view(&mut random, &whole);
            let shape = a.shape();
            let b = random_complex((with_some_ones(shape, &mut random), Order::ColumnMajor), seed + 100);
            let x = random_real(shape, seed + 200).on(&device);
            let y = random_real(&with_some_ones(shape, &mut random)[1..], seed + 300);

            let widened = [wide(&a), wide(&b), wide(&x), wide(&y)];
            let [all_a, all_b, all_x, all_y] = widened.each_ref().map(|array| array.broadcast(shape).unwrap());
            $(#[allow(unused_variables, reason = "a case need not use every operand")]
            {
                let elements = Zip::from(&all_a).and(&all_b).and(&all_x).and(&all_y);
                let expected: ArrayD<Complex64> = elements.map_collect(|&$a, &$b, $x, $y| {
                    let $x = $x.re;
                    let $y = $y.re;
                    ($reference).into()
                });

                let $a = &a;
                let $b = &b;
                let $x = &x;
                let $y = &y;
                let case = format!("{}, seed {seed}", stringify!($expression));
                assert_close(&$expression.eval().unwrap(), &expected, 1e-6, case);
            })*
        }
    };
}

#[test]
fn arithmetic_mixes_real_complex_and_scalars() {
    check_cases! { |a, b, x, y|
        (a * b.conj() + x) => a * b.conj() + x;
        (a.conj() * b - 2.0) => a.conj() * b - 2.0;
        (y * a / b) => y * a / b;
        (a / y + x / b) => a / y + x / b;
        (1.0 - x * y / 4.0) => 1.0 - x * y / 4.0;
        (Complex32::I * -x + a * Complex32::new(0.5, 2.0)) => Complex64::I * -x + a * Complex64::new(0.5, 2.0);
    }
}

#[test]
fn parts_of_complex_numbers() {
    check_cases! { |a, b, x, y|
        (a.abs() + x.abs()) => a.norm() + x.abs();
        (a.abs2() - x.abs2()) => a.norm_sqr() - x * x;
        (a.arg() + x.arg()) => a.arg() + 0f64.atan2(x);
        (a.real() - a.imag() * x.real() + x.imag()) => a.re - a.im * x;
        x.polar(y * 8.0) => Complex64::from_polar(x, y * 8.0);
        x.with_imag(y) => Complex64::new(x, y);
    }
}

#[test]
fn elementary_functions() {
    check_cases! { |a, b, x, y|
        (a.exp() + x.exp()) => a.exp() + x.exp();
        (a.log() + x.abs().log()) => a.ln() + x.abs().ln();
        (a.sqrt() + x.abs().sqrt()) => a.sqrt() + x.abs().sqrt();
        (a.sin() + (x * 64.0).sin()) => a.sin() + (x * 64.0).sin();
        (a.cos() + (x * 64.0).cos()) => a.cos() + (x * 64.0).cos();
        a.pow(b) => a.powc(b);
        (x.abs().pow(y + 1.0) + x.pow(3.0)) => x.abs().powf(y + 1.0) + x.powi(3);
        (a.powi(5) + (x + 2.0).powi(-2) + a.powi(0)) => a.powi(5) + (x + 2.0).powi(-2) + 1.0;
    }
}

#[test]
fn comparisons_and_choices() {
    check_cases! { |a, b, x, y|
        (x.minimum(y) + x.maximum(0.25)) => x.min(y) + x.max(0.25);
        x.clamp(-0.5, y.abs()) => x.clamp(-0.5, y.abs());
        (x.less(y) + x.greater(0.0) * 2) => truth(x < y) + truth(x > 0.0) * 2.0;
        (x.maximum(y).less_equal(y) + x.minimum(y).greater_equal(y) * 2) => truth(x <= y) + truth(x >= y) * 2.0;
        (a.equal(a) + a.not_equal(b) * 2 + x.maximum(y).equal(x) * 4) => truth(x >= y) * 4.0 + 3.0;
        x.less(y).select(a, b) => if x < y { a } else { b };
        a.masked(y.maximum(0.0)) => if y > 0.0 { a } else { Complex64::ZERO };
        a.soft_threshold(0.5) => a * (1.0 - 0.5 / a.norm()).max(0.0);
        x.soft_threshold(y.abs() * 0.5) => x.signum() * (x.abs() - y.abs() * 0.5).max(0.0);
    }
}

#[test]
fn sines_of_huge_angles_stay_accurate() {
    for device in both_back_ends() {
        let angles = [0.0, 1e-20, 0.785, 0.786, -3.0, 100.0, 12_345.678, -1e7, 3e15, 1e30, f32::MAX];
        let phases = NDArray::from_vec(angles.len(), angles.to_vec()).unwrap().on(&device);
        let turned = NDArray::full([], 1.0).unwrap().polar(&phases).eval().unwrap();
        for (angle, actual) in angles.into_iter().zip(turned.to_vec().unwrap()) {
            assert!((actual.wide() - Complex64::cis(angle.into())).norm() < 3e-7, "{angle} on {device}");
        }
    }
}

#[test]
fn magnitudes_and_quotients_survive_extreme_scales() {
    for device in both_back_ends() {
        for scale in [1e-30, 1e-20, 1e20, 1e30] {
            let a = NDArray::full([4], Complex32::new(3.0 * scale, -4.0 * scale)).unwrap().on(&device);
            // Each is 5 times the scale.
            let results =
                [a.abs().mean(..), a.norm() / 2.0, a.real().norm() / 1.2, (&a / a.conj()).abs().max(..) * 5.0 * scale];
            for result in results {
                assert!((result.item().unwrap() / scale - 5.0).abs() < 3e-6, "{scale:e} on {device}");
            }
        }
    }
}

/// Evaluates `expression`, and returns its elements.
fn values<T: Element>(expression: Expr<T>) -> Vec<T> {
    expression.eval().unwrap().to_vec().unwrap()
}

#[test]
fn complex_numbers_are_equal_only_if_both_parts_are() {
    let parts = [(1.0, 0.0), (1.0, -0.0), (1.0, 2.0), (2.0, 0.0), (f32::NAN, 0.0), (1.0, f32::NAN)];
    let numbers = parts.map(|(re, im)| Complex32::new(re, im));
    for device in both_back_ends() {
        // Long enough for the vectorised loop and its remainder.
        let a = NDArray::from_fn(42, |i| numbers[i[0] % 6]).unwrap().on(&device);
        assert_eq!(values(a.equal(Complex32::ONE)), [1, 1, 0, 0, 0, 0].repeat(7), "{device}");
        assert_eq!(values(a.not_equal(Complex32::ONE)), [0, 0, 1, 1, 1, 1].repeat(7), "{device}");
    }
}

#[test]
fn non_finite_values_are_found_and_never_hidden() {
    for device in both_back_ends() {
        let a = NDArray::from_vec(4, vec![1.0, f32::NAN, f32::NEG_INFINITY, -0.0]).unwrap().on(&device);
        assert_eq!(values(a.is_finite()), [1, 0, 0, 1]);
        assert_eq!(values(a.maximum(0.0).is_finite()), [1, 0, 1, 1]);
        assert_eq!(values(a.soft_threshold(0.5).is_finite()), [1, 0, 0, 1]);
        assert_eq!(values(a.less(2.0) + a.equal(&a)), [2, 0, 2, 2]);
        assert_eq!(a.masked(a.is_finite()).sum(..).item().unwrap(), 1.0);

        assert!(a.min(..).item().unwrap().is_nan());
        assert!(a.max(..).item().unwrap().is_nan());
        assert!(a.norm().item().unwrap().is_nan());
        assert_eq!(a.argmin(..).item().unwrap(), 1);
        assert_eq!(a.argmax(..).item().unwrap(), 1);
    }
}

#[test]
fn integers_wrap_and_casts_saturate_alike_on_both_back_ends() {
    for device in both_back_ends() {
        let a = NDArray::from_vec(4, vec![7, -7, i32::MIN, 5]).unwrap().on(&device);
        let b = NDArray::from_vec(4, vec![2, 2, -1, 0]).unwrap();
        assert_eq!(values(&a / &b), [3, -3, i32::MIN, 0]);
        assert_eq!(values(a.abs() - 1), [6, 6, i32::MAX, 4]);
        assert_eq!(values(-a.cast::<u32>() / b.cast::<u32>()), [(u32::MAX - 6) / 2, 3, 0, 0]);

        let x = NDArray::from_vec(4, vec![-1.9f32, 300.7, 1e20, f32::NAN]).unwrap().on(&device);
        assert_eq!(values(x.cast::<i32>()), [-1, 300, i32::MAX, 0]);
        assert_eq!(values(x.cast::<u32>()), [0, 300, u32::MAX, 0]);
        assert_eq!(values((&x * 2.0).cast::<u8>()), [0, 255, 255, 0]);
        assert_eq!(values(x.cast::<i8>().cast::<f32>() + 0.5), [-0.5, 127.5, 127.5, 0.5]);
    }
}

#[test]
fn precisions_widen_by_type() {
    let single = NDArray::full([1], Complex32::I).unwrap();
    let double = NDArray::full([1], 1.0 + 1e-12).unwrap();
    assert_eq!((&single * &double).item().unwrap(), Complex64::new(0.0, 1.0 + 1e-12));
    assert_refused(single.cast::<f32>().eval(), &["c32", "f32", "abs"]);
}

#[test]
fn an_update_may_reduce_its_own_target() {
    for device in all_devices() {
        let mut x = random_real([50], 1).on(&device);
        let matrix = random_real([50, 50], 2);
        let product = (wide(&matrix) * wide(&x)).sum_axis(Axis(1));
        let expected = wide(&x) - product;
        x.update(|x| x - (&matrix * x).sum(1)).unwrap();
        assert_close(&x, &expected, 1e-6, "x - Ax");
    }
}

#[test]
fn an_expression_is_one_dispatch_and_scalars_compile_nothing() {
    let gpu = fresh_gpu();
    let [a, b, c, d, e, f] = &[0, 1, 2, 3, 4, 5].map(|seed| random_complex([40, 30], seed).on(&gpu));
    for scale in [1.0, 2.0] {
        drop(((a * b.conj() + c * d).abs() * scale + (e / f).arg()).eval().unwrap());
    }
    assert_eq!(gpu.counters().dispatches, 2);
    assert_eq!(gpu.counters().compilations, 1);
}

#[test]
fn more_arrays_than_bindings_are_taken_in_several_kernels() {
    let gpu = open_gpu(Options::default().bindings(8));
    let arrays: Vec<_> = (0..20).map(|seed| random_real([33], seed).on(&gpu)).collect();
    let mut total = &arrays[0] * 1.0;
    let mut expected = wide(&arrays[0]);
    for array in &arrays[1..] {
        total = total + array;
        expected += &wide(array);
    }
    assert_close(&total.eval().unwrap(), &expected, 1e-6, "sum of 20");
}

#[test]
fn shape_errors_surface_at_evaluation_and_leave_the_output_alone() {
    let a = random_real([2, 3], 1);
    let b = random_real([2], 2);
    assert_refused(((&a + &b).exp() * 2.0).sum(..).eval(), &["[2, 3]", "[2]"]);
    assert_refused(a.sum(2).eval(), &["no axis 2"]);
    let mut output = NDArray::full([3], 1.0f32).unwrap();
    assert_refused(output.assign(&a), &["[2, 3]", "[3]"]);
    assert_eq!(output.to_vec().unwrap(), [1.0; 3]);

    // The argument of an update means nothing once that update is over.
    let mut escaped = None;
    let update = output.update(|x| {
        escaped = Some(x.clone());
        x.clone()
    });
    update.unwrap();
    assert_refused(escaped.unwrap().eval(), &["outside of that update"]);
}

#[test]
fn a_quotient_of_very_different_scales_is_found_if_it_is_in_range() {
    for device in both_back_ends() {
        for (numerator, denominator) in [(1e14, 1e-13), (1e-14, 1e13)] {
            let divisor = NDArray::full([], Complex32::new(0.0, denominator)).unwrap().on(&device);
            let quotient = (Complex32::new(numerator, 0.0) / &divisor).item().unwrap();
            let direction = quotient.wide() / f64::from(numerator / denominator);
            assert!((direction + Complex64::I).norm() < 1e-6, "{quotient} on {device}");
        }
    }
}

#[test]
fn powers_and_small_arguments_keep_their_special_values() {
    const NAN: f32 = f32::NAN;
    const INFINITY: f32 = f32::INFINITY;
    for device in both_back_ends() {
        let bases = [NAN, 0.0, 4.0, -4.0, 0.5, 1.0, INFINITY, -INFINITY];
        let array = NDArray::from_vec(8, bases.to_vec()).unwrap().on(&device);
        for exponent in [2.0, -0.5, 0.0, -3.0, NAN, INFINITY, -INFINITY] {
            for (base, actual) in bases.into_iter().zip(values(array.pow(exponent))) {
                let expected = f64::from(base).powf(exponent.into()) as f32;
                let is_same = actual == expected || (actual.is_nan() && expected.is_nan());
                let agrees = is_same || (actual / expected - 1.0).abs() < 1e-6;
                assert!(agrees, "{base} to the {exponent} is {actual} on {device}");
            }
        }

        let small = NDArray::full([], Complex32::new(0.0, 1e-6)).unwrap().on(&device);
        assert!((small.sin().item().unwrap().im / 1e-6 - 1.0).abs() < 1e-6);
    }
}
