//! Masks, repeats and `take_along_axis` against plain loops, and which indices a GPU uses without a read-back.

use larmor::ndarray::{ArrayD, ArrayViewD, Axis, Dimension, IxDyn};
use larmor::{ArrayRef, Device, NDArray, Order, ops};

use crate::support::*;
use crate::views::{random_shape, random_view};

fn model(array: &ArrayRef<f32>) -> ArrayD<f32> {
    ArrayViewD::from(array.host().unwrap()).to_owned()
}

fn indices(values: &[u32]) -> NDArray<u32> {
    NDArray::from_vec(values.len(), values.to_vec()).unwrap()
}

#[test]
fn masks_over_the_leading_axes_of_random_views() {
    for (seed, device) in seeded_devices(150, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_real(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let (leading, others) = view.shape().split_at(random.usize(1..=view.rank()));
        let mask = NDArray::from_fn((leading, Order::ColumnMajor), |_| random.u32(..3) * 7).unwrap().on(&device);
        let flags = ArrayViewD::from(mask.host().unwrap());
        let selected: Vec<IxDyn> =
            flags.indexed_iter().filter(|(_, flag)| **flag != 0).map(|(index, _)| index).collect();

        for (axis, found) in mask.nonzero().unwrap().iter().enumerate() {
            let expected: Vec<u32> = selected.iter().map(|index| index[axis] as u32).collect();
            assert_eq!(found.to_vec().unwrap(), expected, "seed {seed}");
        }

        let is_selected = |index: &IxDyn| flags[&index.slice()[..leading.len()]] != 0;
        let mut expected = model(&view);
        let picked: Vec<f32> =
            expected.indexed_iter().filter(|(index, _)| is_selected(index)).map(|(_, x)| *x).collect();
        let actual = view.gather_where(&mask).unwrap();
        assert_eq!(actual.shape(), [&[selected.len()], others].concat(), "seed {seed}");
        assert_eq!(actual.to_vec().unwrap(), picked, "seed {seed}");

        let values = random_real(actual.shape(), seed + 1);
        let places = expected.indexed_iter_mut().filter(|(index, _)| is_selected(index));
        for ((_, element), value) in places.zip(values.to_vec().unwrap()) {
            *element = value;
        }
        let mut target = view.view().flip(0).unwrap().copy().unwrap();
        let mut target = target.view_mut().flip(0).unwrap();
        target.scatter_where(&mask, &values).unwrap();
        assert_eq!(model(&target), expected, "seed {seed}");
    }
}

#[test]
fn a_long_mask_is_listed_in_order() {
    for device in both_back_ends() {
        let array = random_real(100_000, 1).on(&device);
        let expected: Vec<f32> = array.to_vec().unwrap().into_iter().filter(|&x| x > 0.3).collect();
        assert!(array.gather_where(array.greater(0.3)).unwrap().to_vec().unwrap() == expected);
    }
}

#[test]
fn masks_at_their_edges() {
    for device in both_back_ends() {
        let special = NDArray::from_vec(4, vec![-0.0, f32::NAN, 0.0, f32::INFINITY]).unwrap().on(&device);
        assert_eq!(special.flat_nonzero().unwrap().to_vec().unwrap(), [1, 3]);
        assert_eq!(NDArray::<f32>::zeros([2, 0]).unwrap().on(&device).nonzero().unwrap()[1].shape(), [0]);
        assert_refused(NDArray::full([], 1).unwrap().nonzero(), &["no axis 0"]);

        let mut a = NDArray::from_vec([3, 2], vec![1, 2, 3, 4, 5, 6]).unwrap().on(&device);
        assert_eq!(a.gather_where(indices(&[0, 0, 0])).unwrap().shape(), [0, 2]);
        assert_eq!(a.gather_where(1).unwrap().shape(), [1, 3, 2]);
        assert_eq!(a.gather_where(0).unwrap().shape(), [0, 3, 2]);

        let mask = indices(&[1, 0, 1]);
        a.scatter_where(&mask, &NDArray::from_vec(2, vec![7, 8]).unwrap()).unwrap();
        assert_eq!(a.to_vec().unwrap(), [7, 8, 3, 4, 7, 8]);
        a.scatter_where(&mask, &NDArray::from_vec([2, 1], vec![0, 9]).unwrap()).unwrap();
        a.scatter_where(&indices(&[0, 1, 0]), &NDArray::from_vec([1, 1], vec![5]).unwrap()).unwrap();
        a.scatter_where(&indices(&[0, 0, 0]), &NDArray::zeros([0, 2]).unwrap()).unwrap();

        assert_refused(a.gather_where(indices(&[1, 0])), &["mask", "[2]", "[3, 2]"]);
        assert_refused(a.scatter_where(&mask, &NDArray::zeros([3, 2]).unwrap()), &["[3, 2]", "[2, 2]"]);
        assert_refused(
            a.scatter_where(&NDArray::full([3, 2], 1).unwrap(), &NDArray::zeros(2).unwrap()),
            &["[2]", "[6]"],
        );
        assert_eq!(a.to_vec().unwrap(), [0, 0, 5, 5, 9, 9]);
    }
}

#[test]
fn repeating_and_taking_along_an_axis_of_random_views() {
    for (seed, device) in seeded_devices(150, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_real(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let expected = model(&view);
        let axis = random.usize(..view.rank());
        let len = view.shape()[axis];

        let count = random.usize(..4);
        let sources: Vec<usize> = (0..len * count).map(|place| place / count).collect();
        assert_eq!(model(&view.repeat(axis, count).unwrap()), expected.select(Axis(axis), &sources), "seed {seed}");

        let counts: Vec<u32> = (0..len).map(|_| random.u32(..4)).collect();
        let sources: Vec<usize> = (0..len).flat_map(|index| vec![index; counts[index] as usize]).collect();
        let repeated = view.repeat_each(axis, &indices(&counts)).unwrap();
        assert_eq!(model(&repeated), expected.select(Axis(axis), &sources), "seed {seed}");

        // Along some of the other axes, the indices are broadcast.
        let mut shape = view.shape().to_vec();
        shape[axis] = random.usize(1..5);
        let own_shape: Vec<usize> = shape.iter().map(|&len| if random.u8(..4) == 0 { 1 } else { len }).collect();
        shape[axis] = own_shape[axis];
        let picks = NDArray::from_fn((own_shape, Order::ColumnMajor), |_| random.u32(..len as u32)).unwrap();
        let all_picks = ArrayViewD::from(picks.host().unwrap());
        let all_picks = all_picks.broadcast(&shape[..]).unwrap();
        let taken = ArrayD::from_shape_fn(&shape[..], |mut index: IxDyn| {
            index[axis] = all_picks[&index] as usize;
            expected[&index]
        });
        assert_eq!(model(&view.take_along_axis(axis, &picks).unwrap()), taken, "seed {seed}");
    }
}

#[test]
fn repeating_and_taking_at_their_edges() {
    for device in both_back_ends() {
        let a = NDArray::from_vec([1, 3], vec![7, 8, 9]).unwrap().on(&device);
        assert_eq!(a.repeat_each(1, &indices(&[2])).unwrap().to_vec().unwrap(), [7, 7, 8, 8, 9, 9]);
        assert_eq!(a.repeat_each(1, &indices(&[0, 0, 0])).unwrap().shape(), [1, 0]);
        assert_refused(a.repeat_each(1, &indices(&[1, 1])), &["[2]", "[3]"]);
        assert_refused(a.repeat_each(1, &indices(&[1 << 31, 1 << 31, 5])), &["sum of the counts"]);
        assert_refused(a.repeat(1, usize::MAX), &["repeated"]);
        assert_refused(a.repeat(2, 1), &["no axis 2"]);

        let picks = NDArray::from_vec([2, 1], vec![2, 0]).unwrap();
        assert_eq!(a.take_along_axis(1, &picks).unwrap().to_vec().unwrap(), [9, 7]);
        assert_refused(a.take_along_axis(0, &picks), &["index 2", "axis 0", "length 1"]);
        assert_refused(a.take_along_axis(1, &indices(&[0])), &["[1, 3]", "[1]"]);
    }
}

/// Runs `work`, and returns how often it read from the `gpu`.
fn downloads<R>(gpu: &Device, work: impl FnOnce() -> larmor::Result<R>) -> u64 {
    let before = gpu.counters().downloads;
    work().unwrap();
    gpu.counters().downloads - before
}

#[test]
fn a_gpu_reads_back_only_lengths_and_indices_of_unknown_origin() {
    let gpu = fresh_gpu();
    let mut a = random_real([100, 5], 1).on(&gpu);
    let mut labels = a.argmin(1).eval().unwrap();
    let loop_of_labels = || {
        for _ in 0..3 {
            labels.assign(a.argmax(1))?;
            a.gather(1, &labels)?;
            a.take_along_axis(1, &labels.view().insert_axis(1)?)?;
            a.gather(1, &labels.gather(0, &labels.copy()?)?)?;
            a.view().reshape(500)?.gather(0, &(ops::index(100, 0) * 5 + &labels).eval()?)?;
            labels.bincount(5)?;
        }
        Ok(())
    };
    assert_eq!(downloads(&gpu, loop_of_labels), 0);

    let unknown = (a.abs() * 4.9).cast::<u32>().eval().unwrap();
    assert_eq!(downloads(&gpu, || a.gather(1, &unknown.minimum(4).eval()?)), 0);
    assert_eq!(downloads(&gpu, || a.gather(1, &(&unknown % 5).eval()?)), 0);
    assert_eq!(downloads(&gpu, || a.gather(1, &unknown)), 1);
    assert_eq!(downloads(&gpu, || a.gather(1, &unknown.view().index_axis(0, 2)?)), 0);

    let mask = a.greater(0.0).eval().unwrap();
    let bytes = gpu.counters().bytes_downloaded;
    assert_eq!(downloads(&gpu, || a.gather_where(&mask)), 1);
    assert_eq!(downloads(&gpu, || a.repeat_each(0, &labels)), 1);
    assert_eq!(
        downloads(&gpu, || mask.nonzero().and_then(|found| a.gather(0, &found[0]).and(a.gather(1, &found[1])))),
        1
    );
    assert_eq!(downloads(&gpu, || a.scatter_where(&mask, 0.0)), 0);
    assert_eq!(gpu.counters().bytes_downloaded - bytes, 3 * 4);
}

#[test]
fn a_known_bound_never_hides_a_bad_index() {
    for device in both_back_ends() {
        let a = NDArray::from_vec([2, 3], vec![0.0f32, 1.0, 2.0, 2.0, 1.0, 0.0]).unwrap().on(&device);
        let labels = || a.argmax(1).eval().unwrap();
        assert_refused(a.gather(0, &labels()), &["index 2", "length 2"]);
        assert_refused(a.gather(1, &(&labels() + 1).eval().unwrap()), &["index 3"]);
        assert_refused(a.gather(1, &((&labels() + 1) % 4).eval().unwrap()), &["index 3"]);
        assert_refused(a.gather(1, &(&labels() - 1).eval().unwrap()), &["index 4294967295"]);
        assert_refused(a.gather(1, &(&labels() * (1 << 31) + 7).eval().unwrap()), &["index 7"]);

        // A bound for a part says nothing of the rest, and any write ends it.
        let mut partly = indices(&[9, 9]).on(&device);
        partly.view_mut().slice(0, ..1).unwrap().assign(a.argmax(..)).unwrap();
        assert_refused(a.view().reshape(6).unwrap().gather(0, &partly), &["index 9"]);
        let mut changed = labels();
        changed.host_mut().unwrap()[[1]] = 8;
        assert_refused(a.gather(1, &changed), &["index 8"]);
        let mut changed = labels();
        changed.scatter_add(0, &indices(&[0]), &indices(&[4])).unwrap();
        assert_refused(a.gather(1, &changed), &["index 6"]);
    }
}
