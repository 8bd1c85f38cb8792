//! Placing the single-band reference lines of a multi-band scan.

use std::collections::HashMap;
use std::sync::Arc;

use super::echo;
use super::grid::LineGrid;
use super::lines::{self, Line, StatedCentre};
use super::reference::have_one_field_of_view;
use crate::io::Variable;
use crate::mri::read::readouts::frames::slice_alone;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::{Error, Result};

/// The most lines around the centre of k-space that are kept.
const MOST_LINES: usize = 64;
/// References are numbered as the images are if they lie about the same centre or end where those do, within so many lines.
const NUMBERING_SLACK: usize = 3;

/// The centre of the k-space of the references in `rows`, with the axes of a scan's and the `width` of the images' k-space.
///
/// `indices` has the index of each slice counter, and `centre_line` is the images' line counter at the centre of k-space.
pub(in crate::mri::read::readouts) fn single_band_kspace(
    measurement: &Arc<Measurement>,
    rows: &[usize],
    indices: &HashMap<u16, usize>,
    centre_line: isize,
    width: usize,
) -> Result<Variable> {
    let mut encoding = measurement.image_encoding()?.clone();
    encoding.encoded.matrix[2] = 1;
    let own_encoding = measurement.header.encodings.get(usize::from(measurement.readouts[rows[0]].encoding));
    if !own_encoding.is_some_and(|own| have_one_field_of_view(own, &encoding)) {
        return Err(Error::invalid("its references have another field of view than its images"));
    }

    let centre = StatedCentre::new(&encoding, measurement.headers_of(rows));
    let mut lines = Vec::new();
    for &row in rows {
        let readout = &measurement.readouts[row];
        let line = centre.line(row, readout, slice_alone(indices[&readout.counters.slice], 0));
        lines.push(Line { offsets: [readout.counters.line as isize - centre_line, 0], ..line });
    }

    let image_rows = measurement.rows(ReadoutHeader::is_image);
    let last_of_images = measurement.headers_of(&image_rows).map(|readout| readout.counters.line).max().unwrap_or(0);
    let [low, high] = lines::extent(&lines, 1);
    let are_about_centre = (low + high).unsigned_abs() <= NUMBERING_SLACK;
    let end_with_images = high.abs_diff(last_of_images as isize - centre_line) <= NUMBERING_SLACK;
    if !are_about_centre && !end_with_images {
        echo::centre_on_echo(measurement, &mut lines)?;
    }

    let grid = encoding.grid();
    let centre = LineGrid::new(lines, [grid[0], grid[1].min(MOST_LINES), 1], width);
    Ok(Arc::new(centre).into_kspace(measurement, slice_alone(indices.len(), 1)))
}
