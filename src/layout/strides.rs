//! Element counts and packed strides in an integer type of the caller's choice.

use std::any::type_name;
use std::fmt::Display;

use super::Order;
use crate::{Error, Result};

/// The number of elements of `shape`, as an `I`.
///
/// ```
/// use larmor::layout::element_count;
/// assert_eq!(element_count::<u32>(&[3, 4])?, 12);
/// assert_eq!(element_count::<u32>(&[])?, 1);
/// assert!(element_count::<u32>(&[65_536, 65_536]).is_err());
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If the number does not fit in `I`.
pub fn element_count<I: TryFrom<u128>>(shape: &[usize]) -> Result<I> {
    let count = if shape.contains(&0) {
        Some(0)
    } else {
        shape.iter().try_fold(1u128, |count, &len| count.checked_mul(len as u128))
    };
    narrow(count, || format!("the element count of shape {shape:?}"))
}

/// The strides, in elements, of an array without gaps. An empty axis counts as length 1, as in NumPy.
///
/// ```
/// use larmor::{Order, layout::packed_strides};
/// assert_eq!(packed_strides::<u32>(&[2, 3, 4], Order::RowMajor)?, [12, 4, 1]);
/// assert_eq!(packed_strides::<u32>(&[2, 3, 4], Order::ColumnMajor)?, [1, 2, 6]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If a stride does not fit in `I`.
pub fn packed_strides<I: TryFrom<u128>>(shape: &[usize], order: Order) -> Result<Vec<I>> {
    strides_from(shape, order, 1)
}

/// The strides, in elements, of an array without gaps that must not be empty.
///
/// # Errors
/// If an axis has length 0, or a stride does not fit in `I`.
pub fn strict_strides<I: TryFrom<u128>>(shape: &[usize], order: Order) -> Result<Vec<I>> {
    match shape.iter().position(|&len| len == 0) {
        Some(axis) => Err(Error::EmptyAxis { axis, shape: shape.to_vec() }),
        None => packed_strides(shape, order),
    }
}

/// The strides of an array without gaps, whose fastest axis has the stride `lowest`.
///
/// # Errors
/// If a stride does not fit in `I`.
pub fn strides_from<I: TryFrom<u128>>(shape: &[usize], order: Order, lowest: usize) -> Result<Vec<I>> {
    strides_in_sequence(shape, &order.fastest_first(shape.len()), lowest)
}

/// Converts lengths, strides or indices to another integer type, refusing any that would change.
///
/// ```
/// use larmor::layout::convert_indices;
/// assert_eq!(convert_indices::<u32, i64>(&[1, 2])?, [1, 2]);
/// assert!(convert_indices::<u32, i64>(&[1, -2]).is_err());
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If a value does not fit in `I`.
pub fn convert_indices<I: TryFrom<J>, J: Copy + Display>(values: &[J]) -> Result<Vec<I>> {
    let overflow = |value| Error::Overflow { what: format!("the value {value}"), target: type_name::<I>() };
    values.iter().map(|&value| I::try_from(value).map_err(|_| overflow(value))).collect()
}

/// The strides of an array without gaps, whose axes lie in the sequence `fastest_first` from the stride `lowest` on.
pub(super) fn strides_in_sequence<I: TryFrom<u128>>(
    shape: &[usize],
    fastest_first: &[usize],
    lowest: usize,
) -> Result<Vec<I>> {
    let mut strides = vec![None; shape.len()];
    let mut next = Some(lowest as u128);
    for &axis in fastest_first {
        strides[axis] = next;
        next = next.and_then(|stride| stride.checked_mul(shape[axis].max(1) as u128));
    }
    strides.into_iter().map(|stride| narrow(stride, || format!("a stride of shape {shape:?}"))).collect()
}

/// Converts `value`, which is `None` if it has overflowed already, or says that `what` does not fit.
fn narrow<I: TryFrom<u128>>(value: Option<u128>, what: impl FnOnce() -> String) -> Result<I> {
    value
        .and_then(|value| I::try_from(value).ok())
        .ok_or_else(|| Error::Overflow { what: what(), target: type_name::<I>() })
}
