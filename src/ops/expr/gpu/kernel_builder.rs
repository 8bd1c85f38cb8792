//! Collects the code, operands and parameters of an expression's kernel.
//!
//! Scalars, offsets and counts are parameters, so changing them compiles nothing.

use std::sync::Arc;

use super::{WORKGROUP_SIZE, operations};
use crate::array::{Coverage, RawArray};
use crate::device::{Binding, Command, Gpu, GpuBuffer, Kernel, MOST_ELEMENTS};
use crate::error::check_limit;
use crate::ops::expr::program::{Program, Source};
use crate::ops::wgsl::{COMPLEX, FUNCTIONS, emit};
use crate::{DType, Device, Result};

pub(super) struct KernelBuilder<'a> {
    device: &'a Device,
    gpu: &'a Gpu,
    pub code: String,
    fields: String,
    parameters: Vec<u32>,
    bindings: Vec<Binding>,
    buffers: Vec<Arc<GpuBuffer>>,
}

impl<'a> KernelBuilder<'a> {
    pub fn new(device: &'a Device, gpu: &'a Gpu) -> Self {
        let (parameters, bindings, buffers) = Default::default();
        Self { device, gpu, code: String::new(), fields: String::new(), parameters, bindings, buffers }
    }

    /// Adds the parameter `params.{name}`.
    pub fn count(&mut self, name: &str, value: usize) -> Result<()> {
        check_limit("the element count of an operation on a GPU", value as u64, MOST_ELEMENTS)?;
        self.field(name, value as u32);
        Ok(())
    }

    fn field(&mut self, name: &str, value: u32) {
        emit!(self.fields, "{name}: u32,");
        self.parameters.push(value);
    }

    /// An expression for `bits`, passed as a parameter.
    pub fn word(&mut self, bits: u32) -> String {
        let name = format!("word{}", self.parameters.len());
        self.field(&name, bits);
        format!("params.{name}")
    }

    pub fn bind(&mut self, binding: Binding, buffer: Arc<GpuBuffer>) {
        self.bindings.push(binding);
        self.buffers.push(buffer);
    }

    /// Writes the steps of `program`, whose inputs are at `offsets`, and returns the name of its result.
    pub fn program(&mut self, program: &Program, offsets: &[String]) -> Result<String> {
        // A type that WGSL lacks is refused before anything is uploaded.
        program.steps.iter().try_for_each(|step| step.dtype.wgsl().map(drop))?;
        for (index, step) in program.steps.iter().enumerate() {
            let element = step.dtype.wgsl()?;
            let value = match &step.source {
                Source::Input(input) => {
                    let (array, name) = (&program.inputs[*input], format!("input{}", self.bindings.len()));
                    self.bind(array.dtype().binding(&name, false)?, array.mirror.buffer(self.device, Coverage::Keep)?);
                    format!("load_{name}({} + {})", self.word(array.layout.offset() as u32), offsets[*input])
                }
                Source::Constant(constant) => match program.constants[*constant].0.get::<[u32; 2]>() {
                    [re, im] if step.dtype == DType::C32 => {
                        format!("bitcast<{element}>(vec2({}, {}))", self.word(re), self.word(im))
                    }
                    [bits, _] => format!("bitcast<{element}>({})", self.word(bits)),
                },
                Source::Apply(op, operands) => {
                    let names: Vec<String> = operands.iter().map(|operand| format!("v{operand}")).collect();
                    operations::apply(*op, program.steps[operands[0]].dtype, step.dtype, &names)
                }
                Source::Reduced => "reduced".to_owned(),
            };
            emit!(self.code, "let v{index}: {element} = {value};");
        }
        Ok(format!("v{}", program.steps.len() - 1))
    }

    /// Call it after the inputs are bound, so that an output which is also an input has been brought up to date.
    pub fn store(&mut self, output: &RawArray, offset: &str, value: &str) -> Result<()> {
        self.bind(output.dtype().binding("output", true)?, output.mirror.buffer(self.device, output.overwrite())?);
        let start = self.word(output.layout.offset() as u32);
        emit!(self.code, "store_output({start} + {offset}, {value});");
        Ok(())
    }

    /// The launch, and the buffers to hold until it is queued.
    pub fn finish(
        self,
        label: &'static str,
        frame: &'static str,
        groups: usize,
    ) -> Result<(Command, Vec<Arc<GpuBuffer>>)> {
        let Self { gpu, code, fields, parameters, bindings, buffers, .. } = self;
        let kernel = gpu.plans().get_or_build((label, bindings, fields, code), |(_, bindings, fields, code)| {
            let library = include_str!("../../../../shaders/expression.wgsl");
            let body = format!("{COMPLEX}{FUNCTIONS}{library}struct Params {{\n{fields}}}\n{code}{frame}");
            Ok(Kernel::new(label, bindings.clone(), WORKGROUP_SIZE as u32, body))
        })?;
        let operands: Vec<&GpuBuffer> = buffers.iter().map(|buffer| &**buffer).collect();
        Ok((kernel.prepare(gpu, &operands, &parameters, groups as u64)?, buffers))
    }
}
