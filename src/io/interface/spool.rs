//! A temporary file in which the blocks of an array wait until all are there.

use std::fs;
use std::path::Path;

use super::packed::Packed;
use crate::array::{Canvas, HostBlock, RawArray, RawRef};
use crate::io::bytes::{ByteSource, Section, StoredType, with_encoded, write_at};
use crate::io::common::{FileResult, Selection};
use crate::layout::{Block, Layout};
use crate::{DType, Order};

/// Blocks that wait in a nameless file until all are there.
///
/// They serve a format that is written from front to back, or blocks that would be many short runs of their file. Each is
/// stored in the file's order, so that its share of a slab is one run.
pub(crate) struct Spool {
    file: fs::File,
    pub dtype: DType,
    pub shape: Vec<usize>,
    order: Order,
    /// Each block with its position in the file.
    blocks: Vec<(Block, u64)>,
    /// The position of the next block.
    end: u64,
}

impl Spool {
    /// An empty spool in `folder`, for an array of `dtype` and `shape` that its file stores in `order`.
    pub fn new(folder: &Path, dtype: DType, shape: &[usize], order: Order) -> FileResult<Self> {
        let file = tempfile::tempfile_in(folder)?;
        Ok(Self { file, dtype, shape: shape.to_vec(), order, blocks: Vec::new(), end: 0 })
    }

    /// Stores the `elements` of `block`.
    pub fn push(&mut self, block: &Block, elements: &RawRef) -> FileResult<()> {
        self.blocks.push((block.clone(), self.end));
        with_encoded(elements, self.order, StoredType::native(self.dtype), |bytes| {
            write_at(&self.file, bytes, self.end)?;
            self.end += bytes.len() as u64;
            Ok(())
        })
    }

    /// Reads `slab` of the array, from all the blocks that have a share in it.
    pub fn gather(&self, slab: &Block) -> FileResult<RawArray> {
        let source = ByteSource::plain(Section::of(self.file.try_clone()?)?);
        let layout = Layout::packed(&slab.shape, self.order)?;
        let mut gathered = HostBlock::zeroed(self.dtype, layout.len())?;
        let canvas = Canvas::new(&mut gathered);
        for (block, position) in &self.blocks {
            let Some([in_block, in_slab]) = overlap(block, slab) else { continue };
            let stored =
                Packed::new(source.clone(), *position, StoredType::native(self.dtype), &block.shape, self.order)?;
            let (part, part_layout) = stored.read_selection(&Selection::of_block(&in_block), self.dtype)?;
            // SAFETY: only this thread has the canvas.
            unsafe { canvas.paste(&layout.clone().block(&in_slab)?, part.bytes(), &part_layout) };
        }
        Ok(RawArray::from_host(gathered, layout))
    }
}

/// The indices that two blocks share, counted from the start of `a` and from the start of `b`.
fn overlap(a: &Block, b: &Block) -> Option<[Block; 2]> {
    let mut in_a = Block { start: Vec::new(), shape: Vec::new() };
    let mut in_b = in_a.clone();
    for axis in 0..a.shape.len() {
        let first = a.start[axis].max(b.start[axis]);
        let end = a.range(axis).end.min(b.range(axis).end);
        if end <= first {
            return None;
        }
        in_a.start.push(first - a.start[axis]);
        in_a.shape.push(end - first);
        in_b.start.push(first - b.start[axis]);
        in_b.shape.push(end - first);
    }
    Some([in_a, in_b])
}
