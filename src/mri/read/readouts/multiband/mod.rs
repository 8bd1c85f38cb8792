//! Multi-band (simultaneous multi-slice) scans: recognising them, and giving each slice a k-space of its own.
//!
//! - A *group* is the slices that are excited together. Its *bands* are those slices, counted from the lowest.
//! - *Collapsed* data are the sum of a group's slices, which is what the image readouts hold.
//! - The *references* are single-band readouts of each slice alone.
//! - *Blips* give each band a phase that changes from line to line, which shifts it along y (blipped CAIPI).
//!
//! The scan is *unfolded*: each slice gets a copy of its group's readouts, and those are assembled as any others. The blips are then
//! found, and a slice-GRAPPA kernel is fitted for each slice, which takes the other bands out of its copy whenever that is read.

mod blips;
mod calibration;
mod coil_check;
mod ghosts;
mod groups;
mod matching;
mod recognition;
mod sampling;
mod search;
mod shifted_references;
mod slices;
mod stating;
mod unfolding;

use std::sync::Arc;

use self::groups::Groups;
pub(super) use self::recognition::{describe, recognise};
use self::sampling::Sampling;
use self::slices::Slices;
pub(super) use self::stating::state_in;
use self::unfolding::Renumbered;
use super::epi::Corrected;
use super::frames::FrameTable;
use super::log::Assembled;
use super::measurement::Measurement;
use super::readout_header::ReadoutHeader;
use super::scan_header::TrajectoryKind;
use crate::mri::correct::separation::Bands;
use crate::{Error, Result};

/// What a header says of a multi-band scan.
#[derive(Clone, Copy, Default)]
pub(crate) struct Multiband {
    /// How many slices are excited together, which is at least 2, or [`Self::UNKNOWN_FACTOR`].
    pub factor: usize,
    /// The shift from one band to the next, as a share of the field of view. Writers agree neither on its sign, nor on whether that
    /// is the whole field of view or the one that undersampling leaves.
    pub shift: Option<f64>,
    /// The millimetres from one band to the next.
    pub distance: Option<f64>,
    /// The number of the encoding that the references are in, if it is not that of the images.
    pub reference_encoding: Option<u16>,
    /// Whether the references are a volume, rather than one slice after another.
    pub has_volume_reference: bool,
}

impl Multiband {
    /// The factor of a scan that is only known to excite several slices together.
    pub const UNKNOWN_FACTOR: usize = 0;
}

/// A function that makes a scan of readouts, and takes no heed of bands.
type Assemble<'a> = &'a dyn Fn(&Arc<Measurement>) -> Result<(Assembled, FrameTable)>;

/// The scan of the `corrected` readouts and its frames, with the slices separated if it is multi-band. If they cannot be, it has the collapsed
/// data and a warning, and no reconstruction takes it.
pub(super) fn assemble_with(corrected: &Corrected, assemble: Assemble) -> Result<(Assembled, FrameTable)> {
    let measurement = &corrected.measurement;
    let Some(multiband) = recognition::multiband_of(measurement) else { return assemble(measurement) };
    let cause = match separated(corrected, multiband, assemble) {
        Err(cause @ Error::Invalid { .. }) => cause,
        outcome => return outcome,
    };

    let (kind, factor) = match multiband.factor {
        Multiband::UNKNOWN_FACTOR => ("a multi-band scan".to_owned(), "several".to_owned()),
        factor => (format!("a multi-band scan of factor {factor}"), factor.to_string()),
    };
    let refusal = format!("it is {kind}, whose slices cannot be separated: {cause}");
    let (mut assembled, frames) = assemble(measurement)?;
    assembled.scan.remarks.insert(0, format!("warning: {refusal}; each slice of its k-space is the sum of {factor}"));
    assembled.scan.internal.bands = Bands::Inseparable(refusal);
    Ok((assembled, frames))
}

/// The scan with all of its slices. An [`Error::Invalid`] says why there is none.
fn separated(corrected: &Corrected, multiband: Multiband, assemble: Assemble) -> Result<(Assembled, FrameTable)> {
    let measurement = &corrected.measurement;
    check_kind(measurement, multiband)?;
    let groups = Groups::new(measurement, multiband.factor)?;
    let sampling = Sampling::new(measurement)?;
    let (unfolded, original_rows) = unfolding::unfold(measurement, &groups, &sampling)?;
    let (mut assembled, frames) = assemble(&unfolded)?;
    if assembled.scan.trajectory.is_some() {
        return Err(Error::invalid("it is not Cartesian"));
    }
    assembled.arrangement = Arc::new(Renumbered { arrangement: assembled.arrangement, original_rows });

    let slices = Slices::new(corrected, &assembled, &frames, &groups, &sampling)?;
    let findings = search::find_blips(&slices, multiband.shift)?;
    calibration::separate(&mut assembled.scan, &slices, findings)?;
    Ok((assembled, frames))
}

/// Refuses the kinds of scan that slice-GRAPPA is not for.
fn check_kind(measurement: &Measurement, multiband: Multiband) -> Result<()> {
    let rows = measurement.rows(ReadoutHeader::is_image);
    let mut partitions = measurement.headers_of(&rows).map(|readout| readout.counters.partition);
    let first_partition = partitions.next();
    let cause = if matches!(measurement.image_encoding()?.trajectory, TrajectoryKind::Other(_)) {
        "it is not Cartesian".to_owned()
    } else if partitions.any(|partition| Some(partition) != first_partition) {
        "it has several partitions".to_owned()
    } else if multiband.has_volume_reference {
        "its reference is a volume, and not one slice after another".to_owned()
    } else if measurement.coils < multiband.factor {
        format!("that takes at least as many coils, and it has {}", measurement.coils)
    } else {
        return Ok(());
    };
    Err(Error::invalid(cause))
}
