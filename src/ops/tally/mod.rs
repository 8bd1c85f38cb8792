//! Adding values into bins, with the same bits each run: `scatter_add`, `bincount` and histograms.
//!
//! The array that is added to is the *target*. Its elements are *cells*, and the places along one of its axes are *bins*. Each *term*
//! has a value, and a *key* that says its bin: an index, or a number that is looked up among a histogram's edges. The terms have the
//! target's shape, with the axes of the keys in place of the bins.

mod bins;
mod cpu;
mod gpu;
mod lookup;
mod terms;
mod thresholds;

pub use self::bins::Bins;
use self::terms::Terms;
use super::indices::{check_indices, greatest_beyond};
use super::{Assignments, stack};
use crate::array::{Placement, RawArray, RawRef, cast};
use crate::error::check_limit;
use crate::layout::Layout;
use crate::{ArrayRef, DType, Device, Element, NDArray, Order, Ordered, Result};

/// Sums at indices, and histograms. All give the same bits each run, with any number of threads.
impl<T: Element> ArrayRef<T> {
    /// Adds `values`, which broadcast to the shape that [`gather`](Self::gather) would give, at `indices` along `axis`. Where an index
    /// comes several times, all its values are added: `numpy.add.at`.
    ///
    /// Integers wrap. In single precision, an element's values are added up far more precisely and then rounded, however their sizes
    /// differ from those of other elements. For that a GPU needs scratch memory of four times this array's size. The indices are
    /// checked as for `gather`.
    ///
    /// ```
    /// use larmor::NDArray;
    /// let labels = NDArray::from_vec(4, vec![2, 0, 2, 2])?;
    /// let mut sums = NDArray::<f32>::zeros(3)?;
    /// sums.scatter_add(0, &labels, &NDArray::from_vec(4, vec![1.0, 2.0, 3.0, 4.0])?)?;
    /// assert_eq!(sums.to_vec()?, [2.0, 0.0, 8.0]);
    /// assert_eq!(labels.bincount(0)?.to_vec()?, [1, 0, 3]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such `axis`, an index is beyond its end, `values` do not broadcast, this array is read-only, the arrays are on
    /// two GPUs, or their GPU lacks the type `T`. Also if memory runs out or the GPU is lost.
    #[doc(alias = "index_add", alias = "accumarray", alias = "segment_sum")]
    pub fn scatter_add(&mut self, axis: usize, indices: &ArrayRef<u32>, values: &ArrayRef<T>) -> Result<()> {
        let device = Placement::of([self.raw(), indices.raw(), values.raw()])?.device();
        check_indices(self.shape(), axis, indices, &device)?;
        let terms = Terms::new(self.shape(), axis, indices.raw(), None, Some(values.raw()))?;
        add(&device, &terms, self.raw_mut())
    }

    /// How many elements fall into each of `bins`, and the bins' edges: `numpy.histogram`.
    ///
    /// A bin has its lower edge but not its upper one, except the last, which has both. Elements outside all bins are not counted, nor
    /// is NaN. A GPU reads nothing back, unless the [`Bins`] have no range: then the least and the greatest element are read together.
    ///
    /// ```
    /// use larmor::{NDArray, ops::Bins};
    /// let a = NDArray::from_vec(5, vec![0.0f32, 0.5, 1.0, 1.5, 4.0])?;
    /// let (counts, edges) = a.histogram(2)?;
    /// assert_eq!((counts.to_vec()?, edges), (vec![4, 1], vec![0.0, 2.0, 4.0]));
    /// assert_eq!(a.histogram(Bins::between(0.0, 1.0, 2))?.0.to_vec()?, [1, 2]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the bins are not as [`Bins`] describes, they have no range and an element is not finite, the array has more elements than a
    /// `u32` counts, or it is on a GPU that lacks the type `T`. Also if memory runs out or the GPU is lost.
    pub fn histogram(&self, bins: impl Into<Bins>) -> Result<(NDArray<u32>, Vec<f64>)>
    where
        T: Ordered,
    {
        let edges = bins.into().edges(T::DTYPE, &|| extremes(self, self.device()))?;
        let counts = tally(edges.len() - 1, self.raw(), Some(&edges), None)?;
        Ok((NDArray::from_raw(counts), edges))
    }

    /// The sum of the `weights` of the elements that fall into each of `bins`, and the bins' edges: `numpy.histogram` with weights.
    ///
    /// The weights broadcast to this array's shape. The bins are as for [`histogram`](Self::histogram), and the sums as for
    /// [`scatter_add`](Self::scatter_add).
    ///
    /// # Errors
    /// If the weights do not broadcast, are on another GPU or have a type that the GPU lacks, or if `histogram` would fail.
    pub fn weighted_histogram<W: Element>(
        &self,
        bins: impl Into<Bins>,
        weights: &ArrayRef<W>,
    ) -> Result<(NDArray<W>, Vec<f64>)>
    where
        T: Ordered,
    {
        let placement = Placement::of([self.raw(), weights.raw()])?;
        let edges = bins.into().edges(T::DTYPE, &|| extremes(self, placement.0.clone()))?;
        let sums = tally(edges.len() - 1, self.raw(), Some(&edges), Some(weights.raw()))?;
        Ok((NDArray::from_raw(sums), edges))
    }
}

