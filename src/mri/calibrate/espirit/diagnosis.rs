//! Checking the eigenvalues of one piece, such as a slice, against where its blurred image has signal.
//!
//! An eigenvalue is near 1 wherever a set of maps is needed. If the first is low where there is signal, cropping would cut that off.
//! If one more is high than there are sets, the object folds over, because it is larger than the field of view.

use super::calibration::Calibration;
use super::eigenmaps::Eigenmaps;
use crate::{Device, Result};

/// A blurred image has signal where it is above this share of its peak. Below, its window's ringing could pass for signal.
const FAINTEST_SIGNAL: f32 = 0.01;
/// An eigenvalue above this belongs to a set of maps.
const SURELY_A_SET: f32 = 0.9;
/// An eigenvalue below this belongs to no set of maps.
const SURELY_NO_SET: f32 = 0.7;
/// Folding shows in the image when more than this share of its energy is in pixels that need another set.
const MOST_FOLDED_ENERGY: f32 = 0.01;

/// Whether the crop and the number of sets suit one piece.
pub(super) struct Diagnosis {
    /// Whether the first eigenvalue is at or below the crop somewhere that there is signal.
    pub crop_cuts_signal: bool,
    pub needs_another_set: bool,
}

impl Diagnosis {
    /// Diagnoses `sets` of maps that are cropped at the eigenvalue `crop`, from the pixels of a small `grid`. The calibration must have
    /// two more principal components than there are sets, or one for each coil.
    pub fn of(calibration: &Calibration, grid: [usize; 3], sets: usize, crop: f32) -> Result<Self> {
        let coils = calibration.components.shape()[1];
        let eigenvalues = leading_eigenvalues(calibration, grid)?;
        let image = calibration.blurred_images(grid)?.rss(0).eval()?.to_vec()?;
        let peak = image.iter().copied().fold(0.0, f32::max);

        let mut crop_cuts_signal = false;
        let mut energy = 0.0;
        let mut folded_energy = 0.0;
        for (pixel, &brightness) in image.iter().enumerate() {
            let eigenvalue = |set: usize| eigenvalues.get(set * image.len() + pixel).copied().unwrap_or(0.0);
            let has_signal = brightness > FAINTEST_SIGNAL * peak;
            crop_cuts_signal |= has_signal && eigenvalue(0) <= crop;

            // Strong noise raises all the eigenvalues, and folding only one more.
            let is_folded = sets + 1 < coils && eigenvalue(sets) > SURELY_A_SET && eigenvalue(sets + 1) < SURELY_NO_SET;
            energy += brightness * brightness;
            if is_folded {
                folded_energy += brightness * brightness;
            }
        }
        Ok(Self { crop_cuts_signal, needs_another_set: folded_energy > MOST_FOLDED_ENERGY * energy })
    }
}

/// As many eigenvalues at each pixel of `grid` as the calibration has principal components: all the first ones, then the second ones,
/// and so on.
fn leading_eigenvalues(calibration: &Calibration, grid: [usize; 3]) -> Result<Vec<f32>> {
    let count = calibration.components.shape()[0];
    let coils = calibration.components.shape()[1];
    let starts = calibration.components.view().reshape([1, count, coils, 1, 1, 1])?;
    let starts = starts.broadcast(crate::shape![1, count, coils, grid].lengths())?;
    Eigenmaps::new(std::slice::from_ref(calibration), &starts, &Device::cpu())?.values.to_vec()
}
