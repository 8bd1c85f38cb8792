//! How much memory a computation may assume.

use sysinfo::{MemoryRefreshKind, System};

use crate::Device;

/// The memory that is assumed of a system that does not say what it has.
const ASSUMED_BYTES: u64 = 4 << 30;

/// The memory that a computation on `device` may take by default: half of the host's available memory, or of what is left
/// under a limit on this process if that is less.
///
/// On Linux, the limits are those of its control groups, such as Slurm's or a container's, and `ulimit -v` and
/// `ulimit -d`. On a GPU it is no more than half of that GPU's memory, where the driver tells it, or of its
/// [budget](crate::device::Options::memory_budget).
pub fn default_memory(device: &Device) -> u64 {
    let mut limits = vec![device.adapter().and_then(|adapter| adapter.memory_bytes), device.memory().budget_bytes];
    limits.push(Some(available_on_host().unwrap_or(ASSUMED_BYTES)));
    #[cfg(target_os = "linux")]
    limits.push(super::process_limits::bytes_left());
    limits.into_iter().flatten().min().unwrap_or(ASSUMED_BYTES) / 2
}

/// The host's available bytes, if the system tells them.
fn available_on_host() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let bytes = system.available_memory();
    (bytes > 0).then_some(bytes)
}
