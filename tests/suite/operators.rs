//! Linear operators, convolutions, wavelets and eigenvectors, against their definitions.

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::linop::Linop;
use larmor::ndarray::{ArrayD, Axis, Slice, concatenate};
use larmor::ops::{Convolution, Nufft, Sampler, Trajectory, Wavelet, leading_eigenpairs};
use larmor::{Complex32, Complex64, NDArray};

use crate::support::reference::dft;
use crate::support::*;

fn rolled(array: &ArrayD<Complex64>, axis: usize) -> ArrayD<Complex64> {
    let (front, last) = array.view().split_at(Axis(axis), array.shape()[axis] - 1);
    concatenate(Axis(axis), &[last, front]).unwrap()
}

fn every_kind<'a>() -> Vec<Linop<'a>> {
    let (shape, coils) = ([7, 10], [3, 7, 10]);
    let fft = Linop::fft_centered(&shape, &[0, 1]).unwrap();
    let diagonal = Linop::diagonal(&shape, random_complex([7, 1], 1)).unwrap();
    let maps = Linop::coil_maps(&shape, random_complex(coils, 2)).unwrap();
    let nufft = Linop::nufft(&coils, &Nufft::new(&Trajectory::radial(shape, 5, 12), &shape).unwrap()).unwrap();
    let mask =
        |shape: &[usize], own: &[usize]| Linop::mask(shape, &random_real(own, 3).greater(0.0).eval().unwrap()).unwrap();
    let differences = Linop::differences(&shape, &[1, 0]).unwrap();
    vec![
        Linop::identity(&shape),
        mask(&shape, &[10]),
        Linop::weights(&shape, random_real(shape, 1)).unwrap(),
        Linop::coil_map_sets(&[2, 1, 7, 10], random_complex([2, 3, 7, 10], 1), 0).unwrap(),
        Linop::wavelet(&shape, Wavelet::daubechies(3, &[0, 1]).levels(3)).unwrap(),
        Linop::pad_or_crop(&shape, &[10, 5]).unwrap(),
        Linop::warp(&shape, Sampler::linear(), &[0, 1], (&random_real([7, 10, 2], 1) * 2.5).eval().unwrap()).unwrap(),
        (Complex32::new(0.5, 2.0) * &fft - &diagonal + 3.0 * Linop::identity(&shape)).unwrap(),
        Linop::stack_outputs(&[maps.clone(), differences.clone()], 0).unwrap(),
        Linop::stack_inputs(&[fft.clone(), Linop::pad_or_crop(&[7, 3], &shape).unwrap()], 1).unwrap(),
        (mask(&coils, &[7, 10]) * Linop::fft_centered(&coils, &[1, 2]).unwrap() * &maps * &diagonal).unwrap(),
        (2.0 * mask(&coils, &coils) * Linop::fft_centered(&coils, &[2]).unwrap() * &maps).unwrap(),
        (Linop::weights(&[3, 5, 12], random_real([5, 12], 1)).unwrap() * &nufft * &maps).unwrap(),
        (Linop::weights(&[3, 5, 12], random_real([3, 1, 1], 1)).unwrap() * &nufft).unwrap(),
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
            let tolerance = if operator.to_string().contains("nufft") { 3e-4 } else { 2e-6 };
            assert_close(
                &operator.normal().unwrap().apply(&x).unwrap(),
                &wide(&there_and_back),
                tolerance,
                format!("{operator:?}"),
            );
        }
    }
    let unconjugated =
        Linop::custom(&[40], &[40], |x, y| y.assign(x * Complex32::I), |y, x| x.assign(y * Complex32::I));
    let shifted = Linop::custom(&[40], &[40], |x, y| y.assign(x), |y, x| x.assign(&y.roll(&[0], &[1])?));
    assert!([unconjugated, shifted].iter().all(|wrong| wrong.adjoint_error(&larmor::Device::cpu()).unwrap() > 0.1));
}

