//! Sorting along an axis, and what stands on it: quantiles, binary search and distinct values.
//!
//! A *line* is the elements along the sorted axis, at one index of the other axes. Both back ends compare elements by their *keys*:
//! unsigned integers that ascend in the wanted order. Every NaN has the greatest key, and the two zeros share one.

mod cpu;
mod gpu;
mod lines;
mod quantile;
mod search;
mod unique;

pub use search::Side;
pub use unique::Unique;

use self::lines::{Lines, Wanted, check_index_range, checked_device};
use crate::array::{RawArray, RawRef};
use crate::layout::check_axis;
use crate::ops::expr::convert;
use crate::{ArrayRef, DType, Element, Error, NDArray, Ordered, Result};

/// A stable sort along one axis: equal elements stay in their order, also in a descending sort.
///
/// NaN comes last in both directions, and `-0.0` equals `0.0`. The results have the array's memory order.
///
/// ```
/// use larmor::{NDArray, ops::Sort};
/// let a = NDArray::from_vec(5, vec![30, 10, 20, 10, 40])?;
/// assert_eq!(a.sort(0)?.to_vec()?, [10, 10, 20, 30, 40]);
/// assert_eq!(Sort::descending(0).indices(&a)?.to_vec()?, [4, 0, 2, 1, 3]);
/// assert_eq!(Sort::ascending(0).first(3).values(&a)?.to_vec()?, [10, 10, 20]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Sort {
    axis: usize,
    direction: Direction,
    /// How many elements of each line the result has, or `None` for all.
    first: Option<usize>,
}

/// Whether the least element comes first, or the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    Ascending,
    Descending,
}

impl Direction {
    /// The bits of an element that are inverted on the way to its key. That is all it takes for an integer.
    fn flipped_bits(self, dtype: DType) -> u64 {
        let all = u64::MAX >> (64 - 8 * dtype.size());
        let sign = all - all / 2;
        match (dtype, self) {
            (DType::F32 | DType::F64, Self::Descending) | (DType::I32 | DType::I64, Self::Ascending) => sign,
            (DType::I32 | DType::I64, Self::Descending) => all - sign,
            (_, Self::Descending) => all,
            (_, Self::Ascending) => 0,
        }
    }
}

/// The results of a sort. Each is there if it was [`Wanted`].
struct Sorted {
    values: Option<RawArray>,
    indices: Option<RawArray>,
}

impl Sort {
    /// Sorts along `axis` from the least to the greatest.
    pub fn ascending(axis: usize) -> Self {
        Self { axis, direction: Direction::Ascending, first: None }
    }

    /// Sorts along `axis` from the greatest to the least.
    pub fn descending(axis: usize) -> Self {
        Self { axis, direction: Direction::Descending, first: None }
    }

    /// Keeps only the first `count` elements along the axis: the least if it ascends, and the greatest if it descends. Finding a few
    /// takes much less time than sorting all.
    #[must_use]
    pub fn first(self, count: usize) -> Self {
        Self { first: Some(count), ..self }
    }

    /// The elements of `array` in sorted order.
    ///
    /// # Errors
    /// If the array has no such axis or fewer elements along it than [`first`](Self::first) asks for, or its GPU lacks the type `T`.
    /// Also if memory runs out or the GPU is lost.
    pub fn values<T: Ordered>(&self, array: &ArrayRef<T>) -> Result<NDArray<T>> {
        Ok(self.run(array.raw(), Wanted::Values)?.take_values())
    }

