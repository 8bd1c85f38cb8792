//! Accelerated gradients for penalties whose joint proximal map has no closed form. It is approximated by steps on their duals.
//!
//! FISTA's momentum would amplify that approximation's error. So the long steps are taken by a scout, which the solution is an
//! average of (Auslender and Teboulle, 2006; Kovalev, Salim and Richtárik, 2020).

use super::monitor::Monitor;
use super::problem::Objective;
use super::{Array, Penalty};
use crate::Result;
use crate::linop::Linop;

/// The scout's least share of the average, which bounds its step. Random shifts want shorter ones.
const LEAST_SHARE: f32 = 0.05;
const LEAST_SHARE_WHEN_JITTERY: f32 = 0.15;
/// Over the squared norm of the operators. These two do the work of three equal steps, and together stay under the 4/3 that is
/// stable.
const DUAL_STEPS: [f32; 2] = [1.1, 3.0];

struct Dual<'a> {
    penalty: &'a Penalty<'a>,
    operator: Linop<'a>,
    adjoint: Linop<'a>,
    value: Array,
    spare: Array,
}

/// `curvature` is at least the normal operator's largest eigenvalue.
pub(super) fn solve(objective: &Objective, curvature: f32, x: &mut Array, monitor: &mut Monitor) -> Result<()> {
    let (mut direct, mut duals, mut squared_norm) = (None, Vec::new(), f32::MIN_POSITIVE);
    for penalty in &objective.penalties {
        if penalty.operator.is_none() && direct.is_none() {
            direct = Some(penalty);
            continue;
        }
        let operator = penalty.operator_on(x.shape());
        squared_norm += operator.squared_norm(|| operator.normal(), &objective.device)?;
        let spare = operator.apply(x)?;
        duals.push(Dual { penalty, adjoint: operator.adjoint(), operator, value: Array::zeros_like(&spare)?, spare });
    }
    // The last is the sum of each adjoint of its dual.
    let (mut scout, mut descended, mut pull) = (x.copy()?, Array::zeros_like(x)?, Array::zeros_like(x)?);
    let mut probe = x.copy()?;
    loop {
        let share = (2.0 / (monitor.done + 2) as f32).max(if monitor.is_jittery {
            LEAST_SHARE_WHEN_JITTERY
        } else {
            LEAST_SHARE
        });
        let step = (share * curvature).recip();
        probe.assign(&*x * (1.0 - share) + &scout * share)?;
        objective.normal.apply_into(&probe, &mut descended)?;
        descended.update(|product| &scout - (product - &objective.target) * step)?;
        for dual_step in DUAL_STEPS.map(Some).into_iter().chain([None]) {
            scout.assign(&descended - &pull * step)?;
            direct.map(|penalty| penalty.shrink(&mut scout, step, monitor.done)).transpose()?;
            let Some(dual_step) = dual_step.map(|own| own / (step * squared_norm)) else { break };
            for (place, Dual { penalty, operator, adjoint, value, spare }) in duals.iter_mut().enumerate() {
                operator.apply_into(&scout, spare)?;
                penalty.ascend(value, spare, dual_step, monitor.done)?;
                adjoint.apply_into(value, if place == 0 { &mut pull } else { &mut probe })?;
                if place > 0 {
                    pull.update(|pull| pull + &probe)?;
                }
            }
        }
        x.update(|x| x * (1.0 - share) + &scout * share)?;
        if !monitor.goes_on(x)? {
            return Ok(());
        }
    }
}
