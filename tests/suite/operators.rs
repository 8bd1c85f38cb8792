//! Linear operators, convolutions, wavelets and eigenvectors, against their definitions.

use std::f64::consts::TAU;

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::linop::Linop;
use larmor::ndarray::{ArrayD, ArrayViewMutD, Axis, AxisDescription, Slice, concatenate, stack};
use larmor::ops::{Convolution, Nufft, Sampler, Trajectory, Wavelet, leading_eigenpairs};
use larmor::{Complex32, Complex64, Device, NDArray};

use crate::support::reference::{centered_dft, centered_inverse_dft};
use crate::support::*;

/// Returns each element of `array` less the one before it along `axis`, wrapping around.
fn difference(array: &ArrayD<Complex64>, axis: usize) -> ArrayD<Complex64> {
    let (front, last) = array.view().split_at(Axis(axis), array.shape()[axis] - 1);
    array - concatenate(Axis(axis), &[last, front]).unwrap()
}

/// Returns an operator on arrays of `shape` that keeps about half of the elements, by a mask of `mask_shape`.
fn random_mask<'a>(shape: &[usize], mask_shape: &[usize]) -> Linop<'a> {
    Linop::mask(shape, &random_real(mask_shape, 3).greater(0.0).eval().unwrap()).unwrap()
}

/// Returns each built-in operator, each way to combine them, and the products whose normal forms are special.
fn every_kind<'a>() -> Vec<Linop<'a>> {
    let shape = [7, 10];
    let coil_shape = [3, 7, 10];
    let sample_shape = [3, 5, 12];

    let fft = Linop::fft_centered(&shape, &[0, 1]).unwrap();
    let coil_fft = |axes: &[usize]| Linop::fft_centered(&coil_shape, axes).unwrap();
    let diagonal = Linop::diagonal(&shape, random_complex([7, 1], 1)).unwrap();
    let maps = Linop::coil_maps(&shape, random_complex(coil_shape, 2)).unwrap();
    let nufft = Linop::nufft(&coil_shape, &Nufft::new(&Trajectory::radial(shape, 5, 12), &shape).unwrap()).unwrap();
    let differences = Linop::differences(&shape, &[1, 0]).unwrap();
    let displacements = (&random_real([7, 10, 2], 1) * 2.5).eval().unwrap();
    vec![
        Linop::identity(&shape),
        random_mask(&shape, &[10]),
        Linop::weights(&shape, random_real(shape, 1)).unwrap(),
        Linop::coil_map_sets(&[2, 1, 7, 10], random_complex([2, 3, 7, 10], 1), 0).unwrap(),
        Linop::wavelet(&shape, Wavelet::daubechies(3, &[0, 1]).levels(3)).unwrap(),
        Linop::pad_or_crop(&shape, &[10, 5]).unwrap(),
        Linop::warp(&shape, Sampler::linear(), &[0, 1], displacements).unwrap(),
        (Complex32::new(0.5, 2.0) * &fft - &diagonal + 3.0 * Linop::identity(&shape)).unwrap(),
        Linop::stack_outputs(&[maps.clone(), differences.clone()], 0).unwrap(),
        Linop::stack_inputs(&[fft.clone(), Linop::pad_or_crop(&[7, 3], &shape).unwrap()], 1).unwrap(),
        (random_mask(&coil_shape, &shape) * coil_fft(&[1, 2]) * &maps * &diagonal).unwrap(),
        (2.0 * random_mask(&coil_shape, &coil_shape) * coil_fft(&[2]) * &maps).unwrap(),
        (Linop::weights(&sample_shape, random_real([5, 12], 1)).unwrap() * &nufft * &maps).unwrap(),
        (Linop::weights(&sample_shape, random_real([3, 1, 1], 1)).unwrap() * &nufft).unwrap(),
        (&fft * &diagonal).unwrap(),
        (&differences * fft.adjoint()).unwrap(),
        nufft,
        maps,
        differences,
        diagonal,
        fft,
    ]
}

