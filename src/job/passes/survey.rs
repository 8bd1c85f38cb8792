//! The first pass over a scan, which finds its peak and how fully it is sampled, and so settles what the user has left to the data.
//!
//! A block is the part of the scan that is in memory at one time, and `None` for a block stands for all of the scan.

use super::{Plan, Written};
use crate::job::data::Data;
use crate::job::{Outcome, Runner};
use crate::mri::reconstruction::Callback;
use crate::mri::{Acquisition, Method, Reconstruction, Survey};
use crate::{Complex32, Error, Result};

impl Plan {
    /// Surveys the whole scan, after any corrections. Returns the settings with nothing left to the data, and the survey.
    pub(super) fn survey(&self, runner: &mut Runner, data: &mut Data<Complex32>) -> Result<(Reconstruction, Survey)> {
        let stored = &self.scan.stored;
        let mut settings = self.job.reconstruction.clone();
        if settings.corrections.is_empty() {
            let survey = self.survey_as_stored(runner, data)?;
            return Ok((settings.settled(stored, &survey), survey));
        }

        // The corrections must see the same data in every pass, so the gain of prewhitening comes first.
        if settings.needs_whitening_gain(stored.noise.is_some()) {
            settings.whitening_gain = Some(self.survey_as_stored(runner, data)?.whitening_gain());
        }
        let mut survey = Survey::default();
        if !settings.depends_on_data(false) {
            return Ok((settings, survey));
        }
        let correcting = self.within_limit(&settings, runner)?;
        let mut has_maps = false;
        data.survey(runner, &mut |block, kspace| {
            // Data that stay in memory are needed again as they are.
            let kept = if block.is_none() { Some(kspace.copy()?) } else { None };
            let corrected = correcting.corrected(stored.complete(block, kspace)?)?;
            survey = survey.merge(Survey::of(&corrected)?);
            has_maps = corrected.maps.is_some();
            Ok(kept.unwrap_or(corrected.kspace))
        })?;
        Ok((settings.settled_by(&survey, has_maps), survey))
    }

    /// Surveys the whole scan as it is in its file, before prewhitening and any correction.
    fn survey_as_stored(&self, runner: &mut Runner, data: &mut Data<Complex32>) -> Result<Survey> {
        let mut survey = Survey::default();
        data.survey(runner, &mut |block, kspace| {
            // Completing separates a multi-band scan, and data that stay in memory are needed again as they are.
            let is_changed = self.scan.stored.internal.bands.pending().is_some();
            let kept = if is_changed && block.is_none() { Some(kspace.copy()?) } else { None };
            let part = self.scan.stored.complete_for_survey(block, kspace)?;
            survey = survey.merge(Survey::of(&part)?);
            Ok(kept.unwrap_or(part.kspace))
        })?;
        Ok(survey)
    }

    /// Surveys the blocks as it reconstructs them by a direct method, so that a fully sampled scan is read only once. It gives up, with
    /// `None`, at the first block that is undersampled or has partial Fourier.
    pub(super) fn write_if_fully_sampled(
        &self,
        runner: &mut Runner,
        data: Data<Complex32>,
        callback: Callback,
    ) -> Result<Option<Written>> {
        let stored = &self.scan.stored;
        let undecided = &self.job.reconstruction;
        let method = Method::direct(stored.maps.is_some());
        let direct = undecided.clone().method(method);
        if direct.needs_survey(stored) || !direct.corrections.is_empty() {
            return Ok(None);
        }

        let mut survey = Survey::default();
        let mut is_undersampled = false;
        let mut inspect = |part: &Acquisition| {
            survey = survey.merge(Survey::of(part)?);
            let settled = undecided.settled(stored, &survey);
            is_undersampled =
                settled.chosen_method() != Some(method) || settled.fills_missing_side() != direct.fills_missing_side();
            if is_undersampled { Err(Error::Cancelled) } else { Ok(()) }
        };
        let written = self.write(runner, &direct, data, &mut inspect, callback);
        if is_undersampled {
            return Ok(None);
        }
        let (files, mut outcome) = written?;
        self.explain_method(&mut outcome, &survey);
        Ok(Some((files, outcome)))
    }

    /// Tells the user what the `survey` found and which method that led to, right after the remarks of the scan's reader.
    pub(super) fn explain_method(&self, outcome: &mut Outcome, survey: &Survey) {
        let method = outcome.method.expect("the data lead to one of larmor's methods");
        let sampling = if survey.has_field_map {
            format!("{:.0}% of k-space is sampled, and there is a field map", 100.0 * survey.sampled_fraction())
        } else if method.is_iterative() {
            format!("{:.0}% of k-space is sampled", 100.0 * survey.sampled_fraction())
        } else if survey.is_incomplete() {
            "the data are incomplete but not accelerated".to_owned()
        } else {
            "the data are fully sampled".to_owned()
        };
        let later = outcome.remarks.split_off(self.scan.stored.remarks.len());
        outcome.remarks.extend(survey.remarks());
        outcome.remarks.push(format!("{sampling}, so the method is {method}"));
        outcome.remarks.extend(later);
    }
}
