//! Settings for opening a GPU.

use super::Limits;

/// Settings for [`Device::open_with`](super::Device::open_with).
///
/// Limits can only be lowered, which lets small arrays take the paths of large ones.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    binding_bytes: u64,
    bindings: u32,
    workgroup_bytes: u32,
    workgroups_per_dimension: u32,
    pub(super) memory_budget: u64,
    pub(super) pool_bytes: u64,
    pub(super) shader_checks: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            binding_bytes: u64::MAX,
            bindings: u32::MAX,
            workgroup_bytes: u32::MAX,
            workgroups_per_dimension: u32::MAX,
            memory_budget: u64::MAX,
            pool_bytes: 2 << 30,
            shader_checks: true,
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

    pub(super) fn lower(&self, limits: Limits) -> Limits {
        Limits {
            binding_bytes: limits.binding_bytes.min(self.binding_bytes),
            bindings: limits.bindings.min(self.bindings),
            workgroup_bytes: limits.workgroup_bytes.min(self.workgroup_bytes),
            workgroups_per_dimension: limits.workgroups_per_dimension.min(self.workgroups_per_dimension),
            ..limits
        }
    }
}
