//! What `--stats` says of a device.

use larmor::device::KernelTime;
use larmor::{Device, Result};
use serde_json::{Value, json};

/// Its counters, and its kernels' times if it `times_kernels`.
pub fn of_device(device: &Device, times_kernels: bool) -> Result<Value> {
    let counters = device.counters();
    let mut kernels = Value::Null;
    if times_kernels {
        kernels = device.take_kernel_times()?.iter().map(of_kernel).collect();
    }
    Ok(json!({
        "uploads": counters.uploads,
        "downloads": counters.downloads,
        "bytes_uploaded": counters.bytes_uploaded,
        "bytes_downloaded": counters.bytes_downloaded,
        "bytes_of_constants": counters.bytes_of_constants,
        "bytes_staged": counters.bytes_staged,
        "dispatches": counters.dispatches,
        "submissions": counters.submissions,
        "allocations": counters.allocations,
        "compilations": counters.compilations,
        "shaders_generated": counters.shaders_generated,
        "bind_groups": counters.bind_groups,
        "peak_bytes": counters.peak_bytes,
        "kernels": kernels,
    }))
}

fn of_kernel(kernel: &KernelTime) -> Value {
    json!({
        "family": kernel.family,
        "name": kernel.name,
        "dispatches": kernel.dispatches,
        "seconds": kernel.duration.as_secs_f64(),
        "workgroups": kernel.workgroups,
        "threads": kernel.threads,
    })
}
