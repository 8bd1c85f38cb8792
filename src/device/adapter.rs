//! The machine's adapters, described without wgpu's types.

use std::fmt;

use super::visibility::{self, Visibility};
use super::vulkan;

/// The operations that one submission may hold. Windows resets a GPU after 2 s, and at 500 GFLOP/s for a weak card and 100 for a
/// weak integrated GPU, these take about a third of one.
const CARD_SUBMISSION_WORK: u64 = 1 << 37;
const OTHER_SUBMISSION_WORK: u64 = 1 << 35;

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

/// The limits of an adapter that matter to arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes in one storage binding. A larger array spans several.
    pub binding_bytes: u64,
    /// The bytes in one buffer.
    pub buffer_bytes: u64,
    /// The storage bindings of one kernel.
    pub bindings: u32,
    /// The bytes of memory that a workgroup shares.
    pub workgroup_bytes: u32,
    /// The invocations in a workgroup.
    pub workgroup_size: u32,
    /// The workgroups along one dimension of a dispatch.
    pub workgroups_per_dimension: u32,
    /// The texels along a side of a 1-D, a 2-D and a 3-D texture.
    pub texture_side: [u32; 3],
    /// The layers of a 2-D array texture.
    pub texture_layers: u32,
    /// The arithmetic operations, roughly counted, in one submission. A launch with more is cut into several dispatches.
    pub submission_work: u64,
    pub(crate) tuning: super::options::Tuning,
}

/// One adapter of this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AdapterInfo {
    /// Its place in [`adapters`].
    pub index: usize,
    /// Its name, as the driver gives it.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: Kind,
    /// The interface through which it is reached.
    pub backend: Backend,
    /// The driver's name and version.
    pub driver: String,
    /// The bytes of its own memory, where the driver says: only on Vulkan.
    pub memory_bytes: Option<u64>,
    /// Its limits.
    pub limits: Limits,
    /// Its UUID, where the driver says: only on Vulkan.
    pub uuid: Option<String>,
    /// Its PCI address, such as `0000:3b:00.0`, where the driver says.
    pub pci_address: Option<String>,
    /// Its maker's PCI number.
    pub(crate) vendor: u32,
    pub(crate) visibility: Visibility,
}

/// Lists the machine's adapters. Without a driver, the list is empty.
pub fn adapters() -> Vec<AdapterInfo> {
    enumerate().0
}

/// The adapters as we describe them, and as wgpu has them.
pub(super) fn enumerate() -> (Vec<AdapterInfo>, Vec<wgpu::Adapter>) {
    let backends = wgpu::Backends::VULKAN | wgpu::Backends::METAL | wgpu::Backends::DX12;
    // One instance for good: loading the drivers is slow, and some crash when they are unloaded beside other threads.
    static INSTANCE: parking_lot::Mutex<Option<wgpu::Instance>> = parking_lot::Mutex::new(None);
    let mut instance = INSTANCE.lock();
    let instance = instance.get_or_insert_with(|| {
        // wgpu's default flags would load the validation layers into every debug build.
        let flags = wgpu::InstanceFlags::empty().with_env();
        let defaults = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
        wgpu::Instance::new(wgpu::InstanceDescriptor { backends, flags, ..defaults })
    });
    let handles = pollster::block_on(instance.enumerate_adapters(backends));
    let mut infos = Vec::new();
    for (index, handle) in handles.iter().enumerate() {
        let vulkan::Details { memory_bytes, uuid } = vulkan::details(handle).unwrap_or_default();
        infos.push(AdapterInfo { memory_bytes, uuid, ..describe(index, handle.get_info(), &handle.limits()) });
    }
    visibility::apply_environment(&mut infos);
    (infos, handles)
}

pub(super) fn describe(index: usize, info: wgpu::AdapterInfo, limits: &wgpu::Limits) -> AdapterInfo {
    let mut limits = Limits::of(limits);
    if info.device_type == wgpu::DeviceType::DiscreteGpu {
        limits.submission_work = CARD_SUBMISSION_WORK;
    }
    AdapterInfo {
        index,
        name: info.name,
        kind: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => Kind::Discrete,
            wgpu::DeviceType::IntegratedGpu => Kind::Integrated,
            wgpu::DeviceType::VirtualGpu => Kind::Virtual,
            wgpu::DeviceType::Other => Kind::Other,
            wgpu::DeviceType::Cpu => Kind::Software,
        },
        backend: match info.backend {
            wgpu::Backend::Vulkan => Backend::Vulkan,
            wgpu::Backend::Metal => Backend::Metal,
            wgpu::Backend::Dx12 => Backend::Dx12,
            _ => Backend::Other,
        },
        driver: format!("{} {}", info.driver, info.driver_info).trim().to_owned(),
        memory_bytes: None,
        limits,
        uuid: None,
        pci_address: Some(info.device_pci_bus_id).filter(|address| !address.is_empty()),
        vendor: info.vendor,
        visibility: Visibility::Visible(0),
    }
}

impl Limits {
    pub(crate) fn of(limits: &wgpu::Limits) -> Self {
        // Metal counts every kind of buffer together, and needs room for the parameters.
        let all_buffers = limits.max_buffers_and_acceleration_structures_per_shader_stage.saturating_sub(1);
        Self {
            binding_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            buffer_bytes: limits.max_buffer_size,
            bindings: (limits.max_storage_buffers_per_shader_stage)
                .min(limits.max_bindings_per_bind_group - 1)
                .min(all_buffers),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
            workgroup_size: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x),
            workgroups_per_dimension: limits.max_compute_workgroups_per_dimension,
            submission_work: OTHER_SUBMISSION_WORK,
            tuning: Default::default(),
            texture_side: [
                limits.max_texture_dimension_1d,
                limits.max_texture_dimension_2d,
                limits.max_texture_dimension_3d,
            ],
            texture_layers: limits.max_texture_array_layers,
        }
    }

    /// The dimensions of a dispatch with at least `groups` workgroups.
    pub(crate) fn rectangle(&self, groups: u64) -> crate::Result<[u32; 3]> {
        let most = u64::from(self.workgroups_per_dimension);
        if groups <= most {
            return Ok([groups as u32, 1, 1]);
        }
        crate::error::check_limit("the number of workgroups in a launch", groups, most * most)?;
        let rows = groups.div_ceil(most);
        Ok([groups.div_ceil(rows) as u32, rows as u32, 1])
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
