//! Settings for opening a GPU.

use std::path::PathBuf;

use super::limits::{Limits, Tuning};

/// Settings for [`Device::open_with`](super::Device::open_with).
///
/// Limits can only be lowered, which lets small arrays take the paths of large ones. The sizes of workgroups are hints for
/// tuning, which a kernel may ignore.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    binding_bytes: u64,
    bindings: u32,
    workgroup_bytes: u32,
    workgroups_per_dimension: u32,
    submission_work: u64,
    pub(super) memory_budget: u64,
    pub(super) pool_bytes: u64,
    pub(super) shader_checks: bool,
    pub(super) shader_folder: Option<PathBuf>,
    pub(super) pipeline_folder: Option<PathBuf>,
    tuning: Tuning,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            binding_bytes: u64::MAX,
            bindings: u32::MAX,
            workgroup_bytes: u32::MAX,
            workgroups_per_dimension: u32::MAX,
            submission_work: u64::MAX,
            memory_budget: u64::MAX,
            pool_bytes: 2 << 30,
            shader_checks: true,
            shader_folder: None,
            pipeline_folder: None,
            tuning: Tuning::default(),
        }
    }
}

impl Options {
    /// The most bytes that arrays, tables and the pool may hold together. By default, what the driver gives.
    pub fn memory_budget(self, bytes: u64) -> Self {
        Self { memory_budget: bytes, ..self }
    }

    /// The most bytes of unused buffers that are kept for reuse: 2 GiB by default.
    pub fn pool_bytes(self, bytes: u64) -> Self {
        Self { pool_bytes: bytes, ..self }
    }

    /// Whether wgpu adds bounds checks and loop counters to the built-in kernels. It does by default.
    pub fn shader_checks(self, on: bool) -> Self {
        Self { shader_checks: on, ..self }
    }

    /// An existing folder that gets the whole WGSL of each kernel that is compiled, for reading or for other tools.
    pub fn shader_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { shader_folder: Some(folder.into()), ..self }
    }

    /// A folder in which compiled kernels are kept from one run to the next, by
    /// [`Device::save_pipelines`](super::Device::save_pipelines). Only Vulkan uses it.
    pub fn pipeline_folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { pipeline_folder: Some(folder.into()), ..self }
    }

    /// The threads in a workgroup of an expression without a reduction: a power of two from 32 to 256, which is the default.
    pub fn expression_threads(mut self, count: u32) -> Self {
        self.tuning.expression_threads = power_of_two_within(count, 32, 256);
        self
    }

    /// The threads that a workgroup of an FFT or a convolution aims for: a power of two from 32 to 512, and 128 by default.
    pub fn fft_threads(mut self, count: u32) -> Self {
        self.tuning.fft_threads = power_of_two_within(count, 32, 512);
        self
    }

    /// The strided lines that a workgroup of an FFT or a convolution aims to take side by side: a power of two from 8 to 32, and 16
    /// by default.
    pub fn fft_lines(mut self, count: u32) -> Self {
        self.tuning.fft_lines = power_of_two_within(count, 8, 32);
        self
    }

    /// Lowers [`Limits::binding_bytes`], to no less than 256.
    pub fn binding_bytes(self, bytes: u64) -> Self {
        Self { binding_bytes: bytes.max(256), ..self }
    }

    /// Lowers [`Limits::bindings`], to no less than 8.
    pub fn bindings(self, count: u32) -> Self {
        Self { bindings: count.max(8), ..self }
    }

    /// Lowers [`Limits::workgroup_bytes`], to no less than 16 KiB.
    pub fn workgroup_bytes(self, bytes: u32) -> Self {
        Self { workgroup_bytes: bytes.max(16 << 10), ..self }
    }

    /// Lowers [`Limits::workgroups_per_dimension`].
    pub fn workgroups_per_dimension(self, count: u32) -> Self {
        Self { workgroups_per_dimension: count.max(1), ..self }
    }

    /// Lowers [`Limits::submission_work`], for a GPU that is very slow or also drives a display.
    pub fn submission_work(self, operations: u64) -> Self {
        Self { submission_work: operations.max(1), ..self }
    }

    /// An adapter's `limits`, lowered to these options and with their tuning.
    pub(super) fn lower(&self, limits: Limits) -> Limits {
        Limits {
            binding_bytes: limits.binding_bytes.min(self.binding_bytes),
            bindings: limits.bindings.min(self.bindings),
            workgroup_bytes: limits.workgroup_bytes.min(self.workgroup_bytes),
            workgroups_per_dimension: limits.workgroups_per_dimension.min(self.workgroups_per_dimension),
            submission_work: limits.submission_work.min(self.submission_work),
            tuning: self.tuning,
            ..limits
        }
    }
}

/// `count` brought into the range from `least` to `most`, and rounded down to a power of two.
fn power_of_two_within(count: u32, least: u32, most: u32) -> usize {
    1 << count.clamp(least, most).ilog2()
}
