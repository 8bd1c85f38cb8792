//! Expressions on a GPU: one generated kernel for each arrangement of steps and strides.

mod kernel_builder;
mod operations;
mod reduce;

pub(super) use reduce::reduce;

use self::kernel_builder::KernelBuilder;
use super::program::Program;
use crate::array::RawArray;
use crate::device::Gpu;
use crate::ops::wgsl::{emit, emit_offsets};
use crate::{Device, Result};

const WORKGROUP_SIZE: usize = 256;
/// As `map.wgsl` has it.
const ELEMENTS_PER_THREAD: usize = 4;

pub(super) fn map(device: &Device, gpu: &Gpu, program: &Program, output: &RawArray) -> Result<()> {
    let mut kernel = KernelBuilder::new(device, gpu);
    let loops = program.loops(&output.layout);
    let (operands, element) = (program.inputs.len() + 1, output.dtype().wgsl()?);
    kernel.count("outputs", output.layout.len())?;

    emit!(kernel.code, "fn value_at(index: u32) -> {element} {{");
    let offsets = emit_offsets(&mut kernel.code, &loops, operands, "index");
    let value = kernel.program(program, &offsets)?;
    emit!(kernel.code, "return {value};\n}}\nfn store_at(index: u32, value: {element}) {{");
    let offsets = emit_offsets(&mut kernel.code, &loops, operands, "index");
    kernel.store(output, &offsets[operands - 1], "value")?;
    emit!(kernel.code, "}}");

    let groups = output.layout.len().div_ceil(WORKGROUP_SIZE * ELEMENTS_PER_THREAD);
    let (command, _buffers) = kernel.finish("map", include_str!("../../../../shaders/map.wgsl"), groups)?;
    gpu.enqueue([command])?;
    output.mirror.buffer_written();
    Ok(())
}
