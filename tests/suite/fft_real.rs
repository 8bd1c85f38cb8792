//! The FFTs of real arrays, given lengths, and frequencies, against the DFT's definition.

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::ndarray::{ArrayD, Axis, Dimension, IxDyn, Slice};
use larmor::ops::{Fft, Norm, Process, fftfreq, rfftfreq};
use larmor::{Complex32, Complex64, Device, NDArray};

use crate::support::reference::{dft, dft_at, roots};
use crate::support::*;
use crate::views::{random_shape, random_view};

/// The relative error that is allowed in single precision.
const TOLERANCE: f64 = 2e-6;

/// The unitary transform with either sign.
fn unitary(axes: &[usize], inverse: bool) -> Fft {
    let fft = if inverse { Fft::inverse(axes) } else { Fft::forward(axes) };
    fft.norm(Norm::Ortho)
}

/// The unitary half spectrum of `real`, by its definition.
fn exact_spectrum(real: ArrayD<Complex64>, axes: &[usize], inverse: bool) -> ArrayD<Complex64> {
    let halved = Axis(axes[axes.len() - 1]);
    let kept = real.len_of(halved) / 2 + 1;
    dft(real, axes, inverse, false).slice_axis(halved, Slice::from(..kept)).to_owned()
}

/// The real array of length `len` along the last of `axes`, as NumPy makes it of any `spectrum`: the other axes come first.
fn exact_real(spectrum: ArrayD<Complex64>, axes: &[usize], len: usize, inverse: bool) -> ArrayD<Complex64> {
    let (&halved, others) = axes.split_last().unwrap();
    let half = dft(spectrum, others, inverse, false);
    let mut shape = half.shape().to_vec();
    shape[halved] = len;
    let whole = ArrayD::from_shape_fn(shape, |mut index: IxDyn| {
        if index[halved] <= len / 2 {
            return half[index];
        }
        index[halved] = len - index[halved];
        half[index].conj()
    });
    dft(whole, &[halved], inverse, false).mapv(|x| x.re.into())
}

/// `array` with `shape`, which it gets by losing the end of an axis or by zeros there.
fn resized(array: &ArrayD<Complex64>, shape: &[usize]) -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(shape, |index| array.get(index.slice()).copied().unwrap_or_default())
}

/// Checks both directions over `axes` of an array of `shape`. The spectrum that goes back is not that of any real array.
fn check_both_ways(device: &Device, shape: &[usize], axes: &[usize], inverse: bool) {
    let halved = axes[axes.len() - 1];
    let real = random_real(shape, 1);
    let expected_spectrum = exact_spectrum(wide(&real), axes, inverse);
    let spectrum = random_complex(expected_spectrum.shape(), 2);
    let expected_real = exact_real(wide(&spectrum), axes, shape[halved], !inverse);
    let lengths: Vec<usize> = axes.iter().map(|&axis| shape[axis]).collect();

    for order in [RowMajor, ColumnMajor] {
        let case = format!("{shape:?} over {axes:?}, {order:?}, inverse {inverse}");
        let result = unitary(axes, inverse).real_to_complex(&real.to_order(order).unwrap().on(device)).unwrap();
        assert_close(&result, &expected_spectrum, TOLERANCE, &case);

        let input = spectrum.to_order(order).unwrap().on(device);
        let result = unitary(axes, !inverse).lengths(&lengths).complex_to_real(&input).unwrap();
        assert_close(&result, &expected_real, TOLERANCE, format!("{case}, back"));
        assert_eq!(wide(&input), wide(&spectrum), "{case}");
    }
}

#[test]
fn cpu_lengths() {
    for len in (1..=66).chain([74, 127, 180, 225, 256, 368]) {
        // Few lines and many take different paths.
        check_both_ways(&Device::cpu(), &[2, len], &[1], len % 3 == 0);
        check_both_ways(&Device::cpu(), &[19, len], &[1], len % 3 == 1);
    }
}

#[test]
fn gpu_lengths() {
    for len in [1, 2, 3, 4, 6, 15, 74] {
        check_both_ways(&gpu(), &[5, len], &[1], len % 3 == 0);
    }
}

