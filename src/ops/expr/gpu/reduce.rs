//! Reductions on a GPU: one dispatch, or two when few results have many terms.

use std::sync::Arc;

use super::LIBRARY;
use super::operations::{Accumulation, accumulation};
use super::steps::emit_steps;
use crate::array::RawArray;
use crate::device::{Access, Binding, Gpu};
use crate::layout::{Loop, loop_count};
use crate::ops::expr::program::{Program, ReduceProgram};
use crate::ops::kernel_builder::{KernelBuilder, Prepared, WORKGROUP_SIZE};
use crate::ops::wgsl::{emit, emit_offsets};
use crate::{Device, Result};

/// The threads that keep a large GPU busy.
const ENOUGH_THREADS: usize = 1 << 16;

/// How the terms of each result are shared out.
#[derive(Clone, Copy)]
struct Division {
    outputs: usize,
    terms: usize,
    /// The threads of a workgroup that share a result.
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
        let terms_per_thread = if self.outputs.saturating_mul(self.lanes) < ENOUGH_THREADS { 64 } else { 512 };
        Self { terms_per_part: self.lanes * terms_per_thread, ..self }
    }

    fn parts(&self) -> usize {
        self.terms.div_ceil(self.terms_per_part).max(1)
    }
}

struct Reduction<'a> {
    reduction: &'a ReduceProgram,
    accumulation: Accumulation,
    /// With the strides of the terms' inputs, the inputs of the program that follows, and the output.
    result_loops: Vec<Loop>,
    term_loops: Vec<Loop>,
    operands: usize,
}

/// Stores `then` of the reduction's result in `output`.
pub(in crate::ops::expr) fn reduce(
    device: &Device,
    gpu: &Gpu,
    reduction: &ReduceProgram,
    then: &Program,
    output: &RawArray,
) -> Result<()> {
    let plan = Reduction {
        reduction,
        accumulation: accumulation(reduction.reducer, reduction.terms.dtype())?,
        result_loops: reduction.result_loops(then.inputs.iter().chain([output]).map(|array| &array.layout)),
        term_loops: reduction.term_loops(),
        operands: reduction.terms.inputs.len() + then.inputs.len() + 1,
    };
    let (outputs, terms) = (output.layout.len(), loop_count(&plan.term_loops));
    let mut division = Division::whole(outputs, terms, reduction.reduces_fastest_axis()).in_parts();
    let mut kernel = KernelBuilder::new(device, gpu);
    plan.terms_from_program(&mut kernel)?;

    let mut first_stage = None;
    if let parts @ 2.. = division.parts() {
        let Accumulation { sum_type: element, sum_bytes: element_bytes, .. } = plan.accumulation;
        let partials = Arc::new(gpu.allocate((outputs * parts) as u64 * element_bytes)?);
        let binding = |access| Binding { name: "partials".into(), element, element_bytes, access };
        kernel.bind(binding(Access::Write), partials.clone());
        emit!(
            kernel.code,
            "fn deliver(output: u32, part: u32, sum: Sum) {{ store_partials(output * params.parts + part, sum); }}"
        );
        first_stage = Some(plan.finish(kernel, division)?);

        kernel = KernelBuilder::new(device, gpu);
        kernel.bind(binding(Access::Read), partials);
        emit!(
            kernel.code,
            "fn term(output: u32, index: u32) -> Sum {{ return load_partials(output * params.terms + index); }}"
        );
        division = Division::whole(outputs, parts, true);
    }
    plan.deliver_to_program(&mut kernel, then, output)?;
    plan.finish(kernel, division)?.after(first_stage).write(output)
}

impl Reduction<'_> {
    fn terms_from_program(&self, kernel: &mut KernelBuilder) -> Result<()> {
        let program = &self.reduction.terms;
        let inputs = program.inputs.len();
        emit!(kernel.code, "fn term(output: u32, index: u32) -> Sum {{");
        let by_result = emit_offsets(&mut kernel.code, &self.result_loops, inputs, "output");
        let by_term = emit_offsets(&mut kernel.code, &self.term_loops, inputs + 1, "index");
        let offsets: Vec<String> = by_result.iter().zip(&by_term).map(|(a, b)| format!("{a} + {b}")).collect();
        let value = emit_steps(kernel, program, &offsets)?;
        emit!(
            kernel.code,
            "let value = {value};\nlet position = {};\nreturn {};\n}}",
            by_term[inputs],
            self.accumulation.lift
        );
        Ok(())
    }

    fn deliver_to_program(&self, kernel: &mut KernelBuilder, then: &Program, output: &RawArray) -> Result<()> {
        let count = kernel.word(loop_count(&self.term_loops) as u32);
        emit!(kernel.code, "fn deliver(output: u32, part: u32, sum: Sum) {{");
        emit!(kernel.code, "let count = {count};\nlet reduced = {};", self.accumulation.finish);
        let offsets = emit_offsets(&mut kernel.code, &self.result_loops, self.operands, "output");
        let value = emit_steps(kernel, then, &offsets[self.reduction.terms.inputs.len()..])?;
        kernel.output(output)?;
        emit!(kernel.code, "store_output(params.output_start + {}, {value});\n}}", offsets[self.operands - 1]);
        Ok(())
    }

    fn finish<'a>(&self, mut kernel: KernelBuilder<'a>, division: Division) -> Result<Prepared<'a>> {
        let Division { outputs, terms, lanes, lanes_are_neighbours, terms_per_part } = division;
        let Accumulation { sum_type, merge, .. } = self.accumulation;
        emit!(kernel.code, "alias Sum = {sum_type};\nfn merge(a: Sum, b: Sum) -> Sum {{ return {merge}; }}");
        emit!(kernel.code, "const LANES = {lanes}u;\nconst LANES_ARE_NEIGHBOURS = {lanes_are_neighbours};");
        let parts = division.parts();
        for (name, count) in
            [("outputs", outputs), ("terms", terms), ("parts", parts), ("terms_per_part", terms_per_part)]
        {
            kernel.count(name, count)?;
        }
        let groups = outputs.div_ceil(WORKGROUP_SIZE / lanes) * parts;
        kernel.finish("reduce", &[LIBRARY, include_str!("../../../../shaders/reduce.wgsl")], groups)
    }
}
