//! A variable whose elements are put together when they are read, such as the k-space of a table of readouts.

use std::path::Path;

use super::file::File;
use super::variable::Variable;
use crate::array::RawArray;
use crate::io::bytes::converted_copy;
use crate::io::common::{Content, Entry, FileResult, Limits, Selection, Span};
use crate::io::formats::Format;
use crate::io::interface::{Listing, Reader};
use crate::layout::Block;
use crate::{DType, Element, NDArray, Order, Result, Shape};

/// A reader whose function makes any block that consists of the entry's whole chunks.
struct Computed<F>(F);

impl<F: Fn(&Block) -> Result<RawArray> + Send + Sync> Reader for Computed<F> {
    fn read(&self, _: usize, entry: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        // The smallest block of whole chunks around the selection, and the selection within that.
        let mut block = Block { start: Vec::new(), shape: Vec::new() };
        let mut within = Selection(Vec::new());
        let chunk = entry.chunk.as_ref().expect("a computed variable has chunks");
        for (axis, span) in selection.0.iter().enumerate() {
            let start = span.start / chunk[axis] * chunk[axis];
            block.start.push(start);
            block.shape.push(span.end().next_multiple_of(chunk[axis]).min(entry.shape[axis]) - start);
            within.0.push(Span { start: span.start - start, ..*span });
        }

        let array = self.0(&block)?.relayout(|layout| within.within(layout))?;
        if array.dtype() == dtype && array.is_whole() {
            return Ok(array);
        }
        converted_copy(&array, entry.order, dtype)
    }
}

impl Variable {
    /// A variable of `shape` that stands for what is in `path`, and whose elements `read` gives. That is asked only for
    /// blocks that have all of the axes `whole`.
    pub(crate) fn computed<T: Element>(
        path: &Path,
        shape: Shape,
        whole: &[usize],
        read: impl Fn(&Block) -> Result<NDArray<T>> + Send + Sync + 'static,
    ) -> Self {
        let mut entry = Entry::new("", shape.lengths().to_vec(), Content::Numeric(T::DTYPE), shape.order());
        let extent = |(axis, &len): (usize, &usize)| if whole.contains(&axis) { len.max(1) } else { 1 };
        entry.chunk = Some(shape.lengths().iter().enumerate().map(extent).collect());
        let reader = Computed(move |block: &Block| read(block).map(NDArray::into_raw));
        let file = File::new(path, Format::Raw, Listing::new(vec![entry], reader), Limits::default());
        Self::new(file, 0, T::DTYPE)
    }

    /// A variable for an `array` that is in memory already, where one is asked for. Its errors name `path`.
    pub(crate) fn holding<T: Element>(path: &Path, array: NDArray<T>) -> Self {
        let order = if array.is_packed(Order::ColumnMajor) { Order::ColumnMajor } else { Order::RowMajor };
        Self::computed(path, array.shape().into(), &[], move |block| {
            array.raw().block(block)?.copy_on_host(order).map(NDArray::<T>::from_raw)
        })
    }
}
