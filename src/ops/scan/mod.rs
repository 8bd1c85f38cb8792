//! Cumulative sums and products along an axis, which are called *scans*.
//!
//! A *line* is the elements along that axis at one index of all the others. To share a long line among threads, both back ends cut it
//! into parts, find each part's total, and scan those totals. That gives each part its *carry*: the total of all that comes before it.
//! The cuts depend only on the shape, so the bits do not depend on the number of threads.

mod cpu;
mod gpu;
mod lines;
mod strips;

use std::ops::Bound;

use self::lines::{Lines, Operation};
use crate::array::{Placement, RawArray, RawRef, cast};
use crate::layout::{Layout, check_axis};
use crate::{ArrayRef, Element, NDArray, Result};

/// A cumulative sum or product along an axis, with its settings. [`ArrayRef::cumulative_sum`] and [`ArrayRef::cumulative_prod`] are
/// shorthands for it, and say how the results are rounded.
///
/// ```
/// use larmor::{NDArray, ops::Cumulative};
/// let lengths = NDArray::from_vec(3, vec![2u32, 5, 1])?;
/// assert_eq!(lengths.cumulative_sum(0)?.to_vec()?, [2, 7, 8]);
/// let starts = Cumulative::sum(0).include_initial(true).apply(&lengths)?;
/// assert_eq!(starts.to_vec()?, [0, 2, 7, 8]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Cumulative {
    operation: Operation,
    axis: usize,
    include_initial: bool,
}

impl Cumulative {
    /// The cumulative sum along `axis`.
    pub fn sum(axis: usize) -> Self {
        Self { operation: Operation::Sum, axis, include_initial: false }
    }

    /// The cumulative product along `axis`.
    pub fn prod(axis: usize) -> Self {
        Self { operation: Operation::Product, axis, include_initial: false }
    }

    /// Whether the result starts with the empty sum 0 or the empty product 1, which makes its axis longer by one. By default it does not.
    pub fn include_initial(self, include_initial: bool) -> Self {
        Self { include_initial, ..self }
    }

    /// Computes the sums or products of `array` into a new array, with the same type and memory order.
    ///
    /// # Errors
    /// If the array has no such axis, or is on a GPU that lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn apply<T: Element>(&self, array: &ArrayRef<T>) -> Result<NDArray<T>> {
        let mut result = NDArray::from_raw(self.scan(array.raw())?);
        if self.include_initial {
            let initial = u8::from(self.operation == Operation::Product);
            result.view_mut().index_axis(self.axis, 0)?.assign(cast::<u8, T>(initial))?;
        }
        Ok(result)
    }

    /// Computes the result, except for its initial values, whose places may hold anything.
    fn scan(&self, input: &RawRef) -> Result<RawArray> {
        let len = check_axis(input.shape(), self.axis)?;
        let skipped = usize::from(self.include_initial);
        let mut shape = input.shape().to_vec();
        shape[self.axis] = len + skipped;

        let placement = Placement::of([input])?;
        let device = placement.device();
        let mut result = RawArray::zeros(input.dtype(), input.layout().packed_like(&shape)?, placement.0)?;
        if input.layout().len() == 0 {
            return Ok(result);
        }

        let after_initial = |layout: Layout| layout.slice(self.axis, Bound::Included(skipped), Bound::Unbounded);
        let mut output = result.view_mut().relayout(after_initial)?;
        let lines = Lines::new(input.layout(), output.layout(), self.axis);
        match device.as_gpu() {
            Some(gpu) => gpu::scan(&device, gpu, self.operation, &lines, input, &mut output)?,
            None => cpu::scan(self.operation, &lines, input, &mut output)?,
        }
        drop(output);
        Ok(result)
    }
}

/// Cumulative sums and products. [`Cumulative`] can also put the initial value in front.
impl<T: Element> ArrayRef<T> {
    /// The sum of each element and all before it along `axis`: `numpy.cumulative_sum`.
    ///
    /// The result has the type `T`, so integers wrap: cast small ones first. In single precision the error does not grow with the
    /// length as NumPy's does, because the CPU adds in `f64` and a GPU adds as a tree. A GPU's sums of positive numbers may therefore
    /// fall by a rounding error from one element to the next. The bits are the same each run.
    ///
    /// # Errors
    /// If there is no such `axis`, or the array is on a GPU that lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn cumulative_sum(&self, axis: usize) -> Result<NDArray<T>> {
        Cumulative::sum(axis).apply(self)
    }

    /// The product of each element and all before it along `axis`: `numpy.cumulative_prod`.
    ///
    /// The result has the type `T`, so integers wrap. In single precision the running product has a wider range than `f32`. So where it
    /// overflows or vanishes and later comes back, the later results are right, while NumPy's stay infinite or 0.
    ///
    /// # Errors
    /// If there is no such `axis`, or the array is on a GPU that lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn cumulative_prod(&self, axis: usize) -> Result<NDArray<T>> {
        Cumulative::prod(axis).apply(self)
    }
}
