//! Reductions on a GPU: one dispatch, or two when few results have many terms.

use super::operations::{Accumulation, accumulation};
use super::stage::{Stage, StageWriter, work_per_element};
use super::{Plan, binding_count};
use crate::Result;
use crate::array::RawCell;
use crate::device::{Access, Extent, Gpu, WORK_PER_BYTE, check_element_count};
use crate::layout::loop_count;
use crate::ops::expr::listing::Listing;
use crate::ops::expr::program::Program;
use crate::ops::expr::reduce_program::{ReduceLoops, ReduceProgram};
use crate::ops::kernel_builder::WORKGROUP_SIZE;
use crate::ops::wgsl::emit;

/// The threads that keep a large GPU busy.
const ENOUGH_THREADS: usize = 1 << 16;
/// Up to this many terms a thread, a second dispatch would cost more than idle threads do.
const FEW_TERMS_PER_THREAD: usize = 64;
/// This bounds a thread's loop.
const MOST_TERMS_PER_THREAD: usize = 512;
/// The parts that a few long reductions are each cut into, if their terms allow.
const WANTED_PARTS: usize = 512;

/// How the terms of each result are shared out.
#[derive(Clone, Copy)]
struct Division {
    outputs: usize,
    terms: usize,
    /// The threads of a workgroup that share a result: a power of two.
    lanes: usize,
    lanes_are_neighbours: bool,
    terms_per_part: usize,
}

impl Division {
    /// In one part. Neighbouring threads read neighbouring elements, whichever axis that is along.
    fn whole(outputs: usize, terms: usize, terms_are_neighbours: bool) -> Self {
        let enough_for_terms = (terms / 4).clamp(1, WORKGROUP_SIZE).next_power_of_two();
        let lanes = match outputs {
            _ if terms_are_neighbours => enough_for_terms,
            ENOUGH_THREADS.. => 1,
            _ => enough_for_terms.min(WORKGROUP_SIZE / outputs.min(32).next_power_of_two()),
        };
        Self { outputs, terms, lanes, lanes_are_neighbours: terms_are_neighbours, terms_per_part: terms.max(1) }
    }

    /// In parts that bound each thread's loop, and are short where more threads are wanted.
    fn in_parts(self) -> Self {
        let terms_per_lane = self.terms.div_ceil(self.lanes);
        let terms_per_thread = if self.outputs.saturating_mul(self.lanes) >= ENOUGH_THREADS {
            MOST_TERMS_PER_THREAD
        } else if terms_per_lane <= FEW_TERMS_PER_THREAD {
            FEW_TERMS_PER_THREAD
        } else {
            terms_per_lane.div_ceil(WANTED_PARTS).next_multiple_of(4).min(MOST_TERMS_PER_THREAD)
        };
        Self { terms_per_part: self.lanes * terms_per_thread, ..self }
    }

    fn parts(&self) -> usize {
        self.terms.div_ceil(self.terms_per_part).max(1)
    }
}

struct Writer<'a> {
    gpu: &'a Gpu,
    reductions: &'a ReduceProgram<'a>,
    then: &'a Program,
    outputs: &'a [RawCell<'a>],
    accumulations: Vec<Accumulation>,
    /// The arrays with the results' shape are the inputs of `then`, followed by the outputs.
    loops: ReduceLoops,
}

