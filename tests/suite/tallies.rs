//! `scatter_add`, `bincount` and histograms, against plain loops in double precision.

use larmor::ndarray::Axis;
use larmor::ops::Bins;
use larmor::{ArrayRef, Complex32, Device, NDArray, Order, Ordered};

use crate::support::*;
use crate::views::{random_shape, random_view};

fn line<T: larmor::Element>(values: &[T], device: &Device) -> NDArray<T> {
    NDArray::from_vec(values.len(), values.to_vec()).unwrap().on(device)
}

/// The bin that has `value`, by trying each.
fn bin_of(value: f64, edges: &[f64]) -> Option<usize> {
    let last = edges.len() - 2;
    (0..=last).find(|&bin| edges[bin] <= value && (value < edges[bin + 1] || (bin == last && value == edges[bin + 1])))
}

/// Checks the histogram of `array` against the edges that come with it, and returns those.
#[track_caller]
fn check_histogram<T: Ordered + Wide>(array: &ArrayRef<T>, bins: Bins) -> Vec<f64> {
    let (counts, edges) = array.histogram(bins).unwrap();
    let mut expected = vec![0; edges.len() - 1];
    for bin in wide(array).iter().filter_map(|value| bin_of(value.re, &edges)) {
        expected[bin] += 1;
    }
    assert_eq!(counts.to_vec().unwrap(), expected, "{edges:?} on {:?}", array.device());
    edges
}

#[test]
fn sums_along_an_axis_of_random_views() {
    for (seed, device) in seeded_devices(200, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed).on(&device);
        let values = random_view(&mut random, &array);
        let axis = random.usize(..values.rank());
        let mut shape = values.shape().to_vec();
        let count = shape[axis];
        shape[axis] = random.usize(1..=count + 2);
        let picks = NDArray::from_fn(count, |_| random.u32(..shape[axis] as u32)).unwrap();
        let picks = picks.view().flip(0).unwrap();

        let mut target = random_complex((shape, Order::ColumnMajor), seed + 1).on(&device);
        let mut target = target.view_mut().flip(axis).unwrap();
        let mut expected = wide(&target);
        for (&pick, slice) in picks.to_vec().unwrap().iter().zip(wide(&values).axis_iter(Axis(axis))) {
            expected.index_axis_mut(Axis(axis), pick as usize).zip_mut_with(&slice, |sum, value| *sum += value);
        }
        target.scatter_add(axis, &picks, &values).unwrap();
        assert_close(&target, &expected, 1e-7, format!("seed {seed}"));
    }
}

#[test]
fn integers_wrap_and_values_broadcast() {
    for device in all_devices() {
        let mut a = NDArray::from_fn([2, 3000], |i| i32::MAX - i[0] as i32).unwrap().on(&device);
        let picks = NDArray::from_vec([2, 2], vec![0, 1499, 0, 0]).unwrap();
        let values = NDArray::from_vec([2, 1, 1], vec![1, -2]).unwrap();
        a.view_mut().step(1, -2).unwrap().scatter_add(1, &picks, &values).unwrap();

        let mut expected = [vec![i32::MAX; 3000], vec![i32::MAX - 1; 3000]].concat();
        for (place, sum) in [(2999, i32::MIN + 2), (1, i32::MIN), (5999, i32::MAX - 7), (3001, i32::MAX - 3)] {
            expected[place] = sum;
        }
        assert_refused(a.scatter_add(0, &picks, &values), &["index 1499", "length 2"]);
        assert_refused(a.scatter_add(1, &picks, &NDArray::zeros(3).unwrap()), &["[3]", "[2, 2, 2]"]);
        assert!(a.to_vec().unwrap() == expected, "on {device}");
    }
}

