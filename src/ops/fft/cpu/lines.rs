//! Where the lines of a *bundle* lie in memory. A bundle is a handful of lines that are transformed together.

use std::ops::Range;

use super::prefetch::Stream;
use crate::array::CACHE_LINE;
use crate::layout::{Loop, offset_at};
use crate::ops::pointer::SharedPointer;

/// The most lines in a bundle: two cache lines of single-precision elements.
pub(super) const MOST_LINES: usize = 16;

/// One side, input or output, of a bundle of lines, whose elements are of type `T`.
#[derive(Clone, Copy)]
pub(super) struct Lines<T> {
    /// Each line's first element. A bundle that is not full repeats its last line.
    pub starts: [*mut T; MOST_LINES],
    /// The distance between a line's elements.
    pub step: isize,
}

impl<T> Lines<T> {
    /// Finds the lines with these `numbers` in `array`, which is operand `side` of the `loops` over all lines.
    #[inline]
    pub fn find(array: SharedPointer<T>, loops: &[Loop], side: usize, numbers: Range<usize>, step: isize) -> Self {
        let first = numbers.start;
        let count = numbers.len();
        let start = |line: usize| array.offset(offset_at(loops, side, line)).get();
        // Most bundles lie within the innermost loop, and need no more divisions.
        let even_spacing = match loops.first() {
            Some(inner) if first % inner.len + count <= inner.len => Some(inner.strides[side]),
            _ => None,
        };

        let mut starts = [start(first); MOST_LINES];
        for line in 1..MOST_LINES {
            starts[line] = match even_spacing {
                _ if line >= count => starts[line - 1],
                Some(spacing) => starts[line - 1].wrapping_offset(spacing),
                None => start(first + line),
            };
        }
        Self { starts, step }
    }

    /// Whether the first `width` lines lie side by side, so that each position along them is a run in memory.
    pub fn are_side_by_side(&self, width: usize) -> bool {
        self.are_spaced_by(1, width)
    }

    /// Whether each of the first `width` lines starts `distance` elements after the one before it.
    pub fn are_spaced_by(&self, distance: usize, width: usize) -> bool {
        self.starts[..width].windows(2).all(|pair| pair[1] == pair[0].wrapping_add(distance))
    }

    /// The address of the element at `position` along `line`. Taking the remainder spares a bounds check.
    #[inline(always)]
    pub fn element(&self, line: usize, position: usize) -> *mut T {
        self.starts[line % MOST_LINES].wrapping_offset(position as isize * self.step)
    }

    /// The cache lines where the next bundle of `width` lines of `len` most likely is.
    pub fn next_bundle(&self, len: usize, width: usize) -> Option<Stream> {
        let after = |elements: usize| self.starts[0].wrapping_add(elements).cast_const().cast();
        if self.are_side_by_side(width) {
            Some(Stream { next: after(2 * width - 1), step: self.step * size_of::<T>() as isize })
        } else if self.step == 1 && self.are_spaced_by(len, width) {
            Some(Stream { next: after(len * width), step: CACHE_LINE as isize })
        } else {
            None
        }
    }
}
