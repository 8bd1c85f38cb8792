//! Differences between neighbours along an axis.

use super::{Expr, concatenate};
use crate::layout::check_axis;
use crate::{ArrayRef, Element, NDArray, Result, View};

/// Differences between neighbours along an axis, with the settings of NumPy's `diff`. Integers wrap.
///
/// ```
/// use larmor::{NDArray, ops::Diff};
/// let squares = NDArray::from_vec([4], vec![1, 4, 9, 16])?;
/// assert_eq!(squares.diff(0)?.to_vec()?, [3, 5, 7]);
/// let zero = NDArray::zeros([])?;
/// assert_eq!(Diff::along(0).order(2).prepend(&zero).apply(&squares)?.to_vec()?, [2, 2, 2]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use = "differences are not taken until they are applied"]
pub struct Diff<'a, T> {
    axis: usize,
    order: usize,
    before: Option<&'a ArrayRef<T>>,
    after: Option<&'a ArrayRef<T>>,
}

impl<'a, T: Element> Diff<'a, T> {
    /// The first differences along `axis`: each element's successor minus the element.
    pub fn along(axis: usize) -> Self {
        Self { axis, order: 1, before: None, after: None }
    }

    /// Takes differences that many times, each of which shortens the axis by 1 until it is empty. This is NumPy's `n`, except
    /// that at 0 the result still has what is put before and after the array.
    pub fn order(self, order: usize) -> Self {
        Self { order, ..self }
    }

    /// Puts `values` before the array first. They have its shape but for the axis, or are one value without axes.
    pub fn prepend(self, values: &'a ArrayRef<T>) -> Self {
        Self { before: Some(values), ..self }
    }

    /// Puts `values` after the array first. They have its shape but for the axis, or are one value without axes.
    pub fn append(self, values: &'a ArrayRef<T>) -> Self {
        Self { after: Some(values), ..self }
    }

    /// The differences of `array`, in a new array.
    ///
    /// # Errors
    /// If the array has no such axis, or what is put before or after it differs in another axis or is on another GPU. Also if an
    /// expression of the array could not be [evaluated](Expr::eval).
    pub fn apply(&self, array: &ArrayRef<T>) -> Result<NDArray<T>> {
        check_axis(array.shape(), self.axis)?;
        let mut values = self.extended(array)?;
        // Once the axis is empty, nothing more changes.
        let order = self.order.min(values.shape()[self.axis]);
        if order == 0 {
            return values.copy();
        }

        for _ in 1..order {
            values = self.differences(values)?.eval()?.into();
        }
        self.differences(values)?.eval()
    }

    /// `array`, with what is put before and after it.
    fn extended<'b>(&self, array: &'b ArrayRef<T>) -> Result<View<'b, T>> {
        if self.before.is_none() && self.after.is_none() {
            return Ok(array.view());
        }
        let mut edge_shape = array.shape().to_vec();
        edge_shape[self.axis] = 1;

        let mut parts = Vec::new();
        for part in [self.before, Some(array), self.after].into_iter().flatten() {
            parts.push(if part.rank() == 0 { part.view().broadcast(&edge_shape)? } else { part.view() });
        }
        Ok(concatenate(&parts, self.axis)?.into())
    }

    /// The first differences of `values`, whose axis is not empty.
    fn differences<'b>(&self, values: View<'b, T>) -> Result<Expr<'b, T>> {
        let last = values.shape()[self.axis] - 1;
        Ok(values.clone().slice(self.axis, 1..)? - values.slice(self.axis, ..last)?)
    }
}

impl<T> std::fmt::Debug for Diff<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "differences of order {} along axis {}", self.order, self.axis)
    }
}

/// Differences.
impl<T: Element> ArrayRef<T> {
    /// Each element's successor along `axis` minus the element, in a new array whose axis is shorter by 1 unless it was empty.
    /// [`Diff`] has higher orders, and values to put before and after.
    ///
    /// # Errors
    /// If there is no such axis, or an expression of the array could not be [evaluated](Expr::eval).
    pub fn diff(&self, axis: usize) -> Result<NDArray<T>> {
        Diff::along(axis).apply(self)
    }
}
