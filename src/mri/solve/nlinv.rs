//! The method `nlinv`: the image that goes with the coil maps of [NLINV](crate::mri::Nlinv).
//!
//! The Newton steps fit an image and the maps on a coarse grid. With those maps the problem is linear, so the image of full size is
//! found by conjugate gradients. Its Tikhonov term is that of a Wiener filter: the power of the noise over that of the coarse image.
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
use crate::mri::pieces::batch::PIECES;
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
/// The errors of the maps act as noise of at least this share of the image's peak.
const LEAST_NOISE: f32 = 0.004;
/// More would shrink the image away. It guards against an estimate that has taken signal for noise.
const GREATEST_NOISE: f32 = 0.3;
/// No place is taken to be darker than this share of the peak, so that faint detail survives there.
const DARKEST: f32 = 0.03;
/// The weight is this share of a Wiener filter's, which would smooth more than is good for a magnitude.
const WIENER_SHARE: f32 = 0.5;
/// The coarse image is blurred by so many of its pixels, which removes its ringing.
const BLUR: f64 = 1.0;
const PEAK_QUANTILE: f64 = 0.99;
/// The Tikhonov weights, their squares and their product with an image, in arrays the size of the image.
const WEIGHT_IMAGES: f64 = 3.0;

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
        self.objective().working_images(image, is_cartesian) + WEIGHT_IMAGES
    }
}

/// Starts conjugate gradients on `problem`, whose maps are NLINV's.
fn begin<'a>(problem: &Problem<'a>) -> Result<Run<'a>> {
    let batch = problem.batch;
    let mut roots = NDArray::<f32>::zeros(crate::shape![1, batch.len(), 1, 1, batch.size])?;
    for (piece, peak) in piece_peaks(batch)?.into_iter().enumerate() {
        let noise = noise_of(batch, piece)?.deviation / peak.max(f32::MIN_POSITIVE);
        let noise = noise.clamp(LEAST_NOISE, GREATEST_NOISE);
        let held = problem.objective.settings.held_coarse_energy.as_deref();
        let coarse = held.unwrap_or_else(|| &problem.sensitivities.coarse_energies[piece]);
        let energy = relative_energy(coarse, batch.size)?;
        let weights = WIENER_SHARE * noise * noise / (energy.maximum(0.0) + DARKEST * DARKEST);
        roots.view_mut().index_axis(PIECES, piece)?.assign(weights.sqrt())?;
    }

    let weighting = Linop::weights(&problem.image.shape, roots.on(&batch.device))?;
    let stop = if batch.points.is_none() { CARTESIAN_STOP } else { NON_CARTESIAN_STOP };
    problem.begin(vec![Penalty::l2(1.0).of(&weighting)?], stop)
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
