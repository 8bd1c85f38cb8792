//! Reductions on the CPU. The work is divided by its sizes alone, so any number of threads gives the same bits.
//!
//! A reduction makes each of its *results* from many *terms*, and tiles run along either. The work falls into *jobs*, each of which
//! adds one tile to its sums at each of its *steps*:
//!
//! | tiles of | a job is | a step is |
//! | --- | --- | --- |
//! | terms | one result | a tile of that result's terms |
//! | results | a tile of results | one term of each of those results |

use std::mem::MaybeUninit;
use std::ops::Range;

use parking_lot::Mutex;

use super::machine::{Machine, Registers};
use super::sums::{self, LANES, NewSums, Sums, TileOf};
use super::tiling::{TILE_LEN, Tile, Tiling};
use crate::array::RawCell;
use crate::layout::{Loop, add_offsets, loop_count, offset_at};
use crate::ops::expr::reduce_program::{ReduceLoops, ReduceProgram};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::{SMALLEST_TASK, in_tasks};
use crate::{Complex64, Result};

/// The fewest neighbouring terms that are worth a tile. A shorter one would be mostly overhead.
const SHORTEST_RUN: usize = 64;
/// Fewer jobs than this are split into parts, to keep every thread busy.
const ENOUGH_JOBS: usize = 256;
/// Up to this many neighbouring tiles of results take each step together, so that memory is read in long runs.
const TILES_ABREAST: usize = 16;

/// Writes the result of each reduction of `program` to one of `outputs`, and writes the program's stores.
pub(super) fn reduce(program: &ReduceProgram, outputs: &[RawCell]) -> Result<()> {
    let machine = Machine::new(&program.terms, &program.stores)?;
    let loops = program.loops(outputs.iter().map(|output| output.array()));
    let tile_of = choose_tiles(program, &loops);
    let term_count = loop_count(&loops.over_terms);
    let first_output_operand = loops.index_operand + 1;

    let mut reductions = Vec::new();
    for (number, &output) in outputs.iter().enumerate() {
        reductions.push(Reduction {
            new_sums: sums::for_reducer(program.reducers[number], program.terms.result_dtype(number)),
            output: SharedPointer::to_overwrite_cell(output)?,
            element_bytes: output.dtype().size(),
            operand: first_output_operand + number,
        });
    }

    let (tiled_loops, other_loops) = match tile_of {
        TileOf::Terms => (loops.over_terms, loops.over_results),
        TileOf::Results => (loops.over_results, loops.over_terms),
    };
    let tiling = Tiling::new(tiled_loops, first_output_operand + outputs.len());
    let index_operand = if program.needs_index() { Some(loops.index_operand) } else { None };
    Jobs { machine, tile_of, tiling, other_loops, index_operand, term_count, reductions }.run();
    Ok(())
}

/// Tiles the terms if they lie in long runs, or if there are too few results to fill a vector.
fn choose_tiles(program: &ReduceProgram, loops: &ReduceLoops) -> TileOf {
    let term_count = loop_count(&loops.over_terms);
    let has_long_runs = program.reduces_fastest_axis() && term_count >= SHORTEST_RUN;
    let has_few_results = loop_count(&loops.over_results) < LANES.min(term_count);
    if has_long_runs || has_few_results { TileOf::Terms } else { TileOf::Results }
}

/// One of the reductions that run together: how it sums, and where its results go.
struct Reduction {
    new_sums: NewSums,
    output: SharedPointer<u8>,
    element_bytes: usize,
    /// The output's place among the loops' operands.
    operand: usize,
}

/// The sums of one job, for each reduction.
type JobSums = Vec<Box<dyn Sums>>;

/// All the work of some reductions.
struct Jobs {
    /// Computes the terms.
    machine: Machine,
    tile_of: TileOf,
    tiling: Tiling,
    /// The loops that are not tiled.
    other_loops: Vec<Loop>,
    /// The place of a term's index among the loops' operands, if a reduction needs it.
    index_operand: Option<usize>,
    /// The terms of each result.
    term_count: usize,
    reductions: Vec<Reduction>,
}

impl Jobs {
    fn job_count(&self) -> usize {
        match self.tile_of {
            TileOf::Terms => loop_count(&self.other_loops),
            TileOf::Results => self.tiling.count(),
        }
    }

    fn steps_per_job(&self) -> usize {
        match self.tile_of {
            TileOf::Terms => self.tiling.count(),
            TileOf::Results => loop_count(&self.other_loops),
        }
    }

    /// The terms in a job whose tiles are full.
    fn elements_per_job(&self) -> usize {
        self.steps_per_job() * self.tiling.tile_len()
    }

    fn run(&self) {
        let parts_wanted = ENOUGH_JOBS.div_ceil(self.job_count());
        let parts = parts_wanted.min(self.elements_per_job() / SMALLEST_TASK);
        if parts > 1 {
            self.run_in_parts(parts);
        } else {
            self.run_whole_jobs();
        }
    }

    /// Shares the jobs among threads, in groups that run abreast.
    fn run_whole_jobs(&self) {
        let jobs = self.job_count();
        let abreast = match self.tile_of {
            TileOf::Terms => 1,
            TileOf::Results => TILES_ABREAST.min(jobs.div_ceil(TILES_ABREAST)),
        };
        in_tasks(jobs.div_ceil(abreast), abreast * self.elements_per_job(), &|groups| {
            self.machine.with_registers(&mut |registers| self.run_groups(registers, groups.clone(), abreast));
        });
    }

