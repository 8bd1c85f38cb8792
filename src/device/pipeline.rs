//! A compiled kernel, built-in or a user's, and the dispatches made from it.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU64;
use std::sync::Arc;

use smallvec::SmallVec;

use super::bind_groups::{BoundKernel, unique_number};
use super::commands::{Dispatch, PARAMETER_BYTES, Words};
use super::pool::Segment;
use super::{Command, Gpu, GpuSampler, GpuTexture};
use crate::Result;
use crate::error::check_limit;

/// No device asks for a greater alignment of uniforms than 256 bytes.
const UNIFORM_ALIGNMENT_WORDS: usize = 64;

/// Something that a kernel is launched on.
#[derive(Clone, Copy)]
pub(crate) enum Resource<'a> {
    /// With the bytes that the kernel sees, which leave out the slack of a reused buffer.
    Buffer(&'a Segment, u64),
    Texture(&'a GpuTexture),
    Sampler(&'a GpuSampler),
}

/// The text of a kernel, and how it is to be compiled.
pub(crate) struct Shader<'a> {
    /// The kernel's family, such as `fft`.
    pub label: &'static str,
    pub code: &'a str,
    pub threads: u32,
    /// A built-in kernel writes its workgroup memory before it reads it, and may go without wgpu's checks.
    pub is_built_in: bool,
}

/// What launches and timings need of a compiled kernel.
pub(super) struct Program {
    pub pipeline: wgpu::ComputePipeline,
    pub label: &'static str,
    /// A hash of the code, which tells the kernels of one family apart.
    pub fingerprint: u64,
    pub threads: u32,
    /// Each uniform has a dynamic offset, which picks the launch's slot in the parameter arena.
    pub uniforms: usize,
}

/// All its bindings are in group 0. Up to two are uniforms, which lie in the device's parameter arena.
pub(crate) struct Pipeline {
    program: Arc<Program>,
    number: u64,
    layout: wgpu::BindGroupLayout,
    /// The numbers of the uniforms, and then of the other resources.
    bindings: Vec<u32>,
}

impl Pipeline {
    pub fn storage(writable: bool) -> wgpu::BindingType {
        let ty = wgpu::BufferBindingType::Storage { read_only: !writable };
        wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None }
    }

    /// Compiles `shader`, whose uniforms and other resources have these binding numbers.
    pub fn new(gpu: &Gpu, shader: &Shader, uniforms: &[u32], resources: Vec<(u32, wgpu::BindingType)>) -> Result<Self> {
        let fingerprint = BuildHasherDefault::<DefaultHasher>::new().hash_one(shader.code);
        gpu.show_shader(shader, fingerprint)?;
        let module = shader.module(gpu)?;

        let uniform = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: true,
            min_binding_size: None,
        };
        let visibility = wgpu::ShaderStages::COMPUTE;
        let entries: Vec<_> = (uniforms.iter().map(|&binding| (binding, uniform)).chain(resources))
            .map(|(binding, ty)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None })
            .collect();
        let label = Some(shader.label);
        let (layout, pipeline) = gpu.driver().create(0, |device| {
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
            let groups =
                wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: Some(&device.create_pipeline_layout(&groups)),
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: !shader.is_built_in,
                    constants: &[],
                },
                cache: gpu.saved_pipelines.as_ref().map(|saved| &saved.cache),
            });
            (layout, pipeline)
        })?;
        gpu.driver().counters.lock().compilations += 1;

        let program =
            Program { pipeline, label: shader.label, fingerprint, threads: shader.threads, uniforms: uniforms.len() };
        let bindings = entries.iter().map(|entry| entry.binding).collect();
        Ok(Self { program: Arc::new(program), number: unique_number(), layout, bindings })
    }

    /// One launch, which does about `work` operations. `uniforms` and `resources` are in the order given to [`Self::new`].
    pub fn dispatch(
        &self,
        gpu: &Gpu,
        uniforms: &[&[u32]],
        resources: &[Resource],
        workgroups: [u32; 3],
        work: u64,
    ) -> Result<Command> {
        let mut key = SmallVec::<[u64; 24]>::new();
        key.push(self.number);
        let mut parameters = Words::new();
        for (words, place) in uniforms.iter().zip(places_of(uniforms)) {
            parameters.resize(place.start, 0);
            parameters.extend_from_slice(words);
            parameters.resize(place.end, 0);
            key.push(place.end as u64);
        }
        check_limit(
            "the size of a kernel's parameters in bytes",
            size_of_val(&parameters[..]) as u64,
            PARAMETER_BYTES,
        )?;
        for resource in resources {
            key.push(resource.number());
            if let Resource::Buffer(_, bytes) = resource {
                key.push(*bytes);
            }
        }

        let bind_groups = &gpu.driver().bind_groups;
        let kernel = match bind_groups.get(&key) {
            Some(kernel) => kernel,
            None => {
                let kernel = Arc::new(self.bind(gpu, uniforms, resources)?);
                bind_groups.insert(&key, kernel.clone());
                kernel
            }
        };
        Ok(Command::Dispatch(Dispatch { kernel, parameters, workgroups, work }))
    }

    fn bind(&self, gpu: &Gpu, uniforms: &[&[u32]], resources: &[Resource]) -> Result<BoundKernel> {
        let in_arena = places_of(uniforms).map(|place| {
            let offset = (place.start * size_of::<u32>()) as u64;
            let size = NonZeroU64::new((place.len() * size_of::<u32>()) as u64);
            wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &gpu.parameter_arena, offset, size })
        });
        let entries: Vec<_> = (in_arena.chain(resources.iter().map(Resource::binding)).zip(&self.bindings))
            .map(|(resource, &binding)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &self.layout, entries: &entries };
        let bind_group = gpu.driver().create(0, |device| device.create_bind_group(&descriptor))?;
        gpu.driver().counters.lock().bind_groups += 1;
        let resources = resources.iter().map(Resource::number).collect();
        Ok(BoundKernel { program: self.program.clone(), bind_group, resources })
    }
}

/// The words of a launch's slot that each of `uniforms` takes. A uniform's size is a multiple of 16 bytes.
fn places_of(uniforms: &[&[u32]]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut end = 0usize;
    uniforms.iter().map(move |words| {
        let start = end.next_multiple_of(UNIFORM_ALIGNMENT_WORDS);
        end = start + words.len().max(1).next_multiple_of(4);
        start..end
    })
}

impl Shader<'_> {
    fn module(&self, gpu: &Gpu) -> Result<wgpu::ShaderModule> {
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
}

impl<'a> Resource<'a> {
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
