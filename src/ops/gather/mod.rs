//! Reading and writing along an axis at the places that an index array gives.
//!
//! The array that is indexed is called the *whole*, and the elements at the indices are *picked*. An index's *rank* is its own place
//! in the row-major order of the index array. Where a scatter has equal indices, the one with the highest rank is the *winner*.

mod picking;

use self::picking::Picking;
use super::indices::{check_indices, with_axis_replaced};
use crate::array::{Placement, RawArray, RawRef};
use crate::layout::{Layout, broadcast_shapes, check_axis};
use crate::{ArrayRef, Element, Error, NDArray, Order, Result};

/// Indexing by arrays. The indices are checked first.
///
/// On a GPU that reads nothing back if the way that they were made keeps them in range, as `argmin`, `argsort` and `minimum(len - 1)`
/// do. For other indices that a GPU has written, one number is read back the first time that they are used.
impl<T: Element> ArrayRef<T> {
    /// The elements at `indices` along `axis`, whose place the axes of `indices` take: `numpy.take`.
    ///
    /// ```
    /// use larmor::NDArray;
    /// let a = NDArray::from_vec([2, 3], vec![1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(a.gather(1, &NDArray::from_vec(2, vec![2, 0])?)?.to_vec()?, [3, 1, 6, 4]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such `axis`, an index is beyond its end, the arrays are on two GPUs, or their GPU lacks the type `T`. Also if
    /// memory runs out or the GPU is lost.
    pub fn gather(&self, axis: usize, indices: &ArrayRef<u32>) -> Result<NDArray<T>> {
        gather(self.raw(), axis, indices).map(NDArray::from_raw)
    }

    /// The elements at `indices` along `axis`, where each line along that axis has its own indices: `numpy.take_along_axis`.
    ///
    /// The two arrays have the same number of axes, and the others broadcast. Along axis 1, `result[i, j]` is `self[i, indices[i, j]]`.
    ///
    /// # Errors
    /// If there is no such `axis`, the shapes do not fit, an index is beyond the end of the axis, the arrays are on two GPUs, or their
    /// GPU lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn take_along_axis(&self, axis: usize, indices: &ArrayRef<u32>) -> Result<NDArray<T>> {
        take_along_axis(self.raw(), axis, indices).map(NDArray::from_raw)
    }

    /// Writes `values`, which broadcast to the shape that [`gather`](Self::gather) would give, at `indices` along `axis`.
    /// Where an index comes twice, the last in row-major order wins.
    ///
    /// # Errors
    /// If there is no such `axis`, an index is beyond its end, `values` do not broadcast, the arrays are on two GPUs, or their GPU
    /// lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn scatter(&mut self, axis: usize, indices: &ArrayRef<u32>, values: &ArrayRef<T>) -> Result<()> {
        let device = Placement::of([self.raw(), indices.raw(), values.raw()])?.device();
        check_indices(self.shape(), axis, indices, &device)?;
        let values = values.view().broadcast(&with_axis_replaced(self.shape(), axis, indices.shape()))?;
        let picking = Picking::new(self.raw(), axis, indices.raw(), values.raw())?;
        picking.scatter(&device, values.raw(), self.raw_mut())
    }
}

fn gather(whole: &RawRef, axis: usize, indices: &ArrayRef<u32>) -> Result<RawArray> {
    let placement = Placement::of([whole, indices.raw()])?;
    let device = placement.device();
    check_indices(whole.shape(), axis, indices, &device)?;

    let mut picked = new_picked(whole, &with_axis_replaced(whole.shape(), axis, indices.shape()), placement)?;
    Picking::new(whole, axis, indices.raw(), &picked)?.gather(&device, whole, &mut picked)?;
    Ok(picked)
}

fn take_along_axis(whole: &RawRef, axis: usize, indices: &ArrayRef<u32>) -> Result<RawArray> {
    check_axis(whole.shape(), axis)?;
    let shape = match broadcast_shapes(&with_axis_replaced(whole.shape(), axis, &[1]), indices.shape()) {
        Ok(shape) if indices.rank() == whole.shape().len() => shape,
        _ => return Err(Error::shape_mismatch("taking along an axis", whole.shape(), indices.shape())),
    };
    let placement = Placement::of([whole, indices.raw()])?;
    let device = placement.device();
    check_indices(whole.shape(), axis, indices, &device)?;

    let mut picked = new_picked(whole, &shape, placement)?;
    Picking::per_line(whole, axis, indices.raw(), &picked)?.gather(&device, whole, &mut picked)?;
    Ok(picked)
}

/// An array of `shape` for elements that will be picked from `whole`. It is column-major if that is.
fn new_picked(whole: &RawRef, shape: &[usize], placement: Placement) -> Result<RawArray> {
    let is_column_major = whole.layout().is_packed(Order::ColumnMajor) && !whole.layout().is_packed(Order::RowMajor);
    let order = if is_column_major { Order::ColumnMajor } else { Order::RowMajor };
    RawArray::zeros(whole.dtype(), Layout::packed(shape, order)?, placement.0)
}
