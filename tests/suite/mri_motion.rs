use std::f32::consts::TAU;

use larmor::mri::{Method, Phantom, Reconstruction, Registration, Sampling};
use larmor::ops::Sampler;
use larmor::{Device, NDArray};

use crate::support::*;

const FRAMES: usize = 6;

/// Up to 4 pixels, with a mean of 0 over the frames.
fn displacement(frame: usize, at: &[f32], direction: usize) -> f32 {
    let across = at[(direction + 1) % at.len()];
    (TAU * frame as f32 / FRAMES as f32 + direction as f32).sin()
        * (1.5 + 2.5 * (across / 17.0 + at[direction] / 40.0).sin())
}

fn texture(at: &[f32]) -> f32 {
    let depth = at.get(2).copied().unwrap_or(0.0);
    2.0 + (at[0] / 4.1 + (at[1] / 9.0).sin()).sin()
        + (at[1] / 3.7 - at[0] / 13.0).cos() * (at[0] / 19.0).cos()
        + (depth / 3.3 + at[1] / 11.0).sin()
}

/// The frames that [`displacement`] aligns, found by inverting it.
fn series(size: &[usize]) -> NDArray<f32> {
    NDArray::from_fn(larmor::shape![FRAMES, size], |index| {
        let target: Vec<f32> = index[1..].iter().map(|&i| i as f32).collect();
        let nearer =
            |at: Vec<f32>, _| (0..at.len()).map(|axis| target[axis] - displacement(index[0], &at, axis)).collect();
        texture(&(0..12).fold(target.clone(), nearer))
    })
    .unwrap()
}

/// The root mean square distance from [`displacement`], where `is_counted`.
fn error(fields: &NDArray<f32>, is_counted: impl Fn(&[usize]) -> bool) -> f64 {
    let (last, mut squares) = (fields.rank() - 1, Vec::new());
    for (index, found) in wide(fields).indexed_iter() {
        let pixel: Vec<usize> = (1..last).map(|axis| index[axis]).collect();
        let at: Vec<f32> = pixel.iter().map(|&i| i as f32).collect();
        squares.extend(
            is_counted(&pixel).then(|| (found.re - f64::from(displacement(index[0], &at, index[last]))).powi(2)),
        );
    }
    (squares.iter().sum::<f64>() * (last - 1) as f64 / squares.len() as f64).sqrt()
}

#[test]
fn registration_recovers_a_known_deformation() {
    for (size, device) in [(&[90, 71][..], Device::cpu()), (&[60, 53], gpu()), (&[36, 40, 33], Device::cpu())] {
        let fields = Registration::default().fields(&series(size).on(&device)).unwrap();
        // At the edge, what a frame should be aligned with is outside it.
        let found = error(&fields, |pixel| pixel.iter().zip(size).all(|(&i, &len)| (5..len - 5).contains(&i)));
        assert!(found < 0.5, "{size:?} on {device}: {found}");
        assert!(fields.mean(&[0]).norm_max().item().unwrap() < 1e-4);
    }
}

#[test]
fn a_region_keeps_out_what_is_not_motion() {
    let mut images = series(&[64, 80]);
    images.view_mut().slice(2, 56..).unwrap().assign(&random_real([FRAMES, 64, 24], 1) * 20.0).unwrap();
    let region = || NDArray::from_fn([64, 80], |i| f32::from(i[1] < 40)).unwrap();
    let [with, without] = [Registration::default().region(region()), Registration::default()].map(|registration| {
        error(&registration.fields(&images).unwrap(), |pixel| {
            (5..59).contains(&pixel[0]) && (5..38).contains(&pixel[1])
        })
    });
    assert!(with < 0.5 && without > with, "{with} and {without}");
    assert_refused(Registration::default().region(region()).fields(&series(&[8, 8])), &["[64, 80]", "[8, 8]"]);
    assert_eq!(
        Registration::default().fields(&NDArray::<f32>::zeros([3, 5, 1]).unwrap()).unwrap().norm().item().unwrap(),
        0.0
    );
}

#[test]
fn compensating_for_breathing_lowers_the_error() {
    let simulation = Phantom::new(&[48, 56]).unwrap().frames(12).simulate().unwrap();
    let shifts = NDArray::from_fn([12, 2], |i| (TAU * i[0] as f32 / 12.0).sin() * [3.0, 0.5][i[1]]).unwrap();
    let truth = Sampler::nearest().warp(&simulation.truth, &[0, 1], &shifts).unwrap();
    let mask = Sampling::VariableDensity(4.0).mask([56, 1], 12, 1).unwrap().reshape([1, 56, 1, 1, 12]).unwrap();
    let mut scan = simulation.acquisition;
    scan.kspace =
        (&truth * &simulation.maps).eval().unwrap().fft_centered(&[0, 1]).unwrap().masked(&mask).eval().unwrap();
    let scan = scan.with_maps(simulation.maps).unwrap();
    let [plain, compensated] = [Method::CompressedSensing, Method::MotionCompensated].map(|method| {
        norm(
            &(wide(&Reconstruction::default().method(method).run(scan.copy().unwrap()).unwrap().values) - wide(&truth)),
        )
    });
    assert!(compensated < 0.85 * plain, "{compensated} against {plain}");

    let brief = Reconstruction::default().method(Method::MotionCompensated).motion_rounds(1).iterations(10);
    let on_gpu = brief.run(scan.copy().unwrap().on(&gpu())).unwrap().values;
    assert_close(&on_gpu, &wide(&brief.run(scan).unwrap().values), 1e-3, "on a GPU");
}
