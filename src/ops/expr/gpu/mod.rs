//! Expressions on a GPU. A pass is prepared once for its [signature](Listing), and later launches only fill in the operands.

mod map;
mod operations;
mod reduce;
mod stage;

use std::sync::Arc;

use smallvec::SmallVec;

use self::stage::Stage;
use super::fusion::Pass;
use super::listing::Listing;
use crate::array::{Coverage, RawArray};
use crate::device::{Commands, Gpu, GpuBuffer, check_binding_count};
use crate::{Device, Result};

/// The dispatches of one pass.
struct Plan {
    stages: Vec<Stage>,
    /// The size of the partial results that the first of two stages leaves for the second.
    partial_bytes: Option<u64>,
}

/// Runs `listing` if it is one pass that `device` has prepared before, and says whether it was.
pub(super) fn launch_if_known(device: &Device, listing: &Listing) -> Result<bool> {
    let Some(gpu) = device.as_gpu() else { return Ok(false) };
    let Some(plan) = gpu.launches().get::<Plan>(&listing.signature) else { return Ok(false) };
    plan.launch(device, gpu, listing)?;
    Ok(true)
}

/// Runs `pass`, of which `listing` is the listing.
pub(super) fn run(device: &Device, pass: &Pass, listing: &Listing) -> Result<()> {
    if launch_if_known(device, listing)? {
        return Ok(());
    }
    let gpu = device.gpu_for("a generated kernel")?;
    // Every limit is checked before any memory is taken.
    for array in &listing.arrays {
        array.mirror.check_fits_gpu()?;
    }
    let plan = Arc::new(match pass {
        Pass::Map(program, outputs) => map::plan(gpu, listing, program, outputs)?,
        Pass::Reduce(reductions, then, outputs) => reduce::plan(gpu, listing, reductions, then, outputs)?,
    });
    check_binding_count(most_bindings(gpu, pass), gpu.limits())?;
    gpu.launches().insert(&listing.signature, plan.clone());
    plan.launch(device, gpu, listing)
}

/// The bindings that `arrays` take. Views of one array share theirs.
pub(super) fn binding_count<'a>(gpu: &Gpu, arrays: impl Iterator<Item = &'a RawArray>) -> u64 {
    let mut mirrors: Vec<_> = arrays.map(|array| &array.mirror).collect();
    mirrors.sort_by_key(|mirror| Arc::as_ptr(mirror));
    mirrors.dedup_by_key(|mirror| Arc::as_ptr(mirror));
    mirrors.iter().map(|mirror| GpuBuffer::segment_count(mirror.bytes() as u64, gpu.limits())).sum()
}

pub(super) fn fits_bindings(gpu: &Gpu, pass: &Pass) -> bool {
    let for_partials = u64::from(matches!(pass, Pass::Reduce(..)));
    most_bindings(gpu, pass) + for_partials <= gpu.limits().bindings.into()
}

/// The bindings of the stage that has the most, without any for partial results.
fn most_bindings(gpu: &Gpu, pass: &Pass) -> u64 {
    match pass {
        Pass::Map(program, outputs) => binding_count(gpu, program.inputs.iter().chain(outputs)),
        Pass::Reduce(reductions, then, outputs) => {
            let for_terms = binding_count(gpu, reductions.terms.inputs.iter().chain(&reductions.stores));
            for_terms.max(binding_count(gpu, then.inputs.iter().chain(outputs)))
        }
    }
}

impl Plan {
    fn launch(&self, device: &Device, gpu: &Gpu, listing: &Listing) -> Result<()> {
        let mut buffers = SmallVec::<[Arc<GpuBuffer>; 12]>::new();
        for (place, array) in listing.arrays.iter().enumerate() {
            let coverage = if place < listing.read_count { Coverage::Keep } else { array.overwrite() };
            buffers.push(array.mirror.buffer(device, coverage)?);
        }
        let partials = self.partial_bytes.map(|bytes| gpu.allocate(bytes)).transpose()?;

        let mut commands = Commands::new();
        for stage in &self.stages {
            stage.prepare(gpu, listing, &buffers, partials.as_ref(), &mut commands)?;
        }
        gpu.enqueue(commands)?;
        for &place in &listing.outputs {
            listing.arrays[place].mirror.buffer_written();
        }
        Ok(())
    }
}