#[test]
fn every_operator_has_its_adjoint_and_its_normal_form() {
    for device in both_back_ends() {
        for operator in every_kind() {
            let error = operator.adjoint_error(&device).unwrap();
            assert!(error < 1e-5, "{operator:?} on {device}: {error}");

            let x = random_complex((operator.input_shape(), ColumnMajor), 5).on(&device);
            let there_and_back = operator.adjoint().apply(&operator.apply(&x).unwrap()).unwrap();
            let by_normal_form = operator.normal().unwrap().apply(&x).unwrap();
            let tolerance = if operator.to_string().contains("nufft") { 3e-4 } else { 2e-6 };
            assert_close(&by_normal_form, &wide(&there_and_back), tolerance, format!("{operator:?}"));
        }
    }
}

#[test]
fn a_wrong_adjoint_has_a_large_error() {
    let unconjugated =
        Linop::custom(&[40], &[40], |x, y| y.assign(x * Complex32::I), |y, x| x.assign(y * Complex32::I));
    assert!(unconjugated.adjoint_error(&Device::cpu()).unwrap() > 0.1);

    let shifted = Linop::custom(&[40], &[40], |x, y| y.assign(x), |y, x| x.assign(&y.roll(&[0], &[1])?));
    assert!(shifted.adjoint_error(&Device::cpu()).unwrap() > 0.1);
}

#[test]
fn combinations_mean_what_they_say_and_check_their_shapes() {
    let shape = [4, 5];
    let x = random_complex(shape, 1);
    let wide_x = wide(&x);
    let factors = random_complex([5], 2);
    let diagonal = Linop::diagonal(&shape, &factors).unwrap();
    let fft = Linop::fft_centered(&shape, &[0]).unwrap();

    let first_part = (&fft * &diagonal - 2.0 * &diagonal).unwrap();
    let stacked = Linop::stack_outputs(&[first_part, -Linop::identity(&shape)], 1).unwrap();
    let scaled = &wide_x * wide(&factors);
    let expected_first_part = centered_dft(scaled.clone(), &[0]) - scaled * 2.0;
    let expected = concatenate(Axis(1), &[expected_first_part.view(), (-&wide_x).view()]).unwrap();
    assert_close(&stacked.apply(&x).unwrap(), &expected, 1e-6, "stack");

    let differences = Linop::differences(&shape, &[1, 0]).unwrap();
    let expected = stack(Axis(0), &[difference(&wide_x, 1).view(), difference(&wide_x, 0).view()]).unwrap();
    assert_close(&differences.apply(&x).unwrap(), &expected, 1e-6, "differences");

    let greatest_eigenvalue = diagonal.normal().unwrap().power_iteration(200, &gpu()).unwrap();
    let expected = wide(&factors).iter().map(|factor| factor.norm_sqr() as f32).fold(0.0, f32::max);
    assert!((greatest_eigenvalue / expected - 1.0).abs() < 1e-3);

    assert_refused(&fft * &stacked, &["[4, 5]", "[4, 10]"]);
    assert_refused(&fft + &stacked, &["sum", "[4, 10]"]);
    assert_refused(Linop::stack_outputs(&[fft.clone(), stacked], 0), &["[4, 10]"]);
    assert_refused(Linop::diagonal(&[4, 1], &factors), &["[5]", "[4, 1]"]);
    assert_refused(fft.apply(&factors), &["[4, 5]", "[5]"]);
    assert_refused(Linop::wavelet(&[4], Wavelet::daubechies(9, &[0])), &["1 to 4", "9"]);
}

#[test]
fn a_normal_form_that_is_given_is_used() {
    // The true normal form of an FFT is the identity.
    let fft = Linop::fft_centered(&[4, 5], &[0]).unwrap();
    let doubling = fft.with_normal(2.0 * Linop::identity(&[4, 5])).unwrap().normal().unwrap();
    let x = random_complex([4, 5], 1);
    assert_close(&doubling.apply(&x).unwrap(), &(wide(&x) * 2.0), 1e-6, "doubled");
}

