//! `larmor devices`.

use larmor::Result;
use larmor::device::{self, AdapterInfo, Selector};

pub fn run() -> Result<()> {
    let adapters = device::adapters();
    let described: String = adapters.iter().map(describe).collect();
    let automatic = match Selector::Auto.choose(&adapters) {
        Ok(Some(adapter)) => format!("gpu:{}", adapter.index),
        Ok(None) => "cpu".to_owned(),
        Err(error) => format!("nothing: {error}"),
    };
    let report =
        format!("cpu    native, {} threads\n{described}auto picks {automatic}\n", rayon::current_num_threads());
    crate::print(&report)
}

fn describe(adapter: &AdapterInfo) -> String {
    let AdapterInfo { index, name, kind, backend, driver, limits, .. } = adapter;
    let own = adapter.memory_bytes.map(|bytes| format!("memory {} MiB, ", bytes >> 20)).unwrap_or_default();
    let memory = format!("{own}binding {} MiB, buffer {} MiB", limits.binding_bytes >> 20, limits.buffer_bytes >> 20);
    let workgroup = format!("workgroup {} threads and {} KiB", limits.workgroup_size, limits.workgroup_bytes >> 10);
    let mut lines =
        vec![format!("{kind}, {backend}, {driver}"), format!("{memory}, {} bindings, {workgroup}", limits.bindings)];
    lines.extend(adapter.uuid.as_ref().map(|uuid| format!("UUID {uuid}")));
    lines.extend(adapter.pci_address.as_ref().map(|address| format!("PCI address {address}")));
    if adapter.is_hidden() {
        lines.push("not named by CUDA_VISIBLE_DEVICES".into());
    }
    format!("gpu:{index}  {name}\n       {}\n", lines.join("\n       "))
}
