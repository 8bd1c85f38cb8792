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
mod steps;

pub(crate) use self::eigenmaps::SLAB_ELEMENTS;
pub use self::settings::Espirit;
pub(crate) use self::settings::Sides;
use crate::mri::pieces::batch::Batch;
use crate::mri::pieces::division::Division;
use crate::mri::{Acquisition, Axis};
use crate::{Complex32, NDArray, Result, View};

/// Coil maps, with what their estimation showed of the scan.
#[derive(Debug)]
#[non_exhaustive]
pub struct EstimatedMaps {
    /// The maps, as [`Espirit::maps`] gives them.
    pub values: NDArray<Complex32>,
    /// The slices, echoes or the like that seem to need [another set](Espirit::sets), numbered in row-major order from 0.
    pub folded_pieces: Vec<usize>,
}

/// The coil maps of a batch, whether given or estimated.
pub(crate) struct BatchMaps<'a> {
    /// The maps, with the axes of the batch's images.
    pub values: View<'a, Complex32>,
    /// Whether each piece seems to need another set of maps.
    pub needs_another_set: Vec<bool>,
}

impl Espirit {
    /// Estimates the coil maps of `scan`. They have its [image axes](Acquisition::image_axes), and one frame.
    ///
    /// # Errors
    /// If the centre of k-space is not fully sampled over at least 6 points on each axis, or holds NaN or infinity. Also if a setting
    /// is out of range, if the scan lacks the coils or the `map` axis for several sets, or if its arrays do not fit one another.
    pub fn maps(&self, scan: &Acquisition) -> Result<NDArray<Complex32>> {
        Ok(self.estimate(scan)?.values)
    }

    /// Estimates the [maps](Self::maps) of `scan`, and tells which of its slices need more sets of them than they have.
    ///
    /// # Errors
    /// If the centre of k-space is not fully sampled, or the settings do not suit the scan, as for [`maps`](Self::maps).
    pub fn estimate(&self, scan: &Acquisition) -> Result<EstimatedMaps> {
        let layout = scan.check()?;
        self.check(scan)?;
        let shape = layout.clone().with_len(Axis::Time, 1).with_len(Axis::Map, self.sets).shape;

        let mut folded_pieces = Vec::new();
        let division = Division::new(scan, &layout, 1)?;
        let values = division.join(&shape, &mut |batches| self.maps_of_batches(batches, &mut folded_pieces))?;
        folded_pieces.sort_unstable();
        Ok(EstimatedMaps { values, folded_pieces })
    }

    /// Estimates the maps of each of `batches`, and adds the numbers of the pieces that need another set to `folded_pieces`.
    fn maps_of_batches(&self, batches: &[Batch], folded_pieces: &mut Vec<usize>) -> Result<Vec<NDArray<Complex32>>> {
        let mut maps = Vec::new();
        for batch in batches {
            let estimate = steps::estimate(self, batch)?;
            for (&number, needs_another_set) in batch.numbers.iter().zip(estimate.needs_another_set) {
                if needs_another_set {
                    folded_pieces.push(number);
                }
            }
            maps.push(estimate.maps);
        }
        Ok(maps)
    }

    /// The maps that `batch` was given, or else estimated ones.
    pub(crate) fn unless_given<'a>(&self, batch: &Batch<'a>) -> Result<BatchMaps<'a>> {
        if let Some(maps) = &batch.maps {
            return Ok(BatchMaps { values: maps.clone(), needs_another_set: vec![false; batch.len()] });
        }
        let estimate = steps::estimate(self, batch)?;
        Ok(BatchMaps { values: estimate.maps.into(), needs_another_set: estimate.needs_another_set })
    }
}
