//! The centre of Cartesian k-space: the data are cropped to it, and each point is averaged over the frames that sampled it.
//!
//! So a series whose pattern shifts from frame to frame gives a full centre, though no one frame has it.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use super::region::Centre;
use crate::mri::calibrate::frame_phases::turns_into_phase;
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SETS, SPACE, TIME};
use crate::ops::Axes;
use crate::{Complex32, Device, NDArray, Result, View};

/// The centre of each piece of `batch`, with `extent` points along x, y and z, from `calibration` or else from its own data.
pub(super) fn centres(batch: &Batch, calibration: Option<&View<Complex32>>, extent: [usize; 3]) -> Result<Vec<Centre>> {
    let mut cropped = crop(batch, calibration, extent)?;
    if cropped.shape()[TIME] > 1 {
        turn_frames_into_phase(&mut cropped)?;
    }

    // One calibration scan may serve all the pieces.
    let mut shape = cropped.shape().to_vec();
    shape[PIECES] = batch.len();
    let cropped = cropped.view().broadcast(&shape)?;

    let is_sampled = cropped.not_equal(Complex32::ZERO).max(Axes::keep(COILS));
    let times_sampled = is_sampled.sum([TIME, SETS]).eval()?;
    let means = (cropped.sum([TIME, SETS]) / times_sampled.maximum(1).cast::<f32>()).eval()?;

    // The sums have left the pieces on the first axis.
    let mut centres = Vec::new();
    for piece in 0..batch.len() {
        let counts = times_sampled.view().index_axis(0, piece)?.to_vec()?;
        let is_known = counts.into_iter().map(|count| count > 0).collect();
        centres.push(Centre::new(means.view().index_axis(0, piece)?.copy()?, is_known));
    }
    Ok(centres)
}

/// The central `extent` of `calibration`, or else of the batch's k-space with zeros outside its mask. It is on the host.
pub(super) fn crop(
    batch: &Batch,
    calibration: Option<&View<Complex32>>,
    extent: [usize; 3],
) -> Result<NDArray<Complex32>> {
    let kspace = calibration.unwrap_or(&batch.kspace);
    let shape = [&kspace.shape()[..SPACE[0]], &extent].concat();
    let mut cropped = kspace.pad_or_crop(&shape)?.on(&Device::cpu());
    if calibration.is_none() && batch.mask.is_some() {
        let mask = batch.sampled()?.view().broadcast(batch.kspace.shape())?.pad_or_crop(&shape)?;
        cropped.update(|cropped| cropped.masked(&mask))?;
    }
    Ok(cropped)
}

/// Gives the frames of each piece a common phase, so that their average does not cancel. `kspace` has a batch's axes.
fn turn_frames_into_phase(kspace: &mut NDArray<Complex32>) -> Result<()> {
    for piece in 0..kspace.shape()[PIECES] {
        let mut series = kspace.view_mut().index_axis(PIECES, piece)?;
        let mut frames = Vec::new();
        for frame in 0..series.shape()[TIME] {
            frames.push(series.view().index_axis(TIME, frame)?.to_vec()?);
        }
        let phase_factors = NDArray::from_vec([frames.len(), 1, 1, 1, 1, 1], turns_into_phase(&frames))?;
        series.update(|series| series * &phase_factors)?;
    }
    Ok(())
}
