use std::f64::consts::TAU;

use larmor::Order::ColumnMajor;
use larmor::ndarray::{Array2, ArrayD, Dimension, indices};
use larmor::ops::{Accuracy, Nufft, Trajectory, Units};
use larmor::{Complex32, Complex64, Device, NDArray};

use crate::support::*;

/// Samples × voxels, by the definition.
fn matrix(points: &[f32], size: &[usize]) -> Array2<Complex64> {
    let voxels: Vec<_> = indices(size).into_iter().collect();
    Array2::from_shape_fn((points.len() / size.len(), voxels.len()), |(sample, voxel)| {
        let turns = |axis: usize| {
            f64::from(points[sample * size.len() + axis])
                * (voxels[voxel].slice()[axis] as f64 - (size[axis] / 2) as f64)
                / size[axis] as f64
        };
        Complex64::cis(-TAU * (0..size.len()).map(turns).sum::<f64>()) / (voxels.len() as f64).sqrt()
    })
}

/// Each row of `batch` through `matrix`.
fn through(matrix: &Array2<Complex64>, batch: ArrayD<Complex64>, shape: &[usize]) -> ArrayD<Complex64> {
    let rows = batch.to_shape((batch.len() / matrix.ncols(), matrix.ncols())).unwrap().into_owned();
    rows.dot(&matrix.t()).to_shape(shape).unwrap().into_owned()
}

/// All over the band, and on both of its edges.
fn points(shape: &[usize], size: &[usize]) -> NDArray<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    NDArray::from_fn(larmor::shape![shape, size.len()], |i| {
        size[i[shape.len()]] as f32 * (1.1 * random.f32() - 0.55).clamp(-0.5, 0.5)
    })
    .unwrap()
}

#[test]
fn both_directions_and_the_toeplitz_form_meet_each_tolerance_at_each_oversampling() {
    let accuracies = [1e-2, 1e-3, 1e-4, 1e-5]
        .into_iter()
        .flat_map(|tolerance| [1.25, 1.5, 2.0].map(|oversampling| (tolerance, oversampling)));
    for size in [&[256][..], &[33], &[48, 37], &[18, 15, 20], &[9, 1, 6]] {
        let points = points(&[300], size);
        let (exact, trajectory) =
            (matrix(&points.to_vec().unwrap(), size), Trajectory::new(&points, Units::FieldOfView).unwrap());
        let (mut images, data) = (random_complex(larmor::shape![3, size], 1), random_complex([3, 300], 2));
        // A corner is where the error is greatest.
        let mut lone = images.view_mut().index_axis(0, 0).unwrap();
        lone.assign(Complex32::ZERO).unwrap();
        lone.host_mut().unwrap()[vec![0; size.len()]] = Complex32::new(30.0, 0.0);
        let (samples, gridded) = (
            through(&exact, wide(&images), &[3, 300]),
            through(&exact.t().mapv(|wave| wave.conj()), wide(&data), images.shape()),
        );
        for (number, (tolerance, oversampling)) in accuracies.clone().enumerate() {
            let nufft = Nufft::with_accuracy(
                &trajectory,
                size,
                Accuracy::default().tolerance(tolerance).oversampling(oversampling),
            )
            .unwrap();
            for device in both_back_ends().into_iter().take(if number % 5 == 0 { 2 } else { 1 }) {
                let (images, case) =
                    (images.copy().unwrap().on(&device), format!("{nufft:?} at {tolerance}, {oversampling}"));
                let forward = nufft.forward(&images).unwrap();
                assert_close(&forward, &samples, tolerance, &case);
                assert_close(&nufft.adjoint(&data.copy().unwrap().on(&device)).unwrap(), &gridded, tolerance, &case);
                let mut normal = NDArray::zeros_like(&images).unwrap();
                nufft.normal(images.shape(), None, &device).unwrap().apply_into(&images, &mut normal).unwrap();
                assert_close(&normal, &wide(&nufft.adjoint(&forward).unwrap()), 3.0 * tolerance, &case);
            }
        }
    }
}

