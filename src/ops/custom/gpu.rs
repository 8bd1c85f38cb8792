//! Brings the arguments of a user's kernel to the GPU, and queues the launch.

use std::sync::Arc;

use super::arguments::{Argument, Arguments};
use super::interface::{Role, Slot};
use super::layouts::{LAYOUT_WORDS, LayoutUse, layout_words};
use crate::array::RawRef;
use crate::device::{Gpu, GpuBuffer, GpuSampler, GpuTexture, MOST_ELEMENTS, Pipeline, Resource, WORK_PER_BYTE};
use crate::error::check_limit;
use crate::{Error, Result};

/// An argument as it is on the GPU. It is held until the launch is queued, so that its memory is not reused before.
enum Held {
    /// A buffer, of which the kernel sees the first `bytes`.
    Buffer {
        buffer: Arc<GpuBuffer>,
        bytes: u64,
    },
    Texture(Arc<GpuTexture>),
    Sampler(Arc<GpuSampler>),
}

impl Arguments<'_> {
    /// Queues at least `invocations` of `pipeline`, which is the kernel's. The arguments have been checked.
    pub fn run_on_gpu(mut self, pipeline: &Pipeline, invocations: &[usize]) -> Result<()> {
        let gpu = self.kernel.device.gpu_for("a WGSL kernel")?;
        let workgroups = self.workgroups(gpu, invocations)?;

        let mut held = Vec::new();
        for (slot, argument) in self.by_slot() {
            held.push(self.bring_to_gpu(gpu, slot, argument)?);
        }
        self.enqueue(gpu, pipeline, &held, workgroups)?;
        self.mark_written();
        Ok(())
    }

    /// The dimensions of the dispatch that has at least `invocations`.
    fn workgroups(&self, gpu: &Gpu, invocations: &[usize]) -> Result<[u32; 3]> {
        let kernel = self.kernel;
        let workgroup_size = kernel.interface.workgroup_size;

        let mut groups = [1u64; 3];
        for (side, &count) in invocations.iter().enumerate() {
            groups[side] = (count as u64).div_ceil(workgroup_size[side].into());
        }

        // A kernel that numbers its invocations with `invocation_index` lets a long launch be folded into rows.
        if invocations.len() == 1 && kernel.code.uses_invocation_index {
            check_limit("the number of invocations", invocations[0] as u64, MOST_ELEMENTS)?;
            return gpu.limits().dispatch_dimensions(groups[0]);
        }
        let what = "the number of workgroups along one dimension of a launch (`invocation_index` lifts this)";
        for count in groups {
            check_limit(what, count, gpu.limits().workgroups_per_dimension.into())?;
        }
        Ok(groups.map(|count| count as u32))
    }

    /// Makes `argument` current on the GPU. If it cannot be bound, the error points at the declaration of `slot`.
    fn bring_to_gpu(&self, gpu: &Gpu, slot: &Slot, argument: &Argument) -> Result<Held> {
        let held = match argument {
            Argument::Read(array) | Argument::ReadRgba(array) => self.array_on_gpu(gpu, slot, array),
            Argument::Write(array) => self.array_on_gpu(gpu, slot, array),
            Argument::Sampler(sampler) => sampler.on_gpu(gpu).map(Held::Sampler),
            Argument::Layouts(layouts) => {
                let words = layouts.iter().map(layout_words).collect::<Result<_>>()?;
                table_of_layouts(gpu, words)
            }
        };
        held.map_err(|error| self.binding_error(slot, error))
    }

    /// The current texture or buffer of `array`, whichever `slot` is declared as.
    fn array_on_gpu(&self, gpu: &Gpu, slot: &Slot, array: &RawRef) -> Result<Held> {
        let device = &self.kernel.device;
        if let Role::Texture { kind, .. } = slot.role
            && let Some(texel) = self.texel(slot, array)
        {
            return array.mirror().texture(device, array.texture_shape_for(kind, texel)?, texel).map(Held::Texture);
        }

        // A binding is made of whole 32-bit words.
        let bytes = (array.mirror().bytes() as u64).next_multiple_of(4);
        GpuBuffer::check_single(bytes, gpu.limits())?;
        Ok(Held::Buffer { buffer: array.mirror().buffer(device)?, bytes })
    }

    /// Queues the dispatch on the `held` arguments, which are in the order of their slots.
    fn enqueue(&self, gpu: &Gpu, pipeline: &Pipeline, held: &[Held], workgroups: [u32; 3]) -> Result<()> {
        let kernel = self.kernel;
        let mut resources = Vec::new();
        for argument in held {
            resources.push(match argument {
                Held::Buffer { buffer, bytes } => Resource::Buffer(buffer.only_segment(*bytes, gpu.limits())?, *bytes),
                Held::Texture(texture) => Resource::Texture(texture),
                Held::Sampler(sampler) => Resource::Sampler(sampler),
            });
        }

        let layouts = self.layouts_uniform(workgroups[0] * kernel.interface.workgroup_size[0])?;
        let uniforms: &[&[u32]] = match &self.parameters {
            Some(given) => &[&bytemuck::pod_collect_to_vec::<u8, u32>(&given.bytes), &layouts],
            None => &[&layouts],
        };

        // What a user's kernel does is unknown, so it is taken to pass over its arrays twice.
        let bytes: u64 = self.arrays().map(|(_, array)| array.mirror().bytes() as u64).sum();
        let work = 2 * bytes * WORK_PER_BYTE;
        gpu.enqueue([pipeline.dispatch(gpu, uniforms, &resources, workgroups, work)?])
    }

    /// The words of the uniform `layouts`. A layout that the kernel never reads is left as zeros, so it may have any rank.
    fn layouts_uniform(&self, invocations_per_row: u32) -> Result<Vec<u32>> {
        let mut words = Vec::new();
        for declared in &self.kernel.code.arrays {
            match self.arrays().find(|(slot, _)| slot.name == declared.name) {
                Some((slot, array)) if declared.layout_use != LayoutUse::None => {
                    words.extend(layout_words(&self.seen_layout(slot, array)?)?);
                }
                _ => words.extend([0; LAYOUT_WORDS]),
            }
        }
        words.push(invocations_per_row);
        Ok(words)
    }
}

/// The buffer for an `array<Layout>` with these `words`. The device caches it, so that a repeated launch sends nothing.
fn table_of_layouts(gpu: &Gpu, words: Vec<[u32; LAYOUT_WORDS]>) -> Result<Held> {
    if words.is_empty() {
        return Err(Error::invalid("it is empty"));
    }
    let bytes = size_of_val(&words[..]) as u64;
    let buffer = gpu.plans().get_or_build(words, |words| gpu.table(words.as_flattened()))?;
    Ok(Held::Buffer { buffer, bytes })
}
