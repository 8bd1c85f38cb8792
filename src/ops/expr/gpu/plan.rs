//! A pass that has been prepared for a GPU, and its launch on the arrays at hand.

use std::sync::Arc;

use smallvec::SmallVec;

use super::stage::Stage;
use crate::device::{Commands, Gpu, GpuBuffer};
use crate::ops::expr::listing::Listing;
use crate::{Device, Result};

/// The kernels of one pass.
pub(super) struct Plan {
    pub stages: Vec<Stage>,
    /// The size of the partial results that the first of two stages leaves for the second.
    pub partial_bytes: Option<u64>,
}

impl Plan {
    /// Queues the stages, on the arrays and scalars of `listing`, which has the signature that this plan was made for.
    pub fn launch(&self, device: &Device, gpu: &Gpu, listing: &Listing) -> Result<()> {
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
        let partials = match self.partial_bytes {
            Some(bytes) => Some(gpu.allocate(bytes)?),
            None => None,
        };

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
