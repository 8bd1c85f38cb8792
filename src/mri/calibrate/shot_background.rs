//! A bound on the noise of non-Cartesian data, from the background of their shots.
//!
//! Spokes and spirals end on a circle, where a small or sharp image still has signal that would pass for noise. But their samples are
//! usually closer than the field of view needs. The spectrum of a short stretch of them then has frequencies that no part of the object
//! gives, and those hold only noise.

use std::collections::BTreeSet;
use std::f32::consts::PI;

use super::noise::{Index, samples_at};
use crate::mri::pieces::batch::{Batch, SAMPLES};
use crate::{Complex32, NDArray, Order, Result};

/// The samples in a stretch.
const STRETCH: usize = 32;
/// At most this many stretches are looked at.
const MOST_STRETCHES: usize = 64;
/// The frequency that is this far up among the quietest counts as background. Those below may be dimmed by a scanner's filter.
const BACKGROUND_RANK: usize = STRETCH / 4;
/// How far chance and that filter may leave the background below the noise.
const SHORTFALL: f32 = 1.25;

/// The most that the root mean square of the noise in `batch` can be, by the stretches of shots around `indices`. It is `None` for
/// Cartesian data, and for shots that are too short or have gaps.
pub(super) fn greatest_noise(batch: &Batch, indices: &[Index]) -> Result<Option<f32>> {
    if batch.points.is_none() || batch.kspace.shape()[SAMPLES] < STRETCH {
        return Ok(None);
    }
    let samples = samples_at(batch, &stretches_around(batch, indices)?)?;
    if samples.is_empty() {
        return Ok(None);
    }

    // The square of Hann's window keeps the object's frequencies from leaking into the others. This factor gives it a mean square of 1.
    let gain = (128.0f32 / 35.0).sqrt();
    let window =
        NDArray::from_fn([STRETCH, 1], |index| gain * (PI * (index[0] as f32 + 0.5) / STRETCH as f32).sin().powi(4))?;
    // Each coil's stretches count as stretches of their own.
    let count = samples.len() / STRETCH;
    let stretches: NDArray<Complex32> = samples.reshape(([STRETCH, count], Order::ColumnMajor))?;
    let spectra = (&stretches * &window).eval()?.ifft_centered(&[0])?;

    let mut magnitudes = spectra.rss(1).eval()?.to_vec()?;
    magnitudes.sort_by(f32::total_cmp);
    Ok(Some(SHORTFALL * magnitudes[BACKGROUND_RANK] / (count as f32).sqrt()))
}

/// The indices of all the samples in the first few stretches that end at one of `indices` and were taken whole, stretch by stretch.
fn stretches_around(batch: &Batch, indices: &[Index]) -> Result<Vec<Index>> {
    let is_taken = batch.sampled()?.view().broadcast(batch.kspace.shape())?;
    let is_taken = is_taken.host()?;
    let samples = batch.kspace.shape()[SAMPLES];

    let mut shots = BTreeSet::new();
    let mut on_stretches = Vec::new();
    for index in indices {
        let at = |sample: usize| [&index[..SAMPLES], &[sample]].concat();
        if shots.len() == MOST_STRETCHES {
            break;
        }
        if shots.contains(&at(0)) {
            continue;
        }
        // The stretch goes towards the shot's middle.
        let end = index[SAMPLES];
        let first = if 2 * end < samples { end.min(samples - STRETCH) } else { (end + 1).saturating_sub(STRETCH) };
        let stretch: Vec<Index> = (first..first + STRETCH).map(at).collect();
        if stretch.iter().all(|index| is_taken.get(index) != Some(&0)) {
            shots.insert(at(0));
            on_stretches.extend(stretch);
        }
    }
    Ok(on_stretches)
}
