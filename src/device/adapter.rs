//! The machine's adapters, described without wgpu's types.

use std::fmt;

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
}

/// Lists the machine's adapters. Without a driver, the list is empty.
pub fn adapters() -> Vec<AdapterInfo> {
    enumerate().into_iter().map(|(info, _)| info).collect()
}

pub(super) fn enumerate() -> Vec<(AdapterInfo, wgpu::Adapter)> {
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
    pollster::block_on(instance.enumerate_adapters(backends))
        .into_iter()
        .enumerate()
        .map(|(index, adapter)| {
            (
                AdapterInfo {
                    memory_bytes: memory_bytes(&adapter),
                    ..describe(index, adapter.get_info(), &adapter.limits())
                },
                adapter,
            )
        })
        .collect()
}

/// The size of the largest heap that is local to the device.
#[cfg(not(target_vendor = "apple"))]
fn memory_bytes(adapter: &wgpu::Adapter) -> Option<u64> {
    const DEVICE_LOCAL: u32 = 1;
    // SAFETY: the handles are only asked a question, while wgpu keeps them alive.
    let properties = unsafe {
        let vulkan = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        vulkan.shared_instance().raw_instance().get_physical_device_memory_properties(vulkan.raw_physical_device())
    };
    properties
        .memory_heaps_as_slice()
        .iter()
        .filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0)
        .map(|heap| heap.size)
        .max()
}

#[cfg(target_vendor = "apple")]
fn memory_bytes(_: &wgpu::Adapter) -> Option<u64> {
    None
}

pub(super) fn describe(index: usize, info: wgpu::AdapterInfo, limits: &wgpu::Limits) -> AdapterInfo {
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
        limits: Limits::of(limits),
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
        crate::error::check_limit("the number of workgroups in a launch", groups, most * most)?;
        let rows = groups.div_ceil(most).max(1);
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
