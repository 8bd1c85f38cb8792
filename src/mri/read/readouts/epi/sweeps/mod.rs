//! Finding where along x the samples of each readout lie: from its trajectory, from the gradient's timing, or on the grid.

mod gradient;
mod trajectories;

use std::collections::{HashMap, HashSet};

use self::gradient::Trapezoid;
use super::{is_line, is_navigator};
use crate::mri::ReadoutPurpose;
use crate::mri::read::contents::ReadOptions;
use crate::mri::read::readouts::cartesian::StatedCentre;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::{FrameCounters, ReadoutHeader};
use crate::mri::read::readouts::scan_header::{Encoding, TrajectoryKind};
use crate::{Error, Result};

/// A readout with fewer samples has no sweep to speak of.
const FEWEST_SAMPLES: usize = 4;
/// A scan with more different sweeps is not taken for EPI.
const MOST_SWEEPS: usize = 64;
/// The share of a step by which two positions may differ, and still count as one.
const SAME_POSITION: f64 = 0.01;
/// Samples may be this many times as far apart as the field of view allows, before it is worth a warning.
const WIDEST_STEP: f64 = 1.05;

/// Where along x the kept samples of a readout lie.
pub(super) struct Sweep {
    /// In steps of the image's encoded grid from the centre of k-space, in the sequence of the samples. They rise or they fall.
    pub positions: Vec<f64>,
    /// The cycles per millimetre by which each sample lags behind one under a constant gradient, if the scanner left that uncorrected.
    pub lags: Vec<f64>,
}

/// The sweeps of a scan's readouts.
pub(super) struct Sweeps {
    pub all: Vec<Sweep>,
    /// Which of them each row has. A row without one is left as it is.
    pub of_row: Vec<Option<u8>>,
    /// Whether they are the grid's own points, so that only the ghosts need correcting.
    pub are_on_grid: bool,
    /// In y and z, the rows whose counters are not their places in k-space, each with its index in the encoded matrix.
    pub true_steps: [Vec<(usize, u16)>; 2],
    pub remarks: Vec<String>,
}

impl Sweep {
    fn at(positions: Vec<f64>) -> Self {
        Self { positions, lags: Vec::new() }
    }

    /// The lowest position and the highest.
    pub fn ends(&self) -> [f64; 2] {
        let first = self.positions[0];
        let last = self.positions[self.positions.len() - 1];
        [first.min(last), first.max(last)]
    }

    fn is_reversed(&self) -> bool {
        self.positions.first() > self.positions.last()
    }

    /// The distance from each sample to the next.
    fn steps(&self) -> impl Iterator<Item = f64> {
        self.positions.windows(2).map(|pair| (pair[1] - pair[0]).abs())
    }

    pub fn widest_step(&self) -> f64 {
        self.steps().fold(0.0, f64::max)
    }

    /// Whether the samples are evenly spaced.
    pub fn is_even(&self) -> bool {
        let widest = self.widest_step();
        self.steps().all(|step| widest - step <= 0.1 * SAME_POSITION * widest)
    }

    /// Whether it has the positions of `other`.
    fn is_like(&self, other: &Self) -> bool {
        let slack = SAME_POSITION * self.widest_step();
        let are_near = |(a, b): (&f64, &f64)| (a - b).abs() <= slack;
        self.positions.len() == other.positions.len() && self.positions.iter().zip(&other.positions).all(are_near)
    }
}

impl Sweeps {
    fn empty(measurement: &Measurement) -> Self {
        Self {
            all: Vec::new(),
            of_row: vec![None; measurement.readouts.len()],
            are_on_grid: false,
            true_steps: Default::default(),
            remarks: Vec::new(),
        }
    }

