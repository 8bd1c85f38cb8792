//! NumPy's broadcasting rule.

use crate::{Error, Result};

/// The shape that two shapes broadcast to: aligned at their last axes, a length of 1 or a missing axis stretches.
///
/// ```
/// assert_eq!(larmor::layout::broadcast_shapes(&[8, 1, 5], &[3, 1])?, [8, 3, 5]);
/// # Ok::<(), larmor::Error>(())
/// ```
pub fn broadcast_shapes(left: &[usize], right: &[usize]) -> Result<Vec<usize>> {
    let rank = left.len().max(right.len());
    let len = |shape: &[usize], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |own| shape[own]);
    (0..rank)
        .map(|axis| match (len(left, axis), len(right, axis)) {
            (a, b) if a == b || b == 1 => Ok(a),
            (1, b) => Ok(b),
            _ => Err(Error::shape_mismatch("broadcasting", left, right)),
        })
        .collect()
}
