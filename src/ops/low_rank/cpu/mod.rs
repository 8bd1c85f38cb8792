//! Thresholding many small blocks on the CPU. A *group* of blocks fills the lanes of SIMD registers, and threads share the groups.
//!
//! This file moves a group between the array and the cache, and `threshold` has the mathematics.

mod jacobi;
mod lanes;
mod threshold;

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};

use self::threshold::Sides;
use super::tiling::Tiling;
use crate::array::RawRef;
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{Complex32, Result};

/// Fewer blocks than this would waste most of the lanes' work.
const FEWEST_BLOCKS: usize = 4;
/// The most elements of a block with all of its frames. A group of such blocks needs up to 25 MB.
const MOST_ELEMENTS: usize = 1 << 16;
/// The most lanes of any instruction set. A task has a multiple of this many blocks.
const MOST_LANES: usize = 16;

/// Whether the blocks are small and many enough for this kernel.
pub(super) fn takes(tiling: &Tiling) -> bool {
    tiling.blocks_per_image() >= FEWEST_BLOCKS && tiling.pixels() * tiling.frames <= MOST_ELEMENTS
}

/// Thresholds the singular values of each block of `array`.
pub(super) fn shrink(tiling: &Tiling, array: &mut RawRef, threshold: f32) -> Result<()> {
    let array = SharedPointer::to_modify(array)?;
    let sides = Sides::of(tiling.pixels(), tiling.frames);
    let cost = MOST_LANES * sides.rows * sides.columns * sides.columns / 4;
    in_tasks(tiling.blocks().div_ceil(MOST_LANES), cost, &|shares| {
        let blocks = shares.start * MOST_LANES..tiling.blocks().min(shares.end * MOST_LANES);
        with_scratch(sides.memory() * MOST_LANES, |memory| {
            Arch::new().dispatch(Task { tiling, array, blocks, sides, threshold, memory });
        });
    });
    Ok(())
}

/// Some `blocks` of an `array`, which nothing else uses.
struct Task<'a> {
    tiling: &'a Tiling,
    array: SharedPointer<Complex32>,
    blocks: Range<usize>,
    sides: Sides,
    threshold: f32,
    memory: &'a mut [Complex32],
}

/// Where one pixel of one block is, in the first frame.
#[derive(Clone, Copy)]
struct Place {
    in_array: isize,
    in_group: usize,
}

impl WithSimd for Task<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let lanes = S::F32_LANES;
        let mut places = Vec::new();
        for first in self.blocks.clone().step_by(lanes) {
            self.find_places(first, lanes, &mut places);
            self.load(&places, lanes);
            threshold::shrink(simd, bytemuck::cast_slice_mut(self.memory), self.sides, self.threshold);
            self.store(&places, lanes);
        }
    }
}

impl Task<'_> {
    /// How far it is in a group from one pixel to the next, and from one frame to the next. The longer side runs down the columns.
    fn steps(&self, lanes: usize) -> [usize; 2] {
        let to_next_column = self.sides.rows * lanes;
        if self.tiling.pixels() >= self.tiling.frames { [lanes, to_next_column] } else { [to_next_column, lanes] }
    }

    /// Lists the `places` of the group that starts with block `first`.
    fn find_places(&self, first: usize, lanes: usize, places: &mut Vec<Place>) {
        let [pixel_step, _] = self.steps(lanes);
        places.clear();
        for (lane, block) in (first..self.blocks.end).take(lanes).enumerate() {
            let mut in_group = lane;
            self.tiling.for_each_pixel(block, |in_array| {
                places.push(Place { in_array, in_group });
                in_group += pixel_step;
            });
        }
    }

    /// Copies a group to the start of the memory. Spare lanes and rows are 0.
    fn load(&mut self, places: &[Place], lanes: usize) {
        let [_, frame_step] = self.steps(lanes);
        let group = &mut self.memory[..self.sides.rows * self.sides.columns * lanes];
        if places.len() * self.tiling.frames < group.len() {
            group.fill(Complex32::ZERO);
        }
        for frame in 0..self.tiling.frames {
            let image = self.array.offset(frame as isize * self.tiling.frame_stride);
            let slots = &mut group[frame * frame_step..];
            for place in places {
                // SAFETY: it is an element of one of this task's blocks.
                slots[place.in_group] = unsafe { *image.offset(place.in_array).get() };
            }
        }
    }

    /// Copies the group at the start of the memory back to the array.
    fn store(&self, places: &[Place], lanes: usize) {
        let [_, frame_step] = self.steps(lanes);
        for frame in 0..self.tiling.frames {
            let image = self.array.offset(frame as isize * self.tiling.frame_stride);
            let slots = &self.memory[frame * frame_step..];
            for place in places {
                // SAFETY: it is an element of one of this task's blocks.
                unsafe { *image.offset(place.in_array).get() = slots[place.in_group] };
            }
        }
    }
}
