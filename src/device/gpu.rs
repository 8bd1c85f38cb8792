//! One opened GPU: its memory, transfers and queue, behind one shared handle.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::commands::CommandQueue;
use super::driver::Driver;
use super::pool::Pool;
use super::staging::Staging;
use super::{
    AdapterInfo, Command, Counters, GpuBuffer, GpuTexture, Limits, Memory, Options, PlanCache, Texel, TextureShape,
};
use crate::{Error, Result};

/// Locks are taken in the order of the fields.
pub(crate) struct Gpu {
    info: AdapterInfo,
    pub(super) shader_checks: bool,
    shader_folder: Option<PathBuf>,
    pub(super) parameter_arena: wgpu::Buffer,
    plans: PlanCache,
    pub(super) pipelines: PlanCache,
    staging: Mutex<Staging>,
    commands: Mutex<CommandQueue>,
    pool: Arc<Pool>,
    driver: Arc<Driver>,
}

impl Gpu {
    pub(super) fn open(adapter: &wgpu::Adapter, info: AdapterInfo, options: &Options) -> Result<Self> {
        use wgpu::Features as Feature;
        let useful =
            Feature::TIMESTAMP_QUERY | Feature::FLOAT32_FILTERABLE | Feature::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES;
        let (required_features, required_limits) = (adapter.features() & useful, adapter.limits());
        let descriptor =
            wgpu::DeviceDescriptor { label: Some("larmor"), required_features, required_limits, ..Default::default() };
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
        let (commands, parameter_arena) = CommandQueue::new(&driver)?;
        Ok(Self {
            info: AdapterInfo { limits: options.lower(info.limits), ..info },
            shader_checks: options.shader_checks,
            shader_folder: options.shader_folder.clone(),
            parameter_arena,
            plans: PlanCache::default(),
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

    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// Saves a kernel's code, if the options ask for that.
    pub fn show_shader(&self, label: &str, code: &str) -> Result<()> {
        let Some(folder) = &self.shader_folder else { return Ok(()) };
        let path =
            folder.join(format!("{label} {:016x}.wgsl", BuildHasherDefault::<DefaultHasher>::new().hash_one(code)));
        std::fs::write(&path, code).map_err(|cause| Error::io(&path, cause))
    }

    /// Memory with any content.
    pub fn allocate(&self, bytes: u64) -> Result<GpuBuffer> {
        self.making_room(|| GpuBuffer::new(&self.pool, bytes, self.limits().binding_bytes))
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
                self.plans.clear();
                self.pool.clear();
                // Dropped buffers are freed only once the work that uses them has ended.
                self.finish()?;
                allocate()
            }
            other => other,
        }
    }

    pub fn memory(&self) -> Memory {
        let (used_bytes, pooled_bytes, budget_bytes) = self.pool.usage();
        Memory { used_bytes, pooled_bytes, budget_bytes, plans: self.plans.len(), pipelines: self.pipelines.len() }
    }

    pub fn clear_caches(&self) {
        self.plans.clear();
        self.pipelines.clear();
        self.pool.clear();
        *self.staging.lock() = Staging::default();
    }

    pub fn has(&self, features: wgpu::Features) -> bool {
        self.driver.device.features().contains(features)
    }

    /// Runs a transfer, none of whose errors may reach the callbacks of an adopted device's owner.
    pub(super) fn transfer(&self, run: impl FnOnce(&mut Staging) -> Result<()>) -> Result<()> {
        let outcome = self.driver.catching(|| run(&mut self.staging.lock()));
        outcome.map_err(|error| self.driver.lose(&error.to_string()))?
    }

    /// A plan's constants, on the device.
    pub fn table<T: bytemuck::Pod>(&self, values: &[T]) -> Result<GpuBuffer> {
        let table = self.allocate(size_of_val(values) as u64)?;
        self.transfer(|staging| staging.upload(self, bytemuck::cast_slice(values), &table))?;
        self.driver.counters.lock().bytes_of_constants += size_of_val(values) as u64;
        Ok(table)
    }

    pub fn upload(&self, data: &[u8], target: &GpuBuffer) -> Result<()> {
        self.transfer(|staging| staging.upload(self, data, target))?;
        let mut counters = self.driver.counters.lock();
        counters.uploads += 1;
        counters.bytes_uploaded += data.len() as u64;
        Ok(())
    }

    pub fn download(&self, source: &GpuBuffer, data: &mut [u8]) -> Result<()> {
        self.transfer(|staging| staging.download(self, source, data))?;
        let mut counters = self.driver.counters.lock();
        counters.downloads += 1;
        counters.bytes_downloaded += data.len() as u64;
        Ok(())
    }

    /// Queues `commands` with no other thread's between them. It fails only if the device is lost.
    pub fn enqueue(&self, commands: impl IntoIterator<Item = Command>) -> Result<()> {
        self.driver.check_alive()?;
        let mut queue = self.commands.lock();
        commands.into_iter().try_for_each(|command| queue.push(&self.driver, command))
    }

    /// Queues `commands`, and submits them with all that came before.
    pub fn submit(&self, commands: impl IntoIterator<Item = Command>) -> Result<Option<wgpu::SubmissionIndex>> {
        self.enqueue(commands)?;
        self.commands.lock().submit(&self.driver)
    }

    pub fn finish(&self) -> Result<()> {
        self.driver.wait(self.submit([])?)
    }
}
