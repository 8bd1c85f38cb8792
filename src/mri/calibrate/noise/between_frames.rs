//! The noise of a series, from the differences between samples that neighbouring frames both have.
//!
//! A coarse image has signal even at the edge of k-space, and several times the noise may be found there. Most of that signal is the same
//! in the next frame, and the noise is not.

use std::f32::consts::SQRT_2;

use super::{Position, median_deviation, outermost, samples_at};
use crate::Result;
use crate::mri::pieces::batch::{Batch, COILS, TIME};
use crate::ops::Axes;

/// With fewer differences than this for each coil, the median eigenvalue of their covariance is too low.
const FEWEST_PER_COIL: usize = 4;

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
    let differences = (samples.view().slice(0, count..)? - samples.view().slice(0, ..count)?).eval()?;
    Ok(Some(median_deviation(differences)? / SQRT_2))
}
