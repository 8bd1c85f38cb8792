//! Reductions on a GPU: one dispatch, or two when few results have many terms.
//!
//! Each kernel is `shaders/reduce.wgsl` with two functions that are written here: `term`, which gives one term, and `deliver`, which
//! takes a finished sum. With two kernels, the first delivers *partial results* to a buffer, and those are the terms of the second.

use std::cmp::Reverse;

use super::accumulation::Accumulation;
use super::bindings::binding_count;
use super::division::{Division, Neighbours};
use super::plan::Plan;
use super::stage::{BoundArray, Stage, StageWriter, work_per_element};
use crate::Result;
use crate::array::RawCell;
use crate::device::{Access, Extent, Gpu, WORK_PER_BYTE, check_element_count};
use crate::layout::loop_count;
use crate::ops::expr::listing::Listing;
use crate::ops::expr::program::Program;
use crate::ops::expr::reduce_program::{ReduceLoops, ReduceProgram};
use crate::ops::kernel_builder::WORKGROUP_SIZE;
use crate::ops::wgsl::emit;

const WORD_BYTES: u64 = size_of::<u32>() as u64;

/// Writes the kernels of one pass with reductions.
struct ReduceWriter<'a> {
    gpu: &'a Gpu,
    reductions: &'a ReduceProgram<'a>,
    /// The program that the reductions' results go through.
    epilogue: &'a Program,
    outputs: &'a [RawCell<'a>],
    /// The WGSL for each reduction.
    accumulations: Vec<Accumulation>,
    /// The loops, whose last operands are the inputs of the epilogue and then the outputs.
    loops: ReduceLoops,
}

/// One 32-bit word of the WGSL struct `Sum`.
struct WordOfSum {
    /// What follows `sum.` to reach it.
    member: String,
    wgsl_type: &'static str,
}

/// Plans the reductions, and the storing in `outputs` of what `epilogue` makes of their results.
pub(super) fn plan(
    gpu: &Gpu,
    listing: &Listing,
    reductions: &ReduceProgram,
    epilogue: &Program,
    outputs: &[RawCell],
) -> Result<Plan> {
    let mut accumulations = Vec::new();
    for (number, &reducer) in reductions.reducers.iter().enumerate() {
        accumulations.push(Accumulation::new(reducer, reductions.terms.result_dtype(number))?);
    }
    let loops = reductions.loops(epilogue.operands(outputs));
    let neighbours = if reductions.reduces_fastest_axis() { Neighbours::Terms } else { Neighbours::Results };
    let division = Division::whole(outputs[0].layout().len(), loop_count(&loops.over_terms), neighbours).in_parts();
    let writer = ReduceWriter { gpu, reductions, epilogue, outputs, accumulations, loops };

    let can_bind_all = binding_count(gpu, listing.arrays.iter().copied()) <= gpu.limits().bindings.into();
    if division.parts() == 1 && can_bind_all {
        writer.in_one_stage(listing, division)
    } else {
        writer.in_two_stages(listing, division)
    }
}

