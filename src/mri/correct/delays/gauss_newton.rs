//! Improving delays by Gauss-Newton's method, and telling how well they are then known.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use rayon::prelude::*;

use super::Delays;
use super::fit::{Equations, Fit};
use super::groups::Group;
use super::prior::Prior;

const MOST_STEPS: usize = 8;
/// Gauss-Newton's steps are cut to this many samples, and end when they are below the second number.
pub(super) const LONGEST_STEP: f64 = 0.5;
const SHORTEST_STEP: f64 = 2e-3;
/// A group dissents if delays of its own would be this many samples away, and would explain the second number's share of its misfit.
const DISSENTING_CHANGE: f64 = 0.1;
const DISSENTING_SHARE: f64 = 0.25;

/// Delays that fit some groups, and how well they are known.
#[derive(Clone, Copy)]
pub(super) struct Refined {
    pub delays: Delays,
    /// The greatest standard error of the three numbers, in samples.
    pub error: f64,
    /// The share of the groups that plainly have other delays.
    pub dissent: f64,
}

/// One step of Gauss-Newton's method, and what it shows of the delays that it leads to.
pub(super) struct Step {
    pub change: Delays,
    /// The greatest standard error of the three numbers, in samples.
    error: f64,
    /// The share of the groups that plainly have other delays.
    dissent: f64,
}

/// Improves `delays` until they fit `groups` best, unless those leave them open.
pub(super) fn refine(groups: &[&Group], mut delays: Delays, prior: Prior) -> Option<Refined> {
    let mut dissent = 0.0;
    let mut error = f64::INFINITY;
    for _ in 0..MOST_STEPS {
        let step = step(groups, delays, prior)?;
        let length = step.change.greatest();
        let share = (LONGEST_STEP / length).min(1.0);
        delays.x += share * step.change.x;
        delays.y += share * step.change.y;
        delays.xy += share * step.change.xy;

        // Delays that are still on the move are no better known than that.
        error = step.error.max(length);
        dissent = step.dissent;
        if length < SHORTEST_STEP {
            break;
        }
    }
    Some(Refined { delays, error, dissent })
}

/// The step from `delays` that suits all of `groups`, unless they leave it open.
pub(super) fn step(groups: &[&Group], delays: Delays, prior: Prior) -> Option<Step> {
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
    let dissent = of_groups.iter().filter(|equations| dissents(equations)).count() as f64 / groups.len() as f64;
    let change = Delays { x: change[(0, 0)], y: change[(1, 0)], xy: change[(2, 0)] };
    (change.x + change.y + change.xy).is_finite().then_some(Step { change, error: variance.sqrt(), dissent })
}

/// Whether the group with these `equations` would fit far better under other delays. It then counts for so little that the scatter
/// does not show it.
fn dissents(equations: &Equations) -> bool {
    let Ok(factors) = equations.information.llt(Side::Lower) else { return false };
    let own_change = factors.solve(&equations.pull);
    let explained: f64 = (0..3).map(|place| own_change[(place, 0)] * equations.pull[(place, 0)]).sum();
    let is_far = (0..3).any(|place| own_change[(place, 0)].abs() > DISSENTING_CHANGE);
    is_far && explained > DISSENTING_SHARE * equations.numbers
}
