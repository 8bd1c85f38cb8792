//! Joining, padding and rolling arrays, all as copies between views.

use std::ops::Range;

use crate::array::Placement;
use crate::layout::{Layout, axis_flags, check_axis};
use crate::{ArrayRef, Element, Error, NDArray, Result, View};

/// Joins `arrays`, whose other axes agree, along `axis`. The result has the first one's memory order.
///
/// ```
/// use larmor::{NDArray, ops};
/// let a = NDArray::full([1, 2], 1)?;
/// let b = NDArray::full([2, 2], 2)?;
/// assert_eq!(ops::concatenate(&[&a, &b], 0)?.to_vec()?, [1, 1, 2, 2, 2, 2]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If there are no arrays, they have no such `axis`, they differ in another axis, or they are on two GPUs. Also if memory runs out
/// or their GPU is lost.
pub fn concatenate<T: Element>(arrays: &[impl AsRef<ArrayRef<T>>], axis: usize) -> Result<NDArray<T>> {
    let arrays: Vec<&ArrayRef<T>> = arrays.iter().map(AsRef::as_ref).collect();
    let fastest_first = first_of(&arrays)?.raw().layout().fastest_first();
    join(&arrays, axis, &fastest_first)
}

/// Joins `arrays` of one shape along a new `axis`, which is the slowest in memory wherever it stands.
///
/// Images that are stacked on the host and then placed on a GPU go there in one transfer.
///
/// # Errors
/// If there are no arrays, their shapes differ, `axis` is greater than their rank, or they are on two GPUs. Also if memory runs out
/// or their GPU is lost.
pub fn stack<T: Element>(arrays: &[impl AsRef<ArrayRef<T>>], axis: usize) -> Result<NDArray<T>> {
    let arrays: Vec<&ArrayRef<T>> = arrays.iter().map(AsRef::as_ref).collect();
    let first = first_of(&arrays)?;
    if let Some(other) = arrays.iter().find(|array| array.shape() != first.shape()) {
        return Err(Error::shape_mismatch("stacking", first.shape(), other.shape()));
    }

    let mut views: Vec<View<T>> = Vec::new();
    for array in &arrays {
        views.push(array.view().insert_axis(axis)?);
    }
    let with_new_axis: Vec<&ArrayRef<T>> = views.iter().map(|view| &**view).collect();

    // The old axes keep their order in memory, and those from `axis` on move up by one.
    let mut fastest_first = first.raw().layout().fastest_first();
    for old in &mut fastest_first {
        if *old >= axis {
            *old += 1;
        }
    }
    fastest_first.push(axis);
    join(&with_new_axis, axis, &fastest_first)
}

fn first_of<'a, T: Element>(arrays: &[&'a ArrayRef<T>]) -> Result<&'a ArrayRef<T>> {
    arrays.first().copied().ok_or_else(|| Error::invalid("there are no arrays to join"))
}

/// Copies `arrays` one after another along `axis` into a new array, whose axes lie in memory in the order `fastest_first`.
fn join<T: Element>(arrays: &[&ArrayRef<T>], axis: usize, fastest_first: &[usize]) -> Result<NDArray<T>> {
    let shape = joined_shape(arrays, axis)?;
    let placement = Placement::of(arrays.iter().map(|array| array.raw()))?;
    let layout = Layout::packed_in_sequence(&shape, fastest_first)?;
    let mut joined = NDArray::zeros_in(layout, placement.0)?;

    let mut start = 0;
    for &array in arrays {
        let end = start + array.shape()[axis];
        joined.view_mut().slice(axis, start..end)?.assign(array)?;
        start = end;
    }
    Ok(joined)
}

/// The shape of one or more `arrays` joined along `axis`, if their other axes agree.
fn joined_shape<T: Element>(arrays: &[&ArrayRef<T>], axis: usize) -> Result<Vec<usize>> {
    let mut shape = arrays[0].shape().to_vec();
    check_axis(&shape, axis)?;
    shape[axis] = 0;
    for array in arrays {
        let agrees_along = |other: usize| other == axis || array.shape()[other] == shape[other];
        if array.rank() != shape.len() || !(0..shape.len()).all(agrees_along) {
            return Err(Error::shape_mismatch("concatenating", arrays[0].shape(), array.shape()));
        }
        shape[axis] = shape[axis].saturating_add(array.shape()[axis]);
    }
    Ok(shape)
}

/// The `count` indices in the middle of an axis of `len`, such that its element `len / 2` is their number `count / 2`.
fn central_range(len: usize, count: usize) -> Range<usize> {
    let start = len / 2 - count / 2;
    start..start + count
}

