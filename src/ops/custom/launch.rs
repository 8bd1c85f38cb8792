//! Matches a launch's arguments to a kernel's declarations, and queues it.

use std::sync::Arc;

use super::Kernel;
use super::reflect::{Role, Slot};
use super::source::{LayoutUse, layout_words};
use crate::array::RawRef;
use crate::device::{self, Gpu, GpuBuffer, GpuSampler, GpuTexture, Texel, WORK_PER_BYTE};
use crate::error::check_limit;
use crate::layout::{Extents, Layout};
use crate::ops::{Pack, Sampler};
use crate::{ArrayRef, DType, Element, Error, Result, SyncSource};

/// The arguments of one launch of a [`Kernel`]. [`run`](Self::run) checks them all.
#[must_use = "a launch does nothing until it is run"]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    arguments: Vec<(&'a str, Argument<'a>)>,
    /// With the name of their Rust type.
    parameters: Option<(Vec<u8>, &'static str)>,
}

enum Argument<'a> {
    Read(&'a RawRef),
    Write(&'a mut RawRef),
    Sampler(Sampler),
    Layouts(Vec<Layout>),
}

impl Argument<'_> {
    /// The array, if the argument is one.
    fn array(&self) -> Option<&RawRef> {
        match self {
            Self::Read(array) => Some(array),
            Self::Write(array) => Some(array),
            Self::Sampler(_) | Self::Layouts(_) => None,
        }
    }
}

/// What is bound, held until the launch is queued.
enum Resource {
    /// With the bytes that the kernel sees.
    Buffer(Arc<GpuBuffer>, u64),
    Texture(Arc<GpuTexture>),
    Sampler(Arc<GpuSampler>),
}

impl<'a> Launch<'a> {
    pub(super) fn new(kernel: &'a Kernel) -> Self {
        Self { kernel, arguments: Vec::new(), parameters: None }
    }

    fn with(mut self, name: &'a str, argument: Argument<'a>) -> Self {
        self.arguments.push((name, argument));
        self
    }

    /// Gives the array for the buffer or texture `name`, which the kernel declares as read-only.
    pub fn read<T: Element>(self, name: &'a str, array: &'a ArrayRef<T>) -> Self {
        self.with(name, Argument::Read(array.raw()))
    }

    /// Gives the array for one that the kernel may write. What it does not write keeps its value.
    pub fn write<T: Element>(self, name: &'a str, array: &'a mut ArrayRef<T>) -> Self {
        self.with(name, Argument::Write(array.raw_mut()))
    }

    /// Gives the uniform: a number, or a `#[repr(C)]` struct with the size and padding that it has in WGSL.
    pub fn parameters<P: bytemuck::NoUninit>(self, parameters: &P) -> Self {
        Self { parameters: Some((bytemuck::bytes_of(parameters).to_vec(), std::any::type_name::<P>())), ..self }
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
    pub fn run(mut self, invocations: impl Extents) -> Result<()> {
        let Kernel { device, interface, pipeline, .. } = self.kernel;
        let gpu = device.gpu_for("a WGSL kernel")?;
        self.check_names()?;
        let given = || interface.slots.iter().filter_map(|slot| Some((slot, self.argument(&slot.name)?)));
        given().try_for_each(|(slot, argument)| self.check(slot, argument))?;
        let workgroups = self.workgroups(gpu, invocations.extents())?;
        if workgroups.contains(&0) {
            return Ok(());
        }
        let held = given().map(|(slot, argument)| self.resource(gpu, slot, argument)).collect::<Result<Vec<_>>>()?;
        let mut bound = Vec::new();
        for resource in &held {
            bound.push(match resource {
                Resource::Buffer(buffer, bytes) => {
                    device::Resource::Buffer(buffer.single(*bytes, gpu.limits())?, *bytes)
                }
                Resource::Texture(texture) => device::Resource::Texture(texture),
                Resource::Sampler(sampler) => device::Resource::Sampler(sampler),
            });
        }
        let own = self.parameters.as_ref().map(|(bytes, _)| bytemuck::pod_collect_to_vec::<u8, u32>(bytes));
        let layouts = self.layouts_uniform(workgroups[0] * interface.workgroup_size[0])?;
        let uniforms: Vec<&[u32]> = own.iter().chain([&layouts]).map(Vec::as_slice).collect();
        // What a user's kernel does is unknown, so it is taken to pass over its arrays twice.
        let bytes: u64 = self.arrays().map(|(_, array)| array.mirror().bytes() as u64).sum();
        gpu.enqueue([pipeline.dispatch(gpu, &uniforms, &bound, workgroups, 2 * bytes * WORK_PER_BYTE)?])?;
        self.mark_written();
        Ok(())
    }

    /// Makes the copy that the kernel wrote the only current one, in each array that it may write.
    fn mark_written(&mut self) {
        for slot in self.kernel.interface.slots.iter().filter(|slot| slot.role.writes()) {
            let given = self.arguments.iter_mut().find(|(name, _)| *name == slot.name);
            if let Some((_, Argument::Write(array))) = given {
                let is_texture = matches!(slot.role, Role::Texture { .. });
                array.written_on_device(if is_texture { SyncSource::Texture } else { SyncSource::Buffer });
            }
        }
    }

    fn argument(&self, name: &str) -> Option<&Argument<'a>> {
        self.arguments.iter().find(|(given, _)| *given == name).map(|(_, argument)| argument)
    }