#[test]
fn images_and_volumes() {
    for device in all_devices() {
        check_both_ways(&device, &[2, 36, 40], &[1, 2], false);
    }
    for device in both_back_ends() {
        check_both_ways(&device, &[2, 36, 45], &[1, 2], true);
        check_both_ways(&device, &[2, 35, 45], &[2, 1], false);
    }
    check_both_ways(&Device::cpu(), &[12, 10, 18], &[0, 1, 2], false);
    check_both_ways(&Device::cpu(), &[12, 3, 10, 18], &[3, 0, 2], true);
}

#[test]
fn a_volume_larger_than_a_slab_agrees_with_the_complex_transform() {
    let volume = random_real([70, 120, 128], 3);
    let spectrum = volume.rfft(&[0, 1, 2]).unwrap();
    let whole = volume.fft(&[0, 1, 2]).unwrap();
    let error = (&spectrum - whole.view().slice(2, ..65).unwrap()).norm().item().unwrap();
    assert!(error < 1e-6 * spectrum.norm().item().unwrap());

    let error = (&spectrum.irfft(&[0, 1, 2], 128).unwrap() - &volume).norm().item().unwrap();
    assert!(error < 1e-6 * volume.norm().item().unwrap());
}

#[test]
fn long_lines() {
    let cases =
        [(Device::cpu(), 140_000, 1), (Device::cpu(), 70_000, -1), (Device::cpu(), 59_049, 1), (gpu(), 6000, 1)];
    for (device, len, step) in cases {
        let data = random_real([len], 4).on(&device);
        let line = data.view().step(0, step).unwrap();
        let spectrum = line.rfft(&[0]).unwrap();

        let samples: Vec<Complex64> = wide(&line).into_iter().collect();
        let roots = roots(len, false);
        let frequencies = [0, 1, 2, 1023, 1025, len / 5, len / 4 - 1, len / 4, len / 4 + 1, len / 2 - 1, len / 2];
        let expected =
            ArrayD::from_shape_fn(vec![frequencies.len()], |i| dft_at(&samples, &roots, 0, frequencies[i[0]]));
        assert!(nrmse(&wide(&spectrum).select(Axis(0), &frequencies), &expected) < TOLERANCE, "length {len}");

        let mut restored = NDArray::zeros(len).unwrap().on(&device);
        Fft::inverse(&[0]).complex_to_real_into(&spectrum, &mut restored.view_mut().step(0, step).unwrap()).unwrap();
        assert_close(&restored, &wide(&data), TOLERANCE, format!("length {len}, back"));
    }
}

#[test]
fn double_precision_on_the_cpu() {
    for len in [1, 2, 7, 8, 30, 45, 74, 256] {
        let real = random_real([9, len], 5).cast::<f64>().eval().unwrap();
        for axes in [[0, 1], [1, 0]] {
            let spectrum = unitary(&axes, false).real_to_complex(&real).unwrap();
            assert_close(&spectrum, &exact_spectrum(wide(&real), &axes, false), 1e-14, len);
            let mut restored = NDArray::zeros([9, len]).unwrap();
            unitary(&axes, true).complex_to_real_into(&spectrum, &mut restored).unwrap();
            assert_close(&restored, &wide(&real), 1e-14, len);
        }
    }
}

