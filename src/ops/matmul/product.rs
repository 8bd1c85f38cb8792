//! A batch of matrix products, as both back ends are given it.

use crate::Result;
use crate::array::RawRef;
use crate::layout::{Layout, Loop, merged_loops};

// The place of each array among a product's strides.
pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;
pub(super) const OUTPUT: usize = 2;

/// The strides of a matrix, in elements.
#[derive(Clone, Copy)]
pub(super) struct MatrixStrides {
    /// From one row to the next.
    pub down: isize,
    /// From one column to the next.
    pub across: isize,
}

impl MatrixStrides {
    /// The offset of the element at `row` and `column`.
    #[inline]
    pub fn offset(self, row: usize, column: usize) -> isize {
        row as isize * self.down + column as isize * self.across
    }
}

/// A matrix of `rows × depth` times one of `depth × columns`, for each iteration of `batch`.
pub(super) struct Product<'a> {
    pub left: &'a RawRef,
    pub right: &'a RawRef,
    /// Whether the left operand is conjugated, and whether the right one is.
    pub conjugate: [bool; 2],
    /// The strides within a matrix of the left operand, the right one and the output.
    pub strides: [MatrixStrides; 3],
    /// The loops over the matrices, with a stride for each of those three arrays.
    pub batch: Vec<Loop>,
    pub rows: usize,
    pub columns: usize,
    /// The number of terms in each result.
    pub depth: usize,
}

impl<'a> Product<'a> {
    /// Describes the product of arrays whose shapes have been checked.
    pub fn new(left: &'a RawRef, right: &'a RawRef, output: &RawRef, conjugate: [bool; 2]) -> Result<Self> {
        let arrays = [left, right, output];
        let (batch_shape, &[rows, columns]) = output.shape().split_last_chunk().expect("the shape has been checked");
        let depth = left.shape()[left.shape().len() - 1];

        let mut layouts = Vec::new();
        for array in arrays {
            let matrix_shape = &array.shape()[array.shape().len() - 2..];
            layouts.push(array.layout().broadcast(&[batch_shape, matrix_shape].concat())?);
        }
        let batch_strides: Vec<&[isize]> = layouts.iter().map(Layout::strides).collect();
        let batch = merged_loops(batch_shape, &batch_strides, (0..batch_shape.len()).rev());

        let strides = arrays.map(|array| {
            let &[down, across] = array.layout().strides().last_chunk().expect("the shape has been checked");
            MatrixStrides { down, across }
        });
        Ok(Self { left, right, conjugate, strides, batch, rows, columns, depth })
    }
}
