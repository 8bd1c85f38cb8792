//! One opened GPU: its memory, caches and queue, behind one shared handle.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::driver::Driver;
use super::host_access::HostAccess;
use super::keepers::Keepers;
use super::kernel_times::KernelTimer;
use super::plans::LaunchCache;
use super::pool::Pool;
use super::queue::{CommandQueue, Submission};
use super::saved_pipelines::SavedPipelines;
use super::staging::Staging;
use super::{
    AdapterInfo, Command, Counters, GpuBuffer, GpuTexture, KernelTime, Limits, Memory, Options, PlanCache, Texel,
    TextureShape,
};
use crate::{Error, Result};

/// All the state of one opened GPU. To rule out deadlock, locks are taken in the order of the fields.
pub(crate) struct Gpu {
    info: AdapterInfo,
    /// Whether wgpu adds bounds checks to the built-in kernels.
    pub(super) shader_checks: bool,
    /// Where the code of each compiled kernel is saved, if anywhere.
    pub(super) shader_folder: Option<PathBuf>,
    host_access: HostAccess,
    /// The uniform buffer from which every launch reads its parameters.
    pub(super) parameter_buffer: wgpu::Buffer,
    pub(super) saved_pipelines: Option<SavedPipelines>,
    pub(super) keepers: Arc<Keepers>,
    plans: PlanCache,
    launches: LaunchCache,
    /// The compiled built-in kernels.
    pub(super) pipelines: PlanCache,
    pub(super) staging: Mutex<Staging>,
    pub(super) queue: Mutex<CommandQueue>,
    pool: Arc<Pool>,
    driver: Arc<Driver>,
}

impl Gpu {
    /// Opens `adapter` with its full limits, and with those optional features that are of use.
    pub(super) fn open(adapter: &wgpu::Adapter, info: AdapterInfo, options: &Options) -> Result<Self> {
        let mut useful = wgpu::Features::TIMESTAMP_QUERY
            | wgpu::Features::FLOAT32_FILTERABLE
            | wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES
            | wgpu::Features::PIPELINE_CACHE;
        if HostAccess::is_unified(&info) {
            useful |= wgpu::Features::MAPPABLE_PRIMARY_BUFFERS;
        }
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("larmor"),
            required_features: adapter.features() & useful,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::Driver { device: info.name.clone(), cause: error.to_string() })?;

