//! Checks on the axes that callers name.

use crate::{Error, Result};

/// The length of `axis`, if `shape` has it.
pub(crate) fn check_axis(shape: &[usize], axis: usize) -> Result<usize> {
    shape.get(axis).copied().ok_or_else(|| Error::NoSuchAxis { axis, shape: shape.to_vec() })
}

/// For each axis of `shape`, whether `axes` names it. Each may be named once.
pub(crate) fn axis_flags(shape: &[usize], axes: &[usize]) -> Result<Vec<bool>> {
    let mut named = vec![false; shape.len()];
    for &axis in axes {
        check_axis(shape, axis)?;
        if std::mem::replace(&mut named[axis], true) {
            return Err(Error::RepeatedAxis { axis });
        }
    }
    Ok(named)
}
