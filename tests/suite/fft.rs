//! The FFT against the DFT's definition, at every kind of length, axis and memory order.

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::device::Options;
use larmor::ndarray::{ArrayD, Axis};
use larmor::ops::{Fft, Norm};
use larmor::{Complex32, Complex64, Device, NDArray, Order};

use crate::support::reference::{centered_dft, centered_inverse_dft, dft, dft_at, roots};
use crate::support::*;
use crate::views::{random_shape, random_view};

/// The relative error that is allowed in single precision.
const TOLERANCE: f64 = 2e-6;

/// Lengths that scanners use, two primes that take Bluestein's algorithm, and a large power of two.
const NAMED_LENGTHS: [usize; 8] = [127, 130, 230, 320, 368, 640, 1009, 4096];

/// The axis that is transformed, and the memory order, in each way to lay out a batch of lines.
const LAYOUTS: [(usize, Order); 4] = [(0, RowMajor), (0, ColumnMajor), (1, RowMajor), (1, ColumnMajor)];

/// One of the four unitary transforms.
#[derive(Clone, Copy, Debug)]
struct Transform {
    inverse: bool,
    centered: bool,
}

impl Transform {
    const FORWARD: Self = Self { inverse: false, centered: false };
    const INVERSE: Self = Self { inverse: true, centered: false };
    const CENTERED_FORWARD: Self = Self { inverse: false, centered: true };
    const CENTERED_INVERSE: Self = Self { inverse: true, centered: true };

    /// Returns larmor's plan for this transform.
    fn plan(self, axes: &[usize]) -> Fft {
        let plain = if self.inverse { Fft::inverse(axes) } else { Fft::forward(axes) };
        if self.centered { plain.centered() } else { plain.norm(Norm::Ortho) }
    }

    /// Computes this transform by its definition.
    fn exact(self, array: ArrayD<Complex64>, axes: &[usize]) -> ArrayD<Complex64> {
        dft(array, axes, self.inverse, self.centered)
    }

    /// Computes only the elements `outputs` of this transform of each row of `lines`, by its definition.
    fn exact_at(self, lines: &ArrayD<Complex64>, outputs: &[usize]) -> ArrayD<Complex64> {
        let len = lines.shape()[1];
        let roots = roots(len, self.inverse);
        let origin = if self.centered { len / 2 } else { 0 };
        let lines: Vec<Vec<Complex64>> = lines.outer_iter().map(|line| line.iter().copied().collect()).collect();
        ArrayD::from_shape_fn(vec![lines.len(), outputs.len()], |i| {
            dft_at(&lines[i[0]], &roots, origin, outputs[i[1]]) / (len as f64).sqrt()
        })
    }
}

/// Returns the permutation of a matrix's axes that exchanges its axis 1 with `axis`.
fn exchange_with(axis: usize) -> [usize; 2] {
    [1 - axis, axis]
}

/// Checks all four transforms of `lines` lines of length `len`, in every layout.
fn check_length(device: &Device, len: usize, lines: usize) {
    let data = random_complex([lines, len], len as u64);
    for transform in [Transform::FORWARD, Transform::CENTERED_FORWARD, Transform::INVERSE, Transform::CENTERED_INVERSE]
    {
        let expected = transform.exact(wide(&data), &[1]);
        for (axis, order) in LAYOUTS {
            let input = data.view().permute(&exchange_with(axis)).unwrap().to_order(order).unwrap().on(device);
            let output = transform.plan(&[axis]).apply(&input).unwrap().permute(&exchange_with(axis)).unwrap();
            let case = format!("length {len}, axis {axis}, {order:?}, {transform:?}");
            assert_close(&output, &expected, TOLERANCE, case);
        }
    }
}

