//! What the settings of a reconstruction choose, and how a survey settles what they leave to the data.
//!
//! A survey is a first pass over the data, which finds their peak and how fully they are sampled.

use std::sync::Arc;

use super::{Choice, Reconstruction};
use crate::mri::{Algorithm, Method, StoredScan, Survey};
use crate::solve::Solver;

/// A scan with this share of its samples counts as fully sampled, since a scanner's integers are now and then exactly 0 by chance.
const FULLY_SAMPLED: f64 = 0.95;

impl Reconstruction {
    /// The method, unless that is left to the data or there is an [algorithm](Self::algorithm) of your own.
    pub fn chosen_method(&self) -> Option<Method> {
        let solving = &self.solving;
        let suggests_sense = solving.has_penalties() || solving.solver == Some(Solver::ConjugateGradients);
        match self.choice {
            Choice::Method(method) => Some(method),
            Choice::Own(_) => None,
            Choice::LeftOpen if !solving.need_iterative_method() => None,
            Choice::LeftOpen if solving.are_quadratic() && suggests_sense => Some(Method::Sense),
            Choice::LeftOpen => Some(Method::CompressedSensing),
        }
    }

    /// The user's own algorithm or that of the method, unless the method is left to the data.
    pub(crate) fn chosen_algorithm(&self) -> Option<Arc<dyn Algorithm>> {
        if let Choice::Own(algorithm) = &self.choice {
            return Some(algorithm.clone());
        }
        let preset = self.chosen_method()?.preset();
        Some(Arc::from((preset.algorithm)(&self.solving)))
    }

    /// Whether a missing side of k-space is filled, as far as that is settled.
    pub(crate) fn fills_missing_side(&self) -> bool {
        self.solving.filling().is_some()
    }

    /// Whether the user has added a correction, a penalty or an algorithm of their own.
    pub(crate) fn has_own_steps(&self) -> bool {
        !self.corrections.is_empty() || !self.solving.own_penalties.is_empty() || matches!(self.choice, Choice::Own(_))
    }

    /// Whether anything is left to the data, so that blocks of `scan` would need [`settled`](Self::settled) to be done alike.
    pub fn needs_survey(&self, scan: &StoredScan) -> bool {
        self.depends_on_data(scan.noise.is_some())
    }

    /// Whether a survey is still to tell the method, the scale, or the gain of prewhitening for a scan that `has_noise` samples.
    pub(crate) fn depends_on_data(&self, has_noise: bool) -> bool {
        if self.survey.is_some() {
            return false;
        }
        let Some(algorithm) = self.chosen_algorithm() else { return true };
        let needs_peak = algorithm.uses_scale() && self.scale.is_none();
        needs_peak || self.needs_whitening_gain(has_noise)
    }

    /// Whether the gain of prewhitening is still to be found, for a scan that `has_noise` samples.
    pub(crate) fn needs_whitening_gain(&self, has_noise: bool) -> bool {
        has_noise && self.whitens && self.whitening_gain.is_none()
    }

    /// A copy of the settings, with the method and the scale fixed for all of `scan`, whose blocks' surveys merge to `survey`.
    ///
    /// That is for a loop of your own over the blocks. A [`Job`](crate::job::Job) does it for you, and surveys the blocks after any
    /// [corrections](Self::correction).
    pub fn settled(&self, scan: &StoredScan, survey: &Survey) -> Self {
        self.settled_by(survey, scan.maps.is_some())
    }

    /// A copy of the settings, with all that was left to the data fixed by the `survey` of a scan that `has_maps` or not.
    pub(crate) fn settled_by(&self, survey: &Survey, has_maps: bool) -> Self {
        let mut settled = self.clone();
        settled.survey = Some(*survey);
        // A gain that was found before the corrections stays. Any other is from the survey that this one replaces.
        if self.whitening_gain.is_none() || self.survey.is_some() {
            settled.whitening_gain = Some(survey.whitening_gain());
        }
        if self.chosen_algorithm().is_none() {
            let is_fully_sampled = survey.sampled_fraction() >= FULLY_SAMPLED;
            // Gridding undoes off-resonance only where the field changes slowly.
            let is_direct = is_fully_sampled && !survey.has_field_map;
            let method = if is_direct { Method::direct(has_maps) } else { Method::CompressedSensing };
            settled.choice = Choice::Method(method);
            settled.solving.fills_by_default = survey.has_partial_fourier();
        }
        settled
    }
}
