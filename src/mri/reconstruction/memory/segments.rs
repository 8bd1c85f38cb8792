//! The bytes that correcting off-resonance adds to the work on one piece, such as a slice. Each time segment takes a NUFFT of its
//! own, and in the normal form an image and a spectrum.

use super::Work;
use super::steps::{COMPLEX, FITTING_MARGIN, Piece, SURVEYED_SIDE};
use crate::linop::suits_toeplitz;
use crate::mri::calibrate::nlinv::coarse_grid;
use crate::ops::ConvolutionSizes;

/// For each segment, the fit of the centre of k-space holds about this many sets of small coil images: two, and their padded spectra.
const FITTED_IMAGES_PER_SEGMENT: f64 = 10.0;

impl Piece<'_> {
    /// What the time segments add to the largest step.
    pub fn time_segments(&self) -> f64 {
        let (Some(segments), Some(samples)) = (self.sizes.segments, &self.sizes.samples) else { return 0.0 };
        let count = segments.normal as f64;
        let image = COMPLEX * self.voxels() * self.frames as f64;

        let side = self.sizes.sides.map_or(SURVEYED_SIDE, |sides| sides.calibration) + FITTING_MARGIN;
        let espirit_voxels: usize = self.sizes.size.iter().map(|&len| len.min(side)).product();
        let nlinv_voxels: usize = self.sizes.sides.map_or(0, |_| coarse_grid(self.sizes.size).iter().product());
        let small_voxels = espirit_voxels.max(nlinv_voxels) as f64;
        let fitting = count * FITTED_IMAGES_PER_SEGMENT * COMPLEX * small_voxels * self.sizes.coils as f64;
        // One segment's coil images and samples, and its phases with the frequencies that they come from.
        let transforming = self.coil_images() + self.data() + 2.0 * image;

        let is_convolved =
            matches!(self.sizes.work, Work::Iterative(_)) && suits_toeplitz(&self.sizes.size, segments.normal);
        let Some(toeplitz) = samples.for_toeplitz.as_ref().filter(|_| is_convolved) else {
            // Gridding there and back holds coil images and samples between its factors too.
            let is_iterative = matches!(self.sizes.work, Work::Iterative(_));
            return fitting.max(if is_iterative { 3.0 * transforming } else { transforming });
        };
        let spectra = segments.normal * self.trajectories();
        let finding_spectra = toeplitz.buffer_bytes(segments.normal, self.device)
            + COMPLEX * spectra as f64 * (samples.per_frame + 1.5 * toeplitz.voxels);
        let convolution = ConvolutionSizes {
            voxels: self.voxels(),
            padded: toeplitz.voxels,
            images: segments.normal * self.frames,
            spectra,
            coils: self.sizes.coils,
            sets: self.sizes.sets,
        };
        // The phases, and the images before and after the convolution.
        let images = count * image * (1 + 2 * self.sizes.sets) as f64;
        fitting.max(transforming + images + finding_spectra.max(convolution.bytes(self.device)))
    }
}
