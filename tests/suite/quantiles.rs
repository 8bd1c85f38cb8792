//! Medians and quantiles, against a sort and an interpolation in double precision.

use larmor::ops::Axes;
use larmor::{ArrayRef, NDArray};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// The quantile `q` of each line over `axes`, in row-major order.
fn expected_quantiles(array: &ArrayRef<f32>, q: f64, axes: &[usize]) -> Vec<f64> {
    let mut sequence: Vec<usize> = (0..array.rank()).filter(|axis| !axes.contains(axis)).collect();
    sequence.extend(axes);
    let len: usize = axes.iter().map(|&axis| array.shape()[axis]).product();

    let mut quantiles = Vec::new();
    for line in array.view().permute(&sequence).unwrap().to_vec().unwrap().chunks_mut(len) {
        line.sort_by(f32::total_cmp);
        let index = q * (len - 1) as f64;
        let lower = f64::from(line[index.floor() as usize]);
        let upper = f64::from(line[index.ceil() as usize]);
        let has_nan = line.iter().any(|x| x.is_nan());
        quantiles.push(if has_nan { f64::NAN } else { lower + (upper - lower) * index.fract() });
    }
    quantiles
}

/// Compares quantiles of numbers from -1 to 1, which three roundings part from the exact ones.
fn assert_quantiles(found: &ArrayRef<f32>, expected: &[f64], seed: u64) {
    assert_eq!(found.len(), expected.len(), "seed {seed}");
    for (found, &expected) in found.to_vec().unwrap().into_iter().zip(expected) {
        let agrees = if expected.is_nan() { found.is_nan() } else { (f64::from(found) - expected).abs() < 2e-7 };
        assert!(agrees, "seed {seed}: {found} is not {expected}");
    }
}

#[test]
fn quantiles_over_any_axes_of_any_view_are_interpolated() {
    for (seed, device) in seeded_devices(150, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut array = random_real(random_shape(&mut random), seed);
        if seed % 3 == 0 {
            let index: Vec<usize> = array.shape().iter().map(|&len| random.usize(..len)).collect();
            array.host_mut().unwrap()[&index[..]] = -f32::NAN;
        }
        let array = array.on(&device);
        let view = if random.bool() { random_view(&mut random, &array) } else { array.view() };
        let mut axes: Vec<usize> = (0..view.rank()).filter(|_| random.u8(..3) > 0).collect();
        random.shuffle(&mut axes);

        let median = view.median(&axes).unwrap();
        assert_eq!((median.shape(), median.device()), (view.sum(&axes).shape().unwrap(), Some(device)));
        assert_quantiles(&median, &expected_quantiles(&view, 0.5, &axes), seed);

        let fractions = [random.f64(), 1.0, 0.0, random.f64()];
        let quantiles = view.quantiles(&fractions, Axes::keep(&axes)).unwrap();
        assert_eq!(&quantiles.shape()[1..], view.sum(Axes::keep(&axes)).shape().unwrap());
        let expected: Vec<f64> = fractions.iter().flat_map(|&q| expected_quantiles(&view, q, &axes)).collect();
        assert_quantiles(&quantiles, &expected, seed);
    }
}

#[test]
fn quantiles_of_a_long_line_are_selected() {
    for device in both_back_ends() {
        let array = random_real([300, 300], 1).on(&device);
        for q in [0.0, 0.013, 0.5, 0.99] {
            assert_quantiles(&array.quantile(q, ..).unwrap(), &expected_quantiles(&array, q, &[0, 1]), 1);
        }
    }
    let doubles = NDArray::from_fn(1001, |i| 1.0 + (i[0] * 37 % 1001) as f64 / 2f64.powi(40)).unwrap();
    assert_eq!(doubles.quantile(0.25, 0).unwrap().item().unwrap(), 1.0 + 250.0 / 2f64.powi(40));
}

#[test]
fn infinities_and_huge_numbers_give_their_limits() {
    const INFINITY: f32 = f32::INFINITY;
    for device in both_back_ends() {
        let pairs = vec![1.0, INFINITY, -INFINITY, 1.0, INFINITY, INFINITY, -f32::MAX, f32::MAX, f32::MAX, f32::MAX];
        let pairs = NDArray::from_vec([5, 2], pairs).unwrap().on(&device);
        let quantile = |q| pairs.quantile(q, 1).unwrap().to_vec().unwrap();
        assert_eq!(quantile(0.0), [1.0, -INFINITY, INFINITY, -f32::MAX, f32::MAX]);
        assert_eq!(quantile(0.5), [INFINITY, -INFINITY, INFINITY, 0.0, f32::MAX]);
        assert_eq!(quantile(0.9)[..3], [INFINITY, -INFINITY, INFINITY]);
    }
}

#[test]
fn empty_results_are_allowed_and_bad_requests_are_refused() {
    for device in both_back_ends() {
        let empty = NDArray::<f32>::zeros([0, 3]).unwrap().on(&device);
        assert_eq!(empty.median(1).unwrap().shape(), [0]);
        assert_eq!(empty.quantiles(&[0.2, 1.0], 1).unwrap().shape(), [2, 0]);
        assert_refused(empty.median(..), &["axis 0", "empty"]);

        let line = NDArray::full(3, 2.0f32).unwrap().on(&device);
        assert_eq!(line.quantiles(&[], 0).unwrap().shape(), [0]);
        assert_eq!(line.view().index_axis(0, 1).unwrap().median(..).unwrap().item().unwrap(), 2.0);
        assert_refused(line.quantile(50.0, 0), &["50", "0 to 1"]);
        assert_refused(line.quantiles(&[0.5, f64::NAN], 0), &["NaN"]);
        assert_refused(line.median(1), &["no axis 1"]);
        assert_refused(line.median([0, 0]), &["twice"]);
    }
}
