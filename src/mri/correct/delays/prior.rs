//! What a fit assumes of the images, which is itself chosen from the data: how large the object is, and how noisy.

use rayon::prelude::*;

use super::Delays;
use super::fit::Fit;
use super::groups::Group;

/// What is assumed until the delays are roughly known. It suits any object.
pub(super) const FIRST_PRIOR: Prior = Prior { width: 1.0, noise: 1e-2 };
/// The prior is sought within these bounds, by these factors.
const LEAST_PRIOR: Prior = Prior { width: 0.1, noise: 1e-7 };
const GREATEST_PRIOR: Prior = Prior { width: 1.6, noise: 2.0 };
const WIDTH_FACTOR: f64 = 1.25;
const NOISE_FACTOR: f64 = 10.0;

/// What is assumed of the images.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Prior {
    /// The side of the square that the object is in, as a share of the readout's field of view.
    pub width: f64,
    /// The power of the noise, and of all else that no image explains, over that of the signal.
    pub noise: f64,
}

/// The negative logarithm of the likelihood of all the `groups`, but for a constant.
pub(super) fn cost(groups: &[&Group], delays: Delays, prior: Prior) -> f64 {
    // Summed in order, so that the threads cannot change the result.
    let costs: Vec<f64> = groups.par_iter().map(|group| Fit::new(group, delays, prior).cost()).collect();
    costs.iter().sum()
}

/// The prior near `prior` under which `groups` are likeliest. The width and then the noise go down or up as long as that helps.
///
/// The width comes first, since one that is too great explains the noise as signal.
pub(super) fn likeliest_prior(groups: &[&Group], delays: Delays, mut prior: Prior) -> Prior {
    let mut least_cost = cost(groups, delays, prior);

    for factors in [Prior { width: WIDTH_FACTOR, noise: 1.0 }, Prior { width: 1.0, noise: NOISE_FACTOR }] {
        let before = prior;
        for power in [-1, 1] {
            while let Some(next) = scaled(prior, factors, power) {
                let next_cost = cost(groups, delays, next);
                if next_cost >= least_cost {
                    break;
                }
                least_cost = next_cost;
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
