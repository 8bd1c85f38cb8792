//! NumPy's broadcasting rule.

use crate::{Error, Result};

/// The shape that two shapes broadcast to: aligned at their last axes, a length of 1 or a missing axis stretches.
///
/// ```
/// assert_eq!(larmor::layout::broadcast_shapes(&[8, 1, 5], &[3, 1])?, [8, 3, 5]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If the lengths of an axis differ, and neither is 1.
pub fn broadcast_shapes(left: &[usize], right: &[usize]) -> Result<Vec<usize>> {
    let rank = left.len().max(right.len());
    let mut shape = Vec::with_capacity(rank);
    for axis in 0..rank {
        let left_len = aligned_len(left, rank, axis);
        let right_len = aligned_len(right, rank, axis);
        if left_len != right_len && left_len != 1 && right_len != 1 {
            return Err(Error::shape_mismatch("broadcasting", left, right));
        }
        shape.push(if left_len == 1 { right_len } else { left_len });
    }
    Ok(shape)
}

/// The length of `axis` of `shape`, once axes of length 1 have been put in front of it to make `rank`.
pub(crate) fn aligned_len(shape: &[usize], rank: usize, axis: usize) -> usize {
    let added = rank - shape.len();
    if axis < added { 1 } else { shape[axis - added] }
}
