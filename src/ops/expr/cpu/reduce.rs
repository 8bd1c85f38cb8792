//! Reductions on the CPU. The work is divided by its sizes alone, so any number of threads gives the same bits.

use std::ops::Range;

use parking_lot::Mutex;
use pulp::{Arch, Simd, WithSimd};

use super::machine::{Machine, Registers};
use super::reducers::{Accumulator, Extreme, IndexOfExtreme, InexactSum, Rss, WrappingSum};
use super::tiling::{TILE_LEN, Tile, Tiling};
use crate::array::RawArray;
use crate::layout::{Loop, add_offsets, loop_count, offset_at};
use crate::ops::expr::node::Reducer;
use crate::ops::expr::program::ReduceProgram;
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::{SMALLEST_TASK, in_tasks};
use crate::{Complex, Complex64, DType, Element, Float, Ordered, Result};

/// The sums that a long run of terms is spread over, so that they can be added as vectors.
const LANES: usize = 16;
/// With fewer neighbouring terms or results, a tile along them would be mostly overhead.
const SHORTEST_RUN: usize = 64;
/// Fewer jobs than this are split into parts, to keep every thread busy.
const ENOUGH_JOBS: usize = 256;
/// Neighbouring tiles of results take each step together, so that memory is read in long runs.
const TILES_ABREAST: usize = 16;

pub(in crate::ops::expr) fn reduce(reduction: &ReduceProgram, output: &RawArray) -> Result<()> {
    let machine = Machine::new(&reduction.terms)?;
    let (results, terms) = (reduction.result_loops([&output.layout]), reduction.term_loops());
    let (result_count, term_count) = (loop_count(&results), loop_count(&terms));
    let has_long_rows = reduction.reduces_fastest_axis() && term_count >= SHORTEST_RUN;
    let tiles_terms = term_count > 0 && (has_long_rows || result_count < LANES.min(term_count));
    let last_operand = reduction.terms.inputs.len();
    let (tiled, others) = if tiles_terms { (terms, results) } else { (results, terms) };
    let walk = Walk {
        machine,
        tiling: Tiling::new(tiled, last_operand + 1),
        others,
        tiles_terms,
        last_operand,
        term_count,
        needs_index: reduction.reducer.needs_index(),
        output: SharedPointer::to_overwrite(output)?,
    };
    let run = match (reduction.terms.dtype(), reduction.reducer) {
        (DType::U8, reducer) => integer::<u8>(reducer),
        (DType::I8, reducer) => integer::<i8>(reducer),
        (DType::U16, reducer) => integer::<u16>(reducer),
        (DType::I16, reducer) => integer::<i16>(reducer),
        (DType::U32, reducer) => integer::<u32>(reducer),
        (DType::I32, reducer) => integer::<i32>(reducer),
        (DType::U64, reducer) => integer::<u64>(reducer),
        (DType::I64, reducer) => integer::<i64>(reducer),
        (DType::F32, reducer) => real::<f32>(reducer),
        (DType::F64, reducer) => real::<f64>(reducer),
        (DType::C32, reducer) => complex::<f32>(reducer),
        (DType::C64, reducer) => complex::<f64>(reducer),
    };
    run(&walk);
    Ok(())
}

fn integer<T: Ordered>(reducer: Reducer) -> fn(&Walk) {
    match reducer {
        Reducer::Min => Walk::run::<Extreme<T, false>>,
        Reducer::Max => Walk::run::<Extreme<T, true>>,
        Reducer::ArgMin => Walk::run::<IndexOfExtreme<T, false>>,
        Reducer::ArgMax => Walk::run::<IndexOfExtreme<T, true>>,
        _ => Walk::run::<WrappingSum<T>>,
    }
}

fn real<F: Float>(reducer: Reducer) -> fn(&Walk) {
    match reducer {
        Reducer::Sum => Walk::run::<InexactSum<F, f64, false>>,
        Reducer::Mean => Walk::run::<InexactSum<F, f64, true>>,
        Reducer::Rss => Walk::run::<Rss<F>>,
        extreme => integer::<F>(extreme),
    }
}

fn complex<F: Float>(reducer: Reducer) -> fn(&Walk) {
    match reducer {
        Reducer::Sum => Walk::run::<InexactSum<Complex<F>, Complex64, false>>,
        Reducer::Mean => Walk::run::<InexactSum<Complex<F>, Complex64, true>>,
        _ => Walk::run::<Rss<Complex<F>>>,
    }
}

/// A job is one result with tiles of its terms as steps, or one tile of results with their terms as steps.
struct Walk {
    machine: Machine,
    tiling: Tiling,
    /// The loops that are not tiled.
    others: Vec<Loop>,
    tiles_terms: bool,
    /// After the inputs: the output in the loops over results, and the index in those over terms.
    last_operand: usize,
    term_count: usize,
    needs_index: bool,
    output: SharedPointer<u8>,
}

