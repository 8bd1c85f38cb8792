//! `larmor devices`.

use std::io::{ErrorKind, Write};

use larmor::device::{self, AdapterInfo, Selector};
use larmor::{Error, Result};

pub fn run() -> Result<()> {
    let adapters = device::adapters();
    let described: String = adapters.iter().map(describe).collect();
    let automatic =
        Selector::Auto.choose(&adapters)?.map_or("cpu".to_owned(), |adapter| format!("gpu:{}", adapter.index));
    let report =
        format!("cpu    native, {} threads\n{described}auto picks {automatic}\n", rayon::current_num_threads());
    match std::io::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::invalid(format!("standard output: {error}"))),
        _ => Ok(()),
    }
}

fn describe(adapter: &AdapterInfo) -> String {
    let AdapterInfo { index, name, kind, backend, driver, limits, .. } = adapter;
    let memory = format!("binding {} MiB, buffer {} MiB", limits.binding_bytes >> 20, limits.buffer_bytes >> 20);
    let workgroup = format!("workgroup {} threads and {} KiB", limits.workgroup_size, limits.workgroup_bytes >> 10);
    format!(
        "gpu:{index}  {name}\n       {kind}, {backend}, {driver}\n       {memory}, {} bindings, {workgroup}\n",
        limits.bindings
    )
}
