//! Fitting the kernels of an unfolded scan, and giving it the k-space that they make.

use std::collections::BTreeMap;

use super::blips::{Blips, Shift};
use super::ghosts::is_odd;
use super::search::Findings;
use super::slices::{SLICE_AXIS, Slices};
use crate::io::Variable;
use crate::layout::Block;
use crate::mri::StoredScan;
use crate::mri::correct::separation::{Separation, SliceSeparation};
use crate::mri::correct::slice_grappa::{self, Reference, times_lines};
use crate::{Complex32, NDArray, Order, Result};

/// Kernels that leave more error than this in their own references get a warning.
const DOUBTFUL_ERROR: f64 = 0.15;

/// Makes `scan`, whose slices hold copies of their groups' data, one whose slices are separated as they are read.
pub(super) fn separate(scan: &mut StoredScan, slices: &Slices, findings: Findings) -> Result<()> {
    let lines = slices.collapsed.shape()[1];
    let mut by_index = BTreeMap::new();
    let mut error = 0.0f64;
    let mut energy = 0.0;
    for (group, blips) in findings.blips.iter().enumerate() {
        let references = shifted_references(slices, group, blips, findings.are_references_shifted)?;
        let fit = slice_grappa::fit(&references, slices.spacing)?;
        error += fit.error;
        energy += fit.energy;
        for (band, kernel) in fit.kernels.into_iter().enumerate() {
            let before = undoing(blips.common_phase(lines));
            let after = undoing(blips.shift.ramp(band, lines));
            by_index.insert(slices.index(group, band), SliceSeparation { before, kernel, after });
        }
    }

    if findings.are_references_shifted && slices.own_calibration.is_none() {
        scan.calibration = scan.calibration.take().map(|shifted| unshifted(shifted, slices, &findings.blips));
    }
    scan.remarks.extend(remarks(slices, findings.blips[0].shift, (error / energy).sqrt()));
    scan.remarks.extend(findings.warnings);
    scan.separate_by(Separation {
        collapsed: slices.collapsed.clone(),
        slices: by_index.into_values().collect(),
        spacing: slices.spacing,
        first_lines: slices.first_lines.clone(),
    });
    Ok(())
}

/// The references of `group`, each with the ramp of its band and without the common phase.
fn shifted_references(slices: &Slices, group: usize, blips: &Blips, have_blips: bool) -> Result<Vec<Reference>> {
    let lines = slices.references.shape()[1];
    let first_offset = slices.first_lines[0] as isize - slices.collapsed.shape()[1] as isize / 2;
    let mut shifted = Vec::new();
    for (band, reference) in slices.read_bands(&slices.references, group)?.iter().enumerate() {
        let factors = if have_blips { undoing(blips.common_phase(lines)) } else { blips.shift.ramp(band, lines) };
        let wanted = times_lines(reference, factors)?;

        let mut in_sum = vec![wanted.copy()?];
        if let Some(ghosts) = &slices.ghosts[group] {
            in_sum = Vec::from(ghosts.even_and_odd(band, &wanted)?);
            if is_odd(first_offset, slices.spacing) {
                in_sum.reverse();
            }
        }
        shifted.push(Reference { wanted, in_sum });
    }
    Ok(shifted)
}

/// The `calibration` lines without the `blips` that they were measured with.
fn unshifted(calibration: Variable, slices: &Slices, blips: &[Blips]) -> Variable {
    let lines = calibration.shape()[1];
    let mut factors = BTreeMap::new();
    for (group, blips) in blips.iter().enumerate() {
        for band in 0..slices.groups.factor() {
            factors.insert(slices.index(group, band), undoing(blips.phase(band, lines)));
        }
    }

    let path = calibration.file().path().to_owned();
    let shape = crate::shape![calibration.shape()].with_order(Order::ColumnMajor);
    Variable::computed(&path, shape, &[0, 1, 2, 3], move |block: &Block| {
        let mut shape = block.shape.clone();
        shape[0] = 1;
        shape[2..SLICE_AXIS].fill(1);
        let first = block.start[SLICE_AXIS];
        let factors = NDArray::from_fn(shape, |index| factors[&(first + index[SLICE_AXIS])][index[1]])?;
        let mut kspace = calibration.clone().block(block)?.read_cast::<Complex32>()?;
        kspace.update(|kspace| kspace * &factors)?;
        Ok(kspace)
    })
}

/// The factors that undo `phase`.
fn undoing(phase: Vec<Complex32>) -> Vec<Complex32> {
    phase.iter().map(Complex32::conj).collect()
}

/// Says how the slices are separated. `error` is what the kernels leave in the references, as a share of those.
fn remarks(slices: &Slices, shift: Shift, error: f64) -> Vec<String> {
    let mut remarks = vec![format!(
        "it is a multi-band scan of factor {} with a CAIPI shift of {:.3} of the field of view, whose {} slices are separated \
         by split-slice GRAPPA",
        slices.groups.factor(),
        shift.share.abs(),
        slices.groups.stack.len()
    )];
    if error > DOUBTFUL_ERROR {
        remarks.push(format!(
            "warning: the coils tell the slices apart poorly, or the references are noisy: separating the references \
             themselves leaves an error of {:.0}%",
            100.0 * error
        ));
    }
    remarks
}
