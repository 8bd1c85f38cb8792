//! Uploads and downloads: straight to and from an array's own buffer on unified memory, and otherwise through staging buffers.

use wgpu::BufferUsages;

use super::mapping::Mapping;
use super::staging::{ChunkInFlight, Staging};
use super::{AdapterInfo, Backend, Gpu, GpuBuffer, Kind, host_copy};
use crate::Result;

/// For less than this, a second copy costs less than waiting for the device does.
const LEAST_MAPPED_BYTES: u64 = 4 << 20;

/// Which storage buffers the host may map.
///
/// No buffer is mapped both ways, because wgpu gives one that the host can write memory that is very slow for the host to read.
#[derive(Clone, Copy)]
pub(super) struct HostAccess {
    writes_uploads: bool,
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

/// A download that has been queued, and that [`Gpu::finish_download`] waits for.
pub(crate) struct Download(Vec<ChunkInFlight>);

impl Gpu {
    /// A plan's constants, on the device.
    pub fn table<T: bytemuck::Pod>(&self, values: &[T]) -> Result<GpuBuffer> {
        let table = self.allocate_for_upload(size_of_val(values) as u64)?;
        self.write(bytemuck::cast_slice(values), &table)?;
        self.driver().counters.lock().bytes_of_constants += size_of_val(values) as u64;
        Ok(table)
    }

    pub fn upload(&self, data: &[u8], target: &GpuBuffer) -> Result<()> {
        self.write(data, target)?;
        let mut counters = self.driver().counters.lock();
        counters.uploads += 1;
        counters.bytes_uploaded += data.len() as u64;
        Ok(())
    }

    pub fn download(&self, source: &GpuBuffer, data: &mut [u8]) -> Result<()> {
        self.read(source, data)?;
        self.count_download(data.len());
        Ok(())
    }

    /// Queues a download of the first `bytes` of a small `source` as they are now, and submits it without waiting.
    pub fn start_download(&self, source: &GpuBuffer, bytes: usize) -> Result<Download> {
        self.transfer(|staging| staging.request_all(self, source, bytes)).map(Download)
    }

    /// Submits what has been queued since, so that the GPU has work meanwhile, and waits for `download` alone.
    pub fn finish_download(&self, download: Download, data: &mut [u8]) -> Result<()> {
        self.submit([])?;
        for chunk in download.0 {
            self.transfer(|staging| staging.receive(self.driver(), chunk, data))?;
        }
        self.count_download(data.len());
        Ok(())
    }

    fn count_download(&self, bytes: usize) {
        let mut counters = self.driver().counters.lock();
        counters.downloads += 1;
        counters.bytes_downloaded += bytes as u64;
    }

    fn write(&self, data: &[u8], target: &GpuBuffer) -> Result<()> {
        self.transfer(|staging| {
            // Mapping would wait for a busy device, whereas a staged copy queues up behind its work.
            if !target.can_map(BufferUsages::MAP_WRITE) || !self.is_idle()? {
                return staging.upload(self, data, target);
            }
            for (segment, held) in target.segments() {
                let part = &data[held.start as usize..data.len().min(held.end as usize)];
                let mapped = Mapping::start(segment.buffer.clone(), wgpu::MapMode::Write, None).wait(self.driver())?;
                host_copy::fill_mapped(self.driver(), &mapped, part)?;
            }
            Ok(())
        })
    }

    pub(super) fn read(&self, source: &GpuBuffer, data: &mut [u8]) -> Result<()> {
        self.transfer(|staging| {
            if !source.can_map(BufferUsages::MAP_READ) {
                return staging.download(self, source, data);
            }
            staging.verify_work(self)?;
            // Another thread may be about to launch a kernel that reads this buffer, which must not be submitted while it is mapped.
            let mut queue = self.commands.lock();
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
        })
    }

    /// Submits what is queued, and says whether all work has ended.
    fn is_idle(&self) -> Result<bool> {
        self.submit([])?;
        self.driver().is_idle()
    }

    /// Runs a transfer, none of whose errors may reach the callbacks of an adopted device's owner.
    fn transfer<T>(&self, run: impl FnOnce(&mut Staging) -> Result<T>) -> Result<T> {
        let outcome = self.driver().catching(|| run(&mut self.staging.lock()));
        outcome.map_err(|error| self.driver().lose(&error.to_string()))?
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
            gpu.commands.lock().lose_queued(gpu.driver());
            // Later work that does run must not hide the loss.
            array.update(|array| array + 1.0).unwrap();
            device.finish().unwrap();
            let error = array.to_vec().unwrap_err();
            assert!(matches!(error, Error::DeviceLost { .. }) && error.to_string().contains("never ran"), "{error}");
        }
    }
}
