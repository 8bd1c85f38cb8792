//! The distinct values of an array. A sort brings equal elements together, and each such *group* gives one value.

use super::Sort;
use super::lines::{Wanted, check_index_range, checked_device};
use crate::array::RawRef;
use crate::ops::Diff;
use crate::{ArrayRef, Complex, DType, Element, Float, NDArray, Order, Result, View};

/// The distinct values of an array, and how they relate to its elements: the result of [`unique_all`](ArrayRef::unique_all).
#[derive(Debug)]
#[non_exhaustive]
pub struct Unique<T: Element> {
    /// The distinct values, in ascending order.
    pub values: NDArray<T>,
    /// For each value, the index of the first element that has it, counted in row-major order.
    pub indices: NDArray<u32>,
    /// For each element, the index of its value. It has the array's shape.
    pub inverse_indices: NDArray<u32>,
    /// For each value, how many elements have it.
    pub counts: NDArray<u32>,
}

/// Distinct values. On a GPU their number is read back, because it is the length of the result.
impl<T: Element> ArrayRef<T> {
    /// The distinct values of the elements, in ascending order along one axis.
    ///
    /// Each NaN is a value of its own, and they come last. Of `-0.0` and `0.0`, the first in row-major order stands for both. Complex
    /// numbers ascend by their real parts, and then by their imaginary ones.
    ///
    /// # Errors
    /// If there are too many elements for `u32` indices, or the array's GPU lacks the type `T`. Also if memory runs out or the GPU is
    /// lost.
    pub fn unique_values(&self) -> Result<NDArray<T>> {
        let sorted = sorted_values(self)?;
        sorted.gather_where(&group_starts(&sorted)?)
    }

    /// The [distinct values](Self::unique_values), and how many elements have each.
    ///
    /// ```
    /// let a = larmor::NDArray::from_vec([2, 3], vec![7, 3, 7, 7, 5, 3])?;
    /// let (values, counts) = a.unique_counts()?;
    /// assert_eq!(values.to_vec()?, [3, 5, 7]);
    /// assert_eq!(counts.to_vec()?, [2, 1, 3]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are too many elements for `u32` indices, or the array's GPU lacks the type `T`. Also if memory runs out or the GPU is
    /// lost.
    pub fn unique_counts(&self) -> Result<(NDArray<T>, NDArray<u32>)> {
        let sorted = sorted_values(self)?;
        let starts = group_starts(&sorted)?.flat_nonzero()?;
        Ok((sorted.gather(0, &starts)?, group_lengths(&starts, self.len())?))
    }

    /// The [distinct values](Self::unique_values), and for each element the index of its value. Gathering the values by those gives
    /// the array back.
    ///
    /// # Errors
    /// If there are too many elements for `u32` indices, or the array's GPU lacks the type `T`. Also if memory runs out or the GPU is
    /// lost.
    pub fn unique_inverse(&self) -> Result<(NDArray<T>, NDArray<u32>)> {
        let (sorted, order) = sorted_values_and_indices(self)?;
        let is_start = group_starts(&sorted)?;
        let values = sorted.gather_where(&is_start)?;
        let inverse_indices = groups_of_elements(&is_start, &order, values.len())?.reshape(self.shape())?;
        Ok((values, inverse_indices))
    }

    /// The [distinct values](Self::unique_values), where each first comes, which of them each element has, and how many have each.
    ///
    /// # Errors
    /// If there are too many elements for `u32` indices, or the array's GPU lacks the type `T`. Also if memory runs out or the GPU is
    /// lost.
    pub fn unique_all(&self) -> Result<Unique<T>> {
        let (sorted, order) = sorted_values_and_indices(self)?;
        let is_start = group_starts(&sorted)?;
        let starts = is_start.flat_nonzero()?;

        // The sort is stable, so each group starts with its first element.
        let indices = order.gather(0, &starts)?;
        indices.raw().remember_upper_bound(self.len().saturating_sub(1) as u32);
        Ok(Unique {
            values: sorted.gather(0, &starts)?,
            indices,
            inverse_indices: groups_of_elements(&is_start, &order, starts.len())?.reshape(self.shape())?,
            counts: group_lengths(&starts, self.len())?,
        })
    }
}

/// The elements along one axis, in row-major order.
fn flattened<T: Element>(array: &ArrayRef<T>) -> Result<View<'_, T>> {
    checked_device([array.raw()])?;
    check_index_range(array.len())?;
    let packed = if array.is_packed(Order::RowMajor) { array.view() } else { array.to_order(Order::RowMajor)?.into() };
    packed.reshape(array.len())
}

fn sorted_values<T: Element>(array: &ArrayRef<T>) -> Result<NDArray<T>> {
    if T::DTYPE.is_complex() {
        return Ok(sorted_values_and_indices(array)?.0);
    }
    Ok(Sort::ascending(0).run(flattened(array)?.raw(), Wanted::Values)?.take_values())
}

/// All elements in ascending order, and the row-major index that each has in `array`.
fn sorted_values_and_indices<T: Element>(array: &ArrayRef<T>) -> Result<(NDArray<T>, NDArray<u32>)> {
    let flat = flattened(array)?;
    let order = match T::DTYPE {
        DType::C32 => complex_order::<f32>(flat.raw())?,
        DType::C64 => complex_order::<f64>(flat.raw())?,
        _ => {
            let mut sorted = Sort::ascending(0).run(flat.raw(), Wanted::Both)?;
            return Ok((sorted.take_values(), sorted.take_indices()));
        }
    };
    Ok((flat.gather(0, &order)?, order))
}

/// The indices that sort a line of complex numbers. The sort by real parts is stable, so it keeps the order of the imaginary ones.
fn complex_order<F: Float>(line: &RawRef) -> Result<NDArray<u32>> {
    let line = line.typed::<Complex<F>>();
    let by_imaginary = line.imag().eval()?.argsort(0)?;
    let by_real = line.real().eval()?.gather(0, &by_imaginary)?.argsort(0)?;
    let order = by_imaginary.gather(0, &by_real)?;
    order.raw().remember_upper_bound(line.len().saturating_sub(1) as u32);
    Ok(order)
}

/// 1 for each of the `sorted` elements that starts a group, and 0 for the others.
fn group_starts<T: Element>(sorted: &ArrayRef<T>) -> Result<NDArray<u32>> {
    let mut is_start = NDArray::zeros_like(sorted)?;
    if let Some(last) = sorted.len().checked_sub(1) {
        let later = sorted.view().slice(0, 1..)?;
        is_start.view_mut().slice(0, 1..)?.assign(later.not_equal(sorted.view().slice(0, ..last)?))?;
        is_start.view_mut().slice(0, ..1)?.assign(1)?;
    }
    Ok(is_start)
}

/// The lengths of the groups that have these `starts`, among `len` elements.
fn group_lengths(starts: &ArrayRef<u32>, len: usize) -> Result<NDArray<u32>> {
    let end = NDArray::full(1, len as u32)?;
    Diff::along(0).append(&end).apply(starts)
}

/// For each element in its first order, which of the `count` groups it is in. `order` has the indices that sort the elements.
fn groups_of_elements(is_start: &ArrayRef<u32>, order: &ArrayRef<u32>, count: usize) -> Result<NDArray<u32>> {
    let mut sorted_groups = is_start.cumulative_sum(0)?;
    sorted_groups.update(|started| started - 1)?;

    let mut groups = NDArray::zeros_like(order)?;
    groups.scatter(0, order, &sorted_groups)?;
    groups.raw().remember_upper_bound(count.saturating_sub(1) as u32);
    Ok(groups)
}
