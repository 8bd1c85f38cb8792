//! The last step of ESPIRiT: from eigenvectors on a coarse grid to coil maps of the image's size.
//!
//! The eigenvectors and their eigenvalues are interpolated. One factor for each pixel then gives the maps a root sum of squares of 1,
//! sets their phase by a principal component of the coils, and crops them where the eigenvalue is low.

use super::eigenmaps::{COIL_AXIS, Eigenmaps, FIRST_SPATIAL_AXIS};
use super::enlarge::{align_phases, enlarge};
use crate::ops::Axes;
use crate::{Complex32, NDArray, Result};

/// Enlarges `coarse` to maps of `size`, as pieces × sets × coils × space. They are in phase with the coils' principal `components`,
/// and 0 where their eigenvalue is not above `crop_thresholds`.
pub(super) fn full_maps(
    coarse: Eigenmaps,
    size: [usize; 3],
    components: &NDArray<Complex32>,
    crop_thresholds: &NDArray<f32>,
) -> Result<NDArray<Complex32>> {
    let Eigenmaps { values: mut eigenvalues, vectors: mut maps } = coarse;
    let mut enlarged_overlaps = None;
    for (place, &len) in size.iter().enumerate().rev() {
        let axis = FIRST_SPATIAL_AXIS + place;
        if maps.shape()[axis] < len {
            align_phases(&mut maps, COIL_AXIS, axis)?;
            // Enlarging is linear, so finding the overlaps first spares a pass over the full maps.
            enlarged_overlaps = Some(enlarge(&overlaps_with(components, &maps)?, axis, len)?);
            maps = enlarge(&maps, axis, len)?;
            eigenvalues = enlarge(&eigenvalues, axis, len)?;
        }
    }
    let overlaps = match enlarged_overlaps {
        Some(overlaps) => overlaps,
        None => overlaps_with(components, &maps)?,
    };

    // Where the component vanishes, any phase will do.
    let magnitudes = overlaps.abs().eval()?;
    let phase_factors = magnitudes.greater(0.0).select(&overlaps / &magnitudes, Complex32::ONE);
    let is_kept = eigenvalues.greater(crop_thresholds).cast::<f32>();
    let norms = maps.rss(Axes::keep(COIL_AXIS)).maximum(1e-6);
    let factors = (phase_factors * (is_kept / norms)).eval()?;
    maps.update(|maps| maps * &factors)?;
    Ok(maps)
}

/// The inner product over the coils of `maps` with `components`, at each pixel.
fn overlaps_with(components: &NDArray<Complex32>, maps: &NDArray<Complex32>) -> Result<NDArray<Complex32>> {
    (components * maps.conj()).sum(Axes::keep(COIL_AXIS)).eval()
}
