//! Waiting for a buffer to become visible to the host.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::driver::Driver;
use crate::Result;

/// A buffer that becomes mapped when a submission ends.
pub(super) struct Mapping {
    pub buffer: wgpu::Buffer,
    after: Option<wgpu::SubmissionIndex>,
    outcome: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    /// Every command that uses `buffer` must have been submitted, at the latest in `after`.
    pub fn start(buffer: wgpu::Buffer, mode: wgpu::MapMode, after: Option<wgpu::SubmissionIndex>) -> Self {
        let (sender, outcome) = channel();
        buffer.map_async(mode, .., move |result| {
            // Nobody listens if the mapping has been dropped.
            sender.send(result).ok();
        });
        Self { buffer, after, outcome }
    }

    /// Returns the buffer, mapped.
    pub fn wait(self, driver: &Driver) -> Result<wgpu::Buffer> {
        driver.wait(self.after)?;
        // The callback has run by now, or is about to on another thread that polled.
        loop {
            match self.outcome.recv_timeout(Duration::from_millis(1)) {
                Ok(Ok(())) => return Ok(self.buffer),
                Err(RecvTimeoutError::Timeout) => driver.wait(None)?,
                _ => return Err(driver.lose("a transfer failed")),
            }
        }
    }

    /// Lets `read` see the buffer's first `bytes`, and returns the buffer, unmapped.
    pub fn read(self, driver: &Driver, bytes: u64, read: impl FnOnce(&[u8]) -> Result<()>) -> Result<wgpu::Buffer> {
        let buffer = self.wait(driver)?;
        let mapped = buffer.get_mapped_range(..bytes).map_err(|error| driver.lose(&error.to_string()))?;
        read(&mapped)?;
        drop(mapped);
        buffer.unmap();
        Ok(buffer)
    }
}
