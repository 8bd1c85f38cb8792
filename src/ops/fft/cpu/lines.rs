//! Where the lines of a *bundle* lie in memory. A bundle is a handful of lines that are transformed together.

use crate::Complex;

/// The most lines in a bundle: two cache lines of single-precision elements.
pub(super) const MOST_LINES: usize = 16;

/// One side, input or output, of a bundle of lines.
#[derive(Clone, Copy)]
pub(super) struct Lines<F> {
    /// Each line's first element. A bundle that is not full repeats its last line.
    pub starts: [*mut Complex<F>; MOST_LINES],
    /// The distance between a line's elements.
    pub step: isize,
}

impl<F> Lines<F> {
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
    pub fn element(&self, line: usize, position: usize) -> *mut Complex<F> {
        self.starts[line % MOST_LINES].wrapping_offset(position as isize * self.step)
    }
}
