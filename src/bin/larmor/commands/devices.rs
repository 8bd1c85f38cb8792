//! `larmor devices`, which lists the devices that can compute.

use larmor::Result;
use larmor::device::{self, AdapterInfo, Selector};

use crate::messages::print;

pub fn run() -> Result<()> {
    let adapters = device::adapters();
    let described: String = adapters.iter().map(describe).collect();
    let automatic = match Selector::Auto.choose(&adapters) {
        Ok(Some(adapter)) => format!("gpu:{}", adapter.index),
        Ok(None) => "cpu".to_owned(),
        Err(error) => format!("nothing: {error}"),
    };
    print(&format!("cpu    native, {} threads\n{described}auto picks {automatic}\n", rayon::current_num_threads()))
}

/// The lines for one `adapter`: its name, and under that what it is and its limits.
fn describe(adapter: &AdapterInfo) -> String {
    let AdapterInfo { index, name, kind, backend, driver, limits, .. } = adapter;
    let mut sizes = Vec::new();
    if let Some(bytes) = adapter.memory_bytes {
        sizes.push(format!("memory {} MiB", bytes >> 20));
    }
    sizes.push(format!("binding {} MiB, buffer {} MiB", limits.binding_bytes >> 20, limits.buffer_bytes >> 20));
    sizes.push(format!("{} bindings", limits.bindings));
    sizes.push(format!("workgroup {} threads and {} KiB", limits.workgroup_size, limits.workgroup_bytes >> 10));

    let mut lines = vec![format!("{kind}, {backend}, {driver}"), sizes.join(", ")];
    if let Some(uuid) = &adapter.uuid {
        lines.push(format!("UUID {uuid}"));
    }
    if let Some(address) = &adapter.pci_address {
        lines.push(format!("PCI address {address}"));
    }
    if adapter.is_hidden() {
        lines.push("not named by CUDA_VISIBLE_DEVICES".into());
    }
    format!("gpu:{index}  {name}\n       {}\n", lines.join("\n       "))
}
