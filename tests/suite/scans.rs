//! Cumulative sums and products, against ndarray's running loop in double precision.

use larmor::ndarray::{ArrayD, Axis};
use larmor::ops::Cumulative;
use larmor::{Complex32, Complex64, Device, NDArray, Order};

use crate::support::*;
use crate::views::{random_shape, random_view};

fn running(
    mut array: ArrayD<Complex64>,
    axis: usize,
    combine: fn(Complex64, Complex64) -> Complex64,
) -> ArrayD<Complex64> {
    array.accumulate_axis_inplace(Axis(axis), |&before, element| *element = combine(before, *element));
    array
}

/// Whole numbers from -100 to 100, whose sums are exact in any order.
fn random_integers(shape: impl Into<larmor::Shape>, seed: u64) -> NDArray<i32> {
    let mut random = fastrand::Rng::with_seed(seed);
    NDArray::from_fn(shape, |_| random.i32(-100..=100)).unwrap()
}

#[test]
fn sums_and_products_of_random_views() {
    for (seed, device) in seeded_devices(200, 10) {
        let mut random = fastrand::Rng::with_seed(seed);
        let shape = random_shape(&mut random);
        let factors = NDArray::from_fn(shape, |_| Complex32::from_polar(0.95 + 0.1 * random.f32(), 6.0 * random.f32()));
        let array = factors.unwrap().on(&device);
        let view = random_view(&mut random, &array);
        let axis = random.usize(..view.rank());

        let sums = view.cumulative_sum(axis).unwrap();
        assert_close(&sums, &running(wide(&view), axis, |a, b| a + b), 1e-6, format!("sum, seed {seed}"));

        let products = Cumulative::prod(axis).include_initial(true).apply(&view).unwrap();
        let expected = running(wide(&view), axis, |a, b| a * b);
        assert_close(&products.view().slice(axis, 1..).unwrap(), &expected, 1e-5, format!("product, seed {seed}"));
        let initial = products.view().index_axis(axis, 0).unwrap().to_vec().unwrap();
        assert!(initial.iter().all(|&value| value == Complex32::ONE), "seed {seed}");
    }
}

#[test]
fn lines_of_every_length_and_number_are_summed_exactly() {
    let small = [[1, 1], [1, 9], [1, 10], [700, 3], [2, 2304], [2, 2305], [1, 9300], [33, 300]];
    let large = [[1, 300_001], [3, 140_000], [1100, 300], [300, 1100]];
    let small_cases = all_devices().into_iter().flat_map(|device| small.map(|shape| (device.clone(), shape)));
    let large_cases = both_back_ends().into_iter().flat_map(|device| large.map(|shape| (device.clone(), shape)));
    for (device, shape) in small_cases.chain(large_cases) {
        for order in [Order::RowMajor, Order::ColumnMajor] {
            let array = random_integers((shape, order), 1).on(&device);
            let mut expected = array.to_vec().unwrap();
            for index in (0..expected.len()).filter(|index| index % shape[1] > 0) {
                expected[index] += expected[index - 1];
            }
            assert!(array.cumulative_sum(1).unwrap().to_vec().unwrap() == expected, "{shape:?} {order:?} on {device}");
        }
    }
}

#[test]
fn a_long_sum_in_single_precision_does_not_drift() {
    // Added one by one in single precision, the last of these sums is wrong by several percent.
    let len = 1 << 22;
    for device in both_back_ends() {
        let tenth = NDArray::full([], 0.1f32).unwrap().on(&device);
        let sums = tenth.view().broadcast(&[len]).unwrap().cumulative_sum(0).unwrap();
        for (index, &sum) in sums.host().unwrap().as_slice().unwrap().iter().enumerate().step_by(101) {
            let expected = f64::from(0.1f32) * (index + 1) as f64;
            assert!((f64::from(sum) - expected).abs() < 1e-6 * expected, "{sum} at {index} on {device}");
        }
    }
}

#[test]
fn the_bits_do_not_depend_on_the_number_of_threads() {
    let array = random_real(400_000, 1);
    let with_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| array.cumulative_sum(0).unwrap().to_vec().unwrap())
    };
    assert!(with_threads(1) == with_threads(5));
}

