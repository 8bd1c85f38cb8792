//! Compressed sensing: least squares with coil maps and sparse penalties (Lustig and others, Magnetic Resonance in Medicine, 2007).

use super::algorithm::refusal;
use super::iterative::Objective;
use super::method::Preset;
use super::settings::SolverSettings;
use crate::mri::{Acquisition, Algorithm, Axis, Context, ImageLayout, Method, Regulariser, Scope};
use crate::{Complex32, NDArray, Result};

pub(super) const PRESET: Preset = Preset {
    method: Method::CompressedSensing,
    name: "cs",
    is_iterative: true,
    keeps_map_power: false,
    algorithm: |settings| Box::new(CompressedSensing(settings.clone())),
};

const USUAL_FOR_IMAGES: [Regulariser; 1] = [Regulariser::USUAL_WAVELET];
/// Differences in time leave the noise that all frames share, so a series has a wavelet too.
const USUAL_FOR_SERIES: [Regulariser; 2] = [Regulariser::TemporalVariation(0.004), Regulariser::Wavelet(0.001)];
/// Neighbouring echoes or coefficients are not alike, as frames are, but neighbouring pixels have alike curves.
const USUAL_FOR_ECHOES: [Regulariser; 1] = [Regulariser::USUAL_LOW_RANK];

/// The algorithm of the method `cs`, with the user's settings.
struct CompressedSensing(SolverSettings);

impl Algorithm for CompressedSensing {
    fn name(&self) -> &str {
        PRESET.name
    }

    fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        let solution = scan.solved_for(scan.image_layout()?);
        objective(&self.0, solution.len_of(Axis::Time)).minimise(&scan, context)
    }

    fn check(&self, scan: &Acquisition) -> Result<()> {
        if let Some(regulariser) = self.0.regularisers.iter().find(|regulariser| regulariser.needs_series()) {
            check_is_series(self, regulariser.name(), scan)?;
        }
        Ok(())
    }

    fn scope(&self) -> Scope {
        Scope::ManyPieces
    }

    fn working_images(&self, image: &ImageLayout, is_cartesian: bool) -> f64 {
        objective(&self.0, image.len_of(Axis::Time)).working_images(image, is_cartesian)
    }
}

/// The user's penalties, or else the usual ones for a solution of so many `frames`.
pub(super) fn objective(settings: &SolverSettings, frames: usize) -> Objective<'_> {
    if settings.has_penalties() {
        return Objective {
            settings,
            regularisers: &settings.regularisers,
            weights_from_noise: settings.weights_from_noise,
        };
    }
    let regularisers: &[Regulariser] = if frames == 1 {
        &USUAL_FOR_IMAGES
    } else if settings.basis.is_some() || settings.series == Some(Axis::Echo) {
        &USUAL_FOR_ECHOES
    } else {
        &USUAL_FOR_SERIES
    };
    Objective { settings, regularisers, weights_from_noise: true }
}

/// Refuses a `scan` of one frame, in which the regulariser with `name` would have nothing to compare.
pub(super) fn check_is_series(algorithm: &dyn Algorithm, name: &str, scan: &Acquisition) -> Result<()> {
    if scan.len_of(Axis::Time) > 1 {
        return Ok(());
    }
    let shape = scan.kspace.shape();
    let mut fault =
        format!("needs a series for {name}, and data of shape {shape:?} with axes {} have one frame", scan.axes);
    if let Some(other) = Axis::SERIES.into_iter().find(|&axis| scan.len_of(axis) > 1) {
        fault += &format!("; to solve the {} jointly, say that the series is along {other}", other.plural());
    }
    Err(refusal(algorithm, &fault))
}
