//! Padding, which is a stencil that copies one element into a larger result.

use super::apply_first_stages;
use super::filter::one_for_each;
use super::stage::{Outside, Reach, Rule, Stage};
use crate::array::{Placement, RawArray, RawRef};
use crate::ops::Border;
use crate::{ArrayRef, Element, Error, NDArray, Result};

/// Padding. The result has the array's memory order.
impl<T: Element> ArrayRef<T> {
    /// Extends each axis by its `[before, after]` in `widths`, with the elements that `border` gives: `numpy.pad`.
    ///
    /// One pair of widths serves all axes, and a width may be greater than its axis. [`Border`] has NumPy's names for the borders.
    ///
    /// ```
    /// use larmor::{NDArray, ops::Border};
    /// let a = NDArray::from_vec(3, vec![1, 2, 3])?;
    /// assert_eq!(a.pad(&[[2, 1]], Border::Reflect)?.to_vec()?, [2, 1, 1, 2, 3, 3]);
    /// assert_eq!(a.pad(&[[2, 1]], Border::Mirror)?.to_vec()?, [3, 2, 1, 2, 3, 2]);
    /// assert_eq!(a.pad_constant(&[[0, 2]], 9)?.to_vec()?, [1, 2, 3, 9, 9]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `widths` has neither one pair nor one for each axis, or an empty axis is extended by another border than [`Border::Zero`].
    /// Also if the array's GPU lacks the type `T` or is lost, or memory runs out.
    pub fn pad(&self, widths: &[[usize; 2]], border: Border) -> Result<NDArray<T>> {
        self.pad_by(widths, border, T::default())
    }

    /// Extends each axis by its `[before, after]` in `widths`, with `value`: `numpy.pad` with `constant_values`.
    ///
    /// # Errors
    /// If `widths` has neither one pair nor one for each axis. Also if the array's GPU lacks the type `T` or is lost, or memory runs
    /// out.
    pub fn pad_constant(&self, widths: &[[usize; 2]], value: T) -> Result<NDArray<T>> {
        self.pad_by(widths, Border::Zero, value)
    }

    fn pad_by(&self, widths: &[[usize; 2]], border: Border, value: T) -> Result<NDArray<T>> {
        let widths = one_for_each("pairs of widths", widths, self.rank())?;
        if !self.is_empty() {
            return padded(self.raw(), &widths, Outside::new(border, value), &Placement(self.device()))
                .map(NDArray::from_raw);
        }

        let shape = padded_shape(self.shape(), &widths, border)?;
        let mut result = NDArray::zeros_in(self.raw().layout().packed_like(&shape)?, self.device())?;
        result.assign(value)?;
        Ok(result)
    }
}

/// An `array` that is not empty, with a pair of `widths` added to each axis.
pub(super) fn padded(
    array: &RawRef,
    widths: &[[usize; 2]],
    outside: Outside,
    placement: &Placement,
) -> Result<RawArray> {
    let shape = padded_shape(array.shape(), widths, outside.border)?;
    let window = widths.iter().map(|&[before, _]| Reach { size: 1, before }).collect();
    let stage = Stage { window, rule: Rule::Copy, outside };
    Ok(apply_first_stages(&[stage], array, &shape, placement)?.0)
}

/// `shape` with `widths` added, unless `border` would have to repeat the elements of an empty axis.
fn padded_shape(shape: &[usize], widths: &[[usize; 2]], border: Border) -> Result<Vec<usize>> {
    let mut padded = Vec::new();
    for (axis, (&len, &[before, after])) in shape.iter().zip(widths).enumerate() {
        let Some(new_len) = len.checked_add(before).and_then(|sum| sum.checked_add(after)) else {
            return Err(Error::Overflow { what: format!("the padded length of axis {axis}"), target: "usize" });
        };
        if len == 0 && new_len > 0 && border != Border::Zero {
            return Err(Error::EmptyAxis { axis, shape: shape.to_vec() });
        }
        padded.push(new_len);
    }
    Ok(padded)
}
