//! Coil compression as a step of a reconstruction: fewer virtual coils, which hold nearly all of the signal.

use super::geometric;
use crate::Result;
use crate::mri::{Acquisition, Axis, CoilMatrix, Correction};

/// Compresses each slice, echo or the like by itself, since the coils that see one slice need not see another.
pub(crate) struct Compression {
    pub virtual_coils: usize,
}

impl Correction for Compression {
    fn apply(&self, scan: Acquisition) -> Result<Acquisition> {
        let count = self.virtual_coils;
        let coils = scan.len_of(Axis::Coil);
        let coil_axis = scan.axes.position(Axis::Coil).expect("there are more coils than virtual coils");
        let mut remark = format!("the {coils} coils are compressed to {count}");

        let mut compressed = if let Some(readout_axis) = geometric::readout_axis(&scan)? {
            remark += &format!(", geometrically along {}", scan.axes.as_slice()[readout_axis]);
            geometric::compress(scan, readout_axis, coil_axis, count)?
        } else {
            // Echoes and repetitions that share their reference lines then share their virtual coils.
            let matrix = CoilMatrix::compression(scan.calibration.as_ref().unwrap_or(&scan.kspace), coil_axis, count)?;
            scan.mix_coils(&matrix)?
        };
        compressed.remarks.push(remark);
        Ok(compressed)
    }
}
