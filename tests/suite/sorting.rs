//! Sorts, the first few of a sort, and binary search, against the standard library's stable sort.

use std::cmp::Ordering;

use larmor::ops::{Side, Sort};
use larmor::{ArrayRef, Device, NDArray, Order, Ordered};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// NaNs of both signs and with several payloads, both zeros, the infinities, and the least and greatest magnitudes.
const SPECIAL_BITS: [u32; 10] =
    [0x7fc0_0000, 0xffc0_0001, 0x7fff_ffff, 0, 0x8000_0000, 0x7f80_0000, 0xff80_0000, 1, 0x8000_0001, 0x7f7f_ffff];

/// A number that is special, often repeated, or neither.
pub fn awkward_real(random: &mut fastrand::Rng) -> f32 {
    match random.u8(..8) {
        0 => f32::from_bits(random.choice(SPECIAL_BITS).unwrap()),
        1..4 => f32::from(random.i8(-5..5)),
        _ => 200.0 * random.f32() - 100.0,
    }
}

/// The order of a sort, in which NaN is last in both directions.
pub fn compare<T: PartialOrd>(a: &T, b: &T, is_descending: bool) -> Ordering {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    match a.partial_cmp(b) {
        Some(ordering) if is_descending => ordering.reverse(),
        Some(ordering) => ordering,
        None => is_nan(a).cmp(&is_nan(b)),
    }
}

/// The elements, line after line along `axis`.
fn by_line<T: Ordered>(array: &ArrayRef<T>, axis: usize) -> Vec<T> {
    let mut axes: Vec<usize> = (0..array.rank()).filter(|&other| other != axis).collect();
    axes.push(axis);
    array.view().permute(&axes).unwrap().to_vec().unwrap()
}

/// Checks the values, bit for bit, and the indices of the first `kept` elements. `calls` has a bit for each of the three ways to ask.
fn check_sort<T: Ordered>(array: &ArrayRef<T>, axis: usize, is_descending: bool, kept: usize, calls: u8) {
    let mut values = Vec::new();
    let mut indices: Vec<u32> = Vec::new();
    for line in by_line(array, axis).chunks(array.shape()[axis]) {
        let mut order: Vec<u32> = (0..line.len() as u32).collect();
        order.sort_by(|&i, &j| compare(&line[i as usize], &line[j as usize], is_descending));
        values.extend(order[..kept].iter().map(|&i| line[i as usize]));
        indices.extend(&order[..kept]);
    }

    let sort = if is_descending { Sort::descending(axis) } else { Sort::ascending(axis) }.first(kept);
    let case = format!("{sort:?} of {} {:?} by {:?} on {:?}", T::DTYPE, array.shape(), array.strides(), array.device());
    let mut shape = array.shape().to_vec();
    shape[axis] = kept;
    let check_values = |found: NDArray<T>| {
        assert_eq!((found.shape(), found.device()), (&shape[..], array.device()), "{case}");
        assert!(
            bytemuck::cast_slice::<T, u8>(&by_line(&found, axis)) == bytemuck::cast_slice::<T, u8>(&values),
            "{case}"
        );
    };
    let check_indices = |found: NDArray<u32>| {
        assert_eq!((found.shape(), found.device()), (&shape[..], array.device()), "{case}");
        assert!(by_line(&found, axis) == indices, "{case}");
    };

    if calls & VALUES != 0 {
        check_values(sort.values(array).unwrap());
    }
    if calls & INDICES != 0 {
        check_indices(sort.indices(array).unwrap());
    }
    if calls & BOTH != 0 {
        let (found_values, found_indices) = sort.values_and_indices(array).unwrap();
        check_values(found_values);
        check_indices(found_indices);
    }
}

const VALUES: u8 = 1;
const INDICES: u8 = 2;
const BOTH: u8 = 4;
const EVERY_CALL: u8 = VALUES | INDICES | BOTH;

/// Checks a random sort of a random array or view of what `element` draws.
fn check_random_sort<T: Ordered>(seed: u64, device: &Device, calls: u8, element: fn(&mut fastrand::Rng) -> T) {
    let mut random = fastrand::Rng::with_seed(seed);
    let array = NDArray::from_fn(random_shape(&mut random), |_| element(&mut random)).unwrap().on(device);
    let view = if random.bool() { random_view(&mut random, &array) } else { array.view() };
    let axis = random.usize(..view.rank());
    let len = view.shape()[axis];
    let kept = if random.bool() { len } else { random.usize(..=len) };
    check_sort(&view, axis, random.bool(), kept, calls);
}

