//! A variable whose elements are put together when they are read, such as the k-space of a table of readouts.

use std::path::Path;

use super::decode::Stored;
use super::fault::Parsed;
use super::reader::Reader;
use super::selection::{Selection, Span};
use super::{Content, Entry, File, Format, Limits, Variable};
use crate::array::RawArray;
use crate::layout::{Block, Layout};
use crate::{DType, Element, NDArray, Order, Result, Shape};

struct Computed<F>(F);

impl<F: Fn(&Block) -> Result<RawArray> + Send + Sync> Reader for Computed<F> {
    fn read(&self, _: usize, entry: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray> {
        let (mut block, mut within) = (Block { start: Vec::new(), shape: Vec::new() }, Selection(Vec::new()));
        for ((span, &step), &len) in selection.0.iter().zip(entry.chunk.iter().flatten()).zip(&entry.shape) {
            let start = span.start / step * step;
            block.start.push(start);
            block.shape.push(span.end().next_multiple_of(step).min(len) - start);
            within.0.push(Span { start: span.start - start, ..*span });
        }
        let array = self.0(&block)?.relayout(|layout| within.within(layout))?;
        if array.dtype() == dtype && array.is_whole() {
            return Ok(array);
        }
        let packed = array.packed_on_host(entry.order)?;
        let elements = Stored::native(packed.dtype()).convert(packed.packed_bytes()?, dtype)?;
        Ok(RawArray::from_host(elements, Layout::packed(packed.shape(), entry.order)?))
    }
}

impl Variable {
    /// One of `shape` that stands for what is in `path`. `read` is asked only for blocks that have all of the axes `whole`.
    pub(crate) fn computed<T: Element>(
        path: &Path,
        shape: Shape,
        whole: &[usize],
        read: impl Fn(&Block) -> Result<NDArray<T>> + Send + Sync + 'static,
    ) -> Self {
        let mut entry = Entry::new("", shape.lengths().to_vec(), Content::Numeric(T::DTYPE), shape.order());
        let extent = |(axis, &len): (usize, &usize)| if whole.contains(&axis) { len.max(1) } else { 1 };
        entry.chunk = Some(shape.lengths().iter().enumerate().map(extent).collect());
        let reader = Box::new(Computed(move |block: &Block| read(block).map(NDArray::into_raw)));
        Self::new(File::new(path, Format::Raw, (vec![entry], reader), Limits::default()), 0, T::DTYPE)
    }

    /// A variable for an `array` that is in memory already, where one is asked for. Its errors name `path`.
    pub fn holding<T: Element>(path: &Path, array: NDArray<T>) -> Self {
        let order = if array.is_packed(Order::ColumnMajor) { Order::ColumnMajor } else { Order::RowMajor };
        Self::computed(path, array.shape().into(), &[], move |block| {
            array.raw().block(block)?.copy_on_host(order).map(NDArray::<T>::from_raw)
        })
    }
}
