//! What a device has done.

/// Totals since a device was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Arrays sent to the device. One refresh of a mirror is one, however it is chunked.
    pub uploads: u64,
    /// Arrays fetched from the device.
    pub downloads: u64,
    /// The bytes of the uploads.
    pub bytes_uploaded: u64,
    /// The bytes of the downloads.
    pub bytes_downloaded: u64,
    /// The bytes of plans' tables and kernels' parameters, which are not counted as uploads.
    pub bytes_of_constants: u64,
    /// Kernels launched.
    pub dispatches: u64,
    /// Batches of commands handed to the driver.
    pub submissions: u64,
    /// Requests for array, scratch or table memory that the pool could not serve.
    pub allocations: u64,
    /// Kernels compiled.
    pub compilations: u64,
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
            dispatches: self.dispatches.saturating_sub(earlier.dispatches),
            submissions: self.submissions.saturating_sub(earlier.submissions),
            allocations: self.allocations.saturating_sub(earlier.allocations),
            compilations: self.compilations.saturating_sub(earlier.compilations),
            peak_bytes: self.peak_bytes,
        }
    }
}
