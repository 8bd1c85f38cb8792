//! What a source says of one readout.

use std::ops::Range;

use super::geometry::SlicePlane;
use crate::mri::{ReadoutCounters, ReadoutPurpose};

/// The names of the counters that tell one frame from another, in the sequence of a scan's axes.
pub(crate) const COUNTER_NAMES: [&str; 5] = ["contrast", "set", "phase", "repetition", "slice"];

/// The values of the counters in [`COUNTER_NAMES`].
pub(crate) type FrameCounters = [u16; 5];

/// All that is known of a readout without reading its samples. One is held in memory for each, so its numbers are narrow.
#[derive(Clone, Copy)]
pub(crate) struct ReadoutHeader {
    pub purpose: ReadoutPurpose,
    /// Whether it runs through k-space backwards.
    pub is_reversed: bool,
    pub counters: ReadoutCounters,
    pub channels: u16,
    /// How many samples each channel has, with those that are to be discarded.
    pub samples: u16,
    pub discarded_at_start: u16,
    pub discarded_at_end: u16,
    /// The sample at the centre of k-space. If the readout is reversed, it may be counted from either end.
    pub centre_sample: u16,
    /// The index of its encoding in the scan's header.
    pub encoding: u16,
    /// How many numbers the trajectory has for each sample, which is 0 if there is none.
    pub trajectory_columns: u16,
    pub plane: SlicePlane,
    /// The microseconds from one sample to the next, or 0 if they are not known.
    pub dwell_time_us: f32,
    /// When it was measured, in ticks of the scanner's clock.
    pub time_stamp: u32,
    /// The ticks since each physiological trigger.
    pub physiology_time_stamps: [u32; 3],
}

impl ReadoutHeader {
    /// Whether it has samples for an image.
    pub fn is_image(&self) -> bool {
        matches!(self.purpose, ReadoutPurpose::Image | ReadoutPurpose::ImageAndCalibration) && self.has_samples()
    }

    /// Whether it has samples for the coil maps, and perhaps for an image too.
    pub(super) fn is_calibration(&self) -> bool {
        matches!(self.purpose, ReadoutPurpose::Calibration | ReadoutPurpose::ImageAndCalibration) && self.has_samples()
    }

    /// Whether it has samples for the coil maps alone.
    pub(super) fn is_only_calibration(&self) -> bool {
        self.purpose == ReadoutPurpose::Calibration && self.has_samples()
    }

    /// Whether it has samples of one slice alone, in a scan that measures several together.
    pub(super) fn is_single_band(&self) -> bool {
        self.purpose == ReadoutPurpose::SingleBandReference && self.has_samples()
    }

    pub(super) fn is_noise(&self) -> bool {
        self.purpose == ReadoutPurpose::Noise
    }

    /// Whether any sample is left once those that are to be discarded are gone.
    pub(super) fn has_samples(&self) -> bool {
        !self.kept().is_empty()
    }

    /// The samples that are not to be discarded.
    pub fn kept(&self) -> Range<usize> {
        let end = usize::from(self.samples.saturating_sub(self.discarded_at_end));
        end.min(self.discarded_at_start.into())..end
    }

    /// Its encoding steps: the counters of y and z.
    pub(super) fn steps(&self) -> [usize; 2] {
        [self.counters.line, self.counters.partition].map(usize::from)
    }

    pub fn frame_counters(&self) -> FrameCounters {
        let counters = &self.counters;
        [counters.contrast, counters.set, counters.phase, counters.repetition, counters.slice]
    }

    /// The positions in its `trajectory` of the samples that it keeps, with 0 for a coordinate that they lack.
    pub(super) fn kept_points(&self, trajectory: &[f32]) -> Vec<[f64; 3]> {
        let points = trajectory.chunks_exact(usize::from(self.trajectory_columns).max(1));
        let kept = points.take(self.kept().end).skip(self.kept().start);
        kept.map(|point| [0, 1, 2].map(|axis| point.get(axis).map_or(0.0, |&number| number.into()))).collect()
    }
}
