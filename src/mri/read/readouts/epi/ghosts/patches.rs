//! Estimating a ghost from an image's own lines, which may be undersampled.
//!
//! A *patch* is what all coils have at one x in a few neighbouring lines. The coils are smooth and the object does not fill the field of
//! view evenly, so the patches of a consistent k-space are nearly linearly dependent. A ghost spoils that. The phase that is looked for
//! is the one with which their covariance has the least determinant.

use std::f64::consts::TAU;

use super::ghost::{LinearPhase, Regression};
use crate::mri::CoilMatrix;
use crate::mri::read::readouts::epi::profiles::position_of;
use crate::ops::{Axes, MatMul, eye, linalg};
use crate::{Complex32, NDArray, Result};

/// About how many values a patch has. The work grows as the cube of this.
const PATCH_LEN: usize = 24;
/// Undersampled lines need so many coils for each line that one stands for, or the least determinant may be at a wrong phase.
const COILS_PER_SPACING: usize = 4;
/// The coils are compressed to what the undersampling needs, within these limits.
const FEWEST_VIRTUAL_COILS: usize = 6;
const MOST_VIRTUAL_COILS: usize = 12;
const FEWEST_LINES_IN_PATCH: usize = 4;
const MOST_LINES_IN_PATCH: usize = 12;
/// The most columns, which are pixels along x, that are looked at.
const MOST_COLUMNS: usize = 32;
/// A column with less than this share of the strongest one's energy is passed over.
const WEAK_COLUMN: f32 = 0.02;
/// Eigenvalues below this share of the mean one count as noise.
const NOISE_FLOOR: f32 = 1e-3;
/// How many phases around the circle are tried in each column.
const TRIED_PHASES: usize = 16;
/// The radians between the three phases from which each step of Newton's method takes the cost's slope and curvature.
const NEWTON_SPACINGS: [f64; 5] = [0.3, 0.2, 0.1, 0.05, 0.05];
/// How many standard deviations the best phase must be better than a random one. Noise alone reaches 3 to 4.
const LEAST_SCORE: f64 = 4.5;

/// Where a line lies among those of its image.
#[derive(Clone, Copy)]
pub(super) struct PlacedLine {
    pub row: usize,
    /// Its counters of y and z.
    pub steps: [usize; 2],
    pub is_reversed: bool,
}

/// A phase that lines show.
pub(super) struct Finding {
    pub phase: LinearPhase,
    /// The root mean square of the phase, over the columns with signal.
    pub size: f64,
    /// By how many standard errors the columns agree that it is better than no phase.
    pub significance: f64,
}

/// The patches of some columns. Both arrays are columns × patches × values, with the coils fastest among the values.
pub(super) struct Patches {
    /// It is 0 in the lines that are reversed.
    pub forward: NDArray<Complex32>,
    /// It is 0 in the lines that run forward.
    pub reversed: NDArray<Complex32>,
    /// The x of each column.
    pub positions: Vec<f64>,
}

/// The covariance of the patches in each column, taken apart by how it depends on the phase φ. It is
/// `fixed + crossed e^(iφ) + crossedᴴ e^(-iφ)`, and both arrays are columns × patch × patch.
pub(super) struct Covariances {
    fixed: NDArray<Complex32>,
    crossed: NDArray<Complex32>,
    /// The x of each column.
    positions: Vec<f64>,
}

/// The phase of the reversed `lines` against the forward ones, if they show it clearly. They are sorted by z and then by y, and their
/// `profiles` are lines × coils × pixels. If every other line is reversed, the phase is found only up to π.
pub(super) fn find_phase(lines: &[PlacedLine], profiles: &NDArray<Complex32>) -> Result<Option<Finding>> {
    let Some(spacing) = spacing(lines) else { return Ok(None) };
    let virtual_coils = (COILS_PER_SPACING * spacing).clamp(FEWEST_VIRTUAL_COILS, MOST_VIRTUAL_COILS);
    let Some(patches) = Patches::new(lines, profiles, virtual_coils)? else { return Ok(None) };
    let covariances = Covariances::new(patches)?;
    let Some(mut phase) = covariances.search(profiles.shape()[2])? else { return Ok(None) };
    for spacing in NEWTON_SPACINGS {
        phase = phase.plus(covariances.newton_step(phase, spacing)?);
    }

    let period = if alternate(lines) { TAU / 2.0 } else { TAU };
    let phase = phase.nearest_to(LinearPhase::default(), period);
    let squares: f64 = covariances.positions.iter().map(|&x| phase.at(x).powi(2)).sum();
    let size = (squares / covariances.positions.len() as f64).sqrt();
    Ok(Some(Finding { phase, size, significance: covariances.significance(phase)? }))
}

