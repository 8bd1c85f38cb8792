//! Noting where and when each frame was measured, from its counters, its slice's plane and its readouts.

use std::collections::HashMap;

use super::frames::{FRAME_AXES, FrameTable};
use super::geometry::Oriented;
use super::readout_header::{FrameCounters, ReadoutHeader};
use crate::mri::scan::frame_log::{FrameIndex, FrameLog, Stamps};

/// The time stamps of a frame's readouts so far.
struct StampSums {
    start: u32,
    since_triggers: [f64; 3],
    readouts: usize,
}

/// The log of `frames`, which are made of `readouts`. They are `oriented` if their file states a voxel size.
pub(crate) fn frame_log<'a>(
    frames: &FrameTable,
    oriented: Option<&Oriented>,
    readouts: impl Iterator<Item = &'a ReadoutHeader>,
) -> FrameLog {
    let mut log = FrameLog::default();
    if let Some(oriented) = oriented {
        log.geometry = Some(oriented.geometry.clone());
        log.placements = oriented.placements.clone();
    }
    for (counter, axis) in FRAME_AXES.into_iter().enumerate() {
        let mut values: Vec<u16> = frames.values(counter).into_iter().map(|value| value as u16).collect();
        values.sort_by_key(|&value| frames.index(counter, value));
        log.counters.insert(axis, values);
    }

    for (counters, sums) in sum_stamps(readouts) {
        let [echo, set, time, rep, slice] = frames.frame(counters);
        let frame = FrameIndex { slice, echo, time, rep, set, ..FrameIndex::default() };
        let since_triggers = sums.since_triggers.map(|sum| sum / sums.readouts as f64);
        log.stamps.insert(frame, Stamps { start: sums.start, since_triggers });
    }
    log.first_stamp = log.stamps.values().map(|stamps| stamps.start).min().unwrap_or(0);
    log
}

/// The time stamps of `readouts`, summed for each frame.
fn sum_stamps<'a>(readouts: impl Iterator<Item = &'a ReadoutHeader>) -> HashMap<FrameCounters, StampSums> {
    let mut all = HashMap::new();
    for readout in readouts {
        let none_yet = StampSums { start: readout.time_stamp, since_triggers: [0.0; 3], readouts: 0 };
        let sums = all.entry(readout.frame_counters()).or_insert(none_yet);
        sums.start = sums.start.min(readout.time_stamp);
        for (sum, ticks) in sums.since_triggers.iter_mut().zip(readout.physiology_time_stamps) {
            *sum += f64::from(ticks);
        }
        sums.readouts += 1;
    }
    all
}
