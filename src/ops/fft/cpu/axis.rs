//! The transform along one axis. Its lines are cut into *bundles* of a few that are transformed together, and the
//! bundles are shared among threads.

use std::ops::Range;
use std::sync::Arc;

use pulp::Arch;
use rayon::prelude::*;

use super::by_line::ByLine;
use super::four_step::FourStep;
use super::lines::Lines;
use super::recipe::Recipe;
use super::tiled::Tiled;
use super::vector::Precision;
use crate::Complex;
use crate::layout::{Loop, loop_count};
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
    /// The distance between a line's elements, in the input and in the output.
    steps: [isize; 2],
    /// The loops over the lines, with the strides of the input and of the output.
    lines: Vec<Loop>,
    bundles: Bundles,
    engine: Engine<F>,
    /// What transforms a last line that would have a tile to itself.
    last_line: Option<ByLine<F>>,
}

/// What transforms a bundle.
enum Engine<F> {
    Tiled(Tiled<F>),
    FourStep(Arc<FourStep<F>>),
    ByLine(ByLine<F>),
}

/// How the lines along an axis are cut into bundles.
pub(super) struct Bundles {
    pub line_count: usize,
    /// The complex elements in a line.
    pub len: usize,
    /// The lines in a full bundle.
    pub width: usize,
    /// The complex elements of scratch memory that a bundle needs.
    pub scratch_len: usize,
}

impl Bundles {
    /// Calls `transform` with the numbers of the lines of each bundle and with scratch memory, on several threads.
    pub fn for_each<F: Precision>(&self, transform: impl Fn(Range<usize>, &mut [Complex<F>]) + Sync) {
        let Self { line_count, len, width, scratch_len } = *self;
        let lines_per_task = SMALLEST_TASK.div_ceil(len).next_multiple_of(width);
        let task = |index: usize| {
            let end = line_count.min((index + 1) * lines_per_task);
            with_scratch(scratch_len, |scratch| {
                for first in (index * lines_per_task..end).step_by(width) {
                    transform(first..end.min(first + width), scratch);
                }
            });
        };
        in_parallel(line_count.div_ceil(lines_per_task), &task);
    }
}

/// Calls `task` with each number below `count`, on several threads if there are several.
pub(super) fn in_parallel(count: usize, task: &(dyn Fn(usize) + Sync)) {
    match count {
        1 => task(0),
        _ => (0..count).into_par_iter().for_each(task),
    }
}

/// The recipe for `line_count` lines of `len`, if they suit a tile.
pub(super) fn recipe_for_tile(arch: Arch, len: usize, line_count: usize, variant: Variant) -> Option<Recipe> {
    let suits = (2..=LONGEST_TILE).contains(&len) && line_count >= FEWEST_TILED_LINES && !matches!(arch, Arch::Scalar);
    if suits { Recipe::new(len, variant) } else { None }
}

impl<F: Precision> AxisPlan<F> {
    pub fn new(arch: Arch, len: usize, steps: [isize; 2], lines: Vec<Loop>, variant: Variant) -> Self {
        let line_count = loop_count(&lines);
        let engine = if let Some(recipe) = recipe_for_tile(arch, len, line_count, variant) {
            Engine::Tiled(Tiled::new(arch, &recipe, steps))
        } else if let Some(four_step) = FourStep::shared(arch, len, steps, variant) {
            Engine::FourStep(four_step)
        } else {
            Engine::ByLine(ByLine::new(len, variant, steps, line_count))
        };
        let (width, scratch_len) = match &engine {
            Engine::Tiled(tiled) => (tiled.width(), tiled.scratch_len()),
            Engine::FourStep(_) => (1, 0),
            Engine::ByLine(by_line) => (by_line.width(), by_line.scratch_len()),
        };

        // A half spectrum mostly has one column more than a whole number of tiles.
        let are_columns = matches!(&lines[..], [only] if only.strides == [1, 1]);
        let has_last_line = matches!(engine, Engine::Tiled(_)) && are_columns && line_count % width == 1;
        let last_line = has_last_line.then(|| ByLine::new(len, variant, steps, 1));
        let scratch_len = scratch_len.max(last_line.as_ref().map_or(0, ByLine::scratch_len));
        Self { steps, lines, bundles: Bundles { line_count, len, width, scratch_len }, engine, last_line }
    }

    /// Transforms every line of the first array into the second, and multiplies by `scale`.
    ///
    /// # Safety
    /// The two arrays have this plan's layouts, are the same or apart, and nothing else uses the second.
    pub unsafe fn run(&self, [input, output]: [SharedPointer<Complex<F>>; 2], scale: Option<F>) {
        self.bundles.for_each(|numbers, scratch| {
            let last_line = self.last_line.as_ref().filter(|_| numbers.len() == 1);
            let from = Lines::find(input, &self.lines, 0, numbers.clone(), self.steps[0]);
            let to = Lines::find(output, &self.lines, 1, numbers, self.steps[1]);
            // SAFETY: the caller's promise, and each line is in one bundle only.
            unsafe {
                if let Some(by_line) = last_line {
                    return by_line.run(&from, &to, scale, scratch);
                }
                match &self.engine {
                    Engine::Tiled(tiled) => tiled.run(&from, &to, scale, scratch),
                    Engine::FourStep(four_step) => four_step.run(from.starts[0], to.starts[0], scale),
                    Engine::ByLine(by_line) => by_line.run(&from, &to, scale, scratch),
                }
            }
        });
    }
}
