//! Where the images lie in the patient. The sequence's x, y and z are the read, phase and slice directions that the scan states.

use super::events::Events;
use super::layout::{Layout, Sampling};
use super::matching::Part;
use super::slices::Slices;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::ScanHeader;

/// Gives the `readouts` that are `parts` of events the directions of the image's axes, and the centres of their slices.
pub(super) fn set(
    readouts: &mut [ReadoutHeader],
    parts: &[Part],
    events: &Events,
    layout: &Layout,
    slices: &Slices,
    header: &ScanHeader,
    remarks: &mut Vec<String>,
) {
    let signs = if header.has_opposite_fourier_sign { signs_on_siemens(events, layout, remarks) } else { [1.0; 3] };

    // An interpreter that knows of the slices has placed them already.
    let image_rows = parts.iter().filter(|part| events.is_image(part.event)).map(|part| part.row);
    let mut centres = image_rows.map(|row| readouts[row].plane.centre);
    let first_centre = centres.next();
    let places_slices = centres.all(|centre| Some(centre) == first_centre) && !layout.axes.is_volume();

    for part in parts {
        let plane = &mut readouts[part.row].plane;
        let directions = layout.axes.order.map(|axis| plane.directions[axis]);
        plane.directions = [0, 1, 2].map(|axis| directions[axis].map(|part| signs[axis] * part));
        if places_slices && let Some(slice) = slices.of_events[part.event] {
            let offset_mm = (1000.0 * slices.offsets[slice]) as f32;
            plane.centre = [0, 1, 2].map(|axis| plane.centre[axis] + offset_mm * directions[2][axis]);
        }
    }
}

/// The signs for the directions of a Siemens scan, whose image will be taken to run against each direction that is encoded.
fn signs_on_siemens(events: &Events, layout: &Layout, remarks: &mut Vec<String>) -> [f32; 3] {
    // The air in phantoms shows that the image of Pulseq's positions runs along the directions, so this undoes that rule.
    let physical = [-1.0, -1.0, if layout.axes.is_volume() { -1.0 } else { 1.0 }];
    let Some(mut signs) = signs_by_labels(events, layout) else {
        remarks.push("the orientation in the patient is inferred for the usual mapping of the sequence's axes".into());
        return physical;
    };
    if !layout.axes.is_volume() || !events.playout.label_varies("PAR") {
        signs[2] = physical[2];
    }
    if signs != physical {
        let remark = "the orientation is that of the scanner's own image, by the labels; with the usual mapping of the sequence's axes, both are flipped";
        remarks.push(remark.into());
    }
    signs
}

/// For each axis, -1 if the scanner's own image has k-space the other way round than the positions have it, and otherwise 1. A
/// sequence that labels its lines has chosen their order for that image, which is then followed.
fn signs_by_labels(events: &Events, layout: &Layout) -> Option<[f32; 3]> {
    let playout = events.playout;
    if layout.sampling == Sampling::OffGrid || layout.axes.order != [0, 1, 2] || !playout.label_varies("LIN") {
        return None;
    }
    let first = events.images().next()?;
    let start = events.track(first).middle;

    let mut agreements = [0.0; 3];
    for event in events.images() {
        let track = events.track(event);
        let is_labelled_reversed = playout.label("REV", event) != 0;
        agreements[0] += if is_labelled_reversed == track.falls(0) { 1.0 } else { -1.0 };
        for (axis, name) in [(1, "LIN"), (2, "PAR")].into_iter().filter(|(axis, _)| *axis < layout.axes.encoded) {
            let change = f64::from(playout.label(name, event)) - f64::from(playout.label(name, first));
            agreements[axis] += change * (track.middle[axis] - start[axis]);
        }
    }
    Some(agreements.map(|agreement| if agreement < 0.0 { -1.0 } else { 1.0 }))
}
