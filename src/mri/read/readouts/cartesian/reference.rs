//! Reference lines for parallel imaging (ACS lines): which are image data too, and which the maps come from.

use std::collections::{HashMap, HashSet};

use super::echo;
use super::lines::{Line, StatedCentre};
use crate::Result;
use crate::mri::read::readouts::frames::{FrameTable, REPETITION, SLICE, slice_alone};
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::{CalibrationMode, Encoding, TrajectoryKind};

/// This many lines around the centre of k-space are enough for an image's own maps.
const OWN_CENTRE: isize = 16;
/// The share by which two fields of view may differ, and still count as one.
const FIELD_OF_VIEW_SLACK: f64 = 0.01;

/// The rows that are flagged as only for calibration, and were measured as lines of an image all the same.
pub(in crate::mri::read::readouts) fn embedded_rows(measurement: &Measurement) -> Vec<usize> {
    let mut rows = measurement.rows(ReadoutHeader::is_only_calibration);
    if rows.is_empty() {
        return rows;
    }
    let Ok(encoding) = measurement.image_encoding() else { return Vec::new() };
    let image_rows = measurement.rows(ReadoutHeader::is_image);

    // Such a line is read out as the other lines of its image are, and is not one of them.
    let kind = |row: usize| {
        let readout = &measurement.readouts[row];
        (
            readout.frame_counters(),
            readout.counters.average,
            readout.encoding,
            readout.samples,
            readout.trajectory_columns,
        )
    };
    let line = |row: usize| (kind(row), measurement.readouts[row].steps());
    let image_kinds: HashSet<_> = image_rows.iter().copied().map(kind).collect();
    let image_lines: HashSet<_> = image_rows.iter().copied().map(line).collect();
    let fills_gap = |&row: &usize| image_kinds.contains(&kind(row)) && !image_lines.contains(&line(row));

    let is_embedded = match encoding.calibration_mode {
        CalibrationMode::Embedded => true,
        CalibrationMode::Separate => false,
        CalibrationMode::Unknown => {
            encoding.trajectory == TrajectoryKind::Cartesian
                && rows.iter().all(fills_gap)
                && lie_among(measurement, &rows, &image_rows)
        }
    };
    if !is_embedded {
        return Vec::new();
    }
    rows.retain(fills_gap);
    rows
}

/// Whether the encoding steps of `rows` are within the range of those of `others`.
fn lie_among(measurement: &Measurement, rows: &[usize], others: &[usize]) -> bool {
    (0..2).all(|axis| {
        let steps = || measurement.headers_of(others).map(|readout| readout.steps()[axis]);
        let range = steps().min().unwrap_or(0)..=steps().max().unwrap_or(0);
        measurement.headers_of(rows).all(|readout| range.contains(&readout.steps()[axis]))
    })
}

/// The lines that are only for the maps.
pub(super) struct Reference {
    /// Their frames tell only their slices.
    pub lines: Vec<Line>,
    /// Whether they lie between the image's lines and need those, rather than being a scan with a numbering of its own.
    pub fills_gaps: bool,
}

impl Reference {
    /// Places the reference lines of the images that have `encoding`. Lines that cannot be used get one of the `remarks`.
    pub fn new(
        measurement: &Measurement,
        encoding: &Encoding,
        centre: &StatedCentre,
        frames: &FrameTable,
        remarks: &mut Vec<String>,
    ) -> Self {
        let all_rows = measurement.rows(ReadoutHeader::is_only_calibration);
        let mut lines = Vec::new();
        for &row in &all_rows {
            let readout = &measurement.readouts[row];
            if let Some(own_encoding) = measurement.header.encodings.get(usize::from(readout.encoding))
                && have_one_field_of_view(own_encoding, encoding)
                && let Some(slice) = frames.index(SLICE, readout.counters.slice)
            {
                lines.push(centre.line(row, readout, slice_alone(slice, 0)));
            }
        }
        if lines.len() < all_rows.len() {
            remarks.push(format!(
                "{} reference lines are unused, as they are of another slice or field of view than any image",
                all_rows.len() - lines.len()
            ));
        }

        let rows: Vec<usize> = lines.iter().map(|line| line.row).collect();
        Self { lines, fills_gaps: lie_in_gaps(measurement, encoding, &rows) }
    }

