//! Where each element of an array or view lies in its storage.

use std::ops::{Bound, Range};

use smallvec::SmallVec;

use super::strides::strides_in_sequence;
use super::{Block, Order, axes_fastest_first, axis_flags, check_axis, check_range, element_count, merged_loops};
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
    offset: usize,
}

/// A derived clone would copy element by element.
impl Clone for Layout {
    fn clone(&self) -> Self {
        Self {
            shape: PerAxis::from_slice(&self.shape),
            strides: PerAxis::from_slice(&self.strides),
            offset: self.offset,
        }
    }
}

impl Layout {
    /// The caller vouches that the strides stay inside the storage that they are used with.
    pub fn new(shape: Vec<usize>, strides: Vec<isize>, offset: usize) -> Result<Self> {
        let without_empty: Vec<usize> = shape.iter().map(|&len| len.max(1)).collect();
        element_count::<isize>(&without_empty)?;
        Ok(Self { shape: shape.into(), strides: strides.into(), offset })
    }

    pub fn packed(shape: &[usize], order: Order) -> Result<Self> {
        Self::packed_in_sequence(shape, &order.fastest_first(shape.len()))
    }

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

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn fastest_first(&self) -> Vec<usize> {
        axes_fastest_first(&self.shape, &[&self.strides])
    }

    pub fn is_packed(&self, order: Order) -> bool {
        self.is_packed_in_sequence(order.fastest_first(self.shape.len()))
    }

    fn is_packed_in_sequence(&self, fastest_first: Vec<usize>) -> bool {
        let loops = merged_loops(&self.shape, &[&self.strides], fastest_first);
        self.len() == 0 || loops.iter().all(|each| each.strides == [1]) && loops.len() <= 1
    }

    /// The run of storage that the elements fill, if they fill one in ascending order of some sequence of the axes.
    pub fn dense_range(&self) -> Option<Range<usize>> {
        let start = if self.len() == 0 { 0 } else { self.offset };
        self.is_packed_in_sequence(self.fastest_first()).then(|| start..start + self.len())
    }

    /// Whichever order the axes lie closer to.
    pub fn nearest_order(&self) -> Order {
        let long_strides = || self.shape.iter().zip(&self.strides).filter(|(len, _)| **len > 1).map(|(_, s)| s.abs());
        if long_strides().next() < long_strides().next_back() { Order::ColumnMajor } else { Order::RowMajor }
    }

    /// Whether every element is among the first `len` of the storage.
    pub fn lies_within(&self, len: usize) -> bool {
        let reaches = || self.shape.iter().zip(&self.strides).map(|(&len, &s)| (len as i128 - 1) * s as i128);
        let lowest = self.offset as i128 + reaches().filter(|&reach| reach < 0).sum::<i128>();
        let highest = self.offset as i128 + reaches().filter(|&reach| reach > 0).sum::<i128>();
        self.len() == 0 || lowest >= 0 && highest < len as i128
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

    pub fn block(self, block: &Block) -> Result<Self> {
        (0..block.shape.len()).try_fold(self, |layout, axis| {
            layout.slice(axis, Bound::Included(block.start[axis]), Bound::Excluded(block.range(axis).end))
        })
    }

    /// Where the element at `index` lies, or `None` if there is no such element.
    #[inline]
    pub fn position(&self, index: &[usize]) -> Option<usize> {
        let inside = index.len() == self.shape.len() && index.iter().zip(&self.shape).all(|(i, len)| i < len);
        let moved = || index.iter().zip(&self.strides).map(|(&i, stride)| i as isize * stride).sum();
        inside.then(|| self.offset.wrapping_add_signed(moved()))
    }

    pub fn slice(mut self, axis: usize, start: Bound<usize>, end: Bound<usize>) -> Result<Self> {
        let len = check_axis(&self.shape, axis)?;
        let range = check_range(axis, len, (start, end))?;
        self.shape[axis] = range.len();
        self.advance(axis, range.start);
        Ok(self)
    }

    /// Every `step`th element of `axis`, from its last one if `step` is negative.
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

    fn advance(&mut self, axis: usize, steps: usize) {
        if self.len() > 0 {
            self.offset = self.offset.wrapping_add_signed(steps as isize * self.strides[axis]);
        }
    }

    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        if axis_flags(&self.shape, axes)?.contains(&false) {
            return Err(Error::invalid(format!("{axes:?} does not name every axis of shape {:?}", self.shape)));
        }
        Ok(self.select_axes(axes))
    }

    pub fn squeeze(self) -> Self {
        let longer: Vec<usize> = (0..self.shape.len()).filter(|&axis| self.shape[axis] != 1).collect();
        self.select_axes(&longer)
    }

    fn select_axes(&self, axes: &[usize]) -> Self {
        Self {
            shape: axes.iter().map(|&axis| self.shape[axis]).collect(),
            strides: axes.iter().map(|&axis| self.strides[axis]).collect(),
            offset: self.offset,
        }
    }

    pub fn insert_axis(mut self, axis: usize) -> Result<Self> {
        if axis > self.shape.len() {
            return Err(Error::NoSuchAxis { axis, shape: self.shape.to_vec() });
        }
        self.shape.insert(axis, 1);
        self.strides.insert(axis, 0);
        Ok(self)
    }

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

    /// The same elements, read and placed in `order`, under another shape.
    pub fn reshape(self, shape: &[usize], order: Order) -> Result<Self> {
        if element_count::<usize>(shape)? != self.len() {
            return Err(Error::shape_mismatch("reshape", &self.shape, shape));
        }
        if self.len() == 0 {
            return Self::packed(shape, order);
        }
        // Each new axis must be carved whole out of one evenly strided run.
        let mut runs = merged_loops(&self.shape, &[&self.strides], order.fastest_first(self.shape.len())).into_iter();
        let (mut left, mut stride) = (1, 0);
        let mut strides = vec![0; shape.len()];
        for axis in order.fastest_first(shape.len()) {
            if left == 1
                && let Some(run) = runs.next()
            {
                (left, stride) = (run.len, run.strides[0]);
            }
            if left % shape[axis] != 0 {
                return Err(Error::invalid(format!(
                    "shape {:?} with strides {:?} cannot become {shape:?} in {order:?} order without a copy; \
                     call `to_order(Order::{order:?})` first",
                    self.shape, self.strides
                )));
            }
            strides[axis] = stride;
            left /= shape[axis];
            stride *= shape[axis] as isize;
        }
        Self::new(shape.to_vec(), strides, self.offset)
    }
}
