//! Stating all that has been found out about a scan's bands, for a copy of its readouts in another format.

use super::groups::Groups;
use super::recognition::multiband_of;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::ScanHeader;

/// States the bands of `measurement` in copies of its `header` and its `readouts`.
///
/// ISMRMRD has no flag for single-band references, so they get an encoding of their own.
pub(in crate::mri::read::readouts) fn state_in(
    header: &mut ScanHeader,
    readouts: &mut [ReadoutHeader],
    measurement: &Measurement,
) {
    let Some(mut multiband) = multiband_of(measurement) else { return };
    let of_images = usize::from(readouts[measurement.rows(ReadoutHeader::is_image)[0]].encoding);
    if let Ok(groups) = Groups::new(measurement, multiband.factor) {
        multiband.distance = Some(groups.distance()).filter(|&distance| distance > 0.0).or(multiband.distance);
    }

    // The header needs a number, and any above 1 keeps the copy from being taken for an ordinary scan.
    multiband.factor = multiband.factor.max(2);

    if multiband.reference_encoding.is_none() && readouts.iter().any(ReadoutHeader::is_single_band) {
        let number = header.encodings.len() as u16;
        let mut own = header.encodings[of_images].clone();
        own.multiband = None;
        header.encodings.push(own);
        multiband.reference_encoding = Some(number);
        for readout in readouts.iter_mut().filter(|readout| readout.is_single_band()) {
            readout.encoding = number;
        }
    }
    header.encodings[of_images].multiband = Some(multiband);
}
