//! Subscripts, moved axes, reshapes that copy, tiles and differences, against plain loops over indices.

use larmor::layout::Subscript;
use larmor::ndarray::{ArrayD, Axis, Slice, concatenate};
use larmor::ops::{self, Diff};
use larmor::{NDArray, Order, s};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// The indices that Python's `start:stop:step` takes of a list of `len`, by walking from the start.
fn python_range(start: Option<isize>, stop: Option<isize>, step: isize, len: isize) -> Vec<i32> {
    let (lowest, highest) = if step > 0 { (0, len) } else { (-1, len - 1) };
    let place = |end: isize| (if end < 0 { end + len } else { end }).clamp(lowest, highest);
    let mut index = start.map_or(if step > 0 { lowest } else { highest }, place);
    let stop = stop.map_or(if step > 0 { highest } else { lowest }, place);

    let mut indices = Vec::new();
    while (stop - index) * step > 0 {
        indices.push(index as i32);
        index += step;
    }
    indices
}

#[test]
fn every_range_of_a_short_axis_is_pythons() {
    let ends: Vec<Option<isize>> = (-7..=7).chain([isize::MIN, isize::MAX]).map(Some).chain([None]).collect();
    for len in [0, 1, 5] {
        let array = ops::arange(0, len, 1).eval().unwrap();
        for &start in &ends {
            for &stop in &ends {
                for step in [-6, -2, -1, 1, 2, 3] {
                    let taken = array.at([Subscript::Range { start, stop, step }]).unwrap().to_vec().unwrap();
                    assert_eq!(
                        taken,
                        python_range(start, stop, step, len as isize),
                        "{start:?}:{stop:?}:{step} of {len}"
                    );
                }
            }
        }
    }
}

#[test]
fn subscripts_read_and_write_as_in_numpy() {
    for device in both_back_ends() {
        let mut a = NDArray::from_fn([3, 4, 5], |i| (100 * i[0] + 10 * i[1] + i[2]) as i32).unwrap().on(&device);
        let taken = |subscripts: &[Subscript]| a.at(subscripts).unwrap().copy().unwrap().to_vec().unwrap();
        let row: usize = 2;
        assert_eq!(taken(&s![-1, row, 3..0;-2]), [223, 221]);
        assert_eq!(taken(&s![..., -2, 0]), [20, 120, 220]);
        assert_eq!(taken(&s![1, ..., 1..-1, 4,]), [114, 124]);
        assert_eq!(taken(&s![0, 0, 1..=-1;3]), [1, 4]);
        assert_eq!(taken(&s![0, 0, 2..=0;-1]), [2, 1, 0]);
        assert_eq!(taken(&s![0, 0, ..=row]), [0, 1, 2]);
        assert_eq!(taken(&s![0, 0, row..usize::MAX]), [2, 3, 4]);
        assert_eq!(a.at(s![NewAxis, 1, ..., NewAxis]).unwrap().shape(), [1, 4, 5, 1]);
        assert_eq!(a.at(s![]).unwrap().shape(), [3, 4, 5]);

        let corner = a.view().flip(0).unwrap().at(s![0, 0]).unwrap();
        assert_eq!(corner.get(1).unwrap(), 201);
        a.at_mut(s![1.., ..;-3, -1]).unwrap().assign(ops::arange(-2, 0, 1)).unwrap();
        assert_eq!(a.at(s![..., -1]).unwrap().to_vec().unwrap(), [4, 14, 24, 34, -1, 114, 124, -2, -1, 214, 224, -2]);
    }

    let a = NDArray::<f32>::zeros([2, 3]).unwrap();
    assert_refused(a.at(s![0, NewAxis, NewAxis, -4]), &["index -4", "axis 1", "length 3"]);
    assert_refused(a.at(s![2]), &["index 2", "axis 0"]);
    assert_refused(a.at(s![0, ..;0]), &["step", "axis 1"]);
    assert_refused(a.at(s![0, 0, 0]), &["too many", "[2, 3]"]);
    assert_refused(a.at(s![..., 0, ...]), &["only one"]);
}

