//! A matrix along an axis, and the normal form of a model that ends with one, against direct sums.

use std::f64::consts::TAU;

use larmor::linop::Linop;
use larmor::ndarray::{Array2, ArrayD, Axis, Ix2, IxDyn, s};
use larmor::ops::{Nufft, Trajectory, Units};
use larmor::{Complex32, Complex64, Device, NDArray, Order};

use crate::support::*;

const FRAMES: usize = 5;
const COEFFICIENTS: usize = 3;
const SAMPLES: usize = 40;

fn wide_matrix(matrix: &NDArray<Complex32>) -> Array2<Complex64> {
    wide(matrix).into_dimensionality::<Ix2>().unwrap()
}

fn conjugate_transpose(matrix: &Array2<Complex64>) -> Array2<Complex64> {
    matrix.t().mapv(|element| element.conj())
}

/// `matrix` times each line of `array` along `axis`.
fn along_axis(matrix: &Array2<Complex64>, array: &ArrayD<Complex64>, axis: usize) -> ArrayD<Complex64> {
    let mut shape = array.shape().to_vec();
    shape[axis] = matrix.nrows();
    let mut result = ArrayD::zeros(IxDyn(&shape));
    for (mut output, input) in result.lanes_mut(Axis(axis)).into_iter().zip(array.lanes(Axis(axis))) {
        output.assign(&matrix.dot(&input));
    }
    result
}

#[test]
fn a_matrix_multiplies_the_lines_of_any_axis() {
    let matrix = random_complex([5, 3], 1);
    let forward = wide_matrix(&matrix);
    let cases =
        [(vec![3], 0, Order::RowMajor), (vec![4, 3, 7], 1, Order::RowMajor), (vec![6, 1, 3], 2, Order::ColumnMajor)];
    for device in all_devices() {
        for (shape, axis, order) in &cases {
            let operator = Linop::matrix(shape, *axis, &matrix).unwrap();
            let input = random_complex((shape.as_slice(), *order), 2).on(&device);
            let expected = along_axis(&forward, &wide(&input), *axis);
            let output = operator.apply(&input).unwrap();
            assert_close(&output, &expected, 1e-6, format!("{shape:?}"));

            let back = along_axis(&conjugate_transpose(&forward), &expected, *axis);
            assert_close(&operator.adjoint().apply(&output).unwrap(), &back, 1e-6, format!("adjoint, {shape:?}"));
            assert_close(&operator.normal().unwrap().apply(&input).unwrap(), &back, 1e-6, format!("normal, {shape:?}"));
        }
    }
}

#[test]
fn a_matrix_that_does_not_fit_is_refused() {
    assert_refused(Linop::matrix(&[4, 6], 1, &random_real([6, 4], 1)), &["axis 1", "rows × 6", "[6, 4]"]);
    assert_refused(Linop::matrix(&[4, 6], 0, &random_real([4], 1)), &["rows × 4", "[4]"]);
    assert!(Linop::matrix(&[4, 6], 2, &random_real([6, 6], 1)).is_err());
}

/// How the frames of a test are sampled.
#[derive(Clone, Copy, Debug)]
enum Pattern {
    Lines,
    Points,
    OneTrajectory,
    TrajectoryOfEachFrame,
}

/// Where a sample lies in k-space, and its weight.
type Sample = ([f64; 2], f64);

/// The weights and the transform of coil images of `shape`, which is frames × coils × x × y. Then each frame's samples, as their
/// position in cycles per field of view and their weight.
fn sampling(pattern: Pattern, shape: &[usize]) -> (Linop<'static>, Vec<Vec<Sample>>) {
    let size = [shape[2], shape[3]];
    let mut frames = vec![Vec::new(); FRAMES];
    if matches!(pattern, Pattern::Lines | Pattern::Points) {
        let varying = if matches!(pattern, Pattern::Lines) { 1 } else { size[0] };
        let weights = random_real([FRAMES, 1, varying, size[1]], 3).maximum(0.0).eval().unwrap();
        for (index, weight) in wide(&weights).broadcast(IxDyn(&[FRAMES, 1, size[0], size[1]])).unwrap().indexed_iter() {
            let position = [0, 1].map(|axis| index[2 + axis] as f64 - (size[axis] / 2) as f64);
            frames[index[0]].push((position, weight.re));
        }
        return (
            (Linop::weights(shape, weights).unwrap() * Linop::fft_centered(shape, &[2, 3]).unwrap()).unwrap(),
            frames,
        );
    }

    let is_shared = matches!(pattern, Pattern::OneTrajectory);
    let points = (random_real([FRAMES, SAMPLES, 2], 4).sin() * 4.0).eval().unwrap();
    let weights = random_real([FRAMES, 1, SAMPLES], 5).maximum(0.0).eval().unwrap();
    let wide_points = wide(&points);
    for (index, weight) in wide(&weights).indexed_iter() {
        let frame = if is_shared { 0 } else { index[0] };
        frames[index[0]].push(([0, 1].map(|axis| wide_points[[frame, index[2], axis]].re), weight.re));
    }
    let trajectory = if is_shared {
        Trajectory::new(&points.view().index_axis(0, 0).unwrap(), Units::FieldOfView).unwrap()
    } else {
        Trajectory::new(&points, Units::FieldOfView).unwrap().per_frame().unwrap()
    };
    let transform = Linop::nufft(shape, &Nufft::new(&trajectory, &size).unwrap()).unwrap();
    ((Linop::weights(transform.output_shape(), weights).unwrap() * transform).unwrap(), frames)
}

