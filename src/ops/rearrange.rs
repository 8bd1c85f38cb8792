//! Joining, padding and rolling arrays, all as copies between views.

use crate::array::Placement;
use crate::layout::{Layout, axis_flags, check_axis};
use crate::{ArrayRef, Element, Error, NDArray, Result, View};

/// Joins `arrays`, whose other axes agree, along `axis`. The result has the first one's memory order.
///
/// ```
/// use larmor::{NDArray, ops};
/// let (a, b) = (NDArray::full([1, 2], 1)?, NDArray::full([2, 2], 2)?);
/// assert_eq!(ops::concatenate(&[&a, &b], 0)?.to_vec()?, [1, 1, 2, 2, 2, 2]);
/// # Ok::<(), larmor::Error>(())
/// ```
pub fn concatenate<T: Element>(arrays: &[impl AsRef<ArrayRef<T>>], axis: usize) -> Result<NDArray<T>> {
    let arrays = &Vec::from_iter(arrays.iter().map(AsRef::as_ref));
    join(arrays, axis, first(arrays)?.raw().layout().fastest_first())
}

/// Joins `arrays` of one shape along a new `axis`, which is the slowest in memory wherever it stands.
///
/// Images that are stacked on the host and then placed on a GPU go there in one transfer.
pub fn stack<T: Element>(arrays: &[impl AsRef<ArrayRef<T>>], axis: usize) -> Result<NDArray<T>> {
    let arrays = &Vec::from_iter(arrays.iter().map(AsRef::as_ref));
    let first = first(arrays)?;
    if let Some(other) = arrays.iter().find(|array| array.shape() != first.shape()) {
        return Err(Error::shape_mismatch("stacking", first.shape(), other.shape()));
    }
    let views = arrays.iter().map(|array| array.view().insert_axis(axis)).collect::<Result<Vec<View<T>>>>()?;
    let own_axes = first.raw().layout().fastest_first().into_iter().map(|own| own + usize::from(own >= axis));
    join(&views.iter().map(|view| &**view).collect::<Vec<_>>(), axis, own_axes.chain([axis]).collect())
}

fn first<'a, T: Element>(arrays: &[&'a ArrayRef<T>]) -> Result<&'a ArrayRef<T>> {
    arrays.first().copied().ok_or_else(|| Error::invalid("there are no arrays to join"))
}

fn join<T: Element>(arrays: &[&ArrayRef<T>], axis: usize, fastest_first: Vec<usize>) -> Result<NDArray<T>> {
    let mut shape = arrays[0].shape().to_vec();
    check_axis(&shape, axis)?;
    shape[axis] = 0;
    for array in arrays {
        if array.rank() != shape.len()
            || (0..shape.len()).any(|other| other != axis && array.shape()[other] != shape[other])
        {
            return Err(Error::shape_mismatch("concatenating", arrays[0].shape(), array.shape()));
        }
        shape[axis] = shape[axis].saturating_add(array.shape()[axis]);
    }
    let placement = Placement::of(arrays.iter().map(|array| array.raw()))?;
    let layout = Layout::packed_in_sequence(&shape, &fastest_first)?;
    let mut joined = NDArray::zeros_in(layout, placement.0)?;
    let mut start = 0;
    for &array in arrays {
        let end = start + array.shape()[axis];
        joined.view_mut().slice(axis, start..end)?.assign(array)?;
        start = end;
    }
    Ok(joined)
}

/// Rearrangements into a new array. To reverse an axis, take a [view](View::flip).
impl<T: Element> ArrayRef<T> {
    /// Pads with zeros or crops each axis to `shape`, keeping the element at `N / 2` in the centre, as the centred FFT has it.
    pub fn pad_or_crop(&self, shape: &[usize]) -> Result<NDArray<T>> {
        if shape.len() != self.rank() {
            return Err(Error::shape_mismatch("padding or cropping", self.shape(), shape));
        }
        let mut result = NDArray::zeros_in(self.raw().layout().packed_like(shape)?, self.device())?;
        self.copy_centre(&mut result).map(|()| result)
    }

    /// The same into `output`, which has as many axes.
    pub(crate) fn pad_or_crop_into(&self, output: &mut Self) -> Result<()> {
        if self.shape().iter().zip(output.shape()).any(|(old, new)| new > old) {
            output.assign(T::default())?;
        }
        self.copy_centre(output)
    }

    fn copy_centre(&self, output: &mut Self) -> Result<()> {
        let shape = output.shape().to_vec();
        let (mut from, mut to) = (self.view(), output.view_mut());
        for (axis, (&old, &new)) in self.shape().iter().zip(&shape).enumerate() {
            let common = old.min(new);
            let centred = |len: usize| len / 2 - common / 2..len / 2 - common / 2 + common;
            (from, to) = (from.slice(axis, centred(old))?, to.slice(axis, centred(new))?);
        }
        to.assign(from)
    }

    /// Moves the elements along each of `axes` by its shift, wrapping around, as `numpy.roll` does.
    pub fn roll(&self, axes: &[usize], shifts: &[isize]) -> Result<NDArray<T>> {
        axis_flags(self.shape(), axes)?;
        if axes.len() != shifts.len() {
            return Err(Error::invalid(format!("the axes {axes:?} and the shifts {shifts:?} differ in number")));
        }
        let wrapped = axes
            .iter()
            .zip(shifts)
            .map(|(&axis, shift)| (axis, shift.rem_euclid(self.shape()[axis].max(1) as isize) as usize));
        let moves: Vec<(usize, usize)> = wrapped.filter(|&(_, shift)| shift > 0).collect();
        let mut result = NDArray::zeros_like(self)?;
        // Each axis falls into the part that moves on and the part that wraps.
        for corner in 0..1u64 << moves.len() {
            let (mut from, mut to) = (self.view(), result.view_mut());
            for (bit, &(axis, shift)) in moves.iter().enumerate() {
                let cut = self.shape()[axis] - shift;
                (from, to) = match corner >> bit & 1 {
                    0 => (from.slice(axis, ..cut)?, to.slice(axis, shift..)?),
                    _ => (from.slice(axis, cut..)?, to.slice(axis, ..shift)?),
                };
            }
            to.assign(from)?;
        }
        Ok(result)
    }

    /// Moves index 0 of each of `axes` to the centre. A [centred FFT](super::Fft::centered) does this at no cost.
    pub fn fftshift(&self, axes: &[usize]) -> Result<NDArray<T>> {
        self.roll_by_half(axes, 1)
    }

    /// Undoes [`fftshift`](Self::fftshift).
    pub fn ifftshift(&self, axes: &[usize]) -> Result<NDArray<T>> {
        self.roll_by_half(axes, -1)
    }

    fn roll_by_half(&self, axes: &[usize], direction: isize) -> Result<NDArray<T>> {
        let shifts = axes.iter().map(|&axis| Ok(direction * (check_axis(self.shape(), axis)? / 2) as isize));
        self.roll(axes, &shifts.collect::<Result<Vec<_>>>()?)
    }
}
