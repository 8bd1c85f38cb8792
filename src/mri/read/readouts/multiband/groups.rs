//! Which slices were excited together. With G groups, the slices g, g + G, g + 2G and so on of the stack are group g.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::recognition::{calibrates_more_slices, slice_counters};
use crate::mri::read::readouts::geometry::SlicePlane;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::{Error, Result};

/// A value of the slice counter, with the plane that it first has.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub counter: u16,
    pub plane: SlicePlane,
}

/// The slices of a multi-band scan.
pub(super) struct Groups {
    /// All slices, from the lowest to the highest.
    pub stack: Vec<Slice>,
    /// The slice counter that each group's collapsed readouts have.
    pub collapsed_counters: Vec<u16>,
    /// The rows of the references, with each line of each slice once.
    pub reference_rows: Vec<usize>,
    isocentre: [f32; 3],
}

impl Groups {
    /// Finds the groups of `factor` slices each, by the positions of the references and of the collapsed readouts.
    pub fn new(measurement: &Measurement, factor: usize) -> Result<Self> {
        let image_rows = measurement.rows(ReadoutHeader::is_image);
        let mut rows = measurement.rows(ReadoutHeader::is_single_band);
        if rows.is_empty() && calibrates_more_slices(measurement) {
            rows = measurement.rows(ReadoutHeader::is_only_calibration);
        }
        if rows.is_empty() {
            return Err(Error::invalid("it has no single-band reference of each slice"));
        }
        Self::of_rows(measurement, &image_rows, rows, factor)
    }

    /// The groups that there would be if `image_rows` were collapsed by `factor`, and `reference_rows` their references.
    pub fn of_rows(
        measurement: &Measurement,
        image_rows: &[usize],
        reference_rows: Vec<usize>,
        factor: usize,
    ) -> Result<Self> {
        let collapsed = from_lowest(measurement, image_rows);
        let stack = from_lowest(measurement, &reference_rows);
        if stack.len() != factor.saturating_mul(collapsed.len()) {
            return Err(Error::invalid(format!(
                "its references are of {} slices and its images of {} groups, so it is unknown which slices are together",
                stack.len(),
                collapsed.len()
            )));
        }
        Ok(Self {
            collapsed_counters: counters_by_group(&collapsed, &stack),
            stack,
            reference_rows: first_image_of_each(measurement, reference_rows),
            isocentre: measurement.header.isocentre,
        })
    }

    /// How many groups there are.
    pub fn count(&self) -> usize {
        self.collapsed_counters.len()
    }

    /// How many bands each group has.
    pub fn factor(&self) -> usize {
        self.stack.len() / self.count()
    }

    /// The slice that is `band` of `group`.
    pub fn slice(&self, group: usize, band: usize) -> Slice {
        self.stack[group + band * self.count()]
    }

    /// The millimetres from one band to the next, which are 0 without positions.
    pub fn distance(&self) -> f64 {
        self.slice(0, 0).plane.height_of(&self.slice(0, 1).plane)
    }

    /// How far the lowest band of `group` is above the isocentre, in distances from band to band. It is 0 without positions.
    pub fn height_in_bands(&self, group: usize) -> f64 {
        let lowest = self.slice(group, 0).plane;
        let isocentre = SlicePlane { centre: self.isocentre, ..lowest };
        let height = isocentre.height_of(&lowest) / self.distance();
        if height.is_finite() { height } else { 0.0 }
    }

    /// Whether there are calibration lines for each of the slices.
    pub fn are_all_calibrated(&self, measurement: &Measurement) -> bool {
        let counters: BTreeSet<u16> = self.stack.iter().map(|slice| slice.counter).collect();
        slice_counters(measurement, ReadoutHeader::is_only_calibration).is_superset(&counters)
    }
}

/// The slices of `rows`, from the lowest along their normal. Those without positions go by their counter.
fn from_lowest(measurement: &Measurement, rows: &[usize]) -> Vec<Slice> {
    let mut planes = BTreeMap::new();
    for readout in measurement.headers_of(rows) {
        planes.entry(readout.counters.slice).or_insert(readout.plane);
    }
    let mut slices: Vec<Slice> = planes.into_iter().map(|(counter, plane)| Slice { counter, plane }).collect();
    if let Some(first) = slices.first().map(|slice| slice.plane) {
        slices.sort_by(|a, b| first.height_of(&a.plane).total_cmp(&first.height_of(&b.plane)));
    }
    slices
}

/// The slice counter of each group, given the `collapsed` slices and the `stack` of all, both from the lowest.
fn counters_by_group(collapsed: &[Slice], stack: &[Slice]) -> Vec<u16> {
    let groups = collapsed.len();
    let nearest = |slice: &Slice| {
        let distance = |number: &usize| stack[*number].plane.height_of(&slice.plane).abs();
        (0..stack.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
    };
    let mut slices = collapsed.to_vec();
    // Groups that are all placed alike, at their lowest band, their middle or their highest, are in sequence already. Others are each
    // at one band or another.
    if nearest(&collapsed[groups - 1]).abs_diff(nearest(&collapsed[0])) >= groups {
        slices.sort_by_key(|slice| nearest(slice) % groups);
    }
    slices.iter().map(|slice| slice.counter).collect()
}

/// Those of `rows` that have the first one's contrast and set, and are the first of their slice and line. Others may differ in phase.
pub(super) fn first_image_of_each(measurement: &Measurement, mut rows: Vec<usize>) -> Vec<usize> {
    let first = measurement.readouts[rows[0]].counters;
    let mut seen = HashSet::new();
    rows.retain(|&row| {
        let counters = measurement.readouts[row].counters;
        counters.contrast == first.contrast && counters.set == first.set && seen.insert((counters.slice, counters.line))
    });
    rows
}
