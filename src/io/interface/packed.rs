//! Reading an array that a file stores as one run of numbers, as `.npy` and `.cfl` do.

use std::io::{self, Read};

use rayon::prelude::*;

use super::reader::{Listing, Reader};
use super::runs::Runs;
use crate::array::{HostBlock, RawArray};
use crate::io::bytes::{ByteSource, ByteStream, Compression, Parts, StoredType};
use crate::io::common::{Content, Entry, FileResult, Selection, refuse};
use crate::layout::Layout;
use crate::{DType, Order};

/// Threads share a large read, whose time goes to page faults and copying rather than to the disk.
const ELEMENTS_PER_TASK: usize = 1 << 19;

/// An array whose elements lie side by side in a source of bytes.
pub(crate) struct Packed {
    pub source: ByteSource,
    /// Where in the source its first element is.
    pub start: u64,
    pub stored: StoredType,
    pub layout: Layout,
}

/// Whether a file may go on after the last element of its array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExtraBytes {
    Allowed,
    Refused,
}

impl Packed {
    pub fn new(source: ByteSource, start: u64, stored: StoredType, shape: &[usize], order: Order) -> FileResult<Self> {
        Ok(Self { source, start, stored, layout: Layout::packed(shape, order)? })
    }

    /// The bytes that the whole array takes, uncompressed.
    pub fn bytes(&self) -> u128 {
        self.layout.len() as u128 * self.stored.size() as u128
    }

    /// Checks that the source is long enough for the shape, so that a damaged header cannot ask for much memory.
    pub fn check_length(&self, extra: ExtraBytes) -> FileResult<()> {
        let needed = self.bytes();
        let found = u128::from(self.source.capacity().saturating_sub(self.start));
        let array = format!("a {} array of shape {:?} takes {needed} bytes", self.stored.dtype(), self.layout.shape());
        if found < needed && self.source.compression != Compression::None {
            refuse!("it is damaged: {array}, which {} deflated bytes cannot hold", self.source.section.len());
        }
        if found < needed {
            refuse!("the file is too short: {array}, and there are {found}");
        }
        if found > needed && extra == ExtraBytes::Refused {
            refuse!("the file is too long: {array}, and there are {found}");
        }
        Ok(())
    }

    /// The array's entry, without a name.
    pub fn entry(&self, order: Order) -> Entry {
        Entry {
            filters: self.source.filters(),
            big_endian: self.stored.is_big_endian(),
            ..Entry::new("", self.layout.shape().to_vec(), Content::Numeric(self.stored.dtype()), order)
        }
    }

    /// Checks the length, and lists the array as the only one of its file.
    pub fn list(self, order: Order, extra: ExtraBytes) -> FileResult<Listing> {
        self.check_length(extra)?;
        Ok(Listing::new(vec![self.entry(order)], self))
    }

    /// Allocates zeros for `selection`, laid out in the file's order.
    pub fn allocate(&self, selection: &Selection, dtype: DType) -> FileResult<(HostBlock, Layout)> {
        let layout = self.layout.packed_like(&selection.shape())?;
        Ok((HostBlock::zeroed(dtype, layout.len())?, layout))
    }

    /// Reads `selection` into `parts` of `target`, which is from [`Self::allocate`].
    pub fn fill(&self, selection: &Selection, target: &mut HostBlock, parts: Parts) -> FileResult<()> {
        let picked = selection.within(self.layout.clone())?;
        let runs = Runs::new(&picked, self.layout.fastest_first(), self.start, self.stored.size());

        // Compressed bytes can be read only from the front, and so by one task.
        let per_task =
            if self.source.compression == Compression::None { ELEMENTS_PER_TASK } else { target.len().max(1) };
        let dtype = target.dtype();
        target.bytes_mut().par_chunks_mut(per_task * dtype.size()).enumerate().try_for_each(|(task, target)| {
            let done = (task * per_task) as u64 * self.stored.size() as u64;
            self.source.read_from(runs.position_of(done), |stream| {
                let mut selected = SelectedBytes { runs: &runs, stream, done };
                Ok(self.stored.encoding.decode(&mut selected, target, dtype, parts)?)
            })
        })
    }

    /// Reads `selection` into new memory, as `dtype`.
    pub fn read_selection(&self, selection: &Selection, dtype: DType) -> FileResult<(HostBlock, Layout)> {
        let (mut block, layout) = self.allocate(selection, dtype)?;
        self.fill(selection, &mut block, self.stored.parts())?;
        self.source.verify()?;
        Ok((block, layout))
    }
}

impl Reader for Packed {
    fn read(&self, _: usize, _: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let (block, layout) = self.read_selection(selection, dtype)?;
        Ok(RawArray::from_host(block, layout))
    }
}

/// A reader that gives a selection's bytes, and skips the others.
struct SelectedBytes<'a> {
    runs: &'a Runs,
    stream: &'a mut ByteStream,
    /// How many of the selection's bytes come before the next.
    done: u64,
}

impl Read for SelectedBytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.skip(self.runs.position_of(self.done) - self.stream.position)?;
        let wanted = (self.runs.run_bytes - self.done % self.runs.run_bytes).min(buffer.len() as u64);
        let count = self.stream.read(&mut buffer[..wanted as usize])?;
        self.done += count as u64;
        Ok(count)
    }
}
