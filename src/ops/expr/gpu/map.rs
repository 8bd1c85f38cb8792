//! Expressions without a reduction on a GPU: one dispatch, for any number of outputs.

use super::plan::Plan;
use super::stage::{BoundArray, StageWriter, work_per_element};
use crate::Result;
use crate::array::RawCell;
use crate::device::{Access, Extent, Gpu};
use crate::ops::expr::listing::Listing;
use crate::ops::expr::program::Program;
use crate::ops::wgsl::emit;

/// The elements that each thread of `shaders/map.wgsl` computes.
const ELEMENTS_PER_THREAD: usize = 4;

/// Writes the kernel that stores the results of `program` in `outputs`.
///
/// It defines `evaluate`, which computes each output's value and place at one index, and `store`. `shaders/map.wgsl` calls both.
pub(super) fn plan(gpu: &Gpu, listing: &Listing, program: &Program, outputs: &[RawCell]) -> Result<Plan> {
    let mut stage = StageWriter::new(listing);
    let count = outputs[0].layout().len();
    stage.parameters.count("count", count)?;
    let loops = stage.parameters.loops(&program.loops(outputs), program.inputs.len() + outputs.len());

    emit!(stage.code, "fn evaluate(index: u32) -> Results {{");
    let offsets = loops.emit_offsets(&mut stage.code, "index");
    let values = stage.emit_steps(program, &offsets)?;

    let mut fields = String::new();
    let mut results = Vec::new();
    let mut stores = String::new();
    for (number, output) in outputs.iter().enumerate() {
        let BoundArray { name, start } = stage.bind(output, Access::Write)?;
        let offset = &offsets[program.inputs.len() + number];
        emit!(fields, "value{number}: {},\nplace{number}: u32,", output.dtype().wgsl()?);
        results.push(format!("{}, {start} + {offset}", values[number]));
        emit!(stores, "store_{name}(results.place{number}, results.value{number});");
    }
    emit!(stage.code, "return Results({});\n}}", results.join(", "));
    emit!(stage.code, "struct Results {{\n{fields}}}\nfn store(results: Results) {{\n{stores}}}");

    let threads = gpu.limits().tuning.expression_threads;
    let extent = Extent::new(count.div_ceil(threads * ELEMENTS_PER_THREAD), count, work_per_element(program, outputs));
    let stage = stage.finish(gpu, "map", include_str!("../../../../shaders/map.wgsl"), threads, extent);
    Ok(Plan { stages: vec![stage], partial_bytes: None })
}
