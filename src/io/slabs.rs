//! A whole array, in memory or in a temporary file, handed to a format from front to back.

use std::fs;
use std::path::Path;

use super::decode::Stored;
use super::encode::{with_encoded, write_at};
use super::fault::Parsed;
use super::packed::Packed;
use super::section::Section;
use super::selection::Selection;
use super::sink::Head;
use super::source::Source;
use crate::array::{Canvas, HostBlock, RawArray, RawRef, RawView};
use crate::layout::{Block, Blocks, Layout};
use crate::{DType, Order};

/// Bounds the copy that reordering or converting takes.
const SLAB_BYTES: usize = 8 << 20;

pub(super) enum Slabs<'a> {
    Memory(&'a RawRef),
    Spooled(&'a Spool),
}

impl Slabs<'_> {
    /// Visits blocks of whole `chunk`s in `order`. Without chunks, each is one run of the array in that order.
    pub fn visit(
        &self,
        order: Order,
        chunk: Option<&[usize]>,
        visit: &mut dyn FnMut(&Block, &RawRef) -> Parsed<()>,
    ) -> Parsed<()> {
        let (shape, dtype) = match self {
            Self::Memory(array) => (array.shape(), array.dtype()),
            Self::Spooled(spool) => (&spool.shape[..], spool.dtype),
        };
        let ones = vec![1; shape.len()];
        let slab_bytes = SLAB_BYTES.max(chunk.map_or(0, |_| rayon::current_num_threads() << 21));
        for block in Blocks::new((shape, order), chunk.unwrap_or(&ones), slab_bytes / dtype.size())? {
            let slab = self.block(&block)?;
            visit(&block, &slab)?;
        }
        Ok(())
    }

    pub fn block(&self, block: &Block) -> Parsed<RawView<'_>> {
        match self {
            Self::Memory(array) => Ok(array.block(block)?),
            Self::Spooled(spool) => Ok(spool.gather(block)?.into()),
        }
    }

    /// Visits all the elements' bytes in `order`, as `stored`.
    pub fn visit_bytes(&self, order: Order, stored: Stored, visit: &mut dyn FnMut(&[u8]) -> Parsed<()>) -> Parsed<()> {
        self.visit(order, None, &mut |_, slab| with_encoded(slab, order, stored, &mut *visit))
    }
}

/// Blocks that wait in a nameless file until all are there.
///
/// They serve a format that is written from front to back, or blocks that would be many short runs of their file. Each is
/// stored in the file's order, so that its share of a slab is one run.
pub(super) struct Spool {
    file: fs::File,
    dtype: DType,
    shape: Vec<usize>,
    order: Order,
    /// Each with its position.
    blocks: Vec<(Block, u64)>,
    end: u64,
}

impl Spool {
    pub fn new(folder: &Path, head: &Head, order: Order) -> Parsed<Self> {
        let file = tempfile::tempfile_in(folder)?;
        Ok(Self { file, dtype: head.dtype, shape: head.shape.clone(), order, blocks: Vec::new(), end: 0 })
    }

    pub fn push(&mut self, block: &Block, elements: &RawRef) -> Parsed<()> {
        self.blocks.push((block.clone(), self.end));
        with_encoded(elements, self.order, Stored::native(self.dtype), |bytes| {
            write_at(&self.file, bytes, self.end)?;
            self.end += bytes.len() as u64;
            Ok(())
        })
    }

    fn gather(&self, slab: &Block) -> Parsed<RawArray> {
        let (source, layout) =
            (Source::plain(Section::of(self.file.try_clone()?)?), Layout::packed(&slab.shape, self.order)?);
        let mut gathered = HostBlock::zeroed(self.dtype, layout.len())?;
        let canvas = Canvas::new(&mut gathered);
        for (block, position) in &self.blocks {
            let Some([in_block, in_slab]) = overlap(block, slab) else { continue };
            let stored = Packed::new(source.clone(), *position, Stored::native(self.dtype), &block.shape, self.order)?;
            let (part, part_layout) = stored.read_selection(&Selection::of_block(&in_block), self.dtype)?;
            // SAFETY: only this thread has the canvas.
            unsafe { canvas.paste(&layout.clone().block(&in_slab)?, part.bytes(), &part_layout) };
        }
        Ok(RawArray::from_host(gathered, layout))
    }
}

/// What two blocks share, counted from the start of each.
fn overlap(a: &Block, b: &Block) -> Option<[Block; 2]> {
    let axes = 0..a.shape.len();
    let first = |axis: usize| a.start[axis].max(b.start[axis]);
    let len = |axis: usize| a.range(axis).end.min(b.range(axis).end).checked_sub(first(axis)).filter(|&len| len > 0);
    let shape: Vec<usize> = axes.clone().map(len).collect::<Option<_>>()?;
    Some([a, b].map(|own| Block {
        start: axes.clone().map(|axis| first(axis) - own.start[axis]).collect(),
        shape: shape.clone(),
    }))
}
