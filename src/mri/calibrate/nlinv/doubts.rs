//! When NLINV cannot be trusted: what it refuses before the fit, and what it warns of.
//!
//! An image and maps that fit the data can still be wrong. If only every other line is sampled, the folded image fits as well as the
//! true one. Only neighbouring lines near the centre of k-space tell the two apart.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use super::centre::{CentralData, filled_side};
use crate::mri::calibrate::noise::Noise;
use crate::mri::pieces::batch::{Batch, TIME};
use crate::{ArrayRef, Error, Result};

/// Neighbouring samples count within a box of this side about the middle of k-space.
const CORE_SIDE: usize = 9;
/// With fewer neighbours in a row, the fit is ambiguous.
const LEAST_NEIGHBOURS: usize = 2;
/// With fewer neighbours in a row, a ghost often remains.
const ENOUGH_NEIGHBOURS: usize = 4;
/// Beyond this acceleration of the centre along one axis, ghosts remain even with many coils. With four lines at the middle, every
/// fourth line is within it, and every fifth is not.
const GREATEST_ACCELERATION: f32 = 3.5;
/// A centre with less than this share of the mean power of k-space has no echo in it. One of pure noise has all of that power.
const LEAST_CENTRAL_POWER: f32 = 0.25;
/// One image and smooth maps explain all but this share of the central samples' norm, apart from their noise.
const GREATEST_MISFIT: f32 = 0.035;
/// The estimate of the noise may be this many times too low.
const NOISE_MARGIN: f32 = 1.2;

/// Refuses the `centre` of a `piece` of `batch` if it cannot tell the maps, and gives a warning if it barely can.
pub(super) fn check_centre(centre: &CentralData, batch: &Batch, piece: usize) -> Result<Option<String>> {
    if !centre.norm.is_finite() {
        return Err(Error::invalid("the data hold NaN, infinity, or values beyond single precision"));
    }

    let core = centre.is_sampled.pad_or_crop(&batch.size.map(|len| len.min(CORE_SIDE)))?;
    let mut warning = None;
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        let len = core.shape()[axis];
        let neighbours = longest_run(&core, axis)?;
        if neighbours < LEAST_NEIGHBOURS.min(len) {
            return Err(Error::invalid(format!(
                "coil maps need a fully sampled centre of k-space, if only of {LEAST_NEIGHBOURS} neighbouring lines for NLINV, and \
                 along {name} it has no neighbours; give the maps, or check that the centre is in the middle"
            )));
        }
        if neighbours < ENOUGH_NEIGHBOURS.min(len) {
            warning = Some(format!(
                "warning: along {name}, the centre of k-space has only {neighbours} neighbouring lines, which may leave a ghost \
                 even with NLINV"
            ));
        }
    }

    if lacks_echo(centre, batch, piece)? {
        return Err(Error::invalid(
            "NLINV finds far less signal in the middle of k-space than elsewhere; give the maps, or check that the centre is in the middle",
        ));
    }
    Ok(warning)
}

/// A warning if the Cartesian `centre` of a piece of `batch` has too few samples for its coils.
///
/// The misfit cannot tell that: the fewer the samples, the more closely a folded image fits them.
pub(super) fn warning_of_acceleration(centre: &CentralData, batch: &Batch) -> Result<Option<String>> {
    if batch.points.is_some() || batch.calibration.is_some() {
        return Ok(None);
    }
    let side = filled_side(batch.size);
    let is_sampled = centre.is_sampled.pad_or_crop(&batch.size.map(|len| len.min(side)))?;
    let acceleration = is_sampled.len() as f32 / centre.total_weight;

    let mut axes_with_gaps = 0;
    for (axis, &len) in is_sampled.shape().iter().enumerate() {
        if longest_run(&is_sampled, axis)? < len {
            axes_with_gaps += 1;
        }
    }
    // About half of the samples go to the image, and the rest must tell the maps.
    let coils = batch.coils();
    let limit_of_coils = (coils + 1) as f32 / 2.0;
    let limit_of_axes = GREATEST_ACCELERATION.powi(axes_with_gaps.max(1));
    if acceleration <= limit_of_coils.min(limit_of_axes) {
        return Ok(None);
    }
    Ok(Some(format!(
        "warning: the acceleration is too high for NLINV with {coils} coils and so few lines at the centre of k-space, so the image \
         may be folded; give the maps"
    )))
}

/// The most sampled points in a row along `axis` of the mask `is_sampled`.
fn longest_run(is_sampled: &ArrayRef<u32>, axis: usize) -> Result<usize> {
    let flags = is_sampled.view().moveaxis(axis, 2)?.to_vec()?;
    let mut longest = 0;
    for line in flags.chunks(is_sampled.shape()[axis]) {
        for run in line.split(|&flag| flag == 0) {
            longest = longest.max(run.len());
        }
    }
    Ok(longest)
}

/// Whether the middle of the `centre` of a `piece` is much weaker than the rest of its k-space, as it is if the echo lies in the corners.
fn lacks_echo(centre: &CentralData, batch: &Batch, piece: usize) -> Result<bool> {
    if batch.points.is_some() || batch.calibration.is_some() {
        return Ok(centre.norm == 0.0);
    }
    let core = batch.size.map(|len| len.min(CORE_SIDE));
    let core_norm = centre.samples.pad_or_crop(crate::shape![batch.coils(), core].lengths())?.norm().item()?;
    let share_of_points = core.iter().product::<usize>() as f32 / batch.size.iter().product::<usize>() as f32;

    // The mean over the frames has less noise than each, and the piece's norm counts them all.
    let frames = batch.kspace.shape()[TIME] as f32;
    Ok(core_norm * frames < (LEAST_CENTRAL_POWER * share_of_points).sqrt() * batch.norm_of(piece)?)
}

/// A warning if the `misfit` of the `centre` of a `piece` of `batch` is more than its noise explains.
pub(super) fn warning_of_misfit(
    misfit: f32,
    centre: &CentralData,
    batch: &Batch,
    piece: usize,
) -> Result<Option<String>> {
    // Such frames are fitted together without being averaged, so the misfit has all that changes between them.
    let is_non_cartesian_series = batch.points.is_some() && batch.kspace.shape()[TIME] > 1;
    if misfit <= GREATEST_MISFIT || is_non_cartesian_series {
        return Ok(None);
    }

    let noise_norm = Noise::of(batch, piece)?.deviation * (centre.total_weight * batch.coils() as f32).sqrt();
    if misfit <= GREATEST_MISFIT.hypot(NOISE_MARGIN * noise_norm / centre.norm) {
        return Ok(None);
    }
    Ok(Some(
        "warning: NLINV's maps do not explain the centre of k-space to within its noise, so the image may have a ghost; \
         the object may be larger than the field of view or have moved, or the trajectory may be wrong"
            .into(),
    ))
}
