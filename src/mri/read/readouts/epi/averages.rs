//! Keeping apart the averages of EPI that would cancel one another.
//!
//! Under diffusion gradients, the slightest motion gives each excitation a phase of its own. The navigators come before those gradients
//! and do not show it. The mean of the complex samples would then lose signal, which looks like faster diffusion.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::mri::read::readouts::frames::REPETITION;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::{FrameCounters, ReadoutHeader};
use crate::{Complex32, Error, Result};

/// The most images whose averages are compared.
const MOST_COMPARED: usize = 8;
/// Only samples with this many times the median energy are compared. Noise alone then costs their mean 5% of its energy at most.
const STRONG: f64 = 20.0;
/// Averages whose mean keeps less than this share of their energy are kept apart.
const LEAST_KEPT: f64 = 0.9;

/// The rows of each line of one image, by the line's counter. A line has a row for each average.
type RowsByLine = BTreeMap<u16, Vec<usize>>;

/// The energy at one point of k-space, in all coils.
#[derive(Clone, Copy, Default)]
struct Energies {
    /// The mean of the averages' energies.
    measured: f64,
    /// The energy of the averages' mean.
    averaged: f64,
}

/// Makes a repetition of each average of the `corrected` scan if their phases differ, and says so in its remarks.
pub(super) fn separate_if_they_cancel(corrected: &mut Measurement) -> Result<()> {
    let images = averaged_images(corrected);
    let mut least_kept = 1.0f64;
    // The last images are the likeliest to be weighted by diffusion.
    for image in images.iter().rev().step_by(images.len().div_ceil(MOST_COMPARED).max(1)) {
        least_kept = least_kept.min(share_kept(corrected, image)?);
    }
    if least_kept >= LEAST_KEPT {
        return Ok(());
    }

    let count = count_as_repetitions(corrected)?;
    corrected.header.remarks.push(format!(
        "its averages differ in phase, as with diffusion weighting, and their mean would lose {:.0}% of the signal; they are kept \
         apart, which makes {count} repetitions",
        100.0 * (1.0 - least_kept.sqrt())
    ));
    Ok(())
}

/// The images of the middle slice that have several averages. Of a volume, only the middle partition is taken.
fn averaged_images(measurement: &Measurement) -> Vec<RowsByLine> {
    let mut rows = measurement.rows(ReadoutHeader::is_image);
    let averages: BTreeSet<u16> = measurement.headers_of(&rows).map(|readout| readout.counters.average).collect();
    if averages.len() < 2 {
        return Vec::new();
    }

    let plane_of = |row: usize| {
        let counters = &measurement.readouts[row].counters;
        [counters.slice, counters.partition]
    };
    let planes = Vec::from_iter(BTreeSet::from_iter(rows.iter().map(|&row| plane_of(row))));
    rows.retain(|&row| plane_of(row) == planes[planes.len() / 2]);

    let mut images: BTreeMap<FrameCounters, RowsByLine> = BTreeMap::new();
    for row in rows {
        let readout = &measurement.readouts[row];
        let image = images.entry(readout.frame_counters()).or_default();
        image.entry(readout.counters.line).or_default().push(row);
    }
    images.into_values().filter(|image| image.values().all(|rows| rows.len() > 1)).collect()
}

/// The share of the signal's energy that the mean of the averages of `image` keeps. It is 1 if there is only noise.
fn share_kept(measurement: &Measurement, image: &RowsByLine) -> Result<f64> {
    let mut points = Vec::new();
    for rows in image.values() {
        points.extend(energies_of_line(measurement, rows)?);
    }
    points.sort_by(|a, b| a.measured.total_cmp(&b.measured));
    let Some(median) = points.get(points.len() / 2) else { return Ok(1.0) };

    let mut strong = Energies::default();
    for point in points.iter().filter(|point| point.measured > STRONG * median.measured) {
        strong.measured += point.measured;
        strong.averaged += point.averaged;
    }
    Ok(if strong.measured.is_normal() { strong.averaged / strong.measured } else { 1.0 })
}

/// The energies along the line whose averages are in `rows`. There are none if those differ in length.
fn energies_of_line(measurement: &Measurement, rows: &[usize]) -> Result<Vec<Energies>> {
    let len = measurement.readouts[rows[0]].kept().len();
    if measurement.headers_of(rows).any(|readout| readout.kept().len() != len) {
        return Ok(Vec::new());
    }

    let count = rows.len() as f64;
    let mut energies = vec![Energies::default(); len];
    let mut sums = vec![Complex32::ZERO; measurement.coils * len];
    measurement.each_coil(rows, &mut |_, coil, samples| {
        for (x, sample) in samples.iter().enumerate() {
            energies[x].measured += f64::from(sample.norm_sqr()) / count;
            sums[coil * len + x] += sample;
        }
    })?;
    for (index, sum) in sums.iter().enumerate() {
        energies[index % len].averaged += f64::from(sum.norm_sqr()) / count.powi(2);
    }
    Ok(energies)
}

/// Numbers each pair of an average and a repetition as a repetition, with those of the first average first. It returns their count.
fn count_as_repetitions(measurement: &mut Measurement) -> Result<u16> {
    let pair_of = |readout: &ReadoutHeader| [readout.counters.average, readout.counters.repetition];
    let pairs = BTreeSet::from_iter(measurement.readouts.iter().filter(|readout| readout.is_image()).map(pair_of));
    let Ok(count) = u16::try_from(pairs.len()) else {
        return Err(Error::invalid(format!(
            "its {} averages differ in phase, and are too many to keep apart",
            pairs.len()
        )));
    };
    let repetitions: BTreeMap<[u16; 2], u16> = pairs.into_iter().zip(0..count).collect();

    for readout in Arc::make_mut(&mut measurement.readouts) {
        if readout.is_image() {
            readout.counters.repetition = repetitions[&pair_of(readout)];
            readout.counters.average = 0;
        }
    }
    for encoding in &mut measurement.header.encodings {
        encoding.counter_limits[REPETITION] = None;
    }
    Ok(count)
}
