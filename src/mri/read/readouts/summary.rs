//! Summarising a file of readouts from their headers, as `larmor info` prints it.

use std::collections::HashSet;

use super::assembly::flattened_if_2d;
use super::frames::FrameTable;
use super::measurement::Measurement;
use super::multiband;
use super::readout_header::ReadoutHeader;
use super::scan_header::{Encoding, TrajectoryKind};
use crate::mri::ReadoutPurpose;
use crate::mri::read::dialect::Dialect;
use crate::mri::read::summary::Summary;

/// The summary of `measurement`, which is from a file of `dialect`.
pub(super) fn summarise(measurement: &Measurement, dialect: Dialect) -> Summary {
    let encoding = measurement.image_encoding().unwrap_or(&measurement.header.encodings[0]);
    let rows = measurement.rows(ReadoutHeader::is_image);
    let frames = measurement.frames(&rows, false);

    let mut counters = frames.varying_counters();
    let averages: HashSet<u16> = measurement.headers_of(&rows).map(|readout| readout.counters.average).collect();
    if averages.len() > 1 {
        counters.insert(0, ("average", averages.len()));
    }
    Summary {
        dialect,
        has_images: false,
        matrix: encoding.encoded.matrix,
        recon_matrix: encoding.recon.matrix,
        field_of_view: encoding.recon.stated_field_of_view(),
        coils: measurement.coils,
        counters,
        sampling: describe_sampling(measurement, encoding, &frames, &rows),
        measurements: measurement.header.measurements.clone(),
        remarks: measurement.header.remarks.clone(),
    }
}

/// The summary's words on the trajectory, on how much the image readouts in `rows` sample, and on the other readouts.
fn describe_sampling(
    measurement: &Measurement,
    encoding: &Encoding,
    frames: &FrameTable,
    rows: &[usize],
) -> Vec<String> {
    let mut sampling = vec![encoding.trajectory.to_string(), format!("{} readouts", rows.len())];
    if encoding.trajectory == TrajectoryKind::Cartesian && !rows.is_empty() {
        let lines: HashSet<_> =
            measurement.headers_of(rows).map(|readout| (readout.frame_counters(), readout.steps())).collect();
        let matrix = flattened_if_2d(measurement, encoding, frames, rows, true).encoded.matrix;
        let all_lines: f64 = frames.lengths().iter().chain(&matrix[1..]).map(|&len| len as f64).product();
        sampling.push(format!("{:.0}% of the lines", 100.0 * lines.len() as f64 / all_lines));
    }

    sampling.extend(multiband::describe(measurement));

    let noise = measurement.rows(ReadoutHeader::is_noise).len();
    let calibration = measurement.rows(|readout| readout.is_only_calibration() || readout.is_single_band()).len();
    let navigators = measurement.rows(|readout| readout.purpose == ReadoutPurpose::PhaseCorrection).len();
    let unused = measurement.readouts.len() - rows.len() - noise - calibration - navigators;
    for (count, what) in [
        (noise, "for noise"),
        (calibration, "for calibration only"),
        (navigators, "for phase correction"),
        (unused, "unused"),
    ] {
        if count > 0 {
            sampling.push(format!("{count} {what}"));
        }
    }
    if measurement.header.encodings.len() > 1 {
        sampling.push(format!("{} encoding spaces", measurement.header.encodings.len()));
    }
    sampling
}
