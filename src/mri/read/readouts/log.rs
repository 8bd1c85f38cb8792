//! Remembering which readout went where, so that a scan can list its readouts and read its navigators.

use std::ops::Range;
use std::sync::Arc;

use super::frames::{FRAME_AXES, Frame, FrameTable};
use super::measurement::Measurement;
use super::readout_header::ReadoutHeader;
use crate::layout::Block;
use crate::mri::read::contents::naming_file;
use crate::mri::scan::readout::{KspacePart, ReadoutLog};
use crate::mri::{Axis, Navigator, Readout, ReadoutPurpose, StoredScan};
use crate::{NDArray, Order, Result};

/// The kinds of readout that a scan gives as its navigators.
const NAVIGATOR_PURPOSES: [ReadoutPurpose; 2] = [ReadoutPurpose::Navigator, ReadoutPurpose::PhaseCorrection];

/// A scan that has been put together, with the places that its readouts were given.
pub(super) struct Assembled {
    pub scan: StoredScan,
    pub arrangement: Arc<dyn Arrangement>,
}

/// Readouts with their places in a k-space.
pub(super) trait Arrangement: Send + Sync {
    /// Gives `visit` each readout that has a place, in the sequence of their rows.
    fn each_footprint(&self, visit: &mut dyn FnMut(Footprint));
}

/// The part of k-space that one readout fills.
pub(super) struct Footprint {
    pub row: usize,
    /// Whether it ran backwards, which its positions may know better than its header.
    pub is_reversed: bool,
    /// Its indices on the three axes before the coils'.
    pub within_frame: [(Axis, Range<usize>); 3],
    pub frame: Frame,
}

/// What a scan keeps of its readouts. It shares their headers and their places with the k-space's reader, and copies none.
pub(super) struct Log {
    readouts: Arc<Vec<ReadoutHeader>>,
    arrangement: Arc<dyn Arrangement>,
    frames: FrameTable,
    /// What the navigators are read from. Without any, a scan that is in memory does not keep its file open.
    navigator_source: Option<Arc<Measurement>>,
}

impl Log {
    pub fn new(measurement: &Arc<Measurement>, arrangement: Arc<dyn Arrangement>, frames: FrameTable) -> Self {
        let has_navigators = measurement.readouts.iter().any(|readout| NAVIGATOR_PURPOSES.contains(&readout.purpose));
        let navigator_source = has_navigators.then(|| measurement.clone());
        Self { readouts: measurement.readouts.clone(), arrangement, frames, navigator_source }
    }

    /// Describes `row` for the user, as lying in `block`.
    fn describe(&self, row: usize, block: Block) -> Readout {
        let header = &self.readouts[row];
        let has_dwell_time = header.dwell_time_us > 0.0 && header.dwell_time_us.is_finite();
        Readout {
            number: row,
            purpose: header.purpose,
            counters: header.counters,
            is_reversed: header.is_reversed,
            dwell_time_us: has_dwell_time.then_some(header.dwell_time_us),
            time_stamp: header.time_stamp,
            physiology_time_stamps: header.physiology_time_stamps,
            block,
        }
    }

    /// The readouts for `purpose` that go with an image in `part`.
    fn accompanying(&self, purpose: ReadoutPurpose, part: &KspacePart) -> Vec<Readout> {
        let is_wanted = |readout: &ReadoutHeader| readout.purpose == purpose && readout.has_samples();
        let rows: Vec<usize> = (0..self.readouts.len()).filter(|&row| is_wanted(&self.readouts[row])).collect();
        let counters = self.telling_counters(&rows);

        let mut found = Vec::new();
        for row in rows {
            if let Some(block) = self.images_with_counters_of(row, &counters, part) {
                found.push(self.describe(row, block));
            }
        }
        found
    }

    /// The frame counters that tell which images `rows` go with: those that take several values, both in the rows and in the images.
    fn telling_counters(&self, rows: &[usize]) -> Vec<usize> {
        let value = |row: usize, counter: usize| self.readouts[row].frame_counters()[counter];
        let varies = |counter: usize| rows.iter().any(|&row| value(row, counter) != value(rows[0], counter));
        let lengths = self.frames.lengths();
        (0..lengths.len()).filter(|&counter| lengths[counter] > 1 && varies(counter)).collect()
    }

    /// The images in `part` that have the same values of `counters` as `row` has, if there are any.
    fn images_with_counters_of(&self, row: usize, counters: &[usize], part: &KspacePart) -> Option<Block> {
        let values = self.readouts[row].frame_counters();
        let mut ranges = Vec::new();
        for &counter in counters {
            let index = self.frames.index(counter, values[counter])?;
            ranges.push((FRAME_AXES[counter], index..index + 1));
        }
        part.overlap(&ranges)
    }
}

impl ReadoutLog for Log {
    fn readouts(&self, part: &KspacePart) -> Vec<Readout> {
        let mut found = Vec::new();
        let mut ranges = Vec::new();
        self.arrangement.each_footprint(&mut |footprint| {
            ranges.clear();
            ranges.extend(footprint.within_frame);
            ranges.extend(FRAME_AXES.into_iter().zip(footprint.frame.map(|index| index..index + 1)));
            if let Some(block) = part.overlap(&ranges) {
                found.push(Readout { is_reversed: footprint.is_reversed, ..self.describe(footprint.row, block) });
            }
        });
        found
    }

    fn navigators(&self, part: &KspacePart) -> Result<Vec<Navigator>> {
        let Some(measurement) = &self.navigator_source else { return Ok(Vec::new()) };
        let mut readouts = Vec::new();
        for purpose in NAVIGATOR_PURPOSES {
            readouts.extend(self.accompanying(purpose, part));
        }
        readouts.sort_by_key(|readout| readout.number);
        with_samples(measurement, readouts).map_err(naming_file(&measurement.path))
    }
}

/// Reads the samples of `readouts`, whose numbers ascend.
fn with_samples(measurement: &Measurement, readouts: Vec<Readout>) -> Result<Vec<Navigator>> {
    let rows: Vec<usize> = readouts.iter().map(|readout| readout.number).collect();
    let mut samples_of_each = vec![Vec::new(); rows.len()];
    measurement.each_coil(&rows, &mut |place, _, samples| samples_of_each[place].extend_from_slice(samples))?;

    let mut navigators = Vec::new();
    for (readout, samples) in readouts.into_iter().zip(samples_of_each) {
        let header = &measurement.readouts[readout.number];
        let shape = [header.channels.into(), header.kept().len()];
        navigators.push(Navigator {
            readout,
            samples: NDArray::from_vec((shape, Order::RowMajor), samples)?,
            centre_sample: usize::from(header.centre_sample).saturating_sub(header.kept().start),
        });
    }
    Ok(navigators)
}
