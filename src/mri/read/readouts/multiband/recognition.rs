//! Telling that a scan is multi-band, and which of its readouts are the references.
//!
//! A header may say neither. Siemens' converter to ISMRMRD writes no factor, and neither it nor CMRR's sequences flag the references.
//! Such a file begins with an image of every slice, and goes on with only one slice counter of each group.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Multiband;
use crate::mri::read::readouts::frames::SLICE;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::CalibrationMode;

/// What the header says of the bands, or else what the references show.
pub(super) fn multiband_of(measurement: &Measurement) -> Option<Multiband> {
    if let Some(stated) = measurement.image_encoding().ok()?.multiband {
        return Some(stated);
    }
    let slices = slice_counters(measurement, ReadoutHeader::is_single_band).len();
    let groups = slice_counters(measurement, ReadoutHeader::is_image).len();
    (slices > groups).then(|| Multiband { factor: slices.div_ceil(groups), ..Multiband::default() })
}

/// The summary's words on the bands.
pub(in crate::mri::read::readouts) fn describe(measurement: &Measurement) -> Option<String> {
    multiband_of(measurement).map(|multiband| format!("multi-band factor {}", multiband.factor))
}

/// The slice counters of the readouts that `is_wanted` accepts.
pub(super) fn slice_counters(measurement: &Measurement, is_wanted: fn(&ReadoutHeader) -> bool) -> BTreeSet<u16> {
    measurement.headers_of(&measurement.rows(is_wanted)).map(|readout| readout.counters.slice).collect()
}

/// Gives the references their purpose, where the file has them as image or calibration readouts.
pub(in crate::mri::read::readouts) fn mark_references(measurement: &mut Measurement) {
    let stated = measurement.header.encodings.iter().find_map(|encoding| encoding.multiband);
    let mut rows = Vec::new();
    if let Some(number) = stated.and_then(|multiband| multiband.reference_encoding) {
        rows =
            measurement.rows(|readout| readout.encoding == number && (readout.is_image() || readout.is_calibration()));
    }
    let are_flagged = measurement.readouts.iter().any(ReadoutHeader::is_single_band);
    let is_siemens = measurement.header.has_opposite_fourier_sign;
    if rows.is_empty() && !are_flagged && (stated.is_some() || is_siemens) {
        rows = leading_references(measurement, stated.is_some()).unwrap_or_default();
    }
    measurement.use_as_single_band(&rows);

    // Whatever the header says, lines of single slices are no lines of the collapsed images.
    if multiband_of(measurement).is_some()
        && slice_counters(measurement, ReadoutHeader::is_only_calibration).len()
            > slice_counters(measurement, ReadoutHeader::is_image).len()
    {
        for encoding in &mut measurement.header.encodings {
            encoding.calibration_mode = CalibrationMode::Separate;
        }
    }
}

/// The image readouts with which the file begins, if those are as many for each slice and only a whole share of the slices follows.
fn leading_references(measurement: &Measurement, is_stated_multiband: bool) -> Option<Vec<usize>> {
    let rows = measurement.rows(ReadoutHeader::is_image);
    let all_counts = counts_by_slice(measurement, &rows);
    let each = *all_counts.values().min()?;
    let (leading, later) = rows.split_at(each * all_counts.len());
    let later_counts = counts_by_slice(measurement, later);

    let is_whole_share = later_counts.len() < all_counts.len() && all_counts.len().is_multiple_of(later_counts.len());
    if !is_whole_share || counts_by_slice(measurement, leading).values().any(|&count| count != each) {
        return None;
    }
    // An ordinary scan that was aborted has the same form. But it stops within one more pass, and repeats no counters.
    let goes_on = later_counts.values().all(|&count| count >= 2 * each);
    let place = |readout: &ReadoutHeader| (readout.frame_counters(), readout.steps(), readout.counters.average);
    let leading_places: HashSet<_> = measurement.headers_of(leading).map(place).collect();
    let repeats = measurement.headers_of(later).filter(|readout| leading_places.contains(&place(readout))).count();
    let starts_again = 2 * repeats >= each * later_counts.len();
    (is_stated_multiband || goes_on || starts_again).then(|| leading.to_vec())
}

/// How many of `rows` have each slice counter.
fn counts_by_slice(measurement: &Measurement, rows: &[usize]) -> BTreeMap<u16, usize> {
    let mut counts = BTreeMap::new();
    for readout in measurement.headers_of(rows) {
        *counts.entry(readout.counters.slice).or_insert(0) += 1;
    }
    counts
}

/// A warning for a scan from Siemens that has a half, a third or the like of the slices that its header announces.
pub(super) fn suspicion(measurement: &Measurement) -> Option<String> {
    let announced = measurement.image_encoding().ok()?.counter_limits[SLICE].clone()?.count();
    let measured = slice_counters(measurement, ReadoutHeader::is_image).len();
    let is_whole_share = measured < announced && announced.is_multiple_of(measured);
    (is_whole_share && measurement.header.has_opposite_fourier_sign).then(|| {
        format!(
            "warning: only {measured} of its {announced} slices have image readouts, as in a multi-band scan whose header does \
             not say so; if it is one, each image is {} slices on top of one another",
            announced / measured
        )
    })
}
