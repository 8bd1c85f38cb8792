//! The operands of a matrix product, with their shapes checked and vectors made matrices.

use crate::array::{RawRef, RawView};
use crate::layout::broadcast_shapes;
use crate::{Error, Result};

/// Matrices `[.., m, k]` and `[.., k, n]` whose batches broadcast together.
pub(in crate::ops) struct Factors<'a> {
    pub left: RawView<'a>,
    pub right: RawView<'a>,
    /// `[.., m, n]`.
    pub matrix_shape: Vec<usize>,
    /// The shape of the result, which lacks `m` if the left operand was a vector, and `n` if the right one was.
    pub product_shape: Vec<usize>,
}

impl<'a> Factors<'a> {
    /// Takes a vector as a row on the left and as a column on the right, and refuses shapes that do not fit.
    pub fn new(left: &'a RawRef, right: &'a RawRef) -> Result<Self> {
        let mismatch =
            || Error::shape_mismatch("a matrix product of [.., m, k] and [.., k, n]", left.shape(), right.shape());
        let left_matrices = as_matrices(left, 0)?;
        let right_matrices = as_matrices(right, 1)?;
        let &[ref left_batch @ .., rows, depth] = left_matrices.shape() else { return Err(mismatch()) };
        let &[ref right_batch @ .., right_depth, columns] = right_matrices.shape() else { return Err(mismatch()) };
        if depth != right_depth {
            return Err(mismatch());
        }

        let mut product_shape = broadcast_shapes(left_batch, right_batch).map_err(|_| mismatch())?;
        let matrix_shape = [&product_shape[..], &[rows, columns]].concat();
        if left.shape().len() > 1 {
            product_shape.push(rows);
        }
        if right.shape().len() > 1 {
            product_shape.push(columns);
        }
        Ok(Self { left: left_matrices, right: right_matrices, matrix_shape, product_shape })
    }
}

/// A view of `operand`, which gets `new_axis` if it is a vector.
fn as_matrices(operand: &RawRef, new_axis: usize) -> Result<RawView<'_>> {
    if operand.shape().len() == 1 {
        operand.view().relayout(|layout| layout.insert_axis(new_axis))
    } else {
        Ok(operand.view())
    }
}
