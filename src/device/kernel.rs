//! Compiling built-in kernels, and preparing their launches.

use std::num::NonZeroU64;
use std::sync::Arc;

use parking_lot::Mutex;

use super::commands::{Dispatch, PARAMETER_BYTES};
use super::linkage::Linkage;
use super::{Command, Gpu, GpuBuffer};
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
    pub writable: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Source {
    label: &'static str,
    bindings: Vec<Binding>,
    workgroup_size: u32,
    body: String,
}

pub(crate) struct Pipeline {
    pub(super) pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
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
    pub fn new(label: &'static str, bindings: Vec<Binding>, workgroup_size: u32, body: String) -> Self {
        Self { source: Arc::new(Source { label, bindings, workgroup_size, body }), compiled: Mutex::default() }
    }

    /// Does all that can fail, so that a failed operation has queued nothing. `operands` follow the bindings, and must
    /// be held until the command is queued.
    pub fn prepare(&self, gpu: &Gpu, operands: &[&GpuBuffer], parameters: &[u32], groups: u64) -> Result<Command> {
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
        let resources = linkage.distinct(operands).flat_map(GpuBuffer::bindings).collect();
        let bytes_bound = linkage.distinct(operands).map(GpuBuffer::bytes).sum();

        let most = u64::from(gpu.limits().workgroups_per_dimension);
        check_limit("the number of workgroups in a launch", groups, most * most)?;
        let rows = groups.div_ceil(most).max(1);
        let workgroups = [groups.div_ceil(rows) as u32, rows as u32, 1];
        pipeline.dispatch(gpu, resources, bytemuck::cast_slice(parameters), workgroups, bytes_bound)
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
        let code = format!(
            "const WORKGROUP_SIZE = {}u;\n{}{}\n{}",
            self.workgroup_size,
            linkage.wgsl(&self.bindings),
            include_str!("../../shaders/entry.wgsl"),
            self.body
        );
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
        let resources = linkage.writable().map(|writable| wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: !writable },
            has_dynamic_offset: false,
            min_binding_size: None,
        });
        Pipeline::new(gpu, self.label, &module, resources, false)
    }
}

impl Pipeline {
    /// Binding 0 of `module` is the parameters, and `resources` follow from 1.
    pub fn new(
        gpu: &Gpu,
        label: &str,
        module: &wgpu::ShaderModule,
        resources: impl Iterator<Item = wgpu::BindingType>,
        zero_workgroup_memory: bool,
    ) -> Result<Self> {
        let parameters = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: true,
            min_binding_size: None,
        };
        let visibility = wgpu::ShaderStages::COMPUTE;
        let entries: Vec<_> = (std::iter::once(parameters).chain(resources).zip(0..))
            .map(|(ty, binding)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None })
            .collect();
        let label = Some(label);
        let compiled = gpu.driver().create(0, |device| {
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
            let groups =
                wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&device.create_pipeline_layout(&groups)),
                module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: zero_workgroup_memory,
                    ..Default::default()
                },
                cache: None,
            });
            Self { pipeline, layout }
        })?;
        gpu.driver().counters.lock().compilations += 1;
        Ok(compiled)
    }

    pub fn dispatch(
        &self,
        gpu: &Gpu,
        resources: Vec<wgpu::BindingResource<'_>>,
        parameters: &[u8],
        workgroups: [u32; 3],
        bytes_bound: u64,
    ) -> Result<Command> {
        let size = (parameters.len() as u64).max(1).next_multiple_of(16);
        check_limit("the size of a kernel's parameters in bytes", size, PARAMETER_BYTES)?;
        let arena = wgpu::BufferBinding { buffer: &gpu.parameter_arena, offset: 0, size: NonZeroU64::new(size) };
        let entries: Vec<_> = (std::iter::once(wgpu::BindingResource::Buffer(arena)).chain(resources).zip(0..))
            .map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
        let bind_group = gpu.driver().create(0, |device| device.create_bind_group(&descriptor))?;
        let (pipeline, parameters) = (self.pipeline.clone(), parameters.to_vec());
        Ok(Command::Dispatch(Dispatch { pipeline, bind_group, parameters, workgroups, bytes_bound }))
    }
}