    /// The sweeps of `measurement`, or `None` if its lines need no correcting or are not those of EPI.
    pub fn find(measurement: &Measurement, options: ReadOptions) -> Result<Option<Self>> {
        let encoding = measurement.image_encoding()?;
        let rows = measurement.rows(ReadoutHeader::is_image);
        if matches!(encoding.trajectory, TrajectoryKind::Other(_)) {
            return Ok(None);
        }

        let found = match trajectories::read(measurement, encoding, &rows, options.trajectory_units)? {
            trajectories::Found::Sweeps(sweeps) => sweeps,
            trajectories::Found::NoEpi => return Ok(None),
            trajectories::Found::NoPositions => match Self::by_headers(measurement, encoding, &rows, options)? {
                Some(sweeps) => sweeps,
                None => return Ok(None),
            },
        };
        Ok(Some(found.with_warning(encoding, &rows)))
    }

    /// Whether `row` has a sweep that runs backwards.
    pub fn is_reversed(&self, row: usize) -> bool {
        self.of_row[row].is_some_and(|sweep| self.all[usize::from(sweep)].is_reversed())
    }

    /// The number of `sweep`, which is added unless there is one like it. It is `None` if there would be too many.
    fn number_for(&mut self, sweep: Sweep) -> Option<u8> {
        let number = self.all.iter().position(|known| sweep.is_like(known)).unwrap_or(self.all.len());
        if number == MOST_SWEEPS {
            return None;
        }
        if number == self.all.len() {
            self.all.push(sweep);
        }
        Some(number as u8)
    }

    /// Adds a warning if the samples of the image's `rows` are too far apart.
    fn with_warning(mut self, encoding: &Encoding, rows: &[usize]) -> Self {
        let numbers: HashSet<u8> = rows.iter().filter_map(|&row| self.of_row[row]).collect();
        let steps = numbers.into_iter().map(|number| self.all[usize::from(number)].widest_step());
        let excess = steps.fold(0.0, f64::max) / encoding.oversampling(0);
        if !self.are_on_grid && excess > WIDEST_STEP {
            self.remarks.push(format!(
                "warning: the samples are so far apart that they cover only {:.0}% of the field of view along the readout",
                100.0 / excess
            ));
        }
        self
    }

    /// The sweeps that the headers give to a scan without trajectories, whose image lines are in `rows`.
    fn by_headers(
        measurement: &Measurement,
        encoding: &Encoding,
        rows: &[usize],
        options: ReadOptions,
    ) -> Result<Option<Self>> {
        let first = &measurement.readouts[rows[0]];
        let trapezoid = Trapezoid::if_ramp_sampled(measurement, encoding, rows)?;
        // The header of Siemens' converter for EPI leaves the readout's oversampling out of the encoded matrix.
        let hides_oversampling = encoding.is_epi() && usize::from(first.samples) == 2 * encoding.encoded.matrix[0];
        let are_on_grid = trapezoid.is_none() && !hides_oversampling;
        let alternating = alternating_lines(measurement, |row| measurement.readouts[row].is_reversed);
        if are_on_grid && (options.keeps_ghosts || !alternating.contains(&true)) {
            return Ok(None);
        }

        let centre = StatedCentre::new(encoding, measurement.headers_of(rows));
        let mut sweeps = Self { are_on_grid, ..Self::empty(measurement) };
        let mut known = HashMap::new();
        for row in measurement.rows(|readout| is_line(readout) || is_navigator(readout)) {
            let readout = &measurement.readouts[row];
            // A reference whose lines all run one way is a plain gradient echo (FLASH), without ramps or ghosts.
            let is_epi = alternating[row] || is_navigator(readout) || (readout.is_image() && !are_on_grid);
            let on_ramps = trapezoid.as_ref().filter(|_| is_epi);
            if readout.kept().len() < FEWEST_SAMPLES && readout.is_image() {
                return if are_on_grid { Ok(None) } else { Err(too_short(row)) };
            }
            if readout.kept().len() < FEWEST_SAMPLES || (are_on_grid && !is_epi) {
                continue;
            }

            let kind = (readout.samples, readout.kept(), readout.centre_sample, readout.is_reversed, readout.encoding);
            sweeps.of_row[row] = *known.entry((kind, is_epi)).or_insert_with(|| {
                let sweep = match on_ramps {
                    Some(trapezoid) => trapezoid.sweep(readout),
                    None if are_on_grid => Some(even_sweep(&centre, readout, 1.0)),
                    None => even_step(measurement, encoding, readout, hides_oversampling)
                        .map(|step| even_sweep(&centre, readout, step)),
                };
                sweeps.number_for(sweep?)
            });
            if sweeps.of_row[row].is_none() && is_epi && is_line(readout) {
                return Err(Error::invalid(format!(
                    "its EPI readout {row} is sampled unlike the others, so its samples' positions are unknown"
                )));
            }
        }
        sweeps.remarks.extend(trapezoid.map(|trapezoid| trapezoid.remark()));
        Ok(Some(sweeps))
    }
}

