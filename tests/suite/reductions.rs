//! Sums, norms and extremes over any axes, against plain loops in double precision.
//!
//! The *terms* of a result are the elements that are reduced to it. `wide` copies an array to double-precision complex numbers.

use larmor::ndarray::{ArrayD, Axis};
use larmor::ops::Axes;
use larmor::{ArrayRef, Complex32, Complex64, NDArray};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// Reduces `array` over `axes`, by calling `reduce` with the terms of each result in row-major order.
pub fn reduce_by_loops(
    array: &ArrayD<Complex64>,
    axes: &[usize],
    reduce: impl Fn(&[Complex64]) -> Complex64,
) -> ArrayD<Complex64> {
    let kept_axes: Vec<usize> = (0..array.ndim()).filter(|axis| !axes.contains(axis)).collect();
    let shape: Vec<usize> = kept_axes.iter().map(|&axis| array.shape()[axis]).collect();

    // With the reduced axes last, the terms of each result are neighbours.
    let terms: Vec<Complex64> = array.view().permuted_axes([&kept_axes[..], axes].concat()).iter().copied().collect();
    let terms_per_result = terms.len() / shape.iter().product::<usize>();
    let results = terms.chunks(terms_per_result).map(reduce).collect();
    ArrayD::from_shape_vec(shape, results).unwrap()
}

/// Returns the position of the first term with the greatest real part.
fn first_greatest(terms: &[Complex64]) -> usize {
    let greatest = terms.iter().map(|term| term.re).fold(f64::NEG_INFINITY, f64::max);
    terms.iter().position(|term| term.re == greatest).unwrap()
}

/// Returns the position of the first term with the least real part.
fn first_least(terms: &[Complex64]) -> usize {
    let least = terms.iter().map(|term| term.re).fold(f64::INFINITY, f64::min);
    terms.iter().position(|term| term.re == least).unwrap()
}

/// Checks `sum`, `mean` and `rss`.
fn check_sums(array: &ArrayRef<Complex32>, axes: &[usize], case: &str) {
    // The shift keeps the sums away from 0, where a relative error means little.
    let shifted = array + 0.25;
    let wide_shifted = wide(array).mapv(|x| x + 0.25);

    let sum = reduce_by_loops(&wide_shifted, axes, |terms| terms.iter().sum());
    assert_close(&shifted.sum(axes).eval().unwrap(), &sum, 1e-6, format!("sum, {case}"));
    let mean = reduce_by_loops(&wide_shifted, axes, |terms| terms.iter().sum::<Complex64>() / terms.len() as f64);
    assert_close(&shifted.mean(axes).eval().unwrap(), &mean, 1e-6, format!("mean, {case}"));
    let rss =
        reduce_by_loops(&wide_shifted, axes, |terms| terms.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt().into());
    assert_close(&shifted.rss(axes).eval().unwrap(), &rss, 1e-6, format!("rss, {case}"));
}

/// Checks `max`, `min`, `argmax` and `argmin`.
fn check_extremes(array: &ArrayRef<Complex32>, axes: &[usize], case: &str) {
    let max = reduce_by_loops(&wide(array), axes, |terms| terms[first_greatest(terms)].re.into());
    assert_close(&array.real().max(axes).eval().unwrap(), &max, 0.0, format!("max, {case}"));

    // Few distinct values, so that there are ties.
    let levels = (array.real() * 8.0).cast::<i32>();
    let wide_levels = wide(array).mapv(|x| Complex64::from((x.re * 8.0).trunc()));

    let min = reduce_by_loops(&wide_levels, axes, |terms| terms[first_least(terms)]);
    assert_close(&levels.min(axes).eval().unwrap(), &min, 0.0, format!("min, {case}"));
    let argmax = reduce_by_loops(&wide_levels, axes, |terms| (first_greatest(terms) as f64).into());
    assert_close(&levels.argmax(axes).eval().unwrap(), &argmax, 0.0, format!("argmax, {case}"));
    let argmin = reduce_by_loops(&wide_levels, axes, |terms| (first_least(terms) as f64).into());
    assert_close(&levels.cast::<f32>().argmin(axes).eval().unwrap(), &argmin, 0.0, format!("argmin, {case}"));
}

#[test]
fn random_axes_of_random_views() {
    for (seed, device) in seeded_devices(200, 10) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let axes: Vec<usize> = (0..view.rank()).filter(|_| random.bool()).collect();
        let case = format!("seed {seed}");
        check_sums(&view, &axes, &case);
        check_extremes(&view, &axes, &case);
    }
}