        let driver = Driver::new(device, queue, info.name.clone());
        driver.take_over_callbacks();
        Self::new(driver, info, options)
    }

    /// Works on an application's device, whose callbacks stay the application's own.
    pub(super) fn adopt(device: wgpu::Device, queue: wgpu::Queue, options: &Options) -> Result<Self> {
        let info = AdapterInfo::from_wgpu(0, device.adapter_info(), &device.limits());
        Self::new(Driver::new(device, queue, info.name.clone()), info, options)
    }

    fn new(driver: Driver, info: AdapterInfo, options: &Options) -> Result<Self> {
        let driver = Arc::new(driver);
        let info = AdapterInfo { limits: options.lower(info.limits), ..info };
        let queue = CommandQueue::new(&driver, info.limits.submission_work)?;
        let saved_pipelines = match &options.pipeline_folder {
            Some(folder) => SavedPipelines::load(&driver, folder)?,
            None => None,
        };
        Ok(Self {
            shader_checks: options.shader_checks,
            shader_folder: options.shader_folder.clone(),
            host_access: HostAccess::new(&info, driver.device.features()),
            info,
            parameter_buffer: queue.parameter_buffer().clone(),
            saved_pipelines,
            keepers: Arc::default(),
            plans: PlanCache::default(),
            launches: LaunchCache::default(),
            pipelines: PlanCache::default(),
            staging: Mutex::default(),
            queue: Mutex::new(queue),
            pool: Arc::new(Pool::new(driver.clone(), options)),
            driver,
        })
    }

    pub fn info(&self) -> &AdapterInfo {
        &self.info
    }

    pub fn limits(&self) -> &Limits {
        &self.info.limits
    }

    pub fn counters(&self) -> Counters {
        *self.driver.counters.lock()
    }

    pub fn plans(&self) -> &PlanCache {
        &self.plans
    }

    pub fn launches(&self) -> &LaunchCache {
        &self.launches
    }

    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// Allocates memory with any content, for kernels to fill.
    pub fn allocate(&self, bytes: u64) -> Result<GpuBuffer> {
        let usage = self.host_access.for_result(bytes);
        self.allocate_making_room(|| GpuBuffer::new(&self.pool, bytes, usage, self.limits().binding_bytes))
    }

    /// Allocates memory with any content, for the host to fill.
    pub fn allocate_for_upload(&self, bytes: u64) -> Result<GpuBuffer> {
        let usage = self.host_access.for_upload(bytes);
        self.allocate_making_room(|| GpuBuffer::new(&self.pool, bytes, usage, self.limits().binding_bytes))
    }

    /// Allocates a texture with any content.
    pub fn allocate_texture(&self, shape: TextureShape, texel: Texel) -> Result<GpuTexture> {
        self.allocate_making_room(|| GpuTexture::new(&self.pool, shape, texel, self.limits()))
    }

    /// Calls `allocate`. If memory runs out, gives up what is only kept for reuse and tries once more.
    fn allocate_making_room<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        self.driver.check_alive()?;
        match allocate() {
            Err(Error::OutOfMemory { .. }) => {
                self.release_memory();
                // Dropped buffers are freed only once the work that uses them has ended.
                self.finish()?;
                allocate()
            }
            other => other,
        }
    }

    /// Gives up the memory that is only kept for reuse. The pool comes last, as the others return their buffers to it.
    fn release_memory(&self) {
        self.keepers.release_all();
        self.plans.clear();
        self.pool.clear();
    }

    pub fn memory(&self) -> Memory {
        let of_pool = self.pool.memory();
        Memory { plans: self.plans.len(), pipelines: self.pipelines.len(), ..of_pool }
    }

    pub fn clear_caches(&self) {
        self.launches.clear();
        self.pipelines.clear();
        self.driver.bind_groups.clear();
        self.release_memory();
        *self.staging.lock() = Staging::default();
    }

    /// Whether the device was opened with these optional features.
    pub fn has_features(&self, features: wgpu::Features) -> bool {
        self.driver.device.features().contains(features)
    }

    /// Queues `commands` with no other thread's between them. It fails only if the device is lost.
    pub fn enqueue(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        self.driver.check_alive()?;
        let mut queue = self.queue.lock();
        for command in commands {
            queue.push(&self.driver, command)?;
        }
        Ok(())
    }

    /// Queues `commands`, and submits them with all that came before and nothing after.
    pub fn submit(&self, commands: impl IntoIterator<Item = Command>) -> Result<Submission> {
        self.driver.check_alive()?;
        let mut queue = self.queue.lock();
        for command in commands {
            queue.push(&self.driver, command)?;
        }
        queue.submit(&self.driver)
    }

    /// Submits all queued work, and waits for it to end.
    pub fn finish(&self) -> Result<()> {
        let latest = self.submit([])?;
        self.driver.wait(latest.index)
    }

    /// Starts or stops timing the kernels that are queued from here on.
    pub fn time_kernels(&self, is_on: bool) -> Result<()> {
        if is_on && !self.has_features(wgpu::Features::TIMESTAMP_QUERY) {
            return Err(Error::invalid(format!(
                "{} has no timestamp queries, so it cannot time kernels",
                self.info.name
            )));
        }
        let mut queue = self.queue.lock();
        queue.submit(&self.driver)?;
        queue.timer = if is_on { Some(KernelTimer::new(&self.driver)?) } else { None };
        Ok(())
    }

    /// Waits for the queued work, and returns each kernel's time since the last call.
    pub fn take_kernel_times(&self) -> Result<Vec<KernelTime>> {
        let mut queue = self.queue.lock();
        queue.submit(&self.driver)?;
        let Some(timer) = &mut queue.timer else {
            return Err(Error::invalid("no kernels are timed; call `time_kernels` first"));
        };
        self.driver.losing_on_error(|| timer.take_totals(&self.driver))
    }
}
