//! FISTA (Beck and Teboulle, 2009), with the gradient restart of O'Donoghue and Candès (2015).

use super::monitor::Monitor;
use super::problem::Objective;
use super::{Array, scalar_beside};
use crate::Result;

/// More would amplify the jitter of random shifts.
const MOST_MOMENTUM_WHEN_JITTERY: f32 = 0.9;

/// For one penalty at most, without an operator. `curvature` is at least the normal operator's largest eigenvalue.
pub(super) fn solve(objective: &Objective, curvature: f32, x: &mut Array, monitor: &mut Monitor) -> Result<()> {
    let (step, most) = (curvature.recip(), if monitor.is_jittery { MOST_MOMENTUM_WHEN_JITTERY } else { 1.0 });
    let (mut ahead, mut next) = (x.copy()?, Array::zeros_like(x)?);
    let (mut time, mut momentum) = (scalar_beside(x, 1.0)?, scalar_beside(x, 0.0)?);
    loop {
        objective.normal.apply_into(&ahead, &mut next)?;
        next.update(|product| &ahead - (product - &objective.target) * step)?;
        objective.penalties.iter().try_for_each(|penalty| penalty.shrink(&mut next, step, monitor.done))?;

        momentum.assign(((&ahead - &next).conj() * (&next - &*x)).real().sum(..))?;
        momentum.update(|uphill| uphill.greater(0.0).select(1.0, &time))?;
        time.assign(0.5 + (0.25 + momentum.abs2()).sqrt())?;
        momentum.update(|time_before| ((time_before - 1.0) / &time).minimum(most))?;
        ahead.assign(&next + &momentum * (&next - &*x))?;
        std::mem::swap(x, &mut next);
        if !monitor.goes_on(x)? {
            return Ok(());
        }
    }
}
