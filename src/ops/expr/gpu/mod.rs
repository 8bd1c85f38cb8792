//! Expressions on a GPU. A pass is prepared once for its [signature](Listing), and later launches only fill in the operands.

mod accumulation;
mod bindings;
mod division;
mod map;
mod operations;
mod plan;
mod reduce;
mod stage;

use std::sync::Arc;

use self::bindings::most_bindings;
pub(super) use self::bindings::{binding_count, fits_bindings};
use self::plan::Plan;
use super::fusion::Pass;
use super::listing::Listing;
use crate::device::check_binding_count;
use crate::{Device, Result};

/// Runs `listing` if it is one pass that `device` has prepared before, and says whether it was.
pub(super) fn launch_if_known(device: &Device, listing: &Listing) -> Result<bool> {
    let Some(gpu) = device.as_gpu() else { return Ok(false) };
    let Some(plan) = gpu.launches().get::<Plan>(&listing.signature) else { return Ok(false) };
    plan.launch(device, gpu, listing)?;
    Ok(true)
}

/// Queues `pass`, and prepares it first if the device has not met its like. `listing` lists the same expressions and outputs.
pub(super) fn run(device: &Device, pass: &Pass, listing: &Listing) -> Result<()> {
    if launch_if_known(device, listing)? {
        return Ok(());
    }
    let gpu = device.gpu_for("a generated kernel")?;

    // Every limit is checked before any memory is taken.
    for array in &listing.arrays {
        array.mirror().check_fits_gpu()?;
    }
    let plan = Arc::new(match pass {
        Pass::Map { program, outputs } => map::plan(gpu, listing, program, outputs)?,
        Pass::Reduce { reductions, epilogue, outputs } => reduce::plan(gpu, listing, reductions, epilogue, outputs)?,
    });
    check_binding_count(most_bindings(gpu, pass), gpu.limits())?;

    gpu.launches().insert(&listing.signature, plan.clone());
    plan.launch(device, gpu, listing)
}