impl ReduceWriter<'_> {
    fn in_one_stage(&self, listing: &Listing, division: Division) -> Result<Plan> {
        let mut stage = StageWriter::new(listing);
        self.terms_from_program(&mut stage)?;
        self.deliver_to_epilogue(&mut stage)?;
        let stage = self.finish(stage, division, self.work_per_term())?;
        Ok(Plan { stages: vec![stage], partial_bytes: None })
    }

    fn in_two_stages(&self, listing: &Listing, division: Division) -> Result<Plan> {
        let mut first = StageWriter::new(listing);
        self.terms_from_program(&mut first)?;
        self.deliver_to_partials(&mut first)?;
        let first = self.finish(first, division, self.work_per_term())?;

        let sum_bytes: u64 = self.accumulations.iter().map(|accumulation| accumulation.sum_bytes).sum();
        let partial_bytes = (division.results as u64 * division.parts() as u64).saturating_mul(sum_bytes);
        check_element_count(partial_bytes / WORD_BYTES)?;

        let mut second = StageWriter::new(listing);
        self.terms_from_partials(&mut second)?;
        self.deliver_to_epilogue(&mut second)?;
        let over_parts = Division::whole(division.results, division.parts(), Neighbours::Terms);
        let second = self.finish(second, over_parts, sum_bytes * WORK_PER_BYTE)?;
        Ok(Plan { stages: vec![first, second], partial_bytes: Some(partial_bytes) })
    }

    fn work_per_term(&self) -> u64 {
        work_per_element(&self.reductions.terms, &self.reductions.stores)
    }

    /// Writes a `term` that runs the terms' program, and writes the stores on the way.
    fn terms_from_program(&self, stage: &mut StageWriter) -> Result<()> {
        let ReduceProgram { terms, stores, reducers, .. } = self.reductions;
        let operands = self.loops.index_operand + 1;
        let over_results = stage.parameters.loops(&self.loops.over_results, operands);
        let over_terms = stage.parameters.loops(&self.loops.over_terms, operands);

        emit!(stage.code, "fn term(output: u32, index: u32) -> Sum {{");
        let by_result = over_results.emit_offsets(&mut stage.code, "output");
        let by_term = over_terms.emit_offsets(&mut stage.code, "index");
        let offsets: Vec<String> = by_result.iter().zip(&by_term).map(|(a, b)| format!("{a} + {b}")).collect();
        let values = stage.emit_steps(terms, &offsets)?;

        for (number, store) in stores.iter().enumerate() {
            let BoundArray { name, start } = stage.bind(store, Access::Write)?;
            let offset = &offsets[terms.inputs.len() + number];
            emit!(stage.code, "store_{name}({start} + {offset}, {});", values[reducers.len() + number]);
        }

        emit!(stage.code, "let position = {};\nvar sum: Sum;", offsets[self.loops.index_operand]);
        for (number, accumulation) in self.accumulations.iter().enumerate() {
            emit!(stage.code, "{{ let value = {}; sum.of{number} = {}; }}", values[number], accumulation.of_term);
        }
        emit!(stage.code, "return sum;\n}}");
        Ok(())
    }

    /// Writes a `deliver` that finishes the sums, runs the epilogue on them, and stores the outputs.
    fn deliver_to_epilogue(&self, stage: &mut StageWriter) -> Result<()> {
        // Only the operands with the results' shape are needed here.
        let first_operand = self.loops.index_operand + 1;
        let mut over_results = self.loops.over_results.clone();
        for each in &mut over_results {
            each.strides.drain(..first_operand);
        }
        let input_count = self.epilogue.inputs.len();
        let over_results = stage.parameters.loops(&over_results, input_count + self.outputs.len());
        let count = stage.parameters.word(loop_count(&self.loops.over_terms) as u32);

        emit!(stage.code, "fn deliver(output: u32, part: u32, totals: Sum) {{\nlet count = {count};");
        for (number, accumulation) in self.accumulations.iter().enumerate() {
            let finish = accumulation.finish.replace("sum", &format!("totals.of{number}"));
            emit!(stage.code, "let reduced{number} = {finish};");
        }

        let offsets = over_results.emit_offsets(&mut stage.code, "output");
        let values = stage.emit_steps(self.epilogue, &offsets)?;
        for (number, output) in self.outputs.iter().enumerate() {
            let BoundArray { name, start } = stage.bind(output, Access::Write)?;
            let offset = &offsets[input_count + number];
            emit!(stage.code, "store_{name}({start} + {offset}, {});", values[number]);
        }
        emit!(stage.code, "}}");
        Ok(())
    }

    /// The words of `Sum`. The partial results have a *plane* for each, which holds that word for every part of every result.
    fn words_of_sum(&self) -> Vec<WordOfSum> {
        let mut words = Vec::new();
        for (number, accumulation) in self.accumulations.iter().enumerate() {
            let count = accumulation.sum_bytes / WORD_BYTES;
            for component in 0..count {
                let member = if count == 1 { format!("of{number}") } else { format!("of{number}[{component}]") };
                words.push(WordOfSum { member, wgsl_type: accumulation.word_type() });
            }
        }
        words
    }

    /// Writes a `deliver` that stores the sum of one part among the partial results.
    fn deliver_to_partials(&self, stage: &mut StageWriter) -> Result<()> {
        stage.bind_partials(Access::Write)?;
        emit!(stage.code, "fn deliver(output: u32, part: u32, sum: Sum) {{");
        for (plane, word) in self.words_of_sum().iter().enumerate() {
            let place = format!("({plane}u * params.outputs + output) * params.parts + part");
            emit!(stage.code, "store_partials({place}, bitcast<u32>(sum.{}));", word.member);
        }
        emit!(stage.code, "}}");
        Ok(())
    }

    /// Writes a `term` that loads the sum of one part from the partial results.
    fn terms_from_partials(&self, stage: &mut StageWriter) -> Result<()> {
        stage.bind_partials(Access::Read)?;
        emit!(stage.code, "fn term(output: u32, index: u32) -> Sum {{\nvar sum: Sum;");
        for (plane, WordOfSum { member, wgsl_type }) in self.words_of_sum().iter().enumerate() {
            let place = format!("({plane}u * params.outputs + output) * params.terms + index");
            emit!(stage.code, "sum.{member} = bitcast<{wgsl_type}>(load_partials({place}));");
        }
        emit!(stage.code, "return sum;\n}}");
        Ok(())
    }

    /// Defines `Sum`, with a member for each reduction, and `merge`.
    fn emit_sum(&self, code: &mut String) {
        // The largest members come first, so that none needs padding.
        let mut members: Vec<_> = self.accumulations.iter().enumerate().collect();
        members.sort_by_key(|(_, accumulation)| Reverse(accumulation.sum_bytes));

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

    /// Completes a `stage` that has its `term` and `deliver`, with all else that `shaders/reduce.wgsl` needs.
    fn finish(&self, mut stage: StageWriter, division: Division, work_per_term: u64) -> Result<Stage> {
        self.emit_sum(&mut stage.code);
        emit!(stage.code, "const LANES_ARE_NEIGHBOURS = {};", division.neighbours == Neighbours::Terms);
        stage.parameters.count("outputs", division.results)?;
        stage.parameters.count("terms", division.terms)?;
        stage.parameters.count("parts", division.parts())?;
        stage.parameters.count("terms_per_part", division.terms_per_part)?;
        stage.parameters.named("lane_bits", division.lanes.ilog2());

        let extent = Extent::new(division.workgroups(), division.results.saturating_mul(division.terms), work_per_term);
        Ok(stage.finish(self.gpu, "reduce", include_str!("../../../../shaders/reduce.wgsl"), WORKGROUP_SIZE, extent))
    }
}
