//! Thresholding the singular values of blocks, on arrays whose blocks are built from known singular values and vectors.

use std::ops::Range;

use larmor::linop::Linop;
use larmor::ndarray::{ArrayD, IxDyn};
use larmor::ops::LowRank;
use larmor::solve::{LeastSquares, Penalty};
use larmor::{Complex32, Complex64, Device, NDArray, Order};

use crate::support::{
    all_devices, assert_close, assert_refused, both_back_ends, fresh_gpu, gpu, norm, nrmse, random_complex, wide,
};

/// The singular values fall evenly in their logarithm from 1 to this.
const LEAST_VALUE: f64 = 1e-4;
/// This lies where a Gram matrix in single precision has no digit left.
const LOW_THRESHOLD: f32 = 2e-4;
/// The error that is allowed, as a share of the array's norm. It is a fortieth of the low threshold.
const TOLERANCE: f64 = 5e-6;

/// `count` random orthonormal vectors of `len`.
fn orthonormal(count: usize, len: usize, random: &mut fastrand::Rng) -> Vec<Vec<Complex64>> {
    let mut vectors: Vec<Vec<Complex64>> = Vec::new();
    for _ in 0..count {
        let mut vector: Vec<_> = (0..len).map(|_| Complex64::new(random.f64() - 0.5, random.f64() - 0.5)).collect();
        for earlier in &vectors {
            let overlap: Complex64 = earlier.iter().zip(&vector).map(|(a, b)| a.conj() * b).sum();
            for (slot, element) in vector.iter_mut().zip(earlier) {
                *slot -= overlap * element;
            }
        }
        let length = vector.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
        vectors.push(vector.iter().map(|element| element / length).collect());
    }
    vectors
}

/// The indices of the blocks along an axis, as [`LowRank::block`] describes them.
fn cuts(len: usize, side: usize) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    for blocks_left in (1..=len.div_ceil(side)).rev() {
        let end = start + (len - start).div_ceil(blocks_left);
        ranges.push(start..end);
        start = end;
    }
    ranges
}

/// The pixels of each block of an array of `shape`, which is frames × slices × three axes of space. Each is a slice and a place.
fn blocks(shape: [usize; 5], side: usize) -> Vec<Vec<Vec<usize>>> {
    let mut blocks = vec![vec![Vec::new()]];
    for (axis, side) in [(1, 1), (2, side), (3, side), (4, side)] {
        let mut longer = Vec::new();
        for pixels in &blocks {
            for range in cuts(shape[axis], side) {
                let extend = |pixel: &Vec<usize>| range.clone().map(|index| [pixel, &[index][..]].concat()).collect();
                longer.push(pixels.iter().flat_map::<Vec<_>, _>(extend).collect());
            }
        }
        blocks = longer;
    }
    blocks
}

/// An array whose blocks have the same random singular vectors in every call. `value` is given each singular value's share of the way
/// from the first to the last.
fn series(shape: [usize; 5], side: usize, value: impl Fn(f64) -> f64) -> ArrayD<Complex64> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut array = ArrayD::zeros(IxDyn(&shape));
    for pixels in blocks(shape, side) {
        let rank = pixels.len().min(shape[0]);
        let in_space = orthonormal(rank, pixels.len(), &mut random);
        let in_time = orthonormal(rank, shape[0], &mut random);
        let values: Vec<f64> = (0..rank).map(|number| value(number as f64 / (rank - 1).max(1) as f64)).collect();
        for (row, pixel) in pixels.iter().enumerate() {
            for frame in 0..shape[0] {
                let terms = (0..rank).map(|number| in_space[number][row] * values[number] * in_time[number][frame]);
                array[&[&[frame], &pixel[..]].concat()[..]] = terms.sum();
            }
        }
    }
    array
}

fn falling(share: f64) -> f64 {
    LEAST_VALUE.powf(share)
}

fn single(array: &ArrayD<Complex64>, order: Order, device: &Device) -> NDArray<Complex32> {
    let element = |index: &[usize]| Complex32::new(array[index].re as f32, array[index].im as f32);
    NDArray::from_fn((array.shape(), order), element).unwrap().on(device)
}

fn blocks_of(side: usize) -> LowRank {
    LowRank::new(0, &[2, 3, 4]).block(side)
}

