//! SENSE and compressed sensing of batches of pieces, with or without motion compensation.

use std::ops::ControlFlow;

use rayon::prelude::*;

use crate::linop::{Linop, Pieces};
use crate::mri::pieces::batch::{Batch, PIECES, SETS, SPACE, TIME};
use crate::mri::solve::weights::Weighting;
use crate::mri::{Method, PieceReport, Reconstruction, Registration, Regulariser, SolverReport};
use crate::ops::{Axes, Border, Sampler, Wavelet};
use crate::solve::{Ending, LeastSquares, Penalty, Progress, Run, Solver, Stop};
use crate::{ArrayRef, Complex32, NDArray, Result};

/// Without a regulariser, conjugate gradients go on to fit the noise.
const SENSE_STOP: Stop = Stop { tolerance: Some(2e-3), max_iterations: 50 };
const USUAL_STOP: Stop = Stop { tolerance: Some(5e-3), max_iterations: 200 };
/// Random shifts alone move the image by about half of this.
const CYCLE_SPINNING_STOP: Stop = Stop { tolerance: Some(1.5e-2), max_iterations: 200 };
const MOTION_STOP: Stop = Stop { tolerance: Some(1e-2), max_iterations: 80 };
/// Interpolation blurs, so differences along the motion miss fine detail. This share of the weight stays on the plain ones.
const UNALIGNED_SHARE: f32 = 0.2;
const VANISHING_MOMENTS: usize = 2;

/// It is told a piece's number in the scan, and its progress.
type Watcher<'a> = &'a mut dyn FnMut(usize, &Progress) -> ControlFlow<()>;

/// The images of one batch, and how each piece's solver ended.
struct Solution {
    image: NDArray<Complex32>,
    endings: Vec<Ending>,
}

impl Reconstruction {
    /// The image of each of `batches`, whose pieces are added to `reports`. Their iterations run side by side, and `watcher` hears
    /// of them on this thread.
    pub(crate) fn solve(
        &self,
        method: Method,
        batches: &[Batch],
        watcher: Watcher,
        reports: &mut Vec<PieceReport>,
    ) -> Result<Vec<NDArray<Complex32>>> {
        let problems: Vec<Problem> =
            batches.par_iter().map(|batch| Problem::new(self, method, batch)).collect::<Result<_>>()?;
        let runs = problems.par_iter().map(|problem| problem.begin(None)).collect::<Result<_>>()?;
        let mut solutions = finish(runs, batches, watcher)?;

        if method == Method::MotionCompensated && !problems[0].space().is_empty() {
            // Each round starts afresh. What the data hardly constrain would otherwise go on drifting from one to the next.
            for _ in 0..self.rounds {
                let aligned =
                    |(problem, series): (_, Solution)| Problem::begin(problem, Some(&alignment(&series.image)?));
                let runs = problems.par_iter().zip(solutions).map(aligned).collect::<Result<_>>()?;
                solutions = finish(runs, batches, watcher)?;
            }
        }

        let mut images = Vec::new();
        let mut new_reports = Vec::new();
        for (problem, solution) in problems.iter().zip(solutions) {
            new_reports.extend(problem.reports(&solution)?);
            images.push(problem.batch.unrolled(solution.image)?);
        }
        // Only now, since a batch that fails is tried again in halves.
        reports.extend(new_reports);
        Ok(images)
    }
}

/// Takes the run of each of `batches` to its end.
fn finish(mut runs: Vec<Run>, batches: &[Batch], watcher: Watcher) -> Result<Vec<Solution>> {
    while !runs.iter().all(Run::is_finished) {
        runs.par_iter_mut().filter(|run| !run.is_finished()).try_for_each(Run::advance)?;
        for (run, batch) in runs.iter_mut().zip(batches).filter(|(run, _)| !run.is_finished()) {
            run.report(&mut |piece, progress| Ok(watcher(batch.numbers[piece], progress)))?;
        }
    }
    runs.into_iter().map(|run| Ok(Solution { endings: run.endings(), image: run.into_solution()? })).collect()
}

/// What is solved for one batch.
struct Problem<'a> {
    settings: &'a Reconstruction,
    method: Method,
    batch: &'a Batch<'a>,
    /// The three factors of the model `M F S`.
    mask: Linop<'a>,
    transform: Linop<'a>,
    maps: Linop<'a>,
    /// For each piece.
    weightings: Vec<Weighting>,
    needs_another_set: Vec<bool>,
}

impl<'a> Problem<'a> {
    fn new(settings: &'a Reconstruction, method: Method, batch: &'a Batch<'a>) -> Result<Self> {
        let maps = settings.espirit.unless_given(batch)?;
        let shape = batch.image_shape(maps.values.shape()[SETS], 1);
        let follows_noise = method != Method::Sense && (settings.regularisers.is_empty() || settings.follows_noise);
        Ok(Self {
            settings,
            method,
            batch,
            mask: Linop::mask(batch.kspace.shape(), batch.sampled()?)?,
            transform: batch.transform(batch.nufft()?.as_ref())?,
            maps: Linop::coil_map_sets(&shape, maps.values, SETS)?,
            weightings: Weighting::of(settings, batch, follows_noise)?,
            needs_another_set: maps.needs_another_set,
        })
    }

    fn image_shape(&self) -> &[usize] {
        self.maps.input_shape()
    }

    /// The axes of space that are longer than 1.
    fn space(&self) -> Vec<usize> {
        SPACE.into_iter().filter(|&axis| self.image_shape()[axis] > 1).collect()
    }

