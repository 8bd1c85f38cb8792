//! Writing blocks to a dataset. Whole chunks are encoded here, on several threads, and other blocks by libhdf5.

use hdf5::{Dataset, Datatype};
use rayon::prelude::*;

use super::{filters, sys};
use crate::Order;
use crate::array::{Canvas, HostBlock, RawRef};
use crate::io::bytes::{StoredType, with_encoded};
use crate::io::common::{FileResult, Selection};
use crate::io::interface::{BlockTarget, is_made_of_chunks};
use crate::layout::{Block, Blocks, Layout};

/// The lengths of an array or a block as its dataset has them.
pub(super) fn stored_lengths(lengths: &[usize], order: Order) -> Vec<usize> {
    as_stored(lengths, order, 1)
}

/// The index of an element as its dataset has it.
fn stored_index(index: &[usize], order: Order) -> Vec<usize> {
    as_stored(index, order, 0)
}

/// A column-major array is MATLAB's, whose axes are stored in reverse. It has at least two, and `filler` stands for
/// absent ones.
fn as_stored(numbers: &[usize], order: Order, filler: usize) -> Vec<usize> {
    let mut stored = numbers.to_vec();
    if order == Order::ColumnMajor {
        stored.resize(numbers.len().max(2), filler);
        stored.reverse();
    }
    stored
}

/// A dataset that is being filled. `shape` and `chunk` are in the array's order of axes.
pub(super) struct DatasetTarget {
    pub dataset: Dataset,
    pub datatype: Datatype,
    pub shape: Vec<usize>,
    pub order: Order,
    pub chunk: Option<Vec<usize>>,
    /// The level of compression, if any.
    pub deflate: Option<u8>,
}

impl DatasetTarget {
    /// The bytes to store for the chunk that has `elements`. One at an edge is filled up with zeros.
    fn encode_chunk(&self, chunk: &[usize], elements: &RawRef) -> FileResult<Vec<u8>> {
        let dtype = elements.dtype();
        let layout = Layout::packed(chunk, self.order)?;
        let mut whole = HostBlock::zeroed(dtype, layout.len())?;
        let place = layout.block(&Block { start: vec![0; chunk.len()], shape: elements.shape().to_vec() })?;
        // SAFETY: only this thread has the canvas.
        unsafe { Canvas::new(&mut whole).paste(&place, elements.host_bytes()?, elements.layout()) };

        StoredType::little_endian(dtype).encoding.make_native(whole.bytes_mut());
        match self.deflate {
            Some(level) => filters::shuffle_and_deflate(whole.bytes(), dtype.size(), level),
            None => Ok(whole.bytes().to_vec()),
        }
    }

    /// Writes a `block` that is made of whole chunks.
    fn put_chunks(&self, block: &Block, chunk: &[usize], elements: &RawRef) -> FileResult<()> {
        // Downloaded before the threads ask for it.
        elements.host_bytes()?;
        let parts: Vec<Block> = Blocks::new((&block.shape, self.order), chunk, 0)?.collect();
        let encoded: Vec<Vec<u8>> =
            parts.par_iter().map(|part| self.encode_chunk(chunk, &elements.block(part)?)).collect::<FileResult<_>>()?;

        for (part, bytes) in parts.iter().zip(encoded) {
            let start: Vec<usize> = part.start.iter().zip(&block.start).map(|(inner, outer)| inner + outer).collect();
            sys::write_chunk(&self.dataset, &stored_index(&start, self.order), &bytes)?;
        }
        Ok(())
    }

    /// Writes any `block`, and leaves its chunks and filters to libhdf5.
    fn put_through_library(&self, block: &Block, elements: &RawRef) -> FileResult<()> {
        let place =
            Block { start: stored_index(&block.start, self.order), shape: stored_lengths(&block.shape, self.order) };
        with_encoded(elements, self.order, StoredType::little_endian(elements.dtype()), |bytes| {
            sys::write_selection(&self.dataset, &Selection::of_block(&place), &self.datatype, bytes)
        })
    }
}

impl BlockTarget for DatasetTarget {
    fn put(&self, block: &Block, elements: &RawRef) -> FileResult<()> {
        match self.chunk() {
            Some(chunk) if is_made_of_chunks(block, chunk, &self.shape) => self.put_chunks(block, chunk, elements),
            _ => self.put_through_library(block, elements),
        }
    }

    fn chunk(&self) -> Option<&[usize]> {
        self.chunk.as_deref()
    }

    fn finish(self: Box<Self>) -> FileResult<()> {
        // Closing would hide a failure to write what is cached.
        Ok(self.dataset.flush()?)
    }
}
