//! Telling the lines of EPI, which run both ways within one image, from those of a plain gradient echo.

use std::collections::HashMap;

use super::{is_line, is_navigator};
use crate::mri::ReadoutPurpose;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::{FrameCounters, ReadoutHeader};

/// The lines that are taken together in asking whether they run both ways.
#[derive(PartialEq, Eq, Hash)]
enum LineGroup {
    Image(FrameCounters),
    /// Reference lines of one kind and one slice, which follow the same navigators. A scan may have both FLASH and EPI references.
    Reference {
        purpose: ReadoutPurpose,
        slice: u16,
        encoding: u16,
        samples: u16,
        last_navigator: Option<usize>,
    },
}

/// For each row, whether it is a line of an image or a reference that has lines in both directions.
pub(super) fn alternating_lines(measurement: &Measurement, is_reversed: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut alternating = vec![false; measurement.readouts.len()];
    let rows = measurement.rows(|readout| is_line(readout) || is_navigator(readout));
    if !rows.iter().any(|&row| is_reversed(row)) {
        return alternating;
    }

    let mut last_navigators = HashMap::new();
    let mut groups: HashMap<LineGroup, Vec<usize>> = HashMap::new();
    for row in rows {
        let readout = &measurement.readouts[row];
        let ReadoutHeader { purpose, encoding, samples, .. } = *readout;
        let slice = readout.counters.slice;
        if is_navigator(readout) {
            last_navigators.insert(slice, row);
        } else if readout.is_image() {
            groups.entry(LineGroup::Image(readout.frame_counters())).or_default().push(row);
        } else {
            let last_navigator = last_navigators.get(&slice).copied();
            let group = LineGroup::Reference { purpose, slice, encoding, samples, last_navigator };
            groups.entry(group).or_default().push(row);
        }
    }

    for rows in groups.into_values() {
        let run_both_ways = rows.iter().any(|&row| is_reversed(row) != is_reversed(rows[0]));
        for row in rows {
            alternating[row] = run_both_ways;
        }
    }
    alternating
}

/// For each row, whether it is among lines that alternate by their headers' flags.
pub(super) fn lines_flagged_both_ways(measurement: &Measurement) -> Vec<bool> {
    alternating_lines(measurement, |row| measurement.readouts[row].is_reversed)
}