#[test]
fn combinations_mean_what_they_say_and_check_their_shapes() {
    let (x, factors) = (random_complex([4, 5], 1), random_complex([5], 2));
    let (diagonal, fft) = (Linop::diagonal(&[4, 5], &factors).unwrap(), Linop::fft_centered(&[4, 5], &[0]).unwrap());
    let (own, product) = (wide(&x), wide(&x) * wide(&factors));
    let stacked =
        Linop::stack_outputs(&[(&fft * &diagonal - 2.0 * &diagonal).unwrap(), -Linop::identity(&[4, 5])], 1).unwrap();
    let expected =
        concatenate(Axis(1), &[(dft(product.clone(), &[0], false, true) - product * 2.0).view(), (-&own).view()])
            .unwrap();
    assert_close(&stacked.apply(&x).unwrap(), &expected, 1e-6, "stack");
    let differences =
        larmor::ndarray::stack(Axis(0), &[(&own - rolled(&own, 1)).view(), (&own - rolled(&own, 0)).view()]).unwrap();
    assert_close(&Linop::differences(&[4, 5], &[1, 0]).unwrap().apply(&x).unwrap(), &differences, 1e-6, "differences");
    let greatest = wide(&factors).iter().map(|factor| factor.norm_sqr() as f32).fold(0.0, f32::max);
    assert!((diagonal.normal().unwrap().power_iteration(200, &gpu()).unwrap() / greatest - 1.0).abs() < 1e-3);

    assert_refused(&fft * &stacked, &["[4, 5]", "[4, 10]"]);
    assert_refused(&fft + &stacked, &["sum", "[4, 10]"]);
    assert_refused(Linop::stack_outputs(&[fft.clone(), stacked], 0), &["[4, 10]"]);
    assert_refused(Linop::diagonal(&[4, 1], &factors), &["[5]", "[4, 1]"]);
    assert_refused(fft.apply(&factors), &["[4, 5]", "[5]"]);
    assert_refused(Linop::wavelet(&[4], Wavelet::daubechies(9, &[0])), &["1 to 4", "9"]);
    let doubling = fft.with_normal(2.0 * Linop::identity(&[4, 5])).unwrap();
    assert_close(
        &doubling.normal().unwrap().apply(&x).unwrap(),
        &(own * 2.0),
        1e-6,
        "a normal form that is given is used",
    );
}

#[test]
fn a_convolution_between_maps_is_its_definition() {
    for (seed, device) in seeded_devices(150, 36) {
        let mut random = fastrand::Rng::with_seed(seed);
        // Sets, coils, a batch, and three axes of which some are transformed. 37 and 289 have no tile of their own.
        let lengths = [1, 2, 3, 6, 8, 9, 12, 16, 37];
        let mut full = vec![random.usize(1..3), [1, 3, 8, 11][random.usize(..4)], random.usize(1..3)];
        full.extend((0..3).map(|_| lengths[random.usize(..lengths.len())]));
        if seed % 25 == 7 {
            full[3..].copy_from_slice(&[1, 289, 7]);
        }
        if device == cramped_gpu() {
            // Its operands together must fit the adapter's bindings.
            full = full.into_iter().zip([2, 3, 2, 2, 37, 9]).map(|(len, most)| len.min(most)).collect();
        }
        let axes: Vec<usize> = (3..6).filter(|_| random.u8(..3) > 0).collect();
        let weight_len = |axis: usize| match axis {
            0 | 1 => 1,
            _ if axes.contains(&axis) => full[axis] + [0, 0, full[axis], 3][random.usize(..4)],
            _ => [1, full[axis]][random.usize(..2)],
        };
        let weights = random_real((0..6).map(weight_len).collect::<Vec<_>>(), seed);
        let [mut image, mut map_shape, mut shape] = [(); 3].map(|()| full.clone());
        (image[1], map_shape[2], shape[0]) = (1, [1, full[2]][random.usize(..2)], 1);
        let [first, second] = [(); 2].map(|()| [RowMajor, ColumnMajor][random.usize(..2)]);
        let (x, maps) =
            (random_complex((&image, first), seed).on(&device), random_complex((&map_shape, second), seed + 1));

        let padded: Vec<usize> = (0..6).map(|axis| shape[axis].max(weights.shape()[axis])).collect();
        let corner = |axis: larmor::ndarray::AxisDescription| Slice::from(..shape[axis.axis.0]);
        let mut spectra = ArrayD::zeros(padded);
        spectra.slice_each_axis_mut(corner).assign(&(&wide(&x) * &wide(&maps)).sum_axis(Axis(0)).insert_axis(Axis(0)));
        let filtered = dft(&dft(spectra, &axes, false, true) * &wide(&weights), &axes, true, true);
        let expected = (&filtered.slice_each_axis(corner) * &wide(&maps).mapv(|map| map.conj()))
            .sum_axis(Axis(1))
            .insert_axis(Axis(1));

        let convolution = Convolution::new(&shape, &axes, &weights).unwrap().between(&image, &maps, Some(0)).unwrap();
        let mut result = random_complex((&image, second), 9);
        for _ in 0..2 {
            convolution.apply_into(&x, &mut result.view_mut().flip(4).unwrap()).unwrap();
        }
        assert_close(&result.view().flip(4).unwrap(), &expected, 3e-6, format!("seed {seed}, {convolution:?}"));
    }
}

