//! Which arrays the host reads and writes in place. That is possible on *unified memory*, where a GPU works in the host's own.

use wgpu::BufferUsages;

use super::{AdapterInfo, Backend, Kind};

/// A smaller buffer is never mapped, since a second copy of it costs less than waiting for the device does.
const LEAST_MAPPED_BYTES: u64 = 4 << 20;

/// Which storage buffers the host may map.
///
/// No buffer is mapped both ways, because wgpu gives one that the host can write memory that is very slow for the host to read.
#[derive(Clone, Copy)]
pub(super) struct HostAccess {
    /// Whether an upload may write straight into its array's buffer.
    writes_uploads: bool,
    /// Whether a download may read straight from the buffer that a kernel wrote.
    reads_results: bool,
}

impl HostAccess {
    /// Whether the adapter works in the host's own memory.
    pub fn is_unified(adapter: &AdapterInfo) -> bool {
        matches!(adapter.kind, Kind::Integrated | Kind::Software)
    }

    pub fn new(adapter: &AdapterInfo, features: wgpu::Features) -> Self {
        let is_mappable = Self::is_unified(adapter) && features.contains(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS);
        // Elsewhere, memory that the host reads quickly may be slow for kernels.
        let is_fast_for_both = adapter.backend == Backend::Metal || adapter.kind == Kind::Software;
        Self { writes_uploads: is_mappable, reads_results: is_mappable && is_fast_for_both }
    }

    /// The usage to add to a buffer of `bytes` that an upload will fill.
    pub fn for_upload(self, bytes: u64) -> BufferUsages {
        if self.writes_uploads && bytes >= LEAST_MAPPED_BYTES { BufferUsages::MAP_WRITE } else { BufferUsages::empty() }
    }

    /// The usage to add to a buffer of `bytes` that a kernel will fill.
    pub fn for_result(self, bytes: u64) -> BufferUsages {
        if self.reads_results && bytes >= LEAST_MAPPED_BYTES { BufferUsages::MAP_READ } else { BufferUsages::empty() }
    }
}
