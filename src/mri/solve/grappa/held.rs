//! Filling the replicas of a piece just as the piece itself was filled, with the same weights at the same places.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames. A replica is its k-space plus new noise.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::apply::Step;
use super::pattern::{self, Pattern, Sampled};
use super::series::{AXES, frame_at};
use crate::Result;
use crate::mri::Acquisition;

/// How each frame of one piece was filled, from the time that it has been.
#[derive(Clone, Default)]
pub(crate) struct HeldFilling(pub(super) Arc<OnceLock<Vec<FrameFilling>>>);

/// How one frame was filled.
pub(super) struct FrameFilling {
    pub time: usize,
    pub pattern: Pattern,
    pub steps: Vec<Step>,
}

/// Fills the k-space of `replica`, which is 0 where it was not sampled, by the `fillings` of its piece.
pub(super) fn fill(replica: &mut Acquisition, fillings: &[FrameFilling]) -> Result<()> {
    let (permutation, shape) = replica.axes.arrangement(replica.kspace.shape(), &AXES)?;
    let mut kspace = replica.kspace.view_mut().permute(&permutation)?.reshape(shape)?;
    for FrameFilling { time, pattern, steps } in fillings {
        let mut frame = frame_at(kspace.view(), replica.mask.as_ref(), &replica.axes, *time)?;
        for step in steps {
            step.apply(&mut frame, pattern)?;
        }
        kspace.view_mut().index_axis(0, *time)?.assign(frame.kspace()?)?;
    }
    Ok(())
}

/// The greatest acceleration of any frame of a Cartesian `piece`, if each has regularly skipped lines.
pub(crate) fn regular_acceleration(piece: &Acquisition) -> Result<Option<usize>> {
    let kspace = piece.axes.arrange(piece.kspace.view(), &AXES)?;
    let mut greatest = 1;
    for time in 0..kspace.shape()[0] {
        let frame = frame_at(kspace.clone(), piece.mask.as_ref(), &piece.axes, time)?;
        let Sampled::Regularly(pattern) = pattern::find(&frame.power) else { return Ok(None) };
        greatest = greatest.max(pattern.lattice.acceleration());
    }
    Ok(Some(greatest))
}

impl fmt::Debug for HeldFilling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GRAPPA's weights")
    }
}
