//! An array that a file stores as one run of numbers, as `.npy` and `.cfl` do.

use std::io::{self, Read};

use rayon::prelude::*;

use super::decode::{Parts, Stored};
use super::fault::{Parsed, refuse};
use super::reader::{Listing, Reader};
use super::selection::Selection;
use super::source::{Source, Stream, Wrapping};
use super::{Content, Entry};
use crate::array::{HostBlock, RawArray};
use crate::layout::{Layout, Loop, merged_loops, offset_at};
use crate::{DType, Order};

/// Threads share a large read, whose time goes to page faults and copying rather than to the disk.
const ELEMENTS_PER_TASK: usize = 1 << 19;

pub(super) struct Packed {
    pub source: Source,
    /// Where in the source its first element is.
    pub start: u64,
    pub stored: Stored,
    pub layout: Layout,
}

impl Packed {
    pub fn new(source: Source, start: u64, stored: Stored, shape: &[usize], order: Order) -> Parsed<Self> {
        Ok(Self { source, start, stored, layout: Layout::packed(shape, order)? })
    }

    pub fn bytes(&self) -> u128 {
        self.layout.len() as u128 * self.stored.size() as u128
    }

    /// Checks the shape against the data's length. More data than it needs is an error unless `may_be_longer`.
    pub fn check_length(&self, may_be_longer: bool) -> Parsed<()> {
        let (needed, found) = (self.bytes(), u128::from(self.source.capacity().saturating_sub(self.start)));
        let array = format!("a {} array of shape {:?} takes {needed} bytes", self.stored.dtype(), self.layout.shape());
        if found < needed && self.source.wrapping != Wrapping::Plain {
            refuse!("it is damaged: {array}, which {} deflated bytes cannot hold", self.source.bytes.len());
        }
        if found < needed || found > needed && !may_be_longer {
            refuse!(
                "the file is too {}: {array}, and there are {found}",
                if found < needed { "short" } else { "long" }
            );
        }
        Ok(())
    }

    /// As the one array of a file without names.
    pub fn entry(&self, order: Order) -> Entry {
        Entry {
            filters: self.source.filters(),
            big_endian: self.stored.encoding.big_endian && self.stored.encoding.size() > 1,
            ..Entry::new("", self.layout.shape().to_vec(), Content::Numeric(self.stored.dtype()), order)
        }
    }

    pub fn list(self, order: Order, may_be_longer: bool) -> Parsed<Listing> {
        self.check_length(may_be_longer)?;
        Ok((vec![self.entry(order)], Box::new(self)))
    }

    /// Zeros for `selection`, in the file's order.
    pub fn allocate(&self, selection: &Selection, dtype: DType) -> Parsed<(HostBlock, Layout)> {
        let layout = self.layout.packed_like(&selection.shape())?;
        Ok((HostBlock::zeroed(dtype, layout.len())?, layout))
    }

    /// Fills `parts` of what [`Self::allocate`] gave.
    pub fn fill(&self, selection: &Selection, target: &mut HostBlock, parts: Parts) -> Parsed<()> {
        let (picked, dtype) = (selection.within(self.layout.clone())?, target.dtype());
        let mut loops = merged_loops(picked.shape(), &[picked.strides()], self.layout.fastest_first());
        let run = if loops.first().is_some_and(|inner| inner.strides == [1]) { loops.remove(0).len } else { 1 };
        let size = self.stored.size() as u64;
        let runs =
            Runs { start: self.start + picked.offset() as u64 * size, run_bytes: run as u64 * size, size, loops };
        let per_task = if self.source.wrapping == Wrapping::Plain { ELEMENTS_PER_TASK } else { target.len().max(1) };
        target.bytes_mut().par_chunks_mut(per_task * dtype.size()).enumerate().try_for_each(|(task, target)| {
            let done = (task * per_task) as u64 * size;
            self.source.read_from(runs.position(done), |stream| {
                Ok(self.stored.encoding.decode(&mut Picking { runs: &runs, stream, done }, target, dtype, parts)?)
            })
        })
    }

    pub fn read_selection(&self, selection: &Selection, dtype: DType) -> Parsed<(HostBlock, Layout)> {
        let (mut block, layout) = self.allocate(selection, dtype)?;
        self.fill(selection, &mut block, self.stored.parts())?;
        self.source.verify()?;
        Ok((block, layout))
    }
}

impl Reader for Packed {
    fn read(&self, _: usize, _: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray> {
        self.read_selection(selection, dtype).map(|(block, layout)| RawArray::from_host(block, layout))
    }
}

/// Where a selection lies in the source: equal runs of bytes, in ascending order.
struct Runs {
    start: u64,
    run_bytes: u64,
    size: u64,
    loops: Vec<Loop>,
}

impl Runs {
    /// Where the selection's byte number `done` is.
    fn position(&self, done: u64) -> u64 {
        self.start
            + offset_at(&self.loops, 0, (done / self.run_bytes) as usize) as u64 * self.size
            + done % self.run_bytes
    }
}

/// Gives a selection's bytes, and skips the others.
struct Picking<'a> {
    runs: &'a Runs,
    stream: &'a mut Stream,
    done: u64,
}

impl Read for Picking<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.skip(self.runs.position(self.done) - self.stream.position)?;
        let wanted = (self.runs.run_bytes - self.done % self.runs.run_bytes).min(buffer.len() as u64);
        let count = self.stream.read(&mut buffer[..wanted as usize])?;
        self.done += count as u64;
        Ok(count)
    }
}
