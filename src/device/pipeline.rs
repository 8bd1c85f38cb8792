//! Compiling a kernel, built-in or a user's, and making dispatches from it.
//!
//! A *pipeline* is wgpu's word for a compiled kernel. A *uniform* is a small, read-only binding, which holds a launch's parameters.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::bind_groups::{BoundKernel, unique_number};
use super::command::{Command, Dispatch, MOST_PARAMETER_BYTES, Words};
use super::compiled::{CompiledKernel, kernel_name};
use super::pool::Segment;
use super::{Gpu, GpuSampler, GpuTexture};
use crate::error::check_limit;
use crate::{Error, Result};

/// No device asks for a greater alignment of uniforms than 256 bytes.
const UNIFORM_ALIGNMENT_WORDS: usize = 64;
/// A uniform's size is a multiple of 16 bytes.
const UNIFORM_GRANULE_WORDS: usize = 4;

/// A uniform in the device's parameter buffer, at an offset that each dispatch gives.
const UNIFORM: wgpu::BindingType = wgpu::BindingType::Buffer {
    ty: wgpu::BufferBindingType::Uniform,
    has_dynamic_offset: true,
    min_binding_size: None,
};

/// Something that a kernel is launched on.
#[derive(Clone, Copy)]
pub(crate) enum Resource<'a> {
    /// A buffer, and how many of its bytes the kernel sees: a reused buffer may be longer than its data.
    Buffer(&'a Segment, u64),
    Texture(&'a GpuTexture),
    Sampler(&'a GpuSampler),
}

/// The text of a kernel, and how it is to be compiled.
pub(crate) struct Shader<'a> {
    /// The kernel's family, such as `fft`.
    pub label: &'static str,
    pub code: &'a str,
    /// The threads in a workgroup.
    pub threads: u32,
    /// A built-in kernel writes its workgroup memory before it reads it, and may go without wgpu's checks.
    pub is_built_in: bool,
}

/// A compiled kernel. All its bindings are in group 0, and up to two of them are uniforms.
pub(crate) struct Pipeline {
    compiled: Arc<CompiledKernel>,
    /// Names this kernel in the cache of bind groups.
    number: u64,
    layout: wgpu::BindGroupLayout,
    /// The binding numbers of the uniforms, and then of the other resources.
    bindings: Vec<u32>,
}

impl Pipeline {
    /// The binding type of an array's buffer.
    pub fn storage(writable: bool) -> wgpu::BindingType {
        let ty = wgpu::BufferBindingType::Storage { read_only: !writable };
        wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None }
    }

    /// Compiles `shader`, whose uniforms and other resources have these binding numbers.
    pub fn new(gpu: &Gpu, shader: &Shader, uniforms: &[u32], resources: Vec<(u32, wgpu::BindingType)>) -> Result<Self> {
        let fingerprint = BuildHasherDefault::<DefaultHasher>::new().hash_one(shader.code);
        if let Some(folder) = &gpu.shader_folder {
            let path = folder.join(kernel_name(shader.label, fingerprint) + ".wgsl");
            std::fs::write(&path, shader.code).map_err(|cause| Error::io(&path, cause))?;
        }
        let module = shader.create_module(gpu)?;

        let mut entries = Vec::new();
        for &binding in uniforms {
            entries.push(layout_entry(binding, UNIFORM));
        }
        for (binding, binding_type) in resources {
            entries.push(layout_entry(binding, binding_type));
        }
        let descriptor = wgpu::BindGroupLayoutDescriptor { label: Some(shader.label), entries: &entries };
        let layout = gpu.driver().create(0, |device| device.create_bind_group_layout(&descriptor))?;

        let compiled = CompiledKernel {
            pipeline: gpu.driver().create(0, |_| shader.create_pipeline(gpu, &module, &layout))?,
            label: shader.label,
            fingerprint,
            threads: shader.threads,
            uniform_count: uniforms.len(),
        };
        gpu.driver().counters.lock().compilations += 1;

        let bindings = entries.iter().map(|entry| entry.binding).collect();
        Ok(Self { compiled: Arc::new(compiled), number: unique_number(), layout, bindings })
    }

    /// Makes the command for one dispatch, which does about `work` operations. `uniforms` and `resources` are in the order given
    /// to [`Self::new`].
    pub fn dispatch(
        &self,
        gpu: &Gpu,
        uniforms: &[&[u32]],
        resources: &[Resource],
        workgroups: [u32; 3],
        work: u64,
    ) -> Result<Command> {
        let mut parameters = Words::new();
        for (words, place) in uniforms.iter().zip(places_in_slot(uniforms)) {
            parameters.resize(place.start, 0);
            parameters.extend_from_slice(words);
            parameters.resize(place.end, 0);
        }
        let parameter_bytes = size_of_val(&parameters[..]) as u64;
        check_limit("the size of a kernel's parameters in bytes", parameter_bytes, MOST_PARAMETER_BYTES)?;

        let kernel = self.bind_or_reuse(gpu, uniforms, resources)?;
        Ok(Command::Dispatch(Dispatch { kernel, parameters, workgroups, work }))
    }

    /// This kernel bound to `resources`, from the cache if it was launched on them before.
    fn bind_or_reuse(&self, gpu: &Gpu, uniforms: &[&[u32]], resources: &[Resource]) -> Result<Arc<BoundKernel>> {
        let mut key = SmallVec::<[u64; 24]>::new();
        key.push(self.number);
        for place in places_in_slot(uniforms) {
            key.push(place.end as u64);
        }
        for resource in resources {
            key.push(resource.number());
            if let Resource::Buffer(_, bytes) = resource {
                key.push(*bytes);
            }
        }

        let cache = &gpu.driver().bind_groups;
        if let Some(kernel) = cache.get(&key) {
            return Ok(kernel);
        }
        let kernel = Arc::new(self.bind(gpu, uniforms, resources)?);
        cache.insert(&key, kernel.clone());
        Ok(kernel)
    }

    /// Makes a bind group for `resources`, and for uniforms of these sizes.
    fn bind(&self, gpu: &Gpu, uniforms: &[&[u32]], resources: &[Resource]) -> Result<BoundKernel> {
        let uniform_bindings = places_in_slot(uniforms).map(|place| uniform_binding(gpu, place));
        let all_bindings = uniform_bindings.chain(resources.iter().map(Resource::binding));
        let mut entries = Vec::with_capacity(self.bindings.len());
        for (resource, &binding) in all_bindings.zip(&self.bindings) {
            entries.push(wgpu::BindGroupEntry { binding, resource });
        }

        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
        let bind_group = gpu.driver().create(0, |device| device.create_bind_group(&descriptor))?;
        gpu.driver().counters.lock().bind_groups += 1;

        let resources = resources.iter().map(Resource::number).collect();
        Ok(BoundKernel { compiled: self.compiled.clone(), bind_group, resources })
    }
}

