//! A first, coarse estimate of the delays, from where spokes cross.
//!
//! Two spokes measure the same value where they cross, as RING has it (Rosenzweig and others, Magnetic Resonance in Medicine, 2019).
//! Here all the delays on a grid are tried, and those are taken under which the spokes agree best at their crossings.

use std::f64::consts::PI;

use super::Delays;
use super::groups::Group;
use super::readouts::{REACH, Readout};
use super::spokes::Vector;
use crate::Complex64;

/// The grid reaches this many samples along x and y, and half as many for the cross term.
pub(super) const WIDEST_SEARCH: f64 = 4.0;
/// The spacing of the grid of delays, and of the points at which spokes are compared, in samples.
const SPACING: f64 = 0.25;
/// Spokes whose angle has a smaller sine cross too vaguely.
const LEAST_SINE: f64 = 0.2;
/// The grid is too coarse to tell a smaller mismatch from none.
const LEAST_MISMATCH: f64 = 1e-3;

/// Two spokes, and how they differ between any point of the one and any point of the other.
struct Pair<'a> {
    first: &'a Readout,
    second: &'a Readout,
    /// Row by row for the points of the first spoke.
    comparisons: Vec<Comparison>,
}

/// How the values at two points compare, summed over the coils.
#[derive(Clone, Copy, Default)]
struct Comparison {
    /// The squared magnitude of their difference.
    difference: f64,
    /// The sum of their squared magnitudes.
    power: f64,
}

/// The delays on the grid under which the spokes of `groups` agree best where they cross.
pub(super) fn search(groups: &[&Group]) -> Delays {
    let candidates = grid();
    let mut costs = vec![0.0; candidates.len()];
    for group in groups {
        let pairs = pairs_of(group);
        for (cost, &delays) in costs.iter_mut().zip(&candidates) {
            // The logarithm lets a group that agrees nowhere count for little.
            *cost += (mismatch(&pairs, delays) + LEAST_MISMATCH).ln();
        }
    }
    let best = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    candidates[best.expect("the grid has points")]
}

/// How much the spokes of `groups` differ at the crossings that `delays` give them: 0 for not at all, and about 1 for unrelated values.
pub(super) fn mean_mismatch(groups: &[&Group], delays: Delays) -> f64 {
    groups.iter().map(|group| mismatch(&pairs_of(group), delays)).sum::<f64>() / groups.len() as f64
}

/// The multiples of [`SPACING`] from `-reach` to `reach`.
fn steps_within(reach: f64) -> Vec<f64> {
    let most = (reach / SPACING) as i32;
    (-most..=most).map(|count| f64::from(count) * SPACING).collect()
}

/// All the delays that are tried.
fn grid() -> Vec<Delays> {
    let mut grid = Vec::new();
    for x in steps_within(WIDEST_SEARCH) {
        for y in steps_within(WIDEST_SEARCH) {
            grid.extend(steps_within(WIDEST_SEARCH / 2.0).into_iter().map(|xy| Delays { x, y, xy }));
        }
    }
    grid
}

/// Pairs each spoke of `group` with one that is nearly at right angles to it.
fn pairs_of(group: &Group) -> Vec<Pair<'_>> {
    let profiles: Vec<_> = group.iter().map(interpolated).collect();
    let mut pairs = Vec::new();
    for (number, first) in group.iter().enumerate() {
        let partner = (number + (group.len() - 1) / 2) % group.len();
        let second = &group[partner];
        if cross(first.step, second.step).abs() < LEAST_SINE {
            continue;
        }
        let mut comparisons = Vec::new();
        for on_first in &profiles[number] {
            comparisons.extend(profiles[partner].iter().map(|on_second| compare(on_first, on_second)));
        }
        pairs.push(Pair { first, second, comparisons });
    }
    pairs
}

/// The coils' values at closely spaced points along `readout`, by sinc interpolation.
fn interpolated(readout: &Readout) -> Vec<Vec<Complex64>> {
    let mut profile = Vec::new();
    for steps in steps_within(REACH) {
        let mut values = vec![Complex64::ZERO; readout.samples[0].coils.len()];
        for sample in &readout.samples {
            let angle = PI * (steps - sample.steps);
            let weight = if angle == 0.0 { 1.0 } else { angle.sin() / angle };
            for (value, measured) in values.iter_mut().zip(&sample.coils) {
                *value += measured * weight;
            }
        }
        profile.push(values);
    }
    profile
}

/// Compares the coils' values at two points.
fn compare(first: &[Complex64], second: &[Complex64]) -> Comparison {
    let mut sums = Comparison::default();
    for (a, b) in first.iter().zip(second) {
        sums.difference += (a - b).norm_sqr();
        sums.power += a.norm_sqr() + b.norm_sqr();
    }
    sums
}

/// How much the `pairs` differ at the crossings that `delays` give them: 0 for not at all, and about 1 for unrelated values.
fn mismatch(pairs: &[Pair], delays: Delays) -> f64 {
    let centre = (REACH / SPACING).floor();
    let points = 2 * centre as usize + 1;
    // A crossing beyond the samples at hand is taken to be at their end. A negative number becomes 0 in the cast.
    let point = |steps: f64| ((steps / SPACING + centre + 0.5) as usize).min(points - 1);

    let mut sums = Comparison::default();
    for Pair { first, second, comparisons } in pairs {
        let shift = delays.shift([second.step[0] - first.step[0], second.step[1] - first.step[1]]);
        let apart = [second.nearest[0] - first.nearest[0] + shift[0], second.nearest[1] - first.nearest[1] + shift[1]];
        let sine = cross(first.step, second.step);
        let on_first = point(cross(apart, second.step) / sine);
        let on_second = point(cross(apart, first.step) / sine);

        let comparison = comparisons[on_first * points + on_second];
        sums.difference += comparison.difference;
        sums.power += comparison.power;
    }
    if sums.power > 0.0 { sums.difference / sums.power } else { 1.0 }
}

/// The cross product of two vectors in the plane.
fn cross(a: Vector, b: Vector) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}
