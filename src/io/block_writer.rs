//! An array that is written a block at a time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::num::Wrapping;

use super::Writer;
use super::drafts::folder_of;
use super::fault::{Parsed, refuse};
use super::sink::{Destination, Head};
use super::slabs::{Slabs, Spool};
use super::writer::pour;
use crate::array::RawRef;
use crate::layout::Block;
use crate::{ArrayRef, Element, Order, Result};

/// Below this, a second pass over the data costs less than a system call for each run.
const SHORTEST_RUN_BYTES: usize = 16 << 10;
/// A file this small has few runs, however short.
const SMALL_FILE_BYTES: usize = 64 << 10;

/// An array of a file that takes its elements in blocks, in any sequence, from [`Writer::write_blocks`].
///
/// Blocks go straight to their place in an HDF5, MAT 7.3, raw, `.cfl`, `.npy` or `.nii` file. They wait in a temporary file
/// beside it, which doubles the space needed, if the format is written from front to back, or if the first block cuts
/// across the file's order or its chunks.
///
/// ```
/// use larmor::{NDArray, io};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("volume.npy");
/// let mut file = io::Writer::create(&path)?;
/// let mut volume = file.write_blocks::<f32>("", [3, 4, 4], &io::SaveOptions::default())?;
/// for slice in 0..3 {
///     volume.write(&[slice, 0, 0], &NDArray::full([1, 4, 4], slice as f32)?)?;
/// }
/// volume.finish()?;
/// file.finish()?;
/// # Ok::<(), larmor::Error>(())
/// ```
#[must_use = "the file is not saved unless it is finished"]
pub struct BlockWriter<'a, T> {
    filling: Filling<'a>,
    element: PhantomData<fn(T)>,
}

/// A [`BlockWriter`] without its element type.
pub(crate) struct Filling<'a> {
    writer: &'a mut Writer,
    head: Head,
    order: Order,
    destination: Destination,
    spool: Option<Spool>,
    written: u128,
    fingerprint: Wrapping<u64>,
}

impl<'a, T: Element> BlockWriter<'a, T> {
    pub(super) fn new(filling: Filling<'a>) -> Self {
        Self { filling, element: PhantomData }
    }

    /// Writes `elements` with their first at the index `start`.
    pub fn write(&mut self, start: &[usize], elements: &ArrayRef<T>) -> Result<()> {
        self.filling.head.options.source.map(|source| elements.sync_from(source)).transpose()?;
        self.filling.write(start, elements.raw())
    }

    /// Ends the array. It is an error unless each element has been written once.
    pub fn finish(self) -> Result<()> {
        self.filling.finish()
    }
}

impl<'a> Filling<'a> {
    pub(super) fn new(writer: &'a mut Writer, head: Head, order: Order, destination: Destination) -> Self {
        Self { writer, head, order, destination, spool: None, written: 0, fingerprint: Wrapping(0) }
    }

    pub fn write(&mut self, start: &[usize], elements: &RawRef) -> Result<()> {
        self.put(start, elements).map_err(|fault| fault.at(&self.writer.path))
    }

    pub fn finish(self) -> Result<()> {
        let path = self.writer.path.clone();
        self.complete().map_err(|fault| fault.at(&path))
    }

    fn put(&mut self, start: &[usize], elements: &RawRef) -> Parsed<()> {
        let (block, shape) = (Block { start: start.to_vec(), shape: elements.shape().to_vec() }, &self.head.shape);
        let fits = |axis: usize| start[axis] <= shape[axis] && block.shape[axis] <= shape[axis] - start[axis];
        if [start.len(), block.shape.len()] != [shape.len(); 2] || !(0..shape.len()).all(fits) {
            refuse!("a block of shape {:?} at {start:?} does not lie within shape {shape:?}", block.shape);
        }
        if elements.layout().len() == 0 {
            return Ok(());
        }
        if self.written == 0 && !self.goes_straight(&block) {
            self.spool = Some(Spool::new(folder_of(&self.writer.path), &self.head, self.order)?);
        }
        match (&mut self.spool, &self.destination) {
            (Some(spool), _) => spool.push(&block, elements)?,
            (None, Destination::Blocks(target)) => {
                Slabs::Memory(elements).visit(self.order, target.chunk(), &mut |part, slab| {
                    let start = part.start.iter().zip(start).map(|(inner, outer)| inner + outer).collect();
                    target.put(&Block { start, shape: part.shape.clone() }, slab)
                })?;
            }
            (None, Destination::Sequence(_)) => unreachable!("such blocks are spooled"),
        }
        self.written += elements.layout().len() as u128;
        self.fingerprint += fingerprint(&block);
        Ok(())
    }

    fn goes_straight(&self, block: &Block) -> bool {
        let (Destination::Blocks(target), shape) = (&self.destination, &self.head.shape) else { return false };
        if let Some(chunk) = target.chunk() {
            return is_made_of_chunks(block, chunk, shape);
        }
        let (mut run, size) = (1, self.head.dtype.size());
        for axis in self.order.fastest_first(shape.len()) {
            run *= block.shape[axis];
            if block.shape[axis] < shape[axis] {
                break;
            }
        }
        run == block.shape.iter().product::<usize>()
            || run * size >= SHORTEST_RUN_BYTES
            || shape.iter().product::<usize>() * size <= SMALL_FILE_BYTES
    }

    fn complete(self) -> Parsed<()> {
        let whole = Block { start: vec![0; self.head.shape.len()], shape: self.head.shape.clone() };
        let (written, len) = (self.written, whole.shape.iter().product::<usize>() as u128);
        if written != len {
            refuse!("the blocks had {written} elements, and shape {:?} has {len}", whole.shape);
        }
        if self.fingerprint != fingerprint(&whole) {
            refuse!("the blocks overlap, and leave a part of shape {:?} unwritten", whole.shape);
        }
        match (self.spool, self.destination) {
            (None, Destination::Blocks(target)) => target.finish()?,
            (spool, destination) => {
                let spool =
                    spool.map_or_else(|| Spool::new(folder_of(&self.writer.path), &self.head, self.order), Ok)?;
                pour(&Slabs::Spooled(&spool), self.order, destination)?;
            }
        }
        self.writer.is_whole = true;
        Ok(())
    }
}

pub(super) fn is_made_of_chunks(block: &Block, chunk: &[usize], shape: &[usize]) -> bool {
    let is_edge = |axis: usize, index: usize| index.is_multiple_of(chunk[axis]) || index == shape[axis];
    (0..shape.len()).all(|axis| is_edge(axis, block.start[axis]) && is_edge(axis, block.range(axis).end))
}

/// A block's volume when each axis is measured with a scrambled ruler. Those of blocks that cover a whole once add up to the
/// whole's, and others all but never do, so no list of blocks is needed to find gaps.
fn fingerprint(block: &Block) -> Wrapping<u64> {
    let mark = |axis: usize, index: usize| {
        let mut hasher = DefaultHasher::new();
        (axis, index).hash(&mut hasher);
        // Odd differences for blocks of odd length keep a product of many from running out of bits.
        Wrapping(hasher.finish() << 1 | index as u64 & 1)
    };
    (0..block.shape.len()).map(|axis| mark(axis, block.range(axis).end) - mark(axis, block.start[axis])).product()
}

impl<T> std::fmt::Debug for BlockWriter<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} elements of shape {:?} in {:?}",
            self.filling.written, self.filling.head.shape, self.filling.writer
        )
    }
}
