//! Prewhitening: mixing the coils so that their noise is uncorrelated and equally strong.

use crate::mri::{Acquisition, Axis, CoilMatrix, Correction, Scope, Survey};
use crate::ops::Axes;
use crate::{Complex32, NDArray, Result};

/// Prewhitens a scan by its noise samples, and takes those away.
pub(crate) struct Prewhitening {
    /// What the data are also multiplied by, so that the image of the whole scan keeps its scale.
    pub gain: f32,
    /// Whether given maps are scaled at each pixel, so that their sum of squares over the coils stays what it was. A solver allows for
    /// a change in that, but a sum of conjugate map times coil image does not.
    pub keeps_map_power: bool,
}

impl Correction for Prewhitening {
    fn apply(&self, mut scan: Acquisition) -> Result<Acquisition> {
        let matrix = scan.whitening()?;
        scan.noise = None;
        let Some(matrix) = matrix else { return Ok(scan) };

        let coil_axis = scan.image_axes().position(Axis::Coil);
        let mut power_before = None;
        if self.keeps_map_power
            && let Some(maps) = &scan.maps
        {
            power_before = Some(power(maps, coil_axis)?);
        }
        let mut scan = scan.mix_coils(&matrix.times(self.gain)?)?;
        if let Some(power_before) = power_before
            && let Some(maps) = &mut scan.maps
        {
            let gains = (&power_before / power(maps, coil_axis)?.maximum(f32::MIN_POSITIVE)).eval()?;
            maps.update(|maps| maps * &gains)?;
        }
        Ok(scan)
    }

    fn scope(&self) -> Scope {
        Scope::ManyFrames
    }
}

impl Prewhitening {
    /// The root mean square that the noise samples of `scan` will have, unless it has none or they are 0.
    pub fn noise_level(&self, scan: &Acquisition) -> Result<Option<f32>> {
        let Some(noise) = &scan.noise else { return Ok(None) };
        let level = self.gain * noise.norm().item()? / (noise.len() as f32).sqrt();
        Ok(level.is_normal().then_some(level))
    }
}

impl Acquisition {
    /// Prewhitens the noise, and takes the noise samples away. The image keeps its overall scale.
    ///
    /// Without noise samples, with only zeros for them, or with one coil, nothing else changes.
    ///
    /// # Errors
    /// If there are fewer than two noise samples for each coil, or the scan's arrays do not fit each other.
    pub fn whiten(self) -> Result<Self> {
        let mut gain = 1.0;
        if self.whitening()?.is_some() {
            gain = Survey::of_levels(&self, 1)?.whitening_gain();
        }
        Prewhitening { gain, keeps_map_power: false }.apply(self)
    }

    /// The matrix that prewhitens it, unless there is nothing to prewhiten.
    pub(crate) fn whitening(&self) -> Result<Option<CoilMatrix>> {
        let Some(noise) = &self.noise else { return Ok(None) };
        if self.len_of(Axis::Coil) == 1 || noise.is_empty() || noise.norm_max().item()? == 0.0 {
            return Ok(None);
        }
        CoilMatrix::whitening(noise, 0).map(Some)
    }
}

/// The sum of the squared magnitudes of `maps` over their coils, at each pixel.
fn power(maps: &NDArray<Complex32>, coil_axis: Option<usize>) -> Result<NDArray<f32>> {
    maps.abs2().sum(Axes::keep(coil_axis.as_slice())).eval()
}
