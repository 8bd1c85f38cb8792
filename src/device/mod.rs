//! Where computations run: choosing a device, and seeing what it has done.
//!
//! A [`Device`] is the native CPU back end or one opened GPU. An *adapter* is a GPU as its driver lists it, before it is opened.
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
mod command;
mod compiled;
mod counters;
mod discovery;
mod driver;
mod gpu;
mod host_access;
mod host_copy;
mod keepers;
mod kept;
mod kernel;
mod kernel_source;
mod kernel_times;
mod limits;
mod linkage;
mod mapping;
mod options;
mod pipeline;
mod plans;
mod pool;
mod queue;
mod sampler;
mod saved_pipelines;
mod selector;
mod serial_number;
mod staged_transfer;
mod staging;
mod stopwatch;
mod texture;
mod texture_copy;
mod texture_format;
mod transfer;
mod visibility;
mod vulkan;

use std::fmt;
use std::sync::{Arc, LazyLock};

pub use adapter::{AdapterInfo, Backend, Kind};
pub(crate) use buffer::GpuBuffer;
pub(crate) use command::{Command, Commands, Words};
pub use counters::{Counters, Memory};
pub use discovery::adapters;
pub(crate) use gpu::Gpu;
pub(crate) use kept::Kept;
pub(crate) use kernel::{Extent, Kernel, MOST_ELEMENTS, WORK_PER_BYTE, check_binding_count, check_element_count};
pub(crate) use kernel_source::{Access, Binding, Field, Handle, KernelSource};
pub use kernel_times::KernelTime;
pub use limits::Limits;
pub use options::Options;
pub(crate) use pipeline::{Pipeline, Resource, Shader};
pub(crate) use plans::PlanCache;
pub(crate) use sampler::GpuSampler;
pub use selector::Selector;
pub(crate) use stopwatch::Stopwatch;
pub(crate) use texture::GpuTexture;
pub use texture_format::TextureKind;
pub(crate) use texture_format::{Texel, TextureShape};
pub(crate) use transfer::Download;

use self::keepers::Keepers;
use crate::{Error, Result};

/// The CPU back end, or one opened GPU.
///
/// Clones share the device, and compare equal. Opening an adapter twice gives two devices, whose arrays cannot meet in
/// one operation.
#[derive(Clone)]
pub struct Device(Option<Arc<Gpu>>);

// The CPU back end has no state of its own, so the whole process shares its caches.
static CPU_PLANS: LazyLock<PlanCache> = LazyLock::new(PlanCache::default);
static CPU_KEEPERS: LazyLock<Arc<Keepers>> = LazyLock::new(Arc::default);

impl Device {
    /// The native CPU back end. It runs on the current rayon thread pool.
    pub fn cpu() -> Self {
        Self(None)
    }

    /// Opens the best hardware GPU, or else gives the CPU back end. It never takes a software adapter.
    ///
    /// # Errors
    /// If the best GPU's driver refuses to open it, or it is an NVIDIA card and `CUDA_VISIBLE_DEVICES` could not be matched to
    /// the cards. Having no GPU is not an error.
    pub fn auto() -> Result<Self> {
        Self::open(&Selector::Auto)
    }

    /// Opens the best adapter, even if it is a software one.
    ///
    /// # Errors
    /// If there is no adapter, the best one's driver refuses to open it, or it is an NVIDIA card and `CUDA_VISIBLE_DEVICES`
    /// could not be matched to the cards.
    pub fn gpu() -> Result<Self> {
        Self::open(&Selector::Gpu)
    }

    /// Opens the device that `selector` names.
    ///
    /// # Errors
    /// If the selector cannot [choose](Selector::choose) an adapter, or the driver refuses to open the chosen one.
    pub fn open(selector: &Selector) -> Result<Self> {
        Self::open_with(selector, &Options::default())
    }

    /// Opens the device that `selector` names, with `options` applied if it is a GPU.
    ///
    /// # Errors
    /// If the selector cannot [choose](Selector::choose) an adapter, or the driver refuses to open the chosen one.
    pub fn open_with(selector: &Selector, options: &Options) -> Result<Self> {
        // Listing the adapters would load the drivers.
        if *selector == Selector::Cpu {
            return Ok(Self::cpu());
        }
        let found = discovery::find_adapters();
        let Some(chosen) = selector.choose(&found.infos)? else { return Ok(Self::cpu()) };
        let gpu = Gpu::open(&found.handles[chosen.index], chosen.clone(), options)?;
        Ok(Self(Some(Arc::new(gpu))))
    }

    /// The adapter behind this device, with the limits in force. `None` for the CPU back end.
    pub fn adapter(&self) -> Option<&AdapterInfo> {
        self.as_gpu().map(Gpu::info)
    }

    /// What the device has done since it was opened. The CPU back end moves and compiles nothing, so its counters are all 0.
    pub fn counters(&self) -> Counters {
        self.as_gpu().map(Gpu::counters).unwrap_or_default()
    }

    /// Starts all queued work and waits for it to end. Reading an array does this by itself; timing needs it.
    ///
    /// # Errors
    /// If the GPU is lost. The CPU back end queues nothing, and never fails here.
    pub fn finish(&self) -> Result<()> {
        match self.as_gpu() {
            Some(gpu) => gpu.finish(),
            None => Ok(()),
        }
    }

    /// The memory and the cached plans that the device holds. For the CPU back end, only the plans are counted.
    pub fn memory(&self) -> Memory {
        match self.as_gpu() {
            Some(gpu) => gpu.memory(),
            None => Memory { plans: CPU_PLANS.len(), ..Memory::default() },
        }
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
    /// If this is the CPU back end or a lost GPU, or timing is started on a GPU without timestamp queries.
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
        if let Some(gpu) = self.as_gpu()
            && let Some(saved) = &gpu.saved_pipelines
        {
            saved.save()?;
        }
        Ok(())
    }

    /// Works on a wgpu device that an application has opened itself.
    pub(crate) fn adopt(device: wgpu::Device, queue: wgpu::Queue, options: &Options) -> Result<Self> {
        let gpu = Gpu::adopt(device, queue, options)?;
        Ok(Self(Some(Arc::new(gpu))))
    }

    /// The GPU, or on the CPU back end an error which says that `purpose` needs one.
    pub(crate) fn gpu_for(&self, purpose: &str) -> Result<&Gpu> {
        self.as_gpu().ok_or_else(|| Error::invalid(format!("{purpose} needs a GPU, not the CPU back end")))
    }

    /// The GPU, or `None` for the CPU back end.
    pub(crate) fn as_gpu(&self) -> Option<&Gpu> {
        self.0.as_deref()
    }

    /// The device's cache of plans.
    pub(crate) fn plans(&self) -> &PlanCache {
        match self.as_gpu() {
            Some(gpu) => gpu.plans(),
            None => &CPU_PLANS,
        }
    }

    /// The list of all that keep memory of this device between launches.
    fn keepers(&self) -> &Arc<Keepers> {
        match self.as_gpu() {
            Some(gpu) => &gpu.keepers,
            None => &CPU_KEEPERS,
        }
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
        match self.adapter() {
            Some(adapter) => f.pad(&adapter.name),
            None => f.pad("cpu"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
