//! The bytes that the steps of a reconstruction with a basis take for one piece, such as a slice.
//!
//! Only what is as large as the samples grows with the frames. The images are those of the coefficients.

use super::steps::{COMPLEX, Piece, REAL};
use crate::ops::ConvolutionSizes;

/// The copies of the sampling pattern that the model and its normal form make.
const PATTERN_COPIES: f64 = 3.0;

impl Piece<'_> {
    /// What fitting the coefficients of any basis adds to taking a centre of k-space with so many `points`.
    pub(super) fn fitting_coefficients(&self, points: f64, central_samples: f64) -> f64 {
        let Some(coefficients) = self.sizes.coefficients else { return 0.0 };
        let count = coefficients as f64;
        let coils = self.sizes.coils as f64;
        if self.sizes.samples.is_none() {
            return COMPLEX * points * (self.frames as f64 * (coils + count + 1.0) + 5.0 * count * (coils + count));
        }
        // The small images are padded to twice their size along each axis.
        let padded = points * self.sizes.size.iter().map(|&len| if len > 1 { 2.0 } else { 1.0 }).product::<f64>();
        let of_images = count * (6.0 * coils * points + 2.0 * (coils + count) * padded);
        COMPLEX * (of_images + central_samples * (1.5 * count * count + 2.0 * coils))
    }

    /// A solver that holds so many `images` of so many `coefficients`, with its operator.
    pub(super) fn iterative_in_subspace(&self, images: f64, coefficients: usize) -> f64 {
        let count = coefficients as f64;
        let images = images * COMPLEX * self.voxels() * count * self.sizes.sets as f64;
        let coil_images = COMPLEX * self.voxels() * count * self.sizes.coils as f64;
        let mut held = self.own_maps() + self.sampling_pattern() + PATTERN_COPIES * REAL * self.positions();
        // The data are copied through the mask on the way back, and predicted for the residual.
        let Some(samples) = &self.sizes.samples else {
            return held + images + (self.data() + coil_images).max(self.coupled_operator(self.voxels(), coefficients));
        };

        // There is a plan for the frames, and one for each use of them as one trajectory.
        let trajectories = self.trajectories();
        held += 3.0 * samples.nufft.plan_bytes(trajectories, self.device);
        let gridding = samples.nufft.buffer_bytes(self.sizes.coils.max(coefficients), self.device);
        let there_or_back = gridding + 3.0 * self.data() + coil_images;
        let Some(toeplitz) = &samples.for_toeplitz else { return held + images + there_or_back + coil_images };

        let entries = coefficients * coefficients;
        let of_samples = entries as f64 * samples.per_frame * trajectories as f64;
        let finding_spectra = toeplitz.table_bytes(trajectories, self.device)
            + toeplitz.buffer_bytes(entries, self.device)
            + COMPLEX * (2.0 * of_samples + 1.5 * entries as f64 * toeplitz.voxels);
        let normal = REAL * of_samples + finding_spectra.max(self.coupled_operator(toeplitz.voxels, coefficients));
        held + images + there_or_back.max(normal)
    }

    /// The convolution that applies `Aᴴ A` to so many `coefficients`, on a grid of `padded` voxels.
    fn coupled_operator(&self, padded: f64, coefficients: usize) -> f64 {
        let sizes = ConvolutionSizes {
            voxels: self.voxels(),
            padded,
            images: 1,
            spectra: coefficients,
            coils: self.sizes.coils,
            sets: self.sizes.sets,
        };
        sizes.coupled_bytes(coefficients, self.device)
    }
}