fn too_short(row: usize) -> Error {
    Error::invalid(format!("its EPI readout {row} has fewer than {FEWEST_SAMPLES} samples, and cannot be regridded"))
}

/// The sweep of `readout` under a constant gradient, whose samples are `step` apart.
fn even_sweep(centre: &StatedCentre, readout: &ReadoutHeader, step: f64) -> Sweep {
    Sweep::at(centre.offsets_of_samples(readout).map(|offset| offset as f64 * step).collect())
}

/// How far apart the samples of `readout` are under a constant gradient, in steps of the grid of the `image`. It is `None` if they do
/// not cover the image's field of view.
fn even_step(
    measurement: &Measurement,
    image: &Encoding,
    readout: &ReadoutHeader,
    hides_oversampling: bool,
) -> Option<f64> {
    let own = measurement.header.encodings.get(usize::from(readout.encoding))?;
    let ratio = image.encoded.field_of_view[0] / own.encoded.field_of_view[0];
    if !ratio.is_normal() || (ratio - 1.0).abs() < SAME_POSITION {
        return Some(if hides_oversampling { 0.5 } else { 1.0 });
    }
    (ratio <= WIDEST_STEP * image.oversampling(0)).then_some(ratio)
}

/// The lines that are taken together in asking whether they run both ways.
#[derive(PartialEq, Eq, Hash)]
enum Company {
    Image(FrameCounters),
    /// Reference lines of one kind and one slice, which follow the same navigators. A scan may have both FLASH and EPI references.
    Reference {
        purpose: ReadoutPurpose,
        slice: u16,
        encoding: u16,
        samples: u16,
        last_navigator: Option<usize>,
    },
}

/// For each row, whether it is a line of an image or a reference that has lines in both directions.
pub(super) fn alternating_lines(measurement: &Measurement, is_reversed: impl Fn(usize) -> bool) -> Vec<bool> {
    let mut alternating = vec![false; measurement.readouts.len()];
    let rows = measurement.rows(|readout| is_line(readout) || is_navigator(readout));
    if !rows.iter().any(|&row| is_reversed(row)) {
        return alternating;
    }

    let mut last_navigators = HashMap::new();
    let mut companies: HashMap<Company, Vec<usize>> = HashMap::new();
    for row in rows {
        let readout = &measurement.readouts[row];
        let ReadoutHeader { purpose, encoding, samples, .. } = *readout;
        let slice = readout.counters.slice;
        if is_navigator(readout) {
            last_navigators.insert(slice, row);
        } else if readout.is_image() {
            companies.entry(Company::Image(readout.frame_counters())).or_default().push(row);
        } else {
            let last_navigator = last_navigators.get(&slice).copied();
            let company = Company::Reference { purpose, slice, encoding, samples, last_navigator };
            companies.entry(company).or_default().push(row);
        }
    }

    for rows in companies.into_values() {
        let run_both_ways = rows.iter().any(|&row| is_reversed(row) != is_reversed(rows[0]));
        for row in rows {
            alternating[row] = run_both_ways;
        }
    }
    alternating
}
