//! The NUFFT, its adjoint and its Toeplitz form against the dense matrix of the definition.

use std::f64::consts::TAU;

use larmor::Order::ColumnMajor;
use larmor::ndarray::{Array2, ArrayD, Dimension, indices};
use larmor::ops::{Accuracy, Nufft, Trajectory, Units};
use larmor::{ArrayRef, Complex32, Complex64, Device, NDArray};

use crate::support::*;

/// Returns the matrix of the definition, with a row for each of `points` and a column for each voxel of an image of `size`.
fn exact_matrix(points: &ArrayRef<f32>, size: &[usize]) -> Array2<Complex64> {
    let rank = size.len();
    let coordinates = points.to_vec().unwrap();
    let voxels: Vec<_> = indices(size).into_iter().collect();
    Array2::from_shape_fn((coordinates.len() / rank, voxels.len()), |(sample, voxel)| {
        let mut turns = 0.0;
        for axis in 0..rank {
            let frequency = f64::from(coordinates[sample * rank + axis]);
            let from_centre = voxels[voxel].slice()[axis] as f64 - (size[axis] / 2) as f64;
            turns += frequency * from_centre / size[axis] as f64;
        }
        Complex64::cis(-TAU * turns) / (voxels.len() as f64).sqrt()
    })
}

fn adjoint_of(matrix: &Array2<Complex64>) -> Array2<Complex64> {
    matrix.t().mapv(|wave| wave.conj())
}

/// Multiplies each item of `batch` by `matrix`, and returns the products as an array of `shape`.
fn multiply_each(matrix: &Array2<Complex64>, batch: &ArrayRef<Complex32>, shape: &[usize]) -> ArrayD<Complex64> {
    let batch = wide(batch);
    let rows = batch.to_shape((batch.len() / matrix.ncols(), matrix.ncols())).unwrap().into_owned();
    rows.dot(&matrix.t()).to_shape(shape).unwrap().into_owned()
}

/// Returns an array of `shape` of points in the k-space of an image of `size`: all over the band, and on both of its edges.
fn random_points(shape: &[usize], size: &[usize]) -> NDArray<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    let coordinate = |index: &[usize]| {
        let axis = index[shape.len()];
        size[axis] as f32 * (1.1 * random.f32() - 0.55).clamp(-0.5, 0.5)
    };
    NDArray::from_fn(larmor::shape![shape, size.len()], coordinate).unwrap()
}

/// Returns three images of `size`. The first has only its corner voxel, where the error is greatest, and the others are random.
fn hard_images(size: &[usize]) -> NDArray<Complex32> {
    let mut images = random_complex(larmor::shape![3, size], 1);
    let mut first = images.view_mut().index_axis(0, 0).unwrap();
    first.assign(Complex32::ZERO).unwrap();
    first.host_mut().unwrap()[vec![0; size.len()]] = Complex32::new(30.0, 0.0);
    images
}

/// Applies the Toeplitz form, which stands for the adjoint after the forward transform.
fn toeplitz(nufft: &Nufft, images: &NDArray<Complex32>, device: &Device) -> NDArray<Complex32> {
    let mut result = NDArray::zeros_like(images).unwrap();
    nufft.normal(images.shape(), None, device).unwrap().apply_into(images, &mut result).unwrap();
    result
}

#[test]
fn both_directions_and_the_toeplitz_form_meet_each_tolerance_at_each_oversampling() {
    let mut accuracies = Vec::new();
    for tolerance in [1e-2, 1e-3, 1e-4, 1e-5] {
        for oversampling in [1.25, 1.5, 2.0] {
            accuracies.push((tolerance, oversampling));
        }
    }
    for size in [&[256][..], &[33], &[48, 37], &[18, 15, 20], &[9, 1, 6]] {
        let points = random_points(&[300], size);
        let trajectory = Trajectory::new(&points, Units::FieldOfView).unwrap();
        let images = hard_images(size);
        let samples = random_complex([3, 300], 2);

        let matrix = exact_matrix(&points, size);
        let exact_forward = multiply_each(&matrix, &images, samples.shape());
        let exact_adjoint = multiply_each(&adjoint_of(&matrix), &samples, images.shape());

        for (number, &(tolerance, oversampling)) in accuracies.iter().enumerate() {
            let accuracy = Accuracy::default().tolerance(tolerance).oversampling(oversampling);
            let nufft = Nufft::with_accuracy(&trajectory, size, accuracy).unwrap();
            let case = format!("{nufft:?} at {tolerance}, {oversampling}");

            // The GPU is slow to compile, so it gets every fifth accuracy.
            let devices = if number % 5 == 0 { vec![Device::cpu(), gpu()] } else { vec![Device::cpu()] };
            for device in devices {
                let images = images.copy().unwrap().on(&device);
                let forward = nufft.forward(&images).unwrap();
                assert_close(&forward, &exact_forward, tolerance, &case);

                let adjoint = nufft.adjoint(&samples.copy().unwrap().on(&device)).unwrap();
                assert_close(&adjoint, &exact_adjoint, tolerance, &case);

                let there_and_back = wide(&nufft.adjoint(&forward).unwrap());
                assert_close(&toeplitz(&nufft, &images, &device), &there_and_back, 3.0 * tolerance, &case);
            }
        }
    }
}

