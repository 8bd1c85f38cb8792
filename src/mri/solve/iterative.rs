//! What the iterative methods share: minimising `½‖M F S x − y‖² + Σ λ R(x)` for batches of pieces.
//!
//! `S` multiplies the image `x` by the coil maps, `F` is the Fourier transform, `M` keeps the samples that were taken, and `y` is
//! the k-space. With a basis `Φ`, `x` is its coefficients, which lie along the axis of time, and the model is `M F S Φ`.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use rayon::prelude::*;

use super::partial_fourier::SolversSide;
use super::settings::SolverSettings;
use super::weights::{WeightRule, Weighting};
use crate::linop::{Linop, Pieces};
use crate::mri::calibrate::estimator::{BatchMaps, MapEstimator};
use crate::mri::pieces::Watcher;
use crate::mri::pieces::batch::{Batch, IMAGE_AXES, PIECES, SETS, TIME};
use crate::mri::pieces::division::Division;
use crate::mri::{Acquisition, Axis, AxisNames, Context, ImageLayout, PieceReport, Regulariser, SolverReport};
use crate::solve::{Ending, LeastSquares, Penalty, Run, Solver, Stop};
use crate::{ArrayRef, Complex32, NDArray, Result};

/// Without a sparse penalty, conjugate gradients would go on to fit the noise.
const SENSE_STOP: Stop = Stop { tolerance: Some(2e-3), max_iterations: 50 };
const USUAL_STOP: Stop = Stop { tolerance: Some(5e-3), max_iterations: 200 };
/// Random shifts alone move the image by about half of this tolerance.
const CYCLE_SPINNING_STOP: Stop = Stop { tolerance: Some(1.5e-2), max_iterations: 200 };
/// Shifting blocks move the image by about this much.
const LOW_RANK_STOP: Stop = Stop { tolerance: Some(1.2e-2), max_iterations: 200 };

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

impl<'a> Problem<'a> {
    /// Calibrates for `batch`: its maps, unless it has them, and the weights of each piece.
    fn new(objective: Objective<'a>, batch: &'a Batch<'a>, estimator: MapEstimator) -> Result<Self> {
        let maps = estimator.unless_given(batch)?;
        let shape = batch.image_shape(maps.values.shape()[SETS], 1);
        let mut image = with_batch_axes(&shape);
        let mut to_frames = None;
        if let Some(basis) = batch.basis {
            image.shape[TIME] = basis.coefficients();
            to_frames = Some(Linop::matrix(&image.shape, TIME, basis.orthonormal())?);
        }
        Ok(Self {
            objective,
            image,
            to_frames,
            batch,
            mask: Linop::mask(batch.kspace.shape(), batch.sampled()?)?,
            transform: batch.transform()?,
            maps: Linop::coil_map_sets(&shape, maps.values.clone(), SETS)?,
            sensitivities: maps,
            weightings: Weighting::of(batch, WeightRule::of(objective.regularisers, objective.weights_from_noise))?,
        })
    }

