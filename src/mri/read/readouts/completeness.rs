//! Remarks for any trajectory on the readouts that go unused, and on the frames that lack some or all of theirs.

use std::collections::{BTreeMap, BTreeSet};

use super::frames::FrameTable;
use super::measurement::Measurement;
use super::readout_header::{COUNTER_NAMES, ReadoutHeader};
use super::scan_header::Encoding;
use crate::mri::scan::gaps::Gaps;
use crate::mri::{ReadoutPurpose, StoredScan};

/// A list in a remark ends after so many runs of consecutive values.
const MOST_RUNS: usize = 6;

/// Remarks on the readouts that serve neither the image, nor its maps, nor whitening, nor the correction of ghosts if that
/// `uses_navigators`.
pub(super) fn unused_readouts(measurement: &Measurement, uses_navigators: bool) -> Vec<String> {
    let mut by_reason = BTreeMap::new();
    let mut lost_readouts = 0;
    let mut their_slices = BTreeSet::new();
    for readout in measurement.readouts.iter() {
        if uses_navigators && readout.purpose == ReadoutPurpose::PhaseCorrection {
            continue;
        }
        if readout.is_image() && usize::from(readout.channels) != measurement.coils {
            lost_readouts += 1;
            their_slices.insert(usize::from(readout.counters.slice));
        } else if let Some(reason) = reason_for_disuse(readout, measurement.coils) {
            *by_reason.entry(reason).or_insert(0) += 1;
        }
    }

    let mut remarks = Vec::new();
    if lost_readouts > 0 {
        remarks.push(format!(
            "warning: {lost_readouts} image readouts, of slice {}, have another number of channels than {}, and are left out",
            listed(their_slices),
            measurement.coils
        ));
    }
    if !by_reason.is_empty() {
        let counts: Vec<String> = by_reason.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        remarks.push(format!("some readouts are unused: {}", counts.join(", ")));
    }
    remarks
}

/// Why `readout` is of no use to a scan with `coils`, in words that follow a count. An image readout with samples has no such reason.
fn reason_for_disuse(readout: &ReadoutHeader, coils: usize) -> Option<String> {
    let channels = usize::from(readout.channels);
    Some(match readout.purpose {
        ReadoutPurpose::Navigator => "for navigation".into(),
        ReadoutPurpose::PhaseCorrection => "for phase correction".into(),
        ReadoutPurpose::Feedback => "for feedback".into(),
        ReadoutPurpose::Dummy => "for dummy scans".into(),
        ReadoutPurpose::SurfaceCoilCorrection => "for surface-coil correction".into(),
        ReadoutPurpose::PhaseStabilisation => "for phase stabilisation".into(),
        _ if !readout.has_samples() => "without samples".into(),
        ReadoutPurpose::Noise if channels != coils => format!("of noise with {channels} channels"),
        ReadoutPurpose::Calibration if channels != coils => format!("for calibration with {channels} channels"),
        _ => return None,
    })
}

/// Names the images that have less than the others. `unit` is the word for what `gaps` counts.
pub(super) fn remark_on_incomplete_images(scan: &mut StoredScan, gaps: &Gaps, unit: &str) {
    if let Some(remark) = gaps.incomplete_images(unit) {
        scan.remarks.push(remark);
        scan.internal.reported.incomplete_images = true;
    }
}

/// Names the slices and the like that have no readout, though the header announces them or others lie on both sides.
pub(super) fn remark_on_absent_frames(scan: &mut StoredScan, encoding: &Encoding, frames: &FrameTable) {
    for (counter, name) in COUNTER_NAMES.iter().enumerate() {
        let values = frames.values(counter);
        let lowest = values[0];
        let highest = values[values.len() - 1];
        let expected = match &encoding.counter_limits[counter] {
            // A writer may count from 1 where its header counts from 0.
            Some(limits) if limits.clone().count() == values.len() => continue,
            Some(limits) => lowest.min(*limits.start())..=highest.max(*limits.end()),
            None => lowest..=highest,
        };

        let absent = listed(expected.filter(|value| values.binary_search(value).is_err()));
        if !absent.is_empty() {
            scan.remarks.push(format!(
                "{name} {absent} is missing: no image readout has that counter, so the result holds only {name} {}",
                listed(values)
            ));
            scan.internal.reported.absent_images = true;
        }
    }
}

/// Ascending `values` in words, such as `2, 5 to 9`.
fn listed(values: impl IntoIterator<Item = usize>) -> String {
    let values: Vec<usize> = values.into_iter().collect();
    let mut runs = Vec::new();
    for run in values.chunk_by(|a, b| a + 1 == *b) {
        if runs.len() == MOST_RUNS {
            return format!("{} and more", runs.join(", "));
        }
        runs.push(match run {
            [first, .., last] => format!("{first} to {last}"),
            _ => run[0].to_string(),
        });
    }
    runs.join(", ")
}
