//! Registration of a series, and the reconstruction that compensates for the motion that it finds.

use std::f32::consts::TAU;

use larmor::mri::{Method, Phantom, Reconstruction, Registration, Sampling};
use larmor::ops::Sampler;
use larmor::{Device, NDArray};

use crate::support::*;

const FRAMES: usize = 6;

/// The true motion along `axis` at a `position` in one `frame`. It is up to 4 pixels, with a mean of 0 over the frames.
fn displacement(frame: usize, position: &[f32], axis: usize) -> f32 {
    let swing = (TAU * frame as f32 / FRAMES as f32 + axis as f32).sin();
    let across = position[(axis + 1) % position.len()];
    let amplitude = 1.5 + 2.5 * (across / 17.0 + position[axis] / 40.0).sin();
    swing * amplitude
}

/// The object at rest, in two or three dimensions: smooth, and with detail in every direction.
fn texture(position: &[f32]) -> f32 {
    let x = position[0];
    let y = position[1];
    let z = position.get(2).copied().unwrap_or(0.0);
    2.0 + (x / 4.1 + (y / 9.0).sin()).sin() + (y / 3.7 - x / 13.0).cos() * (x / 19.0).cos() + (z / 3.3 + y / 11.0).sin()
}

fn position_of(pixel: &[usize]) -> Vec<f32> {
    pixel.iter().map(|&index| index as f32).collect()
}

/// The position at rest that [`displacement`] moves to `target` in `frame`, found by a fixed-point iteration.
fn position_at_rest(frame: usize, target: &[f32]) -> Vec<f32> {
    let mut position = target.to_vec();
    for _ in 0..12 {
        position = (0..target.len()).map(|axis| target[axis] - displacement(frame, &position, axis)).collect();
    }
    position
}

/// Frames of that `size`, in which the texture moves by [`displacement`].
fn moving_series(size: &[usize]) -> NDArray<f32> {
    let pixel = |index: &[usize]| texture(&position_at_rest(index[0], &position_of(&index[1..])));
    NDArray::from_fn(larmor::shape![FRAMES, size], pixel).unwrap()
}

/// The root mean square distance of `fields` from the true [`displacement`], over the pixels for which `is_counted`.
///
/// `fields` are frames × the image's axes × a component for each of those.
fn motion_error(fields: &NDArray<f32>, is_counted: impl Fn(&[usize]) -> bool) -> f64 {
    let dimensions = fields.rank() - 2;
    let mut squares = Vec::new();
    for (index, found) in wide(fields).indexed_iter() {
        let frame = index[0];
        let pixel: Vec<usize> = (1..=dimensions).map(|axis| index[axis]).collect();
        let component = index[dimensions + 1];
        if is_counted(&pixel) {
            let expected = displacement(frame, &position_of(&pixel), component);
            squares.push((found.re - f64::from(expected)).powi(2));
        }
    }
    let vectors = squares.len() / dimensions;
    (squares.iter().sum::<f64>() / vectors as f64).sqrt()
}

#[test]
fn registration_recovers_a_known_deformation() {
    let cases: [(&[usize], Device, f64); 3] =
        [(&[90, 71], Device::cpu(), 0.13), (&[60, 53], gpu(), 0.13), (&[36, 40, 33], Device::cpu(), 0.34)];
    for (size, device, most_error_in_pixels) in cases {
        let fields = Registration::default().fields(&moving_series(size).on(&device)).unwrap();

        // At the edge, what a frame should be aligned with is outside it.
        let is_inside = |pixel: &[usize]| pixel.iter().zip(size).all(|(index, &len)| (5..len - 5).contains(index));
        let error = motion_error(&fields, is_inside);
        assert!(error < most_error_in_pixels, "{size:?} on {device}: {error}");
        let greatest_mean_over_frames = fields.mean(0).norm_max().item().unwrap();
        assert!(greatest_mean_over_frames < 1e-4);
    }
}

#[test]
fn a_region_keeps_out_what_is_not_motion() {
    // The last 24 columns are loud noise, and the region is the first 40.
    let mut images = moving_series(&[64, 80]);
    images.view_mut().slice(2, 56..).unwrap().assign(&random_real([FRAMES, 64, 24], 1) * 20.0).unwrap();
    let region = NDArray::from_fn([64, 80], |i| f32::from(i[1] < 40)).unwrap();
    let within_region = Registration::default().region(region);

    let is_inside = |pixel: &[usize]| (5..59).contains(&pixel[0]) && (5..38).contains(&pixel[1]);
    let with_region = motion_error(&within_region.fields(&images).unwrap(), is_inside);
    let without_region = motion_error(&Registration::default().fields(&images).unwrap(), is_inside);
    assert!(with_region < 0.18 && without_region > 3.0 * with_region, "{with_region} and {without_region}");

    assert_refused(within_region.fields(&moving_series(&[8, 8])), &["[64, 80]", "[8, 8]"]);
}

#[test]
fn empty_frames_do_not_move() {
    let fields = Registration::default().fields(&NDArray::<f32>::zeros([3, 5, 1]).unwrap()).unwrap();
    assert_eq!(fields.norm().item().unwrap(), 0.0);
}

#[test]
fn compensating_for_breathing_lowers_the_error() {
    // Twelve frames that swing by 3 pixels along x and half a pixel along y, sampled at a quarter of their lines.
    let simulation = Phantom::new(&[48, 56]).unwrap().frames(12).simulate().unwrap();
    let shifts = NDArray::from_fn([12, 2], |i| (TAU * i[0] as f32 / 12.0).sin() * [3.0, 0.5][i[1]]).unwrap();
    let truth = Sampler::nearest().warp(&simulation.truth, &[0, 1], &shifts).unwrap();
    let whole_kspace = (&truth * &simulation.maps).eval().unwrap().fft_centered(&[0, 1]).unwrap();
    let mask = Sampling::VariableDensity(4.0).mask([56, 1], 12, 1).unwrap().reshape([1, 56, 1, 1, 12]).unwrap();
    let mut scan = simulation.acquisition;
    scan.kspace = whole_kspace.masked(&mask).eval().unwrap();
    let scan = scan.with_maps(simulation.maps).unwrap();

    let error_of = |method| {
        let image = Reconstruction::default().method(method).run(scan.copy().unwrap()).unwrap();
        nrmse(&wide(&image.values), &wide(&truth))
    };
    let plain = error_of(Method::CompressedSensing);
    let compensated = error_of(Method::MotionCompensated);
    assert!(compensated < 0.62 * plain, "{compensated} against {plain}");

    let brief = Reconstruction::default().method(Method::MotionCompensated).motion_rounds(1).iterations(10);
    let on_gpu = brief.run(scan.copy().unwrap().on(&gpu())).unwrap();
    let on_cpu = brief.run(scan).unwrap();
    assert_close(&on_gpu.values, &wide(&on_cpu.values), 1e-3, "on a GPU");
}
