//! Finding a group's blips from its data: the collapsed image must be the sum of the shifted references.
//!
//! The references may have another contrast or phase than the images. So the images are made at a low resolution and cut into
//! *patches* of a few pixels, and each reference may have another weight in each patch. What tells the bands apart is then mostly
//! their coils. The *mismatch* is the share of the collapsed energy that this fit leaves.

use std::f32::consts::PI;

use super::blips::{Blips, Shift, mask_of};
use crate::mri::calibrate::dense::{adjoint_times, eigenpairs};
use crate::mri::correct::slice_grappa::{measured_lines, times_lines};
use crate::ops::{Fft, eye, linalg, stack};
use crate::{ArrayRef, Complex32, NDArray, Result};

/// The most samples along x, and the most lines on each side of the centre, that the images are made from.
const WIDTH: usize = 32;
const REACH: usize = 16;
/// A patch is so many pixels along x. Along y it is one, so that an echo that is off by some lines does no harm.
const PATCH: usize = 4;
/// The share of their mean energy in a patch below which references count as empty there.
const EMPTY: f32 = 1e-4;
/// Mismatches that differ by less than this say nothing, and nor do those that differ by less than the share below.
const NEGLIGIBLE_MISMATCH: f32 = 1e-5;
const NEGLIGIBLE_SHARE: f32 = 0.02;
/// How often each common phase is set to the best one for the others.
const SWEEPS: usize = 8;

/// The blips that explain collapsed data best.
pub(super) struct Match {
    pub blips: Blips,
    pub mismatch: f32,
    /// The energy of the collapsed data, of which the mismatch is a share.
    pub energy: f32,
}

/// Fits the `references` of the bands, with `shift`, to the `collapsed` k-space. Each is centred, and is coils × y × x.
pub(super) fn best_match(
    collapsed: &ArrayRef<Complex32>,
    references: &[NDArray<Complex32>],
    shift: Shift,
) -> Result<Match> {
    let reach = reach_of(collapsed)?.min(reach_of(&references[0])?);
    let collapsed = centre_of(collapsed, reach)?;
    let lines = collapsed.shape()[1];

    // The lines of each place in the period are an image of their own, as their common phase is still to be found.
    let mut parts = Vec::new();
    for place in 0..shift.period() {
        let mask = mask_of(lines, |offset| shift.place_in_period(offset) == place);
        parts.push(patches(&times_lines(&collapsed, mask)?)?);
    }
    // Undersampling folds several pixels onto one. References that have the lines between let each have its own weight.
    let mut columns = Vec::new();
    for (band, reference) in references.iter().enumerate() {
        let shifted = times_lines(&centre_of(reference, reach)?, shift.ramp(band, lines))?;
        for remainder in 0..shift.spacing {
            let mask = mask_of(lines, |offset| offset.rem_euclid(shift.spacing as isize) == remainder as isize);
            columns.push(patches(&times_lines(&shifted, mask)?)?);
        }
    }

    let parts = stack(&parts, 2)?;
    let energy = parts.abs2().sum(..).item()?;
    let columns = stack(&columns, 2)?;
    if !energy.is_normal() || !columns.abs2().sum(..).item()?.is_normal() {
        return Ok(Match { blips: Blips::about_band(shift, 0), mismatch: 1.0, energy: 0.0 });
    }
    let parts = (&parts / energy.sqrt()).eval()?;
    let (blips, mismatch) = best_blips(&explained(&parts, &columns)?, shift)?;
    Ok(Match { blips, mismatch, energy })
}

/// How many lines `kspace` has on both sides of its centre, up to [`REACH`].
pub(super) fn reach_of(kspace: &ArrayRef<Complex32>) -> Result<usize> {
    let lines = measured_lines(kspace)?;
    let centre = kspace.shape()[1] / 2;
    let before = lines.first().map_or(0, |first| centre.saturating_sub(*first));
    let after = lines.last().map_or(0, |last| last.saturating_sub(centre));
    Ok(before.min(after).clamp(1, REACH))
}

/// The centre of `kspace`, tapered to 0 at `reach` lines and at the ends of x.
pub(super) fn centre_of(kspace: &ArrayRef<Complex32>, reach: usize) -> Result<NDArray<Complex32>> {
    let width = kspace.shape()[2].next_multiple_of(PATCH).min(WIDTH);
    let lines = 2 * reach;
    let hann = |index: usize, len: usize| (PI * index as f32 / len as f32).sin().powi(2);
    let window = NDArray::from_fn([lines, width], |index| hann(index[0], lines) * hann(index[1], width))?;
    (kspace.pad_or_crop(&[kspace.shape()[0], lines, width])? * &window).eval()
}

/// The image of `kspace`, with a row for each patch that has all its pixels and coils.
fn patches(kspace: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let image = Fft::inverse(&[1, 2]).centered().apply(kspace)?;
    let values = PATCH * image.shape()[0];
    image.view().moveaxis(0, 2)?.reshaped([image.len() / values, values])?.copy()
}

/// The matrix E for which `gᴴ E g` is the energy that a fit of `columns` explains of the sum of `parts` with the weights `g`.
fn explained(parts: &ArrayRef<Complex32>, columns: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let count = columns.shape()[2];
    let mean_energy = columns.abs2().sum(..).item()? / (columns.shape()[0] * count) as f32;
    let columns = (columns / mean_energy.sqrt()).eval()?;
    let gram = (adjoint_times(&columns, &columns)? + eye::<Complex32>(count) * EMPTY).eval()?;
    let products = adjoint_times(&columns, parts)?;
    adjoint_times(&products, &linalg::solve(&gram, &products)?)?.sum(0).eval()
}

/// The blips whose undoing lets most be `explained` of an energy of 1, and their mismatch.
fn best_blips(explained: &ArrayRef<Complex32>, shift: Shift) -> Result<(Blips, f32)> {
    let period = shift.period();
    let matrix = explained.to_vec()?;
    let row_times = |row: usize, undoing: &[Complex32]| -> Complex32 {
        undoing.iter().enumerate().map(|(column, factor)| matrix[row * period + column] * factor).sum()
    };
    let mismatch_of = |blips: &Blips| {
        let undoing: Vec<Complex32> = blips.common.iter().map(Complex32::conj).collect();
        let energy: Complex32 = (0..period).map(|row| blips.common[row] * row_times(row, &undoing)).sum();
        (1.0 - energy.re).max(0.0)
    };

    let (_, vectors) = eigenpairs(explained)?;
    let leading = vectors.view().index_axis(1, 0)?.to_vec()?;
    let mut undoing: Vec<Complex32> = leading.iter().map(|part| Complex32::cis(part.arg())).collect();
    for _ in 0..SWEEPS {
        for row in 0..period {
            undoing[row] = Complex32::ZERO;
            undoing[row] = Complex32::cis(row_times(row, &undoing).arg());
        }
    }
    let fitted = Blips { shift, common: undoing.iter().map(|factor| factor.conj() * undoing[0]).collect() };
    let mismatch = mismatch_of(&fitted);

    // Many sequences undo the common phase themselves. Where that fits as well, it is exact, and a fit never is.
    for band in 0..period {
        let exact = Blips::about_band(shift, band);
        if mismatch_of(&exact) <= mismatch * (1.0 + NEGLIGIBLE_SHARE) + NEGLIGIBLE_MISMATCH {
            return Ok((exact, mismatch));
        }
    }
    Ok((fitted, mismatch))
}