    fn arrays(&self) -> impl Iterator<Item = (&Slot, &RawRef)> {
        self.kernel.interface.slots.iter().filter_map(|slot| Some((slot, self.argument(&slot.name)?.array()?)))
    }

    fn error(&self, slot: &Slot, reason: impl std::fmt::Display) -> Error {
        self.kernel.source.error([slot.span], format!("'{}' {reason}", slot.name))
    }

    fn check_names(&self) -> Result<()> {
        let Kernel { source, interface, .. } = self.kernel;
        if let Some((name, _)) =
            self.arguments.iter().find(|(name, _)| !interface.slots.iter().any(|slot| slot.name == *name))
        {
            return Err(
                source.error([interface.entry], format!("there is no binding '{name}' in this {:?}", self.kernel))
            );
        }
        let mut parameters = self.parameters.as_ref().map(|(bytes, rust_type)| (bytes.len(), *rust_type));
        for slot in &interface.slots {
            match (slot.role, self.arguments.iter().filter(|(name, _)| *name == slot.name).count()) {
                (Role::Parameters { bytes, scalar }, 0) => match parameters.take() {
                    Some((_, rust_type)) if is_other_number(rust_type, scalar) => {
                        return Err(
                            self.error(slot, format!("cannot take {rust_type}; give literals a suffix, as in 2.0f32"))
                        );
                    }
                    Some((given, _)) if given == bytes => {}
                    Some((given, _)) => {
                        return Err(self.error(slot, format!("has {bytes} bytes, but the parameters have {given}")));
                    }
                    None => return Err(self.error(slot, "needs `parameters`")),
                },
                (_, 0) => return Err(self.error(slot, "is not given")),
                (_, 1) => {}
                _ => return Err(self.error(slot, "is given twice")),
            }
        }
        parameters
            .map_or(Ok(()), |_| Err(source.error([interface.entry], "parameters are given, but there is no uniform")))
    }

    fn check(&self, slot: &Slot, argument: &Argument) -> Result<()> {
        let is_mutable = matches!(argument, Argument::Write(_));
        let array = match (slot.role, argument) {
            (Role::Buffer { .. } | Role::Texture { .. }, _) if let Some(array) = argument.array() => array,
            (Role::Sampler, Argument::Sampler(sampler)) if sampler.has_zero_border() => {
                return Err(self.error(slot, "cannot have a zero border"));
            }
            (Role::Sampler, Argument::Sampler(_)) | (Role::Layouts, Argument::Layouts(_)) => return Ok(()),
            _ => return Err(self.error(slot, "is given something of another kind than it is declared as")),
        };
        let dtype = array.dtype();
        let type_fits = match slot.role {
            // What WGSL lacks can be taken apart by hand.
            Role::Buffer { dtype: declared, .. } => {
                declared == dtype || declared == DType::U32 && dtype.wgsl().is_err()
            }
            Role::Texture { texel: Some(texel), .. } => dtype.texel().ok() == Some(texel),
            _ => matches!(dtype.texel(), Ok(Texel::Real | Texel::Complex)),
        };
        if let Some(other) = array.mirror().device().filter(|own| own.as_gpu().is_some() && *own != self.kernel.device)
        {
            return Err(Error::DeviceMismatch { first: self.kernel.device.to_string(), second: other.to_string() });
        }
        match () {
            () if !type_fits => {
                Err(self.error(slot, format!("is given an array of {dtype}, which its type does not hold")))
            }
            () if slot.role.writes() && !is_mutable => Err(self.error(slot, "may be written, so give it with `write`")),
            () => self.check_layout(slot, array),
        }
    }

    fn finds_positions(&self, name: &str) -> bool {
        self.kernel.source.arrays.iter().any(|(array, layout_use)| array == name && *layout_use == LayoutUse::Positions)
    }

