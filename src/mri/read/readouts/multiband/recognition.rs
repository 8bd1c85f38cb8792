//! Telling that a scan is multi-band, and which of its readouts are the references.
//!
//! A header may say neither. Siemens' converter to ISMRMRD writes no factor, and neither it nor CMRR's sequences flag the references.
//! Such a file begins with an image of every slice, and goes on with only one slice counter of each group.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Multiband;
use super::coil_check::{self, Verdict};
use crate::Result;
use crate::mri::read::readouts::frames::SLICE;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::CalibrationMode;

/// No sequence excites more slices together.
const HIGHEST_FACTOR: usize = 16;

/// What the header says of the bands, or else what the references show.
pub(super) fn multiband_of(measurement: &Measurement) -> Option<Multiband> {
    let stated = measurement.image_encoding().ok()?.multiband;
    let slices = slice_counters(measurement, ReadoutHeader::is_single_band).len();
    let groups = slice_counters(measurement, ReadoutHeader::is_image).len();
    let is_factor_stated = stated.is_some_and(|multiband| multiband.factor != Multiband::UNKNOWN_FACTOR);
    if is_factor_stated || slices <= groups {
        return stated;
    }
    Some(Multiband { factor: slices.div_ceil(groups), ..stated.unwrap_or_default() })
}

/// The summary's words on the bands.
pub(in crate::mri::read::readouts) fn describe(measurement: &Measurement) -> Option<String> {
    let groups = slice_counters(measurement, ReadoutHeader::is_image).len();
    Some(match multiband_of(measurement)?.factor {
        Multiband::UNKNOWN_FACTOR => "multi-band".into(),
        factor => format!("multi-band factor {factor} ({} slices)", factor * groups),
    })
}

/// The slice counters of the readouts that `is_wanted` accepts.
pub(super) fn slice_counters(measurement: &Measurement, is_wanted: fn(&ReadoutHeader) -> bool) -> BTreeSet<u16> {
    measurement.headers_of(&measurement.rows(is_wanted)).map(|readout| readout.counters.slice).collect()
}

/// Whether more slices have calibration lines than have images.
pub(super) fn calibrates_more_slices(measurement: &Measurement) -> bool {
    let calibrated = slice_counters(measurement, ReadoutHeader::is_only_calibration);
    calibrated.len() > slice_counters(measurement, ReadoutHeader::is_image).len()
}

/// Gives the references of a multi-band scan their purpose, and its header a factor that only the readouts show. A scan that may or may
/// not be multi-band gets a warning.
pub(in crate::mri::read::readouts) fn recognise(measurement: &mut Measurement) -> Result<()> {
    let references = rows_of_reference_encoding(measurement);
    measurement.use_as_single_band(&references);
    if !measurement.readouts.iter().any(ReadoutHeader::is_single_band) {
        recognise_leading_references(measurement)?;
    }
    if multiband_of(measurement).is_none() {
        recognise_missing_slices(measurement)?;
    }

    // Whatever the header says, lines of single slices are no lines of the collapsed images.
    if multiband_of(measurement).is_some() && calibrates_more_slices(measurement) {
        for encoding in &mut measurement.header.encodings {
            encoding.calibration_mode = CalibrationMode::Separate;
        }
    }
    Ok(())
}

/// The rows of the lines in the encoding that the header names for the references, if it does.
fn rows_of_reference_encoding(measurement: &Measurement) -> Vec<usize> {
    let mut encodings = measurement.header.encodings.iter();
    let Some(number) = encodings.find_map(|encoding| encoding.multiband?.reference_encoding) else { return Vec::new() };
    measurement.rows(|readout| readout.encoding == number && (readout.is_image() || readout.is_calibration()))
}

/// Takes the first image of every slice for its reference, if collapsed images of a whole share of the slices follow.
fn recognise_leading_references(measurement: &mut Measurement) -> Result<()> {
    let is_stated = measurement.header.encodings.iter().any(|encoding| encoding.multiband.is_some());
    if !is_stated && !is_siemens(measurement) {
        return Ok(());
    }
    let rows = measurement.rows(ReadoutHeader::is_image);
    let Some(count) = count_of_leading_pass(measurement, &rows) else { return Ok(()) };
    let (leading, later) = rows.split_at(count);
    let groups = counts_by_slice(measurement, later).len();
    let factor = counts_by_slice(measurement, leading).len() / groups;

    // An ordinary scan has the same form if it was aborted, or if it follows up some of its slices. EPI does not do the second.
    let verdict = if is_stated || (is_epi(measurement) && !may_be_aborted(measurement, leading, later)) {
        Verdict::Collapsed
    } else if later.len() * factor < leading.len() {
        Verdict::SingleSlices
    } else {
        coil_check::judge(measurement, later, leading.to_vec(), factor)?
    };
    match verdict {
        Verdict::Collapsed => measurement.use_as_single_band(leading),
        Verdict::Unclear => measurement.header.remarks.push(suspicion(groups, factor)),
        Verdict::SingleSlices => {}
    }
    Ok(())
}

