//! A program's steps as WGSL.

use super::operations;
use crate::ops::expr::program::{Program, Source};
use crate::ops::kernel_builder::KernelBuilder;
use crate::ops::wgsl::emit;
use crate::{DType, Result};

/// Writes the steps of `program`, whose inputs are at `offsets`, and returns the name of its result.
pub(super) fn emit_steps(kernel: &mut KernelBuilder, program: &Program, offsets: &[String]) -> Result<String> {
    // A type that WGSL lacks is refused before anything is uploaded.
    program.steps.iter().try_for_each(|step| step.dtype.wgsl().map(drop))?;
    for (index, step) in program.steps.iter().enumerate() {
        let element = step.dtype.wgsl()?;
        let value = match &step.source {
            Source::Input(input) => {
                let name = kernel.new_name();
                kernel.input(&name, &program.inputs[*input])?;
                format!("load_{name}(params.{name}_start + {})", offsets[*input])
            }
            Source::Constant(constant) => match program.constants[*constant].0.get::<[u32; 2]>() {
                [re, im] if step.dtype == DType::C32 => {
                    format!("bitcast<{element}>(vec2({}, {}))", kernel.word(re), kernel.word(im))
                }
                [bits, _] => format!("bitcast<{element}>({})", kernel.word(bits)),
            },
            Source::Apply(op, operands) => {
                let names: Vec<String> = operands.iter().map(|operand| format!("v{operand}")).collect();
                operations::apply(*op, program.steps[operands[0]].dtype, step.dtype, &names)
            }
            Source::Reduced => "reduced".to_owned(),
        };
        emit!(kernel.code, "let v{index}: {element} = {value};");
    }
    Ok(format!("v{}", program.steps.len() - 1))
}
