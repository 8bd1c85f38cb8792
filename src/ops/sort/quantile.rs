//! Medians and quantiles.
//!
//! A quantile lies between two *order statistics*: the elements that an ascending sort brings to two neighbouring places.

use super::lines::{Lines, Wanted, checked_device};
use super::{Direction, cpu, gpu};
use crate::array::{RawArray, RawRef, cast};
use crate::layout::{Layout, axis_flags};
use crate::ops::{Axes, Expr, Operand};
use crate::{ArrayRef, Error, Float, NDArray, Order, Result};

/// Medians and quantiles. The CPU finds them without sorting all elements. Integers must be [cast](Self::cast) first.
impl<T: Float> ArrayRef<T> {
    /// The middle value over `axes`, or the mean of the two middle ones. NaN if there is one.
    ///
    /// ```
    /// use larmor::NDArray;
    /// let a = NDArray::from_vec([2, 3], vec![9.0f32, 1.0, 2.0, 4.0, 3.0, 5.0])?;
    /// assert_eq!(a.median(&[1])?.to_vec()?, [2.0, 4.0]);
    /// assert_eq!(a.quantiles(&[0.0, 0.5, 1.0], ..)?.to_vec()?, [1.0, 3.5, 9.0]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If one of `axes` is missing, empty or named twice, or the array's GPU lacks the type `T`. Also if memory runs out or the GPU is
    /// lost.
    pub fn median(&self, axes: impl Into<Axes>) -> Result<NDArray<T>> {
        self.quantile(0.5, axes)
    }

    /// The value over `axes` that the fraction `q` of the elements are below, from 0 for the least to 1 for the greatest. NaN if there
    /// is one.
    ///
    /// This is NumPy's linear method: among `n` sorted elements it interpolates at the index `q (n - 1)`. Between an infinity and a
    /// number it is that infinity, where NumPy may give NaN.
    ///
    /// # Errors
    /// If `q` is not from 0 to 1, one of `axes` is missing, empty or named twice, or the array's GPU lacks the type `T`. Also if memory
    /// runs out or the GPU is lost.
    pub fn quantile(&self, q: f64, axes: impl Into<Axes>) -> Result<NDArray<T>> {
        let found = OrderStatistics::find(self.raw(), &[q], &axes.into())?;
        let statistics = found.values.typed::<T>().view();
        let Between { lower, upper, fraction } = found.quantiles[0];

        let lower = statistics.clone().index_axis(0, lower)?;
        let upper = statistics.clone().index_axis(0, upper)?;
        let last = statistics.index_axis(0, found.values.shape()[0] - 1)?;
        interpolate(&lower, &upper, Operand::<T>::into_expr(cast::<f64, T>(fraction)), &last)
    }

    /// The [`quantile`](Self::quantile) over `axes` for each of `fractions`, along a new first axis. This is faster than asking for
    /// one at a time.
    ///
    /// # Errors
    /// If a fraction is not from 0 to 1, one of `axes` is missing, empty or named twice, or the array's GPU lacks the type `T`. Also if
    /// memory runs out or the GPU is lost.
    pub fn quantiles(&self, fractions: &[f64], axes: impl Into<Axes>) -> Result<NDArray<T>> {
        let found = OrderStatistics::find(self.raw(), fractions, &axes.into())?;
        let statistics = found.values.typed::<T>();
        let count = fractions.len();
        let mut column = vec![1; statistics.rank()];
        column[0] = count;

        let lower = statistics.gather(0, &NDArray::from_fn(count, |i| found.quantiles[i[0]].lower as u32)?)?;
        let upper = statistics.gather(0, &NDArray::from_fn(count, |i| found.quantiles[i[0]].upper as u32)?)?;
        let fraction = NDArray::from_fn(column, |i| cast::<f64, T>(found.quantiles[i[0]].fraction))?;
        let last = statistics.view().index_axis(0, statistics.shape()[0] - 1)?;
        interpolate(&lower, &upper, fraction.expr(), &last)
    }
}

