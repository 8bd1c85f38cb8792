//! A compiled kernel, built-in or a user's, and the dispatches made from it.

use std::num::NonZeroU64;

use super::commands::{Dispatch, PARAMETER_BYTES};
use super::{Command, Gpu};
use crate::Result;
use crate::error::check_limit;

/// All its bindings are in group 0. Up to two are uniforms, which lie in the device's parameter arena.
pub(crate) struct Pipeline {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    /// The numbers of the uniforms, and then of the other resources.
    bindings: Vec<u32>,
}

impl Pipeline {
    pub fn storage(writable: bool) -> wgpu::BindingType {
        let ty = wgpu::BufferBindingType::Storage { read_only: !writable };
        wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None }
    }

    pub fn new(
        gpu: &Gpu,
        label: &str,
        module: &wgpu::ShaderModule,
        uniforms: &[u32],
        resources: Vec<(u32, wgpu::BindingType)>,
        zero_initialize_workgroup_memory: bool,
    ) -> Result<Self> {
        let uniform = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: true,
            min_binding_size: None,
        };
        let visibility = wgpu::ShaderStages::COMPUTE;
        let entries: Vec<_> = (uniforms.iter().map(|&binding| (binding, uniform)).chain(resources))
            .map(|(binding, ty)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None })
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
                    zero_initialize_workgroup_memory,
                    constants: &[],
                },
                cache: None,
            });
            Self { pipeline, layout, bindings: entries.iter().map(|entry| entry.binding).collect() }
        })?;
        gpu.driver().counters.lock().compilations += 1;
        Ok(compiled)
    }

    /// `uniforms` and `resources` are in the order given to [`Self::new`].
    pub fn dispatch(
        &self,
        gpu: &Gpu,
        uniforms: &[&[u8]],
        resources: Vec<wgpu::BindingResource<'_>>,
        workgroups: [u32; 3],
        bytes_bound: u64,
    ) -> Result<Command> {
        // No device asks for a greater alignment of uniforms.
        const ALIGNMENT: usize = 256;
        let mut parameters = Vec::new();
        let in_arena = uniforms.iter().map(|bytes| {
            let (offset, size) =
                (parameters.len().next_multiple_of(ALIGNMENT), bytes.len().max(1).next_multiple_of(16));
            parameters.resize(offset + size, 0);
            parameters[offset..][..bytes.len()].copy_from_slice(bytes);
            let (offset, size) = (offset as u64, NonZeroU64::new(size as u64));
            wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &gpu.parameter_arena, offset, size })
        });
        let entries: Vec<_> = (in_arena.chain(resources).zip(&self.bindings))
            .map(|(resource, &binding)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        check_limit("the size of a kernel's parameters in bytes", parameters.len() as u64, PARAMETER_BYTES)?;
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
        let bind_group = gpu.driver().create(0, |device| device.create_bind_group(&descriptor))?;
        let (pipeline, uniforms) = (self.pipeline.clone(), uniforms.len());
        Ok(Command::Dispatch(Dispatch { pipeline, bind_group, uniforms, parameters, workgroups, bytes_bound }))
    }
}
