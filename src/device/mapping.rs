//! Waiting for a buffer to be *mapped*: made visible to the host, and for that time closed to the GPU.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::driver::Driver;
use crate::Result;

/// A buffer that becomes mapped when a submission ends.
pub(super) struct Mapping {
    pub buffer: wgpu::Buffer,
    /// The submission to wait for, or `None` for all.
    after: Option<wgpu::SubmissionIndex>,
    /// Where wgpu's callback reports.
    outcome: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    /// Asks for `buffer` to be mapped.
    ///
    /// Every command that uses `buffer` must have been submitted, at the latest in `after`.
    pub fn start(buffer: wgpu::Buffer, mode: wgpu::MapMode, after: Option<wgpu::SubmissionIndex>) -> Self {
        let (sender, outcome) = channel();
        buffer.map_async(mode, .., move |result| {
            // Nobody listens if the mapping has been dropped.
            sender.send(result).ok();
        });
        Self { buffer, after, outcome }
    }

    /// Waits until the buffer is mapped, and returns it.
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

    /// Waits, lets `read` see the buffer's first `bytes`, and returns the buffer, unmapped.
    pub fn read(self, driver: &Driver, bytes: u64, read: impl FnOnce(&[u8]) -> Result<()>) -> Result<wgpu::Buffer> {
        let buffer = self.wait(driver)?;
        let mapped = buffer.get_mapped_range(..bytes).map_err(|error| driver.lose(&error.to_string()))?;
        read(&mapped)?;
        drop(mapped);
        buffer.unmap();
        Ok(buffer)
    }
}