/// Plans the reductions, and the storing in `outputs` of what `then` makes of their results.
pub(super) fn plan(
    gpu: &Gpu,
    listing: &Listing,
    reductions: &ReduceProgram,
    then: &Program,
    outputs: &[RawCell],
) -> Result<Plan> {
    let mut accumulations = Vec::new();
    for (number, &reducer) in reductions.reducers.iter().enumerate() {
        accumulations.push(accumulation(reducer, reductions.terms.result_dtype(number))?);
    }
    let loops = reductions.loops(then.operands(outputs));
    let term_count = loop_count(&loops.over_terms);
    let division = Division::whole(outputs[0].layout().len(), term_count, reductions.reduces_fastest_axis()).in_parts();
    let writer = Writer { gpu, reductions, then, outputs, accumulations, loops };
    let work_per_term = work_per_element(&reductions.terms, &reductions.stores);

    let mut first = StageWriter::new(listing);
    writer.terms_from_program(&mut first)?;
    if division.parts() == 1 && binding_count(gpu, listing.arrays.iter().copied()) <= gpu.limits().bindings.into() {
        writer.deliver_to_program(&mut first)?;
        return Ok(Plan { stages: vec![writer.finish(first, division, work_per_term)?], partial_bytes: None });
    }
    writer.deliver_to_partials(&mut first)?;
    let first = writer.finish(first, division, work_per_term)?;

    let sum_bytes: u64 = writer.accumulations.iter().map(|accumulation| accumulation.sum_bytes).sum();
    let partial_bytes = (division.outputs as u64 * division.parts() as u64).saturating_mul(sum_bytes);
    check_element_count(partial_bytes / size_of::<u32>() as u64)?;
    let mut second = StageWriter::new(listing);
    writer.terms_from_partials(&mut second)?;
    writer.deliver_to_program(&mut second)?;
    let over_parts = Division::whole(division.outputs, division.parts(), true);
    let second = writer.finish(second, over_parts, sum_bytes * WORK_PER_BYTE)?;
    Ok(Plan { stages: vec![first, second], partial_bytes: Some(partial_bytes) })
}

