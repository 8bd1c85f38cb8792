//! Collects the arguments of one launch of a user's kernel, brings them to the GPU, and queues it.

use std::sync::Arc;

use super::Kernel;
use super::arguments::{Argument, Arguments, GivenParameters};
use super::interface::{Role, Slot};
use super::layouts::{LAYOUT_WORDS, LayoutUse, layout_words};
use crate::array::RawRef;
use crate::device::{Gpu, GpuBuffer, GpuSampler, GpuTexture, MOST_ELEMENTS, Resource, WORK_PER_BYTE};
use crate::error::check_limit;
use crate::layout::Extents;
use crate::ops::{Pack, Sampler};
use crate::{ArrayRef, Element, Error, Result};

/// The arguments of one launch of a [`Kernel`]. [`run`](Self::run) checks them all.
#[must_use = "a launch does nothing until it is run"]
pub struct Launch<'a> {
    arguments: Arguments<'a>,
}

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

impl<'a> Launch<'a> {
    pub(super) fn new(kernel: &'a Kernel) -> Self {
        Self { arguments: Arguments { kernel, named: Vec::new(), parameters: None } }
    }

    fn with(mut self, name: &'a str, argument: Argument<'a>) -> Self {
        self.arguments.named.push((name, argument));
        self
    }

    /// Gives the array for the buffer or texture `name`, which the kernel declares as read-only.
    pub fn read<T: Element>(self, name: &'a str, array: &'a ArrayRef<T>) -> Self {
        self.with(name, Argument::Read(array.raw()))
    }

    /// Gives the array for the buffer or texture `name`, which the kernel may write. What it does not write keeps its value.
    pub fn write<T: Element>(self, name: &'a str, array: &'a mut ArrayRef<T>) -> Self {
        self.with(name, Argument::Write(array.raw_mut()))
    }

    /// Gives the uniform: a number, or a `#[repr(C)]` struct with the size and padding that it has in WGSL.
    pub fn parameters<P: bytemuck::NoUninit>(mut self, parameters: &P) -> Self {
        let bytes = bytemuck::bytes_of(parameters).to_vec();
        self.arguments.parameters = Some(GivenParameters { bytes, rust_type: std::any::type_name::<P>() });
        self
    }

    /// Gives the `sampler` called `name`, which filters in hardware and cannot have a zero border.
    pub fn sampler(self, name: &'a str, sampler: Sampler) -> Self {
        self.with(name, Argument::Sampler(sampler))
    }

    /// Gives the `array<Layout>` called `name`: where each array of `pack` lies in its [elements](Pack::elements).
    pub fn layouts<T: Element>(self, name: &'a str, pack: &Pack<T>) -> Self {
        self.with(name, Argument::Layouts(pack.layouts().to_vec()))
    }

    /// Queues at least `invocations`: a count, or `[x, y]` or `[x, y, z]`. They come in whole workgroups, so the kernel
    /// must ignore those beyond.
    ///
    /// # Errors
    /// - If a binding or the uniform is given nothing, a binding is given two things, or something is given that the kernel lacks.
    /// - If an argument has another kind, type or size than its declaration, or is given with `read` and may be written.
    /// - If the kernel ignores an array's strides, and that array is a partial view or differs in order from another of its shape.
    /// - If an array is empty, is on another GPU, or does not fit one binding or texture.
    /// - If `invocations` has too few or too many dimensions, or needs more workgroups than the GPU allows.
    /// - If the GPU is out of memory or lost.
    pub fn run(mut self, invocations: impl Extents) -> Result<()> {
        let gpu = self.arguments.kernel.device.gpu_for("a WGSL kernel")?;
        self.arguments.check()?;
        let workgroups = self.workgroups(gpu, invocations.extents())?;
        if workgroups.contains(&0) {
            return Ok(());
        }

        let mut held = Vec::new();
        for (slot, argument) in self.arguments.by_slot() {
            held.push(self.bring_to_gpu(gpu, slot, argument)?);
        }
        self.enqueue(gpu, &held, workgroups)?;
        self.arguments.mark_written();
        Ok(())
    }

