//! Copies between layouts in host memory, for the files that sit below the kernels.

use std::marker::PhantomData;

use rayon::prelude::*;

use super::{HostBlock, RawArray, RawRef, RawView};
use crate::layout::{Block, Blocks, Layout, Loop, axes_fastest_first, loop_count, merged_loops, offset_at};
use crate::{Order, Result};

/// The side of a square whose rows and columns both stay in cache.
const TILE: usize = 32;
const ELEMENTS_PER_TASK: usize = 1 << 18;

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

    /// Copies the elements that `from` picks of `source` to those that `to` picks here. The shapes are equal.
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
                1 => copy::<1>(target.cast(), source.cast(), loops),
                2 => copy::<2>(target.cast(), source.cast(), loops),
                4 => copy::<4>(target.cast(), source.cast(), loops),
                8 => copy::<8>(target.cast(), source.cast(), loops),
                _ => copy::<16>(target.cast(), source.cast(), loops),
            }
        }
    }
}

/// # Safety
/// `loops` has the target's strides and then the source's, and stays within both.
unsafe fn copy<const N: usize>(target: *mut [u8; N], source: *const [u8; N], mut loops: Vec<Loop>) {
    let across = if loops.is_empty() { Loop::unit(2) } else { loops.remove(0) };
    let is_run = across.strides == [1, 1];
    let fastest_in_source = (0..loops.len()).min_by_key(|&place| loops[place].strides[1].unsigned_abs());
    let down = fastest_in_source.map_or(Loop::unit(2), |place| loops.remove(place));
    let width = if is_run { across.len } else { TILE };
    let (to_next, from_next) = (across.strides[0], across.strides[1]);
    for plane in 0..loop_count(&loops) {
        let corners = [0, 1].map(|side| offset_at(&loops, side, plane));
        for top in (0..down.len).step_by(TILE) {
            for left in (0..across.len).step_by(width) {
                for row in top..down.len.min(top + TILE) {
                    let [to, from] = [0, 1].map(|side| {
                        corners[side] + row as isize * down.strides[side] + left as isize * across.strides[side]
                    });
                    // SAFETY: these are offsets that the loops reach.
                    unsafe {
                        let (to, from) = (target.offset(to), source.offset(from));
                        if is_run {
                            to.copy_from_nonoverlapping(from, width);
                            continue;
                        }
                        for column in 0..width.min(across.len - left) as isize {
                            *to.offset(column * to_next) = *from.offset(column * from_next);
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
        Ok(unsafe { std::slice::from_raw_parts(start, self.mirror().len() * self.dtype().size()) })
    }

    /// The elements without gaps in `order`: the array itself if they lie so, or else a copy on the host.
    pub fn packed_on_host(&self, order: Order) -> Result<RawView<'_>> {
        if self.layout().is_packed(order) {
            return Ok(self.view());
        }
        Ok(self.copy_on_host(order)?.into())
    }

    pub fn copy_on_host(&self, order: Order) -> Result<RawArray> {
        let (source, layout) = (self.host_bytes()?, Layout::packed(self.shape(), order)?);
        let mut copy = HostBlock::zeroed(self.dtype(), layout.len())?;
        let canvas = Canvas::new(&mut copy);
        let mut tile = vec![1; self.shape().len()];
        self.layout()
            .fastest_first()
            .into_iter()
            .filter(|&axis| self.shape()[axis] > 1)
            .take(1)
            .for_each(|axis| tile[axis] = TILE);
        let tasks: Vec<Block> = Blocks::new((self.shape(), order), &tile, ELEMENTS_PER_TASK)?.collect();
        tasks.par_iter().try_for_each(|task| {
            let (to, from) = (layout.clone().block(task)?, self.layout().clone().block(task)?);
            // SAFETY: blocks do not overlap.
            unsafe { canvas.paste(&to, source, &from) };
            Result::<()>::Ok(())
        })?;
        Ok(RawArray::from_host(copy, layout))
    }

    /// The bytes of an array that lies without gaps.
    pub fn packed_bytes(&self) -> Result<&[u8]> {
        let (range, size) = (self.layout().dense_range().expect("the array is packed"), self.dtype().size());
        Ok(&self.host_bytes()?[range.start * size..range.end * size])
    }
}
