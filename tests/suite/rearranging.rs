use larmor::ndarray::{self, ArrayD, Axis, Dimension, IxDyn};
use larmor::ops::{Pack, concatenate, stack};
use larmor::{Complex64, NDArray, Order};

use crate::support::*;
use crate::views::{random_shape, random_view};

#[test]
fn each_rearrangement_of_random_views() {
    for (seed, device) in seeded_devices(100, 8) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let (other, axis) = (random_complex((view.shape(), Order::ColumnMajor), seed + 1), random.usize(..view.rank()));
        let (model, other_model, len) = (wide(&view), wide(&other), view.shape()[axis]);
        let check = |actual: larmor::Result<NDArray<_>>, expected, name| {
            assert_close::<larmor::Complex32>(&actual.unwrap(), &expected, 0.0, format!("{name}, seed {seed}"));
        };
        let both = [model.view(), other_model.view()];
        check(concatenate(&[&*view, &*other], axis), ndarray::concatenate(Axis(axis), &both).unwrap(), "concatenate");
        check(stack(&[&*view, &*other], axis + 1), ndarray::stack(Axis(axis + 1), &both).unwrap(), "stack");

        let shifts: Vec<isize> = (0..view.rank()).map(|_| random.isize(-40..40)).collect();
        let rolled = shifts.iter().enumerate().fold(model.clone(), |rolled, (axis, shift)| {
            let len = rolled.shape()[axis] as isize;
            rolled.select(Axis(axis), &(0..len).map(|i| (i - shift).rem_euclid(len) as usize).collect::<Vec<_>>())
        });
        check(view.roll(&Vec::from_iter(0..view.rank()), &shifts), rolled, "roll");

        let shape: Vec<usize> = view.shape().iter().map(|&len| random.usize(1..=len + 3)).collect();
        let padded = ArrayD::from_shape_fn(shape.clone(), |i: IxDyn| {
            let from: Option<Vec<usize>> =
                (0..i.ndim()).map(|a| (i[a] + model.shape()[a] / 2).checked_sub(shape[a] / 2)).collect();
            from.and_then(|from| model.get(&from[..]).copied()).unwrap_or(Complex64::ZERO)
        });
        check(view.pad_or_crop(&shape), padded, "pad or crop");

        let picks: Vec<usize> = (0..len).map(|_| random.usize(..len)).collect();
        let indices = NDArray::from_fn(len, |i| picks[len - 1 - i[0]] as u32).unwrap();
        let indices = indices.view().flip(0).unwrap();
        check(view.gather(axis, &indices), model.select(Axis(axis), &picks), "gather");
        let (mut target, mut expected) = (other.copy().unwrap(), other_model.clone());
        picks.iter().enumerate().for_each(|(from, &to)| {
            expected.index_axis_mut(Axis(axis), to).assign(&model.index_axis(Axis(axis), from))
        });
        check(target.scatter(axis, &indices, &view).map(|()| target), expected, "scatter");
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
        assert_eq!((picked.shape(), picked.to_vec().unwrap()), (&[2, 2, 2][..], vec![3, 1, 1, 2, 6, 4, 4, 5]));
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
    let (a, b) = (random_real([2, 3], 1), random_real([3, 3], 2));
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
    let one = series.view().index_axis(0, 1).unwrap().index_axis(0, 2).unwrap();
    assert_close(&(one + 0.0).eval().unwrap(), &wide(&images[5]), 0.0, "frame 1, coil 2");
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
    let (a, mut indices) = (random_real(4, 1).on(&gpu), NDArray::<u32>::zeros(9).unwrap().on(&gpu));
    indices.assign(3).unwrap();
    (0..5).for_each(|_| drop(a.gather(0, &indices).unwrap()));
    assert_eq!(gpu.counters().downloads, 1);
    indices.update(|x| x + 1).unwrap();
    assert_refused(a.gather(0, &indices), &["index 4"]);
}
