//! A compiled kernel, as far as the queue and the timer need to know it.

pub(super) struct CompiledKernel {
    pub pipeline: wgpu::ComputePipeline,
    /// The kernel's family, such as `fft`.
    pub label: &'static str,
    /// A hash of the code, which tells the kernels of one family apart.
    pub fingerprint: u64,
    /// The threads in a workgroup.
    pub threads: u32,
    /// How many uniforms it has. Each dispatch gives each of them the offset of its slot in the parameter buffer.
    pub uniform_count: usize,
}

/// What a kernel is called in timings, and as a file of saved WGSL.
pub(super) fn kernel_name(label: &str, fingerprint: u64) -> String {
    format!("{label} {fingerprint:016x}")
}