/// A roll along one axis, by more than 0 and less than its length.
struct Roll {
    axis: usize,
    shift: usize,
}

/// Rearrangements into a new array. To reverse an axis, take a [view](View::flip).
impl<T: Element> ArrayRef<T> {
    /// Pads with zeros or crops each axis to `shape`, keeping the element at `N / 2` in the centre, as the centred FFT has it.
    ///
    /// # Errors
    /// If `shape` has another number of axes than the array, memory runs out, or the array's GPU is lost.
    pub fn pad_or_crop(&self, shape: &[usize]) -> Result<NDArray<T>> {
        if shape.len() != self.rank() {
            return Err(Error::shape_mismatch("padding or cropping", self.shape(), shape));
        }
        let mut result = NDArray::zeros_in(self.raw().layout().packed_like(shape)?, self.device())?;
        self.copy_centre(&mut result)?;
        Ok(result)
    }

    /// Pads with zeros or crops each axis, about its centre, into `output`, which has as many axes.
    pub(crate) fn pad_or_crop_into(&self, output: &mut Self) -> Result<()> {
        let is_padded = self.shape().iter().zip(output.shape()).any(|(old, new)| new > old);
        if is_padded {
            output.assign(T::default())?;
        }
        self.copy_centre(output)
    }

    /// Copies the central block that this array and `output` both have, and leaves the rest of `output` as it is.
    fn copy_centre(&self, output: &mut Self) -> Result<()> {
        let mut from = self.view();
        let mut to = output.view_mut();
        for (axis, &old_len) in self.shape().iter().enumerate() {
            let new_len = to.shape()[axis];
            let common = old_len.min(new_len);
            from = from.slice(axis, central_range(old_len, common))?;
            to = to.slice(axis, central_range(new_len, common))?;
        }
        to.assign(from)
    }

    /// Moves the elements along each of `axes` by its shift, wrapping around, as `numpy.roll` does.
    ///
    /// # Errors
    /// If an axis is missing or named twice, or there are more or fewer `shifts` than `axes`. Also if memory runs out or the array's
    /// GPU is lost.
    pub fn roll(&self, axes: &[usize], shifts: &[isize]) -> Result<NDArray<T>> {
        axis_flags(self.shape(), axes)?;
        if axes.len() != shifts.len() {
            return Err(Error::invalid(format!("the axes {axes:?} and the shifts {shifts:?} differ in number")));
        }
        let mut rolls = Vec::new();
        for (&axis, shift) in axes.iter().zip(shifts) {
            let shift = shift.rem_euclid(self.shape()[axis].max(1) as isize) as usize;
            if shift > 0 {
                rolls.push(Roll { axis, shift });
            }
        }

        // Each rolled axis falls into the part that moves on and the part that wraps. That cuts the array into blocks, and each bit of
        // a block's number says which part of one axis it has.
        let mut result = NDArray::zeros_like(self)?;
        for block in 0..1u64 << rolls.len() {
            let mut from = self.view();
            let mut to = result.view_mut();
            for (bit, &Roll { axis, shift }) in rolls.iter().enumerate() {
                let cut = self.shape()[axis] - shift;
                let wraps = (block >> bit) & 1 == 1;
                if wraps {
                    from = from.slice(axis, cut..)?;
                    to = to.slice(axis, ..shift)?;
                } else {
                    from = from.slice(axis, ..cut)?;
                    to = to.slice(axis, shift..)?;
                }
            }
            to.assign(from)?;
        }
        Ok(result)
    }

    /// Moves index 0 of each of `axes` to the centre. A [centred FFT](super::Fft::centered) does this at no cost.
    ///
    /// # Errors
    /// If an axis is missing or named twice, memory runs out, or the array's GPU is lost.
    pub fn fftshift(&self, axes: &[usize]) -> Result<NDArray<T>> {
        self.roll_by_half(axes, 1)
    }

    /// Moves the centre of each of `axes` to index 0, which undoes [`fftshift`](Self::fftshift).
    ///
    /// # Errors
    /// If an axis is missing or named twice, memory runs out, or the array's GPU is lost.
    pub fn ifftshift(&self, axes: &[usize]) -> Result<NDArray<T>> {
        self.roll_by_half(axes, -1)
    }

    /// Rolls each of `axes` by half its length, rounded down: forwards if `sign` is 1, and backwards if it is -1.
    fn roll_by_half(&self, axes: &[usize], sign: isize) -> Result<NDArray<T>> {
        let mut shifts = Vec::new();
        for &axis in axes {
            let len = check_axis(self.shape(), axis)?;
            shifts.push(sign * (len / 2) as isize);
        }
        self.roll(axes, &shifts)
    }
}
