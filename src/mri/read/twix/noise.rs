//! Giving a scan the noise readouts of an earlier measurement, where scanners since VD keep them.

use super::bytes::Bytes;
use super::coils;
use super::protocol::Protocol;
use super::table::Table;
use super::walk::Readouts;
use crate::Result;
use crate::mri::ReadoutPurpose;
use crate::mri::read::readouts::ReadoutHeader;

/// The measurement that scanners since VD take noise in, before a scan.
pub(super) const ADJUSTMENT: &str = "AdjCoilSens";
/// The dwell time of its noise readouts.
const ADJUSTMENT_DWELL_TIME_US: f32 = 5.0;
/// How long a noise readout within a scan lasts, whatever its number of samples is.
const NOISE_READOUT_US: f32 = 7680.0;

/// The dwell time in microseconds of the noise among `readouts`, which `is_adjustment`'s or the scan's own. No file states it, so it
/// is what the converter `siemens_to_ismrmrd` takes it to be.
pub(super) fn usual_dwell_time_us(readouts: &Readouts, is_adjustment: bool) -> Option<f32> {
    let samples = readouts.headers[noise_rows(readouts).next()?].samples;
    Some(if is_adjustment { ADJUSTMENT_DWELL_TIME_US } else { NOISE_READOUT_US / f32::from(samples.max(1)) })
}

/// Puts the noise of the latest earlier measurement that has the same coils before the readouts of `scan`, unless that has noise of its
/// own. `chosen` is the scan's index in `table`. Returns how many readouts it has gained, and adds to `remarks`.
pub(super) fn borrow(
    file: &Bytes,
    table: &Table,
    chosen: usize,
    scan: &mut Readouts,
    remarks: &mut Vec<String>,
) -> usize {
    let Some(image_row) = scan.headers.iter().position(ReadoutHeader::is_image) else { return 0 };
    let channels = scan.headers[image_row].channels;
    if noise_rows(scan).any(|row| scan.headers[row].channels == channels) {
        return 0;
    }

    for index in (0..chosen).rev() {
        let name = table.listed([index]);
        let earlier = match read(file, table, index) {
            Ok(earlier) => earlier,
            // The scan itself is sound, and makes an image without noise.
            Err(error) => {
                remarks.push(format!("warning: no noise is taken from its measurement {name}: {error}"));
                continue;
            }
        };
        let rows: Vec<usize> =
            noise_rows(&earlier).filter(|&row| have_same_coils(&earlier, row, scan, image_row)).collect();
        if !rows.is_empty() {
            scan.headers.splice(..0, rows.iter().map(|&row| earlier.headers[row]));
            scan.places.splice(..0, rows.iter().map(|&row| earlier.places[row]));
            remarks.push(format!("{} noise readouts are taken from its measurement {name}", rows.len()));
            return rows.len();
        }
        if noise_rows(&earlier).next().is_some() {
            remarks.push(format!("the noise of its measurement {name} is of other coils, and is not used"));
        }
    }
    0
}

/// Reads the readouts of the measurement at `index`, as they are stored: its factors for the raw-data correction are not kept.
fn read(file: &Bytes, table: &Table, index: usize) -> Result<Readouts> {
    let entry = &table.entries[index];
    let mut readouts = Readouts::read(file, table.layout, entry, &Protocol::read(file, entry)?)?;
    for place in &mut readouts.places {
        place.is_corrected = false;
    }
    Ok(readouts)
}

fn noise_rows(readouts: &Readouts) -> impl Iterator<Item = usize> {
    (0..readouts.headers.len()).filter(|&row| readouts.headers[row].purpose == ReadoutPurpose::Noise)
}

/// Whether two readouts have as many channels, and the same elements on them as far as their protocols tell.
fn have_same_coils(one: &Readouts, row: usize, other: &Readouts, other_row: usize) -> bool {
    let place = one.places[row];
    let other_place = other.places[other_row];
    let elements = coils::of_readout(&one.coils, place.coil_selection, place.channels);
    let other_elements = coils::of_readout(&other.coils, other_place.coil_selection, other_place.channels);
    let mut pairs = elements.unwrap_or_default().iter().zip(other_elements.unwrap_or_default());
    place.channels == other_place.channels && pairs.all(|(element, other)| element.name == other.name)
}