// The axes of a convolution's operands. Three axes of space follow these.
const SET: usize = 0;
const COIL: usize = 1;
const BATCH: usize = 2;

fn pick<T: Copy>(options: &[T], random: &mut fastrand::Rng) -> T {
    options[random.usize(..options.len())]
}

/// Returns random lengths for the sets, the coils, the batch and the three axes of space.
fn convolution_lengths(seed: u64, device: &Device, random: &mut fastrand::Rng) -> Vec<usize> {
    let sets = random.usize(1..3);
    let coils = pick(&[1, 3, 8, 11], random);
    let batch = random.usize(1..3);
    let mut lengths = vec![sets, coils, batch];

    // 37 and 289 have no tile of their own.
    for _ in 0..3 {
        lengths.push(pick(&[1, 2, 3, 6, 8, 9, 12, 16, 37], random));
    }
    if seed % 25 == 7 {
        lengths[3..].copy_from_slice(&[1, 289, 7]);
    }

    if device.adapter().is_some() && *device == cramped_gpu() {
        // Its operands together must fit the adapter's bindings.
        for (len, most) in lengths.iter_mut().zip([2, 3, 2, 2, 37, 9]) {
            *len = most.min(*len);
        }
    }
    lengths
}

/// Returns a shape for the weights. They may be longer along the transformed `axes`, and broadcast along the others.
fn weight_shape(lengths: &[usize], axes: &[usize], random: &mut fastrand::Rng) -> Vec<usize> {
    let mut shape = vec![1; lengths.len()];
    for axis in BATCH..lengths.len() {
        let len = lengths[axis];
        shape[axis] = if axes.contains(&axis) { len + pick(&[0, 0, len, 3], random) } else { pick(&[1, len], random) };
    }
    shape
}

fn with_length(shape: &[usize], axis: usize, len: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = len;
    shape
}

/// Computes a convolution by its definition: multiply by the maps, pad, filter, crop, and multiply by their conjugates.
fn exact_convolution(
    image: &ArrayD<Complex64>,
    maps: &ArrayD<Complex64>,
    weights: &ArrayD<Complex64>,
    axes: &[usize],
) -> ArrayD<Complex64> {
    let coil_images = (image * maps).sum_axis(Axis(SET)).insert_axis(Axis(SET));
    let corner = |axis: AxisDescription| Slice::from(..coil_images.len_of(axis.axis));

    let padded_shape: Vec<usize> = coil_images.shape().iter().zip(weights.shape()).map(|(&a, &b)| a.max(b)).collect();
    let mut padded = ArrayD::zeros(padded_shape);
    padded.slice_each_axis_mut(corner).assign(&coil_images);

    let filtered = centered_inverse_dft(&centered_dft(padded, axes) * weights, axes);
    let weighted = &filtered.slice_each_axis(corner) * &maps.mapv(|map| map.conj());
    weighted.sum_axis(Axis(COIL)).insert_axis(Axis(COIL))
}

#[test]
fn a_convolution_between_maps_is_its_definition() {
    for (seed, device) in seeded_devices(150, 36) {
        let mut random = fastrand::Rng::with_seed(seed);
        let lengths = convolution_lengths(seed, &device, &mut random);
        let axes: Vec<usize> = (3..6).filter(|_| random.u8(..3) > 0).collect();
        let weights = random_real(weight_shape(&lengths, &axes, &mut random), seed);

        let image_shape = with_length(&lengths, COIL, 1);
        let map_shape = with_length(&lengths, BATCH, pick(&[1, lengths[BATCH]], &mut random));
        let coil_shape = with_length(&lengths, SET, 1);
        let image_order = pick(&[RowMajor, ColumnMajor], &mut random);
        let other_order = pick(&[RowMajor, ColumnMajor], &mut random);
        let image = random_complex((&image_shape, image_order), seed).on(&device);
        let maps = random_complex((&map_shape, other_order), seed + 1);

        let convolution = Convolution::new(&coil_shape, &axes, &weights).unwrap();
        let convolution = convolution.between(&image_shape, &maps, Some(SET)).unwrap();
        // The second launch reuses what the first prepared. The output is flipped, and starts with other values.
        let mut result = random_complex((&image_shape, other_order), 9);
        for _ in 0..2 {
            convolution.apply_into(&image, &mut result.view_mut().flip(4).unwrap()).unwrap();
        }

        let expected = exact_convolution(&wide(&image), &wide(&maps), &wide(&weights), &axes);
        assert_close(&result.view().flip(4).unwrap(), &expected, 3e-6, format!("seed {seed}, {convolution:?}"));
    }
}

