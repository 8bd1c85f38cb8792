//! Copies between layouts in host memory, for the file formats, which cannot use the kernels of `ops`.

use std::marker::PhantomData;

use rayon::prelude::*;

use super::{HostBlock, RawArray, RawRef, RawView};
use crate::layout::{Block, Blocks, Layout, Loop, axes_fastest_first, loop_count, merged_loops, offset_at};
use crate::{Order, Result};

/// The side of a square whose rows and columns both stay in cache.
const TILE: usize = 32;
const ELEMENTS_PER_TASK: usize = 1 << 18;

/// The places of the two sides of a copy among a loop's strides.
const TARGET: usize = 0;
const SOURCE: usize = 1;

/// The storage of an array that several threads fill, each its own elements.
pub(crate) struct Canvas<'a> {
    start: *mut u8,
    len: usize,
    element_bytes: usize,
    block: PhantomData<&'a mut HostBlock>,
}

// SAFETY: its one method is `unsafe`, and its callers keep the threads apart.
unsafe impl Sync for Canvas<'_> {}

impl<'a> Canvas<'a> {
    pub fn new(block: &'a mut HostBlock) -> Self {
        Self { start: block.start(), len: block.len(), element_bytes: block.dtype().size(), block: PhantomData }
    }

    /// Copies the elements that `from` picks of `source` to those that `to` picks here. Panics if the shapes differ, or a layout
    /// leaves its memory.
    ///
    /// # Safety
    /// No other thread may be writing the same elements.
    pub unsafe fn paste(&self, to: &Layout, source: &[u8], from: &Layout) {
        assert_eq!(to.shape(), from.shape());
        assert!(to.lies_within(self.len) && from.lies_within(source.len() / self.element_bytes));
        if to.len() == 0 {
            return;
        }

        let strides = [to.strides(), from.strides()];
        let loops = merged_loops(to.shape(), &strides, axes_fastest_first(to.shape(), &strides));
        let target = self.start.wrapping_add(to.offset() * self.element_bytes);
        let source = source.as_ptr().wrapping_add(from.offset() * self.element_bytes);
        // SAFETY: both layouts were checked against their memory, and the caller vouches for the rest.
        unsafe {
            match self.element_bytes {
                1 => copy_in_tiles::<1>(target.cast(), source.cast(), loops),
                2 => copy_in_tiles::<2>(target.cast(), source.cast(), loops),
                4 => copy_in_tiles::<4>(target.cast(), source.cast(), loops),
                8 => copy_in_tiles::<8>(target.cast(), source.cast(), loops),
                _ => copy_in_tiles::<16>(target.cast(), source.cast(), loops),
            }
        }
    }
}

/// Copies elements of `N` bytes. A tile's rows run along the target's fastest axis and its columns along the source's, so that a
/// transposition uses every cache line in full.
///
/// # Safety
/// `loops` has the target's strides and then the source's, and stays within both.
unsafe fn copy_in_tiles<const N: usize>(target: *mut [u8; N], source: *const [u8; N], mut loops: Vec<Loop>) {
    let across = if loops.is_empty() { Loop::unit(2) } else { loops.remove(0) };
    let fastest_in_source = (0..loops.len()).min_by_key(|&place| loops[place].strides[SOURCE].unsigned_abs());
    let down = match fastest_in_source {
        Some(place) => loops.remove(place),
        None => Loop::unit(2),
    };
    let rows_are_contiguous = across.strides == [1, 1];
    let width = if rows_are_contiguous { across.len } else { TILE };
    let target_step = across.strides[TARGET];
    let source_step = across.strides[SOURCE];

    for plane in 0..loop_count(&loops) {
        let corners = [TARGET, SOURCE].map(|side| offset_at(&loops, side, plane));
        for top in (0..down.len).step_by(TILE) {
            for left in (0..across.len).step_by(width) {
                for row in top..down.len.min(top + TILE) {
                    let row_start = |side: usize| {
                        corners[side] + row as isize * down.strides[side] + left as isize * across.strides[side]
                    };
                    // SAFETY: these are offsets that the loops reach.
                    unsafe {
                        let to = target.offset(row_start(TARGET));
                        let from = source.offset(row_start(SOURCE));
                        if rows_are_contiguous {
                            to.copy_from_nonoverlapping(from, width);
                            continue;
                        }
                        for column in 0..width.min(across.len - left) as isize {
                            *to.offset(column * target_step) = *from.offset(column * source_step);
                        }
                    }
                }
            }
        }
    }
}

impl RawRef {
    /// All of the storage, current on the host.
    pub fn host_bytes(&self) -> Result<&[u8]> {
        let start = self.mirror().host()?;
        // SAFETY: the mirror holds that many bytes, and neither writes nor frees them while the array is borrowed.
        Ok(unsafe { std::slice::from_raw_parts(start, self.mirror().bytes()) })
    }

    /// The bytes of the elements, current on the host. Panics unless they lie without gaps.
    pub fn packed_bytes(&self) -> Result<&[u8]> {
        let range = self.layout().dense_range().expect("the array is packed");
        let size = self.dtype().size();
        Ok(&self.host_bytes()?[range.start * size..range.end * size])
    }

    /// The elements without gaps in `order`: the array itself if they lie so, or else a copy on the host.
    pub fn packed_on_host(&self, order: Order) -> Result<RawView<'_>> {
        if self.layout().is_packed(order) {
            return Ok(self.view());
        }
        Ok(self.copy_on_host(order)?.into())
    }

    /// A copy on the host, without gaps in `order`. The threads of the current pool share the work.
    pub fn copy_on_host(&self, order: Order) -> Result<RawArray> {
        let source = self.host_bytes()?;
        let layout = Layout::packed(self.shape(), order)?;
        let mut copy = HostBlock::zeroed(self.dtype(), layout.len())?;

        // A task takes whole tiles along the source's fastest axis.
        let mut chunk = vec![1; self.shape().len()];
        if let Some(axis) = self.layout().fastest_first().into_iter().find(|&axis| self.shape()[axis] > 1) {
            chunk[axis] = TILE;
        }
        let tasks: Vec<Block> = Blocks::new((self.shape(), order), &chunk, ELEMENTS_PER_TASK)?.collect();

        let canvas = Canvas::new(&mut copy);
        tasks.par_iter().try_for_each(|task| {
            let to = layout.clone().block(task)?;
            let from = self.layout().clone().block(task)?;
            // SAFETY: blocks do not overlap.
            unsafe { canvas.paste(&to, source, &from) };
            Result::<()>::Ok(())
        })?;
        Ok(RawArray::from_host(copy, layout))
    }
}
