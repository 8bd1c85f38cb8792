//! How the collapsed images are undersampled along y.

use std::collections::{BTreeSet, HashMap};

use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::readout_header::{FrameCounters, ReadoutHeader};
use crate::{Error, Result};

/// The most in-plane acceleration that is looked for.
const WIDEST_SPACING: usize = 8;
/// Lines are evenly spaced if at least this share of their places is filled.
const LEAST_FILLED: f64 = 0.95;

/// The evenly spaced lines of the collapsed images, which are those that a kernel can be applied to.
pub(super) struct Sampling {
    /// From one line to the next, which is the in-plane acceleration.
    pub spacing: usize,
    /// For each frame, what its line counters leave when they are divided by the spacing.
    pub remainders: HashMap<FrameCounters, usize>,
}

impl Sampling {
    /// Finds the spacing in the first image.
    pub fn new(measurement: &Measurement) -> Result<Self> {
        let rows = measurement.rows(ReadoutHeader::is_image);
        let mut lines_by_frame: HashMap<FrameCounters, BTreeSet<usize>> = HashMap::new();
        for readout in measurement.headers_of(&rows) {
            lines_by_frame.entry(readout.frame_counters()).or_default().insert(readout.counters.line.into());
        }
        let first_lines = &lines_by_frame[&measurement.readouts[rows[0]].frame_counters()];
        let spacing = spacing_of(first_lines).ok_or_else(|| Error::invalid("its lines are not evenly spaced"))?;

        let remainder_of = |(frame, lines)| (frame, commonest_remainder(&lines, spacing));
        Ok(Self { spacing, remainders: lines_by_frame.into_iter().map(remainder_of).collect() })
    }

    /// Whether an image readout is one of the evenly spaced lines.
    pub fn has(&self, readout: &ReadoutHeader) -> bool {
        self.remainders.get(&readout.frame_counters()) == Some(&(usize::from(readout.counters.line) % self.spacing))
    }
}

/// The least spacing at which `lines` are there from their first to their last.
pub(super) fn spacing_of(lines: &BTreeSet<usize>) -> Option<usize> {
    let span = lines.last()? - lines.first()?;
    (1..=WIDEST_SPACING).find(|&spacing| {
        let filled = count_with(lines, spacing, commonest_remainder(lines, spacing));
        filled as f64 >= LEAST_FILLED * (span / spacing + 1) as f64
    })
}

fn commonest_remainder(lines: &BTreeSet<usize>, spacing: usize) -> usize {
    (0..spacing).max_by_key(|&remainder| count_with(lines, spacing, remainder)).unwrap_or(0)
}

fn count_with(lines: &BTreeSet<usize>, spacing: usize, remainder: usize) -> usize {
    lines.iter().filter(|&line| line % spacing == remainder).count()
}
