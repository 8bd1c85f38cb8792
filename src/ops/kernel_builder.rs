//! Collects the code, operands and parameters of a generated kernel, and queues it.
//!
//! Scalars, offsets and counts are parameters, so changing them compiles nothing.

use std::sync::Arc;

use super::wgsl::{COMPLEX, FUNCTIONS, emit};
use crate::array::{Coverage, RawArray};
use crate::device::{Access, Binding, Command, Gpu, GpuBuffer, Handle, Kernel, MOST_ELEMENTS};
use crate::error::check_limit;
use crate::{Device, Result};

pub(crate) const WORKGROUP_SIZE: usize = 256;

pub(crate) struct KernelBuilder<'a> {
    device: &'a Device,
    gpu: &'a Gpu,
    pub code: String,
    pub threads: usize,
    fields: String,
    parameters: Vec<u32>,
    bindings: Vec<Binding>,
    buffers: Vec<Arc<GpuBuffer>>,
    handles: Vec<Handle>,
    resources: Vec<wgpu::BindingResource<'a>>,
}

/// Launches that can no longer fail, with the buffers to hold until they are queued.
pub(crate) struct Prepared<'a> {
    gpu: &'a Gpu,
    commands: Vec<Command>,
    buffers: Vec<Arc<GpuBuffer>>,
}

impl<'a> KernelBuilder<'a> {
    pub fn new(device: &'a Device, gpu: &'a Gpu) -> Self {
        let (code, fields, parameters, bindings, buffers, handles, resources) = Default::default();
        Self { device, gpu, code, threads: WORKGROUP_SIZE, fields, parameters, bindings, buffers, handles, resources }
    }

    /// Adds the parameter `params.{name}`.
    pub fn parameter(&mut self, name: &str, value: u32) {
        emit!(self.fields, "{name}: u32,");
        self.parameters.push(value);
    }

    /// The same for a number of elements, which is checked.
    pub fn count(&mut self, name: &str, value: usize) -> Result<()> {
        check_limit("the element count of an operation on a GPU", value as u64, MOST_ELEMENTS)?;
        self.parameter(name, value as u32);
        Ok(())
    }

    /// An expression for `bits`, passed as a parameter.
    pub fn word(&mut self, bits: u32) -> String {
        let name = self.new_name();
        self.parameter(&name, bits);
        format!("params.{name}")
    }

    /// A name that is free until the next parameter is added.
    pub fn new_name(&self) -> String {
        format!("operand{}", self.parameters.len())
    }

    pub fn bind(&mut self, binding: Binding, buffer: Arc<GpuBuffer>) {
        self.bindings.push(binding);
        self.buffers.push(buffer);
    }

    pub fn handle(&mut self, handle: Handle, resource: wgpu::BindingResource<'a>) {
        self.handles.push(handle);
        self.resources.push(resource);
    }

    /// Binds `array` as `name`, with the offset of its first element as `params.{name}_start`.
    pub fn array(&mut self, name: &str, array: &RawArray, access: Access, coverage: Coverage) -> Result<()> {
        self.bind(array.dtype().binding(name, access)?, array.mirror.buffer(self.device, coverage)?);
        self.parameter(&format!("{name}_start"), array.layout.offset() as u32);
        Ok(())
    }

    pub fn input(&mut self, name: &str, array: &RawArray) -> Result<()> {
        self.array(name, array, Access::Read, Coverage::Keep)
    }

    /// Binds `output`, all of which is written. Call it after the inputs, so that one which is also the output has been
    /// brought up to date.
    pub fn output(&mut self, output: &RawArray) -> Result<()> {
        self.array("output", output, Access::Write, output.overwrite())
    }

    /// `sources`, which `label` stands for, follow the generated code.
    pub fn finish(self, label: &'static str, sources: &[&str], groups: usize) -> Result<Prepared<'a>> {
        let Self { gpu, code, threads, fields, parameters, bindings, buffers, handles, resources, .. } = self;
        let kernel = gpu.plans().get_or_build(
            (label, bindings, handles, fields, code),
            |(_, bindings, handles, fields, code)| {
                let body = format!("{COMPLEX}{FUNCTIONS}struct Params {{\n{fields}}}\n{code}{}", sources.concat());
                Ok(Kernel::new(label, bindings.clone(), handles.clone(), threads as u32, body))
            },
        )?;
        let operands: Vec<&GpuBuffer> = buffers.iter().map(|buffer| &**buffer).collect();
        Ok(Prepared {
            gpu,
            commands: vec![kernel.prepare(gpu, &operands, resources, &parameters, groups as u64)?],
            buffers,
        })
    }

    /// Finishes a kernel whose `visit(index)` is called once for each index below `count`.
    pub fn finish_for_each(mut self, label: &'static str, sources: &[&str], count: usize) -> Result<Prepared<'a>> {
        self.count("count", count)?;
        let sources = [sources, &[include_str!("../../shaders/for_each.wgsl")]].concat();
        self.finish(label, &sources, count.div_ceil(WORKGROUP_SIZE))
    }
}

impl Prepared<'_> {
    pub fn after(mut self, earlier: Option<Self>) -> Self {
        if let Some(earlier) = earlier {
            self.commands.splice(..0, earlier.commands);
            self.buffers.extend(earlier.buffers);
        }
        self
    }

    /// Queues the launches, which write `output`.
    pub fn write(self, output: &RawArray) -> Result<()> {
        self.gpu.enqueue(self.commands)?;
        output.mirror.buffer_written();
        Ok(())
    }
}
