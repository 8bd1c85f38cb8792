//! The Gaussian, uniform and Sobel filters.

use larmor::ops::{Border, Filter};
use larmor::{Complex64, NDArray, Order};

use super::reference::{Settings, gaussian_weights};
use super::small_shape;
use crate::support::*;
use crate::views::random_view;

#[test]
fn gaussians_and_their_derivatives_agree_with_the_definition() {
    for (seed, device) in seeded_devices(40, 3) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_real(small_shape(&mut random), seed).on(&device);
        let image = random_view(&mut random, &array);
        let settings = Settings::random(&mut random, image.rank());
        let sigmas: Vec<f64> = settings.axes.iter().map(|_| [0.0, 0.6, 1.0, 2.3][random.usize(..4)]).collect();
        let orders: Vec<usize> = settings.axes.iter().map(|_| random.usize(..4)).collect();
        let truncate = [2.0, 4.0][random.usize(..2)];

        // Derivatives cancel, so rounding is measured against the result that they would have if nothing did.
        let mut expected = wide(&image);
        let mut without_cancelling = expected.mapv(|x| Complex64::from(x.norm()));
        for (number, &axis) in settings.axes.iter().enumerate() {
            if sigmas[number] > 0.0 {
                let weights = gaussian_weights(sigmas[number], orders[number], truncate);
                expected = settings.convolve_line(&expected, axis, &weights);
                let magnitudes: Vec<f64> = weights.iter().map(|weight| weight.abs()).collect();
                without_cancelling = settings.convolve_line(&without_cancelling, axis, &magnitudes);
            }
        }
        let result = settings.filter().orders(&orders).truncate(truncate).gaussian(&image, &sigmas).unwrap();
        let error = norm(&(wide(&result) - expected)) / norm(&without_cancelling);
        assert!(error < 5e-7, "seed {seed} on {device}: {error:e} with {settings:?}, {sigmas:?}, {orders:?}");
    }
}

#[test]
fn uniform_and_sobel_filters_agree_with_the_definition() {
    for (seed, device) in seeded_devices(30, 2) {
        let mut random = fastrand::Rng::with_seed(seed + 50);
        let image = random_complex(small_shape(&mut random), seed).on(&device);
        let mut settings = Settings::random(&mut random, image.rank());
        let case = format!("seed {seed}, {settings:?}");

        let (&axis, other_axes) = settings.axes.split_last().unwrap();
        let mut expected = settings.convolve_line(&wide(&image), axis, &[1.0, 0.0, -1.0]);
        for &other in other_axes {
            expected = settings.convolve_line(&expected, other, &[1.0, 2.0, 1.0]);
        }
        assert_close(&settings.filter().sobel(&image, axis).unwrap(), &expected, 1e-6, &case);

        let sizes = settings.random_window(&mut random, 40);
        let mean = |window: &mut [Complex64]| window.iter().sum::<Complex64>() / window.len() as f64;
        let expected = settings.slide(&wide(&image), &sizes, 1, &mean);
        assert_close(&settings.filter().uniform(&image, &sizes).unwrap(), &expected, 1e-6, &case);
    }
}

#[test]
fn the_shorthands_filter_all_axes_and_reflect() {
    let image = random_real([6, 7], 1);
    let settings = Settings::along(&[0, 1], Border::Reflect);
    let both = |down: &[f64], across: &[f64]| {
        settings.convolve_line(&settings.convolve_line(&wide(&image), 0, down), 1, across)
    };

    let bell = gaussian_weights(1.5, 0, 4.0);
    assert_close(&image.gaussian_filter(1.5).unwrap(), &both(&bell, &bell), 1e-6, "Gaussian");
    assert_close(&image.uniform_filter(5).unwrap(), &both(&[0.2; 5], &[0.2; 5]), 1e-6, "uniform");
    assert_close(&image.sobel(1).unwrap(), &both(&[1.0, 2.0, 1.0], &[1.0, 0.0, -1.0]), 1e-6, "Sobel");
    assert_eq!(wide(&image.minimum_filter(4).unwrap()), settings.rank(&wide(&image), &[4, 4], 0));
    assert_eq!(wide(&image.median_filter(4).unwrap()), settings.rank(&wide(&image), &[4, 4], 8));
    assert_eq!(wide(&image.maximum_filter(4).unwrap()), settings.rank(&wide(&image), &[4, 4], 15));
}

#[test]
fn a_mean_along_an_axis_of_length_one_changes_nothing() {
    // For one of these lengths, the stride of that axis happens to be the length of the CPU's tiles.
    for len in [1 << 12, 1 << 13, 1 << 14, 1 << 15] {
        let frames = random_real((vec![len, 1, 3], Order::ColumnMajor), 1);
        let result = Filter::along(&[1]).uniform(&frames, &[3]).unwrap();
        assert_close(&result, &wide(&frames), 1e-6, format!("length {len}"));
    }
}

#[test]
fn nan_reaches_the_whole_window_and_no_further() {
    for device in both_back_ends() {
        let line = NDArray::from_vec(6, vec![1.0, 2.0, f32::NAN, 4.0, 5.0, 6.0]).unwrap().on(&device);
        for result in [line.uniform_filter(3), line.sobel(0), line.minimum_filter(3), line.maximum_filter(3)] {
            let nans: Vec<bool> = result.unwrap().host().unwrap().iter().map(f32::is_nan).collect();
            assert_eq!(nans, [false, true, true, true, false, false], "on {device}");
        }
        assert_eq!(line.median_filter(3).unwrap().to_vec().unwrap(), [1.0, 2.0, 4.0, 5.0, 5.0, 6.0]);
    }
}

#[test]
fn bad_sizes_and_deviations_are_refused() {
    let image = random_real([4, 5], 1);
    assert_refused(image.gaussian_filter(-1.0), &["standard deviation", "-1"]);
    assert_refused(image.gaussian_filter(f64::NAN), &["standard deviation", "NaN"]);
    assert_refused(image.gaussian_filter(1e300), &["window", "limit"]);
    assert_refused(Filter::new().gaussian(&image, &[1.0; 3]), &["3 standard deviations", "2 axes"]);
    assert_refused(Filter::new().truncate(-2.0).gaussian(&image, &[1.0]), &["truncation", "-2"]);
    assert_refused(Filter::new().orders(&[33]).gaussian(&image, &[1.0]), &["order", "33"]);
    assert_refused(image.uniform_filter(0), &["empty"]);
    assert_refused(image.median_filter(1 << 20), &["window", "limit"]);
    assert_refused(image.sobel(2), &["no axis 2"]);
    assert_refused(Filter::along(&[0]).sobel(&image, 1), &["axis 1", "[0]"]);
}
