//! How large a GPU lets buffers, textures, workgroups and submissions be.
//!
//! A *binding* is a buffer as one kernel sees it. A *workgroup* is a team of threads (WGSL's *invocations*) that share a small,
//! fast memory. A *dispatch* runs a kernel on many workgroups, and a *submission* is a batch of dispatches for the driver.

use crate::Result;
use crate::error::check_limit;

/// The operations that one submission may hold on a card. Windows resets a GPU after 2 s, and at 500 GFLOP/s, for a weak card,
/// these take about a third of a second.
pub(super) const CARD_SUBMISSION_WORK: u64 = 1 << 37;
/// The operations that one submission may hold on any other GPU: a third of a second at 100 GFLOP/s.
const OTHER_SUBMISSION_WORK: u64 = 1 << 35;

/// The limits of an adapter that matter to arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes in one storage binding. A larger array spans several.
    pub binding_bytes: u64,
    /// The bytes in one buffer.
    pub buffer_bytes: u64,
    /// The storage bindings of one kernel.
    pub bindings: u32,
    /// The bytes of memory that a workgroup shares.
    pub workgroup_bytes: u32,
    /// The invocations in a workgroup.
    pub workgroup_size: u32,
    /// The workgroups along one dimension of a dispatch.
    pub workgroups_per_dimension: u32,
    /// The texels along a side of a 1-D, a 2-D and a 3-D texture.
    pub texture_side: [u32; 3],
    /// The layers of a 2-D array texture.
    pub texture_layers: u32,
    /// The arithmetic operations, roughly counted, in one submission. A launch with more is cut into several dispatches.
    pub submission_work: u64,
    pub(crate) tuning: Tuning,
}

/// The sizes that suit one card better than another. The methods of `Options` with the same names explain them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tuning {
    pub expression_threads: usize,
    pub fft_threads: usize,
    pub fft_lines: usize,
}

impl Default for Tuning {
    fn default() -> Self {
        // One complex number from each of sixteen lines fills a 128-byte memory transaction.
        Self { expression_threads: 256, fft_threads: 128, fft_lines: 16 }
    }
}

impl Limits {
    /// Picks out of wgpu's limits those that matter to arrays.
    pub(crate) fn of(limits: &wgpu::Limits) -> Self {
        // One binding is for the parameters, and Metal counts every kind of buffer together.
        let in_group = limits.max_bindings_per_bind_group - 1;
        let of_any_kind = limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
        Self {
            binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            buffer_bytes: limits.max_buffer_size,
            bindings: limits.max_storage_buffers_per_shader_stage.min(in_group).min(of_any_kind),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
            workgroup_size: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x),
            workgroups_per_dimension: limits.max_compute_workgroups_per_dimension,
            submission_work: OTHER_SUBMISSION_WORK,
            tuning: Tuning::default(),
            texture_side: [
                limits.max_texture_dimension_1d,
                limits.max_texture_dimension_2d,
                limits.max_texture_dimension_3d,
            ],
            texture_layers: limits.max_texture_array_layers,
        }
    }

    /// The dimensions of a dispatch with at least `groups` workgroups: one row if that is allowed, and otherwise several.
    pub(crate) fn dispatch_dimensions(&self, groups: u64) -> Result<[u32; 3]> {
        let longest_side = u64::from(self.workgroups_per_dimension);
        if groups <= longest_side {
            return Ok([groups as u32, 1, 1]);
        }

        check_limit("the number of workgroups in a launch", groups, longest_side * longest_side)?;
        let rows = groups.div_ceil(longest_side);
        let columns = groups.div_ceil(rows);
        Ok([columns as u32, rows as u32, 1])
    }
}
