//! Stencils on the CPU.
//!
//! The result is cut into *tiles*. A thread copies a tile's part of the input into its cache, with the *halo* that the windows reach
//! into and with the border filled in. The loops that follow thus see neither strides nor edges, and a tap is an offset in the tile.
//! Several stages run on a tile before it is written out, unless their halos would make it too much larger.

mod copy;
mod ranks;
mod sums;
mod tiling;

use self::copy::copy_box;
use self::tiling::{Runs, Tiling};
use super::stage::{Rule, Stage};
use crate::array::{CACHE_LINE, RawRef};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{DType, Result};

/// The numbers that the inner loops work on at once. The last step of a loop runs past its end, so tiles have this many to spare.
const LANES: usize = 64;
/// Stages share a tile if that is at most this many times as large with their halos as without.
const MOST_GROWTH_BY_HALOS: usize = 2;

/// A stage's rule, with its taps as offsets in a tile.
trait TileRule: Sync {
    /// Fills the `runs` of the tile `to`, each element from the window that starts at the same place of the tile `from`. It may spoil
    /// `from`, and the rest of `to`.
    fn apply(&self, runs: &Runs, from: &mut [u8], to: &mut [u8]);
}

/// Applies the first of `stages`, and those after it that can share its tiles. Returns their number.
pub(super) fn run(stages: &[Stage], input: &RawRef, output: &mut RawRef) -> Result<usize> {
    let mut tiling = Tiling::new(&stages[..1], input, output);
    let mut count = 1;
    // Other borders are the same before and after a stage along another axis, but a constant that is not 0 would be filtered too.
    while count < stages.len() && stages[..=count].iter().all(|stage| stage.outside.constant == [0; 16]) {
        let shared = Tiling::new(&stages[..=count], input, output);
        if shared.volume() > MOST_GROWTH_BY_HALOS * shared.outputs() {
            break;
        }
        tiling = shared;
        count += 1;
    }

    let mut rules = Vec::new();
    for stage in &stages[..count] {
        rules.extend(tile_rule(stage, &tiling, input.dtype())?);
    }
    let pass = Pass {
        stages: &stages[..count],
        rules,
        tiling,
        element_bytes: input.dtype().size(),
        input: SharedPointer::to_read(input)?,
        output: SharedPointer::to_overwrite(output)?,
    };
    in_tasks(pass.tiling.count(), pass.tiling.volume(), &|tiles| {
        for tile in tiles {
            pass.do_tile(tile);
        }
    });
    Ok(count)
}

/// The rule of `stage` for elements of `dtype`, or `None` if it only copies.
fn tile_rule(stage: &Stage, tiling: &Tiling, dtype: DType) -> Result<Option<Box<dyn TileRule>>> {
    let offsets = tiling.tap_offsets(&stage.window);
    Ok(match &stage.rule {
        Rule::Copy => None,
        Rule::Sum { weights, zeros } => Some(sums::rule(dtype, &offsets, weights, *zeros)?),
        Rule::Least | Rule::Greatest | Rule::Median => Some(ranks::rule(dtype, offsets, &stage.rule)),
    })
}

/// One pass over memory.
struct Pass<'a> {
    stages: &'a [Stage<'a>],
    /// The rule of each stage. A copy has none, and is the only stage of its pass.
    rules: Vec<Box<dyn TileRule>>,
    tiling: Tiling,
    element_bytes: usize,
    input: SharedPointer<u8>,
    output: SharedPointer<u8>,
}

impl Pass<'_> {
    fn do_tile(&self, number: usize) {
        let tile = self.tiling.tile(number);
        let outside = &self.stages[0].outside;
        let output = self.output.offset(tile.output_offset() * self.element_bytes as isize).get();
        if self.rules.is_empty() {
            // SAFETY: the spans are those of the two arrays, and each tile has its own part of the output.
            unsafe { copy_box(self.element_bytes, &tile.input_to_output(), outside, self.input.get(), output) };
            return;
        }

        let bytes = ((self.tiling.volume() + LANES) * self.element_bytes).next_multiple_of(CACHE_LINE);
        with_scratch(2 * bytes, |scratch: &mut [u8]| {
            let (mut from, mut to) = scratch.split_at_mut(bytes);
            // SAFETY: the spans are those of the input, and of a tile, which fits `from`.
            unsafe {
                copy_box(self.element_bytes, &tile.input_to_tile(), outside, self.input.get(), from.as_mut_ptr())
            };

            for (done, rule) in self.rules.iter().enumerate() {
                rule.apply(&tile.runs_before(&self.stages[done + 1..]), from, to);
                std::mem::swap(&mut from, &mut to);
            }
            // SAFETY: the spans are those of a tile and of the output, of which each tile has its own part.
            unsafe { copy_box(self.element_bytes, &tile.tile_to_output(), outside, from.as_ptr(), output) };
        });
    }
}
