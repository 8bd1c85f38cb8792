//! Expressions on a GPU: one generated kernel for each arrangement of steps and strides.

mod operations;
mod reduce;
mod steps;

pub(super) use reduce::reduce;

use self::steps::emit_steps;
use super::program::Program;
use crate::array::RawArray;
use crate::device::Gpu;
use crate::ops::kernel_builder::KernelBuilder;
use crate::ops::wgsl::{emit, emit_offsets};
use crate::{Device, Result};

const LIBRARY: &str = include_str!("../../../../shaders/expression.wgsl");
/// As `map.wgsl` has it.
const ELEMENTS_PER_THREAD: usize = 4;

pub(super) fn map(device: &Device, gpu: &Gpu, program: &Program, output: &RawArray) -> Result<()> {
    let mut kernel = KernelBuilder::new(device, gpu);
    let loops = program.loops(&output.layout);
    let (operands, element) = (program.inputs.len() + 1, output.dtype().wgsl()?);
    kernel.count("outputs", output.layout.len())?;

    emit!(kernel.code, "fn value_at(index: u32) -> {element} {{");
    let offsets = emit_offsets(&mut kernel.code, &loops, operands, "index");
    let value = emit_steps(&mut kernel, program, &offsets)?;
    emit!(kernel.code, "return {value};\n}}\nfn store_at(index: u32, value: {element}) {{");
    let offsets = emit_offsets(&mut kernel.code, &loops, operands, "index");
    kernel.output(output)?;
    emit!(kernel.code, "store_output(params.output_start + {}, value);\n}}", offsets[operands - 1]);

    kernel.threads = gpu.limits().tuning.expression_threads;
    let groups = output.layout.len().div_ceil(kernel.threads * ELEMENTS_PER_THREAD);
    kernel.finish("map", &[LIBRARY, include_str!("../../../../shaders/map.wgsl")], groups)?.write(output)
}