#[test]
fn many_terms_are_split_into_parts() {
    for device in both_back_ends() {
        for (shape, axes) in [([3, 1, 70_001], &[2][..]), ([9000, 1, 40], &[0]), ([300, 3, 301], &[0, 2])] {
            let array = random_complex(shape, 1).on(&device);
            let case = format!("{shape:?}");
            check_sums(&array, axes, &case);
            check_extremes(&array, axes, &case);
        }
    }
}

#[test]
fn dot_products_norms_and_kept_axes() {
    let scalar = |value: Complex64| ArrayD::from_elem(vec![], value);
    for device in all_devices() {
        let a = random_complex([30, 70], 1).on(&device);
        let b = random_complex([30, 70], 2);
        let wide_a = wide(&a);

        let dot = (wide_a.mapv(|x| x.conj()) * (&wide_a + wide(&b))).sum();
        assert_close(&a.dot(&a + &b).eval().unwrap(), &scalar(dot), 1e-6, "dot");
        let l1 = wide_a.mapv(|x| x.norm()).sum();
        assert_close(&a.norm_l1().eval().unwrap(), &scalar(l1.into()), 1e-6, "l1");
        let greatest = wide_a.iter().map(|x| x.norm()).fold(0.0, f64::max);
        assert_close(&a.norm_max().eval().unwrap(), &scalar(greatest.into()), 1e-6, "max");

        let normalised = &wide_a / reference::rss(&wide_a, 1).insert_axis(Axis(1));
        assert_close(&(&a / a.rss(Axes::keep(1))).eval().unwrap(), &normalised, 1e-6, "kept");
        let norm_of_sums = norm(&wide_a.sum_axis(Axis(1)));
        assert_close(&a.sum(1).norm().eval().unwrap(), &scalar(norm_of_sums.into()), 1e-6, "nested");
    }
}

#[test]
fn a_hundred_million_terms_are_good_to_a_millionth() {
    // All positive, where rounding errors pile up rather than cancel.
    let column = random_real([10_000, 1], 1).abs().eval().unwrap();
    let row = random_real([10_000], 2).abs().eval().unwrap();
    let expected = wide(&column).sum().re * wide(&row).sum().re;
    for device in both_back_ends() {
        let column = column.copy().unwrap().on(&device);
        let total = f64::from((&column * &row).sum(..).item().unwrap());
        assert!((total / expected - 1.0).abs() < 1e-6, "{total} against {expected} on {device}");

        let tenth = NDArray::full([], 0.1f32).unwrap().on(&device);
        let tenths = tenth.view().broadcast(&[100_000_000]).unwrap();
        let total = f64::from(tenths.sum(..).item().unwrap());
        assert!((total / (1e8 * f64::from(0.1f32)) - 1.0).abs() < 1e-6, "{total} on {device}");
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let data = NDArray::from(wide(&random_complex([700, 900], 1)));
    let sums_with = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| [data.sum(..), data.sum(0), data.sum(1)].map(|sum| sum.eval().unwrap().to_vec().unwrap()))
    };
    let with_one_thread = sums_with(1);
    assert!(sums_with(2) == with_one_thread);
    assert!(sums_with(7) == with_one_thread);
}

#[test]
fn a_reduction_and_what_follows_it_are_at_most_two_dispatches() {
    let gpu = fresh_gpu();
    let a = random_complex([8, 300, 300], 1).on(&gpu);

    // Each of these has many results of few terms, and takes one dispatch.
    let image = (&a * a.conj()).sum(0).abs().sqrt().eval().unwrap();
    a.rss(0).eval().unwrap();
    assert_eq!(gpu.counters().dispatches, 2);

    // This has one result of many terms. It takes two, and gives the same bits each time.
    let inverse_norm = || (1.0 / image.abs2().sum(..).sqrt()).item().unwrap();
    assert_eq!(inverse_norm().to_bits(), inverse_norm().to_bits());
    assert_eq!(gpu.counters().dispatches, 2 + 2 * 2);
}

#[test]
fn only_sums_take_empty_axes() {
    let empty = NDArray::<f32>::zeros([2, 0]).unwrap();
    for device in both_back_ends() {
        assert_eq!(empty.copy().unwrap().on(&device).sum(..).item().unwrap(), 0.0);
    }
    assert_refused(empty.max(1).eval(), &["axis 1", "empty"]);
    assert_refused(empty.mean(..).eval(), &["empty"]);
}

#[test]
fn a_norm_of_very_many_small_values_does_not_overflow_its_scaling() {
    let small = NDArray::full([], Complex32::new(9e-13, 9e-13)).unwrap().on(&gpu());
    let norm = small.view().broadcast(&[200_000_000]).unwrap().norm().item().unwrap();
    // The exact norm is 9e-13 × √(2 × 200,000,000).
    assert!((norm / 1.8e-8 - 1.0).abs() < 1e-6, "{norm:e}");
}
