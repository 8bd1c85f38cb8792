//! The warning for a series of changing contrast whose images share no centre of k-space.
//!
//! Coil maps then come from lines that each have the contrast of other echoes, and can take the resulting ghost for the object.

use super::Reconstruction;
use crate::mri::{Acquisition, Algorithm, Axis};
use crate::ops::Axes;
use crate::{Complex32, Device, Result};

/// So many central points along each axis are looked at. Any calibration region has them, and interleaved sampling differs among them.
const CENTRE_SIDE: usize = 3;

impl Reconstruction {
    /// A warning if `algorithm` is to estimate the maps of `scan` from a centre that is pieced together from different contrasts.
    pub(super) fn warn_of_unshared_centre(
        &self,
        algorithm: &dyn Algorithm,
        scan: &Acquisition,
    ) -> Result<Option<String>> {
        let changes_contrast = scan.series_axis() == Axis::Echo || self.solving.basis.is_some();
        let estimates_maps = algorithm.uses_maps() && scan.maps.is_none() && scan.len_of(Axis::Coil) > 1;
        // Spokes and spirals all cross the centre.
        let uses_own_lines = scan.calibration.is_none() && scan.axes.is_cartesian();
        if !(changes_contrast && estimates_maps && uses_own_lines) || shares_centre(scan)? {
            return Ok(None);
        }
        Ok(Some(format!(
            "warning: the {} share no centre of k-space, so estimated coil maps mix their contrasts and may leave a ghost; \
             give maps from a calibration scan",
            scan.series_axis().plural()
        )))
    }
}

/// Whether all the images of the series of a Cartesian `scan` have the same central samples.
fn shares_centre(scan: &Acquisition) -> Result<bool> {
    let mut shape = scan.kspace.shape().to_vec();
    for axis in scan.axes.spatial() {
        shape[axis] = shape[axis].min(CENTRE_SIDE);
    }
    let mut centre = scan.kspace.pad_or_crop(&shape)?.on(&Device::cpu());
    if let Some(mask) = &scan.mask {
        let mask = mask.view().broadcast(scan.kspace.shape())?.pad_or_crop(&shape)?.on(&Device::cpu());
        centre.update(|centre| centre.masked(&mask))?;
    }

    let coils = scan.axes.position(Axis::Coil);
    let series = scan.axes.position(Axis::Time);
    let is_sampled = centre.not_equal(Complex32::ZERO).max(Axes::keep(coils.as_slice())).eval()?;
    let in_some = is_sampled.max(Axes::keep(series.as_slice()));
    Ok(is_sampled.equal(in_some).min(..).item()? != 0)
}