    /// A penalty for each regulariser, and then the user's own.
    pub fn penalties(&self) -> Result<Vec<Penalty<'static>>> {
        let mut penalties = Vec::new();
        for regulariser in self.objective.regularisers {
            let cycle_spinning = self.objective.settings.cycle_spinning;
            penalties.push(match &self.to_frames {
                // Differences between coefficients would mean nothing.
                Some(to_frames) if regulariser.is_temporal() => {
                    regulariser.penalty(&with_batch_axes(to_frames.output_shape()), cycle_spinning)?.of(to_frames)?
                }
                _ => regulariser.penalty(&self.image, cycle_spinning)?,
            });
        }
        penalties.extend(self.own_penalties()?);
        Ok(penalties)
    }

    /// The user's own penalties, each made anew for each piece.
    pub fn own_penalties(&self) -> Result<Vec<Penalty<'static>>> {
        let piece = as_one_piece(&self.image);
        let mut penalties = Vec::new();
        for own in &self.objective.settings.own_penalties {
            let of_pieces = (0..self.batch.len()).map(|_| own.make(&piece)).collect::<Result<_>>()?;
            penalties.push(Penalty::of_each_piece(of_pieces, PIECES));
        }
        Ok(penalties)
    }

    /// When to stop, as suits the penalties.
    fn usual_stop(&self) -> Stop {
        let settings = self.objective.settings;
        let has_only_wavelet =
            matches!(self.objective.regularisers, [Regulariser::Wavelet(_)]) && settings.own_penalties.is_empty();
        let has_only_blocks = matches!(self.objective.regularisers, [Regulariser::LocallyLowRank { .. }])
            && settings.own_penalties.is_empty();
        if self.objective.is_quadratic() {
            SENSE_STOP
        } else if has_only_wavelet && settings.cycle_spinning && self.batch.points.is_none() {
            CYCLE_SPINNING_STOP
        } else if has_only_blocks && settings.cycle_spinning {
            LOW_RANK_STOP
        } else {
            USUAL_STOP
        }
    }

    /// Starts a solver with `penalties`. It will run until `stop`, unless the user has given a number of iterations.
    pub fn begin(&self, penalties: Vec<Penalty<'a>>, mut stop: Stop) -> Result<Run<'a>> {
        let settings = self.objective.settings;
        stop = settings.stop.unwrap_or(stop);
        if let Some(max_iterations) = settings.iterations {
            stop = Stop { tolerance: None, max_iterations };
        }
        let mut model = (&self.mask * &self.transform * &self.maps)?;
        if let Some(to_frames) = &self.to_frames {
            // The product of the factors' norms can be far above the model's, so they are hidden, and a solver measures that.
            model = (model * to_frames)?;
            model = model.clone().with_normal(model.normal()?)?;
        }
        let mut problem = LeastSquares::of_pieces(&model, self.back_projection()?, self.batch.pieces())?
            .scales(self.weightings.iter().map(Weighting::solver_scale).collect())
            .stop(stop);
        if let Some(solver) = settings.solver {
            problem = problem.solver(solver);
        } else if self.batch.points.is_some() && !self.objective.is_quadratic() {
            problem = problem.solver(Solver::Admm);
        }
        for penalty in penalties {
            problem = problem.penalty(penalty);
        }
        problem.begin()
    }

    /// `F S`, or with a basis `F S Φ` in a form that makes no image of each frame.
    fn unmasked_model(&self) -> Result<Linop<'a>> {
        let model = (&self.transform * &self.maps)?;
        match &self.to_frames {
            Some(to_frames) => (model * to_frames)?.on_coefficients(),
            None => Ok(model),
        }
    }

    /// `Sᴴ Fᴴ M y`. The operator is made here, so that its temporary arrays, which are the size of the data, go with it.
    fn back_projection(&self) -> Result<NDArray<Complex32>> {
        let mut model = self.unmasked_model()?;
        // A mask that comes from the data leaves them as they are.
        if self.batch.mask.is_some() {
            model = (&self.mask * model)?;
        }
        model.adjoint().apply(&self.batch.kspace)
    }

    /// Fills the side of k-space that partial Fourier has left out of the solver's `image`, unless that is to stay as it is.
    fn fill_missing_side(&self, image: &mut ArrayRef<Complex32>, remarks: &mut Vec<String>) -> Result<()> {
        match self.objective.settings.filling() {
            Some(filling) if self.batch.points.is_none() => {
                let Objective { settings, regularisers, .. } = self.objective;
                let is_linear = settings.are_quadratic() && regularisers.iter().all(|term| term.is_quadratic());
                let side = if is_linear { SolversSide::Noise } else { SolversSide::Estimate };
                filling.complete(image, self.batch, &self.sensitivities.values, side, remarks)
            }
            _ => Ok(()),
        }
    }

    /// `‖M F S x − y‖ / ‖y‖` for each piece of `image`, or 0 for one without data.
    fn residuals(&self, image: &ArrayRef<Complex32>) -> Result<Vec<f32>> {
        let kspace = &self.batch.kspace;
        let sampled = self.batch.sampled()?;
        let pieces = Pieces::along(PIECES, kspace.shape());
        let predicted = self.unmasked_model()?.apply(image)?;
        // One expression serves for both norms, so that a GPU compiles it once.
        let norms = |share_of_model: f32| {
            (&predicted * share_of_model - kspace).masked(sampled).rss(pieces.within()).eval()?.to_vec()
        };
        let misfits = norms(1.0)?;
        let data_norms = norms(0.0)?;
        Ok(misfits.iter().zip(data_norms).map(|(misfit, data)| if data > 0.0 { misfit / data } else { 0.0 }).collect())
    }

    /// What was chosen and found for each piece.
    fn reports(&self, solution: &Solution) -> Result<Vec<PieceReport>> {
        let mut residuals = Vec::new();
        if self.objective.settings.measures_residuals {
            residuals = self.residuals(&solution.image)?;
        }
        let mut reports = Vec::new();
        for (piece, (ending, weighting)) in solution.endings.iter().zip(&self.weightings).enumerate() {
            let regularisers = self.objective.regularisers.iter();
            let solver = SolverReport {
                residual: residuals.get(piece).copied(),
                regularisers: regularisers.map(|regulariser| regulariser.strengthened(weighting.factor)).collect(),
                noise: weighting.noise,
                ..SolverReport::new(ending, weighting.scale)
            };
            reports.push(PieceReport {
                piece: self.batch.numbers[piece],
                needs_another_set: self.sensitivities.needs_another_set[piece],
                solver: Some(solver),
            });
        }
        Ok(reports)
    }
}
