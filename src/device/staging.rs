//! Transfers between host and device through small rings of reused, mappable buffers.
//!
//! `write_buffer` would allocate staging memory of the array's whole size, and lose the device if there were none.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use super::driver::Driver;
use super::{Command, Gpu, GpuBuffer};
use crate::Result;

/// With three slots, the host copies one chunk while the device copies another.
const SLOTS: usize = 3;
const LEAST_SLOT_BYTES: u64 = 64 << 10;
const MOST_SLOT_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Staging {
    /// Oldest first, each being mapped for its next use.
    uploads: VecDeque<Mapping>,
    downloads: Vec<wgpu::Buffer>,
}

/// A staging buffer that becomes mapped when a submission ends.
struct Mapping {
    buffer: wgpu::Buffer,
    after: Option<wgpu::SubmissionIndex>,
    outcome: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    fn start(buffer: wgpu::Buffer, mode: wgpu::MapMode, after: Option<wgpu::SubmissionIndex>) -> Self {
        let (sender, outcome) = channel();
        buffer.map_async(mode, .., move |result| {
            // Nobody listens if the ring has been dropped.
            sender.send(result).ok();
        });
        Self { buffer, after, outcome }
    }

    fn wait(self, driver: &Driver) -> Result<wgpu::Buffer> {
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
}

/// A piece of a transfer that lies in one segment and fits one slot.
struct Chunk<'a> {
    segment: (&'a wgpu::Buffer, u64),
    host: Range<usize>,
}

impl Chunk<'_> {
    fn padded_bytes(&self) -> u64 {
        (self.host.len() as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT)
    }

    fn slot_bytes(&self) -> u64 {
        self.padded_bytes().next_power_of_two().max(LEAST_SLOT_BYTES)
    }
}

fn chunks(buffer: &GpuBuffer, bytes: usize) -> impl Iterator<Item = Chunk<'_>> {
    buffer.segments().flat_map(move |(segment, held)| {
        let end = bytes.min(held.end as usize);
        (held.start as usize..end).step_by(MOST_SLOT_BYTES as usize).map(move |start| Chunk {
            segment: (segment, start as u64 - held.start),
            host: start..end.min(start + MOST_SLOT_BYTES as usize),
        })
    })
}

impl Staging {
    /// Returns once `data` has been read; the device may still be copying.
    pub fn upload(&mut self, gpu: &Gpu, data: &[u8], target: &GpuBuffer) -> Result<()> {
        let driver = gpu.driver();
        for chunk in chunks(target, data.len()) {
            let slot = self.mapped_upload_slot(driver, chunk.slot_bytes())?;
            let mut mapped =
                slot.get_mapped_range_mut(..chunk.padded_bytes()).map_err(|error| driver.lose(&error.to_string()))?;
            mapped.slice(..chunk.host.len()).copy_from_slice(&data[chunk.host.clone()]);
            drop(mapped);
            slot.unmap();
            let to = (chunk.segment.0.clone(), chunk.segment.1);
            let copied = gpu.submit([Command::Copy { from: (slot.clone(), 0), to, bytes: chunk.padded_bytes() }])?;
            self.uploads.push_back(Mapping::start(slot, wgpu::MapMode::Write, copied));
        }
        Ok(())
    }

    fn mapped_upload_slot(&mut self, driver: &Driver, size: u64) -> Result<wgpu::Buffer> {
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

    pub fn download(&mut self, gpu: &Gpu, source: &GpuBuffer, data: &mut [u8]) -> Result<()> {
        let driver = gpu.driver();
        let mut waiting = chunks(source, data.len());
        let mut under_way = VecDeque::new();
        loop {
            while under_way.len() < SLOTS
                && let Some(chunk) = waiting.next()
            {
                let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
                let slot = match self.downloads.pop() {
                    Some(slot) if slot.size() >= chunk.slot_bytes() => slot,
                    _ => driver.create_buffer(chunk.slot_bytes(), usage)?,
                };
                let from = (chunk.segment.0.clone(), chunk.segment.1);
                let copied =
                    gpu.submit([Command::Copy { from, to: (slot.clone(), 0), bytes: chunk.padded_bytes() }])?;
                under_way.push_back((Mapping::start(slot, wgpu::MapMode::Read, copied), chunk));
            }
            let Some((mapping, chunk)) = under_way.pop_front() else { return Ok(()) };
            let slot = mapping.wait(driver)?;
            let mapped =
                slot.get_mapped_range(..chunk.padded_bytes()).map_err(|error| driver.lose(&error.to_string()))?;
            data[chunk.host.clone()].copy_from_slice(&mapped[..chunk.host.len()]);
            drop(mapped);
            slot.unmap();
            self.downloads.push(slot);
        }
    }
}
