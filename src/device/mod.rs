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
mod buffer;
mod commands;
mod counters;
mod driver;
mod gpu;
mod kernel;
mod linkage;
mod options;
mod pipeline;
mod plans;
mod pool;
mod selector;
mod staging;
mod stopwatch;
mod texture;

use std::fmt;
use std::sync::{Arc, LazyLock};

pub use adapter::{AdapterInfo, Backend, Kind, Limits, adapters};
pub(crate) use buffer::GpuBuffer;
pub(crate) use commands::Command;
pub use counters::{Counters, Memory};
pub(crate) use gpu::Gpu;
pub(crate) use kernel::{Access, Binding, Handle, Kernel, MOST_ELEMENTS};
pub use options::Options;
pub(crate) use pipeline::Pipeline;
pub(crate) use plans::PlanCache;
pub use selector::Selector;
pub(crate) use stopwatch::Stopwatch;
pub use texture::TextureKind;
pub(crate) use texture::{GpuTexture, Texel, TextureShape};

use crate::Result;

/// The CPU back end, or one opened GPU.
///
/// Clones share the device, and compare equal. Opening an adapter twice gives two devices, whose arrays cannot meet in
/// one operation.
#[derive(Clone)]
pub struct Device(Option<Arc<Gpu>>);

static CPU_PLANS: LazyLock<PlanCache> = LazyLock::new(PlanCache::default);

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
        let (infos, handles): (Vec<_>, Vec<_>) = adapter::enumerate().into_iter().unzip();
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

    /// Drops the cached plans and kernels, the pool and the staging memory. Arrays are not affected.
    pub fn clear_caches(&self) {
        self.as_gpu().map_or_else(|| CPU_PLANS.clear(), Gpu::clear_caches);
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