#[test]
fn random_axes_and_lengths_of_random_views_into_other_layouts() {
    for (seed, device) in seeded_devices(300, 14) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut shape, order) = random_shape(&mut random);
        shape[0] = shape[0].min(200);
        let reals = random_real((shape.clone(), order), seed).on(&device);
        let spectra = random_complex((shape, order), seed).on(&device);
        let spectrum = random_view(&mut random.clone(), &spectra);
        let real = random_view(&mut random, &reals);

        let mut axes: Vec<usize> = (0..real.rank()).collect();
        random.shuffle(&mut axes);
        axes.truncate(random.usize(1..=axes.len()));
        let halved = axes[axes.len() - 1];
        let mut shape = real.shape().to_vec();
        for &axis in &axes {
            shape[axis] = if random.bool() { shape[axis].max(1) } else { random.usize(1..=shape[axis] + 3) };
        }
        let inverse = random.bool();
        let fft = unitary(&axes, inverse).lengths(&axes.iter().map(|&axis| shape[axis]).collect::<Vec<_>>());
        let case = format!("seed {seed}");

        // Each output is the flipped second half of an array whose first half must stay as it is.
        let expected = exact_spectrum(resized(&wide(&real), &shape), &axes, inverse);
        let mut pair = NDArray::full(larmor::shape![2, expected.shape()].with_order(order), Complex32::I).unwrap();
        let mut output = pair.view_mut().index_axis(0, 1).unwrap().flip(0).unwrap();
        fft.real_to_complex_into(&real, &mut output).unwrap();
        assert_close(&output, &expected, TOLERANCE, &case);
        assert!(pair.view().index_axis(0, 0).unwrap().host().unwrap().iter().all(|x| x == Complex32::I), "{case}");

        let expected = exact_real(resized(&wide(&spectrum), expected.shape()), &axes, shape[halved], inverse);
        let mut pair = NDArray::full(larmor::shape![2, expected.shape()].with_order(order), 7.0).unwrap();
        let mut output = pair.view_mut().index_axis(0, 1).unwrap().flip(0).unwrap();
        fft.complex_to_real_into(&spectrum, &mut output).unwrap();
        assert_close(&output, &expected, TOLERANCE, &case);
        assert!(pair.view().index_axis(0, 0).unwrap().host().unwrap().iter().all(|x| x == 7.0), "{case}");

        let expected = dft(resized(&wide(&spectrum), &shape), &axes, inverse, false);
        let mut output = NDArray::full(&shape[..], Complex32::I).unwrap();
        fft.apply_into(&spectrum, &mut output).unwrap();
        assert_close(&output, &expected, TOLERANCE, &case);
    }
}

#[test]
fn parts_of_arrays_and_broadcast_inputs() {
    for device in both_back_ends() {
        // A GPU takes the pairs where they are if they start at an even offset, and copies them otherwise.
        for start in [2, 3] {
            let mut array = random_real([6, 14], 6).on(&device);
            let before = wide(&array);
            let mut part = array.view_mut().slice(0, 1..).unwrap().slice(1, start..start + 8).unwrap();
            let spectrum = unitary(&[0, 1], false).real_to_complex(&part).unwrap();
            assert_close(&spectrum, &exact_spectrum(wide(&part), &[0, 1], false), TOLERANCE, start);
            part.assign(0.0).unwrap();
            unitary(&[0, 1], true).complex_to_real_into(&spectrum, &mut part).unwrap();
            assert_close(&array, &before, TOLERANCE, start);
        }

        let row = random_real([8], 7).on(&device);
        let repeated = row.view().broadcast(&[6, 8]).unwrap();
        let spectrum = unitary(&[0, 1], false).real_to_complex(&repeated).unwrap();
        assert_close(&spectrum, &exact_spectrum(wide(&repeated), &[0, 1], false), TOLERANCE, "broadcast");
        let row = random_complex([5], 7).on(&device);
        let repeated = row.view().broadcast(&[6, 5]).unwrap();
        let real = unitary(&[0, 1], true).complex_to_real(&repeated).unwrap();
        assert_close(&real, &exact_real(wide(&repeated), &[0, 1], 8, true), TOLERANCE, "broadcast");
    }
}

