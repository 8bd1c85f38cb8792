//! Taking a series, or each block of one, through a [`RelaxationFit`].
//!
//! A pixel's *strength* is the root sum of squares of its values. Each is fitted at unit strength, so the scale of the data does not matter.

use std::cmp::Reverse;

use super::dictionary::Dictionary;
use super::findings::{Findings, MISSED, Overview, STRONG};
use super::rows::{self, AMPLITUDE, INVERSION, RESIDUAL, TIME};
use super::signs::InversionTimes;
use crate::mri::{RelaxationFit, RelaxationModel};
use crate::ops::MatMul;
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

/// The bytes that the search of one batch of pixels takes on the CPU, where small batches stay in the cache.
const CPU_BATCH_BYTES: usize = 8 << 20;
/// The bytes of a batch on a GPU, which needs large ones to be kept busy.
const GPU_BATCH_BYTES: usize = 128 << 20;
/// By default a pixel is background if it has less than this share of the greatest strength, and is also fitted badly.
const WEAK: f32 = 0.05;
/// A fit is bad if its residual is above this share of the pixel's [contrast](Fitter::contrast).
const BAD_RESIDUAL: f32 = 0.1;
/// A short series has a stricter limit, so that only about this share of the pixels of pure noise is fitted well by chance.
const CHANCE: f32 = 1e-3;
/// A time that is within this share of an end of the range is at that end.
const AT_END: f32 = 1e-4;

/// The memory that the search takes, besides the series and its maps.
#[derive(Clone, Copy)]
pub(crate) struct SearchMemory {
    table_bytes: usize,
    bytes_per_pixel: usize,
}

impl SearchMemory {
    /// The memory of the search that `fit` does.
    pub fn of(fit: &RelaxationFit) -> Result<Self> {
        Ok(Self::with(&Dictionary::new(&fit.relaxation, fit.basis.as_ref(), fit.method)?))
    }

    fn with(dictionary: &Dictionary) -> Self {
        // A pixel has a product with each entry, the rows of its best one, three copies of its values, and some single numbers.
        let best_rows = dictionary.table.len() / dictionary.entries();
        let numbers = dictionary.entries() + best_rows + 3 * dictionary.values() + 24;
        let size = size_of::<Complex32>();
        Self { table_bytes: dictionary.table.len() * size, bytes_per_pixel: numbers * size }
    }

    /// The bytes for a block of so many `pixels` on `device`.
    pub fn bytes(self, pixels: usize, device: &Device) -> u64 {
        (self.table_bytes + pixels.min(self.batch(device)) * self.bytes_per_pixel) as u64
    }

    /// How many pixels are searched at a time on `device`.
    fn batch(self, device: &Device) -> usize {
        let bytes = if device.adapter().is_some() { GPU_BATCH_BYTES } else { CPU_BATCH_BYTES };
        (bytes / self.bytes_per_pixel).max(1)
    }
}

/// A fit that is ready for the blocks of one series, on a device.
pub(crate) struct Fitter<'a> {
    fit: &'a RelaxationFit,
    device: Device,
    dictionary: Dictionary,
    /// The matrix that takes the coefficients of a basis to those of its orthonormal form.
    to_orthonormal: Option<NDArray<Complex32>>,
    /// The times, if the series is an inversion recovery without signs.
    unsigned: Option<InversionTimes>,
    findings: Findings,
}

