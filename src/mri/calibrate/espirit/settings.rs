//! What a user can set of ESPIRiT, and the sizes that it works with by default.

use crate::mri::{Acquisition, Axis};
use crate::{Error, Result};

/// The least and the greatest side of an ACS region, the fully sampled centre of k-space that maps are calibrated on.
pub(super) const LEAST_ACS_SIDE: usize = 6;
const GREATEST_ACS_SIDE: usize = 64;
/// The eigenvalue below which a map is 0, unless the user sets another.
pub(super) const USUAL_CROP: f32 = 0.8;

/// The longest sides of what ESPIRiT works on, in points of k-space or in pixels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sides {
    /// The side of the ACS region.
    pub calibration: usize,
    /// The side of the kernel that slides over that region.
    pub kernel: usize,
    /// The side of the grid that the eigenproblems are solved on. Maps are smooth, so they are interpolated from there.
    pub coarse: usize,
    /// The side of the grid on which the eigenvalues are checked against the image.
    pub(super) diagnosis: usize,
}

const FOR_IMAGES: Sides = Sides { calibration: 24, kernel: 6, coarse: 64, diagnosis: 24 };
/// Long readouts gather phase, which moves the echo of some parts of the object out of a smaller region.
const FOR_NON_CARTESIAN_IMAGES: Sides = Sides { calibration: 32, ..FOR_IMAGES };
const FOR_VOLUMES: Sides = Sides { calibration: 20, kernel: 5, coarse: 40, diagnosis: 16 };

/// The settings of ESPIRiT.
///
/// The calibration (ACS) region is the fully sampled centre of k-space: of its average over time for a series, and after gridding for
/// non-Cartesian data. Maps have a root sum of squares of 1, or are 0 where they are [cropped](Self::crop). Their phase is
/// relative to the coils' first principal component.
///
/// ```
/// use larmor::mri::{Espirit, Phantom};
/// let scan = Phantom::new(&[48, 48])?.coils(4).simulate()?;
/// let maps = Espirit::default().maps(&scan.acquisition)?;
/// assert!((maps.rss(3).max(..).item()? - 1.0).abs() < 1e-3);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Espirit {
    pub(crate) sets: usize,
    /// The side of the ACS region, if the user has set it.
    calibration: Option<usize>,
    pub(super) threshold: f32,
    /// The crop, if the user has set it.
    pub(super) crop: Option<f32>,
}

impl Default for Espirit {
    fn default() -> Self {
        Self { sets: 1, calibration: None, threshold: 1e-3, crop: None }
    }
}

impl Espirit {
    /// Sets the number of sets of maps, which is 1 by default. A second one helps where the object is larger than the field of view.
    pub fn sets(self, sets: usize) -> Self {
        Self { sets, ..self }
    }

    /// Sets the longest side of the calibration (ACS) region: by default 24, or 32 for a non-Cartesian image and 20 for a volume.
    pub fn calibration_size(self, side: usize) -> Self {
        Self { calibration: Some(side), ..self }
    }

    /// Sets which singular vectors of the calibration matrix count as signal: those whose squared singular value is above this share
    /// of the greatest. It is 0.001 by default.
    pub fn threshold(self, threshold: f32) -> Self {
        Self { threshold, ..self }
    }

    /// Sets the eigenvalue below which a map is 0.
    ///
    /// By default it is 0.8, unless that would cut off signal: if the calibration region's blurred image is above 1% of its peak
    /// in any such pixel, that slice's first set is not cropped at all.
    pub fn crop(self, crop: f32) -> Self {
        Self { crop: Some(crop), ..self }
    }

    /// Checks that the settings are in range, and that `scan` has the coils and the axis for their sets.
    pub(crate) fn check(&self, scan: &Acquisition) -> Result<()> {
        let needs = |what: &str| Err(Error::invalid(format!("ESPIRiT needs {what}")));
        let sets = self.sets;
        if sets == 0 {
            return needs("at least one set of maps");
        }
        if sets > scan.len_of(Axis::Coil) {
            return needs(&format!("at least as many coils as its {sets} sets"));
        }
        if sets > 1 && scan.axes.position(Axis::Map).is_none() {
            return needs(&format!("a 'map' axis for its sets, and the axes are {}", scan.axes));
        }

        let crop = self.crop.unwrap_or(USUAL_CROP);
        let threshold = self.threshold;
        if !(0.0..1.0).contains(&crop) || !(1e-6..1.0).contains(&threshold) {
            return needs(&format!(
                "a crop from 0 and a threshold from 1e-6, both under 1, not {crop} and {threshold}"
            ));
        }
        if let Some(side) = self.calibration
            && !(LEAST_ACS_SIDE..=GREATEST_ACS_SIDE).contains(&side)
        {
            return needs(&format!("a calibration size from {LEAST_ACS_SIDE} to {GREATEST_ACS_SIDE}"));
        }
        Ok(())
    }

    /// The sides that ESPIRiT works with for an image of `size`.
    pub(crate) fn sides(&self, size: [usize; 3], is_cartesian: bool) -> Sides {
        let is_volume = !size.contains(&1);
        let usual = if is_volume {
            FOR_VOLUMES
        } else if is_cartesian {
            FOR_IMAGES
        } else {
            FOR_NON_CARTESIAN_IMAGES
        };
        Sides { calibration: self.calibration.unwrap_or(usual.calibration), ..usual }
    }
}