/// Counting indices. The array may have any shape.
impl ArrayRef<u32> {
    /// How often each number from 0 to the greatest element occurs, padded with zeros to at least `min_len`: `numpy.bincount`.
    ///
    /// A GPU reads the greatest element back, unless the way that they were made keeps all below `min_len`, as for
    /// [`gather`](Self::gather).
    ///
    /// # Errors
    /// If the array has more elements than a `u32` counts, memory runs out, or the array's GPU is lost.
    pub fn bincount(&self, min_len: usize) -> Result<NDArray<u32>> {
        let device = self.device().unwrap_or_else(Device::cpu);
        self.bincount_below(self.bins_needed(min_len, &device)?)
    }

    /// How often each number below `len` occurs. Greater elements are not counted, so a GPU reads nothing back.
    ///
    /// # Errors
    /// If the array has more elements than a `u32` counts, memory runs out, or the array's GPU is lost.
    pub fn bincount_below(&self, len: usize) -> Result<NDArray<u32>> {
        tally(len, self.raw(), None, None).map(NDArray::from_raw)
    }

    /// For each number from 0 to the greatest element, the sum of the `weights` where it occurs: `numpy.bincount` with weights.
    ///
    /// The weights broadcast to this array's shape. The length is as for [`bincount`](Self::bincount), and the sums as for
    /// [`scatter_add`](Self::scatter_add).
    ///
    /// # Errors
    /// If the weights do not broadcast, the arrays are on two GPUs, or their GPU lacks the type `W`. Also if memory runs out or the GPU
    /// is lost.
    pub fn weighted_bincount<W: Element>(&self, min_len: usize, weights: &ArrayRef<W>) -> Result<NDArray<W>> {
        let device = Placement::of([self.raw(), weights.raw()])?.device();
        tally(self.bins_needed(min_len, &device)?, self.raw(), None, Some(weights.raw())).map(NDArray::from_raw)
    }

    /// The least length from `min_len` on that all these indices are below.
    fn bins_needed(&self, min_len: usize, device: &Device) -> Result<usize> {
        let greatest = greatest_beyond(self, min_len, device)?;
        Ok(greatest.map_or(min_len, |greatest| (greatest as usize).saturating_add(1)))
    }
}

/// The least and the greatest element of `array`, found on `device` in one pass and one read-back. `None` if it is empty.
fn extremes<T: Ordered>(array: &ArrayRef<T>, device: Option<Device>) -> Result<Option<[f64; 2]>> {
    if array.is_empty() {
        return Ok(None);
    }
    let scalar = Layout::packed(&[], Order::RowMajor)?;
    let mut least = NDArray::<T>::zeros_in(scalar.clone(), device.clone())?;
    let mut greatest = NDArray::<T>::zeros_in(scalar, device)?;

    let mut pass = Assignments::new();
    pass.assign(&mut least, array.min(..));
    pass.assign(&mut greatest, array.max(..));
    pass.run()?;

    let both = stack(&[least, greatest], 0)?.to_vec()?;
    Ok(Some([cast(both[0]), cast(both[1])]))
}

/// Makes a new array of `len` bins, with the sums of the `weights` of the `keys` in each, or else their number.
fn tally(len: usize, keys: &RawRef, edges: Option<&[f64]>, weights: Option<&RawRef>) -> Result<RawArray> {
    if weights.is_none() {
        check_limit("the number of elements that are counted", keys.layout().len() as u64, u32::MAX.into())?;
    }
    let placement = Placement::of([keys].into_iter().chain(weights))?;
    let device = placement.device();
    let terms = Terms::new(&[len], 0, keys, edges, weights)?;

    let dtype = weights.map_or(DType::U32, RawRef::dtype);
    let mut target = RawArray::zeros(dtype, Layout::packed(&[len], Order::RowMajor)?, placement.0)?;
    add(&device, &terms, &mut target)?;
    Ok(target)
}

/// Adds each of the `terms` to its cell of `target`. Those without a bin are left out.
fn add(device: &Device, terms: &Terms, target: &mut RawRef) -> Result<()> {
    target.check_writable()?;
    if terms.count() == 0 || target.layout().len() == 0 {
        return Ok(());
    }
    match device.as_gpu() {
        Some(gpu) => gpu::add(device, gpu, terms, target),
        None => cpu::add(terms, target),
    }
}
