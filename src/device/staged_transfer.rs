//! Uploads and downloads through staging buffers, a chunk at a time.
//!
//! A *slot* is one staging buffer. Every downloaded chunk is followed in its slot by the device's serial number, which shows that
//! the work before it has run.

use std::collections::VecDeque;
use std::ops::Range;

use super::command::{BufferPosition, Command};
use super::driver::Driver;
use super::mapping::Mapping;
use super::serial_number::{self, SERIAL_NUMBER_BYTES};
use super::staging::{SLOTS, Staging};
use super::{Gpu, GpuBuffer, host_copy};
use crate::Result;

const LEAST_SLOT_BYTES: u64 = 64 << 10;
const MOST_CHUNK_BYTES: usize = 16 << 20;
/// A download's slot has this much more, for the serial number. Mapped sizes come in multiples of 8.
const SLOT_TAIL_BYTES: u64 = 8;

/// A piece of a transfer that lies in one segment of the array's buffer and fits one slot.
struct Chunk {
    on_device: BufferPosition,
    /// The chunk's bytes among the host's data.
    on_host: Range<usize>,
}

/// A chunk that is on its way to the host.
pub(super) struct ChunkInFlight {
    slot: Mapping,
    on_host: Range<usize>,
    /// The serial number that must follow its data.
    serial_number: u32,
}

/// The bytes that the device copies for a chunk of `len` bytes.
fn padded_bytes(len: usize) -> u64 {
    (len as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT)
}

/// The size of slot to ask for, for a chunk of `len` bytes. Slots come in few sizes, so that they can be reused.
fn slot_bytes(len: usize) -> u64 {
    padded_bytes(len).next_power_of_two().max(LEAST_SLOT_BYTES)
}

/// Cuts the first `bytes` of `buffer` into chunks.
fn chunks(buffer: &GpuBuffer, bytes: usize) -> impl Iterator<Item = Chunk> {
    buffer.segments().flat_map(move |(segment, held)| {
        let wanted = held.start as usize..bytes.min(held.end as usize);
        chunks_of_segment(&segment.buffer, wanted)
    })
}

/// Cuts the bytes `on_host`, which lie from the start of `segment` on, into chunks.
fn chunks_of_segment(segment: &wgpu::Buffer, on_host: Range<usize>) -> impl Iterator<Item = Chunk> {
    on_host.clone().step_by(MOST_CHUNK_BYTES).map(move |start| Chunk {
        on_device: BufferPosition::new(segment, (start - on_host.start) as u64),
        on_host: start..on_host.end.min(start + MOST_CHUNK_BYTES),
    })
}

impl Staging {
    /// Sends `data` to the start of `target`. It returns once `data` has been read; the device may still be copying.
    pub fn upload(&mut self, gpu: &Gpu, data: &[u8], target: &GpuBuffer) -> Result<()> {
        let driver = gpu.driver();
        for chunk in chunks(target, data.len()) {
            let part = &data[chunk.on_host];
            let slot = self.take_upload_slot(driver, slot_bytes(part.len()))?;
            host_copy::fill_mapped(driver, &slot, part)?;

            let from = BufferPosition::new(&slot, 0);
            let submission =
                gpu.submit([Command::Copy { from, to: chunk.on_device, bytes: padded_bytes(part.len()) }])?;
            self.return_upload_slot(slot, submission.index);
        }
        driver.counters.lock().bytes_staged += data.len() as u64;
        Ok(())
    }

    /// Fills `data` from the start of `source`, and waits for that.
    pub fn download(&mut self, gpu: &Gpu, source: &GpuBuffer, data: &mut [u8]) -> Result<()> {
        let mut in_flight = VecDeque::new();
        for chunk in chunks(source, data.len()) {
            if in_flight.len() == SLOTS
                && let Some(oldest) = in_flight.pop_front()
            {
                self.receive(gpu.driver(), oldest, data)?;
            }
            in_flight.push_back(self.request(gpu, Some(chunk))?);
        }

        for chunk in in_flight {
            self.receive(gpu.driver(), chunk, data)?;
        }
        Ok(())
    }

    /// Fills the few bytes of `data` from those of `source` at `start`, and waits for that. They lie in one segment.
    pub fn download_at(&mut self, gpu: &Gpu, source: &GpuBuffer, start: u64, data: &mut [u8]) -> Result<()> {
        let (segment, held) = source.segments().find(|(_, held)| held.contains(&start)).expect("it is in the buffer");
        let on_device = BufferPosition::new(&segment.buffer, start - held.start);
        let chunk = self.request(gpu, Some(Chunk { on_device, on_host: 0..data.len() }))?;
        self.receive(gpu.driver(), chunk, data)
    }

    /// Starts to download the first `bytes` of `source` all at once, which suits only a small array.
    pub fn request_all(&mut self, gpu: &Gpu, source: &GpuBuffer, bytes: usize) -> Result<Vec<ChunkInFlight>> {
        let mut in_flight = Vec::new();
        for chunk in chunks(source, bytes) {
            in_flight.push(self.request(gpu, Some(chunk))?);
        }
        Ok(in_flight)
    }

    /// Waits for all queued work, and fails if any of it was lost.
    pub fn verify_work(&mut self, gpu: &Gpu) -> Result<()> {
        let only_serial_number = self.request(gpu, None)?;
        self.receive(gpu.driver(), only_serial_number, &mut [])
    }

    /// Submits the copy to a slot of `chunk`, if there is one, and then of the serial number.
    fn request(&mut self, gpu: &Gpu, chunk: Option<Chunk>) -> Result<ChunkInFlight> {
        let on_host = match &chunk {
            Some(chunk) => chunk.on_host.clone(),
            None => 0..0,
        };
        let slot = self.take_download_slot(gpu.driver(), slot_bytes(on_host.len()) + SLOT_TAIL_BYTES)?;

        let bytes = padded_bytes(on_host.len());
        let copy_serial_number = Command::CopySerialNumber { to: BufferPosition::new(&slot, bytes) };
        let submission = match chunk {
            Some(chunk) => {
                let copy_data = Command::Copy { from: chunk.on_device, to: BufferPosition::new(&slot, 0), bytes };
                gpu.submit([copy_data, copy_serial_number])?
            }
            None => gpu.submit([copy_serial_number])?,
        };

        let slot = Mapping::start(slot, wgpu::MapMode::Read, submission.index);
        Ok(ChunkInFlight { slot, on_host, serial_number: submission.serial_number })
    }

    /// Waits for `chunk`, checks its serial number, and puts it in its place in `data`.
    pub fn receive(&mut self, driver: &Driver, chunk: ChunkInFlight, data: &mut [u8]) -> Result<()> {
        let part = &mut data[chunk.on_host];
        let data_end = padded_bytes(part.len());
        let slot = chunk.slot.read(driver, data_end + SERIAL_NUMBER_BYTES, |mapped| {
            serial_number::verify(driver, &mapped[data_end as usize..], chunk.serial_number)?;
            host_copy::copy(&mapped[..part.len()], part);
            Ok(())
        })?;

        driver.counters.lock().bytes_staged += part.len() as u64;
        self.return_download_slot(slot);
        Ok(())
    }
}
