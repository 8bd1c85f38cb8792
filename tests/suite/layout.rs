//! The checked arithmetic of shapes and strides.

use larmor::Order::{ColumnMajor, RowMajor};
use larmor::layout::*;
use larmor::{DType, shape};

use crate::support::assert_refused;

#[test]
fn counts_are_checked_against_the_chosen_type() {
    assert_eq!(element_count::<u8>(&[15, 17]).unwrap(), 255);
    assert_refused(element_count::<u8>(&[16, 16]), &["[16, 16]", "u8"]);
    assert_refused(element_count::<i32>(&[1 << 16, 1 << 15]), &["i32"]);
    assert_refused(element_count::<u128>(&[usize::MAX; 5]), &["u128"]);
    assert_eq!(element_count::<u8>(&[]).unwrap(), 1);
    assert_eq!(element_count::<u8>(&[usize::MAX, usize::MAX, usize::MAX, 0]).unwrap(), 0);
}

#[test]
fn strides_come_in_elements_scalars_and_bytes() {
    assert_eq!(strides_from::<i64>(&[2, 3, 4], RowMajor, 5).unwrap(), [60, 20, 5]);
    assert_eq!(strides_from::<i64>(&[2, 3, 4], ColumnMajor, 5).unwrap(), [5, 10, 30]);
    assert_eq!(DType::C32.scalar_strides::<u32>(&[2, 3], RowMajor).unwrap(), [6, 2]);
    assert_eq!(DType::F64.scalar_strides::<u32>(&[2, 3], RowMajor).unwrap(), [3, 1]);
    assert_eq!(DType::C64.byte_strides::<u32>(&[2, 3], ColumnMajor).unwrap(), [16, 32]);
    assert!(packed_strides::<u32>(&[], RowMajor).unwrap().is_empty());
}

#[test]
fn only_the_strides_must_fit_not_the_count() {
    assert_eq!(packed_strides::<u8>(&[1000, 255], RowMajor).unwrap(), [255, 1]);
    assert_refused(packed_strides::<u8>(&[1000, 255], ColumnMajor), &["stride", "u8"]);
}

#[test]
fn only_the_strict_form_refuses_an_empty_axis() {
    assert_eq!(packed_strides::<u32>(&[2, 0, 4], RowMajor).unwrap(), [4, 4, 1]);
    assert_refused(strict_strides::<u32>(&[2, 0, 4], RowMajor), &["axis 1", "empty"]);
    assert_eq!(strict_strides::<u32>(&[2, 4], RowMajor).unwrap(), [4, 1]);
}

#[test]
fn scalars_and_lists_join() {
    let list = vec![3, 4];
    assert_eq!(shape![2, list, [0usize; 0], list[..1], 5].lengths(), [2, 3, 4, 3, 5]);
    assert!(shape![].lengths().is_empty());
}

#[test]
fn conversions_and_broadcasts_name_what_does_not_fit() {
    assert_refused(convert_indices::<u16, usize>(&[1, 70_000]), &["70000", "u16"]);
    assert_eq!(broadcast_shapes(&[1, 0], &[3, 1]).unwrap(), [3, 0]);
    assert_refused(broadcast_shapes(&[2, 3], &[2]), &["[2, 3]", "[2]"]);
}
