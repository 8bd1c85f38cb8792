//! NESTA (Becker, Bobin and Candès, 2011) for the penalised problem. Each penalty is smoothed to its Moreau envelope, which for
//! `l1` is Huber's function.

use super::Array;
use super::monitor::{Monitor, Verdict};
use super::problem::Objective;
use crate::{Complex32, Result};

const STAGES: usize = 4;
/// The last stage's smoothing, as a share of the largest coefficient, when there is no tolerance to go by.
const USUAL_SMOOTHING: f32 = 1e-3;

/// `curvature` is at least the normal operator's largest eigenvalue.
pub(super) fn solve(objective: &Objective, curvature: f32, x: &mut Array, monitor: &mut Monitor) -> Result<()> {
    let mut terms = Vec::new();
    for penalty in &objective.penalties {
        let operator = penalty.operator_on(x.shape());
        let (transformed, own_curvature) =
            (operator.apply(&objective.target)?, operator.squared_norm(|| operator.normal(), &objective.device)?);
        // With this smoothing, the penalty is quadratic for every coefficient of a first guess.
        let coarsest = Some(transformed.norm_max().item()? / curvature / penalty.weight)
            .filter(|&smoothing| smoothing > 0.0)
            .unwrap_or(1.0);
        terms.push((
            penalty,
            operator.adjoint(),
            operator,
            coarsest,
            own_curvature,
            [Array::zeros_like(&transformed)?, transformed],
        ));
    }
    let finest = monitor.tolerance.map_or(USUAL_SMOOTHING, |tolerance| (tolerance / 2.0).clamp(1e-5, 1e-2));
    let (mut ahead, mut anchor, mut gradient, mut spare) =
        (x.copy()?, x.copy()?, Array::zeros_like(x)?, Array::zeros_like(x)?);
    for stage in 1..=STAGES {
        let share = finest.powf(stage as f32 / STAGES as f32);
        let total = curvature + terms.iter().map(|&(.., coarsest, own, _)| own / (coarsest * share)).sum::<f32>();
        // Later stages take shorter steps, and so get more of the iterations.
        let end = monitor.limit * stage * stage / (STAGES * STAGES);
        ahead.assign(&*x)?;
        anchor.assign(&*x)?;
        for count in 0..end.saturating_sub(monitor.done) {
            objective.normal.apply_into(&ahead, &mut gradient)?;
            gradient.update(|product| product - &objective.target)?;
            for (penalty, adjoint, operator, coarsest, _, [clipped, transformed]) in &mut terms {
                operator.apply_into(&ahead, transformed)?;
                clipped.assign(Complex32::ZERO)?;
                penalty.ascend(clipped, transformed, (*coarsest * share).recip(), monitor.done)?;
                adjoint.apply_into(clipped, &mut spare)?;
                gradient.update(|gradient| gradient + &spare)?;
            }
            x.assign(&ahead - &gradient * total.recip())?;
            anchor.update(|anchor| anchor - &gradient * ((count + 1) as f32 / 2.0 / total))?;
            let pull = 2.0 / (count + 3) as f32;
            ahead.assign(&anchor * pull + &*x * (1.0 - pull))?;
            // A stage starts without momentum, so its first iterations say little.
            match monitor.judge(x, curvature / total)? {
                Verdict::Stop => return Ok(()),
                Verdict::Converged if count >= 10 => break,
                _ => {}
            }
        }
    }
    Ok(())
}
