//! Coil maps by ESPIRiT (Uecker and others, Magnetic Resonance in Medicine, 2014).
//!
//! The patches of the ACS region, which is the fully sampled centre of k-space, span a subspace that all of k-space lies in. In the
//! image, the projection onto it is a coils × coils matrix at each pixel, and the coils' sensitivities are its eigenvector of
//! eigenvalue 1. Those are found on a coarse grid and interpolated. `steps.rs` has that outline in code, and this file the entry points.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

mod calibration;
mod diagnosis;
mod eigenmaps;
mod enlarge;
mod full_maps;
mod settings;
pub(super) mod steps;

pub(crate) use self::eigenmaps::SLAB_ELEMENTS;
pub(crate) use self::enlarge::enlarge;
pub use self::settings::Espirit;
pub(crate) use self::settings::Sides;
use super::estimator::MapEstimator;
use super::nlinv::CoarseImage;
use crate::mri::Acquisition;
use crate::{Complex32, NDArray, Result};

/// Coil maps, with what their estimation showed of the scan.
#[derive(Debug)]
#[non_exhaustive]
pub struct EstimatedMaps {
    /// The maps, with the scan's [image axes](Acquisition::image_axes) and one frame.
    pub values: NDArray<Complex32>,
    /// The slices, echoes or the like that seem to need [another set](Espirit::sets), numbered in row-major order from 0.
    pub folded_pieces: Vec<usize>,
    /// What the user should know before trusting the maps, in sentences.
    pub remarks: Vec<String>,
    /// For each piece that NLINV has calibrated, the image that it fitted on its coarse grid.
    pub(crate) coarse_images: Vec<CoarseImage>,
}

impl Espirit {
    /// Estimates the coil maps of `scan`. They have its [image axes](Acquisition::image_axes), and one frame.
    ///
    /// # Errors
    /// If the centre of k-space is not fully sampled over at least 6 points on each axis, or holds NaN or infinity. Also if a setting
    /// is out of range, if the scan lacks the coils or the `map` axis for several sets, or if its arrays do not fit one another.
    /// [`Nlinv`](crate::mri::Nlinv) does with a smaller centre.
    pub fn maps(&self, scan: &Acquisition) -> Result<NDArray<Complex32>> {
        Ok(self.estimate(scan)?.values)
    }

    /// Estimates the [maps](Self::maps) of `scan`, and tells which of its slices need more sets of them than they have.
    ///
    /// # Errors
    /// If the centre of k-space is not fully sampled, or the settings do not suit the scan, as for [`maps`](Self::maps).
    pub fn estimate(&self, scan: &Acquisition) -> Result<EstimatedMaps> {
        MapEstimator::Espirit(self).estimate(scan)
    }
}
