//! Reading a file of one picture, which can only be decoded whole.

use crate::array::{HostBlock, RawArray};
use crate::io::bytes::{Section, converted_copy};
use crate::io::common::{Content, Entry, FileResult, Selection};
use crate::io::interface::{Listing, Reader};
use crate::layout::Layout;
use crate::{DType, Order};

/// A picture that has not been decoded yet.
pub(super) struct StillPicture {
    pub whole: Section,
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
    pub dtype: DType,
    /// Fills in all the pixels, in row-major order and this machine's byte order.
    pub decode: fn(&Section, &mut [u8]) -> FileResult<()>,
}

impl StillPicture {
    /// Lists the picture as its file's one array, which has been through `filter`.
    pub fn list(self, filter: &str) -> Listing {
        let mut shape = vec![self.rows, self.columns];
        if self.channels != 1 {
            shape.push(self.channels);
        }
        let mut entry = Entry::new("", shape.clone(), Content::Numeric(self.dtype), Order::RowMajor);
        // It is decoded whole, as a chunk is.
        entry.chunk = Some(shape);
        entry.filters = vec![filter.into()];
        Listing::new(vec![entry], self)
    }
}

impl Reader for StillPicture {
    fn read(&self, _: usize, entry: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let layout = Layout::packed(&entry.shape, Order::RowMajor)?;
        let mut pixels = HostBlock::zeroed(self.dtype, layout.len())?;
        (self.decode)(&self.whole, pixels.bytes_mut())?;

        let mut picked = RawArray::from_host(pixels, selection.within(layout)?);
        if !picked.layout().is_packed(Order::RowMajor) {
            picked = picked.copy_on_host(Order::RowMajor)?;
        }
        if dtype == self.dtype && picked.is_whole() {
            return Ok(picked);
        }
        converted_copy(&picked, Order::RowMajor, dtype)
    }
}
