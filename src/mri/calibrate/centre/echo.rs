//! Following an echo that is not in the middle of non-Cartesian k-space.
//!
//! A field that is off resonance by a slope gives the image a steep phase by the time of the readout, and that moves its energy away
//! from the middle. Coil maps can only be right where their region has signal, so the region moves with the echo. Its coil images then
//! lack a linear phase that is the same in all coils, which changes neither the maps nor the peak.

use super::positions::{NEARBY, coverage_within};
use super::region::Centre;
use crate::{ArrayRef, Complex32, NDArray, Result};

/// An echo is displaced if it is more than this share of the region's side from the middle. An object's own phase moves it less.
const DISPLACED: f32 = 0.125;
/// A region sees only the near part of a distant echo, so it takes a few steps to get there.
const MOST_STEPS: usize = 4;
/// A shorter step than this many points is not worth another fit.
const SHORTEST_STEP: f32 = 2.0;
/// The region about the echo needs this many points a side.
const LEAST_SIDE: usize = 12;
/// Away from the middle, samples are often sparser. Maps from a region with gaps of up to twice this many points are still better
/// than maps from one without signal.
const FARTHEST_SAMPLE: f32 = 1.5;

/// One piece's k-space on a grid about some point.
pub(super) struct Fitted {
    /// Coils × x × y × z, on the host.
    pub kspace: NDArray<Complex32>,
    /// Where the samples that it was fitted to are, counted from that point.
    pub positions: Vec<[f32; 3]>,
}

/// What a fit does with the gaps between samples.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gaps {
    /// They stay near 0, which aliases the coil images.
    Left,
    /// A second fit favours the pixels that are bright in the first. That draws the fainter aliases back into the object.
    Filled,
}

/// The region about the echo, if the k-space about the `middle` shows that it is displaced, and there are samples enough there.
///
/// `fit_about` gives the k-space about another point, which may be up to `farthest` from the middle along each axis.
pub(super) fn displaced_region(
    middle: &ArrayRef<Complex32>,
    farthest: [f32; 3],
    fit_about: &dyn Fn([f32; 3], Gaps) -> Result<Fitted>,
) -> Result<Option<Centre>> {
    let extent = [1, 2, 3].map(|axis| middle.shape()[axis]);
    let echo_seen_from = |origin: [f32; 3], kspace: &ArrayRef<Complex32>| -> Result<[f32; 3]> {
        let offset = centroid(kspace)?;
        Ok([0, 1, 2].map(|axis| (origin[axis] + offset[axis]).clamp(-farthest[axis], farthest[axis]).round()))
    };
    let mut origin = echo_seen_from([0.0; 3], middle)?;
    if !(0..3).any(|axis| origin[axis].abs() > DISPLACED * extent[axis] as f32) {
        return Ok(None);
    }

    let mut fitted = fit_about(origin, Gaps::Left)?;
    for _ in 1..MOST_STEPS {
        let echo = echo_seen_from(origin, &fitted.kspace)?;
        if !(0..3).any(|axis| (echo[axis] - origin[axis]).abs() >= SHORTEST_STEP) {
            break;
        }
        origin = echo;
        fitted = fit_about(origin, Gaps::Left)?;
    }

    let region_within = |reach: f32, fitted: Fitted| {
        let centre = Centre::new(fitted.kspace, coverage_within(fitted.positions.into_iter(), extent, reach));
        centre.calibration_region(LEAST_SIDE).is_ok().then_some(centre)
    };
    if let Some(fully_sampled) = region_within(NEARBY, fitted) {
        return Ok(Some(fully_sampled));
    }
    Ok(region_within(FARTHEST_SAMPLE, fit_about(origin, Gaps::Filled)?))
}

/// The centre of the energy of `kspace`, which is coils × x × y × z, in points from its middle. It is 0 if there is no energy.
fn centroid(kspace: &ArrayRef<Complex32>) -> Result<[f32; 3]> {
    let greatest = kspace.norm_max().item()?;
    if !greatest.is_normal() {
        return Ok([0.0; 3]);
    }

    let energy = (kspace / greatest).abs2().sum(0).eval()?;
    let mut centroid = [0.0; 3];
    for (axis, others) in [[1, 2], [0, 2], [0, 1]].into_iter().enumerate() {
        let profile = energy.sum(others).eval()?.to_vec()?;
        let moment: f32 = profile.iter().enumerate().map(|(index, energy)| index as f32 * energy).sum();
        centroid[axis] = moment / profile.iter().sum::<f32>() - (profile.len() / 2) as f32;
    }
    Ok(centroid)
}
