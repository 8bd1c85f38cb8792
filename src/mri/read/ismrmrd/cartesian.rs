//! A scan of Cartesian readouts, and the checks that they fit its header.

use std::collections::HashMap;
use std::sync::Arc;

use super::assembly::Assembly;
use super::counters::{self, Counters, SLICE, slice_alone};
use super::lines::{Line, Placer, index};
use super::positions::Positions;
use super::readouts::Readouts;
use super::records::Head;
use super::reference::Reference;
use super::{completeness, echo};
use crate::mri::read::header::Encoding;
use crate::mri::{Axis, AxisNames, StoredScan};
use crate::{Error, Result};

/// The most lines in y and z that maps are estimated from, for an image and for a volume.
const CALIBRATION_LINES: [usize; 2] = [64, 32];
/// A header does not describe readouts with more than this share of their samples outside its matrix.
const MOST_OUTSIDE: f64 = 0.3;
/// No acceleration or zero-filling leaves more grid points for each sample.
const MOST_POINTS_PER_SAMPLE: f64 = 4096.0;

pub(super) fn scan(
    readouts: &Arc<Readouts>,
    encoding: &Encoding,
    counters: &Counters,
    rows: &[usize],
    positions: &Positions,
) -> Result<StoredScan> {
    let heads = &readouts.heads;
    let mut remarks = Vec::new();
    let is_epi = encoding.trajectory == "epi" || encoding.is_described_as_epi;
    if matches!(positions, Positions::Absent) {
        check_trajectory_name(encoding, is_epi)?;
    }
    let placer = Placer::new(encoding, rows.iter().map(|&row| &heads[row]));
    let mut lines: Vec<Line> =
        rows.iter().map(|&row| placer.line(row, &heads[row], counters.frame(heads[row].counts()))).collect();
    remarks.extend(positions.correct(&mut lines, encoding));
    remarks.extend(check_repeats(heads, encoding, &lines)?);
    if is_epi || run_both_ways(&lines) {
        remarks.push("its readouts are those of EPI, and EPI ghosts are not corrected".into());
    }

    // Reference lines that are numbered as the image's may be all that there is of the centre.
    let mut reference = Reference::new(readouts, encoding, &placer, counters, &mut remarks);
    if reference.fills_gaps {
        lines.append(&mut reference.lines);
        lines.sort_by_key(|line| line.row);
    }
    remarks.extend(echo::check_centre(readouts, encoding, &mut lines)?);
    reference.lines.extend(lines.extract_if(.., |line| !heads[line.row].is_image()));
    remarks.extend(check_fit(encoding, &lines)?);
    check_size(encoding, counters, &lines)?;

    let grid = encoding.grid();
    // Cropping would smear the edge of a partial echo, so those keep their oversampling until there is an image.
    let is_whole = |line: &Line| line.span.len() + 1 >= grid[0];
    let width = if lines.iter().all(is_whole) { grid[0].min(encoding.recon.matrix[0]) } else { grid[0] };
    let assembly = |lines, grid| Assembly { readouts: readouts.clone(), lines, grid, width };
    let most = CALIBRATION_LINES[usize::from(grid[2] > 1)];
    let calibration = reference.for_maps(readouts, encoding, counters, &lines)?.map(|lines| {
        assembly(lines, [grid[0], grid[1].min(most), grid[2].min(most)])
            .variable(slice_alone(counters.lengths()[SLICE], 1))
    });

    let gaps = completeness::of_lines(encoding, counters, &lines);
    let axes = AxisNames::new(&[[Axis::X, Axis::Y, Axis::Z, Axis::Coil, Axis::Map], counters::AXES].concat())?;
    let crop = Some([0, 1, 2].map(|axis| if grid[axis] > 1 { encoding.recon.matrix[axis] } else { 1 }));
    let kspace = assembly(lines, grid).variable(counters.lengths());
    let mut scan = StoredScan { calibration, crop, remarks, ..StoredScan::new(kspace, axes)? };
    completeness::remark_on_lines(&mut scan, encoding, &gaps);
    Ok(scan)
}

/// Refuses readouts that the header puts off the grid. Siemens' converter calls EPI `cartesian`, and describes its ramps.
fn check_trajectory_name(encoding: &Encoding, is_epi: bool) -> Result<()> {
    let fault = match (&encoding.trajectory[..], encoding.ramp_time) {
        ("cartesian" | "epi", Some(ramp)) if ramp <= encoding.delay_time => return Ok(()),
        ("cartesian" | "epi", Some(_)) => "it is ramp-sampled EPI".to_owned(),
        ("cartesian" | "epi", None) if is_epi => "it is EPI that may be ramp-sampled".to_owned(),
        ("cartesian", None) => return Ok(()),
        (other, _) => format!("its trajectory is '{}'", other.escape_debug()),
    };
    Err(Error::invalid(format!(
        "{fault}, which is not reconstructed unless the readouts come with their samples' positions"
    )))
}

/// Whether one image has both forward and reversed lines.
fn run_both_ways(lines: &[Line]) -> bool {
    let mut directions = HashMap::new();
    lines.iter().any(|line| *directions.entry(line.frame).or_insert(line.is_reversed) != line.is_reversed)
}

fn check_repeats(heads: &[Head], encoding: &Encoding, lines: &[Line]) -> Result<Option<String>> {
    let mut seen = HashMap::new();
    let mut repeats = 0;
    for line in lines {
        let indices = heads[line.row].idx;
        let Some(other) = seen.insert((line.frame, line.offsets, indices.average), line.row) else { continue };
        if heads[other].idx.user != indices.user {
            return Err(Error::invalid(format!(
                "its readouts {other} and {} differ only in their user counters, which are given no axis",
                line.row
            )));
        }
        repeats += 1;
    }
    let is_one_line = lines.iter().all(|line| line.offsets == lines[0].offsets);
    if is_one_line && repeats > 0 && encoding.encoded.matrix[1] > 1 {
        return Err(Error::invalid(format!(
            "all its {} readouts have the same line counter, so their places in k-space are unknown",
            lines.len()
        )));
    }
    Ok((repeats > 0).then(|| format!("{repeats} readouts have the counters of another, and are averaged with it")))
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

/// Remarks on samples that are left out.
fn check_fit(encoding: &Encoding, lines: &[Line]) -> Result<Option<String>> {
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

/// Refuses a header that would make a huge array of a little data.
fn check_size(encoding: &Encoding, counters: &Counters, lines: &[Line]) -> Result<()> {
    let grid = encoding.grid();
    let points: f64 = grid.iter().chain(&counters.lengths()).map(|&len| len as f64).product();
    let samples: usize = lines.iter().map(|line| line.span.len()).sum();
    if points > MOST_POINTS_PER_SAMPLE * samples as f64 {
        return Err(Error::invalid(format!(
            "its header and its counters declare {points} points of k-space, on a grid of {grid:?}, and it has only {samples} samples"
        )));
    }
    Ok(())
}
