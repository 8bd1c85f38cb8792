//! Whether a scan's timing is what a field map's phase assumes, and whether the numbers can be hertz and seconds.

use crate::linop::Band;
use crate::mri::{Axis, AxisNames, Readout};
use crate::{ArrayRef, Error, Result};

/// No signal lasts through a readout of more seconds than this.
const LONGEST_READOUT: f64 = 1.0;
/// Dwell times that differ by less than this share are the same.
const DWELL_SLACK: f64 = 1e-3;
/// A phase of fewer cycles than this does not show in an image.
const LEAST_CYCLES: f64 = 0.01;
/// A shot misses the centre of k-space if it stays beyond this share of the trajectory's reach.
const CENTRAL_SHARE: f32 = 0.1;

/// The error for a field map with Cartesian data. What off-resonance does to those depends on when each line was read, which a
/// k-space does not say: correcting EPI along its readout alone would leave nearly all of the distortion.
pub(crate) fn cartesian_refusal() -> Error {
    Error::invalid(
        "a field map is for non-Cartesian data, such as spirals, and these are Cartesian; EPI can be given with a trajectory, \
         and each whole echo train as one shot",
    )
}

/// Looks for shots that miss the centre of the plane. They mostly continue another, as the parts of a split spiral and the lines of EPI
/// do, and their time then does not start at 0. They are refused if they `are_readouts` of a scanner's file, which the user has not laid out.
pub(super) fn check_shots(
    trajectory: &ArrayRef<f32>,
    axes: &AxisNames,
    are_readouts: bool,
    remarks: &mut Vec<String>,
) -> Result<()> {
    let last = trajectory.rank() - 1;
    let in_plane = trajectory.view().slice(last, ..trajectory.shape()[last].min(2))?;
    let radii = in_plane.rss(last).eval()?;
    let reach = radii.max(..).item()?;
    let sample_axis = axes.position(Axis::Sample);
    let nearest = radii.min(sample_axis.as_slice()).eval()?.to_vec()?;
    let farthest = radii.max(sample_axis.as_slice()).eval()?.to_vec()?;
    // A shot that a frame lacks has all its samples in one place.
    let misses_centre = |shot: &usize| nearest[*shot] > CENTRAL_SHARE * reach && farthest[*shot] > nearest[*shot];
    let count = (0..nearest.len()).filter(misses_centre).count();
    if count == 0 {
        return Ok(());
    }

    let finding = format!(
        "{count} of {} shots miss the centre of k-space, as the lines of EPI and the parts of a split spiral do; a field map needs \
         all the samples that follow one excitation as one shot",
        nearest.len()
    );
    if are_readouts {
        return Err(Error::invalid(finding));
    }
    remarks.push(format!("warning: {finding}"));
    Ok(())
}

/// The seconds between the `samples` of a shot: those that are `given`, or else those that the `readouts` state.
pub(super) fn dwell_time(
    given: Option<f64>,
    readouts: &[Readout],
    samples: usize,
    remarks: &mut Vec<String>,
) -> Result<f64> {
    let differ = |one: f64, other: f64| (one - other).abs() > DWELL_SLACK * other;
    let all_stated: Vec<f64> =
        readouts.iter().filter_map(|readout| readout.dwell_time_us).map(|time| 1e-6 * f64::from(time)).collect();
    let stated = all_stated.first().copied();
    if all_stated.iter().any(|&time| differ(time, all_stated[0])) {
        return Err(Error::invalid("the readouts have different dwell times, and a field map needs one for all"));
    }

    let Some(dwell) = given.or(stated) else {
        return Err(Error::invalid(
            "a field map needs the seconds between samples, which the scan does not state; give them, as with --dwell",
        ));
    };
    let readout = dwell * samples as f64;
    if !(readout > 0.0 && readout <= LONGEST_READOUT) {
        return Err(Error::invalid(format!(
            "a dwell time of {dwell} s makes a readout of {readout} s; it is in seconds, such as 4e-6, and a readout lasts at most \
             {LONGEST_READOUT} s"
        )));
    }
    if let Some(stated) = stated
        && differ(dwell, stated)
    {
        remarks.push(format!(
            "warning: the dwell time is taken to be {:.3} µs as given, and the file states {:.3} µs",
            1e6 * dwell,
            1e6 * stated
        ));
    }
    Ok(dwell)
}

/// Refuses a `band` that the receiver would not have passed, and warns of one that is too small to matter in so many `samples`.
pub(super) fn check_frequencies(band: &Band, dwell: f64, samples: usize, remarks: &mut Vec<String>) -> Result<()> {
    let farthest = band.lowest.abs().max(band.highest.abs());
    let nyquist = 0.5 / dwell;
    if farthest > nyquist {
        return Err(Error::invalid(format!(
            "the field map reaches {farthest:.0} Hz, and the receiver's band only {nyquist:.0} Hz; the map is of the offset from \
             resonance, and the dwell time is in seconds"
        )));
    }
    if farthest * dwell * (samples as f64) < LEAST_CYCLES {
        remarks.push(format!(
            "warning: the field map reaches only {farthest:.1e} Hz, which changes nothing in this readout; check that the units are \
             hertz and seconds"
        ));
    }
    Ok(())
}