    fn regularisers(&self) -> &[Regulariser] {
        match (&self.settings.regularisers[..], self.method) {
            ([], Method::Sense) => &[],
            ([], _) if self.image_shape()[TIME] > 1 => &Regulariser::USUAL_FOR_SERIES,
            ([], _) => &[Regulariser::USUAL_WAVELET],
            (given, _) => given,
        }
    }

    fn is_smooth(&self) -> bool {
        self.regularisers().iter().all(|regulariser| matches!(regulariser, Regulariser::L2(_)))
    }

    fn stop(&self) -> Stop {
        if let Some(max_iterations) = self.settings.iterations {
            return Stop { tolerance: None, max_iterations };
        }
        match self.regularisers() {
            _ if self.is_smooth() => SENSE_STOP,
            _ if self.method == Method::MotionCompensated => MOTION_STOP,
            [Regulariser::Wavelet(_)] if self.settings.spins && self.batch.points.is_none() => CYCLE_SPINNING_STOP,
            _ => USUAL_STOP,
        }
    }

    fn penalty(&self, regulariser: Regulariser) -> Result<Penalty<'a>> {
        let wavelet = Wavelet::daubechies(VANISHING_MOMENTS, &self.space());
        match regulariser {
            Regulariser::L2(weight) => Ok(Penalty::l2(weight)),
            Regulariser::Wavelet(weight) if self.settings.spins => Ok(Penalty::spinning_wavelet(weight, wavelet, 0)),
            Regulariser::Wavelet(weight) => Ok(Penalty::wavelet(weight, wavelet)),
            Regulariser::TotalVariation(weight) => Penalty::total_variation(weight, self.image_shape(), &self.space()),
            Regulariser::TemporalVariation(weight) => Penalty::total_variation(weight, self.image_shape(), &[TIME]),
        }
    }

    /// `Sᴴ Fᴴ M y`. The operator is made here, so that its temporary arrays, which are the size of the data, go with it.
    fn back_projection(&self) -> Result<NDArray<Complex32>> {
        let mut model = (&self.transform * &self.maps)?;
        // A mask that comes from the data leaves them as they are.
        if self.batch.mask.is_some() {
            model = (&self.mask * model)?;
        }
        model.adjoint().apply(&self.batch.kspace)
    }

    /// Its solver, with differences in time taken after `alignment` if there is one.
    fn begin(&self, alignment: Option<&Linop<'static>>) -> Result<Run<'a>> {
        let model = (&self.mask * &self.transform * &self.maps)?;
        let mut problem = LeastSquares::of_pieces(&model, self.back_projection()?, self.batch.pieces())?
            .scales(self.weightings.iter().map(Weighting::solver_scale).collect())
            .stop(self.stop());
        if let Some(solver) = self.settings.solver {
            problem = problem.solver(solver);
        } else if self.batch.points.is_some() && !self.is_smooth() {
            problem = problem.solver(Solver::Admm);
        }

        for &regulariser in self.regularisers() {
            if let (Regulariser::TemporalVariation(weight), Some(alignment)) = (regulariser, alignment) {
                let aligned = self.penalty(Regulariser::TemporalVariation(weight * (1.0 - UNALIGNED_SHARE)))?;
                let plain = self.penalty(Regulariser::TemporalVariation(weight * UNALIGNED_SHARE))?;
                problem = problem.penalty(aligned.of(alignment)?).penalty(plain);
            } else {
                problem = problem.penalty(self.penalty(regulariser)?);
            }
        }
        problem.begin()
    }

    /// `‖M F S x − y‖ / ‖y‖` for each piece of `image`, or 0 for one without data.
    fn residuals(&self, image: &ArrayRef<Complex32>) -> Result<Vec<f32>> {
        let kspace = &self.batch.kspace;
        let sampled = self.batch.sampled()?;
        let pieces = Pieces::along(PIECES, kspace.shape());
        let predicted = (&self.transform * &self.maps)?.apply(image)?;
        let mut norms = Vec::new();
        // One expression serves for both, so that a GPU compiles it once.
        for model_share in [1.0, 0.0] {
            let difference = (&predicted * model_share - kspace).masked(sampled);
            norms.push(difference.rss(pieces.within()).eval()?.to_vec()?);
        }
        Ok(norms[0].iter().zip(&norms[1]).map(|(misfit, data)| if *data > 0.0 { misfit / data } else { 0.0 }).collect())
    }

    fn reports(&self, solution: &Solution) -> Result<Vec<PieceReport>> {
        let mut residuals = None;
        if self.settings.measures_residuals {
            residuals = Some(self.residuals(&solution.image)?);
        }
        let mut reports = Vec::new();
        for (piece, (ending, weighting)) in solution.endings.iter().zip(&self.weightings).enumerate() {
            let solver = SolverReport {
                iterations: ending.iterations,
                stopped_at_limit: ending.is_at_limit,
                change: ending.change,
                residual: residuals.as_ref().map(|residuals| residuals[piece]),
                regularisers: self.regularisers().iter().map(|usual| usual.strengthened(weighting.factor)).collect(),
                scale: weighting.scale,
                noise: weighting.noise,
            };
            reports.push(PieceReport {
                piece: self.batch.numbers[piece],
                needs_another_set: self.needs_another_set[piece],
                solver: Some(solver),
            });
        }
        Ok(reports)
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