#[test]
fn a_sense_normal_operator_takes_one_dispatch_for_lines_and_three_for_points() {
    let device = fresh_gpu();
    let coil_shape = [6, 40, 45];
    let maps = random_complex(coil_shape, 1).on(&device);
    let x = random_complex([40, 45], 2).on(&device);
    let points = random_real([40, 45], 3).greater(0.0).eval().unwrap();
    let lines = points.view().slice(1, ..1).unwrap().broadcast(&coil_shape).unwrap().copy().unwrap();

    for (mask, dispatches) in [(lines, 1), (points, 3)] {
        let sense = Linop::mask(&coil_shape, &mask).unwrap()
            * Linop::fft_centered(&coil_shape, &[1, 2]).unwrap()
            * Linop::coil_maps(x.shape(), &maps).unwrap();
        let normal = sense.unwrap().normal().unwrap();
        let mut result = normal.apply(&x).unwrap();

        let before = device.counters();
        normal.apply_into(&x, &mut result).unwrap();
        let used = device.counters().since(&before);
        assert_eq!(used.dispatches, dispatches);
        assert_eq!([used.allocations, used.compilations, used.uploads], [0; 3], "{used:?}");
    }
}

/// Filters `line`, whose length is even, with `taps`, wrapping around, and keeps every other result.
fn filter_and_halve(line: &[Complex64], taps: [f64; 4]) -> Vec<Complex64> {
    let pairs = line.len() / 2;
    let filtered = |pair: usize| (0..4).map(|tap| line[(2 * pair + tap) % line.len()] * taps[tap]).sum();
    (0..pairs).map(filtered).collect()
}

/// Does one level of a wavelet transform along `axis`, from Daubechies' closed form of her four taps.
fn four_tap_level(array: &mut ArrayViewMutD<Complex64>, axis: usize) {
    let root = 3f64.sqrt();
    let low = [1.0 + root, 3.0 + root, 3.0 - root, 1.0 - root].map(|tap| tap / 32f64.sqrt());
    let high = [low[3], -low[2], low[1], -low[0]];
    for mut lane in array.lanes_mut(Axis(axis)) {
        // At an odd length, the last element passes to the end of the coarse band.
        let line = lane.to_vec();
        let (paired, left_over) = line.split_at(line.len() / 2 * 2);
        let bands = [filter_and_halve(paired, low), left_over.to_vec(), filter_and_halve(paired, high)].concat();
        for (element, value) in lane.iter_mut().zip(bands) {
            *element = value;
        }
    }
}

/// Does `levels` levels of the four-tap transform along `axes`, each on the coarse corner that the one before left.
fn four_tap_transform(mut array: ArrayD<Complex64>, axes: &[usize], levels: usize) -> ArrayD<Complex64> {
    let mut corner_shape = array.shape().to_vec();
    for _ in 0..levels {
        let mut corner = array.slice_each_axis_mut(|axis| Slice::from(..corner_shape[axis.axis.index()]));
        for &axis in axes {
            four_tap_level(&mut corner, axis);
            corner_shape[axis] = corner_shape[axis].div_ceil(2);
        }
    }
    array
}

