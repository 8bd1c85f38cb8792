//! Prewhitening: mixing the coils so that their noise is uncorrelated and equally strong.

use crate::mri::{Acquisition, Axis, CoilMatrix, Correction, Scope, Survey};
use crate::ops::Axes;
use crate::{Complex32, NDArray, Result};

/// Prewhitens a scan by its noise samples, and takes those away.
pub(crate) struct Prewhitening {
    /// What the data are also multiplied by, so that the image of the whole scan keeps its scale.
    pub gain: f32,
}

impl Correction for Prewhitening {
    fn apply(&self, mut scan: Acquisition) -> Result<Acquisition> {
        let matrix = scan.whitening()?;
        scan.noise = None;
        match matrix {
            Some(matrix) => scan.mix_coils(&matrix.times(self.gain)?),
            None => Ok(scan),
        }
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
        Prewhitening { gain }.apply(self)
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

/// The sum of squares of a scan's given maps over the coils, before prewhitening changes it.
///
/// A solver allows for that change. A sum of conjugate map times coil image does not, and needs it undone.
pub(crate) struct MapPower(NDArray<f32>);

impl MapPower {
    /// The power of the maps of `scan`, if it has maps and is still to be prewhitened.
    pub fn before_whitening(scan: &Acquisition) -> Result<Option<Self>> {
        match (&scan.maps, &scan.noise) {
            (Some(maps), Some(_)) => Ok(Some(Self(power(maps, scan.image_axes().position(Axis::Coil))?))),
            _ => Ok(None),
        }
    }

    /// Scales the maps of `scan` at each pixel, so that combining the coils by them gives the image that it gave before.
    pub fn restore(&self, scan: &mut Acquisition) -> Result<()> {
        scan.make_writable()?;
        let coil_axis = scan.image_axes().position(Axis::Coil);
        let Some(maps) = &mut scan.maps else { return Ok(()) };
        let gains = (&self.0 / power(maps, coil_axis)?.maximum(f32::MIN_POSITIVE)).eval()?;
        maps.update(|maps| maps * &gains)
    }
}

/// The sum of the squared magnitudes of `maps` over their coils, at each pixel.
fn power(maps: &NDArray<Complex32>, coil_axis: Option<usize>) -> Result<NDArray<f32>> {
    maps.abs2().sum(Axes::keep(coil_axis.as_slice())).eval()
}