fn layout_entry(binding: u32, ty: wgpu::BindingType) -> wgpu::BindGroupLayoutEntry {
    wgpu::BindGroupLayoutEntry { binding, visibility: wgpu::ShaderStages::COMPUTE, ty, count: None }
}

/// The words that each of `uniforms` takes in a dispatch's slot of the parameter buffer.
fn places_in_slot(uniforms: &[&[u32]]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0usize;
    uniforms.iter().map(move |words| {
        let start = end.next_multiple_of(UNIFORM_ALIGNMENT_WORDS);
        end = start + words.len().max(1).next_multiple_of(UNIFORM_GRANULE_WORDS);
        start..end
    })
}

/// Binds a uniform to these `words` of a dispatch's slot.
fn uniform_binding(gpu: &Gpu, words: Range<usize>) -> wgpu::BindingResource<'_> {
    let offset = (words.start * size_of::<u32>()) as u64;
    let size = NonZeroU64::new((words.len() * size_of::<u32>()) as u64);
    wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &gpu.parameter_buffer, offset, size })
}

impl Shader<'_> {
    /// Has wgpu parse and validate the code.
    fn create_module(&self, gpu: &Gpu) -> Result<wgpu::ShaderModule> {
        let checks = if self.is_built_in && !gpu.shader_checks {
            wgpu::ShaderRuntimeChecks::unchecked()
        } else {
            wgpu::ShaderRuntimeChecks::checked()
        };
        let source = wgpu::ShaderSource::Wgsl(self.code.into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(self.label), source };
        // SAFETY: only built-in kernels go unchecked. They take their indices from checked layouts, test those that come from
        // data, divide only by lengths that are not 0, and have bounded loops.
        gpu.driver().create(0, |device| unsafe { device.create_shader_module_trusted(descriptor, checks) })
    }

    /// Has the driver compile `module`. The caller catches wgpu's errors.
    fn create_pipeline(
        &self,
        gpu: &Gpu,
        module: &wgpu::ShaderModule,
        layout: &wgpu::BindGroupLayout,
    ) -> wgpu::ComputePipeline {
        let device = &gpu.driver().device;
        let label = Some(self.label);
        let groups = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(layout)], immediate_size: 0 };
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&groups)),
            module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: !self.is_built_in,
                constants: &[],
            },
            cache: gpu.saved_pipelines.as_ref().map(|saved| &saved.cache),
        })
    }
}

impl<'a> Resource<'a> {
    /// The number that names this resource in the cache of bind groups.
    fn number(&self) -> u64 {
        match self {
            Self::Buffer(segment, _) => segment.id.number,
            Self::Texture(texture) => texture.id.number,
            Self::Sampler(sampler) => sampler.id.number,
        }
    }

    fn binding(&self) -> wgpu::BindingResource<'a> {
        match *self {
            Self::Buffer(segment, bytes) => {
                let size = NonZeroU64::new(bytes);
                wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &segment.buffer, offset: 0, size })
            }
            Self::Texture(texture) => wgpu::BindingResource::TextureView(&texture.view),
            Self::Sampler(sampler) => wgpu::BindingResource::Sampler(&sampler.sampler),
        }
    }
}
