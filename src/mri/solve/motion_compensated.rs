//! Compressed sensing of a series, with the differences in time taken along its motion.
//!
//! The series is reconstructed, its frames are registered to each other, and it is reconstructed again with the motion that was found.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use super::algorithm::refusal;
use super::compressed_sensing::{check_is_series, objective};
use super::iterative::{Problem, Solution, run_side_by_side};
use super::method::Preset;
use super::settings::SolverSettings;
use crate::linop::Linop;
use crate::mri::pieces::Watcher;
use crate::mri::pieces::batch::{SETS, SPACE, TIME};
use crate::mri::{Acquisition, Algorithm, Axis, Context, ImageLayout, Method, Registration, Scope};
use crate::ops::{Axes, Border, Sampler};
use crate::solve::{Penalty, Stop};
use crate::{ArrayRef, Complex32, NDArray, Result};

pub(super) const PRESET: Preset = Preset {
    method: Method::MotionCompensated,
    name: "mc",
    is_iterative: true,
    keeps_map_power: false,
    algorithm: |settings| Box::new(MotionCompensated(settings.clone())),
};

const STOP: Stop = Stop { tolerance: Some(1e-2), max_iterations: 80 };
/// Interpolation blurs, so differences along the motion miss fine detail. This share of the weight stays on the plain ones.
const UNALIGNED_SHARE: f32 = 0.2;
/// The motion fields, the warped series and the second penalty, in arrays the size of the series.
const MOTION_IMAGES: f64 = 10.0;

/// The algorithm of the method `mc`, with the user's settings.
struct MotionCompensated(SolverSettings);

impl Algorithm for MotionCompensated {
    fn name(&self) -> &str {
        PRESET.name
    }

    fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        let objective = objective(&self.0, scan.len_of(Axis::Time));
        objective.solve_in_batches(&scan, context, 1, &|problems, watcher| Ok(vec![self.solve(&problems[0], watcher)?]))
    }

    fn check(&self, scan: &Acquisition) -> Result<()> {
        let has_usual_for_series = !self.0.has_penalties() && self.0.series != Some(Axis::Echo);
        if !has_usual_for_series && !self.0.regularisers.iter().any(|regulariser| regulariser.is_temporal()) {
            return Err(refusal(self, "needs tv-time among its regularisers"));
        }
        check_is_series(self, "tv-time", scan)
    }

    fn scope(&self) -> Scope {
        Scope::ManyPieces
    }

    fn working_images(&self, image: &ImageLayout, is_cartesian: bool) -> f64 {
        objective(&self.0, image.len_of(Axis::Time)).working_images(image, is_cartesian) + MOTION_IMAGES
    }
}

impl MotionCompensated {
    /// The series of one piece.
    fn solve(&self, problem: &Problem, watcher: Watcher) -> Result<Solution> {
        let mut solve_with = |penalties| {
            let run = problem.begin(penalties, STOP)?;
            Result::Ok(run_side_by_side(vec![run], std::slice::from_ref(problem), watcher)?.remove(0))
        };
        let mut solution = solve_with(problem.penalties()?)?;
        if problem.image.space().is_empty() {
            return Ok(solution);
        }
        // Each round starts afresh. What the data hardly constrain would otherwise go on drifting from one to the next.
        for _ in 0..self.0.motion_rounds {
            let penalties = self.penalties_along(&alignment(&solution.image)?, problem)?;
            drop(solution);
            solution = solve_with(penalties)?;
        }
        Ok(solution)
    }

    /// The penalties of `problem`, with most of the weight of `tv-time` on the series after its `alignment`.
    fn penalties_along(&self, alignment: &Linop<'static>, problem: &Problem) -> Result<Vec<Penalty<'static>>> {
        let mut penalties = Vec::new();
        for &regulariser in problem.objective.regularisers {
            let share_of_penalty = |share: f32| {
                regulariser.with_weight(regulariser.weight() * share).penalty(&problem.image, self.0.cycle_spinning)
            };
            if regulariser.is_temporal() {
                penalties.push(share_of_penalty(1.0 - UNALIGNED_SHARE)?.of(alignment)?);
                penalties.push(share_of_penalty(UNALIGNED_SHARE)?);
            } else {
                penalties.push(share_of_penalty(1.0)?);
            }
        }
        penalties.extend(problem.own_penalties()?);
        Ok(penalties)
    }
}

/// The operator that moves each frame of `series`, which has a batch's axes, to their common shape.
fn alignment(series: &ArrayRef<Complex32>) -> Result<Linop<'static>> {
    // Registration takes frames × space. The axes of space keep the order that they have in memory.
    let mut space: Vec<usize> = SPACE.into_iter().filter(|&axis| series.shape()[axis] > 1).collect();
    space.sort_by_key(|&axis| std::cmp::Reverse(series.strides()[axis]));
    let mut sequence = vec![TIME];
    sequence.extend(&space);
    sequence.extend((0..series.rank()).filter(|axis| *axis != TIME && !space.contains(axis)));
    let magnitudes = series.rss(Axes::keep(SETS)).eval()?.permute(&sequence)?;
    let shape = magnitudes.shape().to_vec();
    let fields = Registration::default().fields(&magnitudes.reshape(&shape[..=space.len()])?)?;

    // The fields go back to the series' axes, with their last one for the components.
    let mut back: Vec<usize> = (0..sequence.len()).collect();
    back.sort_by_key(|&place| sequence[place]);
    back.push(sequence.len());
    let fields = fields.reshape(crate::shape![shape, space.len()])?.permute(&back)?;
    Linop::warp(series.shape(), Sampler::linear().border(Border::Wrap), &space, fields)
}
