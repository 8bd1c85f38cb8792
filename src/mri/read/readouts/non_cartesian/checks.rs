//! Remarks on a non-Cartesian scan whose trajectory does not fit its samples, or which lacks shots.

use std::collections::{BTreeSet, HashMap};

use crate::Result;
use crate::mri::StoredScan;
use crate::mri::read::readouts::completeness::remark_on_incomplete_images;
use crate::mri::read::readouts::frames::FrameTable;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::profile::{Profile, places_of_one_image};
use crate::mri::read::readouts::scan_header::Encoding;
use crate::mri::scan::gaps::{Gaps, Measured};

/// The most readouts that a trajectory is checked with.
const MOST_SHOTS: usize = 64;
/// The number of rings around the centre of k-space among which the echo is looked for.
const RINGS: f64 = 16.0;
/// Samples that are within so many cycles per field of view of the centre of k-space are at its peak.
const CENTRE_RADIUS: f64 = 1.0;
/// Relaxation does not leave most shots with less than this share of the strongest one's energy there.
const LEAST_SHARE_AT_CENTRE: f64 = 0.003;

/// A warning if the trajectory of `rows` is far from the centre of k-space where their samples are strongest.
pub(super) fn check_echo(measurement: &Measurement, rows: &[usize]) -> Result<Option<String>> {
    let places = places_of_one_image(measurement.headers_of(rows));
    let rows: Vec<usize> = places.iter().step_by(places.len() / MOST_SHOTS + 1).map(|&place| rows[place]).collect();

    let mut radii: Vec<Vec<f64>> = Vec::new();
    measurement.each_trajectory(&rows, &mut |place, trajectory| {
        let points = measurement.readouts[rows[place]].kept_points(trajectory);
        // A third column need not be z.
        radii.push(points.iter().map(|point| point[0].hypot(point[1])).collect());
        Ok(())
    })?;
    let reach = radii.iter().flatten().copied().fold(f64::MIN_POSITIVE, f64::max);

    let mut rings = Profile::default();
    measurement.each_energy(&rows, &mut |place, energies| {
        for (radius, &energy) in radii[place].iter().zip(energies) {
            rings.raise((RINGS * radius / reach) as isize, energy);
        }
    })?;
    let Some(echo) = rings.echo_beyond_start() else { return Ok(None) };
    Ok(Some(format!(
        "warning: the echo is {:.0}% of the way from the centre of k-space to its edge, so the trajectory may not be that of the samples",
        100.0 * echo as f64 / RINGS
    )))
}

/// A warning if most of the `rows` that pass through the centre of k-space lack the signal that one has there. So it is when a
/// Cartesian scan is given a radial sequence. Their trajectory is in cycles per field of view.
pub(super) fn check_centres_agree(measurement: &Measurement, rows: &[usize]) -> Result<Option<String>> {
    let rows: Vec<usize> = places_of_one_image(measurement.headers_of(rows)).iter().map(|&place| rows[place]).collect();
    let rows: Vec<usize> = rows.iter().copied().step_by(rows.len() / MOST_SHOTS + 1).collect();
    let mut central_rows = Vec::new();
    measurement.each_trajectory(&rows, &mut |place, trajectory| {
        let points = measurement.readouts[rows[place]].kept_points(trajectory);
        if points.iter().any(|[x, y, z]| x.hypot(*y).hypot(*z) <= CENTRE_RADIUS) {
            central_rows.push(rows[place]);
        }
        Ok(())
    })?;

    let mut peaks = Profile::default();
    measurement.each_energy(&central_rows, &mut |place, energies| {
        peaks.add(place as isize, energies.iter().copied().fold(0.0, f64::max));
    })?;
    let remark = "warning: most readouts that pass through the centre of k-space have no echo, so the sequence may not be the scan's";
    Ok((peaks.prominence() * LEAST_SHARE_AT_CENTRE > 1.0).then(|| remark.into()))
}

/// Remarks on a scan whose shots, which are in `rows`, stop short of those that its header announces.
pub(super) fn remark_on_missing_shots(
    scan: &mut StoredScan,
    measurement: &Measurement,
    encoding: &Encoding,
    rows: &[usize],
) {
    let Some(limits) = encoding.step_limits[0].clone() else { return };
    let announced = limits.clone().count();
    let shots: BTreeSet<usize> = measurement.headers_of(rows).map(|readout| readout.counters.line.into()).collect();
    // Some writers repeat the matrix in the limits, and some count no shots.
    if announced == encoding.recon.matrix[1] || shots.len() == 1 {
        return;
    }

    if shots.len() + 1 < announced && shots.iter().copied().eq(limits.take(shots.len())) {
        scan.remarks.push(format!(
            "warning: only the first {} of the {announced} shots that its header announces are there, as in an aborted scan",
            shots.len()
        ));
        scan.internal.reported.margins = true;
    }
}

/// Names the images that have fewer of the readouts in `rows` than the others.
pub(super) fn remark_on_uneven_frames(
    scan: &mut StoredScan,
    measurement: &Measurement,
    frames: &FrameTable,
    rows: &[usize],
) {
    let mut counts = HashMap::new();
    for readout in measurement.headers_of(rows) {
        *counts.entry(frames.frame(readout.frame_counters())).or_insert(0) += 1;
    }

    let mut gaps = Gaps::default();
    for frame in frames.all() {
        let measured = Measured { count: counts.get(&frame).copied().unwrap_or(0), ..Measured::default() };
        gaps = gaps.merge(Gaps::of_image(frames.place(frame), measured));
    }
    remark_on_incomplete_images(scan, &gaps, "readouts");
}
