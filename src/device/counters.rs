//! What a device has done, and what it holds.

/// Totals since a device was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Arrays sent to the device. An array counts once each time, in however many chunks it goes.
    pub uploads: u64,
    /// Arrays fetched from the device.
    pub downloads: u64,
    /// The bytes of the uploads.
    pub bytes_uploaded: u64,
    /// The bytes of the downloads.
    pub bytes_downloaded: u64,
    /// The bytes of plans' tables and kernels' parameters, which are not counted as uploads.
    pub bytes_of_constants: u64,
    /// The bytes of transfers and tables that went through a staging buffer. On unified memory, large arrays do not.
    pub bytes_staged: u64,
    /// Kernels launched.
    pub dispatches: u64,
    /// Batches of commands handed to the driver.
    pub submissions: u64,
    /// Requests for array, scratch or table memory that the pool could not serve.
    pub allocations: u64,
    /// Kernels compiled.
    pub compilations: u64,
    /// Kernels whose WGSL was generated. One whose code turns out to be known is not compiled again.
    pub shaders_generated: u64,
    /// Bind groups made, each of which ties a kernel to its buffers. A launch on the same buffers as an earlier one
    /// makes none.
    pub bind_groups: u64,
    /// The most memory held at once by arrays, scratch, tables and the pool.
    pub peak_bytes: u64,
}

impl Counters {
    /// What was done after `earlier` was read. `peak_bytes` stays the peak since the device was opened.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            uploads: self.uploads.saturating_sub(earlier.uploads),
            downloads: self.downloads.saturating_sub(earlier.downloads),
            bytes_uploaded: self.bytes_uploaded.saturating_sub(earlier.bytes_uploaded),
            bytes_downloaded: self.bytes_downloaded.saturating_sub(earlier.bytes_downloaded),
            bytes_of_constants: self.bytes_of_constants.saturating_sub(earlier.bytes_of_constants),
            bytes_staged: self.bytes_staged.saturating_sub(earlier.bytes_staged),
            dispatches: self.dispatches.saturating_sub(earlier.dispatches),
            submissions: self.submissions.saturating_sub(earlier.submissions),
            allocations: self.allocations.saturating_sub(earlier.allocations),
            compilations: self.compilations.saturating_sub(earlier.compilations),
            shaders_generated: self.shaders_generated.saturating_sub(earlier.shaders_generated),
            bind_groups: self.bind_groups.saturating_sub(earlier.bind_groups),
            peak_bytes: self.peak_bytes,
        }
    }
}

/// What a device holds now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// The bytes of arrays' buffers and textures, and of plans' tables. Up to 96 MiB of staging memory come on top.
    pub used_bytes: u64,
    /// The bytes of unused buffers that are kept for reuse.
    pub pooled_bytes: u64,
    /// The limit on the used and the pooled bytes together, if [one was set](super::Options::memory_budget).
    pub budget_bytes: Option<u64>,
    /// Cached plans, of which the 256 last used are kept.
    pub plans: usize,
    /// Cached compiled kernels, of which the 256 last used are kept.
    pub pipelines: usize,
}
