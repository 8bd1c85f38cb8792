//! Compiling built-in kernels, and preparing their launches.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::commands::Words;
use super::linkage::Linkage;
use super::{Commands, Gpu, GpuBuffer, Pipeline, Resource, Shader};
use crate::Result;
use crate::error::check_limit;

/// Kernels index with `u32`, and their last workgroups count on past the end.
pub(crate) const MOST_ELEMENTS: u64 = 4_000_000_000;

/// One operand of a kernel, which reaches it as `load_NAME(i)` and `store_NAME(i, value)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Binding {
    pub name: Cow<'static, str>,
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
    pub name: &'static str,
    pub binding_type: wgpu::BindingType,
}

/// What one `u32` among a kernel's parameters is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Field {
    /// `params.NAME`.
    Named(&'static str),
    /// `params.NAME_start`.
    StartOf(&'static str),
    /// `params.wordN`, for its place `N` among the parameters.
    Numbered,
}

/// All that a built-in kernel is compiled from.
///
/// The body defines `fn run(group: u32, thread: u32)`. Its workgroup memory is not zeroed.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct KernelSource {
    pub label: &'static str,
    pub bindings: Vec<Binding>,
    pub handles: Vec<Handle>,
    pub fields: Vec<Field>,
    pub threads: usize,
    pub body: String,
}

/// How large a launch is.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub groups: usize,
    /// Roughly how many arithmetic operations it takes the time of, with [`WORK_PER_BYTE`] for its memory traffic.
    pub work: u64,
}

/// The operations that a GPU does in the time that it moves a byte, at the least.
pub(crate) const WORK_PER_BYTE: u64 = 4;

impl Extent {
    /// `groups` workgroups that share `items`, each of which takes `work_per_item`.
    pub fn new(groups: usize, items: usize, work_per_item: u64) -> Self {
        Self { groups, work: work_per_item.saturating_mul(items as u64) }
    }
}

/// A built-in kernel, for one device.
pub(crate) struct Kernel {
    source: Arc<KernelSource>,
    /// Spares a plan's launches the hashing of the source, and keeps its pipelines when the device's cache moves on.
    compiled: Mutex<Vec<(Linkage, Arc<Pipeline>)>>,
}

impl Kernel {
    pub fn new(gpu: &Gpu, source: KernelSource) -> Self {
        gpu.driver().counters.lock().shaders_generated += 1;
        Self { source: Arc::new(source), compiled: Mutex::default() }
    }

    /// Adds a launch to `commands`, in several dispatches if one would run so long that a driver might reset the GPU.
    ///
    /// This does all that can fail, so that a failed operation has queued nothing. `operands` follow the bindings, and must be
    /// held until the commands are queued.
    pub fn prepare(
        &self,
        gpu: &Gpu,
        operands: &[&GpuBuffer],
        handles: &[Resource],
        parameters: &[u32],
        extent: Extent,
        commands: &mut Commands,
    ) -> Result<()> {
        let bindings = &self.source.bindings;
        debug_assert_eq!((bindings.len(), self.source.fields.len()), (operands.len(), parameters.len()));
        for (binding, operand) in bindings.iter().zip(operands) {
            check_element_count(operand.bytes() >> binding.element_bytes.ilog2())?;
        }
        let linkage = Linkage::new(bindings, operands);
        let pipeline = self.pipeline(gpu, &linkage)?;
        let mut resources = SmallVec::<[Resource; 12]>::new();
        for buffer in linkage.distinct(operands) {
            for (segment, held) in buffer.segments() {
                resources.push(Resource::Buffer(segment, held.end - held.start));
            }
        }
        resources.extend_from_slice(handles);

        let groups = extent.groups as u64;
        check_limit("the number of workgroups in a launch", groups, u32::MAX.into())?;
        let dispatches = extent.work.div_ceil(gpu.limits().submission_work).clamp(1, groups.max(1));
        let mut words = Words::from_slice(&[0, 0]);
        words.extend_from_slice(parameters);
        for number in 0..dispatches {
            let first_group = groups * number / dispatches;
            let end_group = groups * (number + 1) / dispatches;
            words[0] = first_group as u32;
            words[1] = (end_group - first_group) as u32;
            let workgroups = gpu.limits().rectangle(end_group - first_group)?;
            commands.push(pipeline.dispatch(gpu, &[&words], &resources, workgroups, extent.work / dispatches)?);
        }
        Ok(())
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

/// Refuses an array that no kernel could index.
pub(crate) fn check_element_count(elements: u64) -> Result<()> {
    check_limit("the element count of an array on a GPU", elements, MOST_ELEMENTS)
}

/// Refuses a kernel with more buffer bindings than the device has.
pub(crate) fn check_binding_count(bindings: u64, limits: &super::Limits) -> Result<()> {
    let what = "the number of buffer bindings that the operands need (a large array takes several)";
    check_limit(what, bindings, limits.bindings.into())
}

impl KernelSource {
    fn compile(&self, gpu: &Gpu, linkage: &Linkage) -> Result<Pipeline> {
        let buffers = linkage.writable().count();
        check_binding_count(buffers as u64, gpu.limits())?;

        let mut code = format!("const WORKGROUP_SIZE = {}u;\n", self.threads);
        code.push_str("struct Params {\nfirst_group: u32,\ngroup_count: u32,\n");
        for (place, field) in self.fields.iter().enumerate() {
            let _ = match field {
                Field::Named(name) => writeln!(code, "{name}: u32,"),
                Field::StartOf(name) => writeln!(code, "{name}_start: u32,"),
                Field::Numbered => writeln!(code, "word{place}: u32,"),
            };
        }
        code.push_str("}\n");
        for (handle, slot) in self.handles.iter().zip(buffers + 1..) {
            let _ = writeln!(code, "@group(0) @binding({slot}) var {}: {};", handle.name, handle.wgsl_type());
        }
        code.push_str(&linkage.wgsl(&self.bindings));
        code.push_str(include_str!("../../shaders/entry.wgsl"));
        code.push_str(&self.body);

        let shader = Shader { label: self.label, code: &code, threads: self.threads as u32, is_built_in: true };
        let resources =
            linkage.writable().map(Pipeline::storage).chain(self.handles.iter().map(|each| each.binding_type));
        Pipeline::new(gpu, &shader, &[0], (1..).zip(resources).collect())
    }
}

impl Handle {
    fn wgsl_type(&self) -> String {
        use wgpu::{BindingType, TextureSampleType, TextureViewDimension};
        let suffix = |dimension| match dimension {
            TextureViewDimension::D1 => "1d",
            TextureViewDimension::D2Array => "2d_array",
            TextureViewDimension::D3 => "3d",
            _ => "2d",
        };
        match self.binding_type {
            BindingType::Texture { sample_type, view_dimension, .. } => {
                let channel = match sample_type {
                    TextureSampleType::Uint => "u32",
                    TextureSampleType::Sint => "i32",
                    _ => "f32",
                };
                format!("texture_{}<{channel}>", suffix(view_dimension))
            }
            BindingType::StorageTexture { format, view_dimension, .. } => {
                format!("texture_storage_{}<{}, write>", suffix(view_dimension), format!("{format:?}").to_lowercase())
            }
            _ => "sampler".into(),
        }
    }
}
