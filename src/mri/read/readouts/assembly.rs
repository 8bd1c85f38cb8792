//! From a measurement to a scan: whether its kind can be reconstructed, which way it is assembled, and where its image lies.

use std::collections::HashMap;
use std::sync::Arc;

use super::cartesian::{self, Positions};
use super::frame_log::frame_log;
use super::frames::{FrameTable, SLICE};
use super::geometry::{Oriented, SlicePlane, orient};
use super::log::{Assembled, Log};
use super::measurement::Measurement;
use super::readout_header::ReadoutHeader;
use super::scan_header::Encoding;
use super::{completeness, epi, multiband, non_cartesian, unplaced};
use crate::mri::StoredScan;
use crate::mri::read::contents::ReadOptions;
use crate::mri::read::dialect::Dialect;
use crate::mri::scan::description::NoiseNotes;
use crate::{Error, Result};

/// The scan of `measurement`, which is from a file of `dialect`. EPI is corrected first, and then any bands are separated.
pub(super) fn scan(measurement: &Arc<Measurement>, dialect: Dialect, options: ReadOptions) -> Result<StoredScan> {
    let rows = measurement.rows(ReadoutHeader::is_image);
    if rows.is_empty() || measurement.coils == 0 {
        return Err(Error::invalid(format!("none of its {} readouts is image data", measurement.readouts.len())));
    }
    if !measurement.has_signal_in(&rows)? {
        return Err(Error::invalid(format!("every sample of its {} image readouts is zero", rows.len())));
    }

    if let Some(reason) = &measurement.image_encoding()?.why_unplaced {
        let frames = measurement.frames(&rows, options.sorts_slices);
        frames.check_filling()?;
        return unplaced::scan(measurement, &frames, &rows, reason, options);
    }

    let corrected = epi::correct(measurement, options)?;
    let assemble = |measurement: &Arc<Measurement>| assemble(measurement, options, corrected.uses_navigators);
    let (Assembled { mut scan, arrangement }, frames) = multiband::assemble_with(&corrected, &assemble)?;
    if dialect == Dialect::Twix && !frames.are_slices_in_sequence() {
        scan.remarks
            .push("its slices are in the order of their measurement; NIfTI and DICOM get them by position".into());
    }
    scan.internal.noise_notes = NoiseNotes {
        dwell_time_us: measurement.noise_dwell_time_us(),
        image_dwell_time_us: measurement.dwell_time_us(ReadoutHeader::is_image),
        regridding_gain: corrected.noise_gain(rows[0])?,
    };
    scan.internal.readout_log = Some(Arc::new(Log::new(measurement, corrected.as_measured(arrangement), frames)));
    Ok(scan)
}

/// The scan of the image readouts of `measurement`, still without its log, and the frames that those fill.
fn assemble(
    measurement: &Arc<Measurement>,
    options: ReadOptions,
    uses_navigators: bool,
) -> Result<(Assembled, FrameTable)> {
    let rows = measurement.rows(ReadoutHeader::is_image);
    let frames = measurement.frames(&rows, options.sorts_slices);
    frames.check_filling()?;

    let stated_encoding = measurement.image_encoding()?;
    let positions = Positions::read(measurement, stated_encoding, &rows)?;
    let is_cartesian = !matches!(positions, Positions::OffGrid);
    let encoding = &flattened_if_2d(measurement, stated_encoding, &frames, &rows, is_cartesian);
    check_slices_have_counters(measurement, encoding, &rows)?;
    let Assembled { mut scan, arrangement } = if is_cartesian {
        cartesian::assemble(measurement, encoding, &frames, &rows, &positions)?
    } else {
        non_cartesian::assemble(measurement, encoding, &frames, &rows, options.trajectory_units)?
    };

    let unused = completeness::unused_readouts(measurement, uses_navigators);
    scan.remarks.splice(..0, [measurement.header.remarks.clone(), unused].concat());
    scan.remarks.extend((encoding.is_epi() && !is_cartesian).then(|| epi::UNCORRECTED_GHOSTS.into()));
    scan.remarks.extend(remark_on_movement(measurement, encoding, &frames, &rows));
    completeness::remark_on_absent_frames(&mut scan, encoding, &frames);

    set_noise(&mut scan, measurement)?;
    let oriented = set_geometry(&mut scan, measurement, encoding, &frames, options);
    scan.internal.frame_log = Arc::new(frame_log(&frames, oriented.as_ref(), measurement.headers_of(&rows)));
    scan.metadata = Arc::new(measurement.header.metadata_with(encoding));
    Ok((Assembled { scan, arrangement }, frames))
}

