//! SENSE: least squares with coil maps, by conjugate gradients (Pruessmann and others, Magnetic Resonance in Medicine, 2001).

use super::algorithm::refusal;
use super::iterative::Objective;
use super::method::Preset;
use super::settings::SolverSettings;
use crate::mri::{Acquisition, Algorithm, Context, ImageLayout, Method, Scope, Survey};
use crate::{Complex32, NDArray, Result};

pub(super) const PRESET: Preset = Preset {
    method: Method::Sense,
    name: "sense",
    is_iterative: true,
    keeps_map_power: false,
    algorithm: |settings| Box::new(Sense(settings.clone())),
};

/// The algorithm of the method `sense`, with the user's settings.
struct Sense(SolverSettings);

impl Sense {
    /// What is minimised: the misfit to the data, and any `l2` terms of the user's.
    fn objective(&self) -> Objective<'_> {
        Objective { settings: &self.0, regularisers: &self.0.regularisers, weights_from_noise: false }
    }
}

impl Algorithm for Sense {
    fn name(&self) -> &str {
        PRESET.name
    }

    fn reconstruct(&self, scan: Acquisition, context: &mut Context) -> Result<NDArray<Complex32>> {
        let image = self.objective().minimise(&scan, context)?;

        let mut solvers = context.findings.reports.iter().filter_map(|report| report.solver.as_ref());
        let may_amplify_noise = solvers.any(|solver| solver.stopped_at_limit) && self.0.filling().is_none();
        if may_amplify_noise
            && scan.axes.is_cartesian()
            && Survey::of_all(&scan, context.pieces_at_once)?.has_partial_fourier()
        {
            context.remark(
                "warning: sense amplifies noise on the side of k-space that partial Fourier has left out; \
                 fill that by pocs or homodyne",
            );
        }
        Ok(image)
    }

    fn check(&self, _: &Acquisition) -> Result<()> {
        if !self.0.are_quadratic() {
            return Err(refusal(self, "takes only l2; cs takes the other regularisers"));
        }
        Ok(())
    }

    fn scope(&self) -> Scope {
        Scope::ManyPieces
    }

    /// The problem is linear, so every scale gives the same image.
    fn uses_scale(&self) -> bool {
        false
    }

    fn working_images(&self, image: &ImageLayout, is_cartesian: bool) -> f64 {
        self.objective().working_images(image, is_cartesian)
    }
}
