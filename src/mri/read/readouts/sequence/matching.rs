//! Which event of the sequence each row of the scan belongs to, and whether the two belong together at all.
//!
//! Rows and events follow one another alike, apart from the noise that a scanner adds. A scanner may also split a long event into
//! several rows, and may play the whole sequence several times, each of which is a *run*.

use crate::mri::ReadoutPurpose;
use crate::mri::read::pulseq::{Playout, Pulseq};
use crate::mri::read::readouts::measurement::Measurement;
use crate::{Error, Result};

/// Siemens' interpreter splits no event of fewer samples, unless the sequence defines another length.
const USUAL_SEGMENT_LENGTH: f64 = 1000.0;
/// A scan that has less than this share of its sequence's samples has nothing to show.
const LEAST_SHARE: f64 = 1e-3;
/// The scan's clock may stray from the sequence's by this share of their duration, and by so many ticks.
const CLOCK_SLACK: f64 = 0.05;
const TICKS_OF_SLACK: f64 = 4.0;
/// The values of the label `ONCE` for events that only the first run has, and only the last.
const IN_FIRST_RUN: i32 = 1;
const IN_LAST_RUN: i32 = 2;

/// A row of the scan, as a part of an event or as all of it.
pub(super) struct Part {
    pub row: usize,
    pub event: usize,
    /// The number in the event of the row's first sample.
    pub first_sample: usize,
    pub run: usize,
}

/// What the readouts' time stamps say of a sequence.
enum Pace {
    Agrees,
    /// The seconds from the first readout to a later one, in the scan and in the sequence.
    Differs {
        measured: f64,
        planned: f64,
    },
    Unknown,
}

/// Whether `event` takes noise alone: it is labelled so, or nothing has been excited yet.
pub(super) fn is_noise(playout: &Playout, event: usize) -> bool {
    let is_unexcited = playout.adc_events[event].excitation.is_none() && !playout.excitations.is_empty();
    is_unexcited || playout.label("NOISE", event) != 0
}

/// The part that each row of `measurement` is of `sequence`, apart from the rows that the scanner has added.
pub(super) fn match_rows(measurement: &Measurement, sequence: &Pulseq, remarks: &mut Vec<String>) -> Result<Vec<Part>> {
    let playout = &*sequence.playout;
    let mismatch = |fault: String| {
        Error::invalid(format!("the sequence {} is not the one of this scan: {fault}", sequence.path.display()))
    };
    let is_signed_alike = compare_signatures(measurement, playout).map_err(mismatch)?;

    let is_added = |purpose| matches!(purpose, ReadoutPurpose::Noise | ReadoutPurpose::SurfaceCoilCorrection);
    let readouts = &measurement.readouts;
    let rows: Vec<usize> = (0..readouts.len()).filter(|&row| !is_added(readouts[row].purpose)).collect();
    let measured: usize = rows.iter().map(|&row| usize::from(readouts[row].samples)).sum();

    // The sequence's own noise may be flagged as such in the scan, or look like any other readout there.
    let mut events: Vec<usize> = (0..playout.adc_events.len()).collect();
    let has_flagged_noise = readouts.iter().skip(measurement.header.borrowed_noise).any(|readout| readout.is_noise());
    if has_flagged_noise && samples_in(playout, &events) != measured {
        events.retain(|&event| !is_noise(playout, event));
    }
    let planned = samples_in(playout, &events);
    let counts = format!("it has {} readouts, and the scan {}", events.len(), rows.len());
    if planned == 0 || (measured as f64) < LEAST_SHARE * planned as f64 {
        return Err(mismatch(counts));
    }

    let runs = count_runs(playout, &events, measured);
    let parts = walk(measurement, playout, &rows, &events, runs.unwrap_or(1)).map_err(mismatch)?;
    let Some(runs) = runs else { return Err(mismatch(counts)) };

    // Without a signature, only the clock tells an aborted or a repeated scan from that of another sequence.
    let pace = if is_signed_alike { Pace::Agrees } else { compare_pace(measurement, playout, &parts) };
    if let Pace::Differs { measured: taken, planned: meant } = pace {
        let fault = format!("readouts that are {meant:.2} s apart in the sequence are {taken:.2} s apart in the scan");
        return Err(mismatch(fault));
    }
    if matches!(pace, Pace::Unknown) && measured != planned {
        return Err(mismatch(format!("{counts}, and no time stamps show that it was aborted or repeated")));
    }

    if measured < planned {
        remarks.push(format!(
            "warning: the scan ends after {} of the sequence's {} readouts, as an aborted one does",
            parts.iter().filter(|part| part.first_sample == 0).count(),
            events.len()
        ));
    }
    if runs > 1 {
        remarks.push(format!("the scan runs through its sequence {runs} times, which are repetitions"));
    }
    Ok(parts)
}

