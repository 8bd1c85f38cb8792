//! How strongly each piece is regularised.
//!
//! A solver divides a piece's data by a scale, which is the same as multiplying the weights of its sparse penalties by it. So the
//! pieces of a batch share their penalties, and each has a scale of its own.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use rayon::prelude::*;

use crate::linop::Pieces;
use crate::mri::calibrate::noise::Noise;
use crate::mri::calibrate::survey::piece_peaks;
use crate::mri::pieces::batch::{Batch, COILS, PIECES};
use crate::mri::pieces::division::{Division, LONGEST_BATCH};
use crate::mri::{Acquisition, Regulariser, Survey};
use crate::ops::Axes;
use crate::{Device, Result};

/// The noise in the back-projection, relative to the image's peak, that the usual weights suit.
const USUAL_NOISE: f32 = 0.0035;
/// More would smooth the image away. It guards against an estimate that has taken signal for noise.
const GREATEST_FACTOR: f32 = 50.0;
/// Noise readouts only bound the image readouts' noise, as those may be averaged or have another bandwidth.
const MOST_OVER_MEASURED: f32 = 2.0;

/// The noise in the back-projection, relative to the image's peak, that the usual low-rank weight suits.
const USUAL_NOISE_FOR_LOW_RANK: f32 = 0.0023;
/// Past the usual noise, a low-rank weight rises faster than the noise does, up to this many times as much. It then removes most of the
/// noise's singular values. A clean scan has detail among those, and keeps more of them.
const GREATEST_LOW_RANK_RISE: f32 = 3.2;

/// What the weights of a piece follow.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WeightRule {
    /// They are as given, for all pieces.
    Fixed,
    /// They follow the piece's own peak and noise, as suits a sparse image.
    Sparse,
    /// They follow the piece's own peak and noise, as suits a series of low rank.
    LowRank,
}

impl WeightRule {
    /// The rule for `regularisers`, whose weights are fixed unless they are `weights_from_noise`.
    pub fn of(regularisers: &[Regulariser], weights_from_noise: bool) -> Self {
        let has_low_rank = regularisers.iter().any(|term| term.is_low_rank());
        let has_sparsity = regularisers.iter().any(|term| !term.is_low_rank() && !term.is_quadratic());
        if !weights_from_noise {
            Self::Fixed
        } else if has_low_rank && !has_sparsity {
            Self::LowRank
        } else {
            Self::Sparse
        }
    }

    /// What the usual weights are multiplied by, for an image with this `peak` and this much `noise` in its back-projection.
    ///
    /// It is at least the peak: without noise, the weight only has aliasing to remove, which is as strong as the image itself.
    fn level(self, noise: f32, peak: f32) -> f32 {
        if self != Self::LowRank {
            return (noise / USUAL_NOISE).max(peak).min(GREATEST_FACTOR * peak);
        }
        let over_usual = (noise / peak).min(GREATEST_FACTOR * USUAL_NOISE) / USUAL_NOISE_FOR_LOW_RANK;
        peak * (over_usual * over_usual.cbrt().min(GREATEST_LOW_RANK_RISE)).max(1.0)
    }
}

/// How strongly one piece is regularised.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weighting {
    /// What the data are divided by before a weight applies.
    pub scale: f32,
    /// What the weights of sparse penalties are multiplied by.
    pub factor: f32,
    /// The estimated noise, if the factor follows from it.
    pub noise: Option<f32>,
}

impl Weighting {
    /// The weighting of each piece of `batch`, by `rule`.
    pub(super) fn of(batch: &Batch, rule: WeightRule) -> Result<Vec<Self>> {
        let plain = |scale| Self { scale, factor: 1.0, noise: None };
        if let Some(scale) = batch.levels.given_scale {
            return Ok(vec![plain(scale); batch.len()]);
        }
        let Some(scan_peak) = batch.levels.peak else { return Ok(vec![plain(1.0); batch.len()]) };
        let strengths = map_strengths(batch)?;
        let mut weightings: Vec<Self> =
            strengths.into_iter().map(|strength| plain(normal_or_one(scan_peak * strength))).collect();
        if rule == WeightRule::Fixed {
            return Ok(weightings);
        }

        let noises: Vec<Noise> =
            (0..batch.len()).into_par_iter().map(|piece| noise_of(batch, piece)).collect::<Result<_>>()?;
        for ((weighting, noise), peak) in weightings.iter_mut().zip(noises).zip(piece_peaks(batch)?) {
            let mut deviation = noise.deviation;
            if rule == WeightRule::LowRank
                && let Some(between_frames) = noise.between_frames
            {
                deviation = deviation.min(between_frames);
            }
            let level = rule.level(deviation * noise.samples_per_pixel.sqrt(), peak);
            weighting.factor = normal_or_one(level / scan_peak);
            weighting.noise = Some(deviation);
        }
        Ok(weightings)
    }

    /// What the solver divides the data by.
    pub fn solver_scale(&self) -> f32 {
        normal_or_one(self.scale * self.factor)
    }
}

impl Acquisition {
    /// What a solver should divide the data by, so that a weight λ means what it does for larmor's regularisers, whatever the scanner's
    /// units: an [estimate of the image's peak](Survey::peak), times the strength of the scan's maps. Give it to
    /// [`LeastSquares::scale`](crate::solve::LeastSquares::scale).
    ///
    /// In an [`Algorithm`](crate::mri::Algorithm), the peak is that of the whole scan and not of the piece at hand, and a
    /// [scale that the user gave](crate::mri::Reconstruction::scale) takes its place.
    ///
    /// # Errors
    /// If the scan's arrays do not fit each other.
    pub fn scale(&self) -> Result<f32> {
        let levels = self.internal.levels;
        if let Some(scale) = levels.given_scale {
            return Ok(scale);
        }
        let peak = match levels.peak {
            Some(peak) => peak,
            None => Survey::of_levels(self, 1)?.peak(),
        };
        let mut strength: f32 = 0.0;
        let mut division = Division::new(self, &self.check()?, LONGEST_BATCH)?;
        while let Some((_, batch)) = division.next_batch()? {
            strength = map_strengths(&batch)?.into_iter().fold(strength, f32::max);
        }
        Ok(normal_or_one(peak * strength))
    }
}

/// The estimated noise of one `piece` of `batch`, within what any noise readouts allow.
pub(super) fn noise_of(batch: &Batch, piece: usize) -> Result<Noise> {
    let greatest = batch.levels.measured_noise.map_or(f32::MAX, |measured| MOST_OVER_MEASURED * measured);
    let mut noise = Noise::of(batch, piece)?;
    noise.deviation = noise.deviation.min(greatest);
    Ok(noise)
}

/// `scale`, unless it is 0 or not finite. An empty piece has the same image at any scale.
fn normal_or_one(scale: f32) -> f32 {
    if scale.is_normal() { scale } else { 1.0 }
}

/// The typical root sum of squares of each piece's given maps, or 1 if there are none. Maps that are some factor too strong make the
/// image that much too weak, and its data term too heavy.
fn map_strengths(batch: &Batch) -> Result<Vec<f32>> {
    let Some(maps) = &batch.maps else { return Ok(vec![1.0; batch.len()]) };
    let sizes = maps.rss(Axes::keep(COILS)).eval()?.on(&Device::cpu());
    let pieces = Pieces::along(PIECES, sizes.shape());
    let strengths = (&sizes * (&sizes / sizes.rss(pieces.within()))).rss(pieces.within()).eval()?.to_vec()?;
    Ok(strengths.into_iter().cycle().take(batch.len()).collect())
}
