use larmor::ndarray::{ArrayD, Axis};
use larmor::ops::Axes;
use larmor::{Complex64, NDArray};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// Applies `reduce` to the terms of each result, which it gets in row-major order.
fn reduced(model: &ArrayD<Complex64>, axes: &[usize], reduce: impl Fn(&[Complex64]) -> Complex64) -> ArrayD<Complex64> {
    let kept: Vec<usize> = (0..model.ndim()).filter(|axis| !axes.contains(axis)).collect();
    let terms: Vec<Complex64> = model.view().permuted_axes([&kept[..], axes].concat()).iter().copied().collect();
    let shape: Vec<usize> = kept.iter().map(|&axis| model.shape()[axis]).collect();
    let results = terms.chunks(terms.len() / shape.iter().product::<usize>()).map(reduce).collect();
    ArrayD::from_shape_vec(shape, results).unwrap()
}

fn first_greatest(terms: &[Complex64], sign: f64) -> usize {
    (0..terms.len()).rev().max_by(|&a, &b| (sign * terms[a].re + 0.0).total_cmp(&(sign * terms[b].re + 0.0))).unwrap()
}

fn check_all_reducers(array: &larmor::ArrayRef<larmor::Complex32>, axes: &[usize], case: &str) {
    let model = wide(array).mapv(|x| x + 0.25);
    let shifted = array + 0.25;
    let sum = |terms: &[Complex64]| terms.iter().sum::<Complex64>();
    assert_close(&shifted.sum(axes).eval().unwrap(), &reduced(&model, axes, sum), 1e-6, format!("sum, {case}"));
    let mean = reduced(&model, axes, |terms| sum(terms) / terms.len() as f64);
    assert_close(&shifted.mean(axes).eval().unwrap(), &mean, 1e-6, format!("mean, {case}"));
    let rss = reduced(&model, axes, |terms| terms.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt().into());
    assert_close(&shifted.rss(axes).eval().unwrap(), &rss, 1e-6, format!("rss, {case}"));

    // Few distinct values, so that there are ties.
    let levels = (array.real() * 8.0).cast::<i32>();
    let model = wide(array).mapv(|x| Complex64::from((x.re * 8.0).trunc()));
    let least = reduced(&model, axes, |terms| terms[first_greatest(terms, -1.0)]);
    assert_close(&levels.min(axes).eval().unwrap(), &least, 0.0, format!("min, {case}"));
    let greatest = reduced(&wide(array), axes, |terms| terms[first_greatest(terms, 1.0)].re.into());
    assert_close(&array.real().max(axes).eval().unwrap(), &greatest, 0.0, format!("max, {case}"));
    let index = |sign| reduced(&model, axes, |terms| (first_greatest(terms, sign) as f64).into());
    assert_close(&levels.argmax(axes).eval().unwrap(), &index(1.0), 0.0, format!("argmax, {case}"));
    assert_close(&levels.cast::<f32>().argmin(axes).eval().unwrap(), &index(-1.0), 0.0, format!("argmin, {case}"));
}

#[test]
fn random_axes_of_random_views() {
    for (seed, device) in seeded_devices(200, 10) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let axes: Vec<usize> = (0..view.rank()).filter(|_| random.bool()).collect();
        check_all_reducers(&view, &axes, &format!("seed {seed}"));
    }
}

#[test]
fn many_terms_are_split_into_parts() {
    for device in both_back_ends() {
        for (shape, axes) in [([3, 1, 70_001], &[2][..]), ([9000, 1, 40], &[0]), ([300, 3, 301], &[0, 2])] {
            check_all_reducers(&random_complex(shape, 1).on(&device), axes, &format!("{shape:?}"));
        }
    }
}

