//! Joining, rolling, padding, gathering and scattering, against ndarray and plain loops.

use larmor::ndarray::{self, ArrayD, Axis, Dimension, IxDyn};
use larmor::ops::{Pack, concatenate, stack};
use larmor::{Complex32, Complex64, NDArray, Order};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// Moves the elements of `array` along each axis by its shift, wrapping around.
fn rolled(mut array: ArrayD<Complex64>, shifts: &[isize]) -> ArrayD<Complex64> {
    for (axis, shift) in shifts.iter().enumerate() {
        let len = array.shape()[axis] as isize;
        let sources: Vec<usize> = (0..len).map(|i| (i - shift).rem_euclid(len) as usize).collect();
        array = array.select(Axis(axis), &sources);
    }
    array
}

/// Returns an array of `shape` with the same centre as `array`, and zeros where `array` does not reach.
fn padded_or_cropped(array: &ArrayD<Complex64>, shape: &[usize]) -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(shape, |index: IxDyn| {
        let mut source = Vec::new();
        for axis in 0..index.ndim() {
            match (index[axis] + array.shape()[axis] / 2).checked_sub(shape[axis] / 2) {
                Some(place) if place < array.shape()[axis] => source.push(place),
                _ => return Complex64::ZERO,
            }
        }
        array[&source[..]]
    })
}

#[test]
fn each_rearrangement_of_random_views() {
    for (seed, device) in seeded_devices(100, 8) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let other = random_complex((view.shape(), Order::ColumnMajor), seed + 1);
        let axis = random.usize(..view.rank());
        let wide_view = wide(&view);
        let wide_other = wide(&other);
        let check = |actual: NDArray<Complex32>, expected, name| {
            assert_close(&actual, &expected, 0.0, format!("{name}, seed {seed}"));
        };

        let both = [&*view, &*other];
        let wide_both = [wide_view.view(), wide_other.view()];
        check(concatenate(&both, axis).unwrap(), ndarray::concatenate(Axis(axis), &wide_both).unwrap(), "concatenate");
        check(stack(&both, axis + 1).unwrap(), ndarray::stack(Axis(axis + 1), &wide_both).unwrap(), "stack");

        let all_axes: Vec<usize> = (0..view.rank()).collect();
        let shifts: Vec<isize> = (0..view.rank()).map(|_| random.isize(-40..40)).collect();
        check(view.roll(&all_axes, &shifts).unwrap(), rolled(wide_view.clone(), &shifts), "roll");

        let shape: Vec<usize> = view.shape().iter().map(|&len| random.usize(1..=len + 3)).collect();
        check(view.pad_or_crop(&shape).unwrap(), padded_or_cropped(&wide_view, &shape), "pad or crop");

        // The indices are stored backwards, so that they too are a view with a stride.
        let len = view.shape()[axis];
        let picks: Vec<usize> = (0..len).map(|_| random.usize(..len)).collect();
        let backwards = NDArray::from_fn(len, |i| picks[len - 1 - i[0]] as u32).unwrap();
        let indices = backwards.view().flip(0).unwrap();
        check(view.gather(axis, &indices).unwrap(), wide_view.select(Axis(axis), &picks), "gather");

        // Where an index is repeated, the last value stays.
        let mut expected = wide_other.clone();
        for (from, &to) in picks.iter().enumerate() {
            expected.index_axis_mut(Axis(axis), to).assign(&wide_view.index_axis(Axis(axis), from));
        }
        let mut target = other.copy().unwrap();
        target.scatter(axis, &indices, &view).unwrap();
        check(target, expected, "scatter");
    }
}

#[test]
fn shifts_are_numpys_at_odd_lengths() {
    let a = NDArray::from_vec(5, vec![0, 1, 2, 3, 4]).unwrap();
    assert_eq!(a.fftshift(&[0]).unwrap().to_vec().unwrap(), [3, 4, 0, 1, 2]);
    assert_eq!(a.ifftshift(&[0]).unwrap().to_vec().unwrap(), [2, 3, 4, 0, 1]);
}

#[test]
fn index_arrays_have_any_shape_and_are_checked_wherever_they_are() {
    for device in both_back_ends() {
        let mut a = NDArray::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6]).unwrap().on(&device);
        let indices = NDArray::from_vec(([2, 2], Order::ColumnMajor), vec![2u32, 0, 0, 1]).unwrap().on(&device);
        let picked = a.gather(1, &indices).unwrap();
        assert_eq!(picked.shape(), [2, 2, 2]);
        assert_eq!(picked.to_vec().unwrap(), [3, 1, 1, 2, 6, 4, 4, 5]);

        a.scatter(1, &indices, &NDArray::from_vec([2, 2], vec![7, 8, 9, 10]).unwrap()).unwrap();
        assert_eq!(a.to_vec().unwrap(), [9, 10, 7, 9, 10, 7]);

        let too_large = (&indices + 1).eval().unwrap();
        assert_refused(a.gather(1, &too_large), &["index 3", "axis 1", "length 3"]);
        assert_refused(a.scatter(0, &indices, &NDArray::full([], 0).unwrap()), &["index 2", "length 2"]);
        assert_eq!(a.to_vec().unwrap(), [9, 10, 7, 9, 10, 7]);
    }
}

#[test]
fn mismatches_are_named() {
    let a = random_real([2, 3], 1);
    let b = random_real([3, 3], 2);
    assert_refused(concatenate(&[&a, &b], 1), &["[2, 3]", "[3, 3]"]);
    assert_refused(stack(&[&a, &b], 0), &["[2, 3]", "[3, 3]"]);
    assert_refused(stack(&[&a][..0], 0), &["no arrays"]);
    assert_refused(a.roll(&[0, 1], &[1]), &["differ in number"]);
    assert_refused(a.pad_or_crop(&[4]), &["[2, 3]", "[4]"]);
}

#[test]
fn a_collection_of_images_is_one_transfer_whatever_their_sizes() {
    let gpu = fresh_gpu();
    let images: Vec<_> = (0..6).map(|seed| random_real([4, 5], seed)).collect();
    let series = stack(&images, 0).unwrap().reshape([2, 3, 4, 5]).unwrap().on(&gpu);
    let last_image = series.view().index_axis(0, 1).unwrap().index_axis(0, 2).unwrap();
    assert_close(&(last_image + 0.0).eval().unwrap(), &wide(&images[5]), 0.0, "frame 1, coil 2");
    assert_eq!(gpu.counters().uploads, 1);

    let odd_one = random_real(([3, 7, 2], Order::ColumnMajor), 9);
    let pack = Pack::new(&[&images[0], &odd_one]).unwrap().on(&gpu);
    for (index, original) in [&images[0], &odd_one].into_iter().enumerate() {
        assert_close(&(pack.get(index).unwrap() + 0.0).eval().unwrap(), &wide(original), 0.0, index);
    }
    assert_eq!(gpu.counters().uploads, 2);
    assert_refused(pack.get(2), &["index 2"]);
}

#[test]
fn indices_on_a_gpu_are_read_back_once_after_each_write() {
    let gpu = fresh_gpu();
    let a = random_real(4, 1).on(&gpu);
    let mut indices = NDArray::<u32>::zeros(9).unwrap().on(&gpu);
    indices.assign(3).unwrap();
    for _ in 0..5 {
        a.gather(0, &indices).unwrap();
    }
    assert_eq!(gpu.counters().downloads, 1);

    indices.update(|x| x + 1).unwrap();
    assert_refused(a.gather(0, &indices), &["index 4"]);
}
