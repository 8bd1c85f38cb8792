//! Finding where values belong in a sorted array.

use super::lines::{Lines, check_index_range, checked_device};
use super::{cpu, gpu};
use crate::array::{Placement, RawArray, RawRef};
use crate::{ArrayRef, DType, Error, NDArray, Ordered, Result};

/// Where [`searchsorted`](ArrayRef::searchsorted) puts a value that equals some of the sorted elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Side {
    /// Before them, so that its index is the number of lesser elements.
    #[default]
    Left,
    /// After them, so that its index is the number of elements that are not greater.
    Right,
}

/// Searching in an array that has one axis.
impl<T: Ordered> ArrayRef<T> {
    /// For each of `values`, the index at which it could be inserted into this ascending array to keep that sorted. The order is that
    /// of [`sort`](Self::sort), with NaN last. It is not checked that the array is sorted.
    ///
    /// ```
    /// use larmor::{NDArray, ops::Side};
    /// let edges = NDArray::from_vec(3, vec![10, 20, 30])?;
    /// let values = NDArray::from_vec(3, vec![5, 20, 99])?;
    /// assert_eq!(edges.searchsorted(&values, Side::Left)?.to_vec()?, [0, 1, 3]);
    /// assert_eq!(edges.searchsorted(&values, Side::Right)?.to_vec()?, [0, 2, 3]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If this array has not one axis or is too long for `u32` indices, the arrays are on two GPUs, or their GPU lacks the type `T`.
    /// Also if memory runs out or the GPU is lost.
    pub fn searchsorted(&self, values: &ArrayRef<T>, side: Side) -> Result<NDArray<u32>> {
        search(self.raw(), values.raw(), side).map(NDArray::from_raw)
    }

    /// For each of `values`, the index at which it could be inserted into this array if that were in the order of `sorter`. That has
    /// the indices that sort this array, as [`argsort`](Self::argsort) gives them.
    ///
    /// # Errors
    /// If this array has not one axis or is too long for `u32` indices, `sorter` has another shape or an index beyond the end, the
    /// arrays are on two GPUs, or their GPU lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn searchsorted_by(&self, values: &ArrayRef<T>, side: Side, sorter: &ArrayRef<u32>) -> Result<NDArray<u32>> {
        check_searched(self.shape())?;
        if sorter.shape() != self.shape() {
            return Err(Error::shape_mismatch("an array and its sorter", self.shape(), sorter.shape()));
        }
        self.gather(0, sorter)?.searchsorted(values, side)
    }
}

/// Refuses an array of `shape` that cannot be searched.
fn check_searched(shape: &[usize]) -> Result<()> {
    let &[len] = shape else {
        return Err(Error::invalid(format!(
            "an array that is searched must have one axis, but its shape is {shape:?}"
        )));
    };
    check_index_range(len)
}

fn search(sorted: &RawRef, values: &RawRef, side: Side) -> Result<RawArray> {
    check_searched(sorted.shape())?;
    let device = checked_device([sorted, values])?;
    let placement = Placement::of([sorted, values])?;
    if sorted.layout().len() == 0 || values.layout().len() == 0 {
        return RawArray::zeros(DType::U32, values.layout().packed_like(values.shape())?, placement.0);
    }

    // As one line each, the two arrays have no gaps.
    let all_axes: Vec<usize> = (0..values.shape().len()).collect();
    let sorted = Lines::new(sorted, &[0], &device)?.array;
    let values = Lines::new(values, &all_axes, &device)?.array;
    let mut places = RawArray::zeros(DType::U32, values.layout().packed_like(values.shape())?, placement.0)?;
    match device.as_gpu() {
        Some(gpu) => gpu::search(&device, gpu, &sorted, &values, side, &mut places)?,
        None => cpu::search(&sorted, &values, side, &mut places)?,
    }
    places.remember_upper_bound(sorted.layout().len() as u32);
    Ok(places)
}
