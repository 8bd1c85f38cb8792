//! A file's readouts as they were measured, for writing them in another format. A readout's row is its number in the file.

#![cfg_attr(not(feature = "hdf5"), allow(dead_code, reason = "only the writer of ISMRMRD reads them"))]

use std::ops::Range;
use std::sync::Arc;

use super::measurement::Measurement;
use super::multiband;
use super::readout_header::ReadoutHeader;
use super::scan_header::ScanHeader;
use crate::mri::ReadoutPurpose;
use crate::mri::read::contents::naming_file;
use crate::mri::scan::frame_log::MOST_TICKS_SINCE_TRIGGER;
use crate::{Error, Result};

/// All the readouts of a scan, of which none is placed, flipped or left out. Their samples are still in the file.
pub(crate) struct MeasuredReadouts {
    pub header: ScanHeader,
    /// The header of each row.
    pub readouts: Vec<ReadoutHeader>,
    /// The channel count of most image readouts.
    pub coils: usize,
    measurement: Arc<Measurement>,
}

impl MeasuredReadouts {
    /// The readouts of `measurement`, in which the calibration lines in the rows `embedded` have been made lines of the image too.
    pub(super) fn new(measurement: &Arc<Measurement>, embedded: &[usize]) -> Self {
        let mut readouts = measurement.readouts.to_vec();
        for &row in embedded {
            readouts[row].purpose = ReadoutPurpose::Calibration;
        }
        let mut header = measurement.header.clone();
        multiband::state_in(&mut header, &mut readouts, measurement);
        Self { header, readouts, coils: measurement.coils, measurement: measurement.clone() }
    }

    /// Leaves the patient and the study out. The time stamps tell the time of day, so they then start at 1, since 0 stands for
    /// none. The ticks since a trigger that never came are a clock too, and become 0.
    pub fn anonymise(&mut self) {
        self.header.metadata = self.header.metadata.anonymised();
        let stamps = self.readouts.iter().map(|readout| readout.time_stamp);
        let earliest = stamps.filter(|&stamp| stamp > 0).min().unwrap_or(1);
        for readout in &mut self.readouts {
            readout.time_stamp = readout.time_stamp.saturating_sub(earliest - 1);
            for ticks in &mut readout.physiology_time_stamps {
                if *ticks > MOST_TICKS_SINCE_TRIGGER {
                    *ticks = 0;
                }
            }
        }
    }

    /// Gives `visit` each of `rows` with its samples: channel after channel, with real and imaginary parts side by side.
    pub fn each_samples(&self, rows: Range<usize>, mut visit: impl FnMut(usize, &[f32])) -> Result<()> {
        let rows = Vec::from_iter(rows);
        let read = self.measurement.each_as_measured(&rows, &mut |place, numbers| {
            let row = rows[place];
            self.check_count(row, numbers, 2 * usize::from(self.readouts[row].channels), "data")?;
            visit(row, numbers);
            Ok(())
        });
        read.map_err(naming_file(&self.measurement.path))
    }

    /// Gives `visit` each of `rows` that has a trajectory, with the positions of its samples: point after point.
    pub fn each_trajectory(&self, rows: Range<usize>, mut visit: impl FnMut(usize, &[f32])) -> Result<()> {
        let rows: Vec<usize> = rows.filter(|&row| self.readouts[row].trajectory_columns > 0).collect();
        if rows.is_empty() {
            return Ok(());
        }
        let read = self.measurement.each_trajectory(&rows, &mut |place, numbers| {
            let row = rows[place];
            self.check_count(row, numbers, self.readouts[row].trajectory_columns.into(), "trajectory")?;
            visit(row, numbers);
            Ok(())
        });
        read.map_err(naming_file(&self.measurement.path))
    }

    /// Refuses the `numbers` in one `part` of the readout in `row`, unless there are so many `per_sample`.
    fn check_count(&self, row: usize, numbers: &[f32], per_sample: usize, part: &str) -> Result<()> {
        let expected = per_sample * usize::from(self.readouts[row].samples);
        if numbers.len() != expected {
            let found = numbers.len();
            return Err(Error::invalid(format!(
                "readout {row} has {found} numbers in its {part}, and its header says {expected}"
            )));
        }
        Ok(())
    }
}
