//! Estimating gradient delays: a coarse search, Gauss-Newton's method from there, and a check that the result can be trusted.
//!
//! The data come in small groups of spokes, each of which sees one image. All groups share the delays.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use rayon::prelude::*;

use super::Delays;
use super::crossings::{self, WIDEST_SEARCH};
use super::fit::{Equations, Fit, Prior};
use super::groups::{Group, MOST_SPOKES, evenly_spread};
use super::spokes::Spokes;
use crate::mri::AxisNames;
use crate::mri::scan::description::Cut;
use crate::{Complex32, Error, NDArray, Result};

/// So many spokes are tried first, and the second number if those leave a standard error above [`SMALL_ERROR`].
const FEW_SPOKES: usize = 4 * MOST_SPOKES;
const MANY_SPOKES: usize = 32 * MOST_SPOKES;
const SMALL_ERROR: f64 = 0.01;
/// An estimate is refused if its standard error is above this many samples, so that it is good to twice as many.
const GREATEST_ERROR: f64 = 0.025;
/// A smaller delay is not worth a remark that nobody asked for.
const NOTICEABLE_DELAY: f64 = 0.05;

/// What is assumed until the delays are roughly known. It suits any object.
const FIRST_PRIOR: Prior = Prior { width: 1.0, noise: 1e-2 };
/// The prior is sought within these bounds, by these factors.
const LEAST_PRIOR: Prior = Prior { width: 0.1, noise: 1e-7 };
const GREATEST_PRIOR: Prior = Prior { width: 1.6, noise: 2.0 };
const WIDTH_FACTOR: f64 = 1.25;
const NOISE_FACTOR: f64 = 10.0;
/// With more noise than this, the spokes have next to nothing in common.
const MOST_NOISE: f64 = 0.5;

/// How often the prior is sought, each time with the delays that the last one gave.
const ROUNDS: usize = 3;
const MOST_STEPS: usize = 8;
/// Gauss-Newton's steps are cut to this many samples, and end when they are below the second number.
const LONGEST_STEP: f64 = 0.5;
const SHORTEST_STEP: f64 = 2e-3;
/// The spacing at which delays that are the same in every direction are tried, in samples.
const COMMON_DELAY_SPACING: f64 = 0.5;

/// What delays are estimated from.
pub(crate) struct Estimator<'a> {
    pub spokes: &'a Spokes,
    /// The axes and the shape of the k-space.
    pub axes: &'a AxisNames,
    pub shape: &'a [usize],
    /// Gives a part of the k-space, with 0 for the samples that were not taken.
    pub read: &'a dyn Fn(&[Cut]) -> Result<NDArray<Complex32>>,
}

/// Delays that fit some groups, and how well.
struct Solution {
    delays: Delays,
    prior: Prior,
    /// The greatest standard error of the three numbers, in samples.
    error: f64,
}

/// One step of Gauss-Newton's method.
struct Step {
    change: Delays,
    /// The greatest standard error of the three numbers, in samples.
    error: f64,
}

impl Estimator<'_> {
    /// The delays, to a thousandth of a sample. What is reported of them then makes the very same image.
    ///
    /// # Errors
    /// If the data cannot be read, or do not determine the delays.
    pub fn estimate(&self) -> Result<Delays> {
        if let Some(solution) = solve(&self.groups(FEW_SPOKES)?)
            && solution.error <= SMALL_ERROR
            && let Ok(delays) = solution.checked()
        {
            return Ok(delays);
        }
        match solve(&self.groups(MANY_SPOKES)?) {
            Some(solution) => solution.checked(),
            None => Err(refusal("it takes spokes with signal in three or more directions")),
        }
    }

    /// The delays, if they are noticeable and a few spokes leave no doubt of them. Without any, one small fit usually tells so.
    pub fn clear_delays(&self) -> Option<Delays> {
        let within_image = Prior { width: self.spokes.image_share, ..FIRST_PRIOR };
        let first_step = gauss_newton_step(&self.groups(MOST_SPOKES).ok()?, Delays::default(), within_image)?;
        if first_step.change.greatest() < NOTICEABLE_DELAY / 2.0 {
            return None;
        }
        let solution = solve(&self.groups(FEW_SPOKES).ok()?)?;
        let delays = solution.checked().ok()?;
        (delays.greatest() > NOTICEABLE_DELAY + 2.0 * solution.error).then_some(delays)
    }
}

impl Solution {
    /// Its delays, rounded, unless they cannot be trusted.
    fn checked(&self) -> Result<Delays> {
        // Adding 0 turns -0 into 0.
        let rounded = |delay: f64| (delay * 1000.0).round() / 1000.0 + 0.0;
        let delays = Delays { x: rounded(self.delays.x), y: rounded(self.delays.y), xy: rounded(self.delays.xy) };
        if self.prior.noise > MOST_NOISE || delays.greatest() > WIDEST_SEARCH + LONGEST_STEP {
            return Err(refusal(&format!(
                "none of up to {WIDEST_SEARCH} samples make the spokes agree, so the data may be noise or of another trajectory"
            )));
        }
        if self.error > GREATEST_ERROR {
            return Err(refusal(&format!(
                "the best fit, {delays}, is uncertain by {:.2} samples, as the spokes are too few or too noisy, or disagree",
                2.0 * self.error
            )));
        }
        Ok(delays)
    }
}

/// The refusal of an estimate, for a `cause`.
fn refusal(cause: &str) -> Error {
    Error::invalid(format!("the gradient delays cannot be estimated: {cause}"))
}