#[test]
fn each_bin_is_accurate_whatever_the_sizes_in_others() {
    for (device, bins) in both_back_ends().into_iter().flat_map(|device| [8, 50_000].map(|bins| (device.clone(), bins)))
    {
        // Half of the terms fall into the last bin. The bins' scales differ by up to 10^60, and the terms in one by 10^6.
        let mut random = fastrand::Rng::with_seed(1);
        let picks: Vec<u32> = (0..200_000).map(|_| random.u32(..2 * bins).min(bins - 1)).collect();
        let scale = |bin: u32, random: &mut fastrand::Rng| 10f32.powi(bin as i32 % 7 * 10 - 30 + random.i32(-3..=3));
        let weights: Vec<f32> = picks.iter().map(|&bin| (random.f32() - 0.5) * scale(bin, &mut random)).collect();
        let mut expected = vec![0.0; bins as usize];
        let mut expected_counts = vec![0; bins as usize];
        for (&bin, &weight) in picks.iter().zip(&weights) {
            expected[bin as usize] += f64::from(weight);
            expected_counts[bin as usize] += 1;
        }

        let picks = line(&picks, &device);
        let weights = line(&weights, &device);
        let with_threads = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| picks.weighted_bincount(0, &weights).unwrap().to_vec().unwrap())
        };
        let sums = with_threads(1);
        assert!(sums == with_threads(5));
        for (&sum, expected) in sums.iter().zip(expected) {
            let tolerance = 1e-7 * expected.abs() + f64::from(f32::MIN_POSITIVE);
            assert!((f64::from(sum) - expected).abs() <= tolerance, "{sum:e} for {expected:e} on {device}");
        }
        assert!(picks.bincount(0).unwrap().to_vec().unwrap() == expected_counts);
    }
}

#[test]
fn special_values_stay_in_their_bins() {
    const INFINITY: f32 = f32::INFINITY;
    let cases: [(&[f32], f32); 9] = [
        (&[1.0, INFINITY, INFINITY], INFINITY),
        (&[-INFINITY, 3e38], -INFINITY),
        (&[INFINITY, -INFINITY], f32::NAN),
        (&[INFINITY, f32::NAN], f32::NAN),
        (&[3e38, 3e38, -3e38], 3e38),
        (&[-3e38, -3e38], -INFINITY),
        (&[1e10, 0.25, -1e10], 0.25),
        (&[2.5, -2.5], 0.0),
        (&[1e-38, 1e-38], 2.0 * 1e-38),
    ];
    let picks: Vec<u32> = (0..cases.len()).flat_map(|bin| vec![bin as u32; cases[bin].0.len()]).collect();
    let weights: Vec<f32> = cases.iter().flat_map(|(terms, _)| terms.to_vec()).collect();
    for device in both_back_ends() {
        let sums = line(&picks, &device).weighted_bincount(0, &line(&weights, &device)).unwrap();
        for (sum, (terms, expected)) in sums.to_vec().unwrap().into_iter().zip(cases) {
            assert!(sum == expected || (sum.is_nan() && expected.is_nan()), "{terms:?} gave {sum:e} on {device}");
        }
    }
}

#[test]
fn bincount_has_numpys_length() {
    for device in both_back_ends() {
        let picks = line(&[3u32, 1, 3], &device);
        assert_eq!(picks.bincount(2).unwrap().to_vec().unwrap(), [0, 1, 0, 2]);
        assert_eq!(picks.bincount(5).unwrap().to_vec().unwrap(), [0, 1, 0, 2, 0]);
        assert_eq!(picks.bincount_below(3).unwrap().to_vec().unwrap(), [0, 1, 0]);
        assert_eq!(picks.bincount_below(0).unwrap().shape(), [0]);
        assert_eq!(line::<u32>(&[], &device).bincount(2).unwrap().to_vec().unwrap(), [0, 0]);
        assert_refused(picks.weighted_bincount(0, &line(&[1.0f32; 2], &device)), &["[2]", "[3]"]);
    }
}

#[test]
fn histograms_of_random_views() {
    for (seed, device) in seeded_devices(100, 4) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_real(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let count = random.usize(1..40);
        check_histogram(&view, Bins::even(count));
        check_histogram(&view, Bins::between(-0.7, 0.4, count));

        let mut edges: Vec<f64> = (0..=count).map(|_| f64::from(random.i8(-20..20)) / 21.0).collect();
        edges.sort_by(f64::total_cmp);
        check_histogram(&view, Bins::with_edges(&edges[..]));

        let weights = random_complex(view.shape(), seed + 1);
        let mut expected = wide(&NDArray::<Complex32>::zeros(count).unwrap());
        for (value, weight) in wide(&view).iter().zip(&wide(&weights)) {
            if let Some(bin) = bin_of(value.re, &edges) {
                expected[bin] += weight;
            }
        }
        let (sums, _) = view.weighted_histogram(Bins::with_edges(edges), &weights).unwrap();
        assert_close(&sums, &expected, 1e-7, format!("seed {seed}"));
    }
}