/// `encoding`, with a depth of 1 if the scan is 2-D. Some writers give the number of slices as its depth, and Siemens gives Pulseq
/// scans 2.
pub(super) fn flattened_if_2d(
    measurement: &Measurement,
    encoding: &Encoding,
    frames: &FrameTable,
    rows: &[usize],
    is_cartesian: bool,
) -> Encoding {
    let slices = frames.lengths()[SLICE];
    let depth = encoding.encoded.matrix[2];
    let recon_depth = encoding.recon.matrix[2];
    // A trajectory can fill a volume without any second encoding step.
    let is_depth_of_plane = if is_cartesian {
        [1, 2, slices].contains(&depth) || recon_depth == 1
    } else {
        (slices > 1 && [1, slices].contains(&depth)) || (depth == 2 && recon_depth <= 2)
    };

    let partition = measurement.readouts[rows[0]].counters.partition;
    if is_depth_of_plane && measurement.headers_of(rows).all(|readout| readout.counters.partition == partition) {
        encoding.clone().flattened(partition.into(), slices)
    } else {
        encoding.clone()
    }
}

/// Refuses slices that only their positions tell apart.
fn check_slices_have_counters(measurement: &Measurement, encoding: &Encoding, rows: &[usize]) -> Result<()> {
    let mut first_rows = HashMap::new();
    for &row in rows {
        let readout = &measurement.readouts[row];
        let counters = (readout.frame_counters(), readout.steps(), readout.counters.average);
        let first = *first_rows.entry(counters).or_insert(row);
        if first != row && measurement.readouts[first].plane.is_apart_from(&readout.plane, encoding.recon.thickness()) {
            return Err(Error::invalid(format!(
                "its readouts {first} and {row} have the same counters, but their positions are those of two slices"
            )));
        }
    }
    Ok(())
}

/// A remark on the first slice that leaves its plane during the scan, if any does.
fn remark_on_movement(
    measurement: &Measurement,
    encoding: &Encoding,
    frames: &FrameTable,
    rows: &[usize],
) -> Option<String> {
    let slice = measurement
        .headers_of(rows)
        .find_map(|readout| frames.moved_slice(readout.frame_counters(), &readout.plane, &encoding.recon))?;
    Some(format!("the position of slice {slice} changes during the scan, and only its first is kept"))
}

/// Gives the scan its noise samples, if there are enough to whiten with.
fn set_noise(scan: &mut StoredScan, measurement: &Measurement) -> Result<()> {
    let noise = measurement.read_noise()?;
    let samples = noise.shape()[1];
    if samples >= 2 * measurement.coils {
        scan.noise = Some(noise);
    } else if samples > 0 {
        scan.remarks.push(format!("{samples} noise samples are too few to whiten with"));
    }
    Ok(())
}

/// Gives the scan its voxel size and its orientation, as far as they are stated, and returns them.
fn set_geometry(
    scan: &mut StoredScan,
    measurement: &Measurement,
    encoding: &Encoding,
    frames: &FrameTable,
    options: ReadOptions,
) -> Option<Oriented> {
    let voxel_size = encoding.recon.voxel_size()?;
    let grid = scan.size.clone().unwrap_or(encoding.grid().to_vec());
    let size = scan.crop.unwrap_or(encoding.recon.matrix);
    // The FFT puts the centre of the field of view at index N / 2, and then the image is cropped.
    let middle = [0, 1, 2].map(|axis| grid[axis].max(size[axis]) / 2 - grid[axis].saturating_sub(size[axis]) / 2);

    // With the opposite Fourier sign, an image runs against each direction that is encoded.
    let encoded_axes = if size[2] > 1 { 3 } else { 2 };
    let reversed_axes = if measurement.header.has_opposite_fourier_sign { encoded_axes } else { 0 };
    let planes: Vec<SlicePlane> = frames.planes.iter().map(|plane| plane.reversed(reversed_axes)).collect();

    let oriented = orient(voxel_size, middle, &planes);
    scan.geometry = Some(oriented.geometry.clone());
    if options.sorts_slices {
        scan.remarks.extend(oriented.remark.clone());
    }
    Some(oriented)
}
