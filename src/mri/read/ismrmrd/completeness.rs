//! What a table of readouts lacks of the scan that its header announces.

use std::collections::{BTreeSet, HashMap};

use super::counters::{Counters, Frame};
use super::lines::{self, Line, index};
use super::records::Head;
use crate::mri::StoredScan;
use crate::mri::read::header::{COUNTER_NAMES, Encoding};
use crate::mri::scan::gaps::{Gaps, Measured, Span};

/// Ascending `values` in words, such as `2, 5 to 9`.
pub(super) fn listed(values: impl IntoIterator<Item = usize>) -> String {
    const MOST_RUNS: usize = 6;
    let values: Vec<usize> = values.into_iter().collect();
    let mut runs = Vec::new();
    for run in values.chunk_by(|a, b| a + 1 == *b) {
        if runs.len() == MOST_RUNS {
            return format!("{} and more", runs.join(", "));
        }
        runs.push(match run {
            [first, .., last] => format!("{first} to {last}"),
            _ => run[0].to_string(),
        });
    }
    runs.join(", ")
}

/// What each image has of the encoded matrix, counted in lines.
pub(super) fn of_lines(encoding: &Encoding, counters: &Counters, lines: &[Line]) -> Gaps {
    let [nx, ny, nz] = encoding.encoded.matrix;
    let [first, last] = lines::extent(lines, 0).map(|offset| (offset + nx as isize / 2).clamp(0, nx as isize - 1));
    let readout = Span { first: first as usize, last: last as usize, ..Span::whole(nx) };
    // A line just past the end stands for the first. Far from the other lines, it would make those between look skipped.
    let wraps = [(1, ny), (2, nz)].map(|(axis, len)| lines::extent(lines, axis)[0] <= 1 - len as isize / 2);

    let mut by_frame: HashMap<Frame, BTreeSet<[usize; 2]>> = HashMap::new();
    for line in lines {
        if let (Some(y), Some(z)) = (index(line.offsets[0], ny, wraps[0]), index(line.offsets[1], nz, wraps[1])) {
            by_frame.entry(line.frame).or_default().insert([y, z]);
        }
    }
    let mut gaps = Gaps::default();
    for frame in counters.frames() {
        let places = by_frame.remove(&frame).unwrap_or_default();
        let span = |axis: usize, len: usize| {
            let indices: BTreeSet<usize> = places.iter().map(|place| place[axis]).collect();
            Span::of(&Vec::from_iter(indices), len)
        };
        let mut measured = Measured { count: places.len() as u64, ..Measured::default() };
        if let (Some(y), Some(z)) = (span(0, ny), span(1, nz)) {
            measured.room = (y.width() * z.width()) as u64;
            measured.spans = Some([readout, y, z]);
            measured.lacks_centre = !places.contains(&[ny / 2, nz / 2]) || !(first..=last).contains(&(nx as isize / 2));
        }
        gaps = gaps.merge(Gaps::of_image(counters.place(frame), measured));
    }
    gaps
}

/// Says what the `gaps` of a Cartesian scan are.
pub(super) fn remark_on_lines(scan: &mut StoredScan, encoding: &Encoding, gaps: &Gaps) {
    for (axis, span) in gaps.spans().iter().enumerate() {
        // Limits that are narrower than the matrix announce a lowered resolution, of which nothing is missing.
        let announced = match axis {
            0 => 0,
            _ => encoding.step_limits[axis - 1].clone().map_or(span.len, Iterator::count).min(span.len),
        };
        if span.is_one_sided() || span.width() + span.slack() < announced {
            scan.remarks.push(span.remark(axis));
            scan.internal.reported.margins = true;
        }
    }
    if let Some(remark) = gaps.holes("lines") {
        scan.remarks.push(remark);
        scan.internal.reported.holes = true;
    }
    remark_on_images(scan, gaps, "lines");
}

/// Names the images of a non-Cartesian scan that have fewer readouts than the others.
pub(super) fn remark_on_readouts<'a>(
    scan: &mut StoredScan,
    counters: &Counters,
    heads: impl Iterator<Item = &'a Head>,
) {
    let mut counts = HashMap::new();
    for head in heads {
        *counts.entry(counters.frame(head.counts())).or_insert(0) += 1;
    }
    let mut gaps = Gaps::default();
    for frame in counters.frames() {
        let measured = Measured { count: counts.get(&frame).copied().unwrap_or(0), ..Measured::default() };
        gaps = gaps.merge(Gaps::of_image(counters.place(frame), measured));
    }
    remark_on_images(scan, &gaps, "readouts");
}

/// Remarks on a non-Cartesian scan whose shots stop short of those that its header announces.
pub(super) fn remark_on_shots<'a>(scan: &mut StoredScan, encoding: &Encoding, heads: impl Iterator<Item = &'a Head>) {
    let Some(limits) = encoding.step_limits[0].clone() else { return };
    let announced = limits.clone().count();
    // Some writers repeat the matrix there, and some count no shots.
    let shots: BTreeSet<usize> = heads.map(|head| head.steps()[0]).collect();
    if announced == encoding.recon.matrix[1] || shots.len() == 1 {
        return;
    }
    if shots.len() + 1 < announced && shots.iter().copied().eq(limits.take(shots.len())) {
        scan.remarks.push(format!(
            "warning: only the first {} of the {announced} shots that its header announces are there, as in an aborted scan",
            shots.len()
        ));
        scan.internal.reported.margins = true;
    }
}

fn remark_on_images(scan: &mut StoredScan, gaps: &Gaps, unit: &str) {
    if let Some(remark) = gaps.incomplete_images(unit) {
        scan.remarks.push(remark);
        scan.internal.reported.incomplete_images = true;
    }
}

/// Names the slices and the like that have no readout, though the header announces them or others lie on both sides.
pub(super) fn remark_on_counters(scan: &mut StoredScan, encoding: &Encoding, counters: &Counters) {
    for (counter, name) in COUNTER_NAMES.iter().enumerate() {
        let values = counters.values(counter);
        let expected = match &encoding.counter_limits[counter] {
            // A writer may count from 1 where its header counts from 0.
            Some(limits) if limits.clone().count() == values.len() => continue,
            Some(limits) => values[0].min(*limits.start())..=values[values.len() - 1].max(*limits.end()),
            None => values[0]..=values[values.len() - 1],
        };
        let absent = listed(expected.filter(|value| values.binary_search(value).is_err()));
        if !absent.is_empty() {
            scan.remarks.push(format!(
                "{name} {absent} is missing: no image readout has that counter, so the result holds only {name} {}",
                listed(values)
            ));
            scan.internal.reported.absent_images = true;
        }
    }
}
