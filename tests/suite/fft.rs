use larmor::Order::{ColumnMajor, RowMajor};
use larmor::ndarray::Axis;
use larmor::ops::{Fft, Norm};
use larmor::{Complex32, Complex64, Device, NDArray};

use crate::support::reference::{dft, dft_at, roots};
use crate::support::*;
use crate::views::{random_shape, random_view};

const NAMED_LENGTHS: [usize; 8] = [127, 130, 230, 320, 368, 640, 1009, 4096];

fn unitary(axes: &[usize], inverse: bool, centered: bool) -> Fft {
    let plain = if inverse { Fft::inverse(axes) } else { Fft::forward(axes) };
    if centered { plain.centered() } else { plain.norm(Norm::Ortho) }
}

/// 1e-5 for the lengths that take Bluestein's algorithm.
fn tolerance(mut len: usize) -> f64 {
    for factor in 2..=31 {
        while len.is_multiple_of(factor) {
            len /= factor;
        }
    }
    if len == 1 { 2e-6 } else { 1e-5 }
}

/// Both directions, plain and centred, along each axis of both memory orders.
fn check_length(device: &Device, len: usize, lines: usize) {
    let data = random_complex([lines, len], len as u64);
    for (inverse, centered) in [(false, false), (false, true), (true, false), (true, true)] {
        let expected = dft(wide(&data), &[1], inverse, centered);
        for (axis, order) in [(0, RowMajor), (0, ColumnMajor), (1, RowMajor), (1, ColumnMajor)] {
            let sequence = [1 - axis, axis];
            let input = data.view().permute(&sequence).unwrap().to_order(order).unwrap().on(device);
            let output = unitary(&[axis], inverse, centered).apply(&input).unwrap().permute(&sequence).unwrap();
            let case = format!("length {len}, axis {axis}, {order:?}, inverse {inverse}, centred {centered}");
            assert_close(&output, &expected, tolerance(len), case);
        }
    }
}

/// The naive sum is too slow for every output of a long line, so it checks 300 of each line, and the energy of all.
fn check_long_length(device: &Device, len: usize, lines: usize) {
    let data = random_complex([lines, len], len as u64);
    let data_wide = wide(&data);
    let mut random = fastrand::Rng::with_seed(1);
    let outputs: Vec<usize> =
        [0, 1, len / 2, len - 1].into_iter().chain((0..296).map(|_| random.usize(..len))).collect();
    for (inverse, centered) in [(false, false), (true, true)] {
        let (roots, origin) = (roots(len, inverse), if centered { len / 2 } else { 0 });
        let input_lines: Vec<Vec<Complex64>> =
            data_wide.outer_iter().map(|line| line.iter().copied().collect()).collect();
        let expected = larmor::ndarray::ArrayD::from_shape_fn(vec![lines, outputs.len()], |i| {
            dft_at(&input_lines[i[0]], &roots, origin, outputs[i[1]]) / (len as f64).sqrt()
        });
        for (axis, order) in [(0, RowMajor), (0, ColumnMajor), (1, RowMajor), (1, ColumnMajor)] {
            let mut array = data.view().permute(&[1 - axis, axis]).unwrap().to_order(order).unwrap().on(device);
            unitary(&[axis], inverse, centered).apply_in_place(&mut array).unwrap();
            let result = wide(&array.permute(&[1 - axis, axis]).unwrap());
            let case = format!("length {len}, axis {axis}, {order:?}, centred {centered}");
            assert_close(&NDArray::from(result.select(Axis(1), &outputs)), &expected, tolerance(len), &case);
            let [before, after] = [&data_wide, &result].map(|array| array.iter().map(Complex64::norm_sqr).sum::<f64>());
            assert!((after / before - 1.0).abs() < tolerance(len), "{case}");
        }
    }
}

#[test]
fn cpu_lengths_to_64() {
    // Few lines and many take different paths.
    (1..=64).for_each(|len| [2, 19].into_iter().for_each(|lines| check_length(&Device::cpu(), len, lines)));
}

#[test]
fn cpu_named_lengths() {
    for len in NAMED_LENGTHS {
        check_length(&Device::cpu(), len, if len > 1000 { 4 } else { 17 });
    }
}

#[test]
fn gpu_short_lengths() {
    for len in [1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 15, 16, 17, 24, 27, 29, 31, 32, 37, 45, 49, 53, 62, 64] {
        check_length(&gpu(), len, 19);
    }
}

#[test]
fn gpu_named_lengths() {
    for len in NAMED_LENGTHS.into_iter().chain([256, 1024]) {
        check_length(&gpu(), len, if len > 1000 { 3 } else { 17 });
    }
}

#[test]
fn lengths_beyond_workgroup_memory() {
    for device in both_back_ends() {
        check_long_length(&device, 65_536, 2);
        check_long_length(&device, 10_007, 3);
        check_long_length(&device, 3 * 5 * 7 * 11 * 13, 2);
    }
}

#[test]
fn three_passes_at_the_smallest_workgroup_memory() {
    let gpu = open_gpu(larmor::device::Options::default().workgroup_bytes(16 << 10));
    check_long_length(&gpu, 3 << 15, 1);
    assert_eq!(gpu.counters().dispatches, 8 * 3);
}

