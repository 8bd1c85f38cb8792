//! The slices that a sequence excites. A slice's *offset* from the centre of the field of view is its pulse's frequency over its
//! gradient. It is in metres, along the normal that the scan states.

use super::axes::{Axes, cycles_across_excitation};
use super::events::{Events, dot};
use crate::mri::read::pulseq::Excitation;

/// Offsets that differ by less are those of one slice.
const SAME_OFFSET: f64 = 2e-5;
/// A thickness that the sequence defines is believed if it is within this factor of what its pulse excites.
const THICKNESS_FACTOR: f64 = 1.5;
/// Steps across a slice of more cycles than this are meant, and shift slices that are excited together.
const LEAST_CAIPI_CYCLES: f64 = 0.02;

pub(super) struct Slices {
    /// The offsets of the image's slices, or of its slabs, which ascend.
    pub offsets: Vec<f64>,
    /// For each event, the index of its offset, unless it is none of the image's.
    pub of_events: Vec<Option<usize>>,
    /// In metres, or 0 if it is not known.
    pub thickness: f64,
    /// Whether several are certainly excited at once.
    pub are_simultaneous: bool,
}

impl Slices {
    pub fn new(events: &Events, axes: &Axes, remarks: &mut Vec<String>) -> Self {
        let offset_of = |event: usize| events.excitation(event).map_or(0.0, |pulse| offset(pulse, axes));
        let mut offsets: Vec<f64> = events.images().map(offset_of).collect();
        offsets.sort_by(f64::total_cmp);
        offsets.dedup_by(|next, kept| *next - *kept < SAME_OFFSET);

        let mut of_events = Vec::with_capacity(events.len());
        for offset in (0..events.len()).map(offset_of) {
            let index = offsets.partition_point(|known| offset - known >= SAME_OFFSET);
            of_events.push(offsets.get(index).filter(|&known| known - offset < SAME_OFFSET).map(|_| index));
        }

        if axes.is_volume() && offsets.iter().any(|offset| offset.abs() > SAME_OFFSET) {
            let remark = "warning: the sequence excites a slab off the centre, which wraps around in its field of view";
            remarks.push(remark.into());
        }
        let are_simultaneous = !axes.is_volume() && is_multiband(events);
        if !axes.is_volume() && !are_simultaneous && seems_multiband(events) {
            let remark =
                "warning: the sequence seems to excite several slices at once, and they lie on top of one another";
            remarks.push(remark.into());
        }
        let thickness = thickness(events, axes, offsets.len());
        Self { offsets, of_events, thickness, are_simultaneous }
    }
}

/// Where along the image's z the slice of `excitation` is. A pulse that does not select along that has no offset.
fn offset(excitation: &Excitation, axes: &Axes) -> f64 {
    let normal = axes.order[2];
    let strength_sq = dot(excitation.gradient, excitation.gradient);
    let selects = excitation.gradient[normal].powi(2) > 0.99 * strength_sq;
    let sign = f64::from(axes.mapping.signs[normal]);
    if selects { sign * excitation.frequency / excitation.gradient[normal] } else { 0.0 }
}

/// Whether the images are of several slices at once, by a label, or by the bands of a pulse under a steady gradient.
fn is_multiband(events: &Events) -> bool {
    let has_several_slices =
        |pulse: &Excitation| pulse.has_several_bands && pulse.has_steady_gradient && pulse.gradient != [0.0; 3];
    let is_labelled = |event: usize| events.playout.label("SMS", event) != 0;
    events.images().any(|event| is_labelled(event) || events.excitation(event).is_some_and(has_several_slices))
}

/// Whether there are signs of several slices at once that may have other causes: a pulse's bands, or steps across the slice.
fn seems_multiband(events: &Events) -> bool {
    let Some(cycles) = cycles_across_excitation(events) else { return false };
    let has_several_bands = |event: usize| events.excitation(event).is_some_and(|pulse| pulse.has_several_bands);
    let is_refocused = |event: usize| events.playout.adc_events[event].is_refocused;
    let is_half = |event: usize| events.excitation(event).is_some_and(|pulse| pulse.is_half_pulse);
    // Spin echoes and half pulses swing about the centre of the slice's profile, with no such meaning.
    let has_blips = cycles > LEAST_CAIPI_CYCLES && !events.images().any(|event| is_refocused(event) || is_half(event));
    has_blips || events.images().any(has_several_bands)
}

/// The thickness of each of `count` slices. The depth of the field of view may be that of one, or that of all.
fn thickness(events: &Events, axes: &Axes, count: usize) -> f64 {
    if let Some(defined) = events.playout.definitions.positive("SliceThickness") {
        return defined;
    }
    let depth = events.playout.field_of_view()[axes.order[2]].unwrap_or(0.0);
    let Some(pulse) = events.images().find_map(|event| events.excitation(event)) else { return depth };
    let excited = pulse.bandwidth / pulse.gradient[axes.order[2]].abs();
    // A half pulse has the spectrum of a thicker slice than it selects with its other half.
    if !excited.is_normal() || (pulse.is_half_pulse && depth > 0.0) {
        return depth;
    }

    let is_believable = |defined: &f64| (defined / excited).ln().abs() < THICKNESS_FACTOR.ln();
    let to_tenths_of_mm = (excited * 1e4).round() / 1e4;
    [depth, depth / count as f64].into_iter().find(is_believable).unwrap_or(to_tenths_of_mm)
}
