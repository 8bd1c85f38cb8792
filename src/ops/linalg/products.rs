//! Products of vectors, matrices and tensors, and the trace. All take integers too, which wrap.

use super::checks::{matrix_sides, row_major};
use crate::array::Placement;
use crate::layout::{Layout, aligned_len, axis_flags, broadcast_shapes, check_axis};
use crate::ops::matmul::{Factors, MatMul};
use crate::{ArrayRef, Element, Error, NDArray, Order, Result};

/// The matrix product over the last two axes, with the others broadcast as a batch: NumPy's `@`. It is
/// [`ArrayRef::matmul`] for every type of element.
///
/// A vector is a row on the left and a column on the right, and the result lacks that axis.
///
/// # Errors
/// If the shapes are not `[.., m, k]` or `[k]`, and `[.., k, n]` or `[k]`, with batches that broadcast together, or
/// [the device fails](super#failures-of-the-device).
pub fn matmul<T: Element>(left: &ArrayRef<T>, right: &ArrayRef<T>) -> Result<NDArray<T>> {
    if !T::DTYPE.is_integer() {
        return MatMul::default().product(left.raw(), right.raw()).map(NDArray::from_raw);
    }

    // The terms [.., m, k, n] are summed as they are made.
    let factors = Factors::new(left.raw(), right.raw())?;
    let rows = factors.left.typed::<T>();
    let columns = factors.right.typed::<T>();
    let terms = rows.view().insert_axis(rows.rank())? * columns.view().insert_axis(columns.rank() - 2)?;
    row_major(terms.sum(factors.matrix_shape.len() - 1).eval()?)?.reshape(factors.product_shape)
}

/// The sum of products over pairs of axes: `left_axes[i]` of `left` runs with `right_axes[i]` of `right`. Nothing is conjugated.
///
/// The result has the other axes of `left`, and then the other axes of `right`. NumPy's `axes=2` is the last two of `left` with the
/// first two of `right`.
///
/// ```
/// use larmor::{NDArray, linalg::tensordot};
/// let mixing = NDArray::full([4, 8], 0.5f32)?;
/// let coils = NDArray::full([64, 8, 48], 1.0f32)?;
/// let virtual_coils = tensordot(&mixing, &coils, &[1], &[1])?;
/// assert_eq!(virtual_coils.shape(), [4, 64, 48]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If an axis is missing or named twice, the paired axes differ in number or length, or
/// [the device fails](super#failures-of-the-device).
pub fn tensordot<T: Element>(
    left: &ArrayRef<T>,
    right: &ArrayRef<T>,
    left_axes: &[usize],
    right_axes: &[usize],
) -> Result<NDArray<T>> {
    let left_free = other_axes(left.shape(), left_axes)?;
    let right_free = other_axes(right.shape(), right_axes)?;
    let left_summed = lengths(left.shape(), left_axes);
    let right_summed = lengths(right.shape(), right_axes);
    if left_summed != right_summed {
        return Err(Error::shape_mismatch("the axes that tensordot sums over", &left_summed, &right_summed));
    }

    let sorted_left = left.view().permute(&[&left_free, left_axes].concat())?;
    let sorted_right = right.view().permute(&[right_axes, &right_free].concat())?;
    let left_matrix = sorted_left.reshaped(matrix_shape(left.shape(), &left_free, left_axes))?;
    let right_matrix = sorted_right.reshaped(matrix_shape(right.shape(), right_axes, &right_free))?;
    let product = matmul(&left_matrix, &right_matrix)?;
    product.reshape([lengths(left.shape(), &left_free), lengths(right.shape(), &right_free)].concat())
}

/// The axes of `shape` that are not among `axes`, which are checked.
fn other_axes(shape: &[usize], axes: &[usize]) -> Result<Vec<usize>> {
    let is_named = axis_flags(shape, axes)?;
    Ok((0..shape.len()).filter(|&axis| !is_named[axis]).collect())
}

fn lengths(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    axes.iter().map(|&axis| shape[axis]).collect()
}

