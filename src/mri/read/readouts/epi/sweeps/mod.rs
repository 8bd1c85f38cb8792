//! Finding where along x the samples of each readout lie: from its trajectory, from the gradient's timing, or on the grid.

mod even;
mod gradient;
mod headers;
mod trajectories;

use std::collections::HashSet;

use crate::Result;
use crate::mri::read::contents::ReadOptions;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::{Encoding, TrajectoryKind};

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
            trajectories::Found::Sweeps(sweeps) => Some(sweeps),
            trajectories::Found::NoEpi => None,
            trajectories::Found::NoPositions => headers::read(measurement, encoding, &rows, options.keeps_ghosts)?,
        };
        Ok(found.map(|sweeps| sweeps.with_warning(encoding, &rows)))
    }

    /// Whether `row` has a sweep that runs backwards.
    pub fn is_reversed(&self, row: usize) -> bool {
        self.of_row[row].is_some_and(|sweep| self.all[usize::from(sweep)].is_reversed())
    }

    /// The number of `sweep`, which is added unless there is one like it. It is `None` if there would be too many.
    fn number_for(&mut self, sweep: Sweep) -> Option<u8> {
        if let Some(number) = self.all.iter().position(|known| sweep.is_like(known)) {
            return Some(number as u8);
        }
        if self.all.len() == MOST_SWEEPS {
            return None;
        }
        self.all.push(sweep);
        Some(self.all.len() as u8 - 1)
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
}
