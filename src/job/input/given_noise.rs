//! Noise samples in a file of their own: a scanner's noise scan, or an array in which the coils' axis has to be found.

use super::is_cfl;
use crate::io::Variable;
use crate::job::ArrayPath;
use crate::mri::{Axis, StoredScan};
use crate::{Complex32, Error, NDArray, Order, Result};

/// Where a `.cfl` has its coils.
const BART_COIL_AXIS: usize = 3;

/// Gives `scan` the noise samples at `place`.
pub(super) fn fit(scan: &mut StoredScan, place: &ArrayPath) -> Result<()> {
    let coils = scan.axes.len_of(Axis::Coil, scan.kspace.shape());
    let file = place.scan_file()?;
    scan.internal.noise_notes.dwell_time_us = file.as_ref().and_then(|file| file.noise_dwell_time_us());
    let noise = match file {
        Some(file) => file.noise()?,
        None => read_array(&place.open_bare()?, scan, coils)?,
    };

    let own_coils = noise.shape()[0];
    let samples = noise.shape()[1];
    if own_coils != coils {
        return Err(Error::invalid(format!("the noise is that of {own_coils} coils, and the scan has {coils}")));
    }
    if samples < 2 * coils {
        return Err(Error::invalid(format!(
            "{samples} samples are too few for {coils} coils; give the noise itself, and not its covariance"
        )));
    }
    if !noise.norm_max().item()?.is_normal() {
        return Err(Error::invalid("the samples are all 0, or not all finite"));
    }
    if scan.noise.replace(noise).is_some() {
        scan.remarks.push("the given noise takes the place of the scan's own".into());
    }
    Ok(())
}

/// Reads a bare array of `noise` for the `coils` of `scan`, as coils × samples.
fn read_array(noise: &Variable, scan: &StoredScan, coils: usize) -> Result<NDArray<Complex32>> {
    let shape = noise.shape();
    let mut values = noise.read_cast::<Complex32>()?;
    let samples = values.len() / coils;
    if coils > 1 {
        let axis = coil_axis(noise, scan, coils)?;
        let mut coils_first: Vec<usize> = (0..shape.len()).collect();
        coils_first.swap(0, axis);
        values = values.permute(&coils_first)?;
    }
    values.to_order(Order::RowMajor)?.reshape([coils, samples])
}

/// The axis of `noise` that has the `coils` of `scan`: where the scan has them, or else the only one of that length.
fn coil_axis(noise: &Variable, scan: &StoredScan, coils: usize) -> Result<usize> {
    let shape = noise.shape();
    let candidates: Vec<usize> = (0..shape.len()).filter(|&axis| shape[axis] == coils).collect();
    let usual_axis = if is_cfl(noise) { Some(BART_COIL_AXIS) } else { scan.axes.position(Axis::Coil) };
    let has_usual_axes = is_cfl(noise) || shape.len() == scan.kspace.shape().len();
    if let Some(axis) = usual_axis
        && has_usual_axes
        && candidates.contains(&axis)
    {
        return Ok(axis);
    }
    match candidates[..] {
        [] => Err(Error::invalid(format!("no axis of the shape {shape:?} has the scan's {coils} coils"))),
        [axis] => Ok(axis),
        // A square matrix has too few samples whichever axis is taken, and is refused for that.
        [axis, _] if shape.len() == 2 => Ok(axis),
        _ => Err(Error::invalid(format!("several axes of the shape {shape:?} could be the {coils} coils"))),
    }
}
