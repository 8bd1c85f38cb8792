//! The alternating direction method of multipliers (Boyd and others, 2011), over-relaxed.

use super::Array;
use super::cg::ConjugateGradients;
use super::monitor::Monitor;
use super::problem::Objective;
use crate::ops::Random;
use crate::{Complex32, Result};

const INNER_STEPS: usize = 4;
const RELAXATION: f32 = 1.6;
/// The weight of the constraints, as a share of the normal operator's mean eigenvalue. Its largest can be far from typical.
const COUPLING: f32 = 0.4;

pub(super) fn solve(objective: &Objective, x: &mut Array, monitor: &mut Monitor) -> Result<()> {
    let (mut target, mut spare) = (Array::zeros_like(x)?, Array::zeros_like(x)?);
    target.assign(&Random::new(0).on(&objective.device).normal::<Complex32>(x.shape())?)?;
    objective.normal.apply_into(&target, &mut spare)?;
    let coupling = Some(COUPLING * target.dot(&spare).item()?.re / x.len() as f32)
        .filter(|&coupling| coupling > 0.0)
        .unwrap_or(1.0);

    let (mut system, mut terms) = (objective.normal.clone(), Vec::new());
    for penalty in &objective.penalties {
        let operator = penalty.operator_on(x.shape());
        system = (system + coupling * operator.normal()?)?;
        let split = operator.apply(x)?;
        let [multiplier, own_spare] = [Array::zeros_like(&split)?, Array::zeros_like(&split)?];
        terms.push((penalty, operator.adjoint(), operator, [split, multiplier, own_spare]));
    }
    let mut inner = ConjugateGradients::new(x)?;
    loop {
        target.assign(&objective.target)?;
        for (_, adjoint, _, [split, multiplier, difference]) in &mut terms {
            difference.assign(&*split - &*multiplier)?;
            adjoint.apply_into(difference, &mut spare)?;
            target.update(|target| target + &spare * coupling)?;
        }
        inner.restart(&system, &target, x)?;
        (0..INNER_STEPS).try_for_each(|_| inner.step(&system, x))?;
        for (penalty, _, operator, [split, multiplier, transformed]) in &mut terms {
            operator.apply_into(x, transformed)?;
            multiplier.update(|multiplier| multiplier + &*transformed * RELAXATION + &*split * (1.0 - RELAXATION))?;
            split.assign(&*multiplier)?;
            penalty.shrink(split, coupling.recip(), monitor.done)?;
            multiplier.update(|multiplier| multiplier - &*split)?;
        }
        if !monitor.goes_on(x)? {
            return Ok(());
        }
    }
}
