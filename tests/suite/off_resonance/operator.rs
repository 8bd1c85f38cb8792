//! The off-resonant NUFFT, its adjoint and its normal form.

use larmor::linop::Linop;
use larmor::ndarray::ArrayD;
use larmor::ops::{Nufft, Trajectory, Units};
use larmor::{Complex64, Device, NDArray};

use super::direct_sum;
use crate::support::{all_devices, assert_close, assert_refused, nrmse, random_complex, wide};

const SHOTS: usize = 3;
const SAMPLES: usize = 40;

/// A number from 0 to 1 that seems to have no relation to that of the next `seed`.
fn scattered(seed: usize) -> f32 {
    (seed * seed * 7919 % 1009) as f32 / 1009.0
}

/// Frames × shots × samples × coordinates, anywhere in the band of an image of `size`.
fn points(frames: usize, size: &[usize]) -> NDArray<f32> {
    let count = frames * SHOTS * SAMPLES * size.len();
    let values = (0..count).map(|number| (scattered(number) - 0.5) * size[number % size.len()] as f32).collect();
    NDArray::from_vec([frames, SHOTS, SAMPLES, size.len()], values).unwrap()
}

/// Frequencies of `shape` from −40 to 200 Hz, which need not be smooth.
fn frequencies(shape: &[usize]) -> NDArray<f32> {
    let count: usize = shape.iter().product();
    NDArray::from_vec(shape, (0..count).map(|pixel| 240.0 * scattered(pixel + 5) - 40.0).collect()).unwrap()
}

/// A readout of 12 ms, which starts 3 ms before its echo.
fn times() -> Vec<f64> {
    (0..SAMPLES).map(|sample| 12e-3 * sample as f64 / SAMPLES as f64 - 3e-3).collect()
}

fn nufft(points: &NDArray<f32>, size: &[usize]) -> Nufft {
    Nufft::new(&Trajectory::new(points, Units::FieldOfView).unwrap().per_frame().unwrap(), size).unwrap()
}

/// The samples of `images`, which are frames × slices × `size`. Each slice has its own `hertz`.
fn exact(images: &ArrayD<Complex64>, hertz: &NDArray<f32>, points: &NDArray<f32>, size: &[usize]) -> ArrayD<Complex64> {
    let pixels: usize = size.iter().product();
    let slices = images.shape()[1];
    let values: Vec<Complex64> = images.iter().copied().collect();
    let hertz = hertz.to_vec().unwrap();
    let points = points.to_vec().unwrap();
    let times = times();
    ArrayD::from_shape_fn(vec![images.shape()[0], slices, SHOTS, SAMPLES], |index| {
        let image = &values[(index[0] * slices + index[1]) * pixels..][..pixels];
        let k = &points[((index[0] * SHOTS + index[2]) * SAMPLES + index[3]) * size.len()..];
        direct_sum(image, &hertz[index[1] * pixels..], size, k, times[index[3]])
    })
}

#[test]
fn the_error_against_the_direct_sum_is_the_one_that_is_asked_for() {
    for size in [&[12, 9][..], &[6, 5, 4]] {
        let shape = [&[2, 3][..], size].concat();
        let points = points(2, size);
        let hertz = frequencies(&shape[1..]);
        let images = random_complex(&shape, 1);
        let expected = exact(&wide(&images), &hertz, &points, size);

        let error_at = |tolerance| {
            let model = Linop::off_resonant_nufft(&shape, &nufft(&points, size), &hertz, &times(), tolerance).unwrap();
            nrmse(&wide(&model.apply(&images).unwrap()), &expected)
        };
        assert!(error_at(1e-3) < 1e-3);
        // The NUFFT may add as much again.
        assert!(error_at(1e-4) < 2e-4);
        assert!(error_at(1e-4) < error_at(1e-3));
    }
}

#[test]
fn the_normal_form_is_the_adjoint_after_the_operator_on_each_device() {
    // Frames, slices, sets of maps, coils, and space.
    let size = [4, 5];
    let image_shape = [2, 2, 2, 1, 4, 5];
    let coil_images = [2, 2, 1, 3, 4, 5];
    let maps = random_complex([2, 2, 3, 4, 5], 2);
    let hertz = frequencies(&[2, 1, 1, 4, 5]);
    let taken = NDArray::from_fn([SHOTS, SAMPLES], |index| u32::from((index[0] + index[1]) % 4 != 0)).unwrap();
    let transform = Linop::off_resonant_nufft(&coil_images, &nufft(&points(2, &size), &size), &hertz, &times(), 1e-4);
    let transform = transform.unwrap();
    let mask = Linop::mask(transform.output_shape(), &taken).unwrap();
    let model = (mask * transform * Linop::coil_map_sets(&image_shape, &maps, 2).unwrap()).unwrap();

    let samples = model.apply(&random_complex(image_shape, 3)).unwrap();
    let there_and_back = wide(&model.adjoint().apply(&samples).unwrap());
    let normal = model.normal().unwrap();
    assert_eq!(normal.to_string(), "segmented convolution");
    assert!(model.adjoint_error(&Device::cpu()).unwrap() < 1e-5);
    for device in all_devices() {
        let image = random_complex(image_shape, 3).on(&device);
        let own_samples = model.apply(&image).unwrap();
        assert_close(&own_samples, &wide(&samples), 1e-5, "forward");
        assert_close(&model.adjoint().apply(&own_samples).unwrap(), &there_and_back, 1e-5, "adjoint");
        assert_close(&normal.apply(&image).unwrap(), &there_and_back, 3e-4, "normal form");
    }
}

#[test]
fn what_does_not_fit_the_operator_is_refused() {
    let size = [12, 9];
    let plan = nufft(&points(1, &size), &size);
    let with = |hertz: &NDArray<f32>, times: &[f64], tolerance: f64| {
        Linop::off_resonant_nufft(&[1, 12, 9], &plan, hertz, times, tolerance)
    };
    let hertz = frequencies(&size);
    let milliseconds: Vec<f64> = times().iter().map(|time| 1e3 * time).collect();

    assert_refused(with(&hertz, &milliseconds, 1e-3), &["cycles", "hertz and seconds"]);
    assert_refused(with(&hertz, &times()[1..], 1e-3), &["their times"]);
    assert_refused(with(&hertz, &times(), 0.5), &["tolerance", "0.5"]);
    assert_refused(with(&frequencies(&[9, 12]), &times(), 1e-3), &["field map"]);
    assert_refused(with(&NDArray::full(size, f32::NAN).unwrap(), &times(), 1e-3), &["NaN"]);
}
