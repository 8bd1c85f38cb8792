//! What both back ends are told of the terms that they add.

use crate::array::RawRef;
use crate::layout::{Layout, Loop, axes_fastest_first, merged_loops};
use crate::ops::indices::with_axis_replaced;
use crate::{Order, Result};

/// The place among the strides of a [`Loop`] of a term's cell in bin 0.
pub(super) const CELL: usize = 0;
/// The place among the strides of a [`Loop`] of a term's key.
pub(super) const KEY: usize = 1;
/// The place among the strides of a [`Loop`] of a term's value.
pub(super) const VALUE: usize = 2;
pub(super) const OPERANDS: usize = 3;

pub(super) struct Terms<'a> {
    pub keys: &'a RawRef,
    /// The ascending edges of the bins, or `None` if the keys are indices.
    pub edges: Option<&'a [f64]>,
    /// The values, or `None` if each is the `u32` 1.
    pub values: Option<&'a RawRef>,
    /// The target's axis of bins.
    pub axis: usize,
    /// The terms' shape, with the strides of their values.
    value_layout: Layout,
}

impl<'a> Terms<'a> {
    /// The terms for a target of `target_shape`, which has the `axis`. Fails if the values do not broadcast.
    pub fn new(
        target_shape: &[usize],
        axis: usize,
        keys: &'a RawRef,
        edges: Option<&'a [f64]>,
        values: Option<&'a RawRef>,
    ) -> Result<Self> {
        let shape = with_axis_replaced(target_shape, axis, keys.shape());
        let value_layout = match values {
            Some(values) => values.layout().broadcast(&shape)?,
            None => Layout::packed(&[], Order::RowMajor)?.broadcast(&shape)?,
        };
        Ok(Self { keys, edges, values, axis, value_layout })
    }

    pub fn count(&self) -> usize {
        self.value_layout.len()
    }

    /// The loops over the terms in the order of memory, for `cells` that have the target's shape.
    pub fn loops(&self, cells: &Layout) -> Vec<Loop> {
        let cell_strides = with_axis_replaced(cells.strides(), self.axis, &vec![0; self.keys.shape().len()]);
        let key_strides = with_axis_replaced(&vec![0; cells.shape().len()], self.axis, self.keys.layout().strides());
        let value_strides = self.value_layout.strides();

        let shape = self.value_layout.shape();
        let axes = axes_fastest_first(shape, &[value_strides, &key_strides, &cell_strides]);
        merged_loops(shape, &[&cell_strides, &key_strides, value_strides], axes)
    }
}

/// The loops that lead from a cell's number, as `packed_like` counts them, to its offset in the `target`.
pub(super) fn loops_over_cells(target: &Layout) -> Vec<Loop> {
    merged_loops(target.shape(), &[target.strides()], target.fastest_first())
}
