//! The sweeps of readouts that come without positions, so that only the headers tell where their samples lie.

use std::collections::HashMap;

use super::even::EvenSampling;
use super::gradient::Trapezoid;
use super::{FEWEST_SAMPLES, Sweeps};
use crate::mri::read::readouts::epi::directions::lines_flagged_both_ways;
use crate::mri::read::readouts::epi::{is_line, is_navigator};
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::scan_header::Encoding;
use crate::{Error, Result};

/// The sweeps of a scan whose image lines are in `rows`. It is `None` if those are on the grid, and have no ghosts to correct.
pub(super) fn read(
    measurement: &Measurement,
    encoding: &Encoding,
    rows: &[usize],
    keeps_ghosts: bool,
) -> Result<Option<Sweeps>> {
    let trapezoid = Trapezoid::if_ramp_sampled(measurement, encoding, rows)?;
    // The header of Siemens' converter for EPI leaves the readout's oversampling out of the encoded matrix.
    let samples = usize::from(measurement.readouts[rows[0]].samples);
    let hides_oversampling = encoding.is_epi() && samples == 2 * encoding.encoded.matrix[0];
    let are_on_grid = trapezoid.is_none() && !hides_oversampling;
    let alternating = lines_flagged_both_ways(measurement);
    if are_on_grid && (keeps_ghosts || !alternating.contains(&true)) {
        return Ok(None);
    }
    if let Some(row) = rows.iter().find(|&&row| measurement.readouts[row].kept().len() < FEWEST_SAMPLES) {
        let fault = format!("its EPI readout {row} has fewer than {FEWEST_SAMPLES} samples, and cannot be regridded");
        return if are_on_grid { Ok(None) } else { Err(Error::invalid(fault)) };
    }

    let even = EvenSampling::new(measurement, encoding, rows, if hides_oversampling { 0.5 } else { 1.0 });
    let mut sweeps = Sweeps { are_on_grid, ..Sweeps::empty(measurement) };
    let mut by_kind = HashMap::new();
    for row in measurement.rows(|readout| is_line(readout) || is_navigator(readout)) {
        let readout = &measurement.readouts[row];
        // A reference whose lines all run one way is a plain gradient echo (FLASH), without ramps or ghosts.
        let is_epi = alternating[row] || is_navigator(readout) || (readout.is_image() && !are_on_grid);
        if readout.kept().len() < FEWEST_SAMPLES || (are_on_grid && !is_epi) {
            continue;
        }

        let kind = (readout.samples, readout.kept(), readout.centre_sample, readout.is_reversed, readout.encoding);
        sweeps.of_row[row] = *by_kind.entry((kind, is_epi)).or_insert_with(|| {
            let sweep = match &trapezoid {
                Some(trapezoid) if is_epi => trapezoid.sweep(readout)?,
                _ if are_on_grid => even.sweep_in_steps(readout, 1.0),
                _ => even.sweep(readout)?,
            };
            sweeps.number_for(sweep)
        });
        if sweeps.of_row[row].is_none() && is_epi && is_line(readout) {
            return Err(Error::invalid(format!(
                "its EPI readout {row} is sampled unlike the others, so its samples' positions are unknown"
            )));
        }
    }
    if let Some(trapezoid) = trapezoid {
        sweeps.remarks.push(trapezoid.remark());
    }
    Ok(Some(sweeps))
}
