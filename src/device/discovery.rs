//! Asking the drivers which adapters the machine has.

use parking_lot::Mutex;

use super::{AdapterInfo, visibility, vulkan};

const BACKENDS: wgpu::Backends = wgpu::Backends::VULKAN.union(wgpu::Backends::METAL).union(wgpu::Backends::DX12);

/// One instance serves for good: loading the drivers is slow, and some crash when they are unloaded beside other threads.
static INSTANCE: Mutex<Option<wgpu::Instance>> = Mutex::new(None);

/// The machine's adapters. Both lists are in the same order.
pub(super) struct FoundAdapters {
    pub infos: Vec<AdapterInfo>,
    /// What wgpu needs to open each.
    pub handles: Vec<wgpu::Adapter>,
}

/// Lists the machine's adapters. Without a driver, the list is empty.
pub fn adapters() -> Vec<AdapterInfo> {
    find_adapters().infos
}

pub(super) fn find_adapters() -> FoundAdapters {
    let mut instance = INSTANCE.lock();
    let instance = instance.get_or_insert_with(load_drivers);
    let handles = pollster::block_on(instance.enumerate_adapters(BACKENDS));

    let mut infos = Vec::new();
    for (index, handle) in handles.iter().enumerate() {
        let mut info = AdapterInfo::from_wgpu(index, handle.get_info(), &handle.limits());
        if let Some(details) = vulkan::details(handle) {
            info.memory_bytes = details.memory_bytes;
            info.uuid = details.uuid;
        }
        infos.push(info);
    }
    visibility::apply_environment(&mut infos);
    FoundAdapters { infos, handles }
}

fn load_drivers() -> wgpu::Instance {
    // wgpu's default flags would load the validation layers into every debug build.
    let flags = wgpu::InstanceFlags::empty().with_env();
    let defaults = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    wgpu::Instance::new(wgpu::InstanceDescriptor { backends: BACKENDS, flags, ..defaults })
}
