//! Estimating from an image's own lines how the ghost differs from one coil to the next, where no navigators show that.
//!
//! Each receiver has its own delay and gain. They stay the same throughout a scan, so one image is enough. The measure is that of
//! [`patches`](super::patches), for a few coils together: one coil alone is misled by an object that fills the field of view.

use super::ghost::LinearPhase;
use super::patches::{Covariances, Patches, PlacedLine};
use crate::{Complex32, NDArray, Result};

/// The most coils that are estimated together.
const MOST_IN_GROUP: usize = 6;
/// How often each coil's slope is improved.
const ROUNDS: usize = 3;
/// How far to either side of a slope the cost is looked at.
const SPACING: f32 = 0.1;
/// Slopes that lower the cost of a column by less than this are within the error of the estimate.
const LEAST_GAIN: f64 = 0.2;

/// The [`coil_slopes`](super::ghost::Ghost::coil_slopes) of fully sampled `lines`. Their `profiles` are lines × coils × pixels, and
/// have had the phase that all coils share taken out.
pub(super) fn find_coil_slopes(lines: &[PlacedLine], profiles: &NDArray<Complex32>) -> Result<Vec<Complex32>> {
    let coils = profiles.shape()[1];
    let width = profiles.shape()[2];
    let values = profiles.to_vec()?;

    let mut slopes = vec![Complex32::ZERO; coils];
    let groups = coils.div_ceil(MOST_IN_GROUP);
    for first in 0..groups {
        let group: Vec<usize> = (first..coils).step_by(groups).collect();
        let shape = [lines.len(), group.len(), width];
        let of_group = NDArray::from_fn(shape, |at| values[(at[0] * coils + group[at[1]]) * width + at[2]])?;
        let Some(patches) = Patches::new(lines, &of_group, group.len())? else { continue };
        for (&coil, slope) in group.iter().zip(slopes_of_group(&patches, group.len())?) {
            slopes[coil] = slope;
        }
    }
    Ok(slopes)
}

/// The slopes of the `coils` in `patches`, by Newton's method on the phase and the gain of each in turn.
fn slopes_of_group(patches: &Patches, coils: usize) -> Result<Vec<Complex32>> {
    let none = vec![Complex32::ZERO; coils];
    if coils == 1 {
        return Ok(none);
    }

    let first_cost = cost(patches, &none)?;
    let mut slopes = none.clone();
    for _ in 0..ROUNDS {
        for coil in 0..coils {
            for direction in [Complex32::I, Complex32::ONE] {
                let step = newton_step(patches, &slopes, coil, direction * SPACING)?;
                slopes[coil] += step;
            }
        }
        let is_better = first_cost - cost(patches, &slopes)? >= LEAST_GAIN;
        if !is_better {
            return Ok(none);
        }
    }
    Ok(slopes)
}

/// What to add to the slope of `coil`, by a parabola through the costs at `slopes` and a `step` to either side.
fn newton_step(patches: &Patches, slopes: &[Complex32], coil: usize, step: Complex32) -> Result<Complex32> {
    let cost_beside = |change: Complex32| {
        let mut changed = slopes.to_vec();
        changed[coil] += change;
        cost(patches, &changed)
    };
    let below = cost_beside(-step)?;
    let above = cost_beside(step)?;
    let descent = (below - above) / 2.0;
    // A parabola that is too flat would lead much further than has been looked at.
    let curvature = (below - 2.0 * cost(patches, slopes)? + above).max(descent.abs() / 2.0);
    Ok(if curvature > 0.0 { step * (descent / curvature) as f32 } else { Complex32::ZERO })
}

/// The mean cost of the columns of `patches`, once `slopes` are taken out.
fn cost(patches: &Patches, slopes: &[Complex32]) -> Result<f64> {
    let columns = patches.positions.len();
    let factors = NDArray::from_fn([columns, 1, patches.forward.shape()[2]], |at| {
        (slopes[at[2] % slopes.len()] * (patches.positions[at[0]] as f32 / 2.0)).exp()
    })?;
    let corrected = Patches {
        forward: (&patches.forward * &factors).eval()?,
        reversed: (&patches.reversed / &factors).eval()?,
        positions: patches.positions.clone(),
    };
    let costs = Covariances::new(corrected)?.costs(LinearPhase::default())?;
    Ok(costs.iter().sum::<f64>() / columns as f64)
}