#[test]
fn a_product_does_not_overflow_where_only_its_later_factors_would() {
    for device in both_back_ends() {
        let from_zero = NDArray::from_fn(12_000, |i| i[0] as f32).unwrap().on(&device);
        assert!(from_zero.cumulative_prod(0).unwrap().to_vec().unwrap().iter().all(|&product| product == 0.0));

        let exponents = [0, 0, 0, 0, 0, 0, 0, 0, -120, 120, 120, 120, -126];
        let factors = NDArray::from_fn(exponents.len(), |i| 2f32.powi(exponents[i[0]])).unwrap().on(&device);
        let products = factors.cumulative_prod(0).unwrap().to_vec().unwrap();
        assert_eq!(products[8..], [2f32.powi(-120), 1.0, 2f32.powi(120), f32::INFINITY, 2f32.powi(114)]);
    }
}

#[test]
fn long_products_carry_from_part_to_part() {
    for device in both_back_ends() {
        let cycle = [Complex32::new(0.0, 4.0), Complex32::new(0.5, 0.0), Complex32::new(-0.5, 0.0)];
        let factors = NDArray::from_fn(7000, |i| cycle[i[0] % 3]).unwrap().on(&device);
        assert_close(&factors.cumulative_prod(0).unwrap(), &running(wide(&factors), 0, |a, b| a * b), 0.0, &device);
    }
}

#[test]
fn special_values_reach_only_later_elements() {
    for device in both_back_ends() {
        let mut values = vec![1.0f32; 40];
        values[20] = f32::INFINITY;
        values[30] = f32::NEG_INFINITY;
        let sums = NDArray::from_vec(40, values).unwrap().on(&device).cumulative_sum(0).unwrap().to_vec().unwrap();
        assert_eq!([sums[19], sums[20], sums[29]], [20.0, f32::INFINITY, f32::INFINITY]);
        assert!(sums[30..].iter().all(|sum| sum.is_nan()));
    }
    let zeros = NDArray::full(9, -0.0f32).unwrap().cumulative_sum(0).unwrap();
    assert!(zeros.to_vec().unwrap().iter().all(|sum| sum.is_sign_negative()));
}

#[test]
fn integers_wrap_and_doubles_are_added_in_order() {
    for device in both_back_ends() {
        let array = NDArray::from_vec(3, vec![u32::MAX, 3, 5]).unwrap().on(&device);
        assert_eq!(array.cumulative_sum(0).unwrap().to_vec().unwrap(), [u32::MAX, 2, 7]);
        assert_eq!(array.cumulative_prod(0).unwrap().to_vec().unwrap(), [u32::MAX, u32::MAX - 2, u32::MAX - 14]);
    }
    let bytes = NDArray::from_vec(3, vec![-100i8, -100, 3]).unwrap();
    assert_eq!(bytes.cumulative_sum(0).unwrap().to_vec().unwrap(), [-100, 56, 59]);

    let doubles = NDArray::from_fn(1000, |i| (i[0] as f64).sin()).unwrap().on(&Device::cpu());
    assert_close(&doubles.cumulative_sum(0).unwrap(), &running(wide(&doubles), 0, |a, b| a + b), 0.0, "f64");
}

#[test]
fn empty_arrays_and_missing_axes() {
    for device in both_back_ends() {
        let empty = NDArray::<f32>::zeros([2, 0]).unwrap().on(&device);
        assert_eq!(empty.cumulative_sum(1).unwrap().shape(), [2, 0]);
        assert_eq!(Cumulative::prod(1).include_initial(true).apply(&empty).unwrap().to_vec().unwrap(), [1.0, 1.0]);
        assert_eq!(Cumulative::sum(0).include_initial(true).apply(&empty).unwrap().shape(), [3, 0]);
        assert_refused(empty.cumulative_sum(2), &["no axis 2"]);
        assert_refused(NDArray::<f32>::zeros([]).unwrap().on(&device).cumulative_prod(0), &["no axis 0"]);
    }
}

#[test]
fn a_gpu_scans_in_few_dispatches_and_reads_nothing_back() {
    let gpu = fresh_gpu();
    random_real([50, 2000], 1).on(&gpu).cumulative_sum(1).unwrap();
    assert_eq!(gpu.counters().dispatches, 1);
    random_real(100_000, 1).on(&gpu).cumulative_sum(0).unwrap();
    assert_eq!(gpu.counters().dispatches, 1 + 3);
    assert_refused(NDArray::full(3, 1.0f64).unwrap().on(&gpu).cumulative_sum(0), &["f64"]);
    assert_eq!((gpu.counters().uploads, gpu.counters().downloads), (2, 0));
}