    /// Runs these `groups`, each of which has `abreast` jobs that take their steps in turn, and writes their results.
    fn run_groups(&self, registers: &mut Registers, groups: Range<usize>, abreast: usize) {
        let job_count = self.job_count();
        let steps = self.steps_per_job();
        let steps_per_turn = if abreast > 1 { 1 } else { steps.max(1) };
        let mut group_sums: Vec<JobSums> = (0..abreast).map(|_| self.new_sums()).collect();
        let mut tile = self.tiling.tile(0);

        for group in groups {
            let jobs = group * abreast..job_count.min((group + 1) * abreast);
            for first in (0..steps).step_by(steps_per_turn) {
                for (job, sums) in jobs.clone().zip(&mut group_sums) {
                    self.add_steps(registers, &mut tile, job, first..first + steps_per_turn, sums);
                }
            }
            for (job, sums) in jobs.zip(&mut group_sums) {
                self.write_results(job, &mut tile, sums);
                for row in sums {
                    row.clear();
                }
            }
        }
    }

    /// Cuts each job's steps into `parts`, shares those among threads, and then merges each job's parts in their order.
    fn run_in_parts(&self, parts: usize) {
        let all_parts = self.job_count() * parts;
        let partial_sums: Mutex<Vec<JobSums>> = Mutex::new((0..all_parts).map(|_| Vec::new()).collect());
        in_tasks(all_parts, self.elements_per_job() / parts, &|numbers| {
            self.machine
                .with_registers(&mut |registers| self.sum_parts(registers, numbers.clone(), parts, &partial_sums));
        });

        for (job, parts_of_job) in partial_sums.into_inner().chunks_mut(parts).enumerate() {
            let (totals, later_parts) = parts_of_job.split_first_mut().expect("a chunk is not empty");
            for part in later_parts {
                for (total, more) in totals.iter_mut().zip(part) {
                    total.merge(&**more);
                }
            }
            self.write_results(job, &mut self.tiling.tile(0), totals);
        }
    }

    /// Sums the parts with these `numbers` into `partial_sums`. They are counted through all jobs, each of which has `parts`.
    fn sum_parts(
        &self,
        registers: &mut Registers,
        numbers: Range<usize>,
        parts: usize,
        partial_sums: &Mutex<Vec<JobSums>>,
    ) {
        let steps = self.steps_per_job();
        let mut tile = self.tiling.tile(0);
        for number in numbers {
            let job = number / parts;
            let part = number % parts;
            let own_steps = steps * part / parts..steps * (part + 1) / parts;

            let mut sums = self.new_sums();
            self.add_steps(registers, &mut tile, job, own_steps, &mut sums);
            partial_sums.lock()[number] = sums;
        }
    }

    /// Empty sums for one job.
    fn new_sums(&self) -> JobSums {
        let width = match self.tile_of {
            TileOf::Terms => LANES,
            TileOf::Results => self.tiling.tile_len(),
        };
        self.reductions.iter().map(|reduction| (reduction.new_sums)(width)).collect()
    }

    /// Computes the terms of some `steps` of a job, and merges them into its `sums`.
    fn add_steps(
        &self,
        registers: &mut Registers,
        tile: &mut Tile,
        job: usize,
        steps: Range<usize>,
        sums: &mut JobSums,
    ) {
        static NO_INDICES: [u32; TILE_LEN] = [0; TILE_LEN];
        let mut own_indices = Vec::new();
        for step in steps {
            let tile_index = if self.tile_of == TileOf::Terms { step } else { job };
            let other_index = if self.tile_of == TileOf::Terms { job } else { step };
            self.tiling.move_to(tile_index, tile);
            add_offsets(&self.other_loops, other_index, &mut tile.offsets);
            let indices = match self.index_operand {
                Some(operand) => {
                    own_indices.resize(tile.len(), 0);
                    tile.list_offsets(operand, &mut own_indices);
                    &own_indices[..]
                }
                None => &NO_INDICES[..tile.len()],
            };

            // SAFETY: the loops are those of the program's inputs and stores, and each tile of terms is visited once.
            unsafe { registers.run(tile) };
            for (number, row) in sums.iter_mut().enumerate() {
                // SAFETY: the sums were chosen for the type of this result, of which the tile has one for each index.
                unsafe { row.add_terms(registers.result(number), indices, self.tile_of) };
            }
        }
    }

    /// Writes the results of `job`, whose `sums` have taken all its terms.
    fn write_results(&self, job: usize, tile: &mut Tile, sums: &JobSums) {
        for (reduction, row) in self.reductions.iter().zip(sums) {
            let Reduction { output, element_bytes, operand, .. } = *reduction;
            let address = |offset: isize| output.offset(offset * element_bytes as isize).get();
            match self.tile_of {
                TileOf::Terms => {
                    let result = address(offset_at(&self.other_loops, operand, job));
                    // SAFETY: this element of the output is this job's alone.
                    unsafe { row.finish_together(self.term_count, result) };
                }
                TileOf::Results => {
                    self.tiling.move_to(job, tile);
                    let mut register = MaybeUninit::<[Complex64; TILE_LEN]>::uninit();
                    // SAFETY: the register holds a tile of the largest type, and this tile of the output is this job's alone.
                    unsafe {
                        row.finish_each(self.term_count, register.as_mut_ptr().cast());
                        tile.scatter(operand, element_bytes, register.as_ptr().cast(), address(tile.offsets[operand]));
                    }
                }
            }
        }
    }
}
