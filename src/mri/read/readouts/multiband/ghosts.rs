//! The ghost that each slice of multi-band EPI keeps in the collapsed data.
//!
//! Eddy currents differ from slice to slice, and collapsed lines can only be corrected for the mean of their group. The references show
//! each slice's own ghost, so the difference is known. Even and odd lines then get a kernel each, which takes that out too.

use std::collections::HashSet;

use super::blips::mask_of;
use super::groups::Groups;
use super::sampling::Sampling;
use crate::mri::correct::slice_grappa::times_lines;
use crate::mri::read::readouts::epi::{Corrected, LinearPhase};
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::ops::Fft;
use crate::{ArrayRef, Complex32, NDArray, Result};

/// A phase of fewer radians makes a ghost of under half a per cent, which is not worth a second kernel.
const NEGLIGIBLE: f64 = 0.01;

/// What is left of the ghosts of one group's slices.
pub(super) struct SliceGhosts {
    /// For each band, the phase of its odd lines against its even ones. A line's number is its offset over the spacing.
    phases: Vec<LinearPhase>,
    /// The pixels along x of the encoded field of view.
    encoded_width: usize,
}

/// The ghosts that are left in each of `groups`. A group has none if they are negligible or unknown, or if the lines do not alternate.
///
/// `centre_line` is the line counter at the centre of k-space.
pub(super) fn of_groups(
    corrected: &Corrected,
    groups: &Groups,
    sampling: &Sampling,
    centre_line: isize,
) -> Result<Vec<Option<SliceGhosts>>> {
    let measurement = &corrected.measurement;
    let mut image_rows = measurement.rows(ReadoutHeader::is_image);
    image_rows.retain(|&row| sampling.has(&measurement.readouts[row]));
    let are_odd_lines_reversed = |row: usize| {
        let offset = measurement.readouts[row].counters.line as isize - centre_line;
        is_odd(offset, sampling.spacing) == corrected.is_flipped(row)
    };
    let by_first_row = are_odd_lines_reversed(image_rows[0]);
    let have_same_lines = sampling.remainders.values().collect::<HashSet<_>>().len() == 1;
    let do_alternate = have_same_lines && image_rows.iter().all(|&row| are_odd_lines_reversed(row) == by_first_row);
    let sign = if by_first_row { 1.0 } else { -1.0 };

    let encoded_width = measurement.image_encoding()?.grid()[0];
    let mut all = Vec::new();
    for group in 0..groups.count() {
        let mut phases = Vec::new();
        if do_alternate {
            phases = phases_of_bands(corrected, groups, group, &image_rows)?;
        }
        for phase in &mut phases {
            *phase = LinearPhase { constant: sign * phase.constant, slope: sign * phase.slope };
        }
        // The object seldom reaches much further than a quarter of the field of view from its centre.
        let do_matter = phases.iter().any(|phase| phase.constant.abs() + phase.slope.abs() / 4.0 > NEGLIGIBLE);
        all.push(do_matter.then_some(SliceGhosts { phases, encoded_width }));
    }
    Ok(all)
}

/// For each band of `group`, the phase of reversed lines against forward ones that its first image keeps. It is empty if any is unknown.
fn phases_of_bands(
    corrected: &Corrected,
    groups: &Groups,
    group: usize,
    image_rows: &[usize],
) -> Result<Vec<LinearPhase>> {
    let ghost_of_slice = |rows: &[usize], counter: u16| match rows
        .iter()
        .find(|&&row| corrected.measurement.readouts[row].counters.slice == counter)
    {
        Some(&row) => corrected.ghost_of(row),
        None => Ok(None),
    };
    let Some(applied) = ghost_of_slice(image_rows, groups.collapsed_counters[group])? else { return Ok(Vec::new()) };

    let mut phases = Vec::new();
    for band in 0..groups.factor() {
        let Some(own) = ghost_of_slice(&groups.reference_rows, groups.slice(group, band).counter)? else {
            return Ok(Vec::new());
        };
        phases.push(LinearPhase { constant: own.constant - applied.constant, slope: own.slope - applied.slope });
    }
    Ok(phases)
}

/// Whether the line at `offset` is an odd one of those that are `spacing` apart.
pub(super) fn is_odd(offset: isize, spacing: usize) -> bool {
    offset.div_euclid(spacing as isize).rem_euclid(2) == 1
}

impl SliceGhosts {
    /// The `reference` of `band`, which is coils × y × x, as the collapsed data would have it if all its lines were even, and if all
    /// were odd.
    pub fn even_and_odd(&self, band: usize, reference: &ArrayRef<Complex32>) -> Result<[NDArray<Complex32>; 2]> {
        let width = reference.shape()[2];
        let profiles = Fft::inverse(&[2]).centered().apply(reference)?;
        let with_share = |share: f64| {
            let factors = NDArray::from_fn([width], |index| {
                let x = (index[0] as f64 - (width / 2) as f64) / self.encoded_width as f64;
                Complex32::cis((share * self.phases[band].at(x)) as f32)
            })?;
            Fft::forward(&[2]).centered().apply(&(&profiles * &factors).eval()?)
        };
        Ok([with_share(-0.5)?, with_share(0.5)?])
    }

    /// The `reference` of `band` with its ghost, as it is in collapsed data whose lines are `spacing` apart.
    pub fn added_to(&self, band: usize, reference: &ArrayRef<Complex32>, spacing: usize) -> Result<NDArray<Complex32>> {
        let [even, odd] = self.even_and_odd(band, reference)?;
        let lines = reference.shape()[1];
        let of_even = times_lines(&even, mask_of(lines, |offset| !is_odd(offset, spacing)))?;
        let of_odd = times_lines(&odd, mask_of(lines, |offset| is_odd(offset, spacing)))?;
        (&of_even + &of_odd).eval()
    }
}
