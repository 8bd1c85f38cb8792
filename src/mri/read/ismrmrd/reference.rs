//! Reference lines for parallel imaging (ACS lines): which are image data too, and which the maps come from.

use std::collections::{HashMap, HashSet};

use super::counters::{Counters, REP, SLICE, slice_alone};
use super::echo;
use super::lines::{Line, Placer};
use super::readouts::Readouts;
use super::records::Head;
use crate::Result;
use crate::mri::read::header::{CalibrationMode, Encoding};

/// This many lines around the centre of k-space are enough for an image's own maps.
const OWN_CENTRE: isize = 16;

/// The rows that are flagged as only for calibration, and were measured as lines of an image all the same.
pub(super) fn embedded_rows(readouts: &Readouts) -> Vec<usize> {
    let mut rows = readouts.rows(Head::is_only_calibration);
    if rows.is_empty() {
        return rows;
    }
    let Ok(encoding) = readouts.encoding() else { return Vec::new() };
    let heads = &readouts.heads;
    let image_rows = readouts.rows(Head::is_image);

    // Such a line is read out as the other lines of its image are, and is not one of them.
    let kind = |head: &Head| {
        (head.counts(), head.idx.average, head.encoding_space_ref, head.samples(), head.trajectory_dimensions)
    };
    let kinds: HashSet<_> = image_rows.iter().map(|&row| kind(&heads[row])).collect();
    let taken: HashSet<_> = image_rows.iter().map(|&row| (kind(&heads[row]), heads[row].steps())).collect();
    let fills_gap =
        |&row: &usize| kinds.contains(&kind(&heads[row])) && !taken.contains(&(kind(&heads[row]), heads[row].steps()));
    let is_embedded = match encoding.calibration_mode {
        CalibrationMode::Embedded => true,
        CalibrationMode::Separate => false,
        CalibrationMode::Unknown => {
            encoding.trajectory == "cartesian" && rows.iter().all(fills_gap) && lie_among(heads, &rows, &image_rows)
        }
    };
    rows.retain(|row| is_embedded && fills_gap(row));
    rows
}

/// Whether the encoding steps of `rows` are within the range of those of `others`.
fn lie_among(heads: &[Head], rows: &[usize], others: &[usize]) -> bool {
    (0..2).all(|axis| {
        let steps = || others.iter().map(|&row| heads[row].steps()[axis]);
        let range = steps().min().unwrap_or(0)..=steps().max().unwrap_or(0);
        rows.iter().all(|&row| range.contains(&heads[row].steps()[axis]))
    })
}

/// The lines that are only for the maps. Their frames tell only their slices.
pub(super) struct Reference {
    pub lines: Vec<Line>,
    /// Whether they lie between the image's lines and need those, rather than being a scan with a numbering of its own.
    pub fills_gaps: bool,
}

impl Reference {
    /// Reference lines that cannot be used get one of the `remarks`.
    pub fn new(
        readouts: &Readouts,
        encoding: &Encoding,
        placer: &Placer,
        counters: &Counters,
        remarks: &mut Vec<String>,
    ) -> Self {
        let heads = &readouts.heads;
        let all = readouts.rows(Head::is_only_calibration);
        let mut lines = Vec::new();
        for &row in &all {
            let space = readouts.header.encodings.get(usize::from(heads[row].encoding_space_ref));
            if space.is_some_and(|space| have_one_field_of_view(space, encoding))
                && let Some(slice) = counters.slice(heads[row].counts())
            {
                lines.push(placer.line(row, &heads[row], slice_alone(slice, 0)));
            }
        }
        if lines.len() < all.len() {
            remarks.push(format!(
                "{} reference lines are unused, as they are of another slice or field of view than any image",
                all.len() - lines.len()
            ));
        }

        let rows: Vec<usize> = lines.iter().map(|line| line.row).collect();
        let image_rows = readouts.rows(Head::is_image);
        let place = |&row: &usize| (heads[row].idx.slice, heads[row].steps());
        let taken: HashSet<_> = image_rows.iter().map(place).collect();
        let is_embedded = encoding.calibration_mode == CalibrationMode::Embedded;
        let are_between = !rows.iter().any(|row| taken.contains(&place(row)));
        let fills_gaps = (is_embedded || are_between) && lie_among(heads, &rows, &image_rows);
        Self { lines, fills_gaps }
    }

