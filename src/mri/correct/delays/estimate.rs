//! Estimating gradient delays: a coarse search, Gauss-Newton's method from there, and a check that the result can be trusted.
//!
//! The data come in small groups of spokes, each of which sees one image. All groups share the delays.

use super::Delays;
use super::crossings::{self, WIDEST_SEARCH};
use super::gauss_newton::{self, LONGEST_STEP, Refined, refine};
use super::groups::{Group, MOST_SPOKES, evenly_spread};
use super::prior::{FIRST_PRIOR, Prior, cost, likeliest_prior};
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

/// With more noise than this, the spokes have next to nothing in common.
const MOST_NOISE: f64 = 0.5;
/// Nor have they much if they differ by more than this where they cross. Unrelated values differ by 1.
const MOST_MISMATCH: f64 = 0.6;
/// No one estimate suits a scan in which more than this share of the groups plainly have other delays.
const MOST_DISSENT: f64 = 0.2;

/// How often the prior is sought, each time with the delays that the last one gave.
const ROUNDS: usize = 3;
/// Starts that are fewer samples apart than this lead to the same result.
const SAME_START: f64 = 0.15;

/// What delays are estimated from.
pub(crate) struct Estimator<'a> {
    pub spokes: &'a Spokes,
    /// The axes and the shape of the k-space.
    pub axes: &'a AxisNames,
    pub shape: &'a [usize],
    /// Gives a part of the k-space, with 0 for the samples that were not taken.
    pub read: &'a dyn Fn(&[Cut]) -> Result<NDArray<Complex32>>,
}

/// The delays that fit some groups best.
struct Solution {
    refined: Refined,
    /// Whether the spokes then agree with one another at all.
    is_consistent: bool,
}

impl Estimator<'_> {
    /// The delays, to a thousandth of a sample. What is reported of them then makes the very same image.
    ///
    /// # Errors
    /// If the data cannot be read, or do not determine the delays.
    pub fn estimate(&self) -> Result<Delays> {
        if let Some(solution) = solve(&self.groups(FEW_SPOKES)?)
            && solution.refined.error <= SMALL_ERROR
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
        let groups = self.groups(MOST_SPOKES).ok()?;
        let first_step = gauss_newton::step(&Vec::from_iter(&groups), Delays::default(), within_image)?;
        if first_step.change.greatest() < NOTICEABLE_DELAY / 2.0 {
            return None;
        }
        let solution = solve(&self.groups(FEW_SPOKES).ok()?)?;
        let delays = solution.checked().ok()?;
        (delays.greatest() > NOTICEABLE_DELAY + 2.0 * solution.refined.error).then_some(delays)
    }
}

impl Solution {
    /// Its delays, rounded, unless they cannot be trusted.
    fn checked(&self) -> Result<Delays> {
        let Refined { delays, error, dissent } = self.refined;
        // Adding 0 turns -0 into 0.
        let rounded = |delay: f64| (delay * 1000.0).round() / 1000.0 + 0.0;
        let delays = Delays { x: rounded(delays.x), y: rounded(delays.y), xy: rounded(delays.xy) };
        if !self.is_consistent || delays.greatest() > WIDEST_SEARCH + LONGEST_STEP {
            return Err(refusal(&format!(
                "none of up to {WIDEST_SEARCH} samples make the spokes agree, so the data may be noise or of another trajectory"
            )));
        }
        if dissent > MOST_DISSENT {
            return Err(refusal(&format!("its slices, echoes or frames disagree on them; some have {delays}")));
        }
        if error > GREATEST_ERROR {
            return Err(refusal(&format!(
                "the best fit, {delays}, is uncertain by {:.2} samples, as the spokes are too few or too noisy, or disagree",
                2.0 * error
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
    let all: Vec<&Group> = groups.iter().collect();
    let half: Vec<&Group> = evenly_spread(all.len().div_ceil(2), all.len()).iter().map(|&place| all[place]).collect();
    if half.is_empty() {
        return None;
    }

    let mut prior = FIRST_PRIOR;
    let mut refined = refine(&all, start(&half)?, prior)?;
    for _ in 0..ROUNDS {
        let likeliest = likeliest_prior(&all, refined.delays, prior);
        if likeliest == prior {
            break;
        }
        prior = likeliest;
        refined = refine(&all, refined.delays, prior)?;
    }
    let is_consistent = prior.noise <= MOST_NOISE && crossings::mean_mismatch(&half, refined.delays) <= MOST_MISMATCH;
    Some(Solution { refined, is_consistent })
}

/// Delays that are close enough to the best for Gauss-Newton's method, unless `groups` leave them open.
fn start(groups: &[&Group]) -> Option<Delays> {
    let crossing = crossings::search(groups);
    // The spokes of a round object agree at their crossings under any delay that is the same in every direction. Their echoes tell that.
    let change = -mean_echo(groups) - (crossing.x + crossing.y) / 2.0;
    let centred = Delays { x: crossing.x + change, y: crossing.y + change, xy: crossing.xy };
    if change.abs() < SAME_START {
        return Some(crossing);
    }

    let crossing = refine(groups, crossing, FIRST_PRIOR)?.delays;
    let centred = refine(groups, centred, FIRST_PRIOR)?.delays;
    Some(if cost(groups, crossing, FIRST_PRIOR) < cost(groups, centred, FIRST_PRIOR) { crossing } else { centred })
}

/// How many steps after their nominal middles the spokes of `groups` have the centre of their power, on average.
fn mean_echo(groups: &[&Group]) -> f64 {
    let mut moment = 0.0;
    let mut total = 0.0;
    for sample in groups.iter().copied().flatten().flat_map(|readout| &readout.samples) {
        let power: f64 = sample.coils.iter().map(|value| value.norm_sqr()).sum();
        moment += sample.steps * power;
        total += power;
    }
    moment / total
}