/// Thresholds an array whose singular values are `value`, and compares it with one that is built from the lowered values.
fn check(shape: [usize; 5], side: usize, value: impl Fn(f64) -> f64, threshold: f32, devices: &[Device]) {
    let before = series(shape, side, &value);
    let expected = series(shape, side, |share| (value(share) - f64::from(threshold)).max(0.0));
    for device in devices {
        let mut array = single(&before, Order::RowMajor, device);
        Penalty::low_rank(threshold, blocks_of(side)).shrink(&mut array, 1.0, 0).unwrap();
        assert_close(&array, &expected, TOLERANCE, format!("{shape:?} in blocks of {side}, threshold {threshold}"));
    }
}

#[test]
fn blocks_of_every_shape_lose_the_threshold_from_each_singular_value() {
    let cases = [
        ([16, 1, 24, 16, 1], 8),
        ([5, 3, 20, 1, 13], 8),
        ([2, 1, 17, 9, 1], 8),
        ([1, 1, 9, 9, 1], 3),
        ([7, 2, 6, 9, 5], 4),
        ([21, 1, 7, 6, 1], 3),
        ([3, 1, 4, 3, 1], 1),
        ([6, 2, 9, 11, 1], usize::MAX),
    ];
    for (shape, side) in cases {
        for threshold in [0.0, LOW_THRESHOLD, 0.1] {
            check(shape, side, falling, threshold, &both_back_ends());
        }
    }
    check([5, 3, 20, 1, 13], 8, falling, LOW_THRESHOLD, &all_devices());
}

#[test]
fn many_frames_and_many_pixels_are_as_accurate() {
    check([100, 1, 16, 16, 1], 8, falling, LOW_THRESHOLD, &both_back_ends());
    // A GPU leaves the factorisation of this one to the host.
    check([70, 1, 9, 9, 1], usize::MAX, falling, LOW_THRESHOLD, &both_back_ends());
    // These are factorised in panels: with and without rows left over, and with more frames than pixels.
    check([6, 2, 45, 37, 1], usize::MAX, falling, LOW_THRESHOLD, &both_back_ends());
    check([6, 1, 32, 32, 1], usize::MAX, falling, LOW_THRESHOLD, &both_back_ends());
    check([600, 1, 2, 3, 1], usize::MAX, falling, LOW_THRESHOLD, &both_back_ends());
}

#[test]
fn equal_and_missing_singular_values_and_any_scale_do_no_harm() {
    let shape = [16, 1, 24, 16, 1];
    check(shape, 8, |_| 1.0, 0.5, &both_back_ends());
    // Every frame is below the threshold here, and yet the greatest singular value is above it.
    check(shape, 8, |share| if share == 0.0 { 1.0 } else { 0.8 }, 0.9, &both_back_ends());
    check(shape, 8, |share| f64::from(share < 0.1), LOW_THRESHOLD, &both_back_ends());
    check(shape, 8, |_| 0.0, 0.0, &both_back_ends());
    check(shape, 8, falling, 1.5, &both_back_ends());
    for scale in [1e-25, 1e25] {
        check(shape, 8, |share| scale * falling(share), LOW_THRESHOLD * scale as f32, &both_back_ends());
    }
}

#[test]
fn a_view_is_thresholded_where_it_lies() {
    let shape = [5, 3, 20, 1, 13];
    let before = series(shape, 8, falling);
    let lowered = series(shape, 8, |share| (falling(share) - 0.125).max(0.0));
    let mut expected = before.clone();
    let slices = larmor::ndarray::Axis(1);
    expected.index_axis_mut(slices, 1).assign(&lowered.index_axis(slices, 1));
    for device in both_back_ends() {
        let mut array = single(&before, Order::ColumnMajor, &device);
        let mut slice = array.view_mut().slice(1, 1..2).unwrap().flip(0).unwrap();
        Penalty::low_rank(0.25, blocks_of(8)).shrink(&mut slice, 0.5, 0).unwrap();
        assert_close(&array, &expected, TOLERANCE, "the middle slice");
    }
}

#[test]
fn nan_spoils_its_own_block_alone() {
    for device in both_back_ends() {
        let mut array = random_complex([4, 1, 16, 16, 1], 0).on(&device);
        array.host_mut().unwrap()[[1, 0, 9, 2, 0]] = Complex32::new(f32::NAN, 0.0);
        Penalty::low_rank(0.1, blocks_of(8)).shrink(&mut array, 1.0, 0).unwrap();
        for (index, element) in wide(&array).indexed_iter() {
            assert_eq!(element.is_nan(), index[2] >= 8 && index[3] < 8, "{index:?} on {device:?}");
        }
    }
}