#[test]
fn a_sense_normal_operator_takes_one_dispatch_for_lines_and_three_for_points() {
    let (device, coils) = (fresh_gpu(), [6, 40, 45]);
    let (maps, x) = (random_complex(coils, 1).on(&device), random_complex([40, 45], 2).on(&device));
    let points = random_real([40, 45], 3).greater(0.0).eval().unwrap();
    let lines = points.view().slice(1, ..1).unwrap().broadcast(&coils).unwrap().copy().unwrap();
    for (mask, dispatches) in [(lines, 1), (points, 3)] {
        let sense = Linop::mask(&coils, &mask).unwrap()
            * Linop::fft_centered(&coils, &[1, 2]).unwrap()
            * Linop::coil_maps(x.shape(), &maps).unwrap();
        let normal = sense.unwrap().normal().unwrap();
        let mut result = normal.apply(&x).unwrap();
        let before = device.counters();
        normal.apply_into(&x, &mut result).unwrap();
        let used = device.counters().since(&before);
        assert_eq!((used.dispatches, used.allocations, used.compilations, used.uploads), (dispatches, 0, 0, 0));
    }
}

/// One level along one axis, from Daubechies' closed form of her four taps.
fn four_tap_level(array: &mut larmor::ndarray::ArrayViewMutD<Complex64>, axis: usize) {
    let root = 3f64.sqrt();
    let low = [1.0 + root, 3.0 + root, 3.0 - root, 1.0 - root].map(|tap| tap / 32f64.sqrt());
    for mut lane in array.lanes_mut(Axis(axis)) {
        let (line, pairs) = (lane.to_vec(), lane.len() / 2);
        let band = |taps: [f64; 4]| {
            (0..pairs)
                .map(|pair| (0..4).map(|tap| line[(2 * pair + tap) % (2 * pairs)] * taps[tap]).sum())
                .collect::<Vec<_>>()
        };
        let bands = [band(low), line[2 * pairs..].to_vec(), band([low[3], -low[2], low[1], -low[0]])].concat();
        lane.iter_mut().zip(bands).for_each(|(slot, value)| *slot = value);
    }
}

#[test]
fn a_wavelet_transform_is_its_filter_bank_at_any_size() {
    for (seed, device) in seeded_devices(60, 8) {
        let mut random = fastrand::Rng::with_seed(seed);
        let shape: Vec<usize> = (0..random.usize(1..4)).map(|_| random.usize(1..20)).collect();
        let (axes, levels) = ((0..shape.len()).filter(|_| random.u8(..4) > 0).collect::<Vec<_>>(), random.usize(1..4));
        let mut array = random_complex((&shape, [RowMajor, ColumnMajor][seed as usize % 2]), seed).on(&device);
        let (original, mut expected, mut corner) = (wide(&array), wide(&array), shape.clone());
        for _ in 0..levels {
            axes.iter().for_each(|&axis| {
                four_tap_level(&mut expected.slice_each_axis_mut(|own| Slice::from(..corner[own.axis.0])), axis)
            });
            axes.iter().for_each(|&axis| corner[axis] = corner[axis].div_ceil(2));
        }
        let wavelet = Wavelet::daubechies(2, &axes).levels(levels);
        wavelet.forward_in_place(&mut array).unwrap();
        assert_close(&array, &expected, 1e-6, format!("seed {seed}"));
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
        let detail_of_power = |power: usize| {
            let mut curve = NDArray::from_fn(16, |i| (i[0] as f32 / 4.0).powi(power as i32)).unwrap();
            wavelet.forward_in_place(&mut curve).unwrap();
            curve.to_vec().unwrap()[8].abs()
        };
        assert!(
            (0..moments).all(|power| detail_of_power(power) < 1e-6) && detail_of_power(moments) > 1e-2,
            "{moments}"
        );
    }
}

#[test]
fn leading_eigenpairs_are_those_that_the_matrices_were_made_of() {
    for (device, rows) in both_back_ends().into_iter().flat_map(|device| [2, 7, 40].map(|rows| (device.clone(), rows)))
    {
        // The rows of a unitary DFT, each with phases of its own in each matrix.
        let vector = |matrix: usize, number: usize, row: usize| {
            Complex32::cis(
                (std::f64::consts::TAU * (number * row % rows) as f64 / rows as f64 + 0.01 * (matrix * row) as f64)
                    as f32,
            ) / (rows as f32).sqrt()
        };
        let value = |number: usize| 3.0 * 0.5f32.powi(number as i32);
        let element = |i: &[usize]| {
            (0..rows).map(|number| value(number) * vector(i[0], number, i[1]) * vector(i[0], number, i[2]).conj()).sum()
        };
        let matrices = NDArray::from_fn([45, rows, rows], element).unwrap().on(&device);
        let (values, vectors) = leading_eigenpairs(&matrices, &random_complex([2, rows], 1), 40).unwrap();
        let expected = NDArray::from_fn([45, 2, rows], |i| vector(i[0], i[1], i[2])).unwrap();
        assert_close(&values, &wide(&NDArray::from_fn([45, 2], |i| value(i[1])).unwrap()), 1e-5, rows);
        assert!(
            ((&vectors * expected.conj()).sum(&[2]).abs() - 1.0).norm_max().item().unwrap() < 1e-5,
            "{rows} on {device}"
        );
    }
}