/// Checks 300 outputs of each long line, and the energy of all, since the definition is too slow for every output.
fn check_long_length(device: &Device, len: usize, lines: usize) {
    let data = random_complex([lines, len], len as u64);
    let wide_data = wide(&data);
    let energy = |array: &ArrayD<Complex64>| array.iter().map(Complex64::norm_sqr).sum::<f64>();

    let mut random = fastrand::Rng::with_seed(1);
    let mut outputs = vec![0, 1, len / 2, len - 1];
    outputs.resize_with(300, || random.usize(..len));

    for transform in [Transform::FORWARD, Transform::CENTERED_INVERSE] {
        let expected = transform.exact_at(&wide_data, &outputs);
        for (axis, order) in LAYOUTS {
            let mut array = data.view().permute(&exchange_with(axis)).unwrap().to_order(order).unwrap().on(device);
            transform.plan(&[axis]).apply_in_place(&mut array).unwrap();
            let result = wide(&array.permute(&exchange_with(axis)).unwrap());

            let case = format!("length {len}, axis {axis}, {order:?}, {transform:?}");
            assert_close(&NDArray::from(result.select(Axis(1), &outputs)), &expected, TOLERANCE, &case);
            assert!((energy(&result) / energy(&wide_data) - 1.0).abs() < TOLERANCE, "{case}");
        }
    }
}

