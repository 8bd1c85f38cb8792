//! Writes an array as one run of numbers, a block at a time.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::decode::Stored;
use super::drafts::Draft;
use super::fault::{Parsed, refuse};
use super::sink::{Destination, Head, Target};
use crate::array::{RawRef, with_dtype};
use crate::layout::{Block, Layout, loop_count, merged_loops, offset_at};
use crate::{DType, Order};

/// Lends `write` the bytes of `elements` as a file stores them.
pub(super) fn with_encoded<T>(
    elements: &RawRef,
    order: Order,
    stored: Stored,
    write: impl FnOnce(&[u8]) -> Parsed<T>,
) -> Parsed<T> {
    let (packed, own) = (elements.packed_on_host(order)?, Stored::native(elements.dtype()));
    let bytes = packed.packed_bytes()?;
    if own == stored {
        return write(bytes);
    }
    if own.dtype().real() == DType::F64 && stored.dtype().real() == DType::F32 {
        check_single_range(bytemuck::cast_slice(bytes))?;
    }
    let mut converted = own.convert(bytes, stored.dtype())?;
    stored.encoding.make_native(converted.bytes_mut());
    write(converted.bytes())
}

fn check_single_range(numbers: &[f64]) -> Parsed<()> {
    match numbers.iter().find(|&&number| number.is_finite() && (number as f32).is_infinite()) {
        Some(number) => refuse!("{number:e} is beyond single precision; use .npy"),
        None => Ok(()),
    }
}

/// The real (0) or the imaginary (1) parts of the complex `elements`.
pub(super) fn one_part(elements: &[u8], dtype: DType, part: usize) -> Vec<u8> {
    with_dtype!(dtype.real(), T => {
        let numbers = elements.as_chunks::<{ size_of::<T>() }>().0;
        numbers.iter().skip(part).step_by(2).copied().collect::<Vec<_>>().into_flattened()
    })
}

/// An array that is one run of a file, from `start`.
pub(super) struct PackedTarget {
    pub file: Arc<fs::File>,
    pub start: u64,
    pub stored: Stored,
    pub layout: Layout,
    pub order: Order,
}

/// Starts a file that is `header` and then the array.
pub(super) fn begin_packed(
    path: &Path,
    header: &[u8],
    head: &Head,
    order: Order,
    stored: Stored,
) -> Parsed<(Order, Destination, Vec<Draft>)> {
    let (draft, layout) = (Draft::with_content(path, header)?, Layout::packed(&head.shape, order)?);
    let target = PackedTarget { file: draft.file.clone(), start: header.len() as u64, stored, layout, order };
    Ok((order, Destination::Blocks(Box::new(target)), vec![draft]))
}

impl Target for PackedTarget {
    fn put(&self, block: &Block, elements: &RawRef) -> Parsed<()> {
        let (place, size) = (self.layout.clone().block(block)?, self.stored.size());
        let mut loops = merged_loops(place.shape(), &[place.strides()], self.order.fastest_first(place.shape().len()));
        let run = if loops.first().is_some_and(|inner| inner.strides == [1]) { loops.remove(0).len } else { 1 };
        with_encoded(elements, self.order, self.stored, |bytes| {
            for (number, bytes) in (0..loop_count(&loops)).zip(bytes.chunks(run * size)) {
                let element = place.offset() + offset_at(&loops, 0, number) as usize;
                write_at(&self.file, bytes, self.start + element as u64 * size as u64)?;
            }
            Ok(())
        })
    }
}

#[cfg(unix)]
pub(super) fn write_at(file: &fs::File, bytes: &[u8], position: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, position)
}

#[cfg(windows)]
pub(super) fn write_at(file: &fs::File, mut bytes: &[u8], mut position: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match std::os::windows::fs::FileExt::seek_write(file, bytes, position)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => (bytes, position) = (&bytes[count..], position + count as u64),
        }
    }
    Ok(())
}
