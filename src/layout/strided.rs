//! Where each element of an array or view lies in its storage.

use std::ops::{Bound, Range, RangeInclusive};

use smallvec::SmallVec;

use super::strides::strides_in_sequence;
use super::{
    Block, Order, Shape, axes_fastest_first, axis_flags, check_axis, check_range, element_count, merged_loops,
};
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

/// Narrowing and rearranging. Each result has only elements that the original has, and only [`Self::broadcast`] repeats any.
impl Layout {
    /// Keeps the elements in `block`, and all of any axes after the block's.
    pub fn block(mut self, block: &Block) -> Result<Self> {
        for axis in 0..block.shape.len() {
            let range = block.range(axis);
            self = self.slice(axis, Bound::Included(range.start), Bound::Excluded(range.end))?;
        }
        Ok(self)
    }

    /// Keeps the indices from `start` to `end` of `axis`.
    pub fn slice(mut self, axis: usize, start: Bound<usize>, end: Bound<usize>) -> Result<Self> {
        let len = check_axis(&self.shape, axis)?;
        let range = check_range(axis, len, (start, end))?;
        self.shape[axis] = range.len();
        self.advance(axis, range.start);
        Ok(self)
    }

    /// Keeps every `step`th element of `axis`, from its last one if `step` is negative.
    pub fn step(mut self, axis: usize, step: isize) -> Result<Self> {
        let len = check_axis(&self.shape, axis)?;
        if step == 0 {
            return Err(Error::invalid(format!("the step along axis {axis} is 0")));
        }
        if step < 0 {
            self.advance(axis, len.saturating_sub(1));
        }
        self.shape[axis] = len.div_ceil(step.unsigned_abs());
        if self.shape[axis] > 1 {
            self.strides[axis] *= step;
        }
        Ok(self)
    }

    /// Keeps one `index` of `axis`, and drops the axis.
    pub fn index_axis(mut self, axis: usize, index: usize) -> Result<Self> {
        let len = check_axis(&self.shape, axis)?;
        if index >= len {
            return Err(Error::OutOfRange { index: index as i128, axis, len });
        }
        self.advance(axis, index);
        self.shape.remove(axis);
        self.strides.remove(axis);
        Ok(self)
    }

    /// Moves the first element `steps` along `axis`. An empty layout stays where it is, so that it never leaves its storage.
    fn advance(&mut self, axis: usize, steps: usize) {
        if self.len() > 0 {
            self.offset = self.offset.wrapping_add_signed(steps as isize * self.strides[axis]);
        }
    }

