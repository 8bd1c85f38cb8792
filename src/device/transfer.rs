//! Uploads and downloads: straight to and from an array's own buffer on unified memory, and otherwise through staging buffers.

use wgpu::BufferUsages;

use super::mapping::Mapping;
use super::staged_transfer::ChunkInFlight;
use super::staging::Staging;
use super::{Gpu, GpuBuffer, host_copy};
use crate::Result;

/// A download that has been queued, and that [`Gpu::finish_download`] waits for.
pub(crate) struct Download(Vec<ChunkInFlight>);

impl Gpu {
    /// Sends a plan's constants to a new buffer on the device. They are not counted as an upload.
    pub fn table<T: bytemuck::Pod>(&self, values: &[T]) -> Result<GpuBuffer> {
        let table = self.allocate_for_upload(size_of_val(values) as u64)?;
        self.write(bytemuck::cast_slice(values), &table)?;
        self.driver().counters.lock().bytes_of_constants += size_of_val(values) as u64;
        Ok(table)
    }

    /// Sends an array's `data` to the start of `target`.
    pub fn upload(&self, data: &[u8], target: &GpuBuffer) -> Result<()> {
        self.write(data, target)?;
        let mut counters = self.driver().counters.lock();
        counters.uploads += 1;
        counters.bytes_uploaded += data.len() as u64;
        Ok(())
    }

    /// Waits for the queued work, and fills an array's `data` from the start of `source`.
    pub fn download(&self, source: &GpuBuffer, data: &mut [u8]) -> Result<()> {
        self.read(source, data)?;
        self.count_download(data.len());
        Ok(())
    }

    /// Waits for the queued work, and fills `element` from the bytes of `source` at `start`.
    pub fn download_element(&self, source: &GpuBuffer, start: usize, element: &mut [u8]) -> Result<()> {
        // A copy starts at a whole word.
        let skipped = start % wgpu::COPY_BUFFER_ALIGNMENT as usize;
        let mut bytes = vec![0; skipped + element.len()];
        self.with_staging(|staging| staging.download_at(self, source, (start - skipped) as u64, &mut bytes))?;
        element.copy_from_slice(&bytes[skipped..]);
        self.count_download(element.len());
        Ok(())
    }

    /// Queues a download of the first `bytes` of a small `source` as they are now, and submits it without waiting.
    pub fn start_download(&self, source: &GpuBuffer, bytes: usize) -> Result<Download> {
        let chunks = self.with_staging(|staging| staging.request_all(self, source, bytes))?;
        Ok(Download(chunks))
    }

    /// Waits for `download` alone, and puts it in `data`. What was queued after it is submitted first, so that the GPU has work
    /// meanwhile.
    pub fn finish_download(&self, download: Download, data: &mut [u8]) -> Result<()> {
        self.submit([])?;
        for chunk in download.0 {
            self.with_staging(|staging| staging.receive(self.driver(), chunk, data))?;
        }
        self.count_download(data.len());
        Ok(())
    }

    fn count_download(&self, bytes: usize) {
        let mut counters = self.driver().counters.lock();
        counters.downloads += 1;
        counters.bytes_downloaded += bytes as u64;
    }

    /// Copies `data` to `target` by the cheapest route, without counting an upload.
    fn write(&self, data: &[u8], target: &GpuBuffer) -> Result<()> {
        self.with_staging(|staging| {
            // Mapping would wait for a busy device, whereas a staged copy queues up behind its work.
            if target.can_map(BufferUsages::MAP_WRITE) && self.is_idle()? {
                return self.write_in_place(data, target);
            }
            staging.upload(self, data, target)
        })
    }

    /// Maps `target` itself, on an idle device, and copies `data` into it.
    fn write_in_place(&self, data: &[u8], target: &GpuBuffer) -> Result<()> {
        for (segment, held) in target.segments() {
            let end = data.len().min(held.end as usize);
            let mapped = Mapping::start(segment.buffer.clone(), wgpu::MapMode::Write, None).wait(self.driver())?;
            host_copy::fill_mapped(self.driver(), &mapped, &data[held.start as usize..end])?;
        }
        Ok(())
    }

    /// Fills `data` from `source` by the cheapest route, without counting a download.
    pub(super) fn read(&self, source: &GpuBuffer, data: &mut [u8]) -> Result<()> {
        self.with_staging(|staging| {
            if !source.can_map(BufferUsages::MAP_READ) {
                return staging.download(self, source, data);
            }
            staging.verify_work(self)?;
            self.read_in_place(source, data)
        })
    }

    /// Maps `source` itself, and copies it to `data`.
    fn read_in_place(&self, source: &GpuBuffer, data: &mut [u8]) -> Result<()> {
        // The queue stays locked. Another thread may be about to launch a kernel that reads this buffer, which must not be submitted
        // while it is mapped.
        let mut queue = self.queue.lock();
        let latest = queue.submit(self.driver())?;

        for (segment, held) in source.segments() {
            let end = data.len().min(held.end as usize);
            let part = &mut data[held.start as usize..end];
            let mapping = Mapping::start(segment.buffer.clone(), wgpu::MapMode::Read, latest.index.clone());
            mapping.read(self.driver(), held.end - held.start, |mapped| {
                host_copy::copy(&mapped[..part.len()], part);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Submits what is queued, and says whether all work has ended.
    fn is_idle(&self) -> Result<bool> {
        self.submit([])?;
        self.driver().is_idle()
    }

    /// Runs `transfer` with the staging buffers locked. None of its errors reach the callbacks of an adopted device's owner.
    fn with_staging<T>(&self, transfer: impl FnOnce(&mut Staging) -> Result<T>) -> Result<T> {
        self.driver().losing_on_error(|| transfer(&mut self.staging.lock()))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Device, Error, NDArray};

    #[test]
    fn work_that_never_ran_is_a_lost_device_and_not_stale_data() {
        // The longer array is read from its own buffer where memory is unified.
        for len in [4, 2 << 20] {
            let device = Device::gpu().unwrap();
            let gpu = device.as_gpu().unwrap();
            let mut array = NDArray::<f32>::zeros(len).unwrap().on(&device);
            array.assign(1.0).unwrap();
            assert_eq!(array.host().unwrap()[[3]], 1.0);

            array.assign(2.0).unwrap();
            gpu.queue.lock().lose_queued(gpu.driver());
            // Later work that does run must not hide the loss.
            array.update(|array| array + 1.0).unwrap();
            device.finish().unwrap();
            let error = array.to_vec().unwrap_err();
            assert!(matches!(error, Error::DeviceLost { .. }) && error.to_string().contains("never ran"), "{error}");
        }
    }
}