#[test]
fn cpu_lengths_to_64() {
    for len in 1..=64 {
        // Few lines and many take different paths.
        check_length(&Device::cpu(), len, 2);
        check_length(&Device::cpu(), len, 19);
    }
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
fn cpu_folds_long_lines_of_any_small_factors() {
    // Neither side of these matrices is a whole number of tiles, and the origin is in the middle of a row.
    for len in [3 * 7 * 17 * 17 * 19, 2 * 3 * 5 * 7 * 11 * 31] {
        let single = random_complex([1, len], 6);
        let double = NDArray::from(wide(&single));
        let outputs: Vec<usize> = (0..len).step_by(len / 20).chain([len - 1]).collect();
        for transform in [Transform::INVERSE, Transform::CENTERED_FORWARD] {
            let expected = transform.exact_at(&wide(&single), &outputs);
            let error = |result: ArrayD<Complex64>| nrmse(&result.select(Axis(1), &outputs), &expected);
            let result = wide(&transform.plan(&[1]).apply(&double).unwrap());
            assert_close(&transform.plan(&[1]).apply(&single).unwrap(), &result, 3e-7, len);
            assert!(error(result) < 1e-13, "length {len}, {transform:?}");
        }
    }
}

#[test]
fn three_passes_at_the_smallest_workgroup_memory() {
    let gpu = open_gpu(Options::default().workgroup_bytes(16 << 10));
    check_long_length(&gpu, 3 << 15, 1);
    // Two transforms in four layouts, of three passes each.
    assert_eq!(gpu.counters().dispatches, 8 * 3);
}

#[test]
fn double_precision_on_the_cpu() {
    for len in (1..=64).chain([127, 230, 368, 1009]) {
        let data = NDArray::from(wide(&random_complex([9, len], 3)));
        assert_close(&data.ifft_centered(&[0, 1]).unwrap(), &centered_inverse_dft(wide(&data), &[0, 1]), 1e-14, len);
    }
}

#[test]
fn normalisations_are_numpys() {
    // The gains, forward and inverse, are relative to the unitary transform of 4 × 6 points.
    let root = 24f64.sqrt();
    let cases = [(Norm::Backward, root, 1.0 / root), (Norm::Ortho, 1.0, 1.0), (Norm::Forward, 1.0 / root, root)];
    for device in both_back_ends() {
        let data = random_complex([4, 3, 6], 5).on(&device);
        let expected = |transform: Transform, gain: f64| transform.exact(wide(&data), &[0, 2]).mapv(|x| x * gain);
        for (norm, forward_gain, inverse_gain) in cases {
            let forward = Fft::forward(&[2, 0]).norm(norm).centered().apply(&data).unwrap();
            assert_close(
                &forward,
                &expected(Transform::CENTERED_FORWARD, forward_gain),
                TOLERANCE,
                format!("{norm:?}"),
            );
            let inverse = Fft::inverse(&[0, 2]).norm(norm).apply(&data).unwrap();
            assert_close(&inverse, &expected(Transform::INVERSE, inverse_gain), TOLERANCE, format!("{norm:?}"));
        }

        assert_close(&data.fft(&[0, 2]).unwrap(), &expected(Transform::FORWARD, root), TOLERANCE, "fft");
        assert_close(&data.ifft(&[0, 2]).unwrap(), &expected(Transform::INVERSE, 1.0 / root), TOLERANCE, "ifft");
        assert_close(
            &data.fft_centered(&[0, 2]).unwrap(),
            &expected(Transform::CENTERED_FORWARD, 1.0),
            TOLERANCE,
            "fft_centered",
        );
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
        let transform = Transform { inverse: random.bool(), centered: random.bool() };
        let expected = transform.exact(wide(&input), &axes);

        // The output is the flipped second half of an array whose first half must stay as it is.
        let mut pair =
            NDArray::full(larmor::shape![2, input.shape()].with_order(order), Complex32::I).unwrap().on(&device);
        let mut output = pair.view_mut().index_axis(0, 1).unwrap().flip(0).unwrap();
        transform.plan(&axes).apply_into(&input, &mut output).unwrap();
        assert_close(&output, &expected, TOLERANCE, format!("seed {seed}"));

        let opposite = Transform { inverse: !transform.inverse, ..transform };
        opposite.plan(&axes).apply_in_place(&mut output).unwrap();
        assert_close(&output, &wide(&input), TOLERANCE, format!("seed {seed}, back in place"));

        let first_half = pair.view().index_axis(0, 0).unwrap();
        assert!(first_half.host().unwrap().iter().all(|x| x == Complex32::I), "seed {seed}");
    }
}

#[test]
fn volumes_and_broadcast_inputs() {
    for device in both_back_ends() {
        let volumes = random_complex([2, 40, 36, 50], 8).on(&device);
        let expected = centered_dft(wide(&volumes), &[1, 2, 3]);
        assert_close(&volumes.fft_centered(&[1, 2, 3]).unwrap(), &expected, TOLERANCE, "3-D");

        let row = random_complex([12], 9).on(&device);
        let repeated = row.view().broadcast(&[10, 12]).unwrap();
        let expected = centered_dft(wide(&repeated), &[0, 1]);
        assert_close(&repeated.fft_centered(&[0, 1]).unwrap(), &expected, TOLERANCE, "broadcast");
    }
}

#[test]
fn the_slowest_axis_of_an_array_in_several_bindings() {
    let data = random_complex([96, 70], 4).on(&cramped_gpu());
    assert_close(&data.fft_centered(&[0]).unwrap(), &centered_dft(wide(&data), &[0]), TOLERANCE, "six bindings");
}

#[test]
fn an_axis_is_one_dispatch_and_all_forms_share_a_plan() {
    let gpu = fresh_gpu();
    let mut data = random_complex([992, 30], 2).on(&gpu);
    Fft::forward(&[0, 1]).apply_in_place(&mut data).unwrap();
    let first = gpu.counters();
    assert_eq!(first.dispatches, 2);
    assert_eq!(first.compilations, 2);

    Fft::inverse(&[0, 1]).centered().apply_in_place(&mut data).unwrap();
    let second = gpu.counters().since(&first);
    assert_eq!(second.dispatches, 2);
    assert_eq!([second.compilations, second.allocations, second.uploads], [0; 3], "{second:?}");
}

#[test]
fn bad_axes_and_shapes_are_named() {
    let data = random_complex([4, 3], 1);
    assert_refused(data.fft(&[2]), &["no axis 2", "[4, 3]"]);
    assert_refused(data.fft(&[1, 1]), &["axis 1", "twice"]);
    assert_refused(Fft::forward(&[0]).apply_into(&data, &mut NDArray::zeros([3, 4]).unwrap()), &["[4, 3]", "[3, 4]"]);
}
