//! Collects the arguments of one launch of a user's kernel, and hands them to its GPU side or its CPU side.

use std::any::{TypeId, type_name};

use super::arguments::{Argument, Arguments, GivenParameters};
use super::{CpuLaunch, Kernel, Side};
use crate::layout::Extents;
use crate::ops::{Pack, Sampler};
use crate::{ArrayRef, Element, Error, Result};

/// The arguments of one launch of a [`Kernel`]. [`run`](Self::run) checks them all.
#[must_use = "a launch does nothing until it is run"]
pub struct Launch<'a> {
    arguments: Arguments<'a>,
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

    /// Gives an array of `f32`, `u32` or `i32` for the sampled texture `name`, with the four elements along its fastest axis as
    /// the channels of each texel. With [`read`](Self::read), each of them would be a texel of its own.
    pub fn read_rgba<T: Element>(self, name: &'a str, array: &'a ArrayRef<T>) -> Self {
        self.with(name, Argument::ReadRgba(array.raw()))
    }

    /// Gives the array for the buffer or texture `name`, which the kernel may write. What it does not write keeps its value.
    pub fn write<T: Element>(self, name: &'a str, array: &'a mut ArrayRef<T>) -> Self {
        self.with(name, Argument::Write(array.raw_mut()))
    }

    /// Gives the uniform: a number, or a `#[repr(C)]` struct with the size and padding that it has in WGSL.
    pub fn parameters<P: bytemuck::NoUninit>(mut self, parameters: &P) -> Self {
        let bytes = bytemuck::bytes_of(parameters).to_vec();
        self.arguments.parameters =
            Some(GivenParameters { bytes, rust_type: type_name::<P>(), type_id: TypeId::of::<P>() });
        self
    }

    /// Gives the `sampler` called `name`, which filters in hardware and cannot have a zero border or a mirror border.
    pub fn sampler(self, name: &'a str, sampler: Sampler) -> Self {
        self.with(name, Argument::Sampler(sampler))
    }

    /// Gives the `array<Layout>` called `name`: where each array of `pack` lies in its [elements](Pack::elements).
    pub fn layouts<T: Element>(self, name: &'a str, pack: &Pack<T>) -> Self {
        self.with(name, Argument::Layouts(pack.layouts().to_vec()))
    }

    /// Queues at least `invocations`: a count, or `[x, y]` or `[x, y, z]`. They come in whole workgroups, so the kernel
    /// must ignore those beyond. On the CPU, this calls the kernel's [CPU side](Kernel::with_cpu_side) once and waits for it.
    ///
    /// # Errors
    /// - If a binding or the uniform is given nothing, a binding is given two things, or something is given that the kernel lacks.
    /// - If an argument has another kind, type or size than its declaration, or is given with `read` and may be written.
    /// - If an array's fastest axis is not as long as the buffer's vectors or structs, or an RGBA texture's channels.
    /// - If the kernel ignores an array's strides, and that array is a partial view or differs in order from another of its shape.
    /// - If an array is empty, is on another GPU, or does not fit one binding or texture.
    /// - If `invocations` has too few or too many dimensions, or needs more workgroups than the GPU allows.
    /// - If the GPU is out of memory or lost, or the CPU side returns an error.
    pub fn run(self, invocations: impl Extents) -> Result<()> {
        self.run_untyped(invocations.extents())
    }

    fn run_untyped(self, invocations: &[usize]) -> Result<()> {
        let arguments = self.arguments;
        arguments.check()?;
        check_dimensions(&arguments, invocations)?;
        if invocations.contains(&0) {
            return Ok(());
        }
        for (slot, array) in arguments.arrays() {
            arguments.check_bindable(slot, array)?;
        }

        match &arguments.kernel.side {
            Side::Gpu(pipeline) => arguments.run_on_gpu(pipeline, invocations),
            Side::Cpu(closure) => closure(&CpuLaunch::new(arguments, invocations)?),
        }
    }
}

/// Refuses `invocations` unless they have a count for each dimension of the kernel's workgroups, and at most three.
fn check_dimensions(arguments: &Arguments, invocations: &[usize]) -> Result<()> {
    let workgroup_size = arguments.kernel.interface.workgroup_size;
    if !(1..=3).contains(&invocations.len()) {
        return Err(Error::invalid(format!("a launch has one to three dimensions, not {invocations:?}")));
    }
    if workgroup_size[invocations.len()..].iter().any(|&side| side > 1) {
        let reason =
            format!("a workgroup of {workgroup_size:?} needs a count for each of its dimensions, not {invocations:?}");
        return Err(arguments.entry_error(reason));
    }
    Ok(())
}

impl std::fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "launch of the {:?}", self.arguments.kernel)
    }
}
