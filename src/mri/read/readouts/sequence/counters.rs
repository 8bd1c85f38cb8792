//! Which image each event belongs to. A label that the sequence varies gives its counter. Without one, slices, echoes and repetitions
//! are inferred.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::events::Events;
use super::layout::{Layout, Sampling};
use super::matching::Part;
use super::repeats::{self, Way};
use super::slices::Slices;
use crate::mri::ReadoutCounters;
use crate::mri::read::readouts::readout_header::FrameCounters;
use crate::{Error, Result};

/// The counters of all events. On a grid, the layout gives the line and the partition.
pub(super) struct Counters {
    of_events: Vec<ReadoutCounters>,
    /// The least and the greatest value of each frame counter in the image events.
    lowest: FrameCounters,
    highest: FrameCounters,
    /// How many repetitions one run through the sequence has.
    repetitions: usize,
}

impl Counters {
    pub fn new(events: &Events, layout: &Layout, slices: &Slices, remarks: &mut Vec<String>) -> Result<Self> {
        let of_events = (0..events.len()).map(|event| by_labels(events, event)).collect::<Result<_>>()?;
        let mut counters = Self { of_events, lowest: [u16::MAX; 5], highest: [0; 5], repetitions: 1 };
        let images: Vec<usize> = events.images().collect();
        let is_labelled = |name: &str| {
            let first = events.playout.label(name, images[0]);
            images.iter().any(|&event| events.playout.label(name, event) != first)
        };

        if slices.offsets.len() > 1 && !is_labelled("SLC") {
            for (of_event, slice) in counters.of_events.iter_mut().zip(&slices.of_events) {
                of_event.slice = slice.map_or(Ok(u16::MAX), narrow)?;
            }
            remarks.push(format!("the sequence's pulses have {} frequencies, which are slices", slices.offsets.len()));
        }

        let ways = ways_of(events, layout, &images);
        if !is_labelled("ECO") {
            remarks.extend(counters.infer_echoes(events, &images, &ways)?);
        }
        if !is_labelled("REP") {
            remarks.extend(counters.infer_repetitions(events, &images, &ways)?);
        }
        if layout.sampling == Sampling::OffGrid {
            counters.number_shots(&images);
        }

        for &event in &images {
            let frame = counters.frame_of(event);
            counters.lowest = std::array::from_fn(|counter| counters.lowest[counter].min(frame[counter]));
            counters.highest = std::array::from_fn(|counter| counters.highest[counter].max(frame[counter]));
            counters.repetitions = counters.repetitions.max(usize::from(counters.of_events[event].repetition) + 1);
        }
        Ok(counters)
    }

    /// The counters of a row. Each run through the sequence has further repetitions.
    pub fn of(&self, part: &Part) -> Result<ReadoutCounters> {
        let mut counters = self.of_events[part.event];
        counters.repetition = narrow(usize::from(counters.repetition) + part.run * self.repetitions)?;
        Ok(counters)
    }

    pub fn frame_of(&self, event: usize) -> FrameCounters {
        let counters = &self.of_events[event];
        [counters.contrast, counters.set, counters.phase, counters.repetition, counters.slice]
    }

    /// The values that the frame counters take in one whole run, where there are several.
    pub fn limits(&self) -> [Option<RangeInclusive<usize>>; 5] {
        std::array::from_fn(|counter| {
            let range = usize::from(self.lowest[counter])..=usize::from(self.highest[counter]);
            (range.start() < range.end()).then_some(range)
        })
    }

    /// Makes contrasts of the `images` that take one of the `ways` at several times after the excitation, and says so.
    fn infer_echoes(&mut self, events: &Events, images: &[usize], ways: &[Way]) -> Result<Option<String>> {
        // Where a train has several lines, as in EPI, each has its own time, and another train's other order makes no echo.
        let is_other_line = |next: usize| {
            events.train(images[next]) == events.train(images[next - 1]) && ways[next].number != ways[next - 1].number
        };
        let goes_by_trains = (1..images.len()).any(is_other_line);
        let key = |(&event, way): (&usize, &Way)| {
            let train = events.train(event).filter(|_| goes_by_trains);
            (self.frame_of(event), self.of_events[event].average, way.number, train)
        };
        let groups = repeats::groups(images.iter().zip(ways).map(key));
        let time = |&event: &usize| events.time_since_excitation(event, events.track(event).samples / 2);
        let times: Vec<f64> = images.iter().map(time).collect();
        let Some(echoes) = repeats::number_echoes(&groups, &times) else { return Ok(None) };

        for (&event, &echo) in images.iter().zip(&echoes) {
            self.of_events[event].contrast = narrow(echo)?;
        }
        let count = echoes.iter().max().map_or(0, |last| last + 1);
        Ok(Some(format!("the sequence measures its k-space at {count} times after the excitation, which are echoes")))
    }

