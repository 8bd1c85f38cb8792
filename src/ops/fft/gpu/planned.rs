//! A kernel that belongs to a plan, with those parameters of its launch that the plan already knows.

use crate::Result;
use crate::device::{Binding, Commands, Extent, Gpu, GpuBuffer, Kernel, KernelSource, Words};
use crate::ops::parameters::Parameters;

pub(super) struct PlannedKernel {
    kernel: Kernel,
    /// The values of all parameters, with 0 for those that each launch gives.
    words: Words,
    extent: Extent,
}

impl PlannedKernel {
    pub fn new(gpu: &Gpu, code: Code, parameters: Parameters, extent: Extent) -> Self {
        let Code { label, bindings, threads, body } = code;
        let source = KernelSource { label, bindings, handles: Vec::new(), fields: parameters.fields, threads, body };
        Self { kernel: Kernel::new(gpu, source), words: parameters.words, extent }
    }

    /// Adds a launch to `commands`, with `leading` in place of the first parameters.
    pub fn prepare(&self, gpu: &Gpu, operands: &[&GpuBuffer], leading: &[u32], commands: &mut Commands) -> Result<()> {
        let mut words = self.words.clone();
        words[..leading.len()].copy_from_slice(leading);
        self.kernel.prepare(gpu, operands, &[], &words, self.extent, commands)
    }
}

/// A kernel's WGSL, and what it must be compiled with.
pub(super) struct Code {
    pub label: &'static str,
    pub bindings: Vec<Binding>,
    /// The threads in a workgroup.
    pub threads: usize,
    pub body: String,
}

/// Starts a list of parameters with `names`, whose values each launch gives to [`PlannedKernel::prepare`].
pub(super) fn given_at_launch(names: &[&'static str]) -> Parameters {
    let mut parameters = Parameters::default();
    for name in names {
        parameters.named(name, 0);
    }
    parameters
}