/// The shape of the matrix that has `row_axes` of `shape` joined into one axis, and `column_axes` into another.
fn matrix_shape(shape: &[usize], row_axes: &[usize], column_axes: &[usize]) -> [usize; 2] {
    [row_axes, column_axes].map(|axes| lengths(shape, axes).iter().product())
}

/// The inner products `Σ conj(left) right` of the vectors along `axis` of the shape that the two broadcast to. The result lacks that axis.
///
/// # Errors
/// If the shapes do not broadcast, either lacks `axis`, its lengths differ, or [the device fails](super#failures-of-the-device).
pub fn vecdot<T: Element>(left: &ArrayRef<T>, right: &ArrayRef<T>, axis: usize) -> Result<NDArray<T>> {
    shape_of_vectors("the vectors of vecdot", left.shape(), right.shape(), axis)?;
    (left.conj() * right).sum(axis).eval()
}

/// The cross products of the vectors of length 3 along `axis` of the shape that the two broadcast to, which the result has.
///
/// # Errors
/// If the shapes do not broadcast, either lacks `axis`, its lengths are not 3, or [the device fails](super#failures-of-the-device).
pub fn cross<T: Element>(left: &ArrayRef<T>, right: &ArrayRef<T>, axis: usize) -> Result<NDArray<T>> {
    let shape = shape_of_vectors("the vectors of cross", left.shape(), right.shape(), axis)?;
    if shape[axis] != 3 {
        return Err(Error::invalid(format!("cross takes vectors of length 3, but axis {axis} has {}", shape[axis])));
    }

    let placement = Placement::of([left.raw(), right.raw()])?;
    let mut product = NDArray::<T>::zeros_in(Layout::packed(&shape, Order::RowMajor)?, placement.0)?;
    let left = left.view().broadcast(&shape)?;
    let right = right.view().broadcast(&shape)?;
    for [x, y, z] in [[0, 1, 2], [1, 2, 0], [2, 0, 1]] {
        let forwards = left.clone().index_axis(axis, y)? * right.clone().index_axis(axis, z)?;
        let backwards = left.clone().index_axis(axis, z)? * right.clone().index_axis(axis, y)?;
        product.view_mut().index_axis(axis, x)?.assign(forwards - backwards)?;
    }
    Ok(product)
}

/// The shape that two arrays of vectors along its `axis` broadcast to. The vectors themselves must not be broadcast.
fn shape_of_vectors(what: &'static str, left: &[usize], right: &[usize], axis: usize) -> Result<Vec<usize>> {
    let mismatch = || Error::shape_mismatch(what, left, right);
    let shape = broadcast_shapes(left, right).map_err(|_| mismatch())?;
    let len = check_axis(&shape, axis)?;
    for own in [left, right] {
        if axis + own.len() < shape.len() || aligned_len(own, shape.len(), axis) != len {
            return Err(mismatch());
        }
    }
    Ok(shape)
}

/// The matrix `[m, n]` of the products of each element of the vector `left` `[m]` with each of `right` `[n]`. Nothing is conjugated.
///
/// # Errors
/// If either is not a vector, or [the device fails](super#failures-of-the-device).
pub fn outer<T: Element>(left: &ArrayRef<T>, right: &ArrayRef<T>) -> Result<NDArray<T>> {
    if left.rank() != 1 || right.rank() != 1 {
        return Err(Error::shape_mismatch("the outer product of vectors [m] and [n]", left.shape(), right.shape()));
    }
    (left.view().insert_axis(1)? * right).eval()
}

/// The sum of a diagonal of each matrix of `a` `[.., m, n]`, as `[..]`. `offset` is 0 for the main one, and positive above it.
///
/// The sum has the type of `a`, so [`cast`](ArrayRef::cast) narrow integers first.
///
/// # Errors
/// If `a` has fewer than two axes, or [the device fails](super#failures-of-the-device).
pub fn trace<T: Element>(a: &ArrayRef<T>, offset: isize) -> Result<NDArray<T>> {
    matrix_sides("trace", a.shape())?;
    a.view().diagonal(offset)?.sum(a.rank() - 2).eval()
}
