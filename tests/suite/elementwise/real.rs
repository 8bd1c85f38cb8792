//! The elementary functions of real numbers against double precision.

use std::f64::consts::{FRAC_PI_2, LN_2};

use larmor::ArrayRef;

use super::*;
use crate::support::*;
use crate::views::{random_shape, random_view};

/// A function's name, its expression, its reference, and the ulps that it may be off by on the CPU and on a GPU.
type Case = (&'static str, fn(&ArrayRef<f32>) -> Expr<f32>, fn(f64) -> f64, f64, f64);

const FUNCTIONS: [Case; 18] = [
    ("exp", |x| x.exp(), f64::exp, 1.5, 3.0),
    ("expm1", |x| x.expm1(), f64::exp_m1, 2.5, 6.0),
    ("log", |x| x.log(), f64::ln, 1.5, 6.0),
    ("log1p", |x| x.log1p(), f64::ln_1p, 2.5, 6.0),
    ("log2", |x| x.log2(), f64::log2, 2.5, 8.0),
    ("log10", |x| x.log10(), f64::log10, 2.5, 8.0),
    ("sin", |x| x.sin(), f64::sin, 2.0, 4.0),
    ("cos", |x| x.cos(), f64::cos, 2.0, 4.0),
    ("tan", |x| x.tan(), f64::tan, 4.0, 8.0),
    ("asin", |x| x.asin(), f64::asin, 4.0, 8.0),
    ("acos", |x| x.acos(), f64::acos, 4.0, 8.0),
    ("atan", |x| x.atan(), f64::atan, 2.5, 8.0),
    ("sinh", |x| x.sinh(), f64::sinh, 3.0, 8.0),
    ("cosh", |x| x.cosh(), f64::cosh, 2.5, 8.0),
    ("tanh", |x| x.tanh(), f64::tanh, 3.0, 8.0),
    ("asinh", |x| x.asinh(), f64::asinh, 3.0, 8.0),
    ("acosh", |x| x.acosh(), f64::acosh, 3.0, 8.0),
    ("atanh", |x| x.atanh(), f64::atanh, 3.0, 8.0),
];

/// Special values, the places where a function changes its method or leaves the range of `f32`, and random numbers of all sizes.
fn arguments(device: &Device) -> Vec<f32> {
    let mut sizes = vec![0.0, 2e-38, f32::MAX, INF, NAN];
    for place in [0.5f32, 1.0, 10.0, 20.0, 87.336_54, 88.0, 88.722_83, 89.415_985, 104.0, 8192.0, 1_048_576.0] {
        sizes.extend([place.next_down(), place, place.next_up()]);
    }
    // Here a sine or a cosine is tiny, and all of it is what the reduction of the angle leaves.
    sizes.extend((1..2000).map(|quarters| (f64::from(quarters) * FRAC_PI_2) as f32));
    sizes.extend([16_367_173.0 * 2f32.powi(72), 252.898_21]);
    if device.adapter().is_none() {
        sizes.extend([1e-45, 1e-40]);
    }

    let mut arguments = with_both_signs(sizes);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        arguments.push(log_uniform(&mut random, -125, 127));
        arguments.push(log_uniform(&mut random, -4, 7));
        arguments.push(random_sign(&mut random) + log_uniform(&mut random, -24, -1));
    }
    arguments
}

#[test]
fn functions_are_within_a_few_ulps_everywhere() {
    for device in both_back_ends() {
        let arguments = arguments(&device);
        let array = array_of(&arguments, &device);
        for (name, function, reference, on_cpu, on_gpu) in FUNCTIONS {
            let allowed = if device.adapter().is_some() { on_gpu } else { on_cpu };
            for (&x, actual) in arguments.iter().zip(values(function(&array))) {
                let error = ulps(actual, reference(x.into()), &device);
                assert!(error <= allowed, "{name}({x:e}) is {actual:e} on {device}, off by {error} ulps");
            }
        }
    }
}