#[test]
fn elements_on_and_beside_edges_fall_into_the_right_bins() {
    const INFINITY: f64 = f64::INFINITY;
    for device in both_back_ends() {
        let tenths = (-10..=10).map(|tenth| tenth as f32 / 10.0);
        let mut values: Vec<f32> = tenths.flat_map(|value| [value.next_down(), value, value.next_up()]).collect();
        values.extend([-0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX]);
        let floats = line(&values, &device);
        let signed = line(&[i32::MIN, -3, -1, 0, 1, 2, (1 << 24) + 1, i32::MAX], &device);
        let unsigned = line(&[0, 1, 2, (1 << 24) + 1, u32::MAX], &device);

        let all_bins = [
            Bins::between(-1.0, 1.0, 20),
            Bins::between(0.0, 0.0, 3),
            Bins::between(-1e10, 1e10, 7),
            Bins::with_edges([-0.7, -0.1, 0.0, 0.0, 0.1, 0.3, 0.3]),
            Bins::with_edges([-INFINITY, -1e300, -0.0, 16_777_217.0, 1e300, INFINITY]),
            Bins::with_edges([-INFINITY, 0.0, INFINITY]),
            Bins::with_edges([1.0, 1.0]),
            Bins::with_edges([f64::MIN, -1.0, 0.5, f64::MAX]),
            Bins::with_edges([-5.0, -2.5]),
            Bins::with_edges([0.25, 0.26]),
        ];
        for bins in all_bins {
            check_histogram(&floats, bins.clone());
            check_histogram(&signed, bins.clone());
            check_histogram(&unsigned, bins);
        }
        check_histogram(&signed, Bins::even(5));
    }
    check_histogram(&NDArray::from_fn(100_000, |i| (i[0] * i[0] % 251) as u8).unwrap(), Bins::between(0.0, 256.0, 16));
}

#[test]
fn edges_are_numpys_and_bad_bins_are_refused() {
    for device in both_back_ends() {
        let edges_of = |values: &[f32], bins| check_histogram(&line(values, &device), bins);
        assert_eq!(edges_of(&[], Bins::even(2)), [0.0, 0.5, 1.0]);
        assert_eq!(edges_of(&[3.0], Bins::even(2)), [2.5, 3.0, 3.5]);
        assert_eq!(edges_of(&[], Bins::between(0.0, 1.0, 10))[9], f64::from(0.9f32));
        assert_eq!(edges_of(&[0.0, 1.0], Bins::even(10))[9], f64::from(9.0 * 0.1f32));

        let values = line(&[1.0, f32::NAN], &device);
        assert_refused(values.histogram(4), &["finite", "NaN"]);
        assert_refused(values.histogram(0), &["at least one bin"]);
        assert_refused(values.histogram(usize::MAX), &["number of bins"]);
        assert_refused(values.histogram(Bins::between(2.0, 1.0, 4)), &["2 to 1"]);
        assert_refused(values.histogram(Bins::between(1.0, 1.000_000_1, 4)), &["4 bins", "f32"]);
        assert_refused(values.histogram(Bins::with_edges([1.0])), &["two edges"]);
        assert_refused(values.histogram(Bins::with_edges([1.0, 3.0, 2.0])), &["3 is followed by 2"]);
        assert_refused(values.histogram(Bins::with_edges([1.0, f64::NAN])), &["NaN"]);
    }
}

#[test]
fn a_gpu_reads_back_only_a_range_that_was_not_given() {
    let gpu = fresh_gpu();
    let values = random_real(5000, 1).on(&gpu);
    let (counts, _) = values.histogram(Bins::between(-1.0, 1.0, 64)).unwrap();
    counts.bincount_below(100).unwrap();
    assert_eq!((gpu.counters().dispatches, gpu.counters().uploads, gpu.counters().downloads), (2, 1, 0));

    values.histogram(64).unwrap();
    assert_eq!(gpu.counters().downloads, 1);
    assert_refused(line(&[1u8], &gpu).histogram(Bins::between(0.0, 1.0, 1)), &["u8"]);
}
