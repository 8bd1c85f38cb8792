//! Checking one piece's eigenvalues against where its blurred image has signal.

use super::calibration::Calibration;
use super::eigenmaps::Eigenmaps;
use crate::{Device, Result};

/// A blurred image has signal where it is above this share of its peak. Below, its window's ringing could pass for signal.
const FAINTEST_SIGNAL: f32 = 0.01;
/// An eigenvalue above this belongs to a set of maps, and one below the next to none.
const SURELY_A_SET: f32 = 0.9;
const SURELY_NO_SET: f32 = 0.7;
/// The share of the image's energy in pixels that need another set, above which that shows.
const MOST_FOLDED_ENERGY: f32 = 0.01;

pub(super) struct Diagnosis {
    /// Whether the first eigenvalue is at or below the crop somewhere that there is signal.
    pub crop_cuts_signal: bool,
    pub needs_another_set: bool,
}

impl Diagnosis {
    /// On `grid`, for `sets` of maps. The calibration has two more components than that, if there are enough coils.
    pub fn of(calibration: &Calibration, grid: [usize; 3], sets: usize, crop: f32) -> Result<Self> {
        let [count, coils] = [0, 1].map(|axis| calibration.components.shape()[axis]);
        let starts = calibration.components.view().reshape([1, count, coils, 1, 1, 1])?;
        let starts = starts.broadcast(crate::shape![1, count, coils, grid].lengths())?;
        let values = Eigenmaps::new(std::slice::from_ref(calibration), &starts, &Device::cpu())?.values.to_vec()?;
        let image = calibration.blurred_images(grid)?.rss(&[0]).eval()?.to_vec()?;
        let peak = image.iter().copied().fold(0.0, f32::max);

        let mut crop_cuts_signal = false;
        let mut energy = 0.0;
        let mut folded_energy = 0.0;
        for (pixel, &brightness) in image.iter().enumerate() {
            let eigenvalue = |set: usize| values.get(set * image.len() + pixel).copied().unwrap_or(0.0);
            crop_cuts_signal |= brightness > FAINTEST_SIGNAL * peak && eigenvalue(0) <= crop;
            energy += brightness * brightness;
            // Strong noise raises all the eigenvalues, and folding only one more.
            if sets + 1 < coils && eigenvalue(sets) > SURELY_A_SET && eigenvalue(sets + 1) < SURELY_NO_SET {
                folded_energy += brightness * brightness;
            }
        }
        Ok(Self { crop_cuts_signal, needs_another_set: folded_energy > MOST_FOLDED_ENERGY * energy })
    }
}
