//! SENSE and compressed sensing of one piece, with or without motion compensation.

use std::ops::ControlFlow;

use super::piece::{Piece, SETS, SPACE, TIME};
use super::{Method, Reconstruction, Registration, Regulariser};
use crate::linop::Linop;
use crate::ops::{Axes, Border, Sampler, Wavelet};
use crate::solve::{LeastSquares, Penalty, Progress, Solver};
use crate::{ArrayRef, Complex32, NDArray, Result, View};

/// The tolerance and the most iterations. Without a regulariser, conjugate gradients go on to fit the noise.
const UNTIL_FOR_SENSE: (f32, usize) = (2e-3, 50);
const UNTIL: (f32, usize) = (5e-3, 200);
/// Random shifts alone move the image by about half of this.
const UNTIL_WHEN_SPINNING: (f32, usize) = (1.5e-2, 200);
const UNTIL_WITH_MOTION: (f32, usize) = (1e-2, 80);
/// Interpolation blurs, so differences along the motion miss fine detail. This share of the weight stays on the plain ones.
const UNALIGNED_SHARE: f32 = 0.2;
const VANISHING_MOMENTS: usize = 2;

impl Reconstruction {
    pub(super) fn solve<'a>(
        &self,
        method: Method,
        piece: &Piece<'a>,
        scale: f32,
        watcher: &mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<NDArray<Complex32>> {
        let maps = piece.maps.clone().map_or_else(|| self.espirit.of_piece(piece).map(View::from), Ok)?;
        let (shape, nufft) = (piece.image_shape(maps.shape()[SETS], 1), piece.nufft()?);
        let regularisers = match (&self.regularisers[..], method) {
            ([], Method::Sense) => Vec::new(),
            ([], _) => vec![if shape[TIME] > 1 { Regulariser::USUAL_TEMPORAL } else { Regulariser::USUAL_WAVELET }],
            (given, _) => given.to_vec(),
        };
        let is_smooth = regularisers.iter().all(|regulariser| matches!(regulariser, Regulariser::L2(_)));
        let solver = self.solver.or((nufft.is_some() && !is_smooth).then_some(Solver::Admm));
        let space: Vec<usize> = SPACE.into_iter().filter(|&axis| shape[axis] > 1).collect();
        let penalty = |regulariser: &Regulariser| match *regulariser {
            Regulariser::L2(weight) => Ok(Penalty::l2(weight)),
            Regulariser::Wavelet(weight) if self.spins => {
                Ok(Penalty::spinning_wavelet(weight, Wavelet::daubechies(VANISHING_MOMENTS, &space), 0))
            }
            Regulariser::Wavelet(weight) => {
                Ok(Penalty::wavelet(weight, Wavelet::daubechies(VANISHING_MOMENTS, &space)))
            }
            Regulariser::TotalVariation(weight) => Penalty::total_variation(weight, &shape, &space),
            Regulariser::TemporalVariation(weight) => Penalty::total_variation(weight, &shape, &[TIME]),
        };
        let model = (piece.sampling(nufft.as_ref())? * Linop::coil_map_sets(&shape, maps, SETS)?)?;
        let (tolerance, limit) = match regularisers[..] {
            _ if is_smooth => UNTIL_FOR_SENSE,
            _ if method == Method::MotionCompensated => UNTIL_WITH_MOTION,
            [Regulariser::Wavelet(_)] if self.spins && nufft.is_none() => UNTIL_WHEN_SPINNING,
            _ => UNTIL,
        };
        let pose = |model: &Linop<'a>, alignment: Option<&Linop<'static>>| {
            let mut problem = LeastSquares::new(model, &piece.kspace)?.scale(scale).until(tolerance, limit);
            problem = solver.into_iter().fold(problem, LeastSquares::solver);
            problem = self.iterations.into_iter().fold(problem, LeastSquares::iterations);
            regularisers.iter().try_fold(problem, |problem, regulariser| match (regulariser, alignment) {
                (Regulariser::TemporalVariation(weight), Some(alignment)) => {
                    let part = |share: f32| penalty(&Regulariser::TemporalVariation(weight * share));
                    Ok(problem.penalty(part(1.0 - UNALIGNED_SHARE)?.of(alignment)?).penalty(part(UNALIGNED_SHARE)?))
                }
                _ => Result::Ok(problem.penalty(penalty(regulariser)?)),
            })
        };
        let problem = pose(&model, None)?;
        // Its temporary arrays are the size of the data.
        let Some(model) = Some(model).filter(|_| method == Method::MotionCompensated && !space.is_empty()) else {
            return problem.solve_with(watcher);
        };
        // Each round starts afresh. What the data hardly constrain would otherwise go on drifting from one to the next.
        (0..self.rounds).try_fold(problem.solve_with(&mut *watcher)?, |series, _| {
            pose(&model, Some(&alignment(&series)?))?.solve_with(&mut *watcher)
        })
    }
}

/// The operator that moves each frame of `series` to their common shape.
fn alignment(series: &ArrayRef<Complex32>) -> Result<Linop<'static>> {
    let mut space: Vec<usize> = SPACE.into_iter().filter(|&axis| series.shape()[axis] > 1).collect();
    space.sort_by_key(|&axis| std::cmp::Reverse(series.strides()[axis]));
    let others = (0..series.rank()).filter(|axis| *axis != TIME && !space.contains(axis));
    let sequence: Vec<usize> = [TIME].into_iter().chain(space.iter().copied()).chain(others).collect();
    let frames = series.rss(Axes::keep(&[SETS])).eval()?.permute(&sequence)?;
    let shape = frames.shape().to_vec();
    let fields = Registration::default()
        .fields(&frames.reshape(&shape[..=space.len()])?)?
        .reshape(crate::shape![shape, space.len()])?;
    let back: Vec<usize> =
        (0..=sequence.len()).map(|axis| sequence.iter().position(|&own| own == axis).unwrap_or(axis)).collect();
    Linop::warp(series.shape(), Sampler::linear().border(Border::Wrap), &space, fields.permute(&back)?)
}
