//! What the iterative methods share: minimising `½‖M F S x − y‖² + Σ λ R(x)` for batches of pieces.
//!
//! `S` multiplies the image `x` by the coil maps, `F` is the Fourier transform, `M` keeps the samples that were taken, and `y` is
//! the k-space. With a basis `Φ`, `x` is its coefficients, which lie along the axis of time, and the model is `M F S Φ`.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

mod problem;

use rayon::prelude::*;

use super::settings::SolverSettings;
use super::weights::Weighting;
use crate::linop::Linop;
use crate::mri::calibrate::estimator::BatchMaps;
use crate::mri::pieces::Watcher;
use crate::mri::pieces::batch::{Batch, IMAGE_AXES};
use crate::mri::pieces::division::Division;
use crate::mri::{Acquisition, Axis, AxisNames, Context, ImageLayout, Regulariser};
use crate::solve::{Ending, Run, Solver};
use crate::{Complex32, NDArray, Result};

/// The images of any solver, such as its iterate, its target and its snapshot. These counts are from measured peaks.
const SOLVER_IMAGES: f64 = 6.0;
/// What each component of a penalty adds, with ADMM and with the other solvers.
const ADMM_PENALTY_IMAGES: f64 = 5.5;
const PENALTY_IMAGES: f64 = 2.5;

/// The penalties that a method has chosen, with the user's settings.
#[derive(Clone, Copy)]
pub(super) struct Objective<'a> {
    pub settings: &'a SolverSettings,
    pub regularisers: &'a [Regulariser],
    /// Whether each piece's weights follow from its own peak and noise.
    pub weights_from_noise: bool,
}

/// What is solved for one batch.
pub(super) struct Problem<'a> {
    pub objective: Objective<'a>,
    /// The layout of the solution, which has a batch's axes.
    pub image: ImageLayout,
    pub batch: &'a Batch<'a>,
    /// The three factors of the model `M F S`.
    mask: Linop<'a>,
    transform: Linop<'a>,
    maps: Linop<'a>,
    /// `Φ`, if there is a basis.
    to_frames: Option<Linop<'static>>,
    /// The coil maps that `S` multiplies by.
    pub sensitivities: BatchMaps<'a>,
    /// How strongly each piece is regularised.
    weightings: Vec<Weighting>,
}

/// The images of one batch, and how each piece's solver ended.
pub(super) struct Solution {
    pub image: NDArray<Complex32>,
    endings: Vec<Ending>,
}

/// A way to solve problems that are worked on side by side.
type Solve<'a> = &'a dyn Fn(&[Problem], Watcher) -> Result<Vec<Solution>>;

impl Objective<'_> {
    /// The image of `scan` that minimises the objective.
    pub fn minimise(&self, scan: &Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        let mut pieces_at_once = context.pieces_at_once;
        if scan.working_device().adapter().is_some() && !self.suits_a_batch(&scan.solved_for(scan.image_layout()?))? {
            pieces_at_once = 1;
        }
        self.solve_in_batches(scan, context, pieces_at_once, &|problems, watcher| {
            let runs = problems.par_iter().map(|problem| problem.begin(problem.penalties()?, problem.usual_stop()));
            run_side_by_side(runs.collect::<Result<_>>()?, problems, watcher)
        })
    }

    /// Goes through `scan`, at most `pieces_at_once` at a time, and joins the solutions that `solve` finds.
    pub fn solve_in_batches(
        &self,
        scan: &Acquisition,
        context: &mut Context,
        pieces_at_once: usize,
        solve: Solve,
    ) -> Result<NDArray<Complex32>> {
        let estimator = context.estimator;
        let coil_images = scan.check()?;
        let sets = scan.sets_of_maps().unwrap_or(estimator.sets());
        let shape = scan.solved_for(coil_images.clone()).with_len(Axis::Coil, 1).with_len(Axis::Map, sets).shape;
        Division::new(scan, &coil_images, pieces_at_once)?.join(&shape, &mut |batches| {
            let problems: Vec<Problem> =
                batches.par_iter().map(|batch| Problem::new(*self, batch, estimator)).collect::<Result<_>>()?;
            let solutions = solve(&problems, context.watcher)?;

            let mut images = Vec::new();
            let mut reports = Vec::new();
            for (problem, mut solution) in problems.iter().zip(solutions) {
                reports.extend(problem.reports(&solution)?);
                context.findings.add_remarks(&problem.sensitivities.remarks);
                problem.fill_missing_side(&mut solution.image, &mut context.findings.remarks)?;
                images.push(problem.batch.unrolled(solution.image)?);
            }
            // Only now, since a batch that fails is tried again in halves.
            context.findings.reports.extend(reports);
            Ok(images)
        })
    }

    /// How many arrays the size of one piece's `image` the solver holds.
    pub fn working_images(&self, image: &ImageLayout, is_cartesian: bool) -> f64 {
        let mut components = 0.0;
        for regulariser in self.regularisers {
            components += match &self.settings.basis {
                Some(basis) if regulariser.is_temporal() => 2.0 * basis.frames() as f64 / basis.coefficients() as f64,
                _ => regulariser.components(image) as f64,
            };
        }
        let piece = as_one_piece(image);
        for own in &self.settings.own_penalties {
            // A penalty that cannot be made is reported when the solver needs it.
            components += own.make(&piece).map_or(1.0, |penalty| penalty.components(&piece.shape));
        }
        let is_admm = self.settings.solver.map_or(!is_cartesian, |solver| solver == Solver::Admm);
        let images_per_component = if is_admm { ADMM_PENALTY_IMAGES } else { PENALTY_IMAGES };
        SOLVER_IMAGES + components * images_per_component
    }

    /// Whether one solver can take several pieces of an `image` together.
    fn suits_a_batch(&self, image: &ImageLayout) -> Result<bool> {
        if self.settings.solver == Some(Solver::Nesta) {
            return Ok(false);
        }
        for own in &self.settings.own_penalties {
            if !own.make(&as_one_piece(image))?.suits_a_batch() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the problem is linear, with no terms but `l2`.
    fn is_quadratic(&self) -> bool {
        self.settings.own_penalties.is_empty() && self.regularisers.iter().all(|regulariser| regulariser.is_quadratic())
    }
}

/// The layout of one piece of an `image`, with a batch's axes.
fn as_one_piece(image: &ImageLayout) -> ImageLayout {
    let shape = IMAGE_AXES.map(|axis| if axis == Axis::Slice { 1 } else { image.len_of(axis) });
    with_batch_axes(&shape)
}

/// The layout of an image of `shape` that has a batch's axes, which are `time,slice,map,coil,x,y,z`.
fn with_batch_axes(shape: &[usize]) -> ImageLayout {
    ImageLayout { axes: AxisNames::new(&IMAGE_AXES).expect("no axis comes twice"), shape: shape.to_vec() }
}

/// Takes the run of each of `problems` to its end. Their iterations go side by side, and `watcher` hears of them on this thread.
pub(super) fn run_side_by_side(mut runs: Vec<Run>, problems: &[Problem], watcher: Watcher) -> Result<Vec<Solution>> {
    while !runs.iter().all(Run::is_finished) {
        runs.par_iter_mut().filter(|run| !run.is_finished()).try_for_each(Run::advance)?;
        for (run, problem) in runs.iter_mut().zip(problems) {
            if !run.is_finished() {
                run.report(&mut |piece, progress| watcher(problem.batch.numbers[piece], progress))?;
            }
        }
    }
    runs.into_iter().map(|run| Ok(Solution { endings: run.endings(), image: run.into_solution()? })).collect()
}