impl Walk {
    fn run<A: Accumulator>(&self) {
        let (tiles, others) = (self.tiling.count(), loop_count(&self.others));
        let (jobs, steps, width) =
            if self.tiles_terms { (others, tiles, LANES) } else { (tiles, others, self.tiling.tile_len()) };
        let job_elements = steps * self.tiling.tile_len();
        let parts = ENOUGH_JOBS.div_ceil(jobs).min(job_elements / SMALLEST_TASK).max(1);
        let partials = Mutex::new(vec![Vec::new(); if parts > 1 { jobs * parts } else { 0 }]);
        let abreast = if self.tiles_terms || parts > 1 { 1 } else { TILES_ABREAST.min(jobs.div_ceil(TILES_ABREAST)) };
        in_tasks((jobs * parts).div_ceil(abreast), abreast * job_elements / parts, &|rows| {
            self.machine.with_registers(&mut |registers| {
                let (mut all_sums, mut tile) = (vec![A::identity(); abreast * width], self.tiling.tile(0));
                for items in rows.clone().map(|row| row * abreast..(jobs * parts).min((row + 1) * abreast)) {
                    let (part, stride) = (items.start % parts, if abreast > 1 { 1 } else { steps.max(1) });
                    let steps = steps * part / parts..steps * (part + 1) / parts;
                    all_sums.fill(A::identity());
                    for first in steps.clone().step_by(stride) {
                        for (item, sums) in items.clone().zip(all_sums.chunks_mut(width)) {
                            let own_steps = first..steps.end.min(first + stride);
                            self.visit_terms(registers, &mut tile, item / parts, own_steps, &mut |terms, indices| {
                                // SAFETY: the program's results have the accumulator's type, and one is there for each index.
                                let terms = unsafe { std::slice::from_raw_parts(terms.cast(), indices.len()) };
                                let absorb = Absorb::<A> { sums, terms, indices, in_lanes: self.tiles_terms };
                                if A::Term::DTYPE.is_integer() { absorb.run() } else { Arch::new().dispatch(absorb) }
                            });
                        }
                    }
                    for (item, sums) in items.zip(all_sums.chunks(width)) {
                        if parts > 1 {
                            partials.lock()[item] = sums.to_vec();
                        } else {
                            self.deliver::<A>(item, &mut tile, sums);
                        }
                    }
                }
            });
        });
        for (job, parts) in partials.into_inner().chunks_mut(parts).enumerate() {
            let (sums, later_parts) = parts.split_first_mut().expect("a chunk is not empty");
            for part in later_parts {
                sums.iter_mut().zip(part).for_each(|(sum, more)| *sum = A::merge(*sum, *more));
            }
            self.deliver::<A>(job, &mut self.tiling.tile(0), sums);
        }
    }

    /// Calls `absorb` with the terms and their indices for each of a job's `steps`.
    fn visit_terms(
        &self,
        registers: &mut Registers,
        tile: &mut Tile,
        job: usize,
        steps: Range<usize>,
        absorb: &mut dyn FnMut(*const u8, &[u32]),
    ) {
        static NO_INDICES: [u32; TILE_LEN] = [0; TILE_LEN];
        let mut indices = Vec::new();
        for step in steps {
            let (tile_index, other_index) = if self.tiles_terms { (step, job) } else { (job, step) };
            self.tiling.move_to(tile_index, tile);
            let index_in_tile = tile.offsets[self.last_operand];
            add_offsets(&self.others, other_index, &mut tile.offsets);
            if self.needs_index {
                let (first, [along, between]) = match self.tiles_terms {
                    true => (index_in_tile, tile.strides(self.last_operand)),
                    false => (tile.offsets[self.last_operand] - index_in_tile, [0, 0]),
                };
                indices.clear();
                for row in 0..tile.rows as isize {
                    indices.extend(
                        (0..tile.columns as isize).map(|column| (first + row * between + column * along) as u32),
                    );
                }
            }
            // SAFETY: the loops are those of the program's inputs.
            let terms = unsafe { registers.run(tile, None) };
            absorb(terms, if self.needs_index { &indices } else { &NO_INDICES[..tile.len()] });
        }
    }

    fn deliver<A: Accumulator>(&self, job: usize, tile: &mut Tile, sums: &[A::Sum]) {
        let output = self.output.get().cast::<A::Output>();
        if self.tiles_terms {
            let sum = sums.iter().copied().fold(A::identity(), A::merge);
            let offset = offset_at(&self.others, self.last_operand, job);
            // SAFETY: this element of the output is this job's alone.
            return unsafe { output.offset(offset).write(A::finish(sum, self.term_count)) };
        }
        self.tiling.move_to(job, tile);
        let mut results = [A::Output::default(); TILE_LEN];
        results.iter_mut().zip(sums).for_each(|(result, &sum)| *result = A::finish(sum, self.term_count));
        // SAFETY: this tile of the output is this job's alone.
        unsafe {
            let first = output.offset(tile.offsets[self.last_operand]);
            tile.scatter(self.last_operand, size_of::<A::Output>(), results.as_ptr().cast(), first.cast());
        }
    }
}

/// Merges terms into sums: each into its own, or all into [`LANES`] of them.
struct Absorb<'a, A: Accumulator> {
    sums: &'a mut [A::Sum],
    terms: &'a [A::Term],
    indices: &'a [u32],
    in_lanes: bool,
}

impl<A: Accumulator> Absorb<'_, A> {
    #[inline(always)]
    fn run(self) {
        #[inline(always)]
        fn each<A: Accumulator>(sums: &mut [A::Sum], terms: &[A::Term], indices: &[u32]) {
            for ((sum, &term), &index) in sums.iter_mut().zip(terms).zip(indices) {
                *sum = A::merge(*sum, A::lift(term, index));
            }
        }
        let Self { sums, mut terms, mut indices, in_lanes } = self;
        if in_lanes && let Some(held) = sums.first_chunk_mut::<LANES>() {
            let (term_runs, index_runs);
            ((term_runs, terms), (index_runs, indices)) = (terms.as_chunks::<LANES>(), indices.as_chunks::<LANES>());
            let mut lanes = *held;
            for (terms, indices) in term_runs.iter().zip(index_runs) {
                each::<A>(&mut lanes, terms, indices);
            }
            *held = lanes;
        }
        each::<A>(sums, terms, indices);
    }
}

impl<A: Accumulator> WithSimd for Absorb<'_, A> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        self.run();
    }
}
