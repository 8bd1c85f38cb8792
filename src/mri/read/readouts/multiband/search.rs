//! Settling a scan's blips by its data, and checking its header and its groups against those.

use super::blips::{Blips, LONGEST_PERIOD, Shift};
use super::matching::best_match;
use super::shifted_references;
use super::slices::Slices;
use crate::io::Variable;
use crate::{Error, Result};

/// The shift is searched for in so many groups.
const PROBED_GROUPS: usize = 3;
/// A shift is taken in place of the header's, or of a simpler one, if it has under this share of that one's mismatch.
const BETTER_SHIFT: f32 = 0.8;
/// The groups are wrong if another's references have under this share of the mismatch of a group's own.
const BETTER_GROUP: f32 = 0.5;
/// This is added to mismatches that are compared, so that rounding decides nothing.
const LEAST_MISMATCH: f32 = 1e-3;
/// With more mismatch than the first the user is warned, and with more than the second the slices are not separated.
const DOUBTFUL_MISMATCH: f32 = 0.1;
const HOPELESS_MISMATCH: f32 = 0.5;

/// What the data show of the blips.
pub(super) struct Findings {
    /// The blips of each group.
    pub blips: Vec<Blips>,
    /// Whether the references have them too.
    pub are_references_shifted: bool,
    pub warnings: Vec<String>,
}

/// Finds the blips of `slices`, whose header may have a `stated` shift.
pub(super) fn find_blips(slices: &Slices, stated: Option<f64>) -> Result<Findings> {
    let mut warnings = Vec::new();
    let mut blips = matched_blips(slices, &slices.references, stated, &mut warnings)?;
    let mut are_references_shifted = false;

    // Either there are no blips, or the references have them too.
    if blips[0].shift.is_none() && stated != Some(0.0) {
        are_references_shifted = true;
        if let Some(calibration) = &slices.own_calibration {
            blips = matched_blips(slices, calibration, stated, &mut warnings)?;
        } else {
            let groups = slices.groups.count();
            let read = |number| slices.read(&slices.references, number % groups, number / groups);
            blips = shifted_references::find_blips(slices.groups, stated, slices.spacing, read)?;
            if blips[0].shift.share != 0.0 {
                warnings.push(
                    "warning: the single-band references are shifted too, so the slices are put back along y by taking the \
                     object to be near the middle of the field of view"
                        .into(),
                );
            }
        }
    }

    let found = blips[0].shift;
    if let Some(stated) = stated
        && !Shift::readings(stated, slices.spacing).iter().any(|reading| reading.acts_as(found))
    {
        warnings.push(format!(
            "warning: the header has a CAIPI shift of {stated:.3} of the field of view, but the data show {:.3}, which is used",
            found.share.abs()
        ));
    }
    Ok(Findings { blips, are_references_shifted, warnings })
}

/// The blips of each group by which `references` explain the collapsed data.
fn matched_blips(
    slices: &Slices,
    references: &Variable,
    stated: Option<f64>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Blips>> {
    let shift = best_shift(slices, references, stated)?;
    let middle = slices.groups.count() / 2;
    let of_middle = slices.read(&slices.collapsed, middle, 0)?;

    let mut matches = Vec::new();
    let mut least_of_middle = f32::INFINITY;
    for group in 0..slices.groups.count() {
        let bands = slices.read_bands_with_ghosts(references, group)?;
        matches.push(best_match(&slices.read(&slices.collapsed, group, 0)?, &bands, shift)?);
        least_of_middle = least_of_middle.min(best_match(&of_middle, &bands, shift)?.mismatch);
    }
    if least_of_middle + LEAST_MISMATCH < BETTER_GROUP * matches[middle].mismatch {
        return Err(Error::invalid(
            "its collapsed data match the references of other slices than their positions say, so it is unknown which slices are together",
        ));
    }

    let energy: f32 = matches.iter().map(|each| each.energy).sum();
    let mismatch = matches.iter().map(|each| each.mismatch * each.energy).sum::<f32>() / energy;
    let finding =
        format!("the single-band references leave {:.0}% of the collapsed signal unexplained", 100.0 * mismatch);
    if mismatch.is_nan() {
        return Err(Error::invalid("its references or its first images are zero at the centre of k-space"));
    } else if mismatch > HOPELESS_MISMATCH {
        return Err(Error::invalid(format!("{finding}, whatever the CAIPI shift")));
    } else if mismatch > DOUBTFUL_MISMATCH {
        warnings.push(format!("warning: {finding}, so the slices may leak into one another"));
    }
    Ok(matches.into_iter().map(|each| each.blips).collect())
}

/// The shift by which `references` explain the collapsed data of a few groups best.
fn best_shift(slices: &Slices, references: &Variable, stated: Option<f64>) -> Result<Shift> {
    let shifts = possible_shifts(stated, slices.spacing);
    let mut mismatches = vec![LEAST_MISMATCH; shifts.len()];
    let groups = slices.groups.count();
    for group in (0..groups).step_by(groups.div_ceil(PROBED_GROUPS)) {
        let collapsed = slices.read(&slices.collapsed, group, 0)?;
        let bands = slices.read_bands_with_ghosts(references, group)?;
        for (shift, mismatch) in shifts.iter().zip(&mut mismatches) {
            *mismatch += best_match(&collapsed, &bands, *shift)?.mismatch;
        }
    }

    let mut best = 0;
    for (number, &mismatch) in mismatches.iter().enumerate() {
        if mismatch < BETTER_SHIFT * mismatches[best] {
            best = number;
        }
    }
    Ok(shifts[best])
}

/// The shifts that the measured lines can tell apart: first the header's, then none, and then by their periods.
fn possible_shifts(stated: Option<f64>, spacing: usize) -> Vec<Shift> {
    let mut all = Shift::readings(stated.unwrap_or(0.0), spacing);
    for period in 1..=LONGEST_PERIOD {
        for steps in 0..=period / 2 {
            let share = steps as f64 / (period * spacing) as f64;
            all.extend([Shift { share, spacing }, Shift { share: -share, spacing }]);
        }
    }

    let mut distinct: Vec<Shift> = Vec::new();
    for shift in all {
        if !distinct.iter().any(|other| other.acts_as(shift)) {
            distinct.push(shift);
        }
    }
    distinct
}
