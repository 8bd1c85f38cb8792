//! Making, copying and printing arrays, and exchanging them with `Vec` and ndarray.

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::ndarray::{self, ArrayD, ArrayViewD, ArrayViewMutD, Axis, s};
use larmor::{Complex32, Error, NDArray};

use crate::support::*;

#[test]
fn constructors_agree_on_indices_in_both_orders() {
    for order in [RowMajor, ColumnMajor] {
        let a = NDArray::from_fn(([2, 3], order), |i| (10 * i[0] + i[1]) as i16).unwrap();
        assert_eq!(a.to_vec().unwrap(), [0, 1, 2, 10, 11, 12]);
        assert!(a.is_packed(order));
        assert_eq!(a.to_order(ColumnMajor).unwrap().host().unwrap().as_slice().unwrap(), [0, 10, 1, 11, 2, 12]);
        assert_eq!(a.into_vec(ColumnMajor).unwrap(), [0, 10, 1, 11, 2, 12]);
    }
    assert_eq!(NDArray::full([3], Complex32::I).unwrap().to_vec().unwrap(), [Complex32::I; 3]);
    assert_eq!(NDArray::<u64>::zeros(2).unwrap().to_vec().unwrap(), [0, 0]);
}

#[test]
fn a_vec_goes_in_and_out_without_a_copy() {
    let elements = vec![1.0f32; 12];
    let address = elements.as_ptr();
    let array = NDArray::from_vec([3, 4], elements).unwrap();
    assert_eq!(array.host().unwrap().as_slice().unwrap().as_ptr(), address);
    let back = array.into_vec(RowMajor).unwrap();
    assert_eq!(back.as_ptr(), address);
    assert_refused(NDArray::from_vec([3, 4], vec![0u8; 11]), &["[3, 4]", "12", "11"]);
}

#[test]
fn rank_0_has_one_element_and_empty_axes_have_none() {
    for device in both_back_ends() {
        let scalar = NDArray::full([], 2.5f32).unwrap().on(&device);
        assert_eq!(scalar.len(), 1);
        assert_eq!(scalar.rank(), 0);
        assert_eq!((&scalar * 2.0).item().unwrap(), 5.0);

        let empty = NDArray::<Complex32>::from_vec([3, 0], Vec::new()).unwrap().on(&device);
        empty.upload().unwrap();
        assert_eq!(empty.fft(&[0, 1]).unwrap().shape(), [3, 0]);
        assert_eq!((&empty + &scalar).eval().unwrap().to_vec().unwrap(), []);
        assert_eq!(empty.rss(1).eval().unwrap().to_vec().unwrap(), [0.0; 3]);
    }
}

#[test]
fn absurd_sizes_are_errors() {
    assert!(matches!(NDArray::<u8>::zeros([1 << 40, 1 << 40]), Err(Error::Overflow { .. })));
    assert!(matches!(NDArray::<f64>::zeros([1 << 61]), Err(Error::Overflow { .. })));
    let one = NDArray::full([], 1.0f32).unwrap();
    assert!(matches!(one.view().broadcast(&[1 << 58]).unwrap().to_vec(), Err(Error::OutOfMemory { .. })));
    assert!(matches!(NDArray::full([1 << 58], 1.0f32), Err(Error::OutOfMemory { .. })));
}

#[test]
fn copies_and_zeros_keep_order_and_device_but_not_storage() {
    for device in both_back_ends() {
        let mut original = NDArray::full(([2, 3], ColumnMajor), 1.0f32).unwrap().on(&device);
        original.update(|x| x + 1.0).unwrap();
        let copy = original.copy().unwrap();
        let zeros = NDArray::<Complex32>::zeros_like(&original).unwrap();
        original.assign(7.0).unwrap();

        assert_eq!(copy.to_vec().unwrap(), [2.0; 6]);
        assert_eq!(zeros.to_vec().unwrap(), [Complex32::ZERO; 6]);
        assert_eq!([copy.strides(), zeros.strides()], [[1, 2]; 2]);
        assert_eq!([copy.device(), zeros.device()], [Some(device.clone()), Some(device)]);
    }
}

#[test]
fn display_nests_and_abridges() {
    let small = NDArray::from_fn(([2, 2, 2], ColumnMajor), |i| (4 * i[0] + 2 * i[1] + i[2]) as u32).unwrap();
    assert_eq!(small.to_string(), "[[[0, 1],\n  [2, 3]],\n\n [[4, 5],\n  [6, 7]]]");
    assert_eq!(format!("{:.1}", NDArray::full([2], Complex32::new(1.0, -0.26)).unwrap()), "[1.0-0.3i, 1.0-0.3i]");
    assert_eq!(NDArray::from_fn([2000], |i| i[0] as u32).unwrap().to_string(), "[0, 1, 2, ..., 1997, 1998, 1999]");
    assert_eq!(NDArray::<u8>::zeros([500, 500]).unwrap().to_string().lines().count(), 7);
    assert_eq!(NDArray::full([], 3).unwrap().to_string(), "3");
    assert_eq!(NDArray::<u8>::zeros([2, 0]).unwrap().to_string(), "[]");
}

#[test]
#[should_panic(expected = "index [0, 3] is out of bounds for shape [2, 3]")]
fn indexing_past_an_axis_panics_even_inside_the_storage() {
    let _ = NDArray::<u8>::zeros([2, 3]).unwrap().host().unwrap()[[0, 3]];
}

#[test]
fn ndarrays_of_any_strides_go_in_and_out_without_a_copy() {
    let mut turned =
        ndarray::Array::from_shape_fn((2, 3, 4), |(i, j, k)| (100 * i + 10 * j + k) as f32).permuted_axes([1, 2, 0]);
    turned.invert_axis(Axis(1));
    let expected = turned.clone().into_dyn();
    let address = turned.as_ptr();

    let mut array = NDArray::from(turned);
    assert_eq!(array.to_vec().unwrap(), expected.iter().copied().collect::<Vec<_>>());
    assert_eq!(ArrayViewD::from(array.host().unwrap()).as_ptr(), address);

    ArrayViewMutD::from(array.host_mut().unwrap()).mapv_inplace(|x| -x);
    let back = ArrayD::try_from(array).unwrap();
    assert_eq!(back.as_ptr(), address);
    assert_eq!(back, -expected);
}

#[test]
fn a_sliced_ndarray_computes_on_both_back_ends() {
    for device in both_back_ends() {
        let sliced = ndarray::Array::from_shape_fn((5, 6), |(i, j)| (10 * i + j) as i32).slice_move(s![1..;2, ..;-3]);
        let expected = sliced.mapv(|x| x * 2).into_dyn();
        let mut array = NDArray::from(sliced).on(&device);
        array.update(|x| x * 2).unwrap();
        assert_eq!(ArrayD::try_from(array).unwrap(), expected);
    }
}

/// The compiler does the checking here.
#[test]
fn arrays_and_devices_cross_threads() {
    fn check<T: Send + Sync>() {}
    check::<(NDArray<f32>, larmor::View<f32>, larmor::ViewMut<f32>, larmor::ops::Expr<f32>, larmor::Device, Error)>();
}
