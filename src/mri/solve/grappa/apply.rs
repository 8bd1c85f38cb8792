//! Filling the skipped points of one frame with a fitted kernel.
//!
//! The kernel is placed at each anchor, which is a point of the measured lattice that has skipped points to fill. Anchors are grouped
//! by the weights that suit them, and a group is one product of matrices.
//!
//! The best regularisation is about the share of noise in an anchor's sources, as in a Wiener filter. That is tiny near the echo and
//! large at the edge of k-space. It is rounded to a power of [`LEVEL_RATIO`], whose exponent is called the level.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::anchors::Anchor;
use super::fit::{Fit, Region};
use super::frame::{Frame, Point};
use super::kernel::Kernel;
use super::pattern::Pattern;
use crate::{ArrayRef, Complex32, NDArray, Result};

const LEVEL_RATIO: f64 = 4.0;
/// The regularisation, as a share of the ratio of noise to signal. It is below 1 because the reference lines' noise regularises too.
const REGULARISATION_PER_NOISE: f32 = 0.25;
/// The noise is never taken for more than this share of an anchor's power.
const MOST_NOISE: f32 = 0.9;
/// A filled point keeps this share of a measured one's noise. More regularisation would blur, and darken the image where signal is low.
const LEAST_NOISE_GAIN: f32 = 0.5;
/// Anchors that lack the same sources get weights of their own if their signal is this share of the noise of all anchors together.
const WORTH_OWN_WEIGHTS: f64 = 0.002;
/// The most groups that get weights of their own. The others take their missing sources for 0.
const MOST_OWN_WEIGHTS: usize = 64;
/// The weights of this many such groups are solved for side by side.
const SOLVED_AT_ONCE: usize = 4;
/// The sources that are gathered at once are half as many as the frame's samples, within these limits.
const GATHERED_AT_ONCE: [usize; 2] = [1 << 18, 1 << 24];

/// What the weights of an anchor depend on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    /// A bit for each source that was not measured.
    missing: u128,
    region: Region,
    level: i32,
}

impl Kind {
    /// The numbers of the sources of `kernel` that such anchors have.
    fn sources(self, kernel: &Kernel) -> Vec<usize> {
        (0..kernel.sources.len()).filter(|source| self.missing & (1 << source) == 0).collect()
    }
}

/// The anchors of one kind.
#[derive(Default)]
struct Group {
    points: Vec<Point>,
    /// The sum of their powers, without the noise.
    signal: f64,
}

/// One product of matrices: the skipped `targets` of some `anchors` are their `sources` times `weights`.
pub(super) struct Step {
    anchors: Vec<Point>,
    sources: Vec<Point>,
    targets: Vec<Point>,
    weights: NDArray<Complex32>,
}

/// Gives `take` the steps that fill a frame at its `anchors`, whose noise has the power `noise`. The regularisation follows that, unless
/// one is `given`.
pub(super) fn each_step(
    fit: &Fit,
    anchors: &[Anchor],
    noise: f32,
    given: Option<f64>,
    take: &mut dyn FnMut(Step) -> Result<()>,
) -> Result<()> {
    let levels = if given.is_some() { vec![0; anchors.len()] } else { choose_levels(anchors, noise, fit)? };
    let region_of = |anchor: &Anchor| if given.is_some() { Region::Central } else { fit.region_of(anchor.power) };
    let regularisation = |level| given.unwrap_or(LEVEL_RATIO.powi(level)).max(fit.least_regularisation);
    let kernel = &fit.kernel;

    let mut at_edges = Vec::new();
    for (kind, group) in group(anchors, &levels, region_of, noise) {
        if kind.missing == 0 {
            let weights = fit.weights(kind.region, regularisation(kind.level))?;
            take(Step {
                anchors: group.points,
                sources: kernel.sources.clone(),
                targets: kernel.targets.clone(),
                weights: weights.copy()?,
            })?;
        } else {
            at_edges.push((kind, group));
        }
    }

    let solve =
        |(kind, _): &(Kind, Group)| fit.weights_from(&kind.sources(kernel), kind.region, regularisation(kind.level));
    for groups in at_edges.chunks(SOLVED_AT_ONCE) {
        let all_weights: Vec<NDArray<Complex32>> = groups.par_iter().map(solve).collect::<Result<_>>()?;
        for ((kind, group), weights) in groups.iter().zip(all_weights) {
            let sources: Vec<Point> = kind.sources(kernel).into_iter().map(|source| kernel.sources[source]).collect();
            take(Step { anchors: group.points.clone(), sources, targets: kernel.targets.clone(), weights })?;
        }
    }
    Ok(())
}