#[test]
fn normalisations_and_shorthands_are_numpys() {
    // The gains, forward and inverse, are relative to the unitary transform of 5 × 8 points.
    let root = 40f64.sqrt();
    for device in both_back_ends() {
        let real = random_real([5, 8], 8).on(&device);
        let half = random_complex([5, 5], 9).on(&device);
        let spectrum = |inverse: bool, gain: f64| exact_spectrum(wide(&real), &[0, 1], inverse) * gain;
        let signal = |inverse: bool, gain: f64| exact_real(wide(&half), &[0, 1], 8, inverse) * gain;
        assert_close(&real.rfft(&[0, 1]).unwrap(), &spectrum(false, root), TOLERANCE, "rfft");
        assert_close(&real.ihfft(&[0, 1]).unwrap(), &spectrum(true, 1.0 / root), TOLERANCE, "ihfft");
        assert_close(&half.irfft(&[0, 1], 8).unwrap(), &signal(true, 1.0 / root), TOLERANCE, "irfft");
        assert_close(&half.hfft(&[0, 1], 8).unwrap(), &signal(false, root), TOLERANCE, "hfft");

        let forward = Fft::forward(&[0, 1]).norm(Norm::Forward);
        let inverse = Fft::inverse(&[0, 1]).norm(Norm::Forward);
        assert_close(&forward.real_to_complex(&real).unwrap(), &spectrum(false, 1.0 / root), TOLERANCE, "forward");
        assert_close(&inverse.complex_to_real(&half).unwrap(), &signal(true, root), TOLERANCE, "inverse");

        let whole = |inverse: bool, centered: bool, gain: f64| dft(wide(&real), &[0, 1], inverse, centered) * gain;
        assert_close(&real.fft(&[0, 1]).unwrap(), &whole(false, false, root), TOLERANCE, "fft");
        assert_close(&real.view().ifft(&[0, 1]).unwrap(), &whole(true, false, 1.0 / root), TOLERANCE, "ifft");
        assert_close(&real.fft_centered(&[0, 1]).unwrap(), &whole(false, true, 1.0), TOLERANCE, "fft_centered");
        assert_close(&real.ifft_centered(&[0, 1]).unwrap(), &whole(true, true, 1.0), TOLERANCE, "ifft_centered");
    }
}

#[test]
fn the_result_of_fft_says_that_an_unknown_element_type_is_complex() {
    let spectrum: NDArray<Complex32> = NDArray::zeros([4]).unwrap().fft(&[0]).unwrap();
    assert_eq!(larmor::ArrayRef::ifft(&spectrum, &[0]).unwrap().to_vec().unwrap(), [Complex32::ZERO; 4]);
}

#[test]
fn ignored_imaginary_parts_and_other_lines_may_be_nan() {
    for (device, lines) in [(Device::cpu(), 2), (Device::cpu(), 9), (gpu(), 5)] {
        for len in [2, 6, 15] {
            let clean = random_complex([lines, len / 2 + 1], 10).on(&device);
            let mut spoilt = clean.copy().unwrap();
            let mut host = spoilt.host_mut().unwrap();
            host[[0, 0]] = Complex32::new(f32::NAN, f32::NAN);
            host[[1, 0]].im = f32::NAN;
            if len % 2 == 0 {
                host[[1, len / 2]].im = f32::INFINITY;
            }

            let expected = clean.irfft(&[1], len).unwrap();
            let real = spoilt.irfft(&[1], len).unwrap();
            assert!(real.to_vec().unwrap()[..len].iter().all(|x| x.is_nan()), "length {len}");
            assert_eq!(real.to_vec().unwrap()[len..], expected.to_vec().unwrap()[len..], "length {len}");
            let other_spectra = |real: &NDArray<f32>| real.rfft(&[1]).unwrap().to_vec().unwrap().split_off(len / 2 + 1);
            assert_eq!(other_spectra(&real), other_spectra(&expected), "length {len}");
        }
    }
}

#[test]
fn a_gpu_takes_one_dispatch_an_axis() {
    let gpu = fresh_gpu();
    let mut images = random_real([3, 16, 32], 11).on(&gpu);
    let mut spectra = NDArray::zeros([3, 16, 17]).unwrap();
    let mut there_and_back = || {
        Fft::forward(&[1, 2]).real_to_complex_into(&images, &mut spectra).unwrap();
        Fft::inverse(&[1, 2]).complex_to_real_into(&spectra, &mut images).unwrap();
    };
    there_and_back();
    let first = gpu.counters();
    there_and_back();
    let second = gpu.counters().since(&first);
    assert!(second.dispatches <= 4, "{second:?}");
    assert_eq!([second.compilations, second.allocations, second.uploads, second.downloads], [0; 4], "{second:?}");
}