/// How many of the image `rows` come first, if those are as many for each slice and only a whole share of the slices follows.
fn count_of_leading_pass(measurement: &Measurement, rows: &[usize]) -> Option<usize> {
    let all_counts = counts_by_slice(measurement, rows);
    let each = *all_counts.values().min()?;
    let (leading, later) = rows.split_at(each * all_counts.len());
    let is_pass = counts_by_slice(measurement, leading).values().all(|&count| count == each);
    let is_whole_share = whole_factor(all_counts.len(), counts_by_slice(measurement, later).len()).is_some();
    (is_pass && is_whole_share).then_some(leading.len())
}

/// Whether the `later` rows may be an aborted second pass like the `leading` one. They then stop within it, and repeat no counters.
fn may_be_aborted(measurement: &Measurement, leading: &[usize], later: &[usize]) -> bool {
    let each = leading.len() / counts_by_slice(measurement, leading).len();
    let later_counts = counts_by_slice(measurement, later);
    let goes_on = later_counts.values().all(|&count| count >= 2 * each);

    let place = |readout: &ReadoutHeader| (readout.frame_counters(), readout.steps(), readout.counters.average);
    let leading_places: HashSet<_> = measurement.headers_of(leading).map(place).collect();
    let repeats = measurement.headers_of(later).filter(|readout| leading_places.contains(&place(readout))).count();
    let starts_again = 2 * repeats >= each * later_counts.len();
    !goes_on && !starts_again
}

/// States the factor of a scan from Siemens that has images of only a whole share of its slices, if those are collapsed.
fn recognise_missing_slices(measurement: &mut Measurement) -> Result<()> {
    let Some(factor) = announced_over_measured(measurement) else { return Ok(()) };
    let image_rows = measurement.rows(ReadoutHeader::is_image);
    let slices = slice_counters(measurement, ReadoutHeader::is_image);
    // A scan that is aborted has its first slices, and no second repetition. A single slice may have been picked from a file.
    let are_first = slices.iter().map(|&slice| usize::from(slice)).eq(0..slices.len());
    let repeats = measurement.headers_of(&image_rows).any(|readout| readout.counters.repetition > 0);
    let is_on_purpose = slices.len() > 1 && (repeats || !are_first);

    let verdict = if calibrates_more_slices(measurement) {
        coil_check::judge(measurement, &image_rows, measurement.rows(ReadoutHeader::is_only_calibration), factor)?
    } else if is_epi(measurement) && is_on_purpose {
        Verdict::Collapsed
    } else if is_epi(measurement) || is_on_purpose {
        Verdict::Unclear
    } else {
        Verdict::SingleSlices
    };
    match verdict {
        Verdict::Collapsed => {
            for encoding in &mut measurement.header.encodings {
                encoding.multiband = Some(Multiband { factor, ..Multiband::default() });
            }
        }
        Verdict::Unclear => measurement.header.remarks.push(suspicion(slices.len(), factor)),
        Verdict::SingleSlices => {}
    }
    Ok(())
}

/// The warning for a scan that may be multi-band, with so many `groups` of `factor` slices.
fn suspicion(groups: usize, factor: usize) -> String {
    format!(
        "warning: it may be a multi-band scan whose header does not say so, as some or all of its images are of only {groups} of its {} slices; \
         if so, each image is {factor} slices on top of one another",
        groups * factor
    )
}

/// How many times the slices that have images a header from Siemens announces, if that could be a multi-band factor.
fn announced_over_measured(measurement: &Measurement) -> Option<usize> {
    if !is_siemens(measurement) {
        return None;
    }
    let announced = measurement.image_encoding().ok()?.counter_limits[SLICE].clone()?.count();
    whole_factor(announced, slice_counters(measurement, ReadoutHeader::is_image).len())
}

/// The number of `slices` over that of `groups`, if that could be a multi-band factor.
fn whole_factor(slices: usize, groups: usize) -> Option<usize> {
    (2..=HIGHEST_FACTOR).find(|factor| factor * groups == slices)
}

fn is_siemens(measurement: &Measurement) -> bool {
    measurement.header.has_opposite_fourier_sign
}

fn is_epi(measurement: &Measurement) -> bool {
    measurement.image_encoding().is_ok_and(|encoding| encoding.is_epi())
}

/// How many of `rows` have each slice counter.
fn counts_by_slice(measurement: &Measurement, rows: &[usize]) -> BTreeMap<u16, usize> {
    let mut counts = BTreeMap::new();
    for readout in measurement.headers_of(rows) {
        *counts.entry(readout.counters.slice).or_insert(0) += 1;
    }
    counts
}