/// The value that is `fraction` of the way from `lower` to `upper`, or NaN where `last` is.
fn interpolate<'a, T: Float>(
    lower: &'a ArrayRef<T>,
    upper: &'a ArrayRef<T>,
    fraction: Expr<'a, T>,
    last: &'a ArrayRef<T>,
) -> Result<NDArray<T>> {
    let half = cast::<f64, T>(0.5);
    let rest = -fraction.clone() + T::one();
    let gap = upper - lower;

    // Stepping from the nearer end is exact at both ends, and never goes beyond them.
    let stepped = fraction.less(half).select(lower + &gap * &fraction, upper - &gap * &rest);
    // The weighted sum rounds a median only once, and is right where the gap is infinite.
    let weighted = lower * &rest + upper * &fraction;
    let between = (gap.is_finite() * fraction.not_equal(half)).select(stepped, weighted);

    let quantile = lower.equal(upper).select(lower, between);
    last.equal(last).select(quantile, last).eval()
}

/// Where a quantile lies among some sorted elements.
#[derive(Clone, Copy)]
struct Between {
    lower: usize,
    /// The next after `lower`, or `lower` itself if the quantile is just that.
    upper: usize,
    /// How far it is from the lower to the upper.
    fraction: f64,
}

impl Between {
    fn new(q: f64, len: usize) -> Result<Self> {
        if !(0.0..=1.0).contains(&q) {
            return Err(Error::invalid(format!("the quantile {q} is not from 0 to 1")));
        }
        let index = q * (len - 1) as f64;
        Ok(Self { lower: index.floor() as usize, upper: index.ceil() as usize, fraction: index.fract() })
    }
}

/// The order statistics that some quantiles need.
struct OrderStatistics {
    /// They run along a new first axis, and the shape of a quantile follows. The last is NaN for a line that has one.
    values: RawArray,
    /// Where each quantile lies along that axis.
    quantiles: Vec<Between>,
}

impl OrderStatistics {
    fn find(array: &RawRef, fractions: &[f64], axes: &Axes) -> Result<Self> {
        let shape = array.shape();
        let reduced = axes.resolve(shape.len());
        let is_reduced = axis_flags(shape, &reduced)?;
        if let Some(&axis) = reduced.iter().find(|&&axis| shape[axis] == 0) {
            return Err(Error::EmptyAxis { axis, shape: shape.to_vec() });
        }
        let len = reduced.iter().map(|&axis| shape[axis]).product();
        let mut quantiles = fractions.iter().map(|&q| Between::new(q, len)).collect::<Result<Vec<_>>>()?;

        let with_new_axis = array.view().relayout(|layout| layout.insert_axis(0))?;
        let mut line_axes = vec![0];
        line_axes.extend(reduced.iter().map(|axis| axis + 1));
        let mut values = sort_or_select(&with_new_axis, &line_axes, &mut quantiles)?;

        for axis in (0..shape.len()).rev() {
            if is_reduced[axis] && !axes.are_kept() {
                values = values.relayout(|layout| layout.index_axis(axis + 1, 0))?;
            }
        }
        Ok(Self { values, quantiles })
    }
}

/// Finds the order statistics over `axes` that `quantiles` need, and makes those count among the ones that it returns. They run along
/// the first axis, and the others of `axes` have length 1.
fn sort_or_select(array: &RawRef, axes: &[usize], quantiles: &mut [Between]) -> Result<RawArray> {
    let device = checked_device([array])?;
    if array.layout().len() == 0 || quantiles.is_empty() {
        let mut shape = array.shape().to_vec();
        for &axis in axes {
            shape[axis] = 1;
        }
        quantiles.fill(Between { lower: 0, upper: 0, fraction: 0.0 });
        return RawArray::zeros(array.dtype(), Layout::packed(&shape, Order::RowMajor)?, array.mirror().device());
    }

    let lines = Lines::new(array, axes, &device)?;
    if let Some(gpu) = device.as_gpu() {
        let len = lines.len;
        let sorted = gpu::sort(&device, gpu, lines, Direction::Ascending, len, Wanted::Values)?;
        return Ok(sorted.values.expect("the values were wanted"));
    }

    let mut places: Vec<usize> = quantiles.iter().flat_map(|quantile| [quantile.lower, quantile.upper]).collect();
    places.sort();
    places.dedup();
    for quantile in quantiles {
        quantile.lower = places.partition_point(|&place| place < quantile.lower);
        quantile.upper = places.partition_point(|&place| place < quantile.upper);
    }
    cpu::select(&lines, &places)
}
