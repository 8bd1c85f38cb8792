//! Transfers between host and device through small rings of reused, mappable buffers.
//!
//! `write_buffer` would allocate staging memory of the array's whole size, and lose the device if there were none.

use std::collections::VecDeque;
use std::ops::Range;

use super::driver::Driver;
use super::mapping::Mapping;
use super::tally::{self, SERIAL_BYTES};
use super::{Command, Gpu, GpuBuffer, host_copy};
use crate::Result;

/// With three slots, the host copies one chunk while the device copies another.
const SLOTS: usize = 3;
const LEAST_SLOT_BYTES: u64 = 64 << 10;
const MOST_SLOT_BYTES: u64 = 16 << 20;
/// A download's slot has this much more, for the serial number. Mapped sizes come in multiples of 8.
const SLOT_TAIL_BYTES: u64 = 8;

#[derive(Default)]
pub(super) struct Staging {
    /// Oldest first, each being mapped for its next use.
    uploads: VecDeque<Mapping>,
    downloads: Vec<wgpu::Buffer>,
}

/// A piece of a transfer that lies in one segment and fits one slot.
struct Chunk<'a> {
    segment: (&'a wgpu::Buffer, u64),
    host: Range<usize>,
}

/// A chunk that is on its way to the host.
pub(super) struct ChunkInFlight {
    mapping: Mapping,
    host: Range<usize>,
    /// What must follow its data.
    serial: u32,
}

fn padded_bytes(host: &Range<usize>) -> u64 {
    (host.len() as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT)
}

fn slot_bytes(host: &Range<usize>) -> u64 {
    padded_bytes(host).next_power_of_two().max(LEAST_SLOT_BYTES)
}

fn chunks(buffer: &GpuBuffer, bytes: usize) -> impl Iterator<Item = Chunk<'_>> {
    buffer.segments().flat_map(move |(segment, held)| {
        let end = bytes.min(held.end as usize);
        (held.start as usize..end).step_by(MOST_SLOT_BYTES as usize).map(move |start| Chunk {
            segment: (&segment.buffer, start as u64 - held.start),
            host: start..end.min(start + MOST_SLOT_BYTES as usize),
        })
    })
}

impl Staging {
    /// Returns once `data` has been read; the device may still be copying.
    pub fn upload(&mut self, gpu: &Gpu, data: &[u8], target: &GpuBuffer) -> Result<()> {
        let driver = gpu.driver();
        for chunk in chunks(target, data.len()) {
            let slot = self.mapped_upload_slot(driver, slot_bytes(&chunk.host))?;
            host_copy::fill_mapped(driver, &slot, &data[chunk.host.clone()])?;
            let to = (chunk.segment.0.clone(), chunk.segment.1);
            let copied =
                gpu.submit([Command::Copy { from: (slot.clone(), 0), to, bytes: padded_bytes(&chunk.host) }])?;
            self.uploads.push_back(Mapping::start(slot, wgpu::MapMode::Write, copied.index));
        }
        driver.counters.lock().bytes_staged += data.len() as u64;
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
        let mut in_flight = VecDeque::new();
        for chunk in chunks(source, data.len()) {
            if in_flight.len() == SLOTS
                && let Some(oldest) = in_flight.pop_front()
            {
                self.receive(gpu.driver(), oldest, data)?;
            }
            in_flight.push_back(self.request(gpu, chunk)?);
        }
        for chunk in in_flight {
            self.receive(gpu.driver(), chunk, data)?;
        }
        Ok(())
    }

    /// Starts to download the first `bytes` of `source` all at once, which suits only a small array.
    pub fn request_all(&mut self, gpu: &Gpu, source: &GpuBuffer, bytes: usize) -> Result<Vec<ChunkInFlight>> {
        chunks(source, bytes).map(|chunk| self.request(gpu, chunk)).collect()
    }

    /// Waits for all queued work, and fails if any of it was lost.
    pub fn verify_work(&mut self, gpu: &Gpu) -> Result<()> {
        let nothing = self.request_into_slot(gpu, None, 0..0)?;
        self.receive(gpu.driver(), nothing, &mut [])
    }

    fn request(&mut self, gpu: &Gpu, chunk: Chunk) -> Result<ChunkInFlight> {
        self.request_into_slot(gpu, Some((chunk.segment.0.clone(), chunk.segment.1)), chunk.host)
    }

    fn request_into_slot(
        &mut self,
        gpu: &Gpu,
        source: Option<(wgpu::Buffer, u64)>,
        host: Range<usize>,
    ) -> Result<ChunkInFlight> {
        let size = slot_bytes(&host) + SLOT_TAIL_BYTES;
        let slot = match self.downloads.pop() {
            Some(slot) if slot.size() >= size => slot,
            _ => gpu.driver().create_buffer(size, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST)?,
        };
        let bytes = padded_bytes(&host);
        let copy = source.map(|from| Command::Copy { from, to: (slot.clone(), 0), bytes });
        let copied = gpu.submit(copy.into_iter().chain([Command::CopySerial(slot.clone(), bytes)]))?;
        Ok(ChunkInFlight {
            mapping: Mapping::start(slot, wgpu::MapMode::Read, copied.index),
            host,
            serial: copied.serial,
        })
    }

    /// Waits for `chunk`, and puts it in its place in `data`.
    pub fn receive(&mut self, driver: &Driver, chunk: ChunkInFlight, data: &mut [u8]) -> Result<()> {
        let ChunkInFlight { mapping, host, serial } = chunk;
        let serial_start = padded_bytes(&host);
        let slot = mapping.read(driver, serial_start + SERIAL_BYTES, |mapped| {
            tally::verify(driver, &mapped[serial_start as usize..], serial)?;
            host_copy::copy(&mapped[..host.len()], &mut data[host.clone()]);
            Ok(())
        })?;
        driver.counters.lock().bytes_staged += host.len() as u64;
        if self.downloads.len() < SLOTS {
            self.downloads.push(slot);
        }
        Ok(())
    }
}