/// The shifts of the two axes of space with which a penalty that does not spin takes `before` to `after`.
fn shifts_between(before: &NDArray<Complex32>, after: &ArrayD<Complex64>) -> Option<[isize; 2]> {
    for down in 0..7 {
        for across in 0..6 {
            let mut rolled = before.roll(&[2, 3], &[-down, -across]).unwrap();
            Penalty::low_rank(1.0, blocks_of(3)).shrink(&mut rolled, 1.0, 0).unwrap();
            if nrmse(&wide(&rolled.roll(&[2, 3], &[down, across]).unwrap()), after) < TOLERANCE {
                return Some([down, across]);
            }
        }
    }
    None
}

#[test]
fn spinning_shifts_the_blocks_alike_on_every_device() {
    let before = random_complex([4, 1, 7, 6, 1], 0);
    let spun = |seed, iteration, device: &Device| {
        let mut array = before.copy().unwrap().on(device);
        Penalty::spinning_low_rank(1.0, blocks_of(3), seed).shrink(&mut array, 1.0, iteration).unwrap();
        wide(&array)
    };
    let mut shifts_of_seeds = Vec::new();
    for seed in [0, 1] {
        let mut shifts = Vec::new();
        for iteration in 0..8 {
            let on_cpu = spun(seed, iteration, &Device::cpu());
            assert!(nrmse(&spun(seed, iteration, &gpu()), &on_cpu) < TOLERANCE);
            shifts.push(shifts_between(&before, &on_cpu).expect("it is a shifted thresholding"));
        }
        assert!(std::collections::BTreeSet::from_iter(&shifts).len() >= 5, "{shifts:?}");
        shifts_of_seeds.push(shifts);
    }
    assert_ne!(shifts_of_seeds[0], shifts_of_seeds[1]);
}

#[test]
fn a_solver_denoises_by_thresholding_and_knows_the_objective() {
    // There are 6 blocks, each with the singular values 3, 2 and 1. Thresholding leaves 1.5, 0.5 and 0.
    let shape = [3, 1, 24, 16, 1];
    let noisy = series(shape, 8, |share| 3.0 - 2.0 * share);
    let expected = series(shape, 8, |share| (1.5 - 2.0 * share).max(0.0));
    let data = single(&noisy, Order::RowMajor, &Device::cpu());
    let identity = Linop::identity(&shape);
    let problem = || LeastSquares::new(&identity, &data).unwrap().penalty(Penalty::low_rank(1.5, blocks_of(8)));
    // The first 20 thresholds are so high that the iterate stays at 0, which must not pass for convergence.
    assert_close(&problem().solve().unwrap(), &expected, TOLERANCE, "until convergence");
    assert_close(&problem().iterations(2).solve().unwrap(), &expected, TOLERANCE, "two iterations");

    let mut solver = problem().state().unwrap();
    for _ in 0..40 {
        solver.step().unwrap();
    }
    assert_close(&solver.iterate().unwrap(), &expected, TOLERANCE, "the iterate");
    let objective = 0.5 * norm(&(&noisy - &expected)).powi(2) + 1.5 * 6.0 * 2.0;
    assert!((solver.objective(&data).unwrap() / objective - 1.0).abs() < 1e-5);
}

#[test]
fn on_a_gpu_a_step_allocates_compiles_and_transfers_nothing() {
    let device = fresh_gpu();
    for side in [8, usize::MAX] {
        let mut array = random_complex([6, 1, 45, 37, 1], 0).on(&device);
        let penalty = Penalty::spinning_low_rank(0.1, blocks_of(side), 0);
        for iteration in 0..2 {
            penalty.shrink(&mut array, 1.0, iteration).unwrap();
        }
        let before = device.counters();
        for iteration in 2..5 {
            penalty.shrink(&mut array, 1.0, iteration).unwrap();
        }
        let spent = device.counters().since(&before);
        assert_eq!([spent.allocations, spent.compilations, spent.uploads, spent.downloads], [0; 4], "side {side}");
        assert_eq!([spent.shaders_generated, spent.bind_groups], [0; 2], "side {side}");
        assert!(spent.dispatches > 0);
    }
}

#[test]
fn wrong_axes_and_sides_are_refused() {
    let mut array = random_complex([2, 2, 2, 2, 2], 0);
    let mut shrink = |blocks| Penalty::low_rank(1.0, blocks).shrink(&mut array, 1.0, 0);
    assert_refused(shrink(blocks_of(0)), &["side of at least 1"]);
    assert_refused(shrink(LowRank::new(0, &[1, 2, 3, 4])), &["up to 3 axes of space", "not 4"]);
    assert_refused(shrink(LowRank::new(5, &[1])), &["axis 5"]);
    assert_refused(shrink(LowRank::new(1, &[1, 2])), &["axis 1", "twice"]);
}