    /// A kernel that ignores strides would silently pair the wrong elements of views, or of arrays of different orders.
    fn check_layout(&self, slot: &Slot, array: &RawRef) -> Result<()> {
        if self.finds_positions(&slot.name) || array.layout().len() == 0 {
            return Ok(());
        }
        let or_index = || format!("or index it with `position(layouts.{}, i)`", slot.name);
        if !array.is_whole() {
            let remedy = "copy it with `to_order`, in the order of any other array of its shape";
            return Err(
                self.error(slot, format!("is given a view that is not its whole array; {remedy}, {}", or_index()))
            );
        }

        let long_axes = |array: &RawRef| array.layout().clone().squeeze();
        for (other_slot, other) in self.arrays().filter(|(other, _)| !self.finds_positions(&other.name)) {
            if other.is_whole() && other.shape() == array.shape() && long_axes(other) != long_axes(array) {
                let fault = format!("has the shape of '{}' but another memory order", other_slot.name);
                let remedy = "call `to_order(Order::RowMajor)` on both";
                return Err(self.error(slot, format!("{fault}; {remedy}, {}", or_index())));
            }
        }
        Ok(())
    }

    fn workgroups(&self, gpu: &Gpu, invocations: &[usize]) -> Result<[u32; 3]> {
        let Kernel { source, interface, .. } = self.kernel;
        if !(1..=3).contains(&invocations.len()) {
            return Err(Error::invalid(format!("a launch has one to three dimensions, not {invocations:?}")));
        }
        if interface.workgroup_size[invocations.len()..].iter().any(|&side| side > 1) {
            let reason = format!(
                "a workgroup of {:?} needs a count for each of its dimensions, not {invocations:?}",
                interface.workgroup_size
            );
            return Err(source.error([interface.entry], reason));
        }
        let along = |side: usize| {
            invocations.get(side).map_or(1, |&count| (count as u64).div_ceil(interface.workgroup_size[side].into()))
        };
        if invocations.len() == 1 && source.uses_invocation_index {
            check_limit("the number of invocations", invocations[0] as u64, crate::device::MOST_ELEMENTS)?;
            return gpu.limits().rectangle(along(0));
        }
        let what = "the number of workgroups along one dimension of a launch (`invocation_index` lifts this)";
        (0..3).try_for_each(|side| check_limit(what, along(side), gpu.limits().workgroups_per_dimension.into()))?;
        Ok([0, 1, 2].map(|side| along(side) as u32))
    }

    fn resource(&self, gpu: &Gpu, slot: &Slot, argument: &Argument) -> Result<Resource> {
        let resource = match argument {
            Argument::Read(array) => self.array_resource(gpu, slot, array),
            Argument::Write(array) => self.array_resource(gpu, slot, array),
            Argument::Sampler(sampler) => sampler.on_gpu(gpu).map(Resource::Sampler),
            Argument::Layouts(layouts) if layouts.is_empty() => Err(Error::invalid("it is empty")),
            Argument::Layouts(layouts) => {
                let words = layouts.iter().map(layout_words).collect::<Result<Vec<_>>>()?;
                let bytes = size_of_val(&words[..]) as u64;
                gpu.plans()
                    .get_or_build(words, |words| gpu.table(words.as_flattened()))
                    .map(|table| Resource::Buffer(table, bytes))
            }
        };
        resource.map_err(|error| match error {
            Error::Invalid { .. } | Error::Limit { .. } => self.error(slot, format!("cannot be bound: {error}")),
            other => other,
        })
    }

    /// The current texture or buffer of `array`, whichever `slot` is declared as.
    fn array_resource(&self, gpu: &Gpu, slot: &Slot, array: &RawRef) -> Result<Resource> {
        let device = &self.kernel.device;
        if let Role::Texture { kind, .. } = slot.role {
            return array.texture(device, kind).map(Resource::Texture);
        }
        if array.mirror().len() == 0 {
            return Err(Error::invalid("it is empty"));
        }
        let bytes = (array.mirror().bytes() as u64).next_multiple_of(4);
        GpuBuffer::check_single(bytes, gpu.limits())?;
        Ok(Resource::Buffer(array.mirror().buffer(device)?, bytes))
    }

    fn layouts_uniform(&self, invocations_per_row: u32) -> Result<Vec<u32>> {
        let mut words = Vec::new();
        for (name, layout_use) in &self.kernel.source.arrays {
            words.extend(match self.argument(name).and_then(Argument::array) {
                Some(array) if *layout_use != LayoutUse::None => layout_words(array.layout())?,
                _ => [0; 20],
            });
        }
        words.push(invocations_per_row);
        Ok(words)
    }
}

/// Whether `rust_type` is a number, or an array of them, that WGSL lacks or that is not the uniform's `scalar`. Unsuffixed
/// literals are `i32` and `f64`, whose bits would otherwise pass for something else.
fn is_other_number(rust_type: &str, scalar: Option<DType>) -> bool {
    match rust_type.trim_start_matches('[').split(';').next() {
        Some("f64" | "i64" | "u64" | "isize" | "usize") => true,
        Some(number @ ("f32" | "i32" | "u32")) => scalar.is_some_and(|scalar| scalar.to_string() != number),
        _ => false,
    }
}

impl std::fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "launch of the {:?}", self.kernel)
    }
}
