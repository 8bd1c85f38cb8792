//! Where each element of an array or view lies in its storage.

mod narrowing;

use std::ops::{Range, RangeInclusive};

use smallvec::SmallVec;

use super::strides::strides_in_sequence;
use super::{Order, Shape, axes_fastest_first, element_count, merged_loops};
use crate::{Error, Result};

/// A value for each axis. Views and expressions are made at every launch, so for the usual ranks this allocates nothing.
pub(crate) type PerAxis<T> = SmallVec<[T; 8]>;

/// A shape, with strides and an offset in elements.
///
/// The product of the lengths that are not 0 fits an `isize`, so code that holds a layout needs no overflow checks.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    shape: PerAxis<usize>,
    strides: PerAxis<isize>,
    /// Where the element whose indices are all 0 lies.
    offset: usize,
}

/// Copies the shape and the strides at once, where a derived clone would go element by element.
impl Clone for Layout {
    fn clone(&self) -> Self {
        Self {
            shape: PerAxis::from_slice(&self.shape),
            strides: PerAxis::from_slice(&self.strides),
            offset: self.offset,
        }
    }
}

/// Making and describing.
impl Layout {
    /// A layout of any strides. An array that is given it checks that it stays inside the storage.
    pub fn new(shape: Vec<usize>, strides: Vec<isize>, offset: usize) -> Result<Self> {
        let without_empty: Vec<usize> = shape.iter().map(|&len| len.max(1)).collect();
        element_count::<isize>(&without_empty)?;
        Ok(Self { shape: shape.into(), strides: strides.into(), offset })
    }

    /// A layout without gaps, with the lengths and the memory order of `shape`.
    pub fn of_shape(shape: &Shape) -> Result<Self> {
        Self::packed(shape.lengths(), shape.order())
    }

    /// A layout of `shape` without gaps in `order`.
    pub fn packed(shape: &[usize], order: Order) -> Result<Self> {
        Self::packed_in_sequence(shape, &order.fastest_first(shape.len()))
    }

    /// A layout of `shape` without gaps, whose axes lie in memory in the sequence `fastest_first`.
    pub fn packed_in_sequence(shape: &[usize], fastest_first: &[usize]) -> Result<Self> {
        Self::new(shape.to_vec(), strides_in_sequence(shape, fastest_first, 1)?, 0)
    }

    /// A layout of `shape` without gaps, whose axes lie in memory in the same sequence as these.
    pub fn packed_like(&self, shape: &[usize]) -> Result<Self> {
        Self::packed_in_sequence(shape, &self.fastest_first())
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Refuses to be filled with another number of elements than its own.
    pub fn check_len(&self, given: usize) -> Result<()> {
        let len = self.len();
        if given != len {
            return Err(Error::invalid(format!("shape {:?} has {len} elements, but {given} were given", self.shape())));
        }
        Ok(())
    }

    /// The axes in the sequence of their strides, from the smallest.
    pub fn fastest_first(&self) -> Vec<usize> {
        axes_fastest_first(&self.shape, &[&self.strides])
    }

    /// Whether the elements lie without gaps in `order`.
    pub fn is_packed(&self, order: Order) -> bool {
        self.is_packed_in_sequence(order.fastest_first(self.shape.len()))
    }

    fn is_packed_in_sequence(&self, fastest_first: Vec<usize>) -> bool {
        let loops = merged_loops(&self.shape, &[&self.strides], fastest_first);
        let is_one_run = loops.len() <= 1 && loops.iter().all(|each| each.strides == [1]);
        self.len() == 0 || is_one_run
    }

    /// The run of storage that the elements fill, if they fill one in ascending order of some sequence of the axes.
    pub fn dense_range(&self) -> Option<Range<usize>> {
        let start = if self.len() == 0 { 0 } else { self.offset };
        self.is_packed_in_sequence(self.fastest_first()).then(|| start..start + self.len())
    }

    /// Column-major if the first long axis has a smaller stride than the last, and otherwise row-major.
    pub fn nearest_order(&self) -> Order {
        let long_strides = || self.shape.iter().zip(&self.strides).filter(|(len, _)| **len > 1).map(|(_, s)| s.abs());
        if long_strides().next() < long_strides().next_back() { Order::ColumnMajor } else { Order::RowMajor }
    }

    /// The positions in the storage of the lowest element and the highest, in a layout that is not empty.
    pub fn reach(&self) -> RangeInclusive<i128> {
        let mut lowest = self.offset as i128;
        let mut highest = self.offset as i128;
        for (&len, &stride) in self.shape.iter().zip(&self.strides) {
            let distance = (len as i128 - 1) * stride as i128;
            lowest += distance.min(0);
            highest += distance.max(0);
        }
        lowest..=highest
    }

    /// The length of the shortest storage that has every element.
    pub fn storage_len(&self) -> usize {
        if self.len() == 0 { 0 } else { *self.reach().end() as usize + 1 }
    }

    /// Whether every element is among the first `len` of the storage.
    pub fn lies_within(&self, len: usize) -> bool {
        let reach = self.reach();
        self.len() == 0 || (*reach.start() >= 0 && *reach.end() < len as i128)
    }

    /// Whether two indices may lead to one element. They cannot if each axis steps over all that the faster axes span.
    pub fn may_repeat(&self) -> bool {
        let long_axes = || (0..self.shape.len()).filter(|&axis| self.shape[axis] > 1);
        let step = |axis: usize| self.strides[axis].unsigned_abs() as u128;
        let span_below = |axis: usize| -> u128 {
            let faster = long_axes().filter(|&other| other != axis && step(other) <= step(axis));
            faster.map(|other| (self.shape[other] as u128 - 1) * step(other)).sum()
        };
        self.len() > 0 && long_axes().any(|axis| step(axis) <= span_below(axis))
    }

    /// Where the element at `index` lies, or `None` if there is no such element.
    #[inline]
    pub fn position(&self, index: &[usize]) -> Option<usize> {
        let inside = index.len() == self.shape.len() && index.iter().zip(&self.shape).all(|(i, len)| i < len);
        let moved = || index.iter().zip(&self.strides).map(|(&i, stride)| i as isize * stride).sum();
        inside.then(|| self.offset.wrapping_add_signed(moved()))
    }

    /// Where the element at `index` lies, or why there is no such element.
    pub fn checked_position(&self, index: &[usize]) -> Result<usize> {
        for (axis, (&index, &len)) in index.iter().zip(&self.shape).enumerate() {
            if index >= len {
                return Err(Error::OutOfRange { index: index as i128, axis, len });
            }
        }
        let mismatch =
            || format!("the index {index:?} does not have one entry for each axis of shape {:?}", self.shape);
        self.position(index).ok_or_else(|| Error::invalid(mismatch()))
    }
}
