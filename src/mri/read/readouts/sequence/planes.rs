//! Where the images lie in the patient.
//!
//! There are two answers on a Siemens scanner. The gradients give the true one. The scanner's own image follows the labels instead, and
//! is flipped if the sequence counts its lines the wrong way. It is what users compare with, so it wins, with a warning.

use super::events::Events;
use super::layout::{Layout, Sampling};
use super::matching::Part;
use super::slices::Slices;
use crate::mri::read::readouts::readout_header::ReadoutHeader;

/// Gives the `readouts` that are `parts` of events the directions of the image's axes, and the centres of their slices.
pub(super) fn set(
    readouts: &mut [ReadoutHeader],
    parts: &[Part],
    events: &Events,
    layout: &Layout,
    slices: &Slices,
    remarks: &mut Vec<String>,
) {
    let axes = &layout.axes;
    let signs = signs_of_axes(events, layout, remarks);
    remarks.extend(warning_of_fixed_readouts(events));

    // An interpreter that knows of the slices has placed them already.
    let image_rows = parts.iter().filter(|part| events.is_image(part.event)).map(|part| part.row);
    let mut centres = image_rows.map(|row| readouts[row].plane.centre);
    let first_centre = centres.next();
    let places_slices = centres.all(|centre| Some(centre) == first_centre) && !axes.is_volume();

    for part in parts {
        let plane = &mut readouts[part.row].plane;
        let directions = axes.order.map(|axis| axes.mapping.direction_of(axis, plane.directions));
        plane.directions = [0, 1, 2].map(|axis| directions[axis].map(|part| signs[axis] * part));
        if places_slices && let Some(slice) = slices.of_events[part.event] {
            let offset_mm = (1000.0 * slices.offsets[slice]) as f32;
            plane.centre = [0, 1, 2].map(|axis| plane.centre[axis] + offset_mm * directions[2][axis]);
        }
    }
}

/// For each of the image's axes, -1 if its gradient is taken to run against the stated direction, and otherwise 1.
fn signs_of_axes(events: &Events, layout: &Layout, remarks: &mut Vec<String>) -> [f32; 3] {
    let axes = &layout.axes;
    let mut by_gradients = axes.order.map(|axis| axes.mapping.signs[axis]);
    if !axes.is_volume() {
        // Slices keep the stated normal, along which their offsets are measured.
        by_gradients[2] = 1.0;
    }
    let Some(name) = axes.mapping.name else { return by_gradients };
    let Some(mut signs) = signs_by_labels(events, layout) else {
        remarks.push(format!("the orientation in the patient is that of the scanner's mapping 'XYZ in {name}'"));
        return by_gradients;
    };
    if !axes.is_volume() || !events.playout.label_varies("PAR") {
        signs[2] = by_gradients[2];
    }

    let flipped = (0..3).filter(|&axis| signs[axis] != by_gradients[axis]);
    let flipped: Vec<&str> = flipped.map(|axis| ["readout", "lines", "partitions"][axis]).collect();
    if !flipped.is_empty() {
        remarks.push(format!(
            "warning: the image lies as the scanner's own does, but the sequence's labels run against its gradients: with the \
             mapping 'XYZ in {name}', both images are flipped in the patient along the {}",
            flipped.join(" and the ")
        ));
    }
    signs
}

/// For each axis, -1 if the labels count k-space the other way round than the positions do, and otherwise 1. It is `None` unless the
/// scanner has made an image by the labels.
fn signs_by_labels(events: &Events, layout: &Layout) -> Option<[f32; 3]> {
    let playout = events.playout;
    let axes = &layout.axes;
    if layout.sampling == Sampling::OffGrid || axes.order != axes.mapping.axes || !playout.label_varies("LIN") {
        return None;
    }
    let first = events.images().next()?;
    let start = axes.in_image(events.track(first).middle);

    let mut agreements = [0.0; 3];
    for event in events.images() {
        let track = events.track(event);
        let is_labelled_reversed = playout.label("REV", event) != 0;
        agreements[0] += if is_labelled_reversed == track.falls(axes.order[0]) { 1.0 } else { -1.0 };

        let middle = axes.in_image(track.middle);
        for (axis, name) in [(1, "LIN"), (2, "PAR")] {
            let change = f64::from(playout.label(name, event)) - f64::from(playout.label(name, first));
            agreements[axis] += change * (middle[axis] - start[axis]);
        }
    }
    Some(agreements.map(|agreement| if agreement < 0.0 { -1.0 } else { 1.0 }))
}

/// A warning if the scanner was told not to turn or to shift image readouts as its scan states.
fn warning_of_fixed_readouts(events: &Events) -> Option<String> {
    let is_set = |name: &&str| events.images().any(|event| events.playout.label(name, event) != 0);
    let name = ["NOROT", "NOPOS"].into_iter().find(is_set)?;
    Some(format!("warning: the sequence sets {name} in image readouts, so the image may not lie where the scan states"))
}
