//! The program's share of a GPU: how it is opened, and what is said and kept when the work is done.

use std::path::PathBuf;

use larmor::device::{self, AdapterInfo, Kind, Selector};
use larmor::{Device, Result};

use crate::note;

#[derive(clap::Args)]
pub struct GpuOptions {
    /// The most GPU memory to hold [default: the card's, divided among the ranks that share it]
    #[arg(long, value_name = "SIZE", value_parser = crate::values::bytes)]
    gpu_memory: Option<u64>,
    /// Do on the CPU what is too large for the GPU, as --device auto does
    #[arg(long)]
    pub or_cpu: bool,
    /// Where compiled kernels are kept between runs [default: larmor, in the user's cache folder]
    #[arg(long, value_name = "FOLDER", env = "LARMOR_CACHE")]
    cache: Option<PathBuf>,
}

impl GpuOptions {
    pub fn open(&self, selector: &Selector) -> Result<Device> {
        let mut options = device::Options::default();
        if let Some(bytes) = self.gpu_memory {
            options = options.memory_budget(bytes);
        }
        if let Some(folder) = self.cache.clone().or_else(|| Some(dirs::cache_dir()?.join("larmor"))) {
            options = options.pipeline_folder(folder);
        }
        Device::open_with(selector, &options)
    }
}

/// The part of its card's memory that falls to `rank`, of the `ranks` of a machine. `None` if it has the card to itself.
pub fn share_of_card(selector: &Selector, rank: usize, ranks: usize, adapters: &[AdapterInfo]) -> Result<Option<u64>> {
    let own = selector.for_rank(rank, adapters)?;
    let mut sharers = 0;
    for other in 0..ranks {
        sharers += u64::from(selector.for_rank(other, adapters)? == own);
    }
    let memory = own.choose(adapters)?.and_then(|adapter| adapter.memory_bytes);
    Ok(memory.filter(|_| sharers > 1).map(|bytes| bytes / sharers))
}

/// Keeps the kernels of `device`, which `selector` chose, and says if it may not be the one that was meant.
pub fn close(device: &Device, selector: &Selector) {
    if device.counters().compilations > 0
        && let Err(error) = device.save_pipelines()
    {
        note(format!(
            "the compiled kernels could not be kept for the next run ({error}); --cache names another folder"
        ));
    }
    let adapter = device.adapter();
    if adapter.is_some_and(AdapterInfo::is_hidden) {
        note(format!("ran on {device}, which CUDA_VISIBLE_DEVICES does not name"));
    }
    let is_left_to_us = matches!(selector, Selector::Auto | Selector::Gpu);
    if is_left_to_us && has_been_given_cards() && !adapter.is_some_and(AdapterInfo::is_nvidia) {
        note(format!(
            "CUDA_VISIBLE_DEVICES could not be matched to any adapter of `larmor devices`, so this ran on {device}"
        ));
    }
    if adapter.is_some_and(|adapter| adapter.kind == Kind::Software) {
        note(format!("ran on {device}, a software adapter; --device cpu is much faster"));
    }
}

fn has_been_given_cards() -> bool {
    // These are the ways in which users and Slurm say that there are none.
    std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| !matches!(list.trim(), "" | "-1" | "NoDevFiles"))
}
