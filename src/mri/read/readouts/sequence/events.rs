//! What each event is for, and its *track*: the outline of its way through k-space, in cycles per metre.

use super::matching::{Part, is_noise};
use crate::mri::ReadoutPurpose;
use crate::mri::read::pulseq::{AdcEvent, Excitation, Playout, Vector};
use crate::mri::read::readouts::measurement::Measurement;
use crate::{Error, Result};

/// Positions that span fewer cycles per metre encode nothing that fits in a scanner.
pub(super) const LEAST_SPAN: f64 = 1.0;

#[derive(Clone, Copy)]
pub(super) struct Track {
    pub samples: usize,
    pub first: Vector,
    /// Halfway between the first sample and the last, in time.
    pub middle: Vector,
    pub last: Vector,
    /// The lowest and the highest coordinate on each axis.
    pub low: Vector,
    pub high: Vector,
    pub longest_step: f64,
    /// How far any sample is from where even steps from the first to the last would put it.
    pub unevenness: f64,
    /// Whether each coordinate only rises or only falls.
    pub is_monotonic: [bool; 3],
}

impl Track {
    /// The track of `event`, less its origin.
    fn of_course(playout: &Playout, event: &AdcEvent) -> Self {
        let event = AdcEvent { origin: [0.0; 3], ..*event };
        let samples = playout.adc(&event).samples;
        let points: Vec<Vector> = (0..samples).map(|sample| playout.position(&event, sample)).collect();
        let first = points[0];
        let last = points[samples - 1];
        let along = |axis: usize| points.iter().map(move |point| point[axis]);

        let mut longest_step: f64 = 0.0;
        let mut unevenness: f64 = 0.0;
        for sample in 1..samples {
            longest_step = longest_step.max(distance(points[sample - 1], points[sample]));
            let even = between(first, last, sample as f64 / (samples - 1) as f64);
            unevenness = unevenness.max(distance(even, points[sample]));
        }
        Self {
            samples,
            first,
            middle: between(points[(samples - 1) / 2], points[samples / 2], 0.5),
            last,
            low: [0, 1, 2].map(|axis| along(axis).fold(f64::INFINITY, f64::min)),
            high: [0, 1, 2].map(|axis| along(axis).fold(f64::NEG_INFINITY, f64::max)),
            longest_step,
            unevenness,
            is_monotonic: [0, 1, 2].map(|axis| along(axis).is_sorted() || along(axis).rev().is_sorted()),
        }
    }

    pub fn span(&self, axis: usize) -> f64 {
        self.high[axis] - self.low[axis]
    }

    pub fn moves(&self) -> bool {
        (0..3).any(|axis| self.span(axis) > LEAST_SPAN)
    }

    /// Whether it runs backwards along `axis`.
    pub fn falls(&self, axis: usize) -> bool {
        self.last[axis] < self.first[axis]
    }
}

/// All the events of a sequence.
pub(super) struct Events<'a> {
    pub playout: &'a Playout,
    /// The track of each course.
    courses: Vec<Track>,
    pub purposes: Vec<ReadoutPurpose>,
}

impl<'a> Events<'a> {
    /// Gives each event its purpose by the labels, or else by the flags of its row in `measurement`.
    pub fn new(playout: &'a Playout, measurement: &Measurement, parts: &[Part]) -> Result<Self> {
        let mut courses = Vec::new();
        let mut purposes = Vec::new();
        for (index, event) in playout.adc_events.iter().enumerate() {
            if event.course == courses.len() {
                courses.push(Track::of_course(playout, event));
            }
            purposes.push(purpose_of(playout, index, &courses[event.course]));
        }
        for part in parts {
            if purposes[part.event] == ReadoutPurpose::Image {
                purposes[part.event] = measurement.readouts[part.row].purpose;
            }
        }

        let events = Self { playout, courses, purposes };
        if !events.courses.iter().any(Track::moves) {
            return Err(Error::invalid("its sequence has no gradient during any readout, as in spectroscopy"));
        }
        if events.images().next().is_none() {
            return Err(Error::invalid("none of its sequence's readouts is image data"));
        }
        Ok(events)
    }

    pub fn len(&self) -> usize {
        self.purposes.len()
    }

    pub fn is_image(&self, event: usize) -> bool {
        matches!(self.purposes[event], ReadoutPurpose::Image | ReadoutPurpose::ImageAndCalibration)
    }

    /// The events that are image data. There is at least one.
    pub fn images(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.len()).filter(|&event| self.is_image(event))
    }

    pub fn image_tracks(&self) -> impl Iterator<Item = Track> + Clone {
        self.images().map(|event| self.track(event))
    }

    pub fn track(&self, event: usize) -> Track {
        let AdcEvent { course, origin, .. } = self.playout.adc_events[event];
        let mut track = self.courses[course];
        for point in [&mut track.first, &mut track.middle, &mut track.last, &mut track.low, &mut track.high] {
            *point = [0, 1, 2].map(|axis| point[axis] + origin[axis]);
        }
        track
    }

    /// The index of the last excitation before `event`. The events that share one are a *train*.
    pub fn train(&self, event: usize) -> Option<usize> {
        self.playout.adc_events[event].excitation
    }

    pub fn excitation(&self, event: usize) -> Option<&'a Excitation> {
        Some(&self.playout.excitations[self.train(event)?])
    }

    /// The time from the excitation to the sample of `event` with `number`, or 0 if there is no excitation.
    pub fn time_since_excitation(&self, event: usize, number: usize) -> f64 {
        let adc_event = &self.playout.adc_events[event];
        let time = adc_event.start + self.playout.adc(adc_event).time_of(number);
        self.excitation(event).map_or(0.0, |excitation| time - excitation.time)
    }
}

/// What the sequence shows `event` to be for.
fn purpose_of(playout: &Playout, event: usize, track: &Track) -> ReadoutPurpose {
    let has = |flag: &str| playout.label(flag, event) != 0;
    if is_noise(playout, event) {
        ReadoutPurpose::Noise
    } else if has("NAV") || !track.moves() {
        ReadoutPurpose::Navigator
    } else if has("IMA") {
        ReadoutPurpose::ImageAndCalibration
    } else if has("REF") {
        ReadoutPurpose::Calibration
    } else {
        ReadoutPurpose::Image
    }
}

pub(super) fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(super) fn distance(a: Vector, b: Vector) -> f64 {
    let difference = [0, 1, 2].map(|axis| a[axis] - b[axis]);
    dot(difference, difference).sqrt()
}

/// The point that is a `share` of the way from `a` to `b`.
fn between(a: Vector, b: Vector, share: f64) -> Vector {
    [0, 1, 2].map(|axis| a[axis] + share * (b[axis] - a[axis]))
}

/// The least and the greatest of `values`.
pub(super) fn range_of(values: impl Iterator<Item = f64>) -> [f64; 2] {
    values.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], value| [low.min(value), high.max(value)])
}