    /// Makes repetitions of the `images` that take one of the `ways` again, and says so.
    fn infer_repetitions(&mut self, events: &Events, images: &[usize], ways: &[Way]) -> Result<Option<String>> {
        let key = |(&event, &way): (&usize, &Way)| {
            (self.frame_of(event), self.of_events[event].average, way, is_second_half(events, event))
        };
        let groups = repeats::groups(images.iter().zip(ways).map(key));
        let Some(repetitions) = repeats::number_repetitions(&groups, images.len()) else { return Ok(None) };

        let mut of_trains = HashMap::new();
        for (&event, &repetition) in images.iter().zip(&repetitions) {
            self.of_events[event].repetition = narrow(repetition)?;
            of_trains.insert(events.train(event), narrow(repetition)?);
        }
        // A navigator goes with the image that has its excitation.
        for event in (0..events.len()).filter(|&event| !events.is_image(event)) {
            self.of_events[event].repetition = of_trains.get(&events.train(event)).copied().unwrap_or(0);
        }
        let count = repetitions.iter().max().map_or(0, |last| last + 1);
        Ok(Some(format!(
            "the sequence measures its k-space {count} times, which are taken for repetitions, not averages"
        )))
    }

    /// Numbers the `images` of each frame in the sequence of time, as the lines of a scan off the grid.
    fn number_shots(&mut self, images: &[usize]) {
        let mut counts = HashMap::new();
        for &event in images {
            let count = counts.entry(self.frame_of(event)).or_insert(0u16);
            self.of_events[event].line = *count;
            self.of_events[event].partition = 0;
            // Shots with one number keep their sequence.
            *count = count.saturating_add(1);
        }
    }
}

/// Whether `event` follows a half pulse with a negative gradient. Its slice is the sum with the other half, which is no repetition.
fn is_second_half(events: &Events, event: usize) -> bool {
    events.excitation(event).is_some_and(|pulse| pulse.is_half_pulse && pulse.gradient.iter().sum::<f64>() < 0.0)
}

/// The way through k-space of each of the `images`.
fn ways_of(events: &Events, layout: &Layout, images: &[usize]) -> Vec<Way> {
    let tracks = images.iter().map(|&event| events.track(event));
    if layout.sampling == Sampling::OffGrid {
        return repeats::number_ways(tracks, &layout.axes);
    }
    let way = |[line, partition]: [u16; 2]| Way {
        number: usize::from(partition) << 16 | usize::from(line),
        is_reversed: false,
    };
    tracks.map(|track| way(layout.line_of(&track).unwrap_or_default())).collect()
}

/// The counters of `event`, as far as its labels give them.
fn by_labels(events: &Events, event: usize) -> Result<ReadoutCounters> {
    let counter = |name: &str| {
        let value = events.playout.label(name, event);
        match u16::try_from(value) {
            Ok(counter) => Ok(counter),
            // A sequence may count up to 0 during the readouts that come before its images.
            Err(_) if !events.is_image(event) => Ok(0),
            Err(_) => Err(Error::invalid(format!("its sequence's label {name} is {value} in readout {event}"))),
        }
    };
    Ok(ReadoutCounters {
        average: counter("AVG")?,
        slice: counter("SLC")?,
        contrast: counter("ECO")?,
        phase: counter("PHS")?,
        repetition: counter("REP")?,
        set: counter("SET")?,
        segment: counter("SEG")?,
        ..ReadoutCounters::default()
    })
}

fn narrow(value: usize) -> Result<u16> {
    u16::try_from(value).map_err(|_| Error::invalid("its sequence has over 65,535 slices, echoes or repetitions"))
}