/// Whether each of `lines` runs against the one before it in its partition. A phase of π then only moves the image.
pub(super) fn alternate(lines: &[PlacedLine]) -> bool {
    lines.windows(2).all(|pair| pair[0].steps[1] != pair[1].steps[1] || pair[0].is_reversed != pair[1].is_reversed)
}

/// Whether `coils` are enough for how undersampled `lines` are, so that the phase that they show can be relied on.
pub(super) fn have_enough_coils(lines: &[PlacedLine], coils: usize) -> bool {
    spacing(lines).is_some_and(|spacing| spacing == 1 || coils >= COILS_PER_SPACING * spacing)
}

/// The commonest distance in y from one of `lines` to the next in its partition, if any two are in one.
pub(super) fn spacing(lines: &[PlacedLine]) -> Option<usize> {
    let mut distances: Vec<usize> = lines.windows(2).filter_map(|pair| distance(pair[0], pair[1])).collect();
    distances.sort_unstable();
    distances.chunk_by(|a, b| a == b).max_by_key(|run| run.len()).map(|run| run[0])
}

/// How far `next` is beyond `line` in y, if they are in one partition.
fn distance(line: PlacedLine, next: PlacedLine) -> Option<usize> {
    (line.steps[1] == next.steps[1]).then(|| next.steps[0] - line.steps[0])
}

/// The pixels along x that are looked at, spread evenly over those with signal in `profiles`.
fn chosen_columns(profiles: &NDArray<Complex32>) -> Result<Vec<usize>> {
    let energies = profiles.abs2().sum([0, 1]).eval()?.to_vec()?;
    let strongest = energies.iter().copied().fold(0.0, f32::max);
    let strong: Vec<usize> = (0..energies.len()).filter(|&pixel| energies[pixel] > WEAK_COLUMN * strongest).collect();
    let count = strong.len().min(MOST_COLUMNS);
    Ok((0..count).map(|number| strong[(2 * number + 1) * strong.len() / (2 * count)]).collect())
}

impl Patches {
    /// The patches of `lines`, whose coils are compressed if they are more than `most_coils`. It is `None` if the lines are too few, too
    /// far apart for their coils, or without finite signal.
    pub fn new(lines: &[PlacedLine], profiles: &NDArray<Complex32>, most_coils: usize) -> Result<Option<Self>> {
        let Some(spacing) = spacing(lines) else { return Ok(None) };
        let coils = profiles.shape()[1].min(most_coils);
        let height = (PATCH_LEN / coils).min(lines.len() / 4).clamp(FEWEST_LINES_IN_PATCH, MOST_LINES_IN_PATCH);
        let is_patch = |run: &[PlacedLine]| run.windows(2).all(|pair| distance(pair[0], pair[1]) == Some(spacing));
        let runs = lines.windows(height).enumerate();
        let starts: Vec<usize> = runs.filter(|(_, run)| is_patch(run)).map(|(start, _)| start).collect();
        let largest = profiles.norm_max().item()?;
        if (spacing > 1 && coils <= spacing) || starts.len() < height || !largest.is_normal() {
            return Ok(None);
        }
        let mut scaled = (profiles / largest).eval()?;
        let columns = chosen_columns(&scaled)?;
        if columns.is_empty() {
            return Ok(None);
        }

        let width = profiles.shape()[2];
        if coils < profiles.shape()[1] {
            scaled = CoilMatrix::compression(&scaled, 1, coils)?.apply(&scaled, 1)?;
        }
        let samples = scaled.to_vec()?;
        let patches_of = |is_reversed: bool| {
            let mut values = Vec::with_capacity(columns.len() * starts.len() * height * coils);
            for &column in &columns {
                for line in starts.iter().flat_map(|&start| start..start + height) {
                    let weight = f32::from(lines[line].is_reversed == is_reversed);
                    values.extend((0..coils).map(|coil| samples[(line * coils + coil) * width + column] * weight));
                }
            }
            NDArray::from_vec([columns.len(), starts.len(), height * coils], values)
        };
        let positions = columns.iter().map(|&column| position_of(column, width)).collect();
        Ok(Some(Self { forward: patches_of(false)?, reversed: patches_of(true)?, positions }))
    }
}

