//! How much memory a computation may assume.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::Device;

/// For a system that does not say what it has.
const ASSUMED_BYTES: u64 = 4 << 30;

/// Half of the host's available memory, within any limit on this process's control group, such as Slurm's or a container's.
/// On a GPU it is no more than half of that GPU's memory, where the driver tells it, or of its [budget](crate::device::Options::memory_budget).
pub fn default_memory(device: &Device) -> u64 {
    let on_device = device.adapter().and_then(|adapter| adapter.memory_bytes);
    [on_device, device.memory().budget_bytes].into_iter().flatten().fold(on_host().unwrap_or(ASSUMED_BYTES), u64::min)
        / 2
}

fn on_host() -> Option<u64> {
    let (mut system, id) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[id]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let of_group =
        system.process(id).and_then(|process| process.cgroup_limits()).map_or(u64::MAX, |limits| limits.total_memory);
    Some(system.available_memory().min(of_group)).filter(|&bytes| bytes > 0)
}
