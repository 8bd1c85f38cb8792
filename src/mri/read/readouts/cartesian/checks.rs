//! The checks that Cartesian lines fit their header and one another.

use std::collections::HashMap;

use super::lines::{Line, index};
use crate::mri::read::readouts::frames::FrameTable;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::{Encoding, TrajectoryKind};
use crate::{Error, Result};

/// A header does not describe readouts with more than this share of their samples outside its matrix.
const MOST_OUTSIDE: f64 = 0.3;
/// No acceleration or zero-filling leaves more grid points for each sample.
const MOST_POINTS_PER_SAMPLE: f64 = 4096.0;

/// Refuses readouts without positions that the header puts off the grid.
pub(super) fn check_trajectory_kind(encoding: &Encoding) -> Result<()> {
    let TrajectoryKind::Other(name) = &encoding.trajectory else { return Ok(()) };
    Err(Error::invalid(format!(
        "its trajectory is '{}', which is not reconstructed unless the readouts come with their samples' positions",
        name.escape_debug()
    )))
}

/// Whether one image has both forward and reversed lines.
pub(super) fn run_both_ways(lines: &[Line]) -> bool {
    let mut first_directions = HashMap::new();
    for line in lines {
        if *first_directions.entry(line.frame).or_insert(line.is_reversed) != line.is_reversed {
            return true;
        }
    }
    false
}

/// Remarks on lines that have the place and the average of another, and refuses those that plainly are no repeats.
pub(super) fn check_repeats(readouts: &[ReadoutHeader], encoding: &Encoding, lines: &[Line]) -> Result<Option<String>> {
    let mut seen = HashMap::new();
    let mut repeats = 0;
    for line in lines {
        let counters = readouts[line.row].counters;
        let Some(other) = seen.insert((line.frame, line.offsets, counters.average), line.row) else { continue };
        if readouts[other].counters.user != counters.user {
            return Err(Error::invalid(format!(
                "its readouts {other} and {} differ only in their user counters, which are given no axis",
                line.row
            )));
        }
        repeats += 1;
    }
    if repeats == 0 {
        return Ok(None);
    }

    let is_one_line = lines.iter().all(|line| line.offsets == lines[0].offsets);
    if is_one_line && encoding.encoded.matrix[1] > 1 {
        return Err(Error::invalid(format!(
            "all its {} readouts have the same line counter, so their places in k-space are unknown",
            lines.len()
        )));
    }
    Ok(Some(format!("{repeats} readouts have the counters of another, and are averaged with it")))
}

/// Remarks on samples that the grid has no room for, and refuses a scan with too many of them.
pub(super) fn check_fit(encoding: &Encoding, lines: &[Line]) -> Result<Option<String>> {
    let grid = encoding.grid();
    let encoded = encoding.encoded.matrix;
    let outside = share_outside(lines, [0, 1, 2].map(|axis| grid[axis].max(encoded[axis])));
    let left_out = share_outside(lines, grid);

    let report = format!("{:.1}% of the samples lie outside the encoded matrix {encoded:?}", 100.0 * outside);
    if outside > MOST_OUTSIDE {
        return Err(Error::invalid(format!("{report}, so its header does not describe them")));
    }
    if left_out == 1.0 {
        return Err(Error::invalid(format!(
            "none of its samples is within the {grid:?} around the centre of k-space that its image is made from"
        )));
    }
    if left_out > outside {
        return Ok(Some(format!(
            "{:.1}% of the samples are left out, as the reconstructed matrix {:?} is too coarse for them",
            100.0 * left_out,
            encoding.recon.matrix
        )));
    }
    Ok((outside > 0.0).then(|| format!("{report}, and are left out")))
}

/// The share of the samples of `lines` that a centred `matrix` has no room for.
fn share_outside(lines: &[Line], matrix: [usize; 3]) -> f64 {
    let mut all = 0;
    let mut inside = 0;
    let half = matrix[0] as isize / 2;
    for line in lines {
        all += line.span.len();
        if (0..2).all(|axis| index(line.offsets[axis], matrix[axis + 1], true).is_some()) {
            inside += (line.span.start.max(-half)..line.span.end.min(half + 1)).len();
        }
    }
    (all - inside) as f64 / all as f64
}

/// Refuses a header that would make a huge array of a little data.
pub(super) fn check_size(encoding: &Encoding, frames: &FrameTable, lines: &[Line]) -> Result<()> {
    let grid = encoding.grid();
    let points: f64 = grid.iter().chain(&frames.lengths()).map(|&len| len as f64).product();
    let samples: usize = lines.iter().map(|line| line.span.len()).sum();
    if points > MOST_POINTS_PER_SAMPLE * samples as f64 {
        return Err(Error::invalid(format!(
            "its header and its counters declare {points} points of k-space, on a grid of {grid:?}, and it has only {samples} samples"
        )));
    }
    Ok(())
}
