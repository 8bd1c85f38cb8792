//! The ghost that each slice of multi-band EPI keeps in the collapsed data.
//!
//! Eddy currents differ from slice to slice, and collapsed lines can only be corrected for the mean of their group. The references show
//! each slice's own ghost, so the difference is known. Even and odd lines then get a kernel each, which takes that out too.

use std::collections::HashSet;

use super::blips::mask_of;
use super::groups::Groups;
use super::sampling::Sampling;
use crate::mri::correct::slice_grappa::times_lines;
use crate::mri::read::readouts::epi::Corrected;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::ops::Fft;
use crate::{ArrayRef, Complex32, NDArray, Result};

/// Factors that are nearer than this to 1 make a ghost of under this share, which is not worth a second kernel.
const NEGLIGIBLE: f32 = 0.005;

/// What is left of the ghosts of one group's slices.
pub(super) struct SliceGhosts {
    /// For each band, the factors that its odd lines are off by, as coils × 1 × pixels along x. Its even lines are off by the inverse.
    of_odd_lines: Vec<NDArray<Complex32>>,
}

/// The ghosts that are left in each of `groups`. A group has none if they are negligible or unknown, or if the lines do not alternate.
///
/// The k-space has `width` samples along x, and the line counter `centre_line` at its centre.
pub(super) fn of_groups(
    corrected: &Corrected,
    groups: &Groups,
    sampling: &Sampling,
    centre_line: isize,
    width: usize,
) -> Result<Vec<Option<SliceGhosts>>> {
    let measurement = &corrected.measurement;
    let mut rows = measurement.rows(ReadoutHeader::is_image);
    rows.retain(|&row| sampling.has(&measurement.readouts[row]));
    let has_odd_lines_reversed = |row: usize| {
        let offset = measurement.readouts[row].counters.line as isize - centre_line;
        is_odd(offset, sampling.spacing) == corrected.is_flipped(row)
    };
    let are_odd_reversed = has_odd_lines_reversed(rows[0]);
    let have_same_lines = sampling.remainders.values().collect::<HashSet<_>>().len() == 1;
    let do_alternate = have_same_lines && rows.iter().all(|&row| has_odd_lines_reversed(row) == are_odd_reversed);

    let mut all = Vec::new();
    for group in 0..groups.count() {
        let of_reversed =
            if do_alternate { errors_of_reversed_lines(corrected, groups, group, &rows)? } else { Vec::new() };
        let mut of_odd_lines = Vec::new();
        let mut do_matter = false;
        for errors in of_reversed {
            let errors = errors.pad_or_crop(&[measurement.coils, width])?.reshape([measurement.coils, 1, width])?;
            do_matter |= (&errors - Complex32::ONE).abs().mean(..).item()? > NEGLIGIBLE;
            of_odd_lines.push(if are_odd_reversed { errors } else { inverse(&errors)? });
        }
        all.push(do_matter.then_some(SliceGhosts { of_odd_lines }));
    }
    Ok(all)
}

/// For each band of `group`, the factors that the reversed lines of its first image are off by, as coils × pixels across the encoded
/// field of view. There are none if any is unknown.
fn errors_of_reversed_lines(
    corrected: &Corrected,
    groups: &Groups,
    group: usize,
    image_rows: &[usize],
) -> Result<Vec<NDArray<Complex32>>> {
    let measurement = &corrected.measurement;
    let width = measurement.image_encoding()?.grid()[0];
    let remedy_of = |rows: &[usize], slice: u16| {
        let Some(&first) = rows.iter().find(|&&row| measurement.readouts[row].counters.slice == slice) else {
            return Ok(None);
        };
        corrected.remedy_of(first, width)
    };
    let Some(applied) = remedy_of(image_rows, groups.collapsed_counters[group])? else { return Ok(Vec::new()) };

    let mut errors = Vec::new();
    for band in 0..groups.factor() {
        let slice = groups.slice(group, band).counter;
        let Some(needed) = remedy_of(&groups.reference_rows, slice)? else { return Ok(Vec::new()) };
        errors.push((&applied / &needed).eval()?);
    }
    Ok(errors)
}

/// Whether the line at `offset` is an odd one of those that are `spacing` apart.
pub(super) fn is_odd(offset: isize, spacing: usize) -> bool {
    offset.div_euclid(spacing as isize).rem_euclid(2) == 1
}

fn inverse(factors: &NDArray<Complex32>) -> Result<NDArray<Complex32>> {
    (&NDArray::<Complex32>::ones(factors.shape())? / factors).eval()
}

impl SliceGhosts {
    /// The `reference` of `band`, which is coils × y × x, as the collapsed data would have it if all its lines were even, and if all
    /// were odd.
    pub fn even_and_odd(&self, band: usize, reference: &ArrayRef<Complex32>) -> Result<[NDArray<Complex32>; 2]> {
        let profiles = Fft::inverse(&[2]).centered().apply(reference)?;
        let even = (&profiles / &self.of_odd_lines[band]).eval()?;
        let odd = (&profiles * &self.of_odd_lines[band]).eval()?;
        let to_kspace = Fft::forward(&[2]).centered();
        Ok([to_kspace.apply(&even)?, to_kspace.apply(&odd)?])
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
