//! How strongly each piece is regularised.
//!
//! A solver divides a piece's data by a scale, which is the same as multiplying the weights of its sparse penalties by it. So the
//! pieces of a batch share their penalties, and each has a scale of its own.

use rayon::prelude::*;

use crate::linop::Pieces;
use crate::mri::Reconstruction;
use crate::mri::calibrate::noise::Noise;
use crate::mri::calibrate::survey::piece_peaks;
use crate::mri::pieces::batch::{Batch, COILS, PIECES};
use crate::ops::Axes;
use crate::{Device, Result};

/// The noise in the back-projection, relative to the image's peak, that the usual weights suit.
const USUAL_NOISE: f32 = 0.0035;
/// More would smooth the image away. It guards against an estimate that has taken signal for noise.
const GREATEST_FACTOR: f32 = 50.0;
/// Noise readouts only bound the image readouts' noise, as those may be averaged or have another bandwidth.
const MOST_OVER_MEASURED: f32 = 2.0;

/// How strongly one piece is regularised.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weighting {
    /// What the data are divided by before a weight applies.
    pub scale: f32,
    /// What the weights of sparse penalties are multiplied by.
    pub factor: f32,
    /// If the factor follows from it.
    pub noise: Option<f32>,
}

impl Weighting {
    /// The weighting of each piece of `batch`.
    pub fn of(settings: &Reconstruction, batch: &Batch, follows_noise: bool) -> Result<Vec<Self>> {
        let (None, Some(survey)) = (settings.scale, &settings.survey) else {
            return Ok(vec![Self { scale: settings.scale.unwrap_or(1.0), factor: 1.0, noise: None }; batch.len()]);
        };
        let mut weightings = Vec::new();
        for strength in map_strengths(batch)? {
            weightings.push(Self { scale: normal_or_one(survey.peak() * strength), factor: 1.0, noise: None });
        }
        if !follows_noise {
            return Ok(weightings);
        }

        let noises: Vec<Noise> =
            (0..batch.len()).into_par_iter().map(|piece| Noise::of(batch, piece)).collect::<Result<_>>()?;
        for ((weighting, noise), peak) in weightings.iter_mut().zip(noises).zip(piece_peaks(batch)?) {
            let deviation =
                noise.deviation.min(settings.measured_noise.map_or(f32::MAX, |measured| MOST_OVER_MEASURED * measured));
            // Without noise, the weight only has aliasing to remove, which is as strong as the piece's own image.
            let for_noise = deviation * noise.samples_per_pixel.sqrt() / USUAL_NOISE;
            let level = for_noise.max(peak).min(GREATEST_FACTOR * peak);
            weighting.factor = normal_or_one(level / survey.peak());
            weighting.noise = Some(deviation);
        }
        Ok(weightings)
    }

    /// What the solver divides the data by.
    pub fn solver_scale(&self) -> f32 {
        normal_or_one(self.scale * self.factor)
    }
}

/// An empty piece has the same image at any scale.
fn normal_or_one(scale: f32) -> f32 {
    if scale.is_normal() { scale } else { 1.0 }
}

/// For each piece. Maps that are some factor too strong make the image that much too weak, and its data term too heavy.
fn map_strengths(batch: &Batch) -> Result<Vec<f32>> {
    let Some(maps) = &batch.maps else { return Ok(vec![1.0; batch.len()]) };
    let sizes = maps.rss(Axes::keep(&[COILS])).eval()?.on(&Device::cpu());
    let pieces = Pieces::along(PIECES, sizes.shape());
    let strengths = (&sizes * (&sizes / sizes.rss(pieces.within()))).rss(pieces.within()).eval()?.to_vec()?;
    Ok(strengths.into_iter().cycle().take(batch.len()).collect())
}