impl<'a> Fitter<'a> {
    /// Prepares `fit` for the series that `overview` describes. The fit has been [checked](RelaxationFit::check).
    pub fn new(fit: &'a RelaxationFit, overview: Overview, device: &Device) -> Result<Self> {
        let dictionary = Dictionary::new(&fit.relaxation, fit.basis.as_ref(), fit.method)?.on(device);
        let mut to_orthonormal = None;
        if let Some(basis) = &fit.basis {
            let transposed = basis.orthonormal().view().transpose()?;
            to_orthonormal = Some(MatMul::default().conj_left().apply(&transposed, basis.matrix())?.on(device));
        }

        let mut unsigned = None;
        let has_magnitudes = fit.basis.is_none() && (fit.takes_magnitude || !overview.has_signs);
        if has_magnitudes && fit.relaxation.model() == RelaxationModel::InversionRecovery {
            fit.check_times_for_magnitudes()?;
            unsigned = Some(InversionTimes::new(&fit.relaxation, device)?);
        }
        let findings = Findings::new(overview, has_magnitudes);
        Ok(Self { fit, device: device.clone(), dictionary, to_orthonormal, unsigned, findings })
    }

    /// The maps of `series`, which take the place of its values along `axis`. `progress` is told the number of pixels in each batch.
    pub fn maps(
        &mut self,
        series: &ArrayRef<Complex32>,
        axis: usize,
        progress: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<NDArray<f32>> {
        // The pixels are numbered as they lie in memory, so that they seldom need a copy.
        let mut sequence: Vec<usize> = (0..series.rank()).collect();
        sequence.sort_by_key(|&each| (each != axis, Reverse(series.strides()[each])));
        let permuted = series.view().permute(&sequence)?;
        let values = series.shape()[axis];
        let count = series.len() / values;
        let pixels = permuted.reshaped([values, count])?;

        let mut maps = NDArray::<f32>::zeros([rows::COUNT, count])?.on(&self.device);
        let mut strengths = NDArray::<f32>::zeros([count])?.on(&self.device);
        let batch = SearchMemory::with(&self.dictionary).batch(&self.device);
        for first in (0..count).step_by(batch) {
            let range = first..count.min(first + batch);
            let mut strengths = strengths.view_mut().slice(0, range.clone())?;
            let found = self.search(&pixels.view().slice(1, range.clone())?, &mut strengths)?;
            maps.view_mut().slice(1, range.clone())?.assign(&found)?;
            progress(range.len())?;
        }
        self.finish(&mut maps, &strengths, &self.contrast(&pixels, &strengths)?)?;

        let maps = maps.reshape([&[rows::COUNT], &permuted.shape()[1..]].concat())?;
        let mut way_back: Vec<usize> = (0..series.rank()).collect();
        way_back.sort_by_key(|&place| sequence[place]);
        maps.permute(&way_back)
    }

    /// What there is to say of all the blocks so far, in sentences for the user.
    pub fn remarks(&self) -> Result<Vec<String>> {
        self.findings.remarks(self.fit)
    }

    /// The maps of one batch of `pixels`. It also sets their `strengths`.
    fn search(&self, pixels: &ArrayRef<Complex32>, strengths: &mut ArrayRef<f32>) -> Result<NDArray<f32>> {
        let is_finite = pixels.is_finite().min(0).eval()?;
        let mut values = pixels.masked(&is_finite);
        if self.fit.takes_magnitude {
            values = values.abs().cast();
        }
        let mut scaled = NDArray::<Complex32>::zeros(pixels.shape())?.on(&self.device);
        scaled.assign(values)?;
        strengths.assign(scaled.rss(0))?;

        let mut lengths = strengths.copy()?;
        if let Some(to_orthonormal) = &self.to_orthonormal {
            scaled = to_orthonormal.matmul(&scaled)?;
            lengths.assign(scaled.rss(0))?;
        }
        scaled.update(|scaled| scaled / lengths.maximum(f32::MIN_POSITIVE))?;

        let mut maps = match &self.unsigned {
            Some(times) => times.search(&self.dictionary, &scaled)?,
            None => self.dictionary.search(&scaled)?,
        };
        maps.view_mut().index_axis(0, AMPLITUDE)?.update(|amplitude| amplitude * &lengths)?;
        Ok(maps)
    }

    /// The share of the `strengths` of `pixels` that could tell them from noise. Noise lifts all magnitudes alike, and a curve fits that
    /// well. So with magnitudes, only their change along the series counts.
    fn contrast(&self, pixels: &ArrayRef<Complex32>, strengths: &ArrayRef<f32>) -> Result<NDArray<f32>> {
        if !self.findings.has_magnitudes {
            return NDArray::ones_like(strengths);
        }
        let shares = pixels.abs() / strengths.maximum(f32::MIN_POSITIVE);
        let mean = shares.mean(0).eval()?;
        (shares - &mean).rss(0).eval()
    }

    /// The greatest residual of a good fit, as a share of a pixel's contrast. There is none if a curve can pass through any values.
    fn greatest_good_residual(&self) -> Option<f32> {
        let mut numbers = self.fit.values();
        let mut unknowns = self.fit.relaxation.model().parameters();
        if self.findings.overview.has_phases && !self.findings.has_magnitudes {
            // The values and the amplitudes are complex, and the time is not.
            numbers *= 2;
            unknowns = 2 * unknowns - 1;
        }
        let degrees_of_freedom = numbers - unknowns;
        if degrees_of_freedom == 0 {
            return None;
        }
        // Noise has a residual below r with a chance of about r to the power of the degrees of freedom.
        Some(BAD_RESIDUAL.min(CHANCE.powf(1.0 / degrees_of_freedom as f32)))
    }

    /// Applies Look and Locker's correction to `maps` if that is wanted, sets their background to 0, and adds them to the findings.
    fn finish(&mut self, maps: &mut NDArray<f32>, strengths: &ArrayRef<f32>, contrast: &ArrayRef<f32>) -> Result<()> {
        let shortest = self.dictionary.range.shortest as f32;
        let longest = self.dictionary.range.longest as f32;
        let mut time = maps.view().index_axis(0, TIME)?.copy()?;
        let is_at_end = |time: &NDArray<f32>| {
            (time.less(shortest * (1.0 + AT_END)) | time.greater(longest * (1.0 - AT_END))).eval()
        };
        let mut is_limited = is_at_end(&time)?;
        if self.fit.corrects_look_locker {
            let inversion = maps.view().index_axis(0, INVERSION)?;
            time.update(|apparent| apparent * (inversion - 1.0))?;
            let is_beyond = is_at_end(&time)?;
            is_limited.update(|is_limited| is_limited | &is_beyond)?;
        }
        maps.view_mut().index_axis(0, TIME)?.assign(time.clamp(shortest, longest))?;

        let residual = maps.view().index_axis(0, RESIDUAL)?;
        let relative = (strengths / self.findings.overview.greatest_strength.max(f32::MIN_POSITIVE)).eval()?;
        let stands_out = match (self.fit.threshold, self.greatest_good_residual()) {
            (Some(threshold), _) => relative.greater_equal(threshold as f32),
            (None, Some(good)) => relative.greater_equal(WEAK) | residual.less_equal(contrast * good),
            (None, None) => relative.greater_equal(WEAK),
        };
        let is_fitted = (stands_out & strengths.greater(0.0)).eval()?;

        let weight = relative.masked(&is_fitted);
        self.findings.pixels += strengths.len() as u64;
        self.findings.fitted += u64::from(is_fitted.sum(..).item()?);
        self.findings.at_an_end += u64::from((&is_fitted & &is_limited).sum(..).item()?);
        let inversion = maps.view().index_axis(0, INVERSION)?;
        self.findings.decaying += u64::from((&is_fitted & inversion.less(0.0)).sum(..).item()?);
        let is_missed = weight.greater_equal(STRONG) & residual.greater(MISSED);
        self.findings.missed += u64::from(is_missed.sum(..).item()?);
        self.findings.energy += f64::from(weight.square().sum(..).item()?);
        self.findings.missed_energy += f64::from((weight * residual).square().sum(..).item()?);
        maps.update(|maps| maps.masked(&is_fitted))
    }
}
