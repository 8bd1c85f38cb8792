//! What both back ends are told of a scan.

use crate::layout::{Layout, Loop, loop_count, merged_loops};

/// The place of the input among the strides of a [`Loop`].
pub(super) const INPUT: usize = 0;
/// The place of the output among the strides of a [`Loop`].
pub(super) const OUTPUT: usize = 1;

/// How a scan combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    Sum,
    Product,
}

/// Where the lines lie in the input and in the output. There is at least one line, of at least one element.
pub(super) struct Lines {
    /// The loop along one line.
    pub along: Loop,
    /// The loops that lead from line to line, innermost first.
    pub across: Vec<Loop>,
}

impl Lines {
    /// The lines along `axis` of two layouts of one shape.
    pub fn new(input: &Layout, output: &Layout, axis: usize) -> Self {
        let along = Loop { len: input.shape()[axis], strides: vec![input.strides()[axis], output.strides()[axis]] };
        let other_axes = output.fastest_first().into_iter().filter(|&other| other != axis);
        Self { along, across: merged_loops(input.shape(), &[input.strides(), output.strides()], other_axes) }
    }

    /// `count` lines of `len` elements, one after another in both arrays.
    pub fn packed(count: usize, len: usize) -> Self {
        let along = Loop { len, strides: vec![1; 2] };
        Self { along, across: vec![Loop { len: count, strides: vec![len as isize; 2] }] }
    }

    pub fn count(&self) -> usize {
        loop_count(&self.across)
    }

    /// Whether the next line is nearer in memory than a line's own next element, as the columns of a row-major matrix are.
    pub fn are_interleaved(&self) -> bool {
        self.across.first().is_some_and(|inner| inner.strides[OUTPUT] < self.along.strides[OUTPUT])
    }
}
