//! Where the pixels of each block lie in an array's memory. `shaders/low_rank.wgsl` does the same arithmetic.

use super::LowRank;
use crate::layout::{Layout, Loop, loop_count, merged_loops, offset_at};

/// The most axes of space.
pub(super) const MOST_AXES: usize = 3;

/// The length of the longest block, if an axis of `len` is cut evenly into blocks of at most `side`.
pub(super) fn longest_block(len: usize, side: usize) -> usize {
    len.div_ceil(len.div_ceil(side).max(1))
}

/// How one axis of space is cut into blocks.
#[derive(Clone, Copy)]
pub(super) struct Cuts {
    pub len: usize,
    pub stride: isize,
    pub blocks: usize,
    /// The length of the first blocks. The later ones may be shorter by 1.
    pub longest: usize,
    /// Where the first block starts. The last ones wrap around.
    pub shift: usize,
}

impl Cuts {
    /// These stand for an axis that an image lacks.
    const NONE: Self = Self { len: 1, stride: 0, blocks: 1, longest: 1, shift: 0 };

    /// The offset of each pixel along `block`.
    fn offsets(self, block: usize) -> impl Iterator<Item = isize> {
        let shortest = self.len / self.blocks;
        let long_blocks = self.len % self.blocks;
        let start = self.shift + block * shortest + block.min(long_blocks);
        let end = start + shortest + usize::from(block < long_blocks);
        (start..end).map(move |index| (index % self.len) as isize * self.stride)
    }
}

/// All the blocks of an array that is not empty.
pub(super) struct Tiling {
    /// The axes of space, with the one that has the shortest stride first.
    pub cuts: [Cuts; MOST_AXES],
    pub frames: usize,
    pub frame_stride: isize,
    /// The loops over the separate series.
    pub others: Vec<Loop>,
}

impl Tiling {
    /// The blocks of an array with `layout`, whose axes have been checked. There is one of `shifts` for each axis, or none at all.
    pub fn new(low_rank: &LowRank, layout: &Layout, shifts: &[usize]) -> Self {
        let shape = layout.shape();
        let strides = layout.strides();
        let mut space = low_rank.space.clone();
        space.sort_by_key(|&axis| strides[axis].unsigned_abs());

        let mut cuts = [Cuts::NONE; MOST_AXES];
        for (slot, &axis) in cuts.iter_mut().zip(&space) {
            let len = shape[axis];
            *slot = Cuts {
                len,
                stride: strides[axis],
                blocks: len.div_ceil(low_rank.side),
                longest: longest_block(len, low_rank.side),
                shift: shifts.get(axis).map_or(0, |shift| shift % len),
            };
        }

        let other_axes = (0..shape.len()).rev().filter(|axis| *axis != low_rank.series && !space.contains(axis));
        Self {
            cuts,
            frames: shape[low_rank.series],
            frame_stride: strides[low_rank.series],
            others: merged_loops(shape, &[strides], other_axes),
        }
    }

    /// The pixels of the largest block. A smaller one is filled up with zeros, which changes no singular value.
    pub fn pixels(&self) -> usize {
        self.cuts.iter().map(|cuts| cuts.longest).product()
    }

    pub fn blocks_per_image(&self) -> usize {
        self.cuts.iter().map(|cuts| cuts.blocks).product()
    }

    /// The blocks of all the series together.
    pub fn blocks(&self) -> usize {
        self.blocks_per_image() * loop_count(&self.others)
    }

    /// Calls `visit` with the offset of each pixel of block `number` in the first frame.
    pub fn for_each_pixel(&self, number: usize, mut visit: impl FnMut(isize)) {
        let [inner, middle, outer] = self.cuts;
        let series = offset_at(&self.others, 0, number / self.blocks_per_image());
        for plane in outer.offsets(number / inner.blocks / middle.blocks % outer.blocks) {
            for line in middle.offsets(number / inner.blocks % middle.blocks) {
                for pixel in inner.offsets(number % inner.blocks) {
                    visit(series + plane + line + pixel);
                }
            }
        }
    }
}
