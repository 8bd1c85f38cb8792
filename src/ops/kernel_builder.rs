//! Collects the operands and parameters of a generated kernel, and queues it.
//!
//! A kernel's code is a function of its recipe alone, which is plain data. A launch with a known recipe generates nothing.

use std::hash::Hash;
use std::sync::Arc;

use super::parameters::Parameters;
use super::wgsl::{COMPLEX, FOR_EACH, FUNCTIONS};
use crate::array::{Coverage, RawRef};
use crate::device::{Access, Binding, Commands, Extent, Field, Gpu, GpuBuffer, Handle, Kernel, KernelSource, Resource};
use crate::{Device, Result};

/// The threads in a workgroup of each kernel that is built here.
pub(crate) const WORKGROUP_SIZE: usize = 256;

/// All that the code of a kernel depends on, beside its operands' types and its parameters' names.
pub(crate) trait Recipe: Hash + Eq + Send + Sync + 'static {
    /// The kernel's family.
    fn label(&self) -> &'static str;

    /// The code, which may use the complex arithmetic and the elementary functions. It defines `run(group, thread)`, or
    /// `visit(index)` for [`KernelBuilder::finish_for_each`].
    fn wgsl(&self) -> String;
}

/// One launch that is being put together.
pub(crate) struct KernelBuilder<'a> {
    device: &'a Device,
    gpu: &'a Gpu,
    pub parameters: Parameters,
    bindings: Vec<Binding>,
    /// The buffer for each of `bindings`.
    buffers: Vec<Arc<GpuBuffer>>,
    handles: Vec<Handle>,
    /// The texture or sampler for each of `handles`.
    resources: Vec<Resource<'a>>,
}

/// All that a kernel's code is made from, by which the device's cache finds the kernel.
#[derive(PartialEq, Eq, Hash)]
struct KernelKey<R> {
    recipe: R,
    bindings: Vec<Binding>,
    handles: Vec<Handle>,
    fields: Vec<Field>,
}

/// Launches that have passed every check, with the buffers to hold until they are queued.
pub(crate) struct Prepared<'a> {
    gpu: &'a Gpu,
    commands: Commands,
    buffers: Vec<Arc<GpuBuffer>>,
}

impl<'a> KernelBuilder<'a> {
    pub fn new(device: &'a Device, gpu: &'a Gpu) -> Self {
        Self {
            device,
            gpu,
            parameters: Parameters::default(),
            bindings: Vec::new(),
            buffers: Vec::new(),
            handles: Vec::new(),
            resources: Vec::new(),
        }
    }

    /// Binds a `buffer` that is not an array's, such as a table.
    pub fn bind(&mut self, binding: Binding, buffer: Arc<GpuBuffer>) {
        self.bindings.push(binding);
        self.buffers.push(buffer);
    }

    /// Binds a texture or a sampler.
    pub fn handle(&mut self, handle: Handle, resource: Resource<'a>) {
        self.handles.push(handle);
        self.resources.push(resource);
    }

    /// Binds `array` as `name` for writing, with the offset of its first element as `params.{name}_start`.
    pub fn writable_array(
        &mut self,
        name: &'static str,
        array: &mut RawRef,
        access: Access,
        coverage: Coverage,
    ) -> Result<()> {
        self.bind(array.dtype().binding(name, access)?, array.buffer_for_writing(self.device, coverage)?);
        self.parameters.push(Field::StartOf(name), array.layout().offset() as u32);
        Ok(())
    }

    /// Binds `array` as `name` for reading, with the offset of its first element as `params.{name}_start`.
    pub fn input(&mut self, name: &'static str, array: &RawRef) -> Result<()> {
        self.bind(array.dtype().binding(name, Access::Read)?, array.mirror().buffer(self.device)?);
        self.parameters.push(Field::StartOf(name), array.layout().offset() as u32);
        Ok(())
    }

    /// Binds `output`, all of which is written. Call it after the inputs, so that one which is also the output has been
    /// brought up to date.
    pub fn output(&mut self, output: &mut RawRef) -> Result<()> {
        let coverage = output.overwrite();
        self.writable_array("output", output, Access::Write, coverage)
    }

    /// Finishes a kernel whose recipe defines `run(group, thread)`, and prepares its launch.
    pub fn finish(self, recipe: impl Recipe, extent: Extent) -> Result<Prepared<'a>> {
        self.finish_with(recipe, "", extent)
    }

    /// Finishes a kernel whose `visit(index)` is called once for each index below `count`, and does `work_per_visit`.
    pub fn finish_for_each(mut self, recipe: impl Recipe, count: usize, work_per_visit: u64) -> Result<Prepared<'a>> {
        self.parameters.count("count", count)?;
        self.finish_with(recipe, FOR_EACH, Extent::new(count.div_ceil(WORKGROUP_SIZE), count, work_per_visit))
    }

    /// Finds or builds the kernel, with `ending` after the recipe's code, and prepares its launch.
    ///
    /// A recipe must always come with the same `ending`, which is not part of the key.
    fn finish_with(self, recipe: impl Recipe, ending: &str, extent: Extent) -> Result<Prepared<'a>> {
        let Self { gpu, parameters, bindings, buffers, handles, resources, .. } = self;
        let key = KernelKey { recipe, bindings, handles, fields: parameters.fields };
        let kernel = gpu.plans().get_or_build(key, |key| Ok(Kernel::new(gpu, key.source(ending))))?;

        let operands: Vec<&GpuBuffer> = buffers.iter().map(|buffer| &**buffer).collect();
        let mut commands = Commands::new();
        kernel.prepare(gpu, &operands, &resources, &parameters.words, extent, &mut commands)?;
        Ok(Prepared { gpu, commands, buffers })
    }
}

impl<R: Recipe> KernelKey<R> {
    fn source(&self, ending: &str) -> KernelSource {
        KernelSource {
            label: self.recipe.label(),
            bindings: self.bindings.clone(),
            handles: self.handles.clone(),
            fields: self.fields.clone(),
            threads: WORKGROUP_SIZE,
            body: [COMPLEX, FUNCTIONS, &self.recipe.wgsl(), ending].concat(),
        }
    }
}

impl Prepared<'_> {
    /// Joins these launches on to the end of the `earlier` ones, if there are any.
    pub fn after(self, earlier: Option<Self>) -> Self {
        let Some(mut all) = earlier else { return self };
        all.commands.extend(self.commands);
        all.buffers.extend(self.buffers);
        all
    }

    /// Queues the launches, which write `output`.
    pub fn write(self, output: &mut RawRef) -> Result<()> {
        self.gpu.enqueue(self.commands)?;
        output.buffer_written();
        Ok(())
    }
}
