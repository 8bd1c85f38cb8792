//! Grouping lines for the CPU.
//!
//! A *strip* is some neighbouring lines that advance together, so that interleaved or very short lines are still read in the order of
//! memory. A *row* is one element from each line of a strip. Any other line is a strip by itself.

use super::lines::{INPUT, Lines, OUTPUT};
use crate::layout::{Loop, add_offsets, loop_count};

/// The most interleaved lines in a strip. A row is then a few pages, and its running totals stay in the nearest cache.
const WIDEST_STRIP: usize = 1024;
/// Starting a line that is shorter than this costs more than scanning it.
const SHORT_LINE: usize = 32;
/// The most short lines in a strip, all of which must stay in the nearest cache.
const SHORT_LINES_PER_STRIP: usize = 64;

/// How the lines are grouped into strips.
pub(super) struct Strips<'a> {
    pub along: &'a Loop,
    /// The loop that is divided into strips.
    pub divided: Loop,
    /// The other loops over the lines.
    outer: &'a [Loop],
    /// The lines in each strip but the last of `divided`.
    pub width: usize,
}

impl<'a> Strips<'a> {
    pub fn new(lines: &'a Lines) -> Self {
        let along = &lines.along;
        match lines.across.split_first() {
            Some((inner, outer)) if lines.are_interleaved() || along.len < SHORT_LINE => {
                let widest = if lines.are_interleaved() { WIDEST_STRIP } else { SHORT_LINES_PER_STRIP };
                Self { along, divided: inner.clone(), outer, width: inner.len.min(widest) }
            }
            _ => Self { along, divided: Loop::unit(2), outer: &lines.across, width: 1 },
        }
    }

    pub fn count(&self) -> usize {
        self.divided.len.div_ceil(self.width) * loop_count(self.outer)
    }

    /// Where strip `number` starts in the input and the output, and how many lines it has.
    pub fn locate(&self, number: usize) -> ([isize; 2], usize) {
        let per_loop = self.divided.len.div_ceil(self.width);
        let first_line = number % per_loop * self.width;
        let mut offsets = [INPUT, OUTPUT].map(|operand| first_line as isize * self.divided.strides[operand]);
        add_offsets(self.outer, number / per_loop, &mut offsets);
        (offsets, self.width.min(self.divided.len - first_line))
    }
}
