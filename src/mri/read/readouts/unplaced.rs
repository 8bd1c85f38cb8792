//! Readouts that have no places in k-space, such as spectra, or spokes without their positions. They can be converted, and make no
//! image.

use std::sync::Arc;

use super::completeness;
use super::frames::{FRAME_AXES, FrameTable};
use super::measurement::Measurement;
use super::non_cartesian::Shots;
use crate::mri::read::contents::ReadOptions;
use crate::mri::{Axis, AxisNames, StoredScan};
use crate::{Error, Result};

/// Shorter readouts and frames are padded with zeros. No real scan needs more room than this for each of its samples.
const MOST_ROOM_PER_SAMPLE: f64 = 256.0;

/// The image readouts in `rows` side by side, as the shots of their frames, if `options` ask for that. Otherwise they are refused,
/// for `reason`.
pub(super) fn scan(
    measurement: &Arc<Measurement>,
    frames: &FrameTable,
    rows: &[usize],
    reason: &str,
    options: ReadOptions,
) -> Result<StoredScan> {
    if !options.takes_unplaced {
        return Err(Error::invalid(reason));
    }
    let shots = Arc::new(Shots::new(measurement, frames, rows));
    let room: f64 = shots.shape(1).lengths().iter().map(|&len| len as f64).product();
    let samples: usize = measurement.headers_of(rows).map(|readout| readout.kept().len()).sum();
    if room > MOST_ROOM_PER_SAMPLE * samples as f64 {
        return Err(Error::invalid(format!(
            "its readouts differ too much in their lengths and counters: an array of {room} would hold its {samples} samples"
        )));
    }

    let axes = AxisNames::new(&[[Axis::X, Axis::Sample, Axis::Shot, Axis::Coil, Axis::Map], FRAME_AXES].concat())?;
    let mut scan = StoredScan::new(shots.into_kspace(measurement), axes)?;
    scan.remarks = [measurement.header.remarks.clone(), completeness::unused_readouts(measurement, false)].concat();
    scan.remarks.push("its readouts have no places in k-space, so each is a shot, as it was measured".into());
    Ok(scan)
}
