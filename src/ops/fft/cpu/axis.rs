//! The transform of one axis: its lines, cut into bundles and shared among threads.

use pulp::Arch;
use rayon::prelude::*;

use super::by_line::ByLine;
use super::lines::{Lines, MOST_LINES};
use super::recipe::Recipe;
use super::tiled::Tiled;
use super::vector::Precision;
use crate::Complex;
use crate::layout::{Loop, loop_count, offset_at};
use crate::ops::fft::Variant;
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;

/// A longer tile would outgrow the second-level cache.
pub(super) const LONGEST_TILE: usize = 4096;
/// With fewer lines, most of a vector's lanes would idle.
const FEWEST_TILED_LINES: usize = 4;
/// The elements in a thread's share, below which handing it over costs more than it saves.
const SMALLEST_TASK: usize = 1 << 14;

pub(super) struct AxisPlan<F> {
    len: usize,
    steps: [isize; 2],
    /// Over the lines, with the strides of input and output.
    lines: Vec<Loop>,
    engine: Engine<F>,
}

enum Engine<F> {
    Tiled(Tiled<F>),
    ByLine(ByLine<F>),
}

impl<F: Precision> AxisPlan<F> {
    pub fn new(arch: Arch, len: usize, steps: [isize; 2], lines: Vec<Loop>, variant: Variant) -> Self {
        let count = loop_count(&lines);
        let suits_a_tile = len <= LONGEST_TILE && count >= FEWEST_TILED_LINES && !matches!(arch, Arch::Scalar);
        let engine = match suits_a_tile.then(|| Recipe::new(len, variant)).flatten() {
            Some(recipe) => Engine::Tiled(Tiled::new(arch, &recipe, steps)),
            None => Engine::ByLine(ByLine::new(len, variant, steps, count)),
        };
        Self { len, steps, lines, engine }
    }

    /// # Safety
    /// The two arrays have this plan's layouts, are the same or apart, and nothing else uses the second.
    pub unsafe fn run(&self, arrays: [SharedPointer<Complex<F>>; 2], scale: Option<F>) {
        let (width, scratch_len) = match &self.engine {
            Engine::Tiled(tiled) => (tiled.width(), tiled.scratch_len()),
            Engine::ByLine(by_line) => (by_line.width(), by_line.scratch_len()),
        };
        let count = loop_count(&self.lines);
        let lines_per_task = SMALLEST_TASK.div_ceil(self.len).next_multiple_of(width);
        let task = |index: usize| {
            with_scratch(scratch_len, |scratch| {
                for first in (index * lines_per_task..count.min((index + 1) * lines_per_task)).step_by(width) {
                    let [from, to] =
                        [0, 1].map(|side| self.bundle(arrays[side], side, first, width.min(count - first)));
                    // SAFETY: the lines are the arrays', and each is in one bundle only.
                    unsafe {
                        match &self.engine {
                            Engine::Tiled(tiled) => tiled.run(&from, &to, scale, scratch),
                            Engine::ByLine(by_line) => by_line.run(&from, &to, scale, scratch),
                        }
                    }
                }
            });
        };
        match count.div_ceil(lines_per_task) {
            1 => task(0),
            tasks => (0..tasks).into_par_iter().for_each(task),
        }
    }

    fn bundle(&self, array: SharedPointer<Complex<F>>, side: usize, first: usize, count: usize) -> Lines<F> {
        let start = |line: usize| array.offset(offset_at(&self.lines, side, line)).get();
        let mut starts = [start(first); MOST_LINES];
        // Most bundles lie within the innermost loop, and need no more divisions.
        let spacing =
            self.lines.first().filter(|inner| first % inner.len + count <= inner.len).map(|l| l.strides[side]);
        for line in 1..MOST_LINES {
            starts[line] = match spacing {
                _ if line >= count => starts[line - 1],
                Some(spacing) => starts[line - 1].wrapping_offset(spacing),
                None => start(first + line),
            };
        }
        Lines { starts, step: self.steps[side] }
    }
}
