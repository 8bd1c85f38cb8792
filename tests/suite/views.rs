//! Slices, steps, permutations and reshapes against ndarray's, and the random views that other tests use.

use larmor::ndarray::{ArrayD, ArrayViewD, Axis, Slice};
use larmor::{Complex32, NDArray, Order};

use crate::support::*;

/// Applies the same random slices, steps and permutation to a larmor view and an ndarray view, and returns both.
///
/// It is a macro so that it takes shared and mutable views alike.
macro_rules! narrow {
    ($random:expr, $view:expr, $model:expr) => {{
        let mut view = $view;
        let mut model = $model;
        for axis in 0..model.ndim() {
            let len = model.shape()[axis];
            let start = $random.usize(..=len / 3);
            let end = len - $random.usize(..=len / 3);
            let step = [1, 1, -1, 2, -3][$random.usize(..5)];
            view = view.slice(axis, start..end).unwrap().step(axis, step).unwrap();
            model.slice_axis_inplace(Axis(axis), Slice::new(start as isize, Some(end as isize), step));
        }

        let mut axes: Vec<usize> = (0..model.ndim()).collect();
        $random.shuffle(&mut axes);
        (view.permute(&axes).unwrap(), model.permuted_axes(axes))
    }};
}

/// Returns the lengths and memory order of an array with one to four axes, and at most a few thousand elements.
pub fn random_shape(random: &mut fastrand::Rng) -> (Vec<usize>, Order) {
    let rank = random.usize(1..=4);
    let longest = [3000, 60, 15, 7][rank - 1];
    let lengths = (0..rank).map(|_| random.usize(1..=longest)).collect();
    let order = if random.bool() { Order::RowMajor } else { Order::ColumnMajor };
    (lengths, order)
}

/// Returns a view of `array` with a random slice and step along each axis, and its axes in a random sequence.
pub fn random_view<'a, T: larmor::Element>(random: &mut fastrand::Rng, array: &'a NDArray<T>) -> larmor::View<'a, T> {
    let shape_only = ArrayD::<u8>::zeros(array.shape());
    let (view, _model) = narrow!(random, array.view(), shape_only.view());
    view
}

#[test]
fn views_read_and_write_what_ndarrays_do() {
    for (seed, device) in (0..30).zip(all_devices().into_iter().cycle()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut array = random_complex(random_shape(&mut random), seed).on(&device);
        let mut expected = ArrayViewD::from(array.host().unwrap()).to_owned();

        let (view, model) = narrow!(random, array.view(), expected.view());
        assert_eq!(view.to_vec().unwrap(), model.iter().copied().collect::<Vec<_>>(), "seed {seed}");
        assert_eq!(ArrayD::try_from((-view).eval().unwrap()).unwrap(), model.mapv(|x| -x), "seed {seed}");

        let (mut view, mut model) = narrow!(random, array.view_mut(), expected.view_mut());
        view.update(|x| x + Complex32::I).unwrap();
        model.mapv_inplace(|x| x + Complex32::I);
        assert_eq!(ArrayViewD::from(array.host().unwrap()), expected, "seed {seed}");
    }
}

#[test]
fn reshape_follows_the_order_and_never_copies() {
    let a = NDArray::from_fn([2, 6], |i| (6 * i[0] + i[1]) as u32).unwrap();
    assert_eq!(a.view().reshape([3, 1, 4]).unwrap().host().unwrap()[[2, 0, 1]], 9);
    assert_eq!(a.view().step(1, 2).unwrap().reshape(6).unwrap().to_vec().unwrap(), [0, 2, 4, 6, 8, 10]);
    assert_eq!(a.view().slice(1, 1..5).unwrap().reshape([2, 2, 2]).unwrap().host().unwrap()[[1, 1, 0]], 9);
    let transposed = a.view().permute(&[1, 0]).unwrap();
    assert_eq!(transposed.clone().reshape(([4, 3], Order::ColumnMajor)).unwrap().host().unwrap()[[1, 2]], 9);
    assert_refused(transposed.reshape(12), &["without a copy"]);
    assert_refused(a.view().reshape([5]), &["[2, 6]", "[5]"]);
}

#[test]
fn axes_are_added_dropped_and_broadcast() {
    let a = NDArray::from_vec([2, 1], vec![1, 2]).unwrap();
    assert_eq!(a.view().broadcast(&[2, 2, 2]).unwrap().to_vec().unwrap(), [1, 1, 2, 2, 1, 1, 2, 2]);
    assert_eq!(a.view().insert_axis(0).unwrap().shape(), [1, 2, 1]);
    assert_eq!(a.view().index_axis(0, 1).unwrap().squeeze().item().unwrap(), 2);
    assert_eq!(a.view().slice(0, 2..).unwrap().flip(0).unwrap().shape(), [0, 1]);
}

#[test]
fn bad_views_name_the_axis_and_the_index() {
    let a = NDArray::<f32>::zeros([2, 3]).unwrap();
    assert_refused(a.view().slice(1, 1..=3), &["index 4", "axis 1", "length 3"]);
    assert_refused(a.view().slice(2, ..), &["no axis 2"]);
    assert_refused(a.view().step(0, 0), &["step"]);
    assert_refused(a.view().index_axis(0, 2), &["index 2"]);
    assert_refused(a.view().permute(&[1]), &["every axis"]);
    assert_refused(a.view().permute(&[1, 1]), &["twice"]);
    assert_refused(a.view().broadcast(&[3, 3]), &["[2, 3]", "[3, 3]"]);
}