    /// Reorders the axes: axis `i` of the result is `axes[i]`.
    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        if axis_flags(&self.shape, axes)?.contains(&false) {
            return Err(Error::invalid(format!("{axes:?} does not name every axis of shape {:?}", self.shape)));
        }
        Ok(self.select_axes(axes))
    }

    /// Drops every axis of length 1.
    pub fn squeeze(self) -> Self {
        let longer: Vec<usize> = (0..self.shape.len()).filter(|&axis| self.shape[axis] != 1).collect();
        self.select_axes(&longer)
    }

    /// Drops `axes`, each of which has length 1.
    pub fn squeeze_axes(self, axes: &[usize]) -> Result<Self> {
        axis_flags(&self.shape, axes)?;
        if let Some(axis) = axes.iter().find(|&&axis| self.shape[axis] != 1) {
            return Err(Error::invalid(format!("axis {axis} of shape {:?} does not have length 1", self.shape)));
        }
        let others: Vec<usize> = (0..self.shape.len()).filter(|axis| !axes.contains(axis)).collect();
        Ok(self.select_axes(&others))
    }

    /// Moves each of the axes `from` to its place in `to`. The others keep their sequence.
    pub fn move_axes(self, from: &[usize], to: &[usize]) -> Result<Self> {
        axis_flags(&self.shape, from)?;
        axis_flags(&self.shape, to)?;
        if from.len() != to.len() {
            return Err(Error::invalid(format!("the axes {from:?} and their new places {to:?} differ in number")));
        }

        let mut sequence: Vec<usize> = (0..self.shape.len()).filter(|axis| !from.contains(axis)).collect();
        for place in 0..self.shape.len() {
            if let Some(number) = to.iter().position(|&wanted| wanted == place) {
                sequence.insert(place, from[number]);
            }
        }
        Ok(self.select_axes(&sequence))
    }

    /// The layout with only `axes`, in that sequence.
    fn select_axes(&self, axes: &[usize]) -> Self {
        Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            strides: axes.iter().map(|&axis| self.strides[axis]).collect(),
            offset: self.offset,
        }
    }

    /// Puts in place of the last two axes the one diagonal of theirs on which `column - row` is `offset`.
    pub fn diagonal(mut self, offset: isize) -> Result<Self> {
        let Some(&[rows, columns]) = self.shape.last_chunk() else {
            return Err(Error::invalid(format!(
                "a diagonal needs two axes or more, and the shape is {:?}",
                self.shape
            )));
        };
        let row_axis = self.shape.len() - 2;
        let first_row = offset.min(0).unsigned_abs().min(rows);
        let first_column = offset.max(0).unsigned_abs().min(columns);
        let len = (rows - first_row).min(columns - first_column);

        self.shape[row_axis..].fill(len);
        self.advance(row_axis, first_row);
        self.advance(row_axis + 1, first_column);
        if len > 1 {
            self.strides[row_axis] += self.strides[row_axis + 1];
        }
        self.shape.pop();
        self.strides.pop();
        Ok(self)
    }

    /// Adds an axis of length 1, which becomes axis `axis`.
    pub fn insert_axis(mut self, axis: usize) -> Result<Self> {
        if axis > self.shape.len() {
            return Err(Error::NoSuchAxis { axis, shape: self.shape.to_vec() });
        }
        self.shape.insert(axis, 1);
        self.strides.insert(axis, 0);
        Ok(self)
    }

    /// Repeats the elements to fill `shape`, by NumPy's rule. An axis that repeats has the stride 0.
    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        let mismatch = || Error::shape_mismatch("broadcasting", &self.shape, shape);
        let added = shape.len().checked_sub(self.shape.len()).ok_or_else(mismatch)?;
        let mut strides = vec![0; shape.len()];
        for (own, &len) in self.shape.iter().enumerate() {
            if len == shape[added + own] {
                strides[added + own] = self.strides[own];
            } else if len != 1 {
                return Err(mismatch());
            }
        }
        Self::new(shape.to_vec(), strides, self.offset)
    }

    /// Gives the elements another shape. They are read and placed in `order`, and stay where they are in memory.
    pub fn reshape(self, shape: &[usize], order: Order) -> Result<Self> {
        if element_count::<usize>(shape)? != self.len() {
            return Err(Error::shape_mismatch("reshape", &self.shape, shape));
        }
        if self.len() == 0 {
            return Self::packed(shape, order);
        }

        // Each new axis must be carved whole out of one evenly strided run.
        let mut runs = merged_loops(&self.shape, &[&self.strides], order.fastest_first(self.shape.len())).into_iter();
        let mut left_in_run = 1;
        let mut stride = 0;
        let mut strides = vec![0; shape.len()];
        for axis in order.fastest_first(shape.len()) {
            if left_in_run == 1
                && let Some(run) = runs.next()
            {
                left_in_run = run.len;
                stride = run.strides[0];
            }
            if left_in_run % shape[axis] != 0 {
                return Err(Error::invalid(format!(
                    "shape {:?} with strides {:?} cannot become {shape:?} in {order:?} order without a copy; \
                     call `to_order(Order::{order:?})` first",
                    self.shape, self.strides
                )));
            }
            strides[axis] = stride;
            left_in_run /= shape[axis];
            stride *= shape[axis] as isize;
        }
        Self::new(shape.to_vec(), strides, self.offset)
    }
}