    /// For each slice, the lines that its maps come from, or `None` if each image is left to its own.
    pub fn for_maps(
        mut self,
        readouts: &Readouts,
        encoding: &Encoding,
        counters: &Counters,
        image_lines: &[Line],
    ) -> Result<Option<Vec<Line>>> {
        let heads = &readouts.heads;
        if self.lines.is_empty() && !need_each_other(heads, encoding, counters, image_lines) {
            return Ok(None);
        }
        let mut separate_slices = HashSet::new();
        if !self.fills_gaps {
            echo::centre_on_echo(readouts, &mut self.lines)?;
            separate_slices.extend(self.lines.iter().map(|line| line.frame[SLICE]));
        }
        let mut lines = self.lines;
        for line in image_lines.iter().filter(|line| !separate_slices.contains(&line.frame[SLICE])) {
            lines.push(Line { frame: slice_alone(line.frame[SLICE], 0), ..line.clone() });
        }

        // Contrasts and sets differ in phase, so only the first that has reference lines is averaged.
        let kind = |line: &Line| [heads[line.row].idx.contrast, heads[line.row].idx.set];
        let mut firsts = HashMap::new();
        for line in &lines {
            let rank = (!heads[line.row].is_calibration(), kind(line));
            firsts.entry(line.frame).and_modify(|first| *first = rank.min(*first)).or_insert(rank);
        }
        lines.retain(|line| firsts[&line.frame].1 == kind(line));
        lines.sort_by_key(|line| line.row);
        Ok(Some(lines))
    }
}

/// In the plane, and for a volume in depth too. Only then are their samples equally far apart.
fn have_one_field_of_view(reference: &Encoding, image: &Encoding) -> bool {
    let axes = if image.encoded.matrix[2] > 1 { 3 } else { 2 };
    let [own, others] = [reference, image].map(|encoding| encoding.encoded.field_of_view);
    (0..axes).all(|axis| (own[axis] - others[axis]).abs() <= 0.01 * others[axis])
}

/// Whether the images are undersampled, and are either repetitions or have reference lines in only some of them. Images
/// that each have a centre of their own are left to it, since their average may cancel.
fn need_each_other(heads: &[Head], encoding: &Encoding, counters: &Counters, lines: &[Line]) -> bool {
    let room: f64 = encoding.encoded.matrix[1..].iter().chain(&counters.lengths()).map(|&len| len as f64).product();
    let distinct: HashSet<_> = lines.iter().map(|line| (line.frame, line.offsets)).collect();
    let with_reference: HashSet<_> =
        lines.iter().filter(|line| heads[line.row].is_calibration()).map(|line| line.frame).collect();
    let lack_reference = (1..counters.filled_frames).contains(&with_reference.len());
    let reach = [1, 2].map(|axis| if encoding.encoded.matrix[axis] > 1 { OWN_CENTRE / 2 } else { 0 });
    let is_central =
        |offsets: &[isize; 2]| (0..2).all(|axis| (-reach[axis]..reach[axis].max(1)).contains(&offsets[axis]));
    let central = distinct.iter().filter(|(_, offsets)| is_central(offsets)).count();
    let have_own_centres =
        central == counters.filled_frames * reach.iter().map(|&reach| (2 * reach).max(1) as usize).product::<usize>();
    (distinct.len() as f64) < room && !have_own_centres && (counters.lengths()[REP] > 1 || lack_reference)
}
