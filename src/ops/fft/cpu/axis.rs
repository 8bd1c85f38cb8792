//! The transform along one axis. Its lines are cut into *bundles* of a few that are transformed together, and the
//! bundles are shared among threads.

use std::ops::Range;

use pulp::Arch;
use rayon::prelude::*;

use super::by_line::ByLine;
use super::lines::{Lines, MOST_LINES};
use super::recipe::Recipe;
use super::tiled::Tiled;
use super::vector::Precision;
use crate::Complex;
use crate::layout::{Loop, loop_count, offset_at};
use crate::ops::fft::problem::Variant;
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;

/// The longest line that gets a tile. A longer one would outgrow the second-level cache.
pub(super) const LONGEST_TILE: usize = 4096;
/// The fewest lines that get a tile. With fewer, most of a vector's lanes would idle.
const FEWEST_TILED_LINES: usize = 4;
/// The elements in a thread's share, below which handing it over costs more than it saves.
const SMALLEST_TASK: usize = 1 << 14;

/// The plan of the transforms of all lines along one axis.
pub(super) struct AxisPlan<F> {
    len: usize,
    /// The distance between a line's elements, in the input and in the output.
    steps: [isize; 2],
    /// The loops over the lines, with the strides of the input and of the output.
    lines: Vec<Loop>,
    engine: Engine<F>,
}

/// What transforms a bundle.
enum Engine<F> {
    Tiled(Tiled<F>),
    ByLine(ByLine<F>),
}

impl<F: Precision> Engine<F> {
    /// The lines in a full bundle.
    fn width(&self) -> usize {
        match self {
            Self::Tiled(tiled) => tiled.width(),
            Self::ByLine(by_line) => by_line.width(),
        }
    }

    fn scratch_len(&self) -> usize {
        match self {
            Self::Tiled(tiled) => tiled.scratch_len(),
            Self::ByLine(by_line) => by_line.scratch_len(),
        }
    }
}

impl<F: Precision> AxisPlan<F> {
    pub fn new(arch: Arch, len: usize, steps: [isize; 2], lines: Vec<Loop>, variant: Variant) -> Self {
        let count = loop_count(&lines);
        let suits_a_tile = len <= LONGEST_TILE && count >= FEWEST_TILED_LINES && !matches!(arch, Arch::Scalar);
        let recipe = if suits_a_tile { Recipe::new(len, variant) } else { None };
        let engine = match recipe {
            Some(recipe) => Engine::Tiled(Tiled::new(arch, &recipe, steps)),
            None => Engine::ByLine(ByLine::new(len, variant, steps, count)),
        };
        Self { len, steps, lines, engine }
    }

    /// Transforms every line of the first array into the second, and multiplies by `scale`.
    ///
    /// # Safety
    /// The two arrays have this plan's layouts, are the same or apart, and nothing else uses the second.
    pub unsafe fn run(&self, arrays: [SharedPointer<Complex<F>>; 2], scale: Option<F>) {
        let count = loop_count(&self.lines);
        let lines_per_task = SMALLEST_TASK.div_ceil(self.len).next_multiple_of(self.engine.width());
        let task = |index: usize| {
            let lines = index * lines_per_task..count.min((index + 1) * lines_per_task);
            // SAFETY: the caller's promise, and each line is in one task only.
            with_scratch(self.engine.scratch_len(), |scratch| unsafe { self.run_lines(arrays, lines, scale, scratch) });
        };
        match count.div_ceil(lines_per_task) {
            1 => task(0),
            tasks => (0..tasks).into_par_iter().for_each(task),
        }
    }

    /// Transforms the lines with these numbers, a bundle at a time.
    ///
    /// # Safety
    /// The two arrays have this plan's layouts, are the same or apart, and nothing else uses these lines of the second.
    #[inline]
    unsafe fn run_lines(
        &self,
        [input, output]: [SharedPointer<Complex<F>>; 2],
        lines: Range<usize>,
        scale: Option<F>,
        scratch: &mut [Complex<F>],
    ) {
        let width = self.engine.width();
        for first in lines.clone().step_by(width) {
            let count = width.min(lines.end - first);
            let from = self.bundle(input, 0, first, count);
            let to = self.bundle(output, 1, first, count);
            // SAFETY: the lines are the arrays', and each is in one bundle only.
            unsafe {
                match &self.engine {
                    Engine::Tiled(tiled) => tiled.run(&from, &to, scale, scratch),
                    Engine::ByLine(by_line) => by_line.run(&from, &to, scale, scratch),
                }
            }
        }
    }

    /// Finds `count` lines of `array`, from number `first` on. `side` is 0 for the input and 1 for the output.
    fn bundle(&self, array: SharedPointer<Complex<F>>, side: usize, first: usize, count: usize) -> Lines<F> {
        let start = |line: usize| array.offset(offset_at(&self.lines, side, line)).get();
        // Most bundles lie within the innermost loop, and need no more divisions.
        let even_spacing = match self.lines.first() {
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
        Lines { starts, step: self.steps[side] }
    }
}