#[test]
fn a_wavelet_transform_is_its_filter_bank_at_any_size() {
    for (seed, device) in seeded_devices(60, 8) {
        let mut random = fastrand::Rng::with_seed(seed);
        let rank = random.usize(1..4);
        let shape: Vec<usize> = (0..rank).map(|_| random.usize(1..20)).collect();
        let axes: Vec<usize> = (0..rank).filter(|_| random.u8(..4) > 0).collect();
        let levels = random.usize(1..4);
        let order = if seed % 2 == 0 { RowMajor } else { ColumnMajor };
        let mut array = random_complex((&shape, order), seed).on(&device);
        let original = wide(&array);

        let wavelet = Wavelet::daubechies(2, &axes).levels(levels);
        wavelet.forward_in_place(&mut array).unwrap();
        assert_close(&array, &four_tap_transform(original.clone(), &axes, levels), 1e-6, format!("seed {seed}"));
        wavelet.inverse_in_place(&mut array).unwrap();
        assert_close(&array, &original, 1e-6, format!("seed {seed}"));
    }
}

#[test]
fn each_wavelet_is_orthonormal_and_has_its_vanishing_moments() {
    for moments in 1..=4 {
        let wavelet = Wavelet::daubechies(moments, &[0]).levels(1);
        let mut basis = NDArray::from_fn([13, 13], |i| f32::from(i[0] == i[1])).unwrap();
        let identity = wide(&basis);
        wavelet.forward_in_place(&mut basis).unwrap();
        assert_close(&basis.matmul(&basis.view().transpose().unwrap()).unwrap(), &identity, 5e-7, moments);

        // Element 8 is the first detail coefficient, whose taps do not wrap around.
        let detail_of_power = |power: usize| {
            let mut curve = NDArray::from_fn(16, |i| (i[0] as f32 / 4.0).powi(power as i32)).unwrap();
            wavelet.forward_in_place(&mut curve).unwrap();
            curve.to_vec().unwrap()[8].abs()
        };
        for power in 0..moments {
            assert!(detail_of_power(power) < 1e-6, "{moments} moments, power {power}");
        }
        assert!(detail_of_power(moments) > 1e-2, "{moments} moments");
    }
}

/// Returns element `row` of eigenvector `number` of a matrix. The vectors are those of a unitary DFT of length `rows`, with
/// phases of their own in each `matrix`.
fn eigenvector(rows: usize, matrix: usize, number: usize, row: usize) -> Complex32 {
    let phase = TAU * (number * row % rows) as f64 / rows as f64 + 0.01 * (matrix * row) as f64;
    Complex32::cis(phase as f32) / (rows as f32).sqrt()
}

fn eigenvalue(number: usize) -> f32 {
    3.0 * 0.5f32.powi(number as i32)
}

#[test]
fn leading_eigenpairs_are_those_that_the_matrices_were_made_of() {
    const MATRICES: usize = 45;
    for device in both_back_ends() {
        for rows in [2, 7, 40] {
            let element = |i: &[usize]| {
                let vector = |number, row| eigenvector(rows, i[0], number, row);
                (0..rows).map(|number| eigenvalue(number) * vector(number, i[1]) * vector(number, i[2]).conj()).sum()
            };
            let matrices = NDArray::from_fn([MATRICES, rows, rows], element).unwrap().on(&device);
            let (values, vectors) = leading_eigenpairs(&matrices, &random_complex([2, rows], 1), 40).unwrap();

            let expected_values = NDArray::from_fn([MATRICES, 2], |i| eigenvalue(i[1])).unwrap();
            assert_close(&values, &wide(&expected_values), 2e-6, rows);

            // An eigenvector's phase is free, so only the size of its overlap is checked.
            let expected_vectors =
                NDArray::from_fn([MATRICES, 2, rows], |i| eigenvector(rows, i[0], i[1], i[2])).unwrap();
            let overlaps = (&vectors * expected_vectors.conj()).sum(2).abs();
            assert!((overlaps - 1.0).norm_max().item().unwrap() < 1e-5, "{rows} on {device}");
        }
    }
}
