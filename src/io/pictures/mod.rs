//! PNG, JPEG and GIF, as arrays of rows × columns, or rows × columns × channels.

mod gif;
mod jpeg;
mod png;

pub(super) use self::gif::begin as begin_gif;
pub(super) use self::jpeg::list as list_jpeg;
pub(super) use self::png::{SIGNATURE as PNG_SIGNATURE, begin as begin_png, list as list_png};
use super::decode::Stored;
use super::fault::Parsed;
use super::reader::{Listing, Reader};
use super::section::Section;
use super::selection::Selection;
use super::{Content, Entry};
use crate::array::{HostBlock, RawArray};
use crate::layout::Layout;
use crate::{DType, Order};

/// Fills all the pixels, in row-major order and this machine's byte order.
type Decode = fn(&Section, &mut [u8]) -> Parsed<()>;

struct Picture {
    whole: Section,
    dtype: DType,
    decode: Decode,
}

fn listing(
    whole: Section,
    [rows, columns, channels]: [usize; 3],
    dtype: DType,
    filter: &str,
    decode: Decode,
) -> Listing {
    let shape = if channels == 1 { vec![rows, columns] } else { vec![rows, columns, channels] };
    let entry = Entry::new("", shape.clone(), Content::Numeric(dtype), Order::RowMajor);
    // It is decoded whole, as a chunk is.
    (
        vec![Entry { chunk: Some(shape), filters: vec![filter.into()], ..entry }],
        Box::new(Picture { whole, dtype, decode }),
    )
}

impl Reader for Picture {
    fn read(&self, _: usize, entry: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray> {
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
        let converted = Stored::native(self.dtype).convert(picked.packed_bytes()?, dtype)?;
        Ok(RawArray::from_host(converted, Layout::packed(picked.shape(), Order::RowMajor)?))
    }
}
