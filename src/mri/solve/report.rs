//! What a reconstruction tells of each piece.
//!
//! A piece is a slice, an echo or the like, with all of its coils and frames.

use crate::mri::Regulariser;
use crate::solve::Ending;

/// What a reconstruction chose and found for one slice, echo or the like.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PieceReport {
    /// The piece's number in the scan, in row-major order from 0.
    pub piece: usize,
    /// Whether the piece seems to need [another set](crate::mri::Espirit::sets) of estimated maps, without which its image may have a ghost.
    pub needs_another_set: bool,
    /// How its solver went, which is `None` for a direct method.
    pub solver: Option<SolverReport>,
}

/// How one piece was solved. Motion compensation solves several times, and reports the last.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SolverReport {
    /// How many iterations made its image.
    pub iterations: usize,
    /// Whether it was to run until convergence, and came to its limit of iterations first.
    pub stopped_at_limit: bool,
    /// How far ten iterations moved the image at the last check, relative to its norm.
    pub change: Option<f32>,
    /// How far the image's k-space is from the measured samples `y`, as `‖M F S x − y‖ / ‖y‖`, if it was
    /// [asked for](crate::mri::Reconstruction::measure_residuals).
    pub residual: Option<f32>,
    /// The regularisers, each with the weight that it had. Giving these to a reconstruction gives this piece the same image. Penalties
    /// of your own are not listed.
    pub regularisers: Vec<Regulariser>,
    /// What the data were divided by before the weights applied.
    pub scale: f32,
    /// The estimated root mean square of one coil's complex noise in one sample, if the weights follow from it.
    pub noise: Option<f32>,
}

impl SolverReport {
    /// The report of a solver that had `ending`, on data that were divided by `scale`. Nothing is known of its regularisers.
    pub(crate) fn new(ending: &Ending, scale: f32) -> Self {
        Self {
            iterations: ending.iterations,
            stopped_at_limit: ending.is_at_limit,
            change: ending.change,
            residual: None,
            regularisers: Vec::new(),
            scale,
            noise: None,
        }
    }
}

/// Sentences for the user on what the `reports` of an image's pieces show to be doubtful: a ghost, or a solver that did not converge.
pub(crate) fn remarks(reports: &[PieceReport]) -> Vec<String> {
    let mut remarks = Vec::new();
    if reports.iter().any(|report| report.needs_another_set) {
        remarks.push("the object seems larger than the field of view, so the image may have a ghost".into());
    }
    let mut solvers = reports.iter().filter_map(|report| report.solver.as_ref());
    if solvers.any(|solver| solver.stopped_at_limit) {
        remarks.push("the solver stopped at its limit of iterations, and had not converged".into());
    }
    remarks
}
