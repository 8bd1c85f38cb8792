//! Weighting the non-Cartesian samples of a batch for gridding.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use super::batch::{Batch, COILS, PIECES, SAMPLES, SHOTS, TIME};
use crate::ops::{Axes, Nufft};
use crate::{Complex32, NDArray, Result};

const DENSITY_ITERATIONS: usize = 9;

impl Batch<'_> {
    /// The k-space times the given density weights, or else estimated ones, with 0 for what the mask hides. `nufft` is the batch's.
    pub fn weighted_kspace(&self, nufft: &Nufft) -> Result<NDArray<Complex32>> {
        let density = match &self.density {
            Some(density) => density.clone(),
            None => self.estimated_density(nufft)?.into(),
        };
        let mut weighted = &self.kspace * density;
        if let Some(mask) = &self.mask {
            weighted = weighted.masked(mask);
        }
        weighted.eval()
    }

    /// The area that each sample stands for among those that any coil took, so that hiding a spoke is the same as leaving it out.
    /// Frames and pieces that have the same samples share one index.
    pub fn estimated_density(&self, nufft: &Nufft) -> Result<NDArray<f32>> {
        let taken = self.sampled()?.max(Axes::keep(COILS)).eval()?;
        let trajectories = self.points.as_ref().map_or(1, |points| points.shape()[0]);
        let frames = trajectories.max(taken.shape()[TIME]);
        let pieces = taken.shape()[PIECES];
        let shape = [frames, pieces, 1, 1, self.kspace.shape()[SHOTS], self.kspace.shape()[SAMPLES]];
        let taken = taken.view().broadcast(&shape)?;

        let mut density = Vec::with_capacity(taken.len());
        for frame in 0..frames {
            let trajectory = if trajectories == 1 { 0 } else { frame };
            for piece in 0..pieces {
                let is_taken = taken.clone().index_axis(PIECES, piece)?.index_axis(TIME, frame)?.to_vec()?;
                density.extend(nufft.density_of_taken(trajectory, &is_taken, DENSITY_ITERATIONS, &self.device)?);
            }
        }
        Ok(NDArray::from_vec(shape, density)?.on(&self.device))
    }
}