#[test]
fn frames_have_their_own_trajectories_and_batches_any_size() {
    // Two frames, each of 5 × 7 points.
    let size = [12, 9];
    let points = random_points(&[2, 5, 7], &size);
    let radians_per_cycle = NDArray::from_vec(2, vec![TAU as f32 / 12.0, TAU as f32 / 9.0]).unwrap();
    let radians = (&points * &radians_per_cycle).eval().unwrap();
    let trajectory = Trajectory::new(&radians, Units::Radians).unwrap().per_frame().unwrap();
    let nufft = Nufft::new(&trajectory, &size).unwrap();

    for device in all_devices() {
        for batch in [&[][..], &[2, 11]] {
            let images = random_complex(larmor::shape![2, batch, size].with_order(ColumnMajor), 1).on(&device);
            let samples = nufft.forward(&images).unwrap();
            let back = nufft.adjoint(&samples).unwrap();
            assert_close(&toeplitz(&nufft, &images, &device), &wide(&back), 3e-4, "normal");

            for frame in 0..2 {
                let frame_of = |array: &NDArray<Complex32>| array.view().index_axis(0, frame).unwrap().copy().unwrap();
                let matrix = exact_matrix(&points.view().index_axis(0, frame).unwrap(), &size);

                let exact_forward = multiply_each(&matrix, &frame_of(&images), &samples.shape()[1..]);
                assert_close(&frame_of(&samples), &exact_forward, 1e-4, frame);
                let exact_adjoint = multiply_each(&adjoint_of(&matrix), &frame_of(&samples), &back.shape()[1..]);
                assert_close(&frame_of(&back), &exact_adjoint, 1e-4, frame);
            }
        }
    }
}

#[test]
fn a_cell_with_more_samples_than_a_launch_takes_gets_them_all() {
    let points = (&random_points(&[70_000], &[8]) * 0.01).eval().unwrap();
    let samples = NDArray::full(70_000, Complex32::ONE).unwrap().on(&gpu());
    let nufft = Nufft::new(&Trajectory::new(&points, Units::FieldOfView).unwrap(), &[8]).unwrap();
    let expected = multiply_each(&adjoint_of(&exact_matrix(&points, &[8])), &samples, &[8]);
    assert_close(&nufft.adjoint(&samples).unwrap(), &expected, 1e-5, "dense");
}

#[test]
fn density_compensation_gives_each_sample_its_area() {
    let size = [32, 32];
    let gaussian = |index: &[usize]| {
        let squared_distance = (index[0] as f32 - 18.0).powi(2) + (index[1] as f32 - 14.0).powi(2);
        Complex32::from((-squared_distance / 12.0).exp())
    };
    let blob = NDArray::from_fn(size, gaussian).unwrap();

    let radial = Trajectory::radial(size, 60, 64);
    let golden_angle = Trajectory::golden_angle(size, 1, 89, 64);
    let spiral = Trajectory::spiral(size, 4, 900, 0.8);
    for (trajectory, device) in [(&radial, Device::cpu()), (&golden_angle, gpu()), (&spiral, Device::cpu())] {
        let nufft = Nufft::new(trajectory, &size).unwrap();
        let weights = nufft.density_compensation(15, &device).unwrap();
        let blob = blob.view().broadcast(&nufft.image_shape(weights.shape()).unwrap()).unwrap();
        let weighted_samples = (&nufft.forward(&blob).unwrap() * &weights).eval().unwrap();
        assert_close(&nufft.adjoint(&weighted_samples).unwrap(), &wide(&blob), 0.05, format!("{nufft:?}"));
    }

    // Sample 48 of a spoke lies on a ring of radius 8 and width 1/2, which 120 samples share.
    let weights = Nufft::new(&radial, &size).unwrap().density_compensation(15, &Device::cpu()).unwrap();
    let area = TAU * 8.0 * 0.5 / 120.0;
    assert!((f64::from(weights.host().unwrap()[[7, 48]]) / area - 1.0).abs() < 0.02);
}

#[test]
fn samples_outside_the_band_get_a_suggestion() {
    let reaching = |reach: f32, units| Nufft::new(&Trajectory::new(&NDArray::full([3, 1], reach)?, units)?, &[64]);
    assert_refused(reaching(3.1, Units::Cycles), &["3.1", "0.5", "likely 'radians'"]);
    assert_refused(reaching(31.0, Units::Radians), &["likely 'fov'"]);
    assert_refused(reaching(250.0, Units::FieldOfView), &["size of 500", "1/m"]);
    assert_refused(reaching(f32::NAN, Units::FieldOfView), &["NaN"]);

    let nufft = reaching(1.0, Units::FieldOfView).unwrap();
    assert_refused(nufft.forward(&random_complex([2, 60], 1)), &["[2, 60]", "[64]"]);
}

#[test]
fn a_tolerance_beyond_single_precision_is_refused() {
    let too_fine = Accuracy::default().tolerance(1e-9);
    assert_refused(Nufft::with_accuracy(&Trajectory::radial([8, 8], 3, 4), &[8, 8], too_fine), &["1e-6", "1e-9"]);
}

#[test]
fn the_least_size_has_every_point_in_its_band() {
    let points = NDArray::from_vec([2, 3], vec![-4.0, 2.2, 0.0, 1.0, 0.0, 0.0]).unwrap();
    let trajectory = Trajectory::new(&points, Units::FieldOfView).unwrap();
    assert_eq!(trajectory.least_size().unwrap(), [8, 6, 1]);
}