/// `Fᴴ W² F` of `coil_images`, which are frames × coils × x × y, by the direct sum over the `samples` of each frame.
fn there_and_back(coil_images: &ArrayD<Complex64>, samples: &[Vec<([f64; 2], f64)>]) -> ArrayD<Complex64> {
    let size = [coil_images.shape()[2], coil_images.shape()[3]];
    let mut result = ArrayD::zeros(coil_images.raw_dim());
    for (frame, samples) in samples.iter().enumerate() {
        for &(position, weight) in samples.iter().filter(|(_, weight)| *weight > 0.0) {
            let cycles = |axis: usize, index: usize| {
                position[axis] * (index as f64 - (size[axis] / 2) as f64) / size[axis] as f64
            };
            let wave = Array2::from_shape_fn(size, |(x, y)| Complex64::cis(TAU * (cycles(0, x) + cycles(1, y))));
            for coil in 0..coil_images.shape()[1] {
                let pixels = coil_images.slice(s![frame, coil, .., ..]);
                let sample: Complex64 = pixels.iter().zip(&wave).map(|(pixel, wave)| pixel * wave.conj()).sum();
                let factor = sample * weight * weight / wave.len() as f64;
                result.slice_mut(s![frame, coil, .., ..]).scaled_add(factor, &wave);
            }
        }
    }
    result
}

/// Checks the normal form of weights, a transform, maps and a `basis`, and that it makes no frames.
fn check_normal_form(device: &Device, pattern: Pattern, basis: &NDArray<Complex32>, coils: usize, size: [usize; 2]) {
    let case = format!("{pattern:?} with {coils} coils at {size:?}");
    let coefficients = random_complex([basis.shape()[1], 1, size[0], size[1]], 6).on(device);
    let maps = random_complex([coils, size[0], size[1]], 7);
    let to_frames = Linop::matrix(coefficients.shape(), 0, basis).unwrap();
    let to_coils = Linop::coil_maps(to_frames.output_shape(), &maps).unwrap();
    let (to_samples, samples) = sampling(pattern, to_coils.output_shape());
    let normal = (to_samples * to_coils * to_frames).unwrap().normal().unwrap();
    assert_eq!(normal.to_string(), "convolution", "{case}");

    let coil_images = along_axis(&wide_matrix(basis), &wide(&coefficients), 0) * wide(&maps);
    let weighted = there_and_back(&coil_images, &samples) * wide(&maps).mapv(|map| map.conj());
    let frames = weighted.sum_axis(Axis(1)).insert_axis(Axis(1));
    let expected = along_axis(&conjugate_transpose(&wide_matrix(basis)), &frames, 0);
    let tolerance = if matches!(pattern, Pattern::Lines | Pattern::Points) { 2e-6 } else { 2e-4 };
    assert_close(&normal.apply(&coefficients).unwrap(), &expected, tolerance, case);
}

#[test]
fn the_normal_form_of_a_subspace_is_one_convolution() {
    let complex = random_complex([FRAMES, COEFFICIENTS], 8);
    let real = complex.real().cast().eval().unwrap();
    let one_curve = random_complex([FRAMES, 1], 9);
    for pattern in [Pattern::Lines, Pattern::Points, Pattern::OneTrajectory, Pattern::TrajectoryOfEachFrame] {
        for basis in [&complex, &real, &one_curve] {
            // The CPU has coils in its lanes, then two rounds of them, and then neither. 37 is too large a prime for a tile.
            for (coils, size) in [(4, [9, 10]), (11, [8, 9]), (1, [8, 10]), (3, [8, 37])] {
                check_normal_form(&Device::cpu(), pattern, basis, coils, size);
            }
        }
    }
    for device in [gpu(), cramped_gpu()] {
        check_normal_form(&device, Pattern::Lines, &complex, 4, [12, 12]);
    }
    check_normal_form(&gpu(), Pattern::TrajectoryOfEachFrame, &complex, 4, [12, 12]);
}

#[test]
fn maps_that_differ_from_frame_to_frame_keep_the_frames() {
    let basis = random_complex([FRAMES, COEFFICIENTS], 1);
    let coefficients = random_complex([COEFFICIENTS, 1, 8, 10], 2);
    let maps = random_complex([FRAMES, 4, 8, 10], 3);
    let to_frames = Linop::matrix(coefficients.shape(), 0, &basis).unwrap();
    let to_coils = Linop::coil_maps(to_frames.output_shape(), &maps).unwrap();
    let (to_samples, samples) = sampling(Pattern::Points, maps.shape());
    let found = (to_samples * to_coils * to_frames).unwrap().normal().unwrap().apply(&coefficients).unwrap();

    let coil_images = along_axis(&wide_matrix(&basis), &wide(&coefficients), 0) * wide(&maps);
    let weighted = there_and_back(&coil_images, &samples) * wide(&maps).mapv(|map| map.conj());
    let frames = weighted.sum_axis(Axis(1)).insert_axis(Axis(1));
    assert_close(&found, &along_axis(&conjugate_transpose(&wide_matrix(&basis)), &frames, 0), 2e-6, "frames' maps");
}