#[test]
fn double_precision_on_the_cpu() {
    for len in (1..=64).chain([127, 230, 368, 1009]) {
        let data = NDArray::from(wide(&random_complex([9, len], 3)));
        assert_close(&data.ifft_centered(&[0, 1]).unwrap(), &dft(wide(&data), &[0, 1], true, true), 1e-14, len);
    }
}

#[test]
fn normalisations_are_numpys() {
    let root = 24f64.sqrt();
    let cases = [(Norm::Backward, root, 1.0 / root), (Norm::Ortho, 1.0, 1.0), (Norm::Forward, 1.0 / root, root)];
    for device in both_back_ends() {
        let data = random_complex([4, 3, 6], 5).on(&device);
        let expected = |inverse, centered, gain: f64| dft(wide(&data), &[0, 2], inverse, centered).mapv(|x| x * gain);
        for (norm, forward_gain, inverse_gain) in cases {
            let forward = Fft::forward(&[2, 0]).norm(norm).centered().apply(&data).unwrap();
            assert_close(&forward, &expected(false, true, forward_gain), 2e-6, format!("{norm:?}"));
            let inverse = Fft::inverse(&[0, 2]).norm(norm).apply(&data).unwrap();
            assert_close(&inverse, &expected(true, false, inverse_gain), 2e-6, format!("{norm:?}"));
        }
        assert_close(&data.fft(&[0, 2]).unwrap(), &expected(false, false, root), 2e-6, "fft");
        assert_close(&data.ifft(&[0, 2]).unwrap(), &expected(true, false, 1.0 / root), 2e-6, "ifft");
        assert_close(&data.fft_centered(&[0, 2]).unwrap(), &expected(false, true, 1.0), 2e-6, "fft_centered");
        assert_close(&data.fft(&[]).unwrap(), &wide(&data), 0.0, "no axes");
    }
}

#[test]
fn random_axes_of_random_views_into_other_layouts() {
    for (seed, device) in seeded_devices(200, 24) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut shape, order) = random_shape(&mut random);
        shape[0] = shape[0].min(300);
        let array = random_complex((shape, order), seed).on(&device);
        let input = random_view(&mut random, &array);
        let axes: Vec<usize> = (0..input.rank()).filter(|_| random.u8(..4) > 0).collect();
        let (inverse, centered) = (random.bool(), random.bool());
        let expected = dft(wide(&input), &axes, inverse, centered);

        // The output is the flipped second half of an array whose first half must stay as it is.
        let mut pair =
            NDArray::full(larmor::shape![2, input.shape()].with_order(order), Complex32::I).unwrap().on(&device);
        let mut output = pair.view_mut().index_axis(0, 1).unwrap().flip(0).unwrap();
        let fft = unitary(&axes, inverse, centered);
        fft.apply_into(&input, &mut output).unwrap();
        assert_close(&output, &expected, 2e-6, format!("seed {seed}"));
        unitary(&axes, !inverse, centered).apply_in_place(&mut output).unwrap();
        assert_close(&output, &wide(&input), 2e-6, format!("seed {seed}, back in place"));
        assert!(pair.view().index_axis(0, 0).unwrap().host().unwrap().iter().all(|x| x == Complex32::I), "seed {seed}");
    }
}

#[test]
fn volumes_and_broadcast_inputs() {
    for device in both_back_ends() {
        let volumes = random_complex([2, 40, 36, 50], 8).on(&device);
        assert_close(
            &volumes.fft_centered(&[1, 2, 3]).unwrap(),
            &dft(wide(&volumes), &[1, 2, 3], false, true),
            2e-6,
            "3-D",
        );
        let row = random_complex([12], 9).on(&device);
        let repeated = row.view().broadcast(&[10, 12]).unwrap();
        assert_close(
            &repeated.fft_centered(&[0, 1]).unwrap(),
            &dft(wide(&repeated), &[0, 1], false, true),
            2e-6,
            "broadcast",
        );
    }
}

#[test]
fn the_slowest_axis_of_an_array_in_several_bindings() {
    let data = random_complex([96, 70], 4).on(&cramped_gpu());
    assert_close(&data.fft_centered(&[0]).unwrap(), &dft(wide(&data), &[0], false, true), 2e-6, "six bindings");
}

#[test]
fn an_axis_is_one_dispatch_and_all_forms_share_a_plan() {
    let gpu = fresh_gpu();
    let mut data = random_complex([992, 30], 2).on(&gpu);
    Fft::forward(&[0, 1]).apply_in_place(&mut data).unwrap();
    let first = gpu.counters();
    Fft::inverse(&[0, 1]).centered().apply_in_place(&mut data).unwrap();
    let second = gpu.counters().since(&first);
    assert_eq!((first.dispatches, first.compilations), (2, 2));
    assert_eq!((second.dispatches, second.compilations, second.allocations, second.uploads), (2, 0, 0, 0));
}

#[test]
fn bad_axes_and_shapes_are_named() {
    let data = random_complex([4, 3], 1);
    assert_refused(data.fft(&[2]), &["no axis 2", "[4, 3]"]);
    assert_refused(data.fft(&[1, 1]), &["axis 1", "twice"]);
    assert_refused(Fft::forward(&[0]).apply_into(&data, &mut NDArray::zeros([3, 4]).unwrap()), &["[4, 3]", "[3, 4]"]);
}