impl Writer<'_> {
    fn terms_from_program(&self, stage: &mut StageWriter) -> Result<()> {
        let ReduceProgram { terms, stores, reducers, .. } = self.reductions;
        let operands = self.loops.index_operand + 1;
        let over_results = stage.parameters.loops(&self.loops.over_results, operands);
        let over_terms = stage.parameters.loops(&self.loops.over_terms, operands);

        emit!(stage.code, "fn term(output: u32, index: u32) -> Sum {{");
        let by_result = over_results.emit_offsets(&mut stage.code, "output");
        let by_term = over_terms.emit_offsets(&mut stage.code, "index");
        let offsets: Vec<String> = by_result.iter().zip(&by_term).map(|(a, b)| format!("{a} + {b}")).collect();
        let values = stage.steps(terms, &offsets)?;
        for (number, store) in stores.iter().enumerate() {
            let (name, start) = stage.bind(store, Access::Write)?;
            let offset = &offsets[terms.inputs.len() + number];
            emit!(stage.code, "store_{name}({start} + {offset}, {});", values[reducers.len() + number]);
        }
        emit!(stage.code, "let position = {};\nvar sum: Sum;", offsets[self.loops.index_operand]);
        for (number, accumulation) in self.accumulations.iter().enumerate() {
            emit!(stage.code, "{{ let value = {}; sum.of{number} = {}; }}", values[number], accumulation.lift);
        }
        emit!(stage.code, "return sum;\n}}");
        Ok(())
    }

    fn deliver_to_program(&self, stage: &mut StageWriter) -> Result<()> {
        let first_operand = self.loops.index_operand + 1;
        let mut over_results = self.loops.over_results.clone();
        for each in &mut over_results {
            each.strides.drain(..first_operand);
        }
        let over_results = stage.parameters.loops(&over_results, self.then.inputs.len() + self.outputs.len());
        let count = stage.parameters.word(loop_count(&self.loops.over_terms) as u32);

        emit!(stage.code, "fn deliver(output: u32, part: u32, totals: Sum) {{\nlet count = {count};");
        for (number, accumulation) in self.accumulations.iter().enumerate() {
            let finish = accumulation.finish.replace("sum", &format!("totals.of{number}"));
            emit!(stage.code, "let reduced{number} = {finish};");
        }
        let offsets = over_results.emit_offsets(&mut stage.code, "output");
        let values = stage.steps(self.then, &offsets)?;
        for (number, output) in self.outputs.iter().enumerate() {
            let (name, start) = stage.bind(output, Access::Write)?;
            emit!(
                stage.code,
                "store_{name}({start} + {}, {});",
                offsets[self.then.inputs.len() + number],
                values[number]
            );
        }
        emit!(stage.code, "}}");
        Ok(())
    }

    /// Each word of `Sum` as a member's path and its type. The partial results have a plane for each.
    fn words_of_sum(&self) -> Vec<(String, &'static str)> {
        let mut words = Vec::new();
        for (number, accumulation) in self.accumulations.iter().enumerate() {
            let scalar = ["f32", "i32"].into_iter().find(|name| accumulation.sum_type.contains(name)).unwrap_or("u32");
            match accumulation.sum_bytes / 4 {
                1 => words.push((format!("of{number}"), scalar)),
                count => words.extend((0..count).map(|part| (format!("of{number}[{part}]"), scalar))),
            }
        }
        words
    }

    fn deliver_to_partials(&self, stage: &mut StageWriter) -> Result<()> {
        stage.bind_partials(Access::Write)?;
        emit!(stage.code, "fn deliver(output: u32, part: u32, sum: Sum) {{");
        for (plane, (member, _)) in self.words_of_sum().into_iter().enumerate() {
            let place = format!("({plane}u * params.outputs + output) * params.parts + part");
            emit!(stage.code, "store_partials({place}, bitcast<u32>(sum.{member}));");
        }
        emit!(stage.code, "}}");
        Ok(())
    }

    fn terms_from_partials(&self, stage: &mut StageWriter) -> Result<()> {
        stage.bind_partials(Access::Read)?;
        emit!(stage.code, "fn term(output: u32, index: u32) -> Sum {{\nvar sum: Sum;");
        for (plane, (member, scalar)) in self.words_of_sum().into_iter().enumerate() {
            let place = format!("({plane}u * params.outputs + output) * params.terms + index");
            emit!(stage.code, "sum.{member} = bitcast<{scalar}>(load_partials({place}));");
        }
        emit!(stage.code, "return sum;\n}}");
        Ok(())
    }

    /// Defines `Sum`, with a member for each reduction, and `merge`.
    fn emit_sum(&self, code: &mut String) {
        // The largest members come first, so that none needs padding.
        let mut members: Vec<_> = self.accumulations.iter().enumerate().collect();
        members.sort_by_key(|(_, accumulation)| std::cmp::Reverse(accumulation.sum_bytes));
        emit!(code, "struct Sum {{");
        for (number, accumulation) in &members {
            emit!(code, "of{number}: {},", accumulation.sum_type);
        }
        emit!(code, "}}\nfn merge(left: Sum, right: Sum) -> Sum {{\nvar sum: Sum;");
        for (number, Accumulation { merge, .. }) in &members {
            emit!(code, "{{ let a = left.of{number}; let b = right.of{number}; sum.of{number} = {merge}; }}");
        }
        emit!(code, "return sum;\n}}");
    }

    fn finish(&self, mut stage: StageWriter, division: Division, work_per_term: u64) -> Result<Stage> {
        let Division { outputs, terms, lanes, lanes_are_neighbours, terms_per_part } = division;
        self.emit_sum(&mut stage.code);
        emit!(stage.code, "const LANES_ARE_NEIGHBOURS = {lanes_are_neighbours};");
        stage.parameters.count("outputs", outputs)?;
        stage.parameters.count("terms", terms)?;
        stage.parameters.count("parts", division.parts())?;
        stage.parameters.count("terms_per_part", terms_per_part)?;
        stage.parameters.named("lane_bits", lanes.ilog2());

        let groups = outputs.div_ceil(WORKGROUP_SIZE / lanes) * division.parts();
        let extent = Extent::new(groups, outputs.saturating_mul(terms), work_per_term);
        Ok(stage.finish(self.gpu, "reduce", include_str!("../../../../shaders/reduce.wgsl"), WORKGROUP_SIZE, extent))
    }
}