    /// The dimensions of the dispatch that has at least `invocations`.
    fn workgroups(&self, gpu: &Gpu, invocations: &[usize]) -> Result<[u32; 3]> {
        let kernel = self.arguments.kernel;
        let workgroup_size = kernel.interface.workgroup_size;
        if !(1..=3).contains(&invocations.len()) {
            return Err(Error::invalid(format!("a launch has one to three dimensions, not {invocations:?}")));
        }
        if workgroup_size[invocations.len()..].iter().any(|&side| side > 1) {
            let reason = format!(
                "a workgroup of {workgroup_size:?} needs a count for each of its dimensions, not {invocations:?}"
            );
            return Err(self.arguments.entry_error(reason));
        }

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
            Argument::Read(array) => self.array_on_gpu(gpu, slot, array),
            Argument::Write(array) => self.array_on_gpu(gpu, slot, array),
            Argument::Sampler(sampler) => sampler.on_gpu(gpu).map(Held::Sampler),
            Argument::Layouts(layouts) => {
                let words = layouts.iter().map(layout_words).collect::<Result<_>>()?;
                table_of_layouts(gpu, words)
            }
        };
        held.map_err(|error| match error {
            Error::Invalid { .. } | Error::Limit { .. } => {
                self.arguments.slot_error(slot, format!("cannot be bound: {error}"))
            }
            other => other,
        })
    }

    /// The current texture or buffer of `array`, whichever `slot` is declared as.
    fn array_on_gpu(&self, gpu: &Gpu, slot: &Slot, array: &RawRef) -> Result<Held> {
        let device = &self.arguments.kernel.device;
        if let Role::Texture { kind, .. } = slot.role {
            return array.texture(device, kind).map(Held::Texture);
        }

        if array.mirror().len() == 0 {
            return Err(Error::invalid("it is empty"));
        }
        // A binding is made of whole 32-bit words.
        let bytes = (array.mirror().bytes() as u64).next_multiple_of(4);
        GpuBuffer::check_single(bytes, gpu.limits())?;
        Ok(Held::Buffer { buffer: array.mirror().buffer(device)?, bytes })
    }

    /// Queues the dispatch on the `held` arguments, which are in the order of their slots.
    fn enqueue(&self, gpu: &Gpu, held: &[Held], workgroups: [u32; 3]) -> Result<()> {
        let kernel = self.arguments.kernel;
        let mut resources = Vec::new();
        for argument in held {
            resources.push(match argument {
                Held::Buffer { buffer, bytes } => Resource::Buffer(buffer.only_segment(*bytes, gpu.limits())?, *bytes),
                Held::Texture(texture) => Resource::Texture(texture),
                Held::Sampler(sampler) => Resource::Sampler(sampler),
            });
        }

        let layouts = self.layouts_uniform(workgroups[0] * kernel.interface.workgroup_size[0])?;
        let uniforms: &[&[u32]] = match &self.arguments.parameters {
            Some(given) => &[&bytemuck::pod_collect_to_vec::<u8, u32>(&given.bytes), &layouts],
            None => &[&layouts],
        };

        // What a user's kernel does is unknown, so it is taken to pass over its arrays twice.
        let bytes: u64 = self.arguments.arrays().map(|(_, array)| array.mirror().bytes() as u64).sum();
        let work = 2 * bytes * WORK_PER_BYTE;
        gpu.enqueue([kernel.pipeline.dispatch(gpu, uniforms, &resources, workgroups, work)?])
    }

    /// The words of the uniform `layouts`. A layout that the kernel never reads is left as zeros, so it may have any rank.
    fn layouts_uniform(&self, invocations_per_row: u32) -> Result<Vec<u32>> {
        let mut words = Vec::new();
        for declared in &self.arguments.kernel.code.arrays {
            match self.arguments.get(&declared.name).and_then(Argument::array) {
                Some(array) if declared.layout_use != LayoutUse::None => words.extend(layout_words(array.layout())?),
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

impl std::fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "launch of the {:?}", self.arguments.kernel)
    }
}
