//! Copying the lines of a *group*, the images that share the SIMD lanes, between an operand and the working memory.

use super::packing::Group;
use super::plan::Plan;
use super::rows::{LANES, Row};
use crate::Complex32;
use crate::layout::offset_at;
use crate::ops::fft::convolution_problem::INPUT;
use crate::ops::pointer::SharedPointer;

impl Plan {
    /// Copies `line` of `group` from the input to `copy` if `OPERAND` is the input, and otherwise from `copy` to the
    /// output.
    ///
    /// # Safety
    /// `array` is that operand, and nothing else writes this line of it.
    pub unsafe fn copy_line<const OPERAND: usize>(
        &self,
        group: &Group,
        line: usize,
        array: SharedPointer<Complex32>,
        copy: &mut [Complex32],
    ) {
        let along = &self.problem.axes[0].along;
        let sets = &self.problem.sets;
        let width = self.image_width();
        let lane_stride = self.packing.across.as_ref().map_or(0, |across| across.strides[OPERAND]);
        let lanes_are_contiguous = lane_stride == 1 && group.images == LANES;
        let line_start = array.offset(group.offsets[OPERAND] + offset_at(&self.lines, OPERAND, line));

        for (set, copy) in copy.chunks_exact_mut(along.len * width).enumerate() {
            let set_start = line_start.offset(set as isize * sets.strides[OPERAND]);
            for (position, row) in copy.chunks_exact_mut(width).enumerate() {
                let start = set_start.offset(position as isize * along.strides[OPERAND]);
                // SAFETY: the caller's promise, and these are elements of the group.
                unsafe {
                    if lanes_are_contiguous && let Ok(row) = <&mut Row>::try_from(&mut *row) {
                        let in_array = start.get().cast::<Row>();
                        if OPERAND == INPUT {
                            *row = *in_array
                        } else {
                            *in_array = *row
                        }
                        continue;
                    }
                    for (lane, slot) in row[..group.images].iter_mut().enumerate() {
                        let element = start.offset(lane as isize * lane_stride).get();
                        if OPERAND == INPUT { *slot = *element } else { *element = *slot }
                    }
                }
            }
        }
    }
}
