//! A whole array, in memory or in a temporary file, handed to a format from front to back.
//!
//! A *slab* is a block of a few megabytes, so that reordering or converting never copies the whole array.

use super::spool::Spool;
use crate::array::{RawRef, RawView};
use crate::io::bytes::{StoredType, with_encoded};
use crate::io::common::FileResult;
use crate::layout::{Block, Blocks};
use crate::{DType, Order};

/// Bounds the copy that reordering or converting takes.
const SLAB_BYTES: usize = 8 << 20;
/// Chunks are compressed side by side, so a slab of them has at least this much for each thread.
const BYTES_PER_THREAD: usize = 2 << 20;

/// All the elements of an array that is being written.
pub(crate) enum Slabs<'a> {
    Memory(&'a RawRef),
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

    /// Visits blocks of whole `chunk`s in `order`. Without chunks, each is one run of the array in that order.
    pub fn visit(
        &self,
        order: Order,
        chunk: Option<&[usize]>,
        visit: &mut dyn FnMut(&Block, &RawRef) -> FileResult<()>,
    ) -> FileResult<()> {
        let shape = self.shape();
        let ones = vec![1; shape.len()];
        let slab_bytes = match chunk {
            Some(_) => SLAB_BYTES.max(rayon::current_num_threads() * BYTES_PER_THREAD),
            None => SLAB_BYTES,
        };
        for block in Blocks::new((shape, order), chunk.unwrap_or(&ones), slab_bytes / self.dtype().size())? {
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

    /// Visits all the elements' bytes in `order`, as `stored`.
    pub fn visit_bytes(
        &self,
        order: Order,
        stored: StoredType,
        visit: &mut dyn FnMut(&[u8]) -> FileResult<()>,
    ) -> FileResult<()> {
        self.visit(order, None, &mut |_, slab| with_encoded(slab, order, stored, &mut *visit))
    }
}
