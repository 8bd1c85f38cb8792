//! Repeating each element along an axis.

use super::indices::with_axis_replaced;
use crate::array::Placement;
use crate::error::check_limit;
use crate::layout::check_axis;
use crate::{ArrayRef, Element, Error, NDArray, Result};

/// Repeating elements, each beside its copies.
impl<T: Element> ArrayRef<T> {
    /// Repeats each element `count` times along `axis`: `numpy.repeat`.
    ///
    /// ```
    /// use larmor::NDArray;
    /// let a = NDArray::from_vec(3, vec![7, 8, 9])?;
    /// assert_eq!(a.repeat(0, 2)?.to_vec()?, [7, 7, 8, 8, 9, 9]);
    /// assert_eq!(a.repeat_each(0, &NDArray::from_vec(3, vec![1, 0, 2])?)?.to_vec()?, [7, 9, 9]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such `axis`, the result is too large for memory, or the array's GPU is lost.
    pub fn repeat(&self, axis: usize, count: usize) -> Result<NDArray<T>> {
        let len = check_axis(self.shape(), axis)?;
        let Some(new_len) = len.checked_mul(count) else {
            return Err(Error::Overflow {
                what: format!("the length of {len} elements repeated {count} times"),
                target: "usize",
            });
        };
        let layout = self.raw().layout().packed_like(&with_axis_replaced(self.shape(), axis, &[new_len]))?;
        let mut result = NDArray::zeros_in(layout, self.device())?;

        // With an axis of its own for the copies, this is a broadcast.
        let mut by_copy = result.view_mut().reshape(with_axis_replaced(self.shape(), axis, &[len, count]))?;
        by_copy.assign(self.view().insert_axis(axis + 1)?)?;
        drop(by_copy);
        Ok(result)
    }

    /// Repeats each element along `axis` as often as its entry in `counts` says: `numpy.repeat` with an array.
    ///
    /// `counts` has one axis of that length, or broadcasts to one. A GPU reads one number back: the result's length.
    ///
    /// # Errors
    /// If there is no such `axis`, `counts` has another shape or a sum that is not below 2³² - 1, the arrays are on two GPUs, or their
    /// GPU lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn repeat_each(&self, axis: usize, counts: &ArrayRef<u32>) -> Result<NDArray<T>> {
        let len = check_axis(self.shape(), axis)?;
        let placement = Placement::of([self.raw(), counts.raw()])?;
        self.gather(axis, &repeated_indices(counts, len, &placement)?)
    }
}

/// Each index below `len`, as often as its entry in `counts` says.
fn repeated_indices(counts: &ArrayRef<u32>, len: usize, placement: &Placement) -> Result<NDArray<u32>> {
    check_limit("the length of an axis whose elements have counts", len as u64, u32::MAX.into())?;
    let counts = counts.view().broadcast(&[len])?;
    if len == 0 {
        return NDArray::zeros(0);
    }
    let counts = match &placement.0 {
        Some(device) => counts.expr().eval_on(device)?.into(),
        None => counts,
    };
    let ends = counts.cumulative_sum(0)?;

    // A sum that has just wrapped is less than its last term.
    let total = ends.less(&counts).select(u32::MAX, &ends).max(..).item()?;
    if total == u32::MAX {
        return Err(Error::Overflow { what: "the sum of the counts of repeats".into(), target: "u32" });
    }

    // The index at a place is the number of elements whose copies have all ended by then.
    let indices = ends.bincount_below(total as usize)?.cumulative_sum(0)?;
    indices.raw().remember_upper_bound(len as u32 - 1);
    Ok(indices)
}
