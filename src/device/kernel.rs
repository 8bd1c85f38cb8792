//! Compiling built-in kernels, and preparing their launches.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::linkage::Linkage;
use super::{Commands, Gpu, GpuBuffer, KernelSource, Limits, Pipeline, Resource, Shader, Words};
use crate::Result;
use crate::error::check_limit;

/// The most elements in an array on a GPU. Kernels index with `u32`, and their last workgroups count on past the end.
pub(crate) const MOST_ELEMENTS: u64 = 4_000_000_000;

/// How large a launch is.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The number of workgroups.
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
    /// The pipeline for each linkage that it has met. This spares its launches the hashing of the source, and keeps its pipelines
    /// when the device's cache moves on.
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
        debug_assert_eq!(bindings.len(), operands.len());
        debug_assert_eq!(self.source.fields.len(), parameters.len());
        for (binding, operand) in bindings.iter().zip(operands) {
            let elements = operand.bytes() >> binding.element_bytes.ilog2();
            check_element_count(elements)?;
        }

        let linkage = Linkage::new(bindings, operands);
        let pipeline = self.pipeline(gpu, &linkage)?;
        let mut resources = SmallVec::<[Resource; 12]>::new();
        for buffer in linkage.distinct_buffers(operands) {
            for (segment, held) in buffer.segments() {
                resources.push(Resource::Buffer(segment, held.end - held.start));
            }
        }
        resources.extend_from_slice(handles);

        let groups = extent.groups as u64;
        check_limit("the number of workgroups in a launch", groups, u32::MAX.into())?;
        let dispatches = extent.work.div_ceil(gpu.limits().submission_work).clamp(1, groups.max(1));

        // The first two words are `params.first_group` and `params.group_count`, which differ between the dispatches.
        let mut words = Words::from_slice(&[0, 0]);
        words.extend_from_slice(parameters);
        for number in 0..dispatches {
            let first_group = groups * number / dispatches;
            let end_group = groups * (number + 1) / dispatches;
            let group_count = end_group - first_group;
            words[0] = first_group as u32;
            words[1] = group_count as u32;
            let workgroups = gpu.limits().dispatch_dimensions(group_count)?;
            commands.push(pipeline.dispatch(gpu, &[&words], &resources, workgroups, extent.work / dispatches)?);
        }
        Ok(())
    }

    /// The kernel compiled for `linkage`: from its own list, from the device's cache, or afresh.
    fn pipeline(&self, gpu: &Gpu, linkage: &Linkage) -> Result<Arc<Pipeline>> {
        let mut compiled = self.compiled.lock();
        if let Some((_, pipeline)) = compiled.iter().find(|(known, _)| known == linkage) {
            return Ok(pipeline.clone());
        }
        let key = (self.source.clone(), linkage.clone());
        let pipeline = gpu.pipelines.get_or_build(key, |(source, linkage)| compile(gpu, source, linkage))?;
        compiled.push((linkage.clone(), pipeline.clone()));
        Ok(pipeline)
    }
}

/// Refuses an array that no kernel could index.
pub(crate) fn check_element_count(elements: u64) -> Result<()> {
    check_limit("the element count of an array on a GPU", elements, MOST_ELEMENTS)
}

/// Refuses a kernel with more buffer bindings than the device has.
pub(crate) fn check_binding_count(bindings: u64, limits: &Limits) -> Result<()> {
    let what = "the number of buffer bindings that the operands need (a large array takes several)";
    check_limit(what, bindings, limits.bindings.into())
}

fn compile(gpu: &Gpu, source: &KernelSource, linkage: &Linkage) -> Result<Pipeline> {
    let buffer_count = linkage.writable().count();
    check_binding_count(buffer_count as u64, gpu.limits())?;

    let code = source.wgsl(&linkage.wgsl(&source.bindings), buffer_count);
    let shader = Shader { label: source.label, code: &code, threads: source.threads as u32, is_built_in: true };

    // Binding 0 is the parameters. The buffers follow, and then the textures and samplers.
    let buffers = linkage.writable().map(Pipeline::storage);
    let handles = source.handles.iter().map(|handle| handle.binding_type);
    let resources = (1..).zip(buffers.chain(handles)).collect();
    Pipeline::new(gpu, &shader, &[0], resources)
}