#[test]
fn axes_are_moved_dropped_and_taken_apart() {
    let a = NDArray::from_fn([2, 3, 1, 4], |i| (100 * i[0] + 10 * i[1] + i[3]) as u32).unwrap();
    assert_eq!(a.view().moveaxis(0, 3).unwrap().get([2, 0, 3, 1]).unwrap(), 123);
    assert_eq!(a.view().moveaxis([0, 3], [2, 0]).unwrap().shape(), [4, 3, 2, 1]);
    assert_eq!(a.view().insert_axis(0).unwrap().squeeze_axes(3).unwrap().shape(), [1, 2, 3, 4]);
    assert_refused(a.view().moveaxis([0, 1], [2, 2]), &["twice"]);
    assert_refused(a.view().moveaxis([0, 1], 2), &["differ in number"]);
    assert_refused(a.view().squeeze_axes([2, 1]), &["axis 1", "length 1"]);

    let parts = a.unstack(1).unwrap();
    assert_eq!(parts[2].get([1, 0, 3]).unwrap(), 123);
    assert_eq!(ops::stack(&parts, 1).unwrap().to_vec().unwrap(), a.to_vec().unwrap());
    assert_refused(a.unstack(4), &["no axis 4"]);

    let column = NDArray::from_vec([2, 1], vec![7, 8]).unwrap();
    let both = ops::broadcast_arrays(&[&a, &column]).unwrap();
    assert_eq!((both[0].shape(), both[1].shape()), (&[2, 3, 2, 4][..], &[2, 3, 2, 4][..]));
    assert_eq!((both[0].get([1, 2, 1, 3]).unwrap(), both[1].get([1, 2, 1, 3]).unwrap()), (123, 8));
    assert_refused(ops::broadcast_arrays(&[&a, &column.flatten().unwrap()]), &["broadcasting"]);
}

#[test]
fn reshapes_tiles_and_differences_of_random_views() {
    for (seed, device) in seeded_devices(100, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_real(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let values = wide(&view);

        assert_eq!(view.flatten().unwrap().to_vec().unwrap(), view.to_vec().unwrap(), "seed {seed}");
        let by_columns: Vec<f32> = view.host().unwrap().iter_in(Order::ColumnMajor).collect();
        assert_eq!(view.reshaped(([1, view.len()], Order::ColumnMajor)).unwrap().to_vec().unwrap(), by_columns);

        let repetitions: Vec<usize> = (0..random.usize(..4)).map(|_| random.usize(1..3)).collect();
        let mut expected = values.clone();
        while expected.ndim() < repetitions.len() {
            expected.insert_axis_inplace(Axis(0));
        }
        for (axis, &count) in (0..expected.ndim()).rev().zip(repetitions.iter().rev()) {
            expected = concatenate(Axis(axis), &vec![expected.view(); count]).unwrap();
        }
        assert_close(&view.tile(repetitions).unwrap(), &expected, 0.0, seed);

        let axis = random.usize(..view.rank());
        let order = random.usize(..4);
        let before = view.view().slice(axis, ..1).unwrap();
        let after = NDArray::full([], 0.5).unwrap();
        let halves = ArrayD::from_elem(wide(&before).raw_dim(), 0.5.into());
        let mut expected = concatenate(Axis(axis), &[wide(&before).view(), values.view(), halves.view()]).unwrap();
        for _ in 0..order {
            let part = |slice: Slice| expected.slice_axis(Axis(axis), slice);
            expected = &part((1..).into()) - &part((..-1).into());
        }
        let differences = Diff::along(axis).order(order).prepend(&before).append(&after).apply(&view).unwrap();
        assert_close(&differences, &expected, 1e-6, seed);
        assert_eq!(differences.device(), Some(device));
    }
}

#[test]
fn reshapes_tiles_and_differences_at_their_edges() {
    let a = NDArray::from_vec([2, 3], vec![1u8, 4, 2, 9, 9, 0]).unwrap();
    // A view has the array's own strides, which no copy would.
    assert_eq!(a.at(s![..;-1, ..;-1]).unwrap().flatten().unwrap().strides(), [-1]);
    assert_refused(a.reshaped([4, 2]), &["[2, 3]", "[4, 2]"]);

    assert_eq!(a.tile([2, 0, 2]).unwrap().shape(), [2, 0, 6]);
    assert_eq!(a.at(s![0, 1]).unwrap().tile(3).unwrap().to_vec().unwrap(), [4; 3]);
    assert_refused(a.tile(usize::MAX), &["does not fit"]);

    assert_eq!(a.diff(1).unwrap().to_vec().unwrap(), [3, 254, 0, 247]);
    assert_eq!(Diff::along(0).order(usize::MAX).apply(&a).unwrap().shape(), [0, 3]);
    assert_eq!(a.at(s![..0]).unwrap().diff(0).unwrap().shape(), [0, 3]);
    assert_refused(a.diff(2), &["no axis 2"]);
    assert_refused(Diff::along(0).append(&a.at(s![.., 1..]).unwrap()).apply(&a), &["[2, 3]", "[2, 2]"]);
}