#[test]
fn empty_arrays() {
    for device in both_back_ends() {
        let real = NDArray::<f32>::zeros([0, 6]).unwrap().on(&device);
        let spectrum = real.rfft(&[1]).unwrap();
        assert_eq!(spectrum.shape(), [0, 4]);
        assert_eq!(spectrum.irfft(&[1], 7).unwrap().shape(), [0, 7]);
        assert_refused(real.rfft(&[0]), &["axis 0", "empty"]);
        let padded = Fft::forward(&[0]).lengths(&[2]).real_to_complex(&real).unwrap();
        assert_eq!(padded.to_vec().unwrap(), [Complex32::ZERO; 12]);
    }
}

#[test]
fn frequencies_are_numpys() {
    assert_eq!(fftfreq::<f64>(1, 2.0).unwrap().to_vec().unwrap(), [0.0]);
    assert_eq!(fftfreq::<f64>(5, 0.1).unwrap().to_vec().unwrap(), [0.0, 2.0, 4.0, -4.0, -2.0]);
    assert_eq!(fftfreq::<f32>(4, 1.0).unwrap().to_vec().unwrap(), [0.0, 0.25, -0.5, -0.25]);
    assert_eq!(rfftfreq::<f64>(5, 0.1).unwrap().to_vec().unwrap(), [0.0, 2.0, 4.0]);
    assert_eq!(rfftfreq::<f32>(4, 1.0).unwrap().to_vec().unwrap(), [0.0, 0.25, 0.5]);
    assert_refused(fftfreq::<f32>(0, 1.0), &["0 samples"]);
    assert_refused(rfftfreq::<f32>(3, 0.0), &["spacing of 0"]);
}

#[test]
fn lengths_give_a_process_its_shape() {
    let fft = Fft::forward(&[1]).lengths(&[8]);
    assert_eq!(Process::<Complex32, Complex32>::output_shape(&fft, &[4, 3]).unwrap(), [4, 8]);
    assert_eq!(fft.apply(&random_complex([4, 3], 1)).unwrap().shape(), [4, 8]);
}

#[test]
fn bad_axes_lengths_and_shapes_are_named() {
    let real = random_real([4, 6], 1);
    let mut half = random_complex([4, 3], 1);
    assert_refused(real.rfft(&[]), &["at least one axis"]);
    assert_refused(half.irfft(&[], 4), &["at least one axis"]);
    assert_refused(real.rfft(&[2]), &["no axis 2", "[4, 6]"]);
    assert_refused(half.irfft(&[2], 4), &["no axis 2", "[4, 3]"]);
    assert_refused(real.rfft(&[1, 1]), &["axis 1", "twice"]);
    assert_refused(half.irfft(&[1], 0), &["axis 1", "at least 1"]);
    assert_refused(Fft::forward(&[1]).centered().real_to_complex(&real), &["no centred form"]);
    assert_refused(Fft::forward(&[1]).lengths(&[4, 4]).real_to_complex(&real), &["[1]", "[4, 4]"]);
    assert_refused(Fft::forward(&[1]).lengths(&[usize::MAX]).real_to_complex(&real), &["does not fit"]);
    assert_refused(Fft::inverse(&[1]).complex_to_real(&random_complex([4, 1], 1)), &["axis 1", "one frequency"]);
    assert_refused(Fft::forward(&[1]).real_to_complex_into(&real, &mut half), &["[4, 4]", "[4, 3]"]);
    assert_refused(Fft::inverse(&[1]).complex_to_real_into(&half, &mut real.copy().unwrap()), &["[4, 4]", "[4, 6]"]);
    assert_refused(Fft::forward(&[1]).lengths(&[5]).apply_in_place(&mut half), &["[4, 5]", "[4, 3]"]);
}

#[test]
fn a_gpu_refuses_double_precision() {
    assert_refused(NDArray::<f64>::zeros([4]).unwrap().on(&gpu()).rfft(&[0]), &["cannot compute with f64"]);
}