#[test]
fn frames_have_their_own_trajectories_and_batches_any_size() {
    let (size, points) = ([12, 9], points(&[2, 5, 7], &[12, 9]));
    let radians = (&points * &NDArray::from_vec(2, vec![TAU as f32 / 12.0, TAU as f32 / 9.0]).unwrap()).eval().unwrap();
    let nufft = Nufft::new(&Trajectory::new(&radians, Units::Radians).unwrap().per_frame().unwrap(), &size).unwrap();
    for (device, batch) in
        all_devices().into_iter().flat_map(|device| [&[][..], &[2, 11]].map(|batch| (device.clone(), batch)))
    {
        let images = random_complex(larmor::shape![2, batch, size].with_order(ColumnMajor), 1).on(&device);
        let data = nufft.forward(&images).unwrap();
        let back = nufft.adjoint(&data).unwrap();
        let mut normal = NDArray::zeros_like(&images).unwrap();
        nufft.normal(images.shape(), None, &device).unwrap().apply_into(&images, &mut normal).unwrap();
        for frame in 0..2 {
            let own = |array: &NDArray<Complex32>| array.view().index_axis(0, frame).unwrap().copy().unwrap();
            let exact = matrix(&points.view().index_axis(0, frame).unwrap().to_vec().unwrap(), &size);
            assert_close(&own(&data), &through(&exact, wide(&own(&images)), &data.shape()[1..]), 1e-4, frame);
            assert_close(
                &own(&back),
                &through(&exact.t().mapv(|wave| wave.conj()), wide(&own(&data)), &back.shape()[1..]),
                1e-4,
                frame,
            );
        }
        assert_close(&normal, &wide(&back), 3e-4, "normal");
    }
}

#[test]
fn a_cell_with_more_samples_than_a_launch_takes_gets_them_all() {
    let points = (&points(&[70_000], &[8]) * 0.01).eval().unwrap();
    let data = NDArray::full(70_000, Complex32::ONE).unwrap().on(&gpu());
    let nufft = Nufft::new(&Trajectory::new(&points, Units::FieldOfView).unwrap(), &[8]).unwrap();
    let exact = matrix(&points.to_vec().unwrap(), &[8]).t().mapv(|wave| wave.conj());
    assert_close(&nufft.adjoint(&data).unwrap(), &through(&exact, wide(&data), &[8]), 1e-4, "dense");
}

#[test]
fn density_compensation_gives_each_sample_its_area() {
    let size = [32, 32];
    let blob = NDArray::from_fn(size, |i| {
        Complex32::from((-((i[0] as f32 - 18.0).powi(2) + (i[1] as f32 - 14.0).powi(2)) / 12.0).exp())
    })
    .unwrap();
    let trajectories = [
        Trajectory::radial(size, 60, 64),
        Trajectory::golden_angle(size, 1, 89, 64),
        Trajectory::spiral(size, 4, 900, 0.8),
    ];
    for (trajectory, device) in trajectories.iter().zip([Device::cpu(), gpu(), Device::cpu()]) {
        let nufft = Nufft::new(trajectory, &size).unwrap();
        let weights = nufft.density_compensation(15, &device).unwrap();
        let blob = blob.view().broadcast(&nufft.image_shape(weights.shape()).unwrap()).unwrap();
        let gridded = nufft.adjoint(&(&nufft.forward(&blob).unwrap() * &weights).eval().unwrap()).unwrap();
        assert_close(&gridded, &wide(&blob), 0.05, format!("{nufft:?}"));
    }
    // A ring of radius 8 and width 1/2 has 120 samples.
    let weights = Nufft::new(&trajectories[0], &size).unwrap().density_compensation(15, &Device::cpu()).unwrap();
    assert!((f64::from(weights.host().unwrap()[[7, 48]]) / (TAU * 8.0 * 0.5 / 120.0) - 1.0).abs() < 0.02);
}

#[test]
fn samples_outside_the_band_get_a_suggestion() {
    let with = |reach: f32, units| Nufft::new(&Trajectory::new(&NDArray::full([3, 1], reach)?, units)?, &[64]);
    assert_refused(with(3.1, Units::Cycles), &["3.1", "0.5", "likely 'radians'"]);
    assert_refused(with(31.0, Units::Radians), &["likely 'fov'"]);
    assert_refused(with(250.0, Units::FieldOfView), &["size of 500", "1/m"]);
    assert_refused(with(f32::NAN, Units::FieldOfView), &["NaN"]);
    assert_refused(with(1.0, Units::FieldOfView).unwrap().forward(&random_complex([2, 60], 1)), &["[2, 60]", "[64]"]);
    assert_refused(
        Nufft::with_accuracy(&Trajectory::radial([8, 8], 3, 4), &[8, 8], Accuracy::default().tolerance(1e-9)),
        &["1e-6", "1e-9"],
    );
    assert_eq!(
        Trajectory::new(&NDArray::from_vec([2, 3], vec![-4.0, 2.2, 0.0, 1.0, 0.0, 0.0]).unwrap(), Units::FieldOfView)
            .unwrap()
            .least_size()
            .unwrap(),
        [8, 6, 1]
    );
}
