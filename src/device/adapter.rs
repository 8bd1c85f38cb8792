//! The description of an adapter, without wgpu's types. An adapter is a GPU as its driver lists it, before it is opened.

use std::fmt;

use super::limits::{CARD_SUBMISSION_WORK, Limits};

/// NVIDIA's number among the makers of PCI devices.
pub(super) const NVIDIA: u32 = 0x10de;

/// What sort of hardware an adapter is. Faster sorts compare as less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A card with its own memory.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A virtual machine's share of a GPU.
    Virtual,
    /// A GPU whose driver does not say.
    Other,
    /// A driver that runs shaders on the CPU, far slower than the CPU back end.
    Software,
}

/// The graphics interface through which an adapter is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// Vulkan.
    Vulkan,
    /// Apple's Metal.
    Metal,
    /// Direct3D 12.
    Dx12,
    /// Any other, on a device that an application opened itself.
    Other,
}

/// One adapter of this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AdapterInfo {
    /// The adapter's place in [`adapters`](super::adapters).
    pub index: usize,
    /// The adapter's name, as the driver gives it.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: Kind,
    /// The interface through which it is reached.
    pub backend: Backend,
    /// The driver's name and version.
    pub driver: String,
    /// The bytes of the adapter's own memory, where the driver says: only on Vulkan.
    pub memory_bytes: Option<u64>,
    /// The adapter's limits.
    pub limits: Limits,
    /// The adapter's UUID, where the driver says: only on Vulkan.
    pub uuid: Option<String>,
    /// The adapter's PCI address, such as `0000:3b:00.0`, where the driver says.
    pub pci_address: Option<String>,
    /// The PCI number of the adapter's maker.
    pub(crate) vendor: u32,
    pub(crate) visibility: Visibility,
}

/// Whether `CUDA_VISIBLE_DEVICES` lets this process use an adapter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Visibility {
    /// The adapter may be used. `place` is where it comes in the variable's list, or 0 if no list applies to it.
    Visible { place: usize },
    /// The list leaves the adapter out.
    Hidden,
    /// The list could not be matched to the cards, so this one may be someone else's.
    Unknown { reason: String },
}

impl AdapterInfo {
    /// Describes an adapter from what wgpu knows of it, which does not include its memory, its UUID or whether it is hidden.
    pub(super) fn from_wgpu(index: usize, info: wgpu::AdapterInfo, limits: &wgpu::Limits) -> Self {
        let kind = match info.device_type {
            wgpu::DeviceType::DiscreteGpu => Kind::Discrete,
            wgpu::DeviceType::IntegratedGpu => Kind::Integrated,
            wgpu::DeviceType::VirtualGpu => Kind::Virtual,
            wgpu::DeviceType::Other => Kind::Other,
            wgpu::DeviceType::Cpu => Kind::Software,
        };
        let backend = match info.backend {
            wgpu::Backend::Vulkan => Backend::Vulkan,
            wgpu::Backend::Metal => Backend::Metal,
            wgpu::Backend::Dx12 => Backend::Dx12,
            _ => Backend::Other,
        };
        let mut limits = Limits::of(limits);
        if kind == Kind::Discrete {
            limits.submission_work = CARD_SUBMISSION_WORK;
        }
        let address = info.device_pci_bus_id;

        Self {
            index,
            name: info.name,
            kind,
            backend,
            driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
            memory_bytes: None,
            limits,
            uuid: None,
            pci_address: if address.is_empty() { None } else { Some(address) },
            vendor: info.vendor,
            visibility: Visibility::Visible { place: 0 },
        }
    }

    /// Whether the adapter is one of NVIDIA's, to which `CUDA_VISIBLE_DEVICES` applies.
    pub fn is_nvidia(&self) -> bool {
        self.vendor == NVIDIA
    }

    /// Whether `CUDA_VISIBLE_DEVICES` leaves the adapter out or could not be matched. It is then opened only by its index.
    pub fn is_hidden(&self) -> bool {
        !matches!(self.visibility, Visibility::Visible { .. })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Discrete => "discrete",
            Self::Integrated => "integrated",
            Self::Virtual => "virtual",
            Self::Other => "other",
            Self::Software => "software",
        })
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Vulkan => "vulkan",
            Self::Metal => "metal",
            Self::Dx12 => "dx12",
            Self::Other => "other",
        })
    }
}