/// Whether the scan and the sequence have one signature, rather than none to compare. The error says that they have two.
fn compare_signatures(measurement: &Measurement, playout: &Playout) -> Result<bool, String> {
    let Some(played) = &measurement.header.pulseq_signature else { return Ok(false) };
    // A hash of another length is of another kind.
    let Some(stated) = playout.signature.as_ref().filter(|stated| stated.len() == played.len()) else {
        return Ok(false);
    };
    if stated.eq_ignore_ascii_case(played) {
        return Ok(true);
    }
    Err(format!(
        "its signature is {}, and the scanner played {played}; if it is the same sequence written anew, delete its [SIGNATURE] section",
        stated.escape_debug()
    ))
}

fn samples_in(playout: &Playout, events: &[usize]) -> usize {
    events.iter().map(|&event| playout.adc(&playout.adc_events[event]).samples).sum()
}

/// How many runs through `events` have the `measured` samples. One may be unfinished, and several may not.
fn count_runs(playout: &Playout, events: &[usize], measured: usize) -> Option<usize> {
    let surplus = measured.saturating_sub(samples_in(playout, events));
    if surplus == 0 {
        return Some(1);
    }
    let in_every_run: Vec<usize> = events.iter().copied().filter(|&event| playout.label("ONCE", event) == 0).collect();
    let per_run = samples_in(playout, &in_every_run);
    surplus.is_multiple_of(per_run).then(|| 1 + surplus / per_run)
}

/// Pairs `rows` with the `events` of so many `runs`, until either end. The error says which two differ.
fn walk(
    measurement: &Measurement,
    playout: &Playout,
    rows: &[usize],
    events: &[usize],
    runs: usize,
) -> Result<Vec<Part>, String> {
    let longest_whole = playout.definitions.positive("MaxAdcSegmentLength").unwrap_or(USUAL_SEGMENT_LENGTH);
    let mut parts = Vec::with_capacity(rows.len());
    for run in 0..runs {
        for &event in events {
            let once = playout.label("ONCE", event);
            if (once == IN_FIRST_RUN && run > 0) || (once == IN_LAST_RUN && run + 1 < runs) {
                continue;
            }

            let planned = playout.adc(&playout.adc_events[event]).samples;
            let mut first_sample = 0;
            while first_sample < planned {
                let Some(&row) = rows.get(parts.len()) else { return Ok(parts) };
                let samples = usize::from(measurement.readouts[row].samples);
                let is_segment = planned as f64 > longest_whole && planned.is_multiple_of(samples);
                if samples != planned && !(is_segment && first_sample + samples <= planned) {
                    return Err(format!("its readout {event} has {planned} samples, and the scan's has {samples}"));
                }
                parts.push(Part { row, event, first_sample, run });
                first_sample += samples;
            }
        }
    }
    if parts.len() < rows.len() {
        return Err(format!("it has {} readouts, and the scan {}", events.len(), rows.len()));
    }
    Ok(parts)
}

/// Compares the time stamps of the first run's `parts` with the times that the sequence has for them.
fn compare_pace(measurement: &Measurement, playout: &Playout, parts: &[Part]) -> Pace {
    let Some(tick_ms) = measurement.header.metadata.scanner.clock_tick_ms else { return Pace::Unknown };
    let tick = tick_ms / 1000.0;
    let mut measured = Vec::new();
    let mut planned = Vec::new();
    for part in parts.iter().filter(|part| part.run == 0 && part.first_sample == 0) {
        measured.push(tick * f64::from(measurement.readouts[part.row].time_stamp));
        planned.push(playout.adc_events[part.event].start);
    }
    // A clock may not have been kept, and starts anew at midnight.
    if measured.first() == measured.last() || !measured.is_sorted() {
        return Pace::Unknown;
    }

    let slack = CLOCK_SLACK * (planned[planned.len() - 1] - planned[0]) + TICKS_OF_SLACK * tick;
    for index in (0..planned.len()).rev() {
        let measured = measured[index] - measured[0];
        let planned = planned[index] - planned[0];
        if (measured - planned).abs() > slack {
            return if playout.has_waits { Pace::Unknown } else { Pace::Differs { measured, planned } };
        }
    }
    Pace::Agrees
}
