//! Assembling Cartesian readouts, which are called lines: finding the place of each, and checking that they fit the header.

mod checks;
mod completeness;
mod echo;
mod filling;
mod grid;
mod lines;
mod positions;
mod reference;
mod single_band;

use std::sync::Arc;

use self::grid::LineGrid;
use self::lines::Line;
pub(super) use self::lines::StatedCentre;
pub(super) use self::positions::{Positions, offsets_of_lines};
use self::reference::Reference;
pub(super) use self::reference::embedded_rows;
pub(super) use self::single_band::single_band_kspace;
use super::epi::UNCORRECTED_GHOSTS;
use super::frames::{FRAME_AXES, FrameTable, SLICE, slice_alone};
use super::log::Assembled;
use super::measurement::Measurement;
use super::scan_header::Encoding;
use crate::Result;
use crate::mri::{Axis, AxisNames, StoredScan};

/// The most lines along y that the maps of a slice are estimated from.
const CALIBRATION_LINES_OF_SLICE: usize = 64;
/// The most lines along each of y and z that the maps of a volume are estimated from.
const CALIBRATION_LINES_OF_VOLUME: usize = 32;

/// The scan of the image readouts in `rows`, which have `positions` on a grid or none.
pub(super) fn assemble(
    measurement: &Arc<Measurement>,
    encoding: &Encoding,
    frames: &FrameTable,
    rows: &[usize],
    positions: &Positions,
) -> Result<Assembled> {
    if matches!(positions, Positions::Absent) {
        checks::check_trajectory_kind(encoding)?;
    }
    let PlacedLines { lines, reference, remarks } = place_lines(measurement, encoding, frames, rows, positions)?;

    let grid = encoding.grid();
    // Cropping would smear the edge of a partial echo, so those keep their oversampling until there is an image.
    let are_whole = lines.iter().all(|line| line.span.len() + 1 >= grid[0]);
    let width = if are_whole { grid[0].min(encoding.recon.matrix[0]) } else { grid[0] };

    let mut calibration = None;
    if let Some(lines) = reference.lines_for_maps(measurement, encoding, frames, &lines)? {
        let most = if grid[2] > 1 { CALIBRATION_LINES_OF_VOLUME } else { CALIBRATION_LINES_OF_SLICE };
        let centre = LineGrid::new(lines, [grid[0], grid[1].min(most), grid[2].min(most)], width);
        calibration = Some(Arc::new(centre).into_kspace(measurement, slice_alone(frames.lengths()[SLICE], 1)));
    }

    let gaps = completeness::gaps(encoding, frames, &lines);
    let arrangement = Arc::new(LineGrid::new(lines, grid, width));
    let axes = AxisNames::new(&[[Axis::X, Axis::Y, Axis::Z, Axis::Coil, Axis::Map], FRAME_AXES].concat())?;
    let mut scan = StoredScan::new(arrangement.clone().into_kspace(measurement, frames.lengths()), axes)?;
    scan.calibration = calibration;
    scan.crop = Some([0, 1, 2].map(|axis| if grid[axis] > 1 { encoding.recon.matrix[axis] } else { 1 }));
    scan.sampled_extent = Some(arrangement.sampled_extent());
    scan.remarks = remarks;
    completeness::remark_on_gaps(&mut scan, encoding, &gaps);
    Ok(Assembled { scan, arrangement })
}

/// A scan's lines, once the centre of k-space is settled.
struct PlacedLines {
    /// The lines of the images, in the sequence of their rows.
    lines: Vec<Line>,
    reference: Reference,
    remarks: Vec<String>,
}

/// Places each line by its counters, and then corrects that by its positions and by the echo.
fn place_lines(
    measurement: &Measurement,
    encoding: &Encoding,
    frames: &FrameTable,
    rows: &[usize],
    positions: &Positions,
) -> Result<PlacedLines> {
    let readouts = &measurement.readouts;
    let centre = StatedCentre::new(encoding, measurement.headers_of(rows));
    let place = |&row: &usize| centre.line(row, &readouts[row], frames.frame(readouts[row].frame_counters()));
    let mut lines: Vec<Line> = rows.iter().map(place).collect();

    let mut remarks = positions.correct(&mut lines, encoding);
    remarks.extend(checks::check_repeats(readouts, encoding, &lines)?);
    if checks::run_both_ways(&lines) {
        remarks.push(UNCORRECTED_GHOSTS.into());
    }

    // Reference lines that are numbered as the image's may be all that there is of the centre, so they join the search for it.
    let mut reference = Reference::new(measurement, encoding, &centre, frames, &mut remarks);
    if reference.fills_gaps {
        lines.append(&mut reference.lines);
        lines.sort_by_key(|line| line.row);
    }
    remarks.extend(echo::check_centre(measurement, encoding, &mut lines)?);
    reference.lines.extend(lines.extract_if(.., |line| !readouts[line.row].is_image()));

    remarks.extend(checks::check_fit(encoding, &lines)?);
    checks::check_size(encoding, frames, &lines)?;
    Ok(PlacedLines { lines, reference, remarks })
}
