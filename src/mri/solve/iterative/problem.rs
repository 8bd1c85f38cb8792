//! The problem of one batch of pieces, such as slices: its model, its penalties, when its solver stops, and its reports.

use super::{Objective, Problem, Solution, as_one_piece, with_batch_axes};
use crate::linop::{Linop, Pieces};
use crate::mri::calibrate::estimator::MapEstimator;
use crate::mri::pieces::batch::{Batch, PIECES, SETS, TIME};
use crate::mri::solve::partial_fourier::SolversSide;
use crate::mri::solve::weights::{WeightRule, Weighting};
use crate::mri::{PieceReport, Regulariser, SolverReport};
use crate::solve::{LeastSquares, Penalty, Run, Solver, Stop};
use crate::{ArrayRef, Complex32, NDArray, Result};

/// Without a sparse penalty, conjugate gradients would go on to fit the noise.
const SENSE_STOP: Stop = Stop { tolerance: Some(2e-3), max_iterations: 50 };
const USUAL_STOP: Stop = Stop { tolerance: Some(5e-3), max_iterations: 200 };
/// Random shifts alone move the image by about half of this tolerance.
const CYCLE_SPINNING_STOP: Stop = Stop { tolerance: Some(1.5e-2), max_iterations: 200 };
/// Shifting blocks move the image by about this much.
const LOW_RANK_STOP: Stop = Stop { tolerance: Some(1.2e-2), max_iterations: 200 };
/// The blocks' jitter hides how a Cartesian series still improves, so the stopping rule alone would end it too soon. Its threshold
/// therefore falls over this many iterations.
const WARM_UP_FOR_CARTESIAN_SERIES: usize = 60;
/// Few Cartesian samples determine the weaker coefficients of a basis, and FISTA finds those last. So a low-rank threshold falls over
/// this many iterations, and the solver goes on for longer.
const WARM_UP_FOR_COEFFICIENTS: usize = 80;
const COEFFICIENTS_STOP: Stop = Stop { tolerance: Some(3e-3), max_iterations: 300 };

impl<'a> Problem<'a> {
    /// Calibrates for `batch`: its maps, unless it has them, and the weights of each piece.
    pub(super) fn new(objective: Objective<'a>, batch: &'a Batch<'a>, estimator: MapEstimator) -> Result<Self> {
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

    /// Whether it solves for coefficients on Cartesian data, which take [more iterations](WARM_UP_FOR_COEFFICIENTS).
    fn has_slow_coefficients(&self) -> bool {
        self.to_frames.is_some() && self.batch.points.is_none()
    }

    /// When to stop, as suits the penalties.
    pub(super) fn usual_stop(&self) -> Stop {
        let settings = self.objective.settings;
        let has_only_wavelet =
            matches!(self.objective.regularisers, [Regulariser::Wavelet(_)]) && settings.own_penalties.is_empty();
        let has_only_blocks = matches!(self.objective.regularisers, [Regulariser::LocallyLowRank { .. }])
            && settings.own_penalties.is_empty();
        if self.objective.is_quadratic() {
            SENSE_STOP
        } else if has_only_wavelet && settings.cycle_spinning && self.batch.points.is_none() {
            CYCLE_SPINNING_STOP
        } else if has_only_blocks && self.has_slow_coefficients() {
            COEFFICIENTS_STOP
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
        if self.has_slow_coefficients() {
            problem = problem.warm_up(WARM_UP_FOR_COEFFICIENTS);
        } else if self.batch.points.is_none() {
            problem = problem.warm_up(WARM_UP_FOR_CARTESIAN_SERIES);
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
    pub(super) fn fill_missing_side(&self, image: &mut ArrayRef<Complex32>, remarks: &mut Vec<String>) -> Result<()> {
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
    pub(super) fn reports(&self, solution: &Solution) -> Result<Vec<PieceReport>> {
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
