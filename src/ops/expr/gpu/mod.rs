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
use crate::array::RawRef;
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
        array.mirror().check_fits_gpu()?;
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
pub(super) fn binding_count<'a>(gpu: &Gpu, arrays: impl Iterator<Item = &'a RawRef>) -> u64 {
    let mut mirrors: Vec<_> = arrays.map(RawRef::mirror).collect();
    mirrors.sort_by_key(|mirror| std::ptr::from_ref(*mirror));
    mirrors.dedup_by_key(|mirror| std::ptr::from_ref(*mirror));
    mirrors.iter().map(|mirror| GpuBuffer::segment_count(mirror.bytes() as u64, gpu.limits())).sum()
}

pub(super) fn fits_bindings(gpu: &Gpu, pass: &Pass) -> bool {
    let for_partials = u64::from(matches!(pass, Pass::Reduce(..)));
    most_bindings(gpu, pass) + for_partials <= gpu.limits().bindings.into()
}

/// The bindings of the stage that has the most, without any for partial results.
fn most_bindings(gpu: &Gpu, pass: &Pass) -> u64 {
    match pass {
        Pass::Map(program, outputs) => binding_count(gpu, program.operands(outputs)),
        Pass::Reduce(reductions, then, outputs) => {
            let for_terms = binding_count(gpu, reductions.terms.operands(&reductions.stores));
            for_terms.max(binding_count(gpu, then.operands(outputs)))
        }
    }
}

impl Plan {
    fn launch(&self, device: &Device, gpu: &Gpu, listing: &Listing) -> Result<()> {
        let mut buffers = SmallVec::<[Arc<GpuBuffer>; 12]>::new();
        for array in &listing.arrays[..listing.read_count] {
            buffers.push(array.mirror().buffer(device)?);
        }
        for (output, &place) in listing.outputs.iter().zip(&listing.output_places) {
            // An output that is also read has its buffer already.
            if place == buffers.len() {
                buffers.push(output.buffer_to_overwrite(device)?);
            }
        }
        let partials = self.partial_bytes.map(|bytes| gpu.allocate(bytes)).transpose()?;

        let mut commands = Commands::new();
        for stage in &self.stages {
            stage.prepare(gpu, listing, &buffers, partials.as_ref(), &mut commands)?;
        }
        gpu.enqueue(commands)?;
        for output in listing.outputs {
            output.buffer_written();
        }
        Ok(())
    }
}
