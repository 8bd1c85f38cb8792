//! The program's share of a GPU, and what is said and kept when the work is done.

use larmor::device::{AdapterInfo, Kind, Selector};
use larmor::{Device, Result};

use crate::messages::note;

/// The part of its card's memory that falls to `rank`, of the `ranks` of a machine. `None` if it has the card to itself.
pub fn share_of_card(selector: &Selector, rank: usize, ranks: usize, adapters: &[AdapterInfo]) -> Result<Option<u64>> {
    let own = selector.for_rank(rank, adapters)?;
    let mut sharers = 0;
    for other in 0..ranks {
        sharers += u64::from(selector.for_rank(other, adapters)? == own);
    }
    match own.choose(adapters)?.and_then(|adapter| adapter.memory_bytes) {
        Some(bytes) if sharers > 1 => Ok(Some(bytes / sharers)),
        _ => Ok(None),
    }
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

/// Whether `CUDA_VISIBLE_DEVICES` names any card.
fn has_been_given_cards() -> bool {
    // These are the ways in which users and Slurm say that there are none.
    std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| !matches!(list.trim(), "" | "-1" | "NoDevFiles"))
}