#[test]
fn sorts_of_any_view_are_stable_and_keep_every_bit() {
    for (seed, device) in seeded_devices(150, 12) {
        let calls = if device.adapter().is_some() { BOTH } else { EVERY_CALL };
        check_random_sort(seed, &device, calls, awkward_real);
    }
}

#[test]
fn integers_and_doubles_are_sorted_over_their_whole_range() {
    let cpu = Device::cpu();
    for seed in 0..30 {
        check_random_sort(seed, &cpu, EVERY_CALL, |random| random.i8(..));
        check_random_sort(seed, &cpu, EVERY_CALL, |random| random.i64(..) >> random.choice([0, 62]).unwrap());
        check_random_sort(seed, &cpu, EVERY_CALL, |random| f64::from(awkward_real(random)) * 1.1);
    }
    for device in both_back_ends() {
        let signed = NDArray::from_vec(7, vec![0, i32::MAX, -1, i32::MIN, 1, i32::MAX, i32::MIN]).unwrap().on(&device);
        let unsigned = signed.cast::<u32>().eval().unwrap();
        for is_descending in [false, true] {
            check_sort(&signed, 0, is_descending, 7, BOTH);
            check_sort(&unsigned, 0, is_descending, 7, BOTH);
        }
    }
}

#[test]
fn every_short_length_is_sorted() {
    let mut random = fastrand::Rng::with_seed(1);
    let array = NDArray::from_fn([3, 600], |_| awkward_real(&mut random)).unwrap();
    for len in 1..600 {
        check_sort(&array.view().slice(1, ..len).unwrap(), 1, len % 2 == 0, len, VALUES | INDICES);
    }
    for len in [1, 2, 8, 9, 255, 2048, 2049, 4096] {
        let array = NDArray::from_fn([9000 / len, len], |_| awkward_real(&mut random)).unwrap().on(&gpu());
        check_sort(&array, 1, len % 2 == 0, len, VALUES);
    }
}

