//! Reductions on the CPU. The work is divided by its sizes alone, so any number of threads gives the same bits.

use std::mem::MaybeUninit;
use std::ops::Range;

use parking_lot::Mutex;

use super::machine::{Machine, Registers};
use super::sums::{self, LANES, NewSums, Sums};
use super::tiling::{TILE_LEN, Tile, Tiling};
use crate::array::RawCell;
use crate::layout::{Loop, add_offsets, loop_count, offset_at};
use crate::ops::expr::reduce_program::{ReduceLoops, ReduceProgram};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::{SMALLEST_TASK, in_tasks};
use crate::{Complex64, Result};

/// With fewer neighbouring terms or results, a tile along them would be mostly overhead.
const SHORTEST_RUN: usize = 64;
/// Fewer jobs than this are split into parts, to keep every thread busy.
const ENOUGH_JOBS: usize = 256;
/// Neighbouring tiles of results take each step together, so that memory is read in long runs.
const TILES_ABREAST: usize = 16;

/// Writes the result of each reduction to one of `outputs`, and the stores.
pub(super) fn reduce(program: &ReduceProgram, outputs: &[RawCell]) -> Result<()> {
    let machine = Machine::new(&program.terms, &program.stores)?;
    let ReduceLoops { over_results, over_terms, index_operand } =
        program.loops(outputs.iter().map(|output| output.array()));
    let term_count = loop_count(&over_terms);
    let has_long_rows = program.reduces_fastest_axis() && term_count >= SHORTEST_RUN;
    let tiles_terms = term_count > 0 && (has_long_rows || loop_count(&over_results) < LANES.min(term_count));
    let (tiled, others) = if tiles_terms { (over_terms, over_results) } else { (over_results, over_terms) };

    let mut reductions = Vec::new();
    for (number, output) in outputs.iter().enumerate() {
        reductions.push(Reduction {
            new_sums: sums::for_reducer(program.reducers[number], program.terms.result_dtype(number)),
            output: SharedPointer::to_overwrite_cell(*output)?,
            element_bytes: output.dtype().size(),
            operand: index_operand + 1 + number,
        });
    }
    let tiling = Tiling::new(tiled, index_operand + 1 + outputs.len());
    let index_operand = program.needs_index().then_some(index_operand);
    Walk { machine, tiling, others, tiles_terms, index_operand, term_count, reductions }.run();
    Ok(())
}

struct Reduction {
    new_sums: NewSums,
    output: SharedPointer<u8>,
    element_bytes: usize,
    /// The output's place among the loops' operands.
    operand: usize,
}

/// The sums of one job, for each reduction.
type JobSums = Vec<Box<dyn Sums>>;

/// A job is one result with tiles of its terms as steps, or one tile of results with their terms as steps.
struct Walk {
    machine: Machine,
    tiling: Tiling,
    /// The loops that are not tiled.
    others: Vec<Loop>,
    tiles_terms: bool,
    /// The place of a term's index among the loops' operands, if a reduction needs it.
    index_operand: Option<usize>,
    term_count: usize,
    reductions: Vec<Reduction>,
}

impl Walk {
    fn run(&self) {
        let tiles = self.tiling.count();
        let others = loop_count(&self.others);
        let (jobs, steps) = if self.tiles_terms { (others, tiles) } else { (tiles, others) };
        let job_elements = steps * self.tiling.tile_len();
        match ENOUGH_JOBS.div_ceil(jobs).min(job_elements / SMALLEST_TASK) {
            0 | 1 => self.run_whole_jobs(jobs, steps),
            parts => self.run_in_parts(jobs, steps, parts),
        }
    }

    fn run_whole_jobs(&self, jobs: usize, steps: usize) {
        let abreast = if self.tiles_terms { 1 } else { TILES_ABREAST.min(jobs.div_ceil(TILES_ABREAST)) };
        let steps_at_once = if abreast > 1 { 1 } else { steps.max(1) };
        in_tasks(jobs.div_ceil(abreast), abreast * steps * self.tiling.tile_len(), &|rows| {
            self.machine.with_registers(&mut |registers| {
                let mut all_sums: Vec<JobSums> = (0..abreast).map(|_| self.new_sums()).collect();
                let mut tile = self.tiling.tile(0);
                for row in rows.clone() {
                    let own_jobs = row * abreast..jobs.min((row + 1) * abreast);
                    for first in (0..steps).step_by(steps_at_once) {
                        for (job, sums) in own_jobs.clone().zip(&mut all_sums) {
                            self.absorb(registers, &mut tile, job, first..first + steps_at_once, sums);
                        }
                    }
                    for (job, sums) in own_jobs.zip(&mut all_sums) {
                        self.deliver(job, &mut tile, sums);
                        sums.iter_mut().for_each(|sums| sums.clear());
                    }
                }
            });
        });
    }

