//! Products, variances, and counts of elements that are not 0, against plain loops in double precision.

use larmor::ops::{self, Axes};
use larmor::{Complex32, Complex64, NDArray};

use crate::reductions::reduce_by_loops;
use crate::support::*;
use crate::views::{random_shape, random_view};

fn variance(terms: &[Complex64], correction: f64) -> f64 {
    let count = terms.len() as f64;
    let mean = terms.iter().sum::<Complex64>() / count;
    terms.iter().map(|term| (term - mean).norm_sqr()).sum::<f64>() / (count - correction)
}

fn count_nonzero(terms: &[Complex64]) -> f64 {
    terms.iter().filter(|&&term| term != Complex64::ZERO).count() as f64
}

#[test]
fn random_axes_of_random_views() {
    for (seed, device) in seeded_devices(100, 4) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed);
        let array = (array * 0.05 + 1.0).eval().unwrap().on(&device);
        let view = random_view(&mut random, &array);
        let axes: Vec<usize> = (0..view.rank()).filter(|_| random.bool()).collect();
        let values = wide(&view);
        let expected = |reduce: fn(&[Complex64]) -> Complex64| reduce_by_loops(&values, &axes, reduce);

        // Each of a few thousand products is rounded.
        assert_close(&view.prod(&axes).eval().unwrap(), &expected(|terms| terms.iter().product()), 2e-5, seed);
        let real_product = expected(|terms| terms.iter().map(|term| -term.re).product::<f64>().into());
        assert_close(&(-view.real()).prod(&axes).eval().unwrap(), &real_product, 2e-5, seed);
        assert_close(&view.var(&axes, 0).eval().unwrap(), &expected(|terms| variance(terms, 0.0).into()), 1e-6, seed);
        let deviation = expected(|terms| variance(terms, 0.5).sqrt().into());
        assert_close(&view.std(&axes, 0.5).eval().unwrap(), &deviation, 1e-6, seed);

        let threshold = [0.951f32, 1.0, 1.049][seed as usize % 3];
        let sparse = view.masked(view.real().greater(threshold));
        let values = values.mapv(|value| if value.re > threshold.into() { value } else { Complex64::ZERO });
        let counts = reduce_by_loops(&values, &axes, |terms| count_nonzero(terms).into());
        assert_close(&sparse.count_nonzero(&axes).eval().unwrap(), &counts, 0.0, seed);
        assert_close(&sparse.any(&axes).eval().unwrap(), &counts.mapv(|count| count.re.min(1.0).into()), 0.0, seed);
        let all = reduce_by_loops(&values, &axes, |terms| f64::from(!terms.contains(&Complex64::ZERO)).into());
        assert_close(&sparse.all(&axes).eval().unwrap(), &all, 0.0, seed);
    }
}

#[test]
fn a_large_mean_costs_a_variance_nothing() {
    // The spread is only a few of the steps that f32 has at a million.
    let data = (random_real([3, 70_001], 1) * 0.2 + 1e6).eval().unwrap();
    let expected = reduce_by_loops(&wide(&data), &[1], |terms| variance(terms, 1.0).into());
    for device in both_back_ends() {
        assert_close(&data.var(1, 1).eval_on(&device).unwrap(), &expected, 2e-6, &device);
        assert_eq!(data.std(Axes::keep(1), 1).shape().unwrap(), [3, 1]);
    }
    let doubles = NDArray::from_vec(4, vec![1e15 + 1.0, 1e15 + 2.0, 1e15 + 3.0, 1e15 + 4.0]).unwrap();
    assert_eq!(doubles.var(.., 0).item().unwrap(), 1.25f64);
}

#[test]
fn a_product_overflows_only_if_the_whole_does() {
    for device in both_back_ends() {
        let product = |terms: &[f32]| {
            NDArray::from_vec(terms.len(), terms.to_vec()).unwrap().on(&device).prod(..).item().unwrap()
        };
        // Threads and lanes take terms that are a power of two apart, and so would see only one of these two.
        assert_eq!(product(&[1024.0, 1.0 / 1024.0].repeat(100_000)), 1.0);
        assert_eq!(product(&[1e30, 1e30, -1e30, 2.0]), f32::NEG_INFINITY);
        assert_eq!(product(&[1e-30, 1e-30, 1e-30, 2.0]), 0.0);
        assert_eq!(product(&[3e38, 3e38, 3e38, 0.0]), 0.0);
        assert_eq!(product(&[f32::MAX, 4.0, 0.5, 0.5]), f32::MAX);
        assert_eq!(product(&[f32::MIN_POSITIVE, 4.0, 0.5, 0.5]), f32::MIN_POSITIVE);
        assert_eq!(product(&[f32::INFINITY, 1e-30, 1e-30, 1e-30]), f32::INFINITY);
        assert!(product(&[1.0, f32::NAN, 0.0, 2.0]).is_nan());

        let turns = [Complex32::new(0.0, 1024.0), Complex32::new(1.0 / 1024.0, 0.0)].repeat(100_001);
        assert_eq!(NDArray::from_vec(turns.len(), turns).unwrap().on(&device).prod(..).item().unwrap(), Complex32::I);

        let odd = ops::arange(-99i32, 3000, 2);
        let wrapped = (-99..3000).step_by(2).fold(1, i32::wrapping_mul);
        assert_eq!(odd.prod(0).eval_on(&device).unwrap().item().unwrap(), wrapped);
    }
    let doubles = NDArray::from_vec(4, vec![f64::MAX, 4.0, 5e-324, 0.25]).unwrap();
    assert_eq!(doubles.prod(..).item().unwrap(), f64::MAX * 5e-324);
}

#[test]
fn empty_axes_and_nan_are_as_in_the_standard() {
    for device in both_back_ends() {
        let empty = NDArray::<f32>::zeros([2, 0]).unwrap().on(&device);
        assert_eq!(empty.prod(1).eval().unwrap().to_vec().unwrap(), [1.0; 2]);
        assert_eq!(empty.any(1).eval().unwrap().to_vec().unwrap(), [0; 2]);
        assert_eq!(empty.all(1).eval().unwrap().to_vec().unwrap(), [1; 2]);
        assert_eq!(empty.count_nonzero(..).item().unwrap(), 0);
        assert!(empty.var(.., 0).item().unwrap().is_nan());
        assert_eq!(empty.std(0, 0).eval().unwrap().shape(), [0]);

        let special = NDArray::from_vec([2, 2], vec![f32::NAN, 1.0, -0.0, f32::INFINITY]).unwrap().on(&device);
        assert_eq!(special.count_nonzero(1).eval().unwrap().to_vec().unwrap(), [2, 1]);
        assert!(special.std(1, 0).eval().unwrap().to_vec().unwrap().iter().all(|deviation| deviation.is_nan()));
        assert!(ops::arange(0.0f32, 2.0, 1.0).var(0, 2).eval_on(&device).unwrap().item().unwrap().is_nan());
    }
    let one = NDArray::full([], 1.0f32).unwrap();
    assert_eq!(one.var(.., 0).item().unwrap(), 0.0);
    assert_refused(one.var(0, 0).eval(), &["no axis 0"]);
    assert_refused(one.view().broadcast(&[3]).unwrap().var([0, 0], 5).eval(), &["twice"]);
    assert_refused(one.view().broadcast(&[1 << 16; 2]).unwrap().count_nonzero(..).eval(), &["4294967296", "u32"]);
}
