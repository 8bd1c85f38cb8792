//! What is prepared once, and what a launch costs after that.

use larmor::device::Options;
use larmor::ndarray::{Axis, s};
use larmor::ops::{Assignments, Axes, Fft, MatMul};
use larmor::{Complex32, NDArray};

use crate::support::*;

#[test]
fn a_warm_loop_generates_no_code_and_makes_no_bind_group() {
    let device = fresh_gpu();
    let b = random_complex([24, 24], 1).on(&device);
    let mut x = random_complex([24, 24], 2).on(&device);
    let mut y = NDArray::zeros_like(&x).unwrap();
    let mut counters = Vec::new();
    for round in 0..12 {
        counters.push(device.counters());
        x.update(|x| x * 0.5 + &b * round as f32).unwrap();
        let temporary = (&x / x.rss(Axes::keep(1))).eval().unwrap();
        Fft::forward(&[0, 1]).apply_into(&temporary, &mut y).unwrap();
        MatMul::default().apply_into(&y, &b, &mut x).unwrap();
        x.view_mut().index_axis(0, round).unwrap().assign(Complex32::ONE).unwrap();
    }

    // The last eight rounds are warm, and each has at least six dispatches.
    let used = device.counters().since(&counters[4]);
    assert_eq!([used.shaders_generated, used.compilations, used.bind_groups, used.allocations], [0; 4], "{used:?}");
    assert!(used.dispatches >= 8 * 6);
}

#[test]
fn a_slices_width_costs_no_compilation() {
    let device = fresh_gpu();
    let array = random_real([40, 64], 1).on(&device);
    let wide_array = wide(&array);
    for width in 2..32 {
        let slice = array.view().slice(1, 3..3 + width).unwrap();
        let wide_slice = wide_array.slice(s![.., 3..3 + width]).into_dyn();
        assert_close(&(&slice * 2.0).eval().unwrap(), &(&wide_slice * 2.0), 0.0, width);
        assert_close(&slice.sum(1).eval().unwrap(), &wide_slice.sum_axis(Axis(1)), 1e-6, width);
    }
    assert_eq!(device.counters().compilations, 2);
}

#[test]
fn cached_bind_groups_keep_no_dropped_array_alive() {
    let device = open_gpu(Options::default().pool_bytes(0));
    let (driver, _queue) = larmor::interop::wgpu_device(&device).unwrap();
    let mut allocated_bytes = Vec::new();
    for round in 0..4 {
        let array = NDArray::full([(1 << 20) + round], 1.0f32).unwrap().on(&device);
        assert_eq!((&array + 1.0).eval().unwrap().max(..).item().unwrap(), 2.0);
        drop(array);
        device.finish().unwrap();
        assert_eq!(device.memory().used_bytes, 0);
        // Metal's allocator gives no report.
        if let Some(report) = driver.generate_allocator_report() {
            allocated_bytes.push(report.total_allocated_bytes);
        }
    }
    // Once the driver is warm, a round of 4 MiB arrays adds less than 1 MiB to what it holds.
    assert!(allocated_bytes.windows(2).skip(1).all(|pair| pair[1] < pair[0] + (1 << 20)), "{allocated_bytes:?}");
}

#[test]
fn assignments_see_the_old_values() {
    for device in all_devices() {
        let mut a = random_complex([3, 700], 1).on(&device);
        let mut b = random_complex([3, 700], 2).on(&device);
        let old_a = wide(&a);
        let old_b = wide(&b);
        let mut dots = NDArray::zeros(3).unwrap().on(&device);
        let mut ratios = NDArray::<f32>::zeros(3).unwrap().on(&device);

        let mut pass = Assignments::new();
        let first = pass.variable(&mut a);
        let second = pass.variable(&mut b);
        pass.set(&first, &second);
        pass.set(&second, &first - &second);
        pass.assign(&mut dots, (first.conj() * &second).sum(1));
        pass.assign(&mut ratios, first.rss(1) / second.abs().max(1));
        pass.run().unwrap();

        let rows = Axis(1);
        let norms = old_a.map_axis(rows, |row| row.iter().map(|z| z.norm_sqr()).sum::<f64>().sqrt());
        let greatest = old_b.map_axis(rows, |row| row.iter().map(|z| z.norm()).fold(0.0, f64::max));
        assert_close(&a, &old_b, 0.0, "first");
        assert_close(&b, &(&old_a - &old_b), 1e-7, "second");
        assert_close(&dots, &(old_a.mapv(|z| z.conj()) * &old_b).sum_axis(rows), 1e-6, "dots");
        assert_close(&ratios, &(norms / greatest).mapv(Into::into), 1e-6, "ratios");
    }
}

#[test]
fn assignments_share_one_pass() {
    let device = fresh_gpu();
    let input = random_real([1 << 18], 1).on(&device);
    let mut doubled = NDArray::zeros_like(&input).unwrap();
    let mut halved = NDArray::zeros_like(&input).unwrap();
    let mut sum = NDArray::<f32>::zeros([]).unwrap();
    let mut greatest = NDArray::<f32>::zeros([]).unwrap();

    let mut pass = Assignments::new();
    pass.assign(&mut doubled, &input * 2.0);
    pass.assign(&mut halved, &input * 0.5);
    pass.assign(&mut sum, input.sum(..));
    pass.assign(&mut greatest, input.max(..));
    pass.run().unwrap();
    // The second dispatch finishes the reductions.
    assert_eq!(device.counters().dispatches, 2);
}

#[test]
fn assignments_that_do_not_fit_together_still_happen_at_once() {
    for device in both_back_ends() {
        let mut a = NDArray::from_vec([2, 2], vec![1.0f32, 2.0, 3.0, 4.0]).unwrap().on(&device);
        let mut b = NDArray::from_vec(2, vec![10.0f32, 20.0]).unwrap().on(&device);
        let mut pass = Assignments::new();
        let matrix = pass.variable(&mut a);
        let row = pass.variable(&mut b);
        pass.set(&row, matrix.sum(0));
        pass.set(&matrix, &matrix + &row + matrix.max(..));
        pass.run().unwrap();
        assert_eq!(a.to_vec().unwrap(), [15.0, 26.0, 17.0, 28.0]);
        assert_eq!(b.to_vec().unwrap(), [4.0, 6.0]);

        // If one assignment is refused, none happens.
        let mut pass = Assignments::new();
        let matrix = pass.variable(&mut a);
        pass.set(&matrix, 0.0);
        pass.assign(&mut b, &matrix);
        assert_refused(pass.run(), &["[2, 2]", "[2]"]);
        assert_eq!(a.sum(..).item().unwrap(), 86.0);
    }
}

#[test]
fn each_kernel_is_timed_on_the_device() {
    let device = open_gpu(Options::default());
    assert_refused(device.take_kernel_times(), &["time_kernels"]);

    device.time_kernels(true).unwrap();
    let mut array = random_complex([64, 256], 1).on(&device);
    for _ in 0..300 {
        array.update(|x| x * 0.5).unwrap();
    }
    Fft::forward(&[1]).apply_in_place(&mut array).unwrap();

    let times = device.take_kernel_times().unwrap();
    let mut counts: Vec<_> = times.iter().map(|time| (time.family, time.dispatches)).collect();
    counts.sort_unstable();
    assert_eq!(counts, [("fft", 1), ("map", 300)]);
    assert!(times.iter().all(|time| !time.duration.is_zero() && time.workgroups > 0), "{times:?}");
    assert!(device.take_kernel_times().unwrap().is_empty());
}
