//! The method `nlinv`: the image that goes with the coil maps of [NLINV](crate::mri::Nlinv).
//!
//! The Newton steps fit an image and the maps on a coarse grid. With those maps the problem is linear, so the image of full size is
//! found by conjugate gradients. It has two Tikhonov terms, on its values and on their differences. As in a Wiener filter, their weight in
//! each pixel is the power of the noise over that of the coarse image.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use rayon::prelude::*;

use super::algorithm::refusal;
use super::iterative::{Objective, Problem, run_side_by_side};
use super::method::Preset;
use super::settings::SolverSettings;
use super::weights::noise_of;
use crate::linop::Linop;
use crate::mri::calibrate::espirit::enlarge;
use crate::mri::calibrate::survey::piece_peaks;
use crate::mri::pieces::batch::{COILS, PIECES};
use crate::mri::{Acquisition, Algorithm, Context, ImageLayout, Method, Scope};
use crate::ops::{Border, Filter};
use crate::solve::{Penalty, Run, Stop};
use crate::{ArrayRef, Complex32, NDArray, Result};

pub(super) const PRESET: Preset = Preset {
    method: Method::Nlinv,
    name: "nlinv",
    is_iterative: true,
    keeps_map_power: false,
    // The user's iterations are Newton steps, which the maps' estimator takes.
    algorithm: |settings| Box::new(NonlinearInversion(SolverSettings { iterations: None, ..settings.clone() })),
};

const CARTESIAN_STOP: Stop = Stop { tolerance: Some(5e-3), max_iterations: 200 };
/// What a trajectory leaves out, such as the corners of k-space, goes on changing long after the rest has settled.
const NON_CARTESIAN_STOP: Stop = Stop { tolerance: Some(1e-2), max_iterations: 200 };
/// The errors of the maps put ghosts in dark places, as noise of this share of the image's peak would.
const LEAST_NOISE: f32 = 0.004;
/// More would shrink the image away. It guards against an estimate that has taken signal for noise.
const GREATEST_NOISE: f32 = 0.3;
/// No place is taken to be darker than this share of the peak, so that faint detail survives there.
const DARKEST: f32 = 0.03;
/// The weights of the two terms, for an image that is multiplied by its noise and divided by its local brightness.
const VALUES_WEIGHT: f32 = 0.5;
const DIFFERENCES_WEIGHT: f32 = 2.0;
/// The coarse image is blurred by so many of its pixels, which removes its ringing.
const BLUR: f64 = 1.0;
const PEAK_QUANTILE: f64 = 0.99;
/// What the two terms hold, in arrays the size of the image: their factors and products, and the differences along each axis of space.
const PENALTY_IMAGES: f64 = 4.0;
const IMAGES_PER_AXIS: f64 = 2.0;

/// The algorithm of the method `nlinv`, with the user's settings.
struct NonlinearInversion(SolverSettings);

impl NonlinearInversion {
    fn objective(&self) -> Objective<'_> {
        Objective { settings: &self.0, regularisers: &[], weights_from_noise: false }
    }
}

impl Algorithm for NonlinearInversion {
    fn name(&self) -> &str {
        PRESET.name
    }

    fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        let pieces_at_once = context.pieces_at_once;
        self.objective().solve_in_batches(&scan, context, pieces_at_once, &|problems, watcher| {
            let runs = problems.par_iter().map(begin).collect::<Result<_>>()?;
            run_side_by_side(runs, problems, watcher)
        })
    }

    fn check(&self, _: &Acquisition) -> Result<()> {
        if self.0.need_iterative_method() {
            return Err(refusal(
                self,
                "takes no regulariser or solver; cs and sense take them, also with NLINV's maps",
            ));
        }
        Ok(())
    }

    fn scope(&self) -> Scope {
        Scope::ManyPieces
    }

    /// Each piece is scaled by itself.
    fn uses_scale(&self) -> bool {
        false
    }

    fn working_images(&self, image: &ImageLayout, is_cartesian: bool) -> f64 {
        let penalties = PENALTY_IMAGES + IMAGES_PER_AXIS * image.space().len() as f64;
        self.objective().working_images(image, is_cartesian) + penalties
    }
}

/// Starts conjugate gradients on `problem`, whose maps are NLINV's.
fn begin<'a>(problem: &Problem<'a>) -> Result<Run<'a>> {
    let batch = problem.batch;
    // The factors of the image and of its differences get the memory order of the maps, which the image has too.
    let mut of_values = problem.sensitivities.values.view().slice(COILS, ..1)?.abs().eval()?;
    let mut of_differences = NDArray::zeros_like(&of_values)?;
    for (piece, peak) in piece_peaks(batch)?.into_iter().enumerate() {
        let held = problem.objective.settings.held_coarse_image.as_deref();
        let coarse = held.unwrap_or_else(|| &problem.sensitivities.coarse_images[piece]);
        // With few coils or a small matrix, the outermost samples pass signal for noise.
        let noise = noise_of(batch, piece)?.deviation.min(coarse.greatest_noise);
        let noise = (noise / peak.max(f32::MIN_POSITIVE)).min(GREATEST_NOISE);
        let energy = relative_energy(&coarse.energy, batch.size)?;
        let brightness = (energy.maximum(0.0) + DARKEST * DARKEST).sqrt().eval()?;
        of_values.view_mut().index_axis(PIECES, piece)?.assign(noise.max(LEAST_NOISE) / &brightness)?;
        of_differences.view_mut().index_axis(PIECES, piece)?.assign(noise / &brightness)?;
    }

    let shape = &problem.image.shape;
    let mut penalties = vec![Penalty::l2(VALUES_WEIGHT).of(&Linop::weights(shape, of_values)?)?];
    let space = problem.image.space();
    if !space.is_empty() {
        let differences = Linop::differences(shape, &space)?;
        let weighted = (Linop::weights(differences.output_shape(), of_differences)? * differences)?;
        penalties.push(Penalty::l2(DIFFERENCES_WEIGHT).of(&weighted)?);
    }
    let stop = if batch.points.is_none() { CARTESIAN_STOP } else { NON_CARTESIAN_STOP };
    problem.begin(penalties, stop)
}

/// The squared magnitude of a `coarse` image, relative to that of its bright parts, blurred and enlarged to `size`.
fn relative_energy(coarse: &ArrayRef<f32>, size: [usize; 3]) -> Result<NDArray<f32>> {
    let mut energy = Filter::new().border(Border::Wrap).gaussian(coarse, &[BLUR; 3])?;
    let peak = energy.quantile(PEAK_QUANTILE, ..)?.item()?.max(f32::MIN_POSITIVE);
    energy.update(|energy| energy / peak)?;
    for (axis, len) in size.into_iter().enumerate().rev() {
        if energy.shape()[axis] < len {
            energy = enlarge(&energy, axis, len)?;
        }
    }
    Ok(energy)
}