#[test]
fn functions_of_two_numbers_are_within_a_few_ulps() {
    let special = with_both_signs([0.0, 1e-30, 0.5, 1.0, 3.0, 1e13, 2e38, INF, NAN]);
    let mut random = fastrand::Rng::with_seed(2);
    let (all_x, all_y) = pairs(&special, 10_000, || {
        let x = log_uniform(&mut random, -100, 100);
        (x, x * log_uniform(&mut random, -20, 20))
    });

    for device in both_back_ends() {
        let x = array_of(&all_x, &device);
        let y = array_of(&all_y, &device);
        let angles = values(y.atan2(&x));
        let sizes = values(x.hypot(&y));
        let allowed = if device.adapter().is_some() { 8.0 } else { 2.5 };
        for place in 0..all_x.len() {
            let x = f64::from(all_x[place]);
            let y = f64::from(all_y[place]);
            assert!(ulps(angles[place], y.atan2(x), &device) <= allowed, "atan2({y:e}, {x:e}) on {device}");
            assert!(ulps(sizes[place], x.hypot(y), &device) <= allowed, "hypot({x:e}, {y:e}) on {device}");
        }
    }
}

#[test]
fn powers_on_the_cpu_are_within_an_ulp() {
    let special = with_both_signs([0.0, 1e-45, 0.5, 1.0, 2.0, 3.0, 16_777_215.0, 1e30, INF, NAN]);
    let mut random = fastrand::Rng::with_seed(3);
    let (bases, exponents) = pairs(&special, 20_000, || {
        let base = random_sign(&mut random) + log_uniform(&mut random, -20, 30);
        let exponent = (2.0 * random.f32() - 1.0) * 160.0 / base.abs().log2();
        (base, if random.bool() { exponent.round() } else { exponent })
    });

    let cpu = Device::cpu();
    let powers = values(array_of(&bases, &cpu).pow(&array_of(&exponents, &cpu)));
    for place in 0..bases.len() {
        let exact = f64::from(bases[place]).powf(exponents[place].into());
        assert!(ulps(powers[place], exact, &cpu) <= 1.0, "{:e} to the {:e}", bases[place], exponents[place]);
    }
}

#[test]
fn logarithms_of_powers_of_their_base_are_whole() {
    for device in both_back_ends() {
        let twos: Vec<f32> = (-126..128).map(|power| 2f64.powi(power) as f32).collect();
        let expected: Vec<f32> = (-126..128).map(|power| power as f32).collect();
        assert_eq!(values(array_of(&twos, &device).log2()), expected, "{device}");

        let tens: Vec<f32> = (0..=10).map(|power| 10f64.powi(power) as f32).collect();
        let expected: Vec<f32> = (0..=10).map(|power| power as f32).collect();
        assert_eq!(values(array_of(&tens, &device).log10()), expected, "{device}");
    }
}

#[test]
fn sums_of_exponentials_neither_overflow_nor_vanish() {
    let cases = [
        (1.0, 2.0, (1f64.exp() + 2f64.exp()).ln()),
        (1000.0, 1000.0, 1000.0 + LN_2),
        (-1000.0, -1003.0, -1000.0 + (1.0 + (-3f64).exp()).ln()),
        (0.0, -50.0, (-50f64).exp()),
        (3e38, -3e38, 3e38),
        (-INF, 2.0, 2.0),
        (-INF, -INF, f64::NEG_INFINITY),
        (INF, INF, f64::INFINITY),
        (INF, -INF, f64::INFINITY),
        (INF, NAN, f64::NAN),
        (NAN, 1.0, f64::NAN),
    ];
    for device in both_back_ends() {
        let x = array_of(&cases.map(|case| case.0), &device);
        let y = array_of(&cases.map(|case| case.1), &device);
        for (actual, (x, y, exact)) in values(x.logaddexp(&y)).into_iter().zip(cases) {
            assert!(ulps(actual, exact, &device) <= 4.0, "logaddexp({x}, {y}) is {actual} on {device}");
        }
    }
}

