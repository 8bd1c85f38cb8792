//! Checks on the axes that callers name.

use std::ops::{Bound, Range, RangeBounds};

use crate::{Error, Result};

/// The length of `axis`, if `shape` has it.
pub(crate) fn check_axis(shape: &[usize], axis: usize) -> Result<usize> {
    shape.get(axis).copied().ok_or_else(|| Error::NoSuchAxis { axis, shape: shape.to_vec() })
}

/// One flag for each axis of `shape`, which says whether `axes` names it. An axis that is missing or named twice is an error.
pub(crate) fn axis_flags(shape: &[usize], axes: &[usize]) -> Result<Vec<bool>> {
    let mut named = vec![false; shape.len()];
    for &axis in axes {
        check_axis(shape, axis)?;
        if named[axis] {
            return Err(Error::RepeatedAxis { axis });
        }
        named[axis] = true;
    }
    Ok(named)
}

/// The indices that `range` names on an `axis` of length `len`, or an error if it goes beyond the axis or backwards.
pub(crate) fn check_range(axis: usize, len: usize, range: impl RangeBounds<usize>) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start as i128,
        Bound::Excluded(&before) => before as i128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last as i128 + 1,
        Bound::Excluded(&end) => end as i128,
        Bound::Unbounded => len as i128,
    };

    if start.max(end) > len as i128 {
        return Err(Error::OutOfRange { index: start.max(end), axis, len });
    }
    if start > end {
        return Err(Error::invalid(format!("the slice {start}..{end} of axis {axis} ends before it starts")));
    }
    Ok(start as usize..end as usize)
}
