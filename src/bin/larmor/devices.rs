//! `larmor devices`.

use larmor::Result;
use larmor::device::{self, AdapterInfo, Selector};

pub fn run() -> Result<()> {
    let adapters = device::adapters();
    let described: String = adapters.iter().map(describe).collect();
    let automatic =
        Selector::Auto.choose(&adapters)?.map_or("cpu".to_owned(), |adapter| format!("gpu:{}", adapter.index));
    let report =
        format!("cpu    native, {} threads\n{described}auto picks {automatic}\n", rayon::current_num_threads());
    crate::print(&report)
}

fn describe(adapter: &AdapterInfo) -> String {
    let AdapterInfo { index, name, kind, backend, driver, limits, .. } = adapter;
    let own = adapter.memory_bytes.map(|bytes| format!("memory {} MiB, ", bytes >> 20)).unwrap_or_default();
    let memory = format!("{own}binding {} MiB, buffer {} MiB", limits.binding_bytes >> 20, limits.buffer_bytes >> 20);
    let workgroup = format!("workgroup {} threads and {} KiB", limits.workgroup_size, limits.workgroup_bytes >> 10);
    format!(
        "gpu:{index}  {name}\n       {kind}, {backend}, {driver}\n       {memory}, {} bindings, {workgroup}\n",
        limits.bindings
    )
}
