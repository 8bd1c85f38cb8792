//! An RF pulse: what it does to the position in k-space, and when. Files say so only from version 1.5. For earlier ones, it is
//! inferred from the pulse's *envelope*, which is its complex amplitude over time.

use std::f64::consts::TAU;

use super::tables::MICROSECOND;
use super::text::{Words, quoted};
use crate::{Complex64, Error, Result};

/// Before version 1.5, a pulse of more degrees refocuses. It allows for a right angle whose duration is rounded to the raster.
const MOST_EXCITING_DEG: f64 = 91.0;
/// From version 1.5, a pulse whose use is left undefined excites, unless it has more degrees than these.
const MOST_EXCITING_UNDEFINED_DEG: f64 = 120.0;
/// Samples with this share of the greatest amplitude belong to the peak.
const PEAK_SHARE: f64 = 0.99999;
/// The rises and falls of a pulse's magnitude add up to 2 to 5 times its peak, with its side lobes. Several bands make it beat, and
/// then they add up to more than this.
const MOST_VARIATION_OF_ONE_BAND: f64 = 6.0;
/// A half pulse has its peak after this share of its duration.
const EARLIEST_PEAK_OF_HALF_PULSE: f64 = 0.9;

/// What a pulse does to the position in k-space.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// It puts it at 0.
    Excitation,
    /// It mirrors it.
    Refocusing,
    /// It leaves it, as inversion, saturation and preparation do.
    Other,
}

/// The IDs of a pulse's shapes. Without one for the times, the samples are in the middle of the raster's steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct PulseShapes {
    pub magnitude: u32,
    pub phase: u32,
    pub time: u32,
}

/// One row of `[RF]`.
#[derive(Clone, Copy)]
pub(super) struct PulseRow {
    amplitude: f64,
    pub shapes: PulseShapes,
    centre: Option<f64>,
    delay: f64,
    frequency: f64,
    stated_use: Option<Use>,
}

impl PulseRow {
    /// Reads the columns after the ID.
    pub fn read(words: &mut Words, minor_version: u32) -> Result<Self> {
        let amplitude = words.number()?;
        let magnitude = words.integer()?;
        let phase = words.integer()?;
        let time = if minor_version >= 4 { words.integer()? } else { 0 };
        let centre = if minor_version >= 5 { Some(words.number()? * MICROSECOND) } else { None };
        let delay = words.time(MICROSECOND)?;
        // Offsets in parts per million choose a chemical species, and no slice.
        words.skip(if minor_version >= 5 { 2 } else { 0 })?;
        let frequency = words.number()?;
        let _phase_offset = words.number()?;

        let stated_use = match if minor_version >= 5 { words.word()? } else { "u" } {
            "e" => Some(Use::Excitation),
            "r" => Some(Use::Refocusing),
            "i" | "s" | "p" | "o" => Some(Use::Other),
            "u" => None,
            other => return Err(Error::invalid(format!("{} is no use of an RF pulse", quoted(other)))),
        };
        Ok(Self { amplitude, shapes: PulseShapes { magnitude, phase, time }, centre, delay, frequency, stated_use })
    }
}

/// What is needed of an envelope whose amplitude is 1.
#[derive(Clone, Copy)]
pub(super) struct Envelope {
    /// The middle of its peak.
    centre: f64,
    /// The magnitude of its integral.
    area: f64,
    end: f64,
    bandwidth: f64,
    has_several_bands: bool,
}

impl Envelope {
    /// The envelope with `magnitudes`, and with `phases` in turns, at `times`. It has at least one sample. Each lasts until the next,
    /// and the last for `last_step`.
    pub fn new(times: &[f64], last_step: f64, magnitudes: &[f64], phases: &[f64]) -> Result<Self> {
        if times.len() != magnitudes.len() || phases.len() != magnitudes.len() || !times.is_sorted() {
            return Err(Error::invalid("an RF pulse does not have a phase and a rising time for each magnitude"));
        }
        let sample = |index: usize| Complex64::from_polar(magnitudes[index], TAU * phases[index]);
        let mut integral = sample(times.len() - 1) * last_step;
        let mut energy = sample(times.len() - 1).norm_sqr() * last_step;
        for index in (1..times.len()).filter(|&index| times[index] > times[index - 1]) {
            let step = times[index] - times[index - 1];
            let value = sample(index - 1);
            integral += value * step;
            energy += value.norm_sqr() * step;
        }

        let peak = magnitudes.iter().fold(0.0, |peak: f64, magnitude| peak.max(magnitude.abs()));
        let is_peak = |magnitude: &f64| magnitude.abs() >= PEAK_SHARE * peak;
        let first = magnitudes.iter().position(is_peak).unwrap_or(0);
        let last = magnitudes.iter().rposition(is_peak).unwrap_or(0);

        // Both are the width of a flat spectrum. The first is the better for one band around the carrier, and too large otherwise.
        let bandwidth = (peak / integral.norm()).min(peak * peak / energy);
        let variation: f64 = magnitudes.windows(2).map(|pair| (pair[1].abs() - pair[0].abs()).abs()).sum();
        Ok(Self {
            centre: (times[first] + times[last]) / 2.0,
            area: integral.norm(),
            end: times[times.len() - 1],
            bandwidth,
            has_several_bands: variation > MOST_VARIATION_OF_ONE_BAND * peak,
        })
    }
}

/// A pulse within its block.
#[derive(Clone, Copy)]
pub(super) struct Pulse {
    pub purpose: Use,
    /// Whether it is taken to refocus, though its file could have said so and does not.
    pub is_undeclared_refocusing: bool,
    /// The time from the start of its block to its own.
    pub start: f64,
    /// The time from the start of its block to the moment at which it is taken to act.
    pub centre: f64,
    pub end: f64,
    pub flip_angle_deg: f64,
    /// Its offset in hertz.
    pub frequency: f64,
    /// Its width in hertz, roughly.
    pub bandwidth: f64,
    pub has_several_bands: bool,
    /// Whether it ends at its peak, as those for ultra-short echo times do.
    pub is_half: bool,
}

impl Pulse {
    pub fn new(row: &PulseRow, envelope: &Envelope, minor_version: u32) -> Self {
        let flip_angle_deg = 360.0 * row.amplitude.abs() * envelope.area;
        let most_exciting = if minor_version >= 5 { MOST_EXCITING_UNDEFINED_DEG } else { MOST_EXCITING_DEG };
        let inferred = if flip_angle_deg < most_exciting { Use::Excitation } else { Use::Refocusing };
        Self {
            purpose: row.stated_use.unwrap_or(inferred),
            is_undeclared_refocusing: minor_version >= 5 && row.stated_use.is_none() && inferred == Use::Refocusing,
            start: row.delay,
            centre: row.delay + row.centre.unwrap_or(envelope.centre),
            end: row.delay + envelope.end,
            flip_angle_deg,
            frequency: row.frequency,
            bandwidth: envelope.bandwidth,
            has_several_bands: envelope.has_several_bands,
            is_half: envelope.centre > EARLIEST_PEAK_OF_HALF_PULSE * envelope.end,
        }
    }
}
