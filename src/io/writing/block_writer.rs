//! An array that is written a block at a time.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::num::Wrapping;

use super::writer::Writer;
use crate::array::RawRef;
use crate::io::common::{FileResult, SaveOptions, folder_of, refuse};
use crate::io::interface::{Access, Destination, NewArray, Slabs, Spool, is_made_of_chunks};
use crate::layout::Block;
use crate::{ArrayRef, DType, Element, Result, Shape};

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
    untyped: UntypedBlockWriter<'a>,
    element: PhantomData<fn(T)>,
}

/// A [`BlockWriter`] without its element type.
pub(crate) struct UntypedBlockWriter<'a> {
    writer: &'a mut Writer,
    array: NewArray,
    destination: Destination,
    /// Where the blocks wait, if they do not go straight to their place.
    spool: Option<Spool>,
    /// The number of elements so far.
    written: u128,
    /// The sum of the blocks' fingerprints.
    fingerprint: Wrapping<u64>,
}

impl Writer {
    /// Starts an array of `shape` that is written in blocks. A `.npy` takes the shape's memory order.
    ///
    /// # Errors
    /// If the format cannot hold the array's name, shape or type, or one more array, or lacks a setting of `options`;
    /// if the name has been used, or an earlier array was left partly written; or if the file is read-only or cannot be
    /// written.
    pub fn write_blocks<T: Element>(
        &mut self,
        name: &str,
        shape: impl Into<Shape>,
        options: &SaveOptions,
    ) -> Result<BlockWriter<'_, T>> {
        let untyped = self.begin_blocks(name, T::DTYPE, shape.into(), options)?;
        Ok(BlockWriter { untyped, element: PhantomData })
    }

    /// Starts an array of any `dtype` that is written in blocks.
    pub(crate) fn begin_blocks(
        &mut self,
        name: &str,
        dtype: DType,
        shape: Shape,
        options: &SaveOptions,
    ) -> Result<UntypedBlockWriter<'_>> {
        let array = NewArray::named(name, dtype, &shape, options);
        let destination = self.begin(&array)?;
        Ok(UntypedBlockWriter { writer: self, array, destination, spool: None, written: 0, fingerprint: Wrapping(0) })
    }
}

impl<T: Element> BlockWriter<'_, T> {
    /// Writes `elements` with their first at the index `start`.
    ///
    /// # Errors
    /// If the block does not lie within the array, it cannot be downloaded, the format cannot hold one of its values,
    /// or the file cannot be written.
    pub fn write(&mut self, start: &[usize], elements: &ArrayRef<T>) -> Result<()> {
        if let Some(source) = self.untyped.array.options.source {
            elements.sync_from(source)?;
        }
        self.untyped.write(start, elements.raw())
    }

    /// Ends the array.
    ///
    /// # Errors
    /// Unless each element has been written just once, or if the blocks that have waited cannot be written.
    pub fn finish(self) -> Result<()> {
        self.untyped.finish()
    }
}

impl UntypedBlockWriter<'_> {
    pub fn write(&mut self, start: &[usize], elements: &RawRef) -> Result<()> {
        self.put(start, elements).map_err(|fault| fault.at(&self.writer.path))
    }

    pub fn finish(self) -> Result<()> {
        let path = self.writer.path.clone();
        self.complete().map_err(|fault| fault.at(&path))
    }

    fn put(&mut self, start: &[usize], elements: &RawRef) -> FileResult<()> {
        let block = Block { start: start.to_vec(), shape: elements.shape().to_vec() };
        let shape = &self.array.shape;
        if !lies_within(&block, shape) {
            refuse!("a block of shape {:?} at {start:?} does not lie within shape {shape:?}", block.shape);
        }
        if elements.layout().len() == 0 {
            return Ok(());
        }

        // The first block decides for all.
        if self.written == 0 && !self.goes_straight(&block) {
            self.spool = Some(self.new_spool()?);
        }
        match (&mut self.spool, &self.destination.access) {
            (Some(spool), _) => spool.push(&block, elements)?,
            (None, Access::Blocks(target)) => {
                Slabs::Memory(elements).visit(self.destination.order, target.chunk(), &mut |part, slab| {
                    let start = part.start.iter().zip(start).map(|(inner, outer)| inner + outer).collect();
                    target.put(&Block { start, shape: part.shape.clone() }, slab)
                })?;
            }
            (None, Access::Sequential(_)) => unreachable!("such blocks are spooled"),
        }
        self.written += elements.layout().len() as u128;
        self.fingerprint += fingerprint(&block);
        Ok(())
    }

    fn new_spool(&self) -> FileResult<Spool> {
        Spool::new(folder_of(&self.writer.path), self.array.dtype, &self.array.shape, self.destination.order)
    }

    /// Whether blocks like `block` are best written to their place at once, rather than spooled.
    fn goes_straight(&self, block: &Block) -> bool {
        let Access::Blocks(target) = &self.destination.access else { return false };
        let shape = &self.array.shape;
        if let Some(chunk) = target.chunk() {
            return is_made_of_chunks(block, chunk, shape);
        }

        // The number of the block's elements that lie side by side in the file.
        let mut run = 1;
        for axis in self.destination.order.fastest_first(shape.len()) {
            run *= block.shape[axis];
            if block.shape[axis] < shape[axis] {
                break;
            }
        }
        let size = self.array.dtype.size();
        run == block.shape.iter().product::<usize>()
            || run * size >= SHORTEST_RUN_BYTES
            || shape.iter().product::<usize>() * size <= SMALL_FILE_BYTES
    }

    /// Checks that the blocks cover the array once, and writes those that have waited.
    fn complete(mut self) -> FileResult<()> {
        let whole = Block { start: vec![0; self.array.shape.len()], shape: self.array.shape.clone() };
        let len = whole.shape.iter().product::<usize>() as u128;
        if self.written != len {
            refuse!("the blocks had {} elements, and shape {:?} has {len}", self.written, whole.shape);
        }
        if self.fingerprint != fingerprint(&whole) {
            refuse!("the blocks overlap, and leave a part of shape {:?} unwritten", whole.shape);
        }

        // An empty array has had no block to start a spool.
        if self.spool.is_none() && matches!(self.destination.access, Access::Sequential(_)) {
            self.spool = Some(self.new_spool()?);
        }
        if let Some(spool) = &self.spool {
            self.destination.fill(&Slabs::Spooled(spool))?;
        } else if let Access::Blocks(target) = self.destination.access {
            target.finish()?;
        }
        self.writer.is_whole = true;
        Ok(())
    }
}

/// Whether `block` is a part of an array of `shape`.
fn lies_within(block: &Block, shape: &[usize]) -> bool {
    let fits = |axis: usize| block.start[axis] <= shape[axis] && block.shape[axis] <= shape[axis] - block.start[axis];
    block.start.len() == shape.len() && block.shape.len() == shape.len() && (0..shape.len()).all(fits)
}

/// A block's volume when each axis is measured with a scrambled ruler. Those of blocks that cover a whole once add up
/// to the whole's, and others all but never do, so no list of blocks is needed to find gaps.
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
            self.untyped.written, self.untyped.array.shape, self.untyped.writer
        )
    }
}