    /// The indices along the axis that the sorted elements have in `array`.
    ///
    /// # Errors
    /// If the array has no such axis or fewer elements along it than [`first`](Self::first) asks for, the axis is too long for `u32`
    /// indices, or the array's GPU lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn indices<T: Ordered>(&self, array: &ArrayRef<T>) -> Result<NDArray<u32>> {
        Ok(self.run(array.raw(), Wanted::Indices)?.take_indices())
    }

    /// The sorted elements of `array` and the indices that they have in it, from one sort.
    ///
    /// # Errors
    /// If the array has no such axis or fewer elements along it than [`first`](Self::first) asks for, the axis is too long for `u32`
    /// indices, or the array's GPU lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn values_and_indices<T: Ordered>(&self, array: &ArrayRef<T>) -> Result<(NDArray<T>, NDArray<u32>)> {
        let mut sorted = self.run(array.raw(), Wanted::Both)?;
        Ok((sorted.take_values(), sorted.take_indices()))
    }

    fn run(&self, array: &RawRef, wanted: Wanted) -> Result<Sorted> {
        let len = check_axis(array.shape(), self.axis)?;
        let kept = self.first.unwrap_or(len);
        if kept > len {
            let axis = self.axis;
            return Err(Error::invalid(format!("{kept} elements are asked for, but axis {axis} has only {len}")));
        }
        if wanted.has_indices() || kept < len {
            check_index_range(len)?;
        }
        let device = checked_device([array])?;

        let mut shape = array.shape().to_vec();
        shape[self.axis] = kept;
        let layout = array.layout().packed_like(&shape)?;
        let zeros = |dtype| RawArray::zeros(dtype, layout.clone(), array.mirror().device());
        let mut results = Sorted::zeros(wanted, array.dtype(), &zeros)?;
        if layout.len() == 0 {
            return Ok(results);
        }

        let lines = Lines::new(array, &[self.axis], &device)?;
        let sorted = match device.as_gpu() {
            Some(gpu) => gpu::sort(&device, gpu, lines, self.direction, kept, wanted)?,
            None => cpu::sort(&lines, self.direction, kept, wanted)?,
        };
        hand_over(sorted.values, &mut results.values)?;
        hand_over(sorted.indices, &mut results.indices)?;
        if let Some(indices) = &results.indices {
            indices.remember_upper_bound((len - 1) as u32);
        }
        Ok(results)
    }
}

impl Sorted {
    /// The `wanted` results for elements of `dtype`, each as `zeros` makes it for its type.
    fn zeros(wanted: Wanted, dtype: DType, zeros: &dyn Fn(DType) -> Result<RawArray>) -> Result<Self> {
        let values = if wanted.has_values() { Some(zeros(dtype)?) } else { None };
        let indices = if wanted.has_indices() { Some(zeros(DType::U32)?) } else { None };
        Ok(Self { values, indices })
    }

    fn take_values<T: Element>(&mut self) -> NDArray<T> {
        NDArray::from_raw(self.values.take().expect("the values were wanted"))
    }

    fn take_indices(&mut self) -> NDArray<u32> {
        NDArray::from_raw(self.indices.take().expect("the indices were wanted"))
    }
}

/// Gives `result` the elements that a back end has `found`. They are copied only if their type or their memory order differs.
fn hand_over(found: Option<RawArray>, result: &mut Option<RawArray>) -> Result<()> {
    let (Some(found), Some(result)) = (found, result) else { return Ok(()) };
    let strides_agree = |axis: usize| found.layout().strides()[axis] == result.layout().strides()[axis];
    let mut long_axes = (0..found.shape().len()).filter(|&axis| found.shape()[axis] > 1);
    if found.dtype() == result.dtype() && found.is_whole() && long_axes.all(strides_agree) {
        *result = found;
        return Ok(());
    }
    convert(&found, result)
}

/// Sorting. [`Sort`] has the descending order, and the least few.
impl<T: Ordered> ArrayRef<T> {
    /// The elements in ascending order along `axis`. Equal ones stay in their order, NaN comes last, and `-0.0` equals `0.0`.
    ///
    /// # Errors
    /// If there is no such `axis`, or the array's GPU lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn sort(&self, axis: usize) -> Result<NDArray<T>> {
        Sort::ascending(axis).values(self)
    }

    /// The indices that [sort](Self::sort) the elements along `axis`. Those of equal elements ascend.
    ///
    /// # Errors
    /// If there is no such `axis`, it is too long for `u32` indices, or the array's GPU lacks the type `T`. Also if memory runs out
    /// or the GPU is lost.
    pub fn argsort(&self, axis: usize) -> Result<NDArray<u32>> {
        Sort::ascending(axis).indices(self)
    }

    /// The `k` greatest elements along `axis`, from the greatest down, and their indices. Of equal elements the first are taken, and
    /// NaN only when the numbers have run out. For the least, use [`Sort::ascending`] with [`Sort::first`].
    ///
    /// # Errors
    /// If there is no such `axis`, it is shorter than `k` or too long for `u32` indices, or the array's GPU lacks the type `T`. Also
    /// if memory runs out or the GPU is lost.
    pub fn top_k(&self, axis: usize, k: usize) -> Result<(NDArray<T>, NDArray<u32>)> {
        Sort::descending(axis).first(k).values_and_indices(self)
    }
}
