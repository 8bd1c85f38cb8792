//! What is known of each readout of a scan. A readout is what all coils receive in one go, such as one line of k-space.

use std::fmt;
use std::ops::Range;

use crate::layout::Block;
use crate::mri::{Axis, AxisNames};
use crate::{Complex32, NDArray, Result};

/// When and how one readout was measured, and where it lies in a scan's k-space.
///
/// [`Acquisition::readouts`](crate::mri::Acquisition::readouts) lists them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Readout {
    /// Its number among all the readouts in its file, from 0.
    pub number: usize,
    /// What it was measured for.
    pub purpose: ReadoutPurpose,
    /// The scanner's loop counters, as the file has them.
    pub counters: ReadoutCounters,
    /// Whether it ran backwards, as every other line of EPI does. In Cartesian k-space it has been flipped.
    pub is_reversed: bool,
    /// The time from one sample to the next in microseconds, if the file states it.
    pub dwell_time_us: Option<f32>,
    /// When it was measured, in [ticks](crate::mri::Scanner::clock_tick_ms) of the scanner's clock, or 0 if that is not recorded.
    pub time_stamp: u32,
    /// The ticks since each physiological trigger, of which the ECG's is usually the first, or 0 where they are not recorded.
    pub physiology_time_stamps: [u32; 3],
    /// The indices that hold its samples in the k-space of the scan that listed it, with all the coils. Averages share theirs.
    /// A [`Navigator`] is not in the k-space, and has the indices of the images that it goes with.
    ///
    /// They are those that it was assembled at, and do not follow a correction that moves or crops the samples.
    pub block: Block,
}

/// What a readout was measured for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReadoutPurpose {
    /// Data of an image.
    Image,
    /// Data of an image that are also a reference line for parallel imaging (an ACS line).
    ImageAndCalibration,
    /// A reference line for parallel imaging that is no part of an image.
    Calibration,
    /// Noise alone, for prewhitening.
    Noise,
    /// An echo that follows motion or a drifting field.
    Navigator,
    /// An echo without phase encoding, from which the ghosts of EPI are corrected.
    PhaseCorrection,
    /// Data with which the scanner steers the running sequence.
    Feedback,
    /// A dummy scan, which leads to the steady state.
    Dummy,
    /// Data for evening out the brightness of surface coils.
    SurfaceCoilCorrection,
    /// An echo for phase stabilisation, or the reference for those.
    PhaseStabilisation,
    /// A line of one slice alone, by which the slices of a multi-band scan are separated.
    SingleBandReference,
}

/// The values that the scanner's loops had for a readout.
///
/// They need not be its indices in the k-space: values that no readout has get no index, and slices may be sorted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ReadoutCounters {
    /// The step of the first phase encoding, or the number of a spoke or a spiral's arm.
    pub line: u16,
    /// The step of the second phase encoding.
    pub partition: u16,
    /// Which of the measurements that are averaged it is.
    pub average: u16,
    /// The slice, which gives [`Axis::Slice`].
    pub slice: u16,
    /// The contrast, which gives [`Axis::Echo`].
    pub contrast: u16,
    /// The cardiac phase, which gives [`Axis::Time`].
    pub phase: u16,
    /// The repetition, which gives [`Axis::Rep`].
    pub repetition: u16,
    /// The set, such as a flow encoding, which gives [`Axis::Set`].
    pub set: u16,
    /// The segment of a k-space that is measured in several.
    pub segment: u16,
    /// Counters that each sequence may use as it likes.
    pub user: [u16; 8],
}

/// A navigator or a phase-correction readout, with its samples.
///
/// [`Acquisition::navigators`](crate::mri::Acquisition::navigators) reads them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Navigator {
    /// Which kind it is, when and how it was measured, and which images it goes with.
    pub readout: Readout,
    /// Coils × samples, without the samples that the file says to discard. They are otherwise as they were measured: not flipped,
    /// with their oversampling, and in the scanner's own coils, whatever has been done to the k-space since.
    pub samples: NDArray<Complex32>,
    /// The index in `samples` at which the file puts the centre of k-space.
    pub centre_sample: usize,
}

/// What a reader remembers of the readouts that it has assembled a scan from. All parts of the scan share one.
pub(crate) trait ReadoutLog: Send + Sync {
    /// The readouts that have samples in `part`.
    fn readouts(&self, part: &KspacePart) -> Vec<Readout>;

    /// Reads the navigators that go with the images in `part`.
    fn navigators(&self, part: &KspacePart) -> Result<Vec<Navigator>>;
}

impl fmt::Debug for dyn ReadoutLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadoutLog").finish_non_exhaustive()
    }
}

/// What one scan holds of the k-space that was assembled: all of it, or a block such as a slice.
pub(crate) struct KspacePart<'a> {
    pub axes: AxisNames,
    /// Its first index on each axis. Where there is none, that is 0.
    pub start: &'a [usize],
    pub shape: &'a [usize],
}

impl KspacePart<'_> {
    /// What this part has of `ranges` of the whole k-space, in the part's own indices, or `None` if it has nothing of them. An axis
    /// without a range is taken whole.
    pub fn overlap(&self, ranges: &[(Axis, Range<usize>)]) -> Option<Block> {
        let on_each_axis = || (0..self.shape.len()).map(|position| self.overlap_on(position, ranges));
        if on_each_axis().any(|range| range.is_empty()) {
            return None;
        }
        let start = on_each_axis().map(|range| range.start).collect();
        let shape = on_each_axis().map(|range| range.len()).collect();
        Some(Block { start, shape })
    }

    /// Which of this part's indices on the axis at `position` lie in `ranges`. That is all of them, if `ranges` do not name the axis.
    fn overlap_on(&self, position: usize, ranges: &[(Axis, Range<usize>)]) -> Range<usize> {
        let len = self.shape[position];
        let name = self.axes.as_slice().get(position);
        let Some((_, range)) = ranges.iter().find(|(axis, _)| Some(axis) == name) else { return 0..len };
        let start = self.start.get(position).copied().unwrap_or(0);
        range.start.saturating_sub(start)..range.end.saturating_sub(start).min(len)
    }
}
