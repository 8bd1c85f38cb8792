//! Where computations run: choosing a device, and seeing what it has done.
//!
//! ```
//! use larmor::{Device, device};
//! for adapter in device::adapters() {
//!     println!("{}: {} ({})", adapter.index, adapter.name, adapter.kind);
//! }
//! let device = Device::open(&"auto".parse()?)?;
//! println!("running on {device}");
//! # Ok::<(), larmor::Error>(())
//! ```

mod adapter;
mod bind_groups;
mod buffer;
mod commands;
mod counters;
mod driver;
mod gpu;
mod host_copy;
mod kept;
mod kernel;
mod kernel_times;
mod linkage;
mod mapping;
mod options;
mod pipeline;
mod plans;
mod pool;
mod saved_pipelines;
mod selector;
mod staging;
mod stopwatch;
mod tally;
mod texture;
mod transfer;
mod visibility;
mod vulkan;

use std::fmt;
use std::sync::{Arc, LazyLock};

pub use adapter::{AdapterInfo, Backend, Kind, Limits, adapters};
pub(crate) use buffer::GpuBuffer;
pub(crate) use commands::{Command, Commands, Words};
pub use counters::{Counters, Memory};
pub(crate) use gpu::Gpu;
pub(crate) use kept::Kept;
pub(crate) use kernel::{
    Access, Binding, Extent, Field, Handle, Kernel, KernelSource, MOST_ELEMENTS, WORK_PER_BYTE, check_binding_count,
    check_element_count,
};
pub use kernel_times::KernelTime;
pub use options::Options;
pub(crate) use pipeline::{Pipeline, Resource, Shader};
pub(crate) use plans::PlanCache;
pub use selector::Selector;
pub(crate) use stopwatch::Stopwatch;
pub use texture::TextureKind;
pub(crate) use texture::{GpuSampler, GpuTexture, Texel, TextureShape};
pub(crate) use transfer::Download;

use self::kept::Keepers;
use crate::Result;

/// The CPU back end, or one opened GPU.
///
/// Clones share the device, and compare equal. Opening an adapter twice gives two devices, whose arrays cannot meet in
/// one operation.
#[derive(Clone)]
pub struct Device(Option<Arc<Gpu>>);

static CPU_PLANS: LazyLock<PlanCache> = LazyLock::new(PlanCache::default);
static CPU_KEEPERS: LazyLock<Arc<Keepers>> = LazyLock::new(Arc::default);

impl Device {
    /// The native CPU back end. It runs on the current rayon thread pool.
    pub fn cpu() -> Self {
        Self(None)
    }

    /// The best hardware GPU, or else the CPU back end. Never a software adapter.
    pub fn auto() -> Result<Self> {
        Self::open(&Selector::Auto)
    }

    /// The best adapter, even if it is a software one.
    pub fn gpu() -> Result<Self> {
        Self::open(&Selector::Gpu)
    }

    /// The device that `selector` names.
    pub fn open(selector: &Selector) -> Result<Self> {
        Self::open_with(selector, &Options::default())
    }

    /// The device that `selector` names, with `options` applied if it is a GPU.
    pub fn open_with(selector: &Selector, options: &Options) -> Result<Self> {
        if *selector == Selector::Cpu {
            return Ok(Self::cpu());
        }
        let (infos, handles) = adapter::enumerate();
        match selector.choose(&infos)? {
            Some(info) => Ok(Self(Some(Arc::new(Gpu::open(&handles[info.index], info.clone(), options)?)))),
            None => Ok(Self::cpu()),
        }
    }

    /// The adapter behind this device, with the limits in force. `None` for the CPU back end.
    pub fn adapter(&self) -> Option<&AdapterInfo> {
        self.as_gpu().map(Gpu::info)
    }

    /// What the device has done since it was opened. The CPU back end moves and compiles nothing, so its are all 0.
    pub fn counters(&self) -> Counters {
        self.as_gpu().map(Gpu::counters).unwrap_or_default()
    }

    /// Starts all queued work and waits for it to end. Reading an array does this by itself; timing needs it.
    pub fn finish(&self) -> Result<()> {
        self.as_gpu().map_or(Ok(()), Gpu::finish)
    }

    /// The memory and the cached plans that it holds. For the CPU back end, only the plans are counted.
    pub fn memory(&self) -> Memory {
        self.as_gpu().map_or_else(|| Memory { plans: CPU_PLANS.len(), ..Memory::default() }, Gpu::memory)
    }

    /// Drops the cached plans and kernels, the pool, the staging memory, and the tables and temporary arrays that operators and
    /// chains keep for this device. Arrays are not affected.
    pub fn clear_caches(&self) {
        match self.as_gpu() {
            Some(gpu) => gpu.clear_caches(),
            None => {
                CPU_KEEPERS.release_all();
                CPU_PLANS.clear();
            }
        }
    }

    /// Starts or stops timing each kernel on the device. That costs the host a few microseconds a dispatch.
    ///
    /// ```
    /// use larmor::{Complex32, Device, NDArray};
    /// let gpu = Device::gpu()?;
    /// gpu.time_kernels(true)?;
    /// NDArray::<Complex32>::zeros([8, 64])?.on(&gpu).fft(&[1])?;
    /// let times = gpu.take_kernel_times()?;
    /// assert_eq!((times[0].family, times[0].dispatches), ("fft", 1));
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// On the CPU back end, and on a GPU without timestamp queries.
    pub fn time_kernels(&self, is_on: bool) -> Result<()> {
        self.gpu_for("timing kernels")?.time_kernels(is_on)
    }

    /// Waits for the queued work, and returns each kernel's time since the last call, longest first.
    ///
    /// # Errors
    /// If [`time_kernels`](Self::time_kernels) is not on, or the device is lost.
    pub fn take_kernel_times(&self) -> Result<Vec<KernelTime>> {
        self.gpu_for("timing kernels")?.take_kernel_times()
    }

    /// Saves the kernels compiled so far to the [pipeline folder](Options::pipeline_folder), for later runs. Does nothing if
    /// there is no such folder, or the back end cannot use one.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save_pipelines(&self) -> Result<()> {
        match self.as_gpu().and_then(|gpu| gpu.saved_pipelines.as_ref()) {
            Some(saved) => saved.save(),
            None => Ok(()),
        }
    }

    pub(crate) fn adopt(device: wgpu::Device, queue: wgpu::Queue, options: &Options) -> Result<Self> {
        Ok(Self(Some(Arc::new(Gpu::adopt(device, queue, options)?))))
    }

    /// The GPU, for `purpose`, which the CPU back end cannot serve.
    pub(crate) fn gpu_for(&self, purpose: &str) -> Result<&Gpu> {
        self.as_gpu().ok_or_else(|| crate::Error::invalid(format!("{purpose} needs a GPU, not the CPU back end")))
    }

    pub(crate) fn as_gpu(&self) -> Option<&Gpu> {
        self.0.as_deref()
    }

    pub(crate) fn plans(&self) -> &PlanCache {
        self.as_gpu().map_or(&CPU_PLANS, Gpu::plans)
    }

    fn keepers(&self) -> &Arc<Keepers> {
        self.as_gpu().map_or(&CPU_KEEPERS, |gpu| &gpu.keepers)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.adapter().map_or("cpu", |adapter| &adapter.name))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
