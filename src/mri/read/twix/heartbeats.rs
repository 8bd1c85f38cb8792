//! Giving each heartbeat of a retrospectively gated cine the same number of cardiac phases.
//!
//! Such a scan measures a few lines over and over until the next trigger, and its phase counter only counts those rounds. A long beat
//! has more of them than a short one, so the last phases would lack most lines, and the others would mix moments of the cycle.

use std::collections::HashMap;

use super::protocol::Protocol;
use crate::mri::read::readouts::{CalibrationMode, ReadoutHeader};
use crate::mri::{ReadoutCounters, ReadoutPurpose};

/// The value of `sPhysioImaging.lMethod1` for retrospective gating.
const RETROSPECTIVE: usize = 8;
/// A beat with less than this share of the median's phases is premature, or was cut short. It does not set their number.
const SHORTEST_SHARE: f64 = 0.75;

/// The rows that measure one line during one heartbeat, phase after phase.
type Beat = Vec<usize>;

/// Gives each readout among `headers` the phase that its place in its own heartbeat has in the shortest one, and says so. Readouts
/// that then meet become averages.
pub(super) fn align(protocol: &Protocol, mode: CalibrationMode, headers: &mut [ReadoutHeader]) -> Option<String> {
    if protocol.count("sPhysioImaging.lMethod1") != Some(RETROSPECTIVE) {
        return None;
    }
    let beats = beats(headers, mode)?;
    let mut lengths: Vec<usize> = beats.iter().map(Vec::len).collect();
    lengths.sort_unstable();
    let [shortest, .., longest] = lengths[..] else { return None };
    if shortest == longest {
        return None;
    }
    let median = lengths[lengths.len() / 2];
    let phases = lengths.into_iter().find(|&len| len as f64 >= SHORTEST_SHARE * median as f64)?;

    let averages = headers.iter().map(|header| header.counters.average).max()?.saturating_add(1);
    for beat in beats {
        let mut readouts_in_phase = vec![0u16; phases];
        for (number, &row) in beat.iter().enumerate() {
            let share_of_beat = (number as f64 + 0.5) / beat.len() as f64;
            let phase = (share_of_beat * phases as f64) as usize;
            let counters = &mut headers[row].counters;
            counters.phase = phase as u16;
            counters.average = counters.average.saturating_add(averages.saturating_mul(readouts_in_phase[phase]));
            readouts_in_phase[phase] = readouts_in_phase[phase].saturating_add(1);
        }
    }
    Some(format!(
        "it is gated retrospectively, and its heartbeats of {shortest} to {longest} phases are each shared among {phases}"
    ))
}

/// The beats of all lines of the images. It is `None` unless each counts its phases from 0 and skips none, which scans do that
/// measure other lines in each phase.
fn beats(headers: &[ReadoutHeader], mode: CalibrationMode) -> Option<Vec<Beat>> {
    let mut beats: Vec<Beat> = Vec::new();
    let mut latest_of_line = HashMap::new();
    for (row, header) in headers.iter().enumerate() {
        let is_embedded = header.purpose == ReadoutPurpose::Calibration && mode != CalibrationMode::Separate;
        if !header.is_image() && !is_embedded {
            continue;
        }
        let line = ReadoutCounters { phase: 0, segment: 0, user: [0; 8], ..header.counters };
        if header.counters.phase == 0 {
            latest_of_line.insert(line, beats.len());
            beats.push(Vec::new());
        }
        let beat = &mut beats[*latest_of_line.get(&line)?];
        if beat.len() != usize::from(header.counters.phase) {
            return None;
        }
        beat.push(row);
    }
    Some(beats)
}