/// The delays and the prior under which `groups` are likeliest, unless they leave the delays open.
fn solve(groups: &[Group]) -> Option<Solution> {
    if groups.is_empty() {
        return None;
    }
    let mut solution = refined(groups, start(groups), FIRST_PRIOR)?;
    for _ in 0..ROUNDS {
        let prior = likeliest_prior(groups, solution.delays, solution.prior);
        if prior == solution.prior {
            break;
        }
        solution = refined(groups, solution.delays, prior)?;
    }
    Some(solution)
}

/// Delays that are close enough to the best for Gauss-Newton's method, from some of `groups`.
fn start(groups: &[Group]) -> Delays {
    let some = |share: usize| -> Vec<&Group> {
        evenly_spread(groups.len().div_ceil(share), groups.len()).into_iter().map(|place| &groups[place]).collect()
    };
    let found = crossings::search(&some(2));

    // The spokes of a round object agree at their crossings under any delay that is the same in every direction. The fit tells more.
    let mut candidates = Vec::new();
    let most = (2.0 * WIDEST_SEARCH / COMMON_DELAY_SPACING) as i32;
    for count in -most..=most {
        let common = f64::from(count) * COMMON_DELAY_SPACING;
        let candidate = Delays { x: found.x + common, y: found.y + common, xy: found.xy };
        if candidate.greatest() <= WIDEST_SEARCH {
            candidates.push(candidate);
        }
    }
    let few = some(4);
    let cost_of = |&delays: &Delays| few.iter().map(|group| Fit::new(group, delays, FIRST_PRIOR).cost()).sum();
    let costs: Vec<f64> = candidates.par_iter().map(cost_of).collect();
    let best = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b]));
    candidates[best.expect("what was found is a candidate")]
}

/// Improves `delays` by Gauss-Newton's method.
fn refined(groups: &[Group], mut delays: Delays, prior: Prior) -> Option<Solution> {
    let mut error = f64::INFINITY;
    for _ in 0..MOST_STEPS {
        let step = gauss_newton_step(groups, delays, prior)?;
        let length = step.change.greatest();
        let share = (LONGEST_STEP / length).min(1.0);
        delays.x += share * step.change.x;
        delays.y += share * step.change.y;
        delays.xy += share * step.change.xy;

        // Delays that are still on the move are no better known than that.
        error = step.error.max(length);
        if length < SHORTEST_STEP {
            break;
        }
    }
    Some(Solution { delays, prior, error })
}

/// The step from `delays` that suits all of `groups`, unless they leave it open.
fn gauss_newton_step(groups: &[Group], delays: Delays, prior: Prior) -> Option<Step> {
    let of_groups: Vec<Equations> = groups.par_iter().map(|group| Fit::new(group, delays, prior).equations()).collect();
    let mut information = Mat::zeros(3, 3);
    let mut pull = Mat::zeros(3, 1);
    for equations in &of_groups {
        information += &equations.information;
        pull += &equations.pull;
    }
    let covariance = information.llt(Side::Lower).ok()?.solve(Mat::<f64>::identity(3, 3));
    let change = &covariance * pull;

    // Noise alone gives that covariance. Motion or the like shows in how far each group would pull the result its own way.
    let mut scatter = [0.0; 3];
    for equations in &of_groups {
        let own_way = &covariance * (&equations.pull - &equations.information * &change);
        for (place, sum) in scatter.iter_mut().enumerate() {
            *sum += own_way[(place, 0)].powi(2) * groups.len() as f64 / (groups.len() - 1).max(1) as f64;
        }
    }
    let variance = (0..3).map(|place| covariance[(place, place)].max(scatter[place])).fold(0.0, f64::max);
    let change = Delays { x: change[(0, 0)], y: change[(1, 0)], xy: change[(2, 0)] };
    (change.x + change.y + change.xy).is_finite().then_some(Step { change, error: variance.sqrt() })
}

/// The prior near `prior` under which `groups` are likeliest. The width and then the noise go down or up as long as that helps.
///
/// The width comes first, since one that is too great explains the noise as signal.
fn likeliest_prior(groups: &[Group], delays: Delays, mut prior: Prior) -> Prior {
    let cost_of = |prior: Prior| -> f64 {
        // Summed in order, so that the threads cannot change the result.
        let costs: Vec<f64> = groups.par_iter().map(|group| Fit::new(group, delays, prior).cost()).collect();
        costs.iter().sum()
    };
    let mut least_cost = cost_of(prior);

    for factors in [Prior { width: WIDTH_FACTOR, noise: 1.0 }, Prior { width: 1.0, noise: NOISE_FACTOR }] {
        let before = prior;
        for power in [-1, 1] {
            while let Some(next) = scaled(prior, factors, power) {
                let cost = cost_of(next);
                if cost >= least_cost {
                    break;
                }
                least_cost = cost;
                prior = next;
            }
            if prior != before {
                break;
            }
        }
    }
    prior
}

/// `prior` times a `power` of `factors`, unless that is out of bounds.
fn scaled(prior: Prior, factors: Prior, power: i32) -> Option<Prior> {
    let width = prior.width * factors.width.powi(power);
    let noise = prior.noise * factors.noise.powi(power);
    let is_within = (LEAST_PRIOR.width..GREATEST_PRIOR.width).contains(&width)
        && (LEAST_PRIOR.noise..GREATEST_PRIOR.noise).contains(&noise);
    is_within.then_some(Prior { width, noise })
}
