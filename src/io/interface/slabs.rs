//! A whole array, in memory or in a temporary file, handed to a format from front to back.
//!
//! A *slab* is a block of a few megabytes, so that reordering or converting never copies the whole array. A *chunk* is
//! a block that a format stores as one unit, such as an HDF5 chunk or a GIF's frame.

use super::spool::Spool;
use crate::array::{RawRef, RawView};
use crate::io::bytes::{StoredType, with_encoded};
use crate::io::common::FileResult;
use crate::layout::{Block, Blocks};
use crate::{DType, Order};

/// The usual size of a slab, which bounds the copy that reordering or converting takes.
const SLAB_BYTES: usize = 8 << 20;
/// Chunks are compressed in parallel, so a slab of them has at least this much for each thread.
const BYTES_PER_THREAD: usize = 2 << 20;

/// All the elements of an array that is being written.
pub(crate) enum Slabs<'a> {
    Memory(&'a RawRef),
    /// The elements wait in a temporary file.
    Spooled(&'a Spool),
}

impl Slabs<'_> {
    fn shape(&self) -> &[usize] {
        match self {
            Self::Memory(array) => array.shape(),
            Self::Spooled(spool) => &spool.shape,
        }
    }

    fn dtype(&self) -> DType {
        match self {
            Self::Memory(array) => array.dtype(),
            Self::Spooled(spool) => spool.dtype,
        }
    }

    /// Calls `visit` with each slab's place and elements, going through the array in the memory order `order`.
    ///
    /// A slab is made of whole chunks of the shape `chunk`. Without one, its elements follow each other in that order.
    pub fn visit(
        &self,
        order: Order,
        chunk: Option<&[usize]>,
        visit: &mut dyn FnMut(&Block, &RawRef) -> FileResult<()>,
    ) -> FileResult<()> {
        let shape = self.shape();
        let single_element = vec![1; shape.len()];
        let slab_bytes = match chunk {
            Some(_) => SLAB_BYTES.max(rayon::current_num_threads() * BYTES_PER_THREAD),
            None => SLAB_BYTES,
        };
        let chunk = chunk.unwrap_or(&single_element);
        let slab_len = slab_bytes / self.dtype().size();

        for block in Blocks::new((shape, order), chunk, slab_len)? {
            let slab = self.block(&block)?;
            visit(&block, &slab)?;
        }
        Ok(())
    }

    /// The elements in `block`.
    pub fn block(&self, block: &Block) -> FileResult<RawView<'_>> {
        match self {
            Self::Memory(array) => Ok(array.block(block)?),
            Self::Spooled(spool) => Ok(spool.gather(block)?.into()),
        }
    }

    /// Calls `visit` with the bytes of all elements, a piece at a time, in the memory order `order` and encoded as `stored`.
    pub fn visit_bytes(
        &self,
        order: Order,
        stored: StoredType,
        visit: &mut dyn FnMut(&[u8]) -> FileResult<()>,
    ) -> FileResult<()> {
        self.visit(order, None, &mut |_, slab| with_encoded(slab, order, stored, &mut *visit))
    }
}
