//! The sweeps of readouts under a constant gradient, such as the lines of a FLASH reference.

use super::{SAME_POSITION, Sweep, WIDEST_STEP};
use crate::mri::read::readouts::cartesian::StatedCentre;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::Encoding;

/// What places evenly spaced samples on the grid of a scan's images.
pub(super) struct EvenSampling<'a> {
    encodings: &'a [Encoding],
    image: &'a Encoding,
    centre: StatedCentre,
    /// How far apart the samples of a readout with the images' encoding are, in steps of the grid.
    image_step: f64,
}

impl<'a> EvenSampling<'a> {
    /// The sampling of the image lines in `rows`, which have the encoding `image` and a sample at every `image_step` of its grid.
    pub fn new(measurement: &'a Measurement, image: &'a Encoding, rows: &[usize], image_step: f64) -> Self {
        let centre = StatedCentre::new(image, measurement.headers_of(rows));
        Self { encodings: &measurement.header.encodings, image, centre, image_step }
    }

    /// The sweep of `readout` by the field of view of its own encoding, unless that does not cover the images'.
    pub fn sweep(&self, readout: &ReadoutHeader) -> Option<Sweep> {
        let own = self.encodings.get(usize::from(readout.encoding))?;
        let step = self.image.encoded.field_of_view[0] / own.encoded.field_of_view[0];
        if !step.is_normal() || (step - 1.0).abs() < SAME_POSITION {
            return Some(self.sweep_in_steps(readout, self.image_step));
        }
        if step > WIDEST_STEP * self.image.oversampling(0) {
            return None;
        }
        Some(self.sweep_in_steps(readout, step))
    }

    /// The sweep of `readout` if its samples are `step` apart.
    pub fn sweep_in_steps(&self, readout: &ReadoutHeader, step: f64) -> Sweep {
        Sweep::at(self.centre.offsets_of_samples(readout).map(|offset| offset as f64 * step).collect())
    }
}
