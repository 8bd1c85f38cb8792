//! Compiling built-in kernels, and preparing their launches.

use std::sync::Arc;

use parking_lot::Mutex;

use super::linkage::Linkage;
use super::{Command, Gpu, GpuBuffer, Pipeline};
use crate::Result;
use crate::error::check_limit;

/// Kernels index with `u32`, and their last workgroups count on past the end.
pub(crate) const MOST_ELEMENTS: u64 = 4_000_000_000;

/// One operand of a kernel, which reaches it as `load_NAME(i)` and `store_NAME(i, value)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub name: String,
    /// The element's type in WGSL.
    pub element: &'static str,
    pub element_bytes: u64,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    Write,
    /// Only through `update_NAME(i, value)`, which applies this atomic function and returns the old value.
    Atomic(&'static str),
}

/// A texture or sampler of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle {
    /// `name: type`, in WGSL.
    pub declaration: String,
    pub binding_type: wgpu::BindingType,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Source {
    label: &'static str,
    bindings: Vec<Binding>,
    handles: Vec<Handle>,
    workgroup_size: u32,
    body: String,
}

/// A built-in kernel, for one device.
///
/// Its body defines `struct Params`, read as `params`, and `fn run(group: u32, thread: u32)`. It must do nothing for
/// a `group` beyond those asked for, since a long dispatch is rounded up to a rectangle. Its workgroup memory is not
/// zeroed.
pub(crate) struct Kernel {
    source: Arc<Source>,
    /// Spares a plan's launches the hashing of the source, and keeps its pipelines when the device's cache moves on.
    compiled: Mutex<Vec<(Linkage, Arc<Pipeline>)>>,
}

impl Kernel {
    pub fn new(
        label: &'static str,
        bindings: Vec<Binding>,
        handles: Vec<Handle>,
        workgroup_size: u32,
        body: String,
    ) -> Self {
        Self { source: Arc::new(Source { label, bindings, handles, workgroup_size, body }), compiled: Mutex::default() }
    }

    /// Does all that can fail, so that a failed operation has queued nothing. `operands` follow the bindings, and must
    /// be held until the command is queued.
    pub fn prepare(
        &self,
        gpu: &Gpu,
        operands: &[&GpuBuffer],
        handles: Vec<wgpu::BindingResource<'_>>,
        parameters: &[u32],
        groups: u64,
    ) -> Result<Command> {
        let bindings = &self.source.bindings;
        debug_assert_eq!(bindings.len(), operands.len());
        for (binding, operand) in bindings.iter().zip(operands) {
            check_limit(
                "the element count of an array on a GPU",
                operand.bytes() / binding.element_bytes,
                MOST_ELEMENTS,
            )?;
        }
        let linkage = Linkage::new(bindings, operands);
        let pipeline = self.pipeline(gpu, &linkage)?;
        let resources = linkage.distinct(operands).flat_map(GpuBuffer::bindings).chain(handles).collect();
        let bytes_bound = linkage.distinct(operands).map(GpuBuffer::bytes).sum();

        pipeline.dispatch(
            gpu,
            &[bytemuck::cast_slice(parameters)],
            resources,
            gpu.limits().rectangle(groups)?,
            bytes_bound,
        )
    }

    fn pipeline(&self, gpu: &Gpu, linkage: &Linkage) -> Result<Arc<Pipeline>> {
        let mut compiled = self.compiled.lock();
        if let Some((_, pipeline)) = compiled.iter().find(|(known, _)| known == linkage) {
            return Ok(pipeline.clone());
        }
        let key = (self.source.clone(), linkage.clone());
        let pipeline = gpu.pipelines.get_or_build(key, |(source, linkage)| source.compile(gpu, linkage))?;
        compiled.push((linkage.clone(), pipeline.clone()));
        Ok(pipeline)
    }
}

impl Source {
    fn compile(&self, gpu: &Gpu, linkage: &Linkage) -> Result<Pipeline> {
        let what = "the number of buffer bindings that the operands need (a large array takes several)";
        check_limit(what, linkage.writable().count() as u64, gpu.limits().bindings.into())?;
        let declare =
            |(handle, slot): (&Handle, usize)| format!("@group(0) @binding({slot}) var {};\n", handle.declaration);
        let handles: String = self.handles.iter().zip(linkage.writable().count() + 1..).map(declare).collect();
        let code = format!(
            "const WORKGROUP_SIZE = {}u;\n{handles}{}{}\n{}",
            self.workgroup_size,
            linkage.wgsl(&self.bindings),
            include_str!("../../shaders/entry.wgsl"),
            self.body
        );
        gpu.show_shader(self.label, &code)?;
        let checks = if gpu.shader_checks {
            wgpu::ShaderRuntimeChecks::checked()
        } else {
            wgpu::ShaderRuntimeChecks::unchecked()
        };
        let descriptor =
            wgpu::ShaderModuleDescriptor { label: Some(self.label), source: wgpu::ShaderSource::Wgsl(code.into()) };
        // SAFETY: built-in kernels take their indices from checked layouts, test those that come from data, divide only
        // by lengths that are not 0, and have bounded loops.
        let module =
            gpu.driver().create(0, |device| unsafe { device.create_shader_module_trusted(descriptor, checks) })?;
        let resources =
            linkage.writable().map(Pipeline::storage).chain(self.handles.iter().map(|each| each.binding_type));
        Pipeline::new(gpu, self.label, &module, &[0], (1..).zip(resources).collect(), false)
    }
}
