//! The ideal scan that a g-factor compares an image's noise with.
//!
//! The g-factor is `σ / (σ_full √R)`. `σ_full` is the noise of a fully sampled Cartesian scan with the same coils, and `R` is how many
//! times more samples that has. So `σ_full √R` is the noise that such a scan would have if it took no longer than the one at hand. It
//! follows from the coil maps and the noise's covariance, and needs no replicas.

use std::f32::consts::FRAC_1_SQRT_2;

use super::held::{Held, solve};
use crate::mri::calibrate::dense::along_axis;
use crate::mri::scan::gaps::Span;
use crate::mri::solve::grappa;
use crate::mri::{Axis, Method};
use crate::ops::Axes;
use crate::{Complex32, Error, NDArray, Result};

/// A scan that has less than this share of the samples within its extent is undersampled.
const FULLY_SAMPLED: f32 = 0.95;

impl Held<'_> {
    /// `σ_full √R` for the noise that the replicas have. It broadcasts to the image, and is 0 where the coil maps are.
    pub fn ideal_noise(&self) -> Result<NDArray<f32>> {
        let pixels = self.measured.check()?.size().iter().product::<usize>() as f32;
        let full_samples = self.covered_share()? * pixels;
        let in_a_sample = self.source.deviation * self.whitening_gain() * self.gain_of_given_density()?;
        let fully_sampled = in_a_sample * (full_samples / pixels).sqrt();

        let in_as_many =
            |samples: f32| if samples > 0.0 { fully_sampled * (full_samples / samples).sqrt() } else { 0.0 };
        let samples = self.samples_of_frames()?;
        let of_frames: Vec<f32> = match &self.settings.solving.basis {
            // A coefficient draws on all the frames, and is as large as its curve is small.
            Some(basis) if !self.settings.solving.expands_basis => {
                let if_orthonormal = in_as_many(samples.iter().sum::<f32>() / samples.len() as f32);
                (basis.orthonormal_to_given().rss(1) * if_orthonormal).eval()?.to_vec()?
            }
            _ => samples.into_iter().map(in_as_many).collect(),
        };
        let mut shape = vec![1; self.image.values.rank()];
        if let Some(series) = self.measured.image_axes().position(Axis::Time) {
            shape[series] = of_frames.len();
        }
        (NDArray::from_vec(shape, of_frames)? * self.gains_of_coils()?).eval()
    }

    /// Whether the method is SENSE of regularly skipped lines, which have one solution, and the user has left its end open.
    pub fn is_regular_sense(&self) -> Result<bool> {
        let scan = &self.prepared;
        let is_plain_sense = self.settings.chosen_method() == Some(Method::Sense)
            && self.settings.corrections.is_empty()
            && self.settings.solving.basis.is_none();
        let is_end_open = self.settings.solving.iterations.is_none();
        if !is_plain_sense || !is_end_open || !scan.axes.is_cartesian() || self.covered_share()? < 1.0 {
            return Ok(false);
        }
        let Some(acceleration) = grappa::regular_acceleration(scan)? else { return Ok(false) };
        Ok(acceleration * scan.sets_of_maps().unwrap_or(1) <= scan.len_of(Axis::Coil))
    }

    /// Whether a direct method has taken skipped Cartesian lines for zeros, so that the image is folded and too dark.
    pub fn is_zero_filled(&self) -> Result<bool> {
        let is_direct = matches!(self.settings.chosen_method(), Some(Method::Rss | Method::Combine));
        if !is_direct || !self.settings.corrections.is_empty() || !self.measured.axes.is_cartesian() {
            return Ok(false);
        }
        let share = self.strengths_in_any_coil()?.greater(0.0).cast::<f32>().mean(..).item()?;
        Ok(share > 0.0 && share < FULLY_SAMPLED * self.covered_share()?)
    }

    /// The share of Cartesian k-space that the scan set out to cover. Partial Fourier and zero padding leave margins, which lower the
    /// resolution rather than fold the image, so the ideal scan has them too.
    fn covered_share(&self) -> Result<f32> {
        if !self.measured.axes.is_cartesian() {
            return Ok(1.0);
        }
        let strengths = &self.source.strengths;
        let mut share = 1.0;
        for axis in self.measured.axes.spatial() {
            let others: Vec<usize> = (0..strengths.rank()).filter(|&other| other != axis).collect();
            let profile = strengths.max(&others[..]).eval()?.to_vec()?;
            let indices: Vec<usize> = (0..profile.len()).filter(|&index| profile[index] > 0.0).collect();
            if let Some(span) = Span::of(&indices, profile.len())
                && span.len - span.width() > span.slack()
            {
                share *= (span.width() + span.widest_step - 1) as f32 / span.len as f32;
            }
        }
        Ok(share)
    }

    fn strengths_in_any_coil(&self) -> Result<NDArray<f32>> {
        self.source.strengths.max(Axes::keep(self.measured.axes.position(Axis::Coil).as_slice())).eval()
    }

    /// How many samples one coil has in each frame, where an average counts for all that went into it.
    fn samples_of_frames(&self) -> Result<Vec<f32>> {
        let strengths = self.strengths_in_any_coil()?;
        let series = self.measured.axes.position(Axis::Time);
        let others: Vec<usize> = (0..strengths.rank()).filter(|&axis| Some(axis) != series).collect();
        let counts = strengths.greater(0.0).select(1.0 / strengths.square(), 0.0);
        counts.sum(&others[..]).eval()?.to_vec()
    }

    /// What prewhitening has multiplied the noise's root mean square by.
    fn whitening_gain(&self) -> f32 {
        if self.measured.noise.is_some() { self.settings.whitening_gain.unwrap_or(1.0) } else { 1.0 }
    }

    /// How much brighter the image is than with estimated density weights. Given ones set its scale, and so that of its noise.
    fn gain_of_given_density(&self) -> Result<f32> {
        let is_direct = self.settings.chosen_method().is_some_and(|method| !method.is_iterative());
        if !is_direct || self.measured.density.is_none() {
            return Ok(1.0);
        }
        let mut scan = self.prepared.copy()?;
        scan.density = None;
        let gain = self.image.values.norm().item()? / solve(&self.settings, scan)?.values.norm().item()?;
        Ok(if gain.is_normal() { gain } else { 1.0 })
    }

    /// The noise of a pixel of a fully sampled image, relative to that of a sample. It broadcasts to the image.
    fn gains_of_coils(&self) -> Result<NDArray<f32>> {
        let uses_maps = self.settings.chosen_algorithm().is_some_and(|algorithm| algorithm.uses_maps());
        let mixing = self.mixing_of_prepared_coils()?;
        if !uses_maps && mixing.is_none() {
            // A magnitude has only the part of the noise that is in phase with the signal.
            return NDArray::full([], FRAC_1_SQRT_2);
        }

        let estimated;
        let maps = match &self.prepared.maps {
            Some(maps) if uses_maps => maps,
            _ => {
                let one_set = self.settings.clone().espirit(self.settings.espirit.clone().sets(1));
                estimated = one_set.map_estimator().estimate(&self.prepared)?.values;
                &estimated
            }
        };
        let coil_axis = self.prepared.image_axes().position(Axis::Coil);
        let over_coils = || Axes::keep(coil_axis.as_slice());
        let strengths = maps.rss(over_coils()).eval()?;
        // The root of `sᴴ Ψ s`, for the maps `s` and the covariance `Ψ`.
        let summed_noise = match (mixing, coil_axis) {
            (Some(mixing), Some(axis)) => {
                along_axis(&mixing.view().transpose()?.conj().eval()?, maps, axis)?.rss(over_coils()).eval()?
            }
            _ => strengths.copy()?,
        };

        let gains = if self.settings.chosen_method().is_some_and(|method| method.preset().keeps_map_power) {
            summed_noise.expr()
        } else if uses_maps {
            &summed_noise / &strengths / &strengths
        } else {
            &summed_noise / &strengths * FRAC_1_SQRT_2
        };
        strengths.greater(0.0).select(gains, 0.0).eval()
    }

    /// The matrix that turns white noise into that of the coils that the algorithm gets, unless theirs is white.
    fn mixing_of_prepared_coils(&self) -> Result<Option<NDArray<Complex32>>> {
        let is_white = self.measured.noise.is_some() || self.measured.len_of(Axis::Coil) == 1;
        let Some(mixing) = self.source.level.mixing.as_ref().filter(|_| !is_white) else { return Ok(None) };
        let compressed = match &self.compression {
            Some(compression) => compression.matrix().and_then(|matrix| matrix.apply(mixing, 0).ok()),
            None => Some(mixing.copy()?),
        };
        match compressed.filter(|mixing| mixing.shape()[0] == self.prepared.len_of(Axis::Coil)) {
            Some(mixing) => Ok(Some(mixing)),
            None => Err(Error::invalid(
                "the g-factor needs prewhitening if the coils are compressed geometrically or by a correction",
            )),
        }
    }
}