#[test]
fn dot_products_norms_and_kept_axes() {
    for device in all_devices() {
        let (a, b) = (random_complex([30, 70], 1).on(&device), random_complex([30, 70], 2));
        let (ma, mb) = (wide(&a), wide(&b));
        let scalar = |value: Complex64| ArrayD::from_elem(vec![], value);
        assert_close(&a.dot(&a + &b).eval().unwrap(), &scalar((ma.mapv(|x| x.conj()) * (&ma + mb)).sum()), 1e-6, "dot");
        assert_close(&a.norm_l1().eval().unwrap(), &scalar(ma.mapv(|x| x.norm()).sum().into()), 1e-6, "l1");
        let greatest = ma.iter().map(|x| x.norm()).fold(0.0, f64::max);
        assert_close(&a.norm_max().eval().unwrap(), &scalar(greatest.into()), 1e-6, "max");
        let normalised = &ma / reference::rss(&ma, 1).insert_axis(Axis(1));
        assert_close(&(&a / a.rss(Axes::keep(&[1]))).eval().unwrap(), &normalised, 1e-6, "kept");
        let nested = ma.sum_axis(Axis(1)).mapv(|x| x.norm_sqr()).sum().sqrt();
        assert_close(&a.sum(&[1]).norm().eval().unwrap(), &scalar(nested.into()), 1e-6, "nested");
    }
}

#[test]
fn a_hundred_million_terms_are_good_to_a_millionth() {
    // All positive, where rounding errors pile up rather than cancel.
    let (column, row) =
        (random_real([10_000, 1], 1).abs().eval().unwrap(), random_real([10_000], 2).abs().eval().unwrap());
    let expected = wide(&column).sum().re * wide(&row).sum().re;
    for device in both_back_ends() {
        let column = column.copy().unwrap().on(&device);
        let total = f64::from((&column * &row).sum(..).item().unwrap());
        assert!((total / expected - 1.0).abs() < 1e-6, "{total} against {expected} on {device}");
        let tenth = NDArray::full([], 0.1f32).unwrap().on(&device);
        let total = f64::from(tenth.view().broadcast(&[100_000_000]).unwrap().sum(..).item().unwrap());
        assert!((total / (1e8 * f64::from(0.1f32)) - 1.0).abs() < 1e-6, "{total} on {device}");
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let data = NDArray::from(wide(&random_complex([700, 900], 1)));
    let results = [1, 2, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| [data.sum(..), data.sum(&[0]), data.sum(&[1])].map(|sum| sum.eval().unwrap().to_vec().unwrap()))
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn a_reduction_and_what_follows_it_are_at_most_two_dispatches() {
    let gpu = fresh_gpu();
    let a = random_complex([8, 300, 300], 1).on(&gpu);
    let [image, _] = [(&a * a.conj()).sum(&[0]).abs().sqrt().eval().unwrap(), a.rss(&[0]).eval().unwrap()];
    assert_eq!(gpu.counters().dispatches, 2);
    let totals = [(); 2].map(|()| (1.0 / image.abs2().sum(..).sqrt()).item().unwrap());
    assert_eq!((gpu.counters().dispatches, totals[0].to_bits()), (6, totals[1].to_bits()));
}

#[test]
fn only_sums_take_empty_axes() {
    let empty = NDArray::<f32>::zeros([2, 0]).unwrap();
    for device in both_back_ends() {
        assert_eq!(empty.copy().unwrap().on(&device).sum(..).item().unwrap(), 0.0);
    }
    assert_refused(empty.max(&[1]).eval(), &["axis 1", "empty"]);
    assert_refused(empty.mean(..).eval(), &["empty"]);
}

#[test]
fn a_norm_of_very_many_small_values_does_not_overflow_its_scaling() {
    let small = NDArray::full([], larmor::Complex32::new(9e-13, 9e-13)).unwrap().on(&gpu());
    let norm = small.view().broadcast(&[200_000_000]).unwrap().norm().item().unwrap();
    assert!((norm / 1.8e-8 - 1.0).abs() < 1e-6, "{norm:e}");
}