    /// The lines that the maps of each slice come from, or `None` if each image is left to its own.
    pub fn lines_for_maps(
        mut self,
        measurement: &Measurement,
        encoding: &Encoding,
        frames: &FrameTable,
        image_lines: &[Line],
    ) -> Result<Option<Vec<Line>>> {
        if self.lines.is_empty() && !images_need_each_other(&measurement.readouts, encoding, frames, image_lines) {
            return Ok(None);
        }
        let mut slices_with_own_scan = HashSet::new();
        if !self.fills_gaps {
            echo::centre_on_echo(measurement, &mut self.lines)?;
            slices_with_own_scan.extend(self.lines.iter().map(|line| line.frame[SLICE]));
        }

        let mut lines = self.lines;
        for line in image_lines {
            let slice = line.frame[SLICE];
            if !slices_with_own_scan.contains(&slice) {
                lines.push(Line { frame: slice_alone(slice, 0), ..line.clone() });
            }
        }
        keep_one_contrast(&measurement.readouts, &mut lines);
        lines.sort_by_key(|line| line.row);
        Ok(Some(lines))
    }
}

/// Whether two encodings have one field of view in the plane, and for a volume in depth too. Only then are their samples equally far
/// apart.
pub(super) fn have_one_field_of_view(reference: &Encoding, image: &Encoding) -> bool {
    let axes = if image.encoded.matrix[2] > 1 { 3 } else { 2 };
    let found = reference.encoded.field_of_view;
    let wanted = image.encoded.field_of_view;
    (0..axes).all(|axis| (found[axis] - wanted[axis]).abs() <= FIELD_OF_VIEW_SLACK * wanted[axis])
}

/// Whether the reference lines in `rows` are numbered as the image's lines are, and lie between those.
fn lie_in_gaps(measurement: &Measurement, encoding: &Encoding, rows: &[usize]) -> bool {
    let image_rows = measurement.rows(ReadoutHeader::is_image);
    let line = |readout: &ReadoutHeader| (readout.counters.slice, readout.steps());
    let image_lines: HashSet<_> = measurement.headers_of(&image_rows).map(line).collect();
    let are_between = !measurement.headers_of(rows).any(|readout| image_lines.contains(&line(readout)));
    let is_embedded = encoding.calibration_mode == CalibrationMode::Embedded;
    (is_embedded || are_between) && lie_among(measurement, rows, &image_rows)
}

/// Keeps for each slice only the first contrast and set that has reference lines, or else the first of all. Contrasts and sets differ
/// in phase, so they are not averaged.
fn keep_one_contrast(readouts: &[ReadoutHeader], lines: &mut Vec<Line>) {
    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    struct Rank {
        lacks_reference: bool,
        contrast_and_set: [u16; 2],
    }
    let rank_of = |line: &Line| {
        let readout = &readouts[line.row];
        Rank {
            lacks_reference: !readout.is_calibration(),
            contrast_and_set: [readout.counters.contrast, readout.counters.set],
        }
    };

    let mut first_ranks = HashMap::new();
    for line in lines.iter() {
        let rank = rank_of(line);
        let first = first_ranks.entry(line.frame).or_insert(rank);
        *first = rank.min(*first);
    }
    lines.retain(|line| first_ranks[&line.frame].contrast_and_set == rank_of(line).contrast_and_set);
}

/// Whether the images are undersampled, and are either repetitions or have reference lines in only some of them. Images that each
/// have a centre of their own are left to it, since their average may cancel.
fn images_need_each_other(
    readouts: &[ReadoutHeader],
    encoding: &Encoding,
    frames: &FrameTable,
    lines: &[Line],
) -> bool {
    let room: f64 = encoding.encoded.matrix[1..].iter().chain(&frames.lengths()).map(|&len| len as f64).product();
    let distinct: HashSet<_> = lines.iter().map(|line| (line.frame, line.offsets)).collect();
    let are_undersampled = (distinct.len() as f64) < room;

    let centre =
        [1, 2].map(|axis| if encoding.encoded.matrix[axis] > 1 { -OWN_CENTRE / 2..OWN_CENTRE / 2 } else { 0..1 });
    let central_lines = distinct.iter().filter(|(_, [y, z])| centre[0].contains(y) && centre[1].contains(z)).count();
    let have_own_centres = central_lines == frames.filled_frames * centre[0].len() * centre[1].len();

    let frames_with_reference: HashSet<_> =
        lines.iter().filter(|line| readouts[line.row].is_calibration()).map(|line| line.frame).collect();
    let some_lack_reference = (1..frames.filled_frames).contains(&frames_with_reference.len());
    let are_repetitions = frames.lengths()[REPETITION] > 1;
    are_undersampled && !have_own_centres && (are_repetitions || some_lack_reference)
}
