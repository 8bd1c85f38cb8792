//! The median, minimum and maximum filters, which must be exact.

use larmor::ops::Border;
use larmor::{ArrayRef, NDArray, Ordered};

use super::reference::Settings;
use super::small_shape;
use crate::support::*;
use crate::views::random_view;

fn check_median<T: Wide + Ordered>(settings: &Settings, image: &ArrayRef<T>, sizes: &[usize]) {
    let expected = settings.rank(&wide(image), sizes, sizes.iter().product::<usize>() / 2);
    let result = settings.filter().median(image, sizes).unwrap();
    assert_eq!(wide(&result), expected, "{sizes:?} with {settings:?} on {:?}", image.device());
}

fn check_extremes<T: Wide + Ordered>(settings: &Settings, image: &ArrayRef<T>, sizes: &[usize]) {
    let case = format!("{sizes:?} with {settings:?} on {:?}", image.device());
    let last = sizes.iter().product::<usize>() - 1;
    assert_eq!(
        wide(&settings.filter().minimum(image, sizes).unwrap()),
        settings.rank(&wide(image), sizes, 0),
        "{case}"
    );
    assert_eq!(
        wide(&settings.filter().maximum(image, sizes).unwrap()),
        settings.rank(&wide(image), sizes, last),
        "{case}"
    );
}

#[test]
fn random_views_agree_with_sorted_windows() {
    for (seed, device) in seeded_devices(40, 3) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_real(small_shape(&mut random), seed).on(&device);
        let image = random_view(&mut random, &array);
        let mut settings = Settings::random(&mut random, image.rank());
        let sizes = settings.random_window(&mut random, 125);
        check_median(&settings, &image, &sizes);
        check_extremes(&settings, &image, &sizes);
    }
}

/// Checks each way of selecting, on an image whose elements are drawn from `values`.
fn check_values<T: Wide + Ordered>(values: &[T], devices: &[larmor::Device]) {
    let mut random = fastrand::Rng::with_seed(1);
    for device in devices {
        let image = NDArray::from_fn([9, 11], |_| values[random.usize(..values.len())]).unwrap().on(device);
        let settings = Settings { constant: 3.0, ..Settings::along(&[0, 1], Border::Zero) };
        check_median(&settings, &image, &[3, 2]);
        check_median(&settings, &image, &[19, 14]);
        check_extremes(&settings, &image, &[1, 2]);
    }
}

#[test]
fn every_width_and_sign_keeps_its_order() {
    let cpu = [larmor::Device::cpu()];
    check_values(&[0, 1, 127, 128, 200, u8::MAX], &cpu);
    check_values(&[i16::MIN, -1, 0, 1, 300, i16::MAX], &cpu);
    check_values(&[f64::NEG_INFINITY, -1.5, -1e-310, 0.0, 1e300, f64::INFINITY], &cpu);
    check_values(&[i32::MIN, -1, 0, 1, 0x7fc0_0000, i32::MAX], &both_back_ends());
}

#[test]
fn large_images_and_long_windows_have_no_seams() {
    let settings = Settings::along(&[0, 1], Border::Mirror);
    check_median(&settings, &random_real([40, 1300], 1), &[2, 2]);
    check_median(&settings, &random_real([50, 70], 1).on(&cramped_gpu()), &[3, 3]);
    for device in both_back_ends() {
        // Only a few taps of each window reach the image, so the rest must not hide them.
        let image = random_real(5, 2).on(&device);
        let settings = Settings { constant: -3.0, ..Settings::along(&[0], Border::Zero) };
        check_extremes(&settings, &image, &[40_000]);
    }
}