#[test]
fn inverses_in_double_precision_keep_their_digits() {
    let cpu = Device::cpu();
    let close = |actual: f64, expected: f64| (actual / expected - 1.0).abs() < 5e-16;
    let of = |x: f64| NDArray::full([], x).unwrap().on(&cpu);

    // The references are the leading terms of each function's series, where the usual formula cancels or overflows.
    let step = 2f64.powi(-52);
    assert!(close(of(1e-200).asinh().item().unwrap(), 1e-200));
    assert!(close(of(-f64::MAX).asinh().item().unwrap(), -1025.0 * LN_2));
    assert!(close(of(f64::MAX).acosh().item().unwrap(), 1025.0 * LN_2));
    assert!(close(of(1.0 + step).acosh().item().unwrap(), (2.0 * step).sqrt()));
    assert!(close(of(step - 1.0).atanh().item().unwrap(), -26.5 * LN_2));
    assert!(close(of(0.75).asinh().item().unwrap(), LN_2));
    assert!(close(of(1.25).acosh().item().unwrap(), LN_2));

    let x = NDArray::from_fn(40, |i| 0.013 + 0.07 * i[0] as f64 - 1.4).unwrap();
    let round_trips = [x.sin().asin(), x.tan().atan(), x.tanh().atanh(), x.sinh().asinh(), x.expm1().log1p()];
    for round_trip in round_trips {
        assert!((round_trip - &x).norm_max().item().unwrap() < 2e-15);
    }
}

#[test]
fn a_result_does_not_depend_on_its_neighbours_or_its_place() {
    // The large angles take another path on the CPU, and the lengths leave every size of last piece.
    let all: Vec<f32> = (0..600).map(|n| if n % 7 == 3 { 1e9 * n as f32 } else { 0.37 * n as f32 }).collect();
    let cpu = Device::cpu();
    let together = values(array_of(&all, &cpu).sin());
    for len in (0..70).chain([511, 513]) {
        assert_eq!(values(array_of(&all[5..5 + len], &cpu).sin()), together[5..5 + len]);
    }

    let mut in_place = array_of(&all, &cpu);
    in_place.update(|x| x.sin()).unwrap();
    assert_eq!(in_place.to_vec().unwrap(), together);
}

#[test]
fn functions_fuse_over_any_view() {
    for (seed, device) in seeded_devices(20, 2) {
        let mut random = fastrand::Rng::with_seed(seed);
        let whole = random_real(random_shape(&mut random), seed).on(&device);
        let x = random_view(&mut random, &whole);
        let y = random_real(&x.shape()[1..], seed + 100);

        let is_chosen = ((&x * 8.0).floor().cast::<i32>() % 3).logical_or(y.signbit());
        let actual = is_chosen.select(x.tanh().atan2(y.cosh()), x.square().log1p().copysign(&y)).eval().unwrap();

        let mut expected = wide(&x);
        expected.zip_mut_with(&wide(&y), |x, y| {
            let is_chosen = (x.re * 8.0).floor().rem_euclid(3.0) != 0.0 || y.re < 0.0;
            x.re = if is_chosen { x.re.tanh().atan2(y.re.cosh()) } else { (x.re * x.re).ln_1p().copysign(y.re) };
        });
        assert_close(&actual, &expected, 1e-6, format!("seed {seed}"));
    }
}

#[test]
fn composed_functions_are_one_dispatch_on_a_gpu() {
    let gpu = fresh_gpu();
    let x = random_real([100], 1).on(&gpu);
    drop((x.logaddexp(x.atan()) * x.is_infinite().logical_not()).eval().unwrap());
    assert_eq!(gpu.counters().dispatches, 1);
    assert_refused(array_of(&[1.0f64], &gpu).tanh().eval(), &["f64"]);
}
