//! What Cartesian lines lack of the matrix that their header announces.

use std::collections::{BTreeSet, HashMap};

use super::lines::{self, Line, index};
use crate::mri::StoredScan;
use crate::mri::read::readouts::completeness::remark_on_incomplete_images;
use crate::mri::read::readouts::frames::{Frame, FrameTable};
use crate::mri::read::readouts::scan_header::Encoding;
use crate::mri::scan::gaps::{Gaps, Measured, Span};

/// What each image has of the encoded matrix, counted in lines.
pub(super) fn gaps(encoding: &Encoding, frames: &FrameTable, lines: &[Line]) -> Gaps {
    let [nx, ny, nz] = encoding.encoded.matrix;
    let [first, last] = lines::extent(lines, 0).map(|offset| (offset + nx as isize / 2).clamp(0, nx as isize - 1));
    let along_x = Span { first: first as usize, last: last as usize, ..Span::whole(nx) };

    // A line just past the end stands for the first. Far from the other lines, it would make those between look skipped.
    let wraps_in_y = lines::extent(lines, 1)[0] <= 1 - ny as isize / 2;
    let wraps_in_z = lines::extent(lines, 2)[0] <= 1 - nz as isize / 2;
    let mut by_frame: HashMap<Frame, BTreeSet<[usize; 2]>> = HashMap::new();
    for line in lines {
        let Some(y) = index(line.offsets[0], ny, wraps_in_y) else { continue };
        let Some(z) = index(line.offsets[1], nz, wraps_in_z) else { continue };
        by_frame.entry(line.frame).or_default().insert([y, z]);
    }

    let mut gaps = Gaps::default();
    for frame in frames.all() {
        let filled = by_frame.remove(&frame).unwrap_or_default();
        gaps = gaps.merge(Gaps::of_image(frames.place(frame), measured(&filled, along_x, ny, nz)));
    }
    gaps
}

/// What an image has whose lines cover `along_x`, and lie at the indices `filled` of a matrix of `ny` × `nz`.
fn measured(filled: &BTreeSet<[usize; 2]>, along_x: Span, ny: usize, nz: usize) -> Measured {
    let span = |axis: usize, len: usize| {
        let indices: BTreeSet<usize> = filled.iter().map(|line| line[axis]).collect();
        Span::of(&Vec::from_iter(indices), len)
    };
    let mut measured = Measured { count: filled.len() as u64, ..Measured::default() };
    if let Some(along_y) = span(0, ny)
        && let Some(along_z) = span(1, nz)
    {
        let reach_centre = (along_x.first..=along_x.last).contains(&(along_x.len / 2));
        measured.room = (along_y.width() * along_z.width()) as u64;
        measured.spans = Some([along_x, along_y, along_z]);
        measured.lacks_centre = !filled.contains(&[ny / 2, nz / 2]) || !reach_centre;
    }
    measured
}

/// Says in the scan's remarks what its `gaps` are.
pub(super) fn remark_on_gaps(scan: &mut StoredScan, encoding: &Encoding, gaps: &Gaps) {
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
    remark_on_incomplete_images(scan, gaps, "lines");
}