/// The level of each of `anchors`, whose noise has the power `noise`.
fn choose_levels(anchors: &[Anchor], noise: f32, fit: &Fit) -> Result<Vec<i32>> {
    let level_of = |anchor: &Anchor| {
        let noise_share = (noise / anchor.power).min(MOST_NOISE);
        let regularisation = f64::from(REGULARISATION_PER_NOISE * noise_share / (1.0 - noise_share));
        regularisation.max(fit.least_regularisation).log(LEVEL_RATIO).round() as i32
    };
    let levels: Vec<i32> = anchors.par_iter().map(level_of).collect();

    let mut ceiling = levels.iter().copied().min().unwrap_or(0);
    let highest = levels.iter().copied().max().unwrap_or(0);
    while ceiling < highest {
        let weights = fit.weights(Region::Outer, LEVEL_RATIO.powi(ceiling + 1))?;
        if noise_gain(&weights)? < LEAST_NOISE_GAIN {
            break;
        }
        ceiling += 1;
    }
    Ok(levels.into_iter().map(|level| level.min(ceiling)).collect())
}

/// What `weights` multiply the power of white noise by, on average over their targets.
fn noise_gain(weights: &ArrayRef<Complex32>) -> Result<f32> {
    let energy: f32 = weights.host()?.iter().map(|weight| weight.norm_sqr()).sum();
    Ok(energy / weights.shape()[1] as f32)
}

/// Groups `anchors` by their kind. Those that lack sources join those that lack none, unless they are worth weights of their own.
fn group(
    anchors: &[Anchor],
    levels: &[i32],
    region_of: impl Fn(&Anchor) -> Region,
    noise: f32,
) -> BTreeMap<Kind, Group> {
    let mut groups: BTreeMap<Kind, Group> = BTreeMap::new();
    for (anchor, &level) in anchors.iter().zip(levels) {
        let kind = Kind { missing: anchor.missing, region: region_of(anchor), level };
        let group = groups.entry(kind).or_default();
        group.points.push(anchor.point);
        group.signal += f64::from(anchor.power - noise);
    }

    let mut at_edges: Vec<Kind> = groups.keys().copied().filter(|kind| kind.missing != 0).collect();
    at_edges.sort_by(|a, b| groups[b].signal.total_cmp(&groups[a].signal));
    let least_signal = WORTH_OWN_WEIGHTS * f64::from(noise) * anchors.len() as f64;
    for (rank, kind) in at_edges.into_iter().enumerate() {
        if rank >= MOST_OWN_WEIGHTS || groups[&kind].signal < least_signal {
            let group = groups.remove(&kind).expect("it is one of the keys");
            groups.entry(Kind { missing: 0, ..kind }).or_default().points.extend(group.points);
        }
    }
    groups
}

impl Step {
    /// Writes those of its targets in `frame` that `pattern` has skipped.
    pub fn apply(&self, frame: &mut Frame, pattern: &Pattern) -> Result<()> {
        let [least, most] = GATHERED_AT_ONCE;
        let at_once = (frame.points() * frame.coils() / 2).clamp(least, most);
        for anchors in self.anchors.chunks(at_once / self.weights.shape()[0]) {
            let values = frame.gather(anchors, &self.sources)?.matmul(&self.weights)?;
            frame.scatter(anchors, &self.targets, &values, &|map, point| pattern.has_skipped(map, point))?;
        }
        Ok(())
    }
}
