//! Narrowing and rearranging a layout. Each result has only elements that the original has, and only broadcasting repeats any.

use std::ops::Bound;

use super::Layout;
use crate::layout::{Block, Order, axis_flags, check_axis, check_range, element_count, merged_loops};
use crate::{Error, Result};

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
