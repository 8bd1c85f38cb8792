//! The noise of a series, from the samples that neighbouring frames both have.
//!
//! A coarse image has signal even at the edge of k-space, and several times the noise may be found there. The next frame has nearly the same
//! signal, but other noise. So if the coils of two frames are taken together, the lower half of their covariance's eigenvalues is noise.

use super::{Position, outermost, principal_deviation, samples_at};
use crate::mri::pieces::batch::{Batch, COILS, TIME};
use crate::ops::Axes;
use crate::{Order, Result};

/// With fewer pairs of samples than this for each coil, the lower eigenvalues of their covariance are far too low.
const FEWEST_PER_COIL: usize = 12;

/// The root mean square of the noise, from those of the `taken` positions that the next frame has too. It is `None` if they are too few.
pub(super) fn deviation(batch: &Batch, taken: &[Position]) -> Result<Option<f32>> {
    let frames = batch.kspace.shape()[TIME];
    let has_own_trajectories = batch.points.as_ref().is_some_and(|points| points.shape()[0] > 1);
    if frames == 1 || has_own_trajectories {
        return Ok(None);
    }

    let is_taken = batch.sampled()?.min(Axes::keep(COILS)).eval()?;
    let is_taken = is_taken.view().broadcast(batch.kspace.shape())?;
    let is_taken = is_taken.host()?;
    let mut shared = Vec::new();
    for position in taken {
        let mut index = position.index.clone();
        index[TIME] += 1;
        if is_taken.get(&index).is_some_and(|&flag| flag != 0) {
            shared.push(Position { index, radius_sq: position.radius_sq });
        }
    }

    let later = outermost(shared);
    let count = later.len();
    if count < FEWEST_PER_COIL * batch.coils() {
        return Ok(None);
    }
    let mut earlier = later.clone();
    for index in &mut earlier {
        index[TIME] -= 1;
    }
    let samples = samples_at(batch, &[earlier, later].concat())?;
    let coils = samples.shape()[1];
    let of_both_frames = samples.reshape(([count, 2 * coils], Order::ColumnMajor))?;
    principal_deviation(of_both_frames, coils + coils / 2).map(Some)
}
