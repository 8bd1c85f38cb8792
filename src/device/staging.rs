//! Staging buffers: the few reused buffers that the host can map, and through which arrays pass to and from the device.
//!
//! Each is called a *slot*. wgpu's `write_buffer` would instead allocate staging memory of an array's whole size, and lose the device
//! if there were none.

use std::collections::VecDeque;

use super::driver::Driver;
use super::mapping::Mapping;
use crate::Result;

/// The slots for each direction. With three, the host copies one chunk while the device copies another.
pub(super) const SLOTS: usize = 3;

/// The staging buffers, or *slots*, that wait for the next transfer.
#[derive(Default)]
pub(super) struct Staging {
    /// The slots of earlier uploads, oldest first, each being mapped for its next use.
    uploads: VecDeque<Mapping>,
    /// The unused slots for downloads.
    downloads: Vec<wgpu::Buffer>,
}

impl Staging {
    /// Gives a slot of at least `size` bytes, mapped for the host to write. If all are in use, it waits for the oldest.
    pub fn take_upload_slot(&mut self, driver: &Driver, size: u64) -> Result<wgpu::Buffer> {
        if self.uploads.len() == SLOTS
            && let Some(oldest) = self.uploads.pop_front()
            && oldest.buffer.size() >= size
        {
            return oldest.wait(driver);
        }
        let usage = wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC;
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: true };
        driver.create(size, |device| device.create_buffer(&descriptor))
    }

    /// Takes back an upload's `slot`, which is free again once the submission that copies from it has ended.
    pub fn return_upload_slot(&mut self, slot: wgpu::Buffer, submission: Option<wgpu::SubmissionIndex>) {
        self.uploads.push_back(Mapping::start(slot, wgpu::MapMode::Write, submission));
    }

    /// Gives a slot of at least `size` bytes for the device to copy into.
    pub fn take_download_slot(&mut self, driver: &Driver, size: u64) -> Result<wgpu::Buffer> {
        match self.downloads.pop() {
            Some(slot) if slot.size() >= size => Ok(slot),
            _ => driver.create_buffer(size, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST),
        }
    }

    /// Takes back a download's `slot`, which has been read and unmapped.
    pub fn return_download_slot(&mut self, slot: wgpu::Buffer) {
        if self.downloads.len() < SLOTS {
            self.downloads.push(slot);
        }
    }
}
