//! The echo times, the repetition time and the flip angle of a sequence. A scanner's protocol knows nothing of them.

use std::collections::BTreeMap;

use super::counters::Counters;
use super::events::{Events, distance, dot, range_of};
use crate::mri::Sequence;

/// Puts what the image `events` show in place of what `sequence` has from the protocol.
pub(super) fn describe(sequence: &mut Sequence, events: &Events, counters: &Counters) {
    sequence.inversion_times_ms.clear();
    sequence.echo_spacings_ms.clear();
    sequence.echo_times_ms =
        echo_times(events, counters).into_iter().filter(|&time| time > 0.0).map(rounded_ms).collect();
    sequence.repetition_times_ms = Vec::from_iter(repetition_time(events, counters).map(rounded_ms));
    let [low, high] = range_of(events.images().filter_map(|event| Some(events.excitation(event)?.flip_angle_deg)));
    let is_one_angle = (high - low).abs() < 0.1;
    sequence.flip_angles_deg = Vec::from_iter(is_one_angle.then(|| (10.0 * high).round() / 10.0));
}

/// For each contrast, the time from the excitation to the centre of k-space.
fn echo_times(events: &Events, counters: &Counters) -> Vec<f64> {
    let nearness = |event: usize| {
        let track = events.track(event);
        distance([0, 1, 2].map(|axis| 0f64.max(track.low[axis]).min(track.high[axis])), [0.0; 3])
    };
    let mut central_events = BTreeMap::new();
    for event in events.images() {
        let [contrast, ..] = counters.frame_of(event);
        let central = central_events.entry(contrast).or_insert(event);
        if nearness(event) < nearness(*central) {
            *central = event;
        }
    }

    central_events.into_values().map(|event| echo_time(events, event)).collect()
}

/// The time from the excitation until `event` is nearest to the centre of k-space, which is often between two samples.
fn echo_time(events: &Events, event: usize) -> f64 {
    let position = |sample: usize| events.playout.position(&events.playout.adc_events[event], sample);
    let radius = |sample: usize| distance(position(sample), [0.0; 3]);
    let samples = events.track(event).samples;
    let nearest = (0..samples).min_by(|&a, &b| radius(a).total_cmp(&radius(b))).unwrap_or(0);
    let time = events.time_since_excitation(event, nearest);

    let point = position(nearest);
    for neighbour in [nearest.saturating_sub(1), (nearest + 1).min(samples - 1)] {
        let step = [0, 1, 2].map(|axis| position(neighbour)[axis] - point[axis]);
        if dot(point, step) < 0.0 {
            let share = -dot(point, step) / dot(step, step);
            return time + share * (events.time_since_excitation(event, neighbour) - time);
        }
    }
    time
}

/// The median time from one excitation of the first slice to the next, if it has several.
fn repetition_time(events: &Events, counters: &Counters) -> Option<f64> {
    let slice_of = |event: usize| counters.frame_of(event)[4];
    let slice = slice_of(events.images().next()?);
    let of_slice = events.images().filter(|&event| slice_of(event) == slice);
    let mut times: Vec<f64> = of_slice.filter_map(|event| Some(events.excitation(event)?.time)).collect();
    times.dedup();

    let mut intervals: Vec<f64> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    intervals.sort_by(f64::total_cmp);
    intervals.get(intervals.len() / 2).copied()
}

/// `seconds` in milliseconds, to the microsecond.
fn rounded_ms(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e3
}
