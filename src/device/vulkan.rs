//! What Vulkan knows of an adapter and wgpu does not pass on.

/// The facts about an adapter that only Vulkan gives.
pub(super) struct Details {
    /// The size of the largest heap that is local to the device.
    pub memory_bytes: Option<u64>,
    /// The UUID as `nvidia-smi -L` prints it, without the `GPU-`.
    pub uuid: Option<String>,
}

/// Asks Vulkan about `adapter`. Gives `None` for an adapter on another back end.
#[cfg(not(target_vendor = "apple"))]
pub(super) fn details(adapter: &wgpu::Adapter) -> Option<Details> {
    use ash::vk;

    // SAFETY: the handles are only asked questions, while wgpu keeps them alive.
    let vulkan = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>()? };
    let instance = vulkan.shared_instance().raw_instance();
    let device = vulkan.raw_physical_device();

    // SAFETY: this only asks a question of handles that wgpu keeps alive.
    let memory = unsafe { instance.get_physical_device_memory_properties(device) };
    let heaps = memory.memory_heaps_as_slice().iter();
    let local_heaps = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let mut details = Details { memory_bytes: local_heaps.map(|heap| heap.size).max(), uuid: None };

    let device_version = vulkan.physical_device_capabilities().properties().api_version;
    if device_version.min(vulkan.shared_instance().instance_api_version()) >= vk::API_VERSION_1_1 {
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
        // SAFETY: wgpu keeps the handles alive, and Vulkan 1.1 has this function and these properties.
        unsafe { instance.get_physical_device_properties2(device, &mut properties) };
        let digits = format!("{:032x}", u128::from_be_bytes(ids.device_uuid));
        details.uuid = Some([0..8, 8..12, 12..16, 16..20, 20..32].map(|group| &digits[group]).join("-"));
    }
    Some(details)
}

/// Apple's systems have no Vulkan.
#[cfg(target_vendor = "apple")]
pub(super) fn details(_: &wgpu::Adapter) -> Option<Details> {
    None
}
