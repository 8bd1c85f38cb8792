//! Checks on the shapes of matrices and on whether their factorisation succeeded, and the shaping of results.

use crate::array::RawRef;
use crate::layout::{Layout, broadcast_shapes};
use crate::{ArrayRef, DType, Element, Error, NDArray, Order, Result, View};

/// The rows and the columns of matrices of this `shape`, which `function` was given.
pub(super) fn matrix_sides(function: &str, shape: &[usize]) -> Result<[usize; 2]> {
    let sides = shape.last_chunk().copied();
    sides.ok_or_else(|| Error::invalid(format!("{function} takes matrices [.., m, n], not shape {shape:?}")))
}

/// The side of the square matrices of this `shape`, which `function` was given.
pub(super) fn square_side(function: &str, shape: &[usize]) -> Result<usize> {
    match shape {
        [.., rows, columns] if rows == columns => Ok(*rows),
        _ => Err(Error::invalid(format!("{function} takes square matrices [.., n, n], not shape {shape:?}"))),
    }
}

/// The right-hand sides of equations whose matrices have the checked `shape`, with a vector as one column.
pub(super) fn as_columns<'a, T: Element>(shape: &[usize], right: &'a ArrayRef<T>) -> Result<View<'a, T>> {
    let columns = if right.rank() == 1 { right.view().insert_axis(1)? } else { right.view() };
    match (shape, columns.shape()) {
        ([batch @ .., rows, _], [right_batch @ .., right_rows, _])
            if rows == right_rows && broadcast_shapes(batch, right_batch).is_ok() =>
        {
            Ok(columns)
        }
        _ => Err(Error::shape_mismatch(
            "matrices [.., m, n] and right-hand sides [m] or [.., m, k]",
            shape,
            right.shape(),
        )),
    }
}

/// Undoes [`as_columns`] for the `solution`.
pub(super) fn shaped_as_right<T: Element>(solution: NDArray<T>, right: &ArrayRef<T>) -> Result<NDArray<T>> {
    if right.rank() != 1 {
        return Ok(solution);
    }
    let shape = solution.shape()[..solution.rank() - 1].to_vec();
    solution.reshape(shape)
}

/// The index of the first matrix whose flag in `failures` is 1, in the last `batch_rank` axes. A GPU reads one number back.
pub(super) fn first_failure(failures: &RawRef, batch_rank: usize) -> Result<Option<Vec<usize>>> {
    let Some(mut number) = first_flagged(failures)? else { return Ok(None) };
    let mut index = vec![0; batch_rank];
    for (place, len) in index.iter_mut().rev().zip(failures.shape().iter().rev()) {
        *place = number % len;
        number /= len;
    }
    Ok(Some(index))
}

/// The number of the first of the real `flags` that is 1.
fn first_flagged(flags: &RawRef) -> Result<Option<usize>> {
    if flags.dtype() == DType::F64 {
        return Ok(flags.typed::<f64>().host()?.iter().position(|flag| flag == 1.0));
    }
    let flags = flags.typed::<f32>();
    if flags.raw().mirror().current_holder().is_none() || flags.raw().mirror().is_on_host() {
        return Ok(flags.host()?.iter().position(|flag| flag == 1.0));
    }
    let counted_from_one = (flags.max(..).cast::<u32>() * (flags.argmax(..) + 1)).item()?;
    Ok((counted_from_one as usize).checked_sub(1))
}

/// `matrices` with their rows and columns exchanged. Nothing is copied.
pub(super) fn transposed<T: Element>(matrices: NDArray<T>) -> Result<NDArray<T>> {
    let mut axes: Vec<usize> = (0..matrices.rank()).collect();
    axes[matrices.rank() - 2..].reverse();
    matrices.permute(&axes)
}

/// `array` itself if it is row-major, and otherwise a copy that is.
pub(super) fn row_major<T: Element>(array: NDArray<T>) -> Result<NDArray<T>> {
    if array.is_packed(Order::RowMajor) { Ok(array) } else { array.to_order(Order::RowMajor) }
}

/// Row-major zeros of `shape` on the device of `other`.
pub(super) fn zeros_beside<T: Element>(shape: &[usize], other: &RawRef) -> Result<NDArray<T>> {
    NDArray::zeros_in(Layout::packed(shape, Order::RowMajor)?, other.mirror().device())
}
