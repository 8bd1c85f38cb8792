//! An element's index as a value of an expression, and the matrices that are made of it.
//!
//! A back end knows each element's offset in every operand. So an index is given to it as one more operand, which has no memory,
//! and whose stride is 1 along the axis and 0 along the others. The offset in that operand is the index.

use super::Expr;
use super::method_macro::methods;
use super::node::{Kind, Node};
use crate::array::{RawArray, RawView};
use crate::error::check_limit;
use crate::layout::{Extents, Layout, PerAxis, check_axis};
use crate::{DType, Element, Order, Result};

/// The index along one `axis` of each element of a `shape`.
#[derive(Clone)]
pub(super) struct Index {
    pub shape: Vec<usize>,
    pub axis: usize,
}

impl Index {
    /// The shape, if it has the axis and a `u32` holds every index of that.
    pub fn checked_shape(&self) -> Result<PerAxis<usize>> {
        let len = check_axis(&self.shape, self.axis)?;
        check_limit("the length of an axis whose indices are wanted", len as u64, u32::MAX.into())?;
        Layout::packed(&self.shape, Order::RowMajor)?;
        Ok(PerAxis::from_slice(&self.shape))
    }

    /// An array in which each element's offset is its index. It is never read, so it never takes memory.
    pub fn operand(&self) -> Result<RawView<'static>> {
        let mut line = vec![1; self.shape.len()];
        line[self.axis] = self.shape[self.axis];
        Ok(RawArray::zeros(DType::U32, Layout::packed(&line, Order::RowMajor)?, None)?.into())
    }
}

/// An expression of `shape`, in which each element is its own index along `axis`. It takes no memory.
///
/// Like the other expressions that read no array, it runs on the device of what it is combined with or written to. By itself it
/// runs on the CPU, or where [`eval_on`](Expr::eval_on) says.
///
/// ```
/// use larmor::{NDArray, ops};
/// let image = NDArray::full([2, 3], 10u32)?;
/// let column = ops::index(image.shape(), 1);
/// assert_eq!((&image * column).eval()?.to_vec()?, [0, 10, 20, 0, 10, 20]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// Evaluating it fails if `shape` has no such axis, or if that is longer than a `u32` counts.
#[doc(alias = "indices", alias = "iota")]
pub fn index<'a>(shape: impl Extents, axis: usize) -> Expr<'a, u32> {
    let index = Index { shape: shape.extents().to_vec(), axis };
    Expr::new(Node::new(Kind::Index(index), DType::U32, []))
}

/// The identity matrix with `len` rows and columns, as an expression that takes no memory.
#[doc(alias = "identity")]
pub fn eye<'a, T: Element>(len: usize) -> Expr<'a, T> {
    eye_with_offset([len, len], 0)
}

/// A matrix of `shape` with 1 where `column - row` is `offset` and 0 elsewhere, as an expression that takes no memory.
pub fn eye_with_offset<'a, T: Element>(shape: [usize; 2], offset: isize) -> Expr<'a, T> {
    let diagonal = Diagonal::new(shape, offset);
    diagonal.column.equal(diagonal.row).cast()
}

/// The row and the column of each element of a matrix, one of them shifted so that they are equal on some diagonal.
struct Diagonal<'a> {
    row: Expr<'a, u32>,
    column: Expr<'a, u32>,
}

impl Diagonal<'_> {
    /// The diagonal on which `column - row` is `offset`, in a matrix of `shape`.
    fn new(shape: [usize; 2], offset: isize) -> Self {
        let [rows, columns] = shape;
        if rows.saturating_add(columns) > u32::MAX as usize {
            let refusal = Expr::invalid(format!("a matrix of shape {shape:?} has more diagonals than a u32 counts"));
            return Self { row: refusal.clone(), column: refusal };
        }

        // All diagonals that miss the matrix on one side are alike, so the nearest stands for them.
        let above = offset.max(0).unsigned_abs().min(columns) as u32;
        let below = offset.min(0).unsigned_abs().min(rows) as u32;
        Self { row: index(shape, 0) + above, column: index(shape, 1) + below }
    }
}

impl<'a, T: Element> Expr<'a, T> {
    /// Sets to 0 the elements of each matrix that are above the diagonal at `offset`, or else those that are below it.
    fn triangle(self, offset: isize, is_lower: bool) -> Self {
        // An invalid expression keeps its own error.
        let Ok(shape) = self.shape() else { return self };
        let Some(&matrix) = shape.last_chunk() else {
            return Self::invalid(format!("a triangle needs two axes or more, and the shape is {shape:?}"));
        };

        let Diagonal { row, column } = Diagonal::new(matrix, offset);
        let is_kept = if is_lower { column.less_equal(row) } else { row.less_equal(column) };
        self.masked(is_kept)
    }
}

methods! {
    //! Triangles of the matrices in the last two axes. Each starts a lazy [`Expr`].

    /// The lower triangle of each matrix in the last two axes: the elements whose `column - row` is at most `offset`, and 0 elsewhere.
    fn tril[](x, offset: isize) -> T where [] {
        x.triangle(offset, true)
    }

    /// The upper triangle of each matrix in the last two axes: the elements whose `column - row` is at least `offset`, and 0 elsewhere.
    fn triu[](x, offset: isize) -> T where [] {
        x.triangle(offset, false)
    }
}
