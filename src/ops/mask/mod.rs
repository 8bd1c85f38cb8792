//! Finding, reading and writing the elements that a mask selects.

mod positions;

use self::positions::{Test, last_element};
use super::{Expr, Operand};
use crate::layout::Layout;
use crate::{ArrayRef, Device, Element, Error, NDArray, Order, Result};

/// Selection by a mask. Where the result's length depends on the data, a GPU reads that one number back.
impl<T: Element> ArrayRef<T> {
    /// The indices of the elements that are not 0, in row-major order, as one array for each axis: `numpy.nonzero`. NaN is not 0.
    ///
    /// # Errors
    /// If the array has no axes, or [`flat_nonzero`](Self::flat_nonzero) fails.
    pub fn nonzero(&self) -> Result<Vec<NDArray<u32>>> {
        if self.rank() == 0 {
            return Err(Error::NoSuchAxis { axis: 0, shape: Vec::new() });
        }
        unravel(self.flat_nonzero()?, self.shape())
    }

    /// The positions of the elements that are not 0, counted through the array in row-major order: `numpy.flatnonzero`.
    ///
    /// # Errors
    /// If the array has more elements than a `u32` counts, or is on a GPU that lacks the type `T`. Also if memory runs out or the GPU
    /// is lost.
    #[doc(alias = "flatnonzero", alias = "find")]
    pub fn flat_nonzero(&self) -> Result<NDArray<u32>> {
        Test::new(self.not_equal(T::default()), None)?.positions()
    }

    /// The elements where `mask` is not 0, in row-major order: NumPy's `a[mask]`.
    ///
    /// The mask is an array or an expression with the shape of this array's leading axes, or of all of them. In the result those axes
    /// become one, and the others follow it.
    ///
    /// ```
    /// let mut a = larmor::NDArray::from_vec([2, 3], vec![1, -2, 3, -4, 5, -6])?;
    /// let is_negative = a.less(0).eval()?;
    /// assert_eq!(a.gather_where(&is_negative)?.to_vec()?, [-2, -4, -6]);
    /// a.scatter_where(&is_negative, 0)?;
    /// assert_eq!(a.flat_nonzero()?.to_vec()?, [0, 2, 4]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the mask has another shape, has more elements than a `u32` counts or cannot be [evaluated](Expr::eval), if the two are on
    /// different GPUs, or if their GPU lacks the type `T`. Also if memory runs out or the GPU is lost.
    #[doc(alias = "compress", alias = "extract", alias = "masked_select")]
    pub fn gather_where<'a>(&self, mask: impl Operand<'a, u32, Element = u32>) -> Result<NDArray<T>> {
        let mask = Mask::new(mask.into_expr(), self.shape(), self.device())?;
        let positions = mask.test.positions()?;
        self.reshaped(mask.with_leading_axis(mask.test.len))?.gather(0, &positions)
    }

    /// Writes `values` where `mask` is not 0, in row-major order: NumPy's `a[mask] = values`.
    ///
    /// The mask has the shape of this array's leading axes, or of all of them. The values are a scalar, an array or an expression that
    /// broadcasts to the shape that [`gather_where`](Self::gather_where) would give. If they are the same for every selected element,
    /// their number need not be checked, and a GPU reads nothing back.
    ///
    /// # Errors
    /// If `values` do not broadcast or cannot be [evaluated](Expr::eval), or for any of the causes that `gather_where` has.
    #[doc(alias = "place", alias = "masked_scatter", alias = "masked_fill")]
    pub fn scatter_where<'a>(
        &mut self,
        mask: impl Operand<'a, u32, Element = u32>,
        values: impl Operand<'a, T, Element = T>,
    ) -> Result<()> {
        let mask = Mask::new(mask.into_expr(), self.shape(), self.device())?;
        let values = values.into_expr();
        let flags = mask.test.flags::<u32>()?.reshape(mask.shape_for_broadcasting())?;
        if values.shape()?.len() <= mask.other_axes.len() {
            Layout::packed(values.shape()?, Order::RowMajor)?.broadcast(&mask.other_axes)?;
            return self.update(|old| flags.select(values, old));
        }

        let values = mask.test.evaluate_beside(values)?;
        if values.shape()[0] == 1 {
            let values = values.view().broadcast(&mask.with_leading_axis(1))?.index_axis(0, 0)?;
            return self.update(|old| flags.select(values, old));
        }

        let (count, places) = places_among_selected(&flags)?;
        let values = values.view().broadcast(&mask.with_leading_axis(count))?;
        if count == 0 {
            return Ok(());
        }
        let spread_out = values.gather(0, &places.reshape(&mask.shape)?)?;
        self.update(|old| flags.select(&spread_out, old))
    }
}

/// A mask that has been checked against an array.
struct Mask<'a> {
    test: Test<'a>,
    /// The lengths of the array's axes that the mask has.
    shape: Vec<usize>,
    /// The lengths of the array's other axes.
    other_axes: Vec<usize>,
}

impl<'a> Mask<'a> {
    /// Checks `mask` for an array with `array_shape` on `device`.
    fn new(mask: Expr<'a, u32>, array_shape: &[usize], device: Option<Device>) -> Result<Self> {
        let shape = mask.shape()?.to_vec();
        let Some(other_axes) = array_shape.strip_prefix(&shape[..]) else {
            return Err(Error::shape_mismatch("a mask of an array's leading axes", &shape, array_shape));
        };
        Ok(Self { test: Test::new(mask.not_equal(0), device)?, shape, other_axes: other_axes.to_vec() })
    }

    /// The array's shape, with one axis of `len` in place of the mask's.
    fn with_leading_axis(&self, len: usize) -> Vec<usize> {
        [&[len], &self.other_axes[..]].concat()
    }

    /// The mask's shape, and then a length of 1 for each other axis of the array.
    fn shape_for_broadcasting(&self) -> Vec<usize> {
        [self.shape.clone(), vec![1; self.other_axes.len()]].concat()
    }
}

/// The number of ones among row-major `flags`, and along one axis, each one's place among them. The zeros get any valid place.
fn places_among_selected(flags: &ArrayRef<u32>) -> Result<(usize, NDArray<u32>)> {
    let mut places = flags.flatten()?.cumulative_sum(0)?;
    let count = last_element(&places)?;
    places.update(|up_to_here| up_to_here.maximum(1) - 1)?;
    places.raw().remember_upper_bound(count.saturating_sub(1));
    Ok((count as usize, places))
}

/// Turns row-major `positions` in an array of `shape`, which has axes, into an array of indices for each axis.
fn unravel(positions: NDArray<u32>, shape: &[usize]) -> Result<Vec<NDArray<u32>>> {
    let mut indices = Vec::new();
    let mut rest = positions;
    for &len in shape[1..].iter().rev() {
        let len = len as u32;
        let quotient = (&rest / len).eval()?;
        rest.update(|rest| rest - &quotient * len)?;
        rest.raw().remember_upper_bound(len.saturating_sub(1));
        indices.push(rest);
        rest = quotient;
    }
    indices.push(rest);
    indices.reverse();
    Ok(indices)
}