    fn run_in_parts(&self, jobs: usize, steps: usize, parts: usize) {
        let partials: Mutex<Vec<JobSums>> = Mutex::new((0..jobs * parts).map(|_| Vec::new()).collect());
        in_tasks(jobs * parts, steps * self.tiling.tile_len() / parts, &|items| {
            self.machine.with_registers(&mut |registers| {
                let mut tile = self.tiling.tile(0);
                for item in items.clone() {
                    let part = item % parts;
                    let mut sums = self.new_sums();
                    let own_steps = steps * part / parts..steps * (part + 1) / parts;
                    self.absorb(registers, &mut tile, item / parts, own_steps, &mut sums);
                    partials.lock()[item] = sums;
                }
            });
        });
        for (job, parts) in partials.into_inner().chunks_mut(parts).enumerate() {
            let (totals, later_parts) = parts.split_first_mut().expect("a chunk is not empty");
            for part in later_parts {
                for (total, more) in totals.iter_mut().zip(part) {
                    total.merge(&**more);
                }
            }
            self.deliver(job, &mut self.tiling.tile(0), totals);
        }
    }

    fn new_sums(&self) -> JobSums {
        let width = if self.tiles_terms { LANES } else { self.tiling.tile_len() };
        self.reductions.iter().map(|reduction| (reduction.new_sums)(width)).collect()
    }

    /// Merges the terms of some `steps` of a job into its `sums`.
    fn absorb(&self, registers: &mut Registers, tile: &mut Tile, job: usize, steps: Range<usize>, sums: &mut JobSums) {
        static NO_INDICES: [u32; TILE_LEN] = [0; TILE_LEN];
        let mut own_indices = Vec::new();
        for step in steps {
            let (tile_index, other_index) = if self.tiles_terms { (step, job) } else { (job, step) };
            self.tiling.move_to(tile_index, tile);
            add_offsets(&self.others, other_index, &mut tile.offsets);
            let indices = match self.index_operand {
                Some(operand) => list_offsets(tile, operand, &mut own_indices),
                None => &NO_INDICES[..tile.len()],
            };
            // SAFETY: the loops are those of the program's inputs and stores, and each tile of terms is visited once.
            unsafe { registers.run(tile) };
            for (number, sums) in sums.iter_mut().enumerate() {
                // SAFETY: the sums were chosen for the type of this result, of which the tile has one for each index.
                unsafe { sums.absorb(registers.result(number), indices, self.tiles_terms) };
            }
        }
    }

    fn deliver(&self, job: usize, tile: &mut Tile, sums: &JobSums) {
        for (reduction, sums) in self.reductions.iter().zip(sums) {
            let Reduction { output, element_bytes, operand, .. } = *reduction;
            let place = |offset: isize| output.offset(offset * element_bytes as isize).get();
            if self.tiles_terms {
                // SAFETY: this element of the output is this job's alone.
                unsafe { sums.finish_together(self.term_count, place(offset_at(&self.others, operand, job))) };
                continue;
            }
            self.tiling.move_to(job, tile);
            let mut register = MaybeUninit::<[Complex64; TILE_LEN]>::uninit();
            // SAFETY: the register holds a tile of the largest type, and this tile of the output is this job's alone.
            unsafe {
                sums.finish_each(self.term_count, register.as_mut_ptr().cast());
                tile.scatter(operand, element_bytes, register.as_ptr().cast(), place(tile.offsets[operand]));
            }
        }
    }
}

/// Fills `offsets` with that of each element of `tile` in `operand`.
fn list_offsets<'a>(tile: &Tile, operand: usize, offsets: &'a mut Vec<u32>) -> &'a [u32] {
    let [along, between] = tile.strides(operand);
    offsets.clear();
    for row in 0..tile.rows as isize {
        let first = tile.offsets[operand] + row * between;
        offsets.extend((0..tile.columns as isize).map(|column| (first + column * along) as u32));
    }
    offsets
}
