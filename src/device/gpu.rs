//! One opened GPU: its memory, caches and queue, behind one shared handle.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::commands::{CommandQueue, Submission};
use super::driver::Driver;
use super::kept::Keepers;
use super::kernel_times::{KernelTimer, kernel_name};
use super::plans::LaunchCache;
use super::pool::Pool;
use super::saved_pipelines::SavedPipelines;
use super::staging::Staging;
use super::transfer::HostAccess;
use super::{
    AdapterInfo, Command, Counters, GpuBuffer, GpuTexture, KernelTime, Limits, Memory, Options, PlanCache, Shader,
    Texel, TextureShape,
};
use crate::{Error, Result};

/// Locks are taken in the order of the fields.
pub(crate) struct Gpu {
    info: AdapterInfo,
    pub(super) shader_checks: bool,
    shader_folder: Option<PathBuf>,
    host_access: HostAccess,
    pub(super) parameter_arena: wgpu::Buffer,
    pub(super) saved_pipelines: Option<SavedPipelines>,
    pub(super) keepers: Arc<Keepers>,
    plans: PlanCache,
    launches: LaunchCache,
    pub(super) pipelines: PlanCache,
    pub(super) staging: Mutex<Staging>,
    pub(super) commands: Mutex<CommandQueue>,
    pool: Arc<Pool>,
    driver: Arc<Driver>,
}

impl Gpu {
    pub(super) fn open(adapter: &wgpu::Adapter, info: AdapterInfo, options: &Options) -> Result<Self> {
        use wgpu::Features as Feature;
        let mut useful = Feature::TIMESTAMP_QUERY
            | Feature::FLOAT32_FILTERABLE
            | Feature::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES
            | Feature::PIPELINE_CACHE;
        useful.set(Feature::MAPPABLE_PRIMARY_BUFFERS, HostAccess::is_unified(&info));
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("larmor"),
            required_features: adapter.features() & useful,
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::Driver { device: info.name.clone(), cause: error.to_string() })?;
        let driver = Driver::new(device, queue, info.name.clone());
        driver.own_callbacks();
        Self::new(driver, info, options)
    }

    /// An application's device, whose callbacks stay its own.
    pub(super) fn adopt(device: wgpu::Device, queue: wgpu::Queue, options: &Options) -> Result<Self> {
        let info = super::adapter::describe(0, device.adapter_info(), &device.limits());
        Self::new(Driver::new(device, queue, info.name.clone()), info, options)
    }

    fn new(driver: Driver, info: AdapterInfo, options: &Options) -> Result<Self> {
        let driver = Arc::new(driver);
        let info = AdapterInfo { limits: options.lower(info.limits), ..info };
        let (commands, parameter_arena) = CommandQueue::new(&driver, info.limits.submission_work)?;
        let saved_pipelines = match &options.pipeline_folder {
            Some(folder) => SavedPipelines::load(&driver, folder)?,
            None => None,
        };
        Ok(Self {
            shader_checks: options.shader_checks,
            shader_folder: options.shader_folder.clone(),
            host_access: HostAccess::new(&info, driver.device.features()),
            info,
            parameter_arena,
            saved_pipelines,
            keepers: Arc::default(),
            plans: PlanCache::default(),
            launches: LaunchCache::default(),
            pipelines: PlanCache::default(),
            staging: Mutex::default(),
            commands: Mutex::new(commands),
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

    /// Saves a kernel's code, if the options ask for that.
    pub(super) fn show_shader(&self, shader: &Shader, fingerprint: u64) -> Result<()> {
        let Some(folder) = &self.shader_folder else { return Ok(()) };
        let path = folder.join(kernel_name(shader.label, fingerprint) + ".wgsl");
        std::fs::write(&path, shader.code).map_err(|cause| Error::io(&path, cause))
    }

    /// Memory with any content, for kernels to fill.
    pub fn allocate(&self, bytes: u64) -> Result<GpuBuffer> {
        let usage = self.host_access.for_result(bytes);
        self.making_room(|| GpuBuffer::new(&self.pool, bytes, usage, self.limits().binding_bytes))
    }

    /// Memory with any content, for the host to fill.
    pub fn allocate_for_upload(&self, bytes: u64) -> Result<GpuBuffer> {
        let usage = self.host_access.for_upload(bytes);
        self.making_room(|| GpuBuffer::new(&self.pool, bytes, usage, self.limits().binding_bytes))
    }

    /// A texture with any content.
    pub fn allocate_texture(&self, shape: TextureShape, texel: Texel) -> Result<GpuTexture> {
        self.making_room(|| GpuTexture::new(&self.pool, shape, texel, self.limits()))
    }

    /// If memory runs out, gives up what is only kept for reuse and tries once more.
    fn making_room<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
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

    /// The pool comes last, as the others return their buffers to it.
    fn release_memory(&self) {
        self.keepers.release_all();
        self.plans.clear();
        self.pool.clear();
    }

    pub fn memory(&self) -> Memory {
        let (used_bytes, pooled_bytes, budget_bytes) = self.pool.usage();
        Memory { used_bytes, pooled_bytes, budget_bytes, plans: self.plans.len(), pipelines: self.pipelines.len() }
    }

    pub fn clear_caches(&self) {
        self.launches.clear();
        self.pipelines.clear();
        self.driver.bind_groups.clear();
        self.release_memory();
        *self.staging.lock() = Staging::default();
    }

    pub fn has(&self, features: wgpu::Features) -> bool {
        self.driver.device.features().contains(features)
    }

    /// Queues `commands` with no other thread's between them. It fails only if the device is lost.
    pub fn enqueue(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        self.driver.check_alive()?;
        let mut queue = self.commands.lock();
        commands.into_iter().try_for_each(|command| queue.push(&self.driver, command))
    }

    /// Queues `commands`, and submits them with all that came before and nothing after.
    pub fn submit(&self, commands: impl IntoIterator<Item = Command>) -> Result<Submission> {
        self.driver.check_alive()?;
        let mut queue = self.commands.lock();
        for command in commands {
            queue.push(&self.driver, command)?;
        }
        queue.submit(&self.driver)
    }

    pub fn finish(&self) -> Result<()> {
        self.driver.wait(self.submit([])?.index)
    }

    pub fn time_kernels(&self, is_on: bool) -> Result<()> {
        if is_on && !self.has(wgpu::Features::TIMESTAMP_QUERY) {
            return Err(Error::invalid(format!(
                "{} has no timestamp queries, so it cannot time kernels",
                self.info.name
            )));
        }
        let mut queue = self.commands.lock();
        queue.submit(&self.driver)?;
        queue.timer = if is_on { Some(KernelTimer::new(&self.driver)?) } else { None };
        Ok(())
    }

    pub fn take_kernel_times(&self) -> Result<Vec<KernelTime>> {
        let mut queue = self.commands.lock();
        queue.submit(&self.driver)?;
        let timer =
            queue.timer.as_mut().ok_or_else(|| Error::invalid("no kernels are timed; call `time_kernels` first"))?;
        let outcome = self.driver.catching(|| timer.take(&self.driver));
        outcome.map_err(|error| self.driver.lose(&error.to_string()))?
    }
}