#[test]
fn long_lines_of_any_pattern_are_sorted() {
    let patterns: [fn(usize, &mut fastrand::Rng) -> f32; 5] = [
        |_, random| awkward_real(random),
        |index, _| index as f32,
        |index, _| -((index / 3) as f32),
        |index, _| (index % 64) as f32,
        |_, _| f32::NAN,
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for (number, pattern) in patterns.into_iter().enumerate() {
        let len = [140_001, 8192, 4097, 20_480, 12_289][number];
        for device in both_back_ends() {
            let array = NDArray::from_fn([2, len], |i| pattern(i[1], &mut random)).unwrap().on(&device);
            check_sort(&array, 1, number % 2 == 1, len, VALUES | INDICES);
        }
    }
}

#[test]
fn the_first_few_of_long_lines_are_found() {
    let mut random = fastrand::Rng::with_seed(3);
    for device in both_back_ends() {
        let array = NDArray::from_fn([20_000, 2], |_| awkward_real(&mut random)).unwrap().on(&device);
        for kept in [1, 10, 2048, 2049, 19_999] {
            check_sort(&array, 0, kept % 2 == 0, kept, BOTH);
        }
    }
}

#[test]
fn a_line_may_span_several_bindings() {
    let mut random = fastrand::Rng::with_seed(4);
    let array = NDArray::from_fn(5000, |_| awkward_real(&mut random)).unwrap().on(&cramped_gpu());
    check_sort(&array, 0, true, 5000, BOTH);
}

#[test]
fn results_have_the_arrays_memory_order() {
    for device in both_back_ends() {
        for order in [Order::RowMajor, Order::ColumnMajor] {
            let array = random_real(([4, 5, 6], order), 1).on(&device);
            let (values, indices) = array.top_k(1, 2).unwrap();
            assert!(values.is_packed(order) && indices.is_packed(order));
        }
        let row = NDArray::from_vec(3, vec![2.0f32, 3.0, 1.0]).unwrap().on(&device);
        for axis in 0..2 {
            check_sort(&row.view().broadcast(&[3, 3]).unwrap(), axis, false, 3, BOTH);
        }
    }
}

#[test]
fn short_lines_take_one_dispatch_on_a_gpu_and_nothing_is_read_back() {
    let gpu = fresh_gpu();
    let array = random_real([300, 50], 1).on(&gpu);
    array.upload().unwrap();
    let before = gpu.counters();
    let order = array.argsort(0).unwrap();
    assert_eq!(gpu.counters().since(&before).dispatches, 1);

    array.gather(0, &order.view().index_axis(1, 0).unwrap()).unwrap();
    array.median(0).unwrap();
    let counted = gpu.counters().since(&before);
    assert_eq!((counted.uploads, counted.downloads), (0, 0));
}

#[test]
fn searches_count_the_elements_that_come_before() {
    for (seed, device) in seeded_devices(40, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let len = [0, 1, 2, 37, 2500, 64][seed as usize % 6];
        let unsorted = NDArray::from_fn(len, |_| awkward_real(&mut random)).unwrap();
        let mut ascending = unsorted.to_vec().unwrap();
        ascending.sort_by(|a, b| compare(a, b, false));
        let reversed = NDArray::from_fn(len, |i| ascending[len - 1 - i[0]]).unwrap().on(&device);
        let values = NDArray::from_fn(random_shape(&mut random), |_| awkward_real(&mut random)).unwrap();
        let values = if seed % 4 < 2 { values.view() } else { random_view(&mut random, &values) };

        for (side, before) in [(Side::Left, Ordering::is_lt as fn(Ordering) -> bool), (Side::Right, Ordering::is_le)] {
            let place_of = |value| ascending.partition_point(|x| before(compare(x, &value, false))) as u32;
            let expected: Vec<u32> = values.to_vec().unwrap().into_iter().map(place_of).collect();
            let found = reversed.view().flip(0).unwrap().searchsorted(&values, side).unwrap();
            assert_eq!((found.shape(), found.device()), (values.shape(), Some(device.clone())));
            assert_eq!(found.to_vec().unwrap(), expected, "seed {seed}");

            let sorter = unsorted.argsort(0).unwrap().on(&device);
            assert_eq!(unsorted.searchsorted_by(&values, side, &sorter).unwrap().to_vec().unwrap(), expected);
        }
    }
}

#[test]
fn integers_and_scalars_are_searched_for() {
    for device in both_back_ends() {
        let sorted = NDArray::from_vec(4, vec![i32::MIN, -1, 0, i32::MAX]).unwrap().on(&device);
        assert_eq!(sorted.searchsorted(&sorted, Side::Right).unwrap().to_vec().unwrap(), [1, 2, 3, 4]);
        let scalar = sorted.view().index_axis(0, 2).unwrap();
        assert_eq!(sorted.searchsorted(&scalar, Side::Left).unwrap().item().unwrap(), 2);
    }
    let narrow = NDArray::from_vec(3, vec![1u16, 40_000, 65_535]).unwrap();
    assert_eq!(narrow.searchsorted(&narrow, Side::Left).unwrap().to_vec().unwrap(), [0, 1, 2]);
    let wide = NDArray::from_vec(3, vec![1u64, 1 << 63, u64::MAX]).unwrap();
    assert_eq!(wide.searchsorted(&wide, Side::Right).unwrap().to_vec().unwrap(), [1, 2, 3]);
}

#[test]
fn empty_arrays_are_sorted_and_bad_requests_are_refused() {
    for device in both_back_ends() {
        let empty = NDArray::<f32>::zeros([0, 3]).unwrap().on(&device);
        assert_eq!(empty.sort(0).unwrap().shape(), [0, 3]);
        assert_eq!(empty.top_k(1, 2).unwrap().1.shape(), [0, 2]);

        let line = NDArray::<f32>::zeros(3).unwrap().on(&device);
        assert_refused(line.argsort(1), &["no axis 1"]);
        assert_refused(line.top_k(0, 4), &["4 elements", "only 3"]);
        assert_refused(empty.searchsorted(&line, Side::Left), &["one axis", "[0, 3]"]);
        let short = NDArray::zeros(2).unwrap();
        assert_refused(line.searchsorted_by(&line, Side::Left, &short), &["sorter", "[3]", "[2]"]);
        let beyond = NDArray::full(3, 3).unwrap();
        assert_refused(line.searchsorted_by(&line, Side::Left, &beyond), &["index 3"]);
    }
    let one = NDArray::<u8>::zeros(1).unwrap();
    assert_refused(one.view().broadcast(&[1 << 33]).unwrap().argsort(0), &["u32 indices"]);
}

#[test]
fn a_gpu_refuses_to_sort_a_type_that_it_lacks() {
    assert_refused(NDArray::<f64>::zeros(3).unwrap().on(&gpu()).sort(0), &["f64"]);
    assert_refused(NDArray::<u8>::zeros(3).unwrap().on(&gpu()).argsort(0), &["u8"]);
}