impl Covariances {
    pub fn new(patches: Patches) -> Result<Self> {
        let forward = &patches.forward;
        let reversed = &patches.reversed;
        let product = |left: &NDArray<Complex32>, right: &NDArray<Complex32>| {
            MatMul::default().conj_left().apply(&left.view().permute(&[0, 2, 1])?, right)
        };
        let len = forward.shape()[2];
        let powers = (forward + reversed).abs2().sum(Axes::keep([1, 2])).eval()?;
        let floors = (powers.maximum(powers.mean(..).item()?) * (NOISE_FLOOR / len as f32)).eval()?;
        let within_directions = (&product(forward, forward)? + &product(reversed, reversed)?).eval()?;
        let fixed = (&within_directions + (eye::<f32>(len) * &floors).cast::<Complex32>()).eval()?;
        Ok(Self { fixed, crossed: product(reversed, forward)?, positions: patches.positions })
    }

    /// The logarithm of the determinant in each column, once `phase` is taken out of the reversed lines.
    pub fn costs(&self, phase: LinearPhase) -> Result<Vec<f64>> {
        let turns = self.positions.iter().map(|&x| Complex32::cis(phase.at(x) as f32)).collect();
        let turns = NDArray::from_vec([self.positions.len(), 1, 1], turns)?;
        let transposed = self.crossed.view().permute(&[0, 2, 1])?;
        let covariances = (&self.fixed + &self.crossed * &turns + (&transposed * &turns).conj()).eval()?;
        Ok(linalg::slogdet(&covariances)?.logabsdet.to_vec()?.into_iter().map(f64::from).collect())
    }

    /// The best of a coarse grid of phases for profiles of `width`, unless chance could make one as good.
    fn search(&self, width: usize) -> Result<Option<LinearPhase>> {
        let angle = TAU / TRIED_PHASES as f64;
        let mut table = Vec::new();
        for tried in 0..TRIED_PHASES {
            table.push(self.costs(LinearPhase { constant: tried as f64 * angle, slope: 0.0 })?);
        }

        let mut best = LinearPhase::default();
        let mut least_cost = f64::INFINITY;
        for slope in LinearPhase::slopes_to_try(width) {
            let ahead = |&x: &f64| (slope * x / angle).round().rem_euclid(TRIED_PHASES as f64) as usize;
            let steps_ahead: Vec<usize> = self.positions.iter().map(ahead).collect();
            for tried in 0..TRIED_PHASES {
                let cost_in = |(column, ahead): (usize, &usize)| table[(tried + ahead) % TRIED_PHASES][column];
                let cost: f64 = steps_ahead.iter().enumerate().map(cost_in).sum();
                if cost < least_cost {
                    least_cost = cost;
                    best = LinearPhase { constant: tried as f64 * angle, slope };
                }
            }
        }

        let mut random_cost = 0.0;
        let mut variance = 0.0;
        for column in 0..self.positions.len() {
            let mean = table.iter().map(|costs| costs[column]).sum::<f64>() / TRIED_PHASES as f64;
            random_cost += mean;
            variance += table.iter().map(|costs| (costs[column] - mean).powi(2)).sum::<f64>() / TRIED_PHASES as f64;
        }
        let is_clear = variance > 1e-6 && random_cost - least_cost > LEAST_SCORE * variance.sqrt();
        Ok(is_clear.then_some(best))
    }

    /// The mean over the columns of how much `phase` lowers the cost, in standard errors.
    fn significance(&self, phase: LinearPhase) -> Result<f64> {
        let before = self.costs(LinearPhase::default())?;
        let gains: Vec<f64> = before.iter().zip(self.costs(phase)?).map(|(before, after)| before - after).collect();
        let count = gains.len() as f64;
        let mean = gains.iter().sum::<f64>() / count;
        let variance = gains.iter().map(|gain| (gain - mean).powi(2)).sum::<f64>() / count;
        Ok(mean / (variance / count).sqrt())
    }

    /// What to add to `phase`, by a parabola in each column through the costs there and `spacing` to either side.
    fn newton_step(&self, phase: LinearPhase, spacing: f64) -> Result<LinearPhase> {
        let costs_beside = |constant: f64| self.costs(phase.plus(LinearPhase { constant, slope: 0.0 }));
        let below = costs_beside(-spacing)?;
        let here = costs_beside(0.0)?;
        let above = costs_beside(spacing)?;

        let mut regression = Regression::default();
        for (column, &x) in self.positions.iter().enumerate() {
            let descent = (below[column] - above[column]) / 2.0;
            // A parabola that is too flat would send its column further than it has been looked at.
            let curvature = (below[column] - 2.0 * here[column] + above[column]).max(descent.abs());
            regression.add(x, curvature, descent * spacing);
        }
        Ok(regression.line())
    }
}
