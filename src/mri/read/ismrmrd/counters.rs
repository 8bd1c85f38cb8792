//! Where a readout or an image goes along the axes after those of space and coil.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::geometry::Pose;
use super::records::{Head, ImageHead};
use crate::layout::Block;
use crate::mri::Axis;
use crate::mri::read::header::COUNTER_NAMES;
use crate::mri::scan::gaps::Place;
use crate::{Error, Result};

/// In the sequence that BART has them in, so that a `.cfl` needs no transposing.
pub(super) const AXES: [Axis; 5] = [Axis::Echo, Axis::Set, Axis::Time, Axis::Rep, Axis::Slice];
pub(super) const REP: usize = 3;
pub(super) const SLICE: usize = 4;
/// The axes before these: three of space, the coils and the sets of maps.
pub(super) const LEADING: usize = 5;

/// Counters may leave most of their combinations empty only while those are this few.
const FEW_FRAMES: u128 = 1024;
const MOST_FRAMES_PER_FILLED: u128 = 16;

pub(super) type Counts = [u16; 5];
pub(super) type Frame = [usize; 5];

impl Head {
    pub fn counts(&self) -> Counts {
        [self.idx.contrast, self.idx.set, self.idx.phase, self.idx.repetition, self.idx.slice]
    }
}

impl ImageHead {
    pub fn counts(&self) -> Counts {
        [self.contrast, self.set, self.phase, self.repetition, self.slice]
    }
}

/// For each counter, the index of each value that it takes. Values that nothing has get none.
pub(super) struct Counters {
    indices: [BTreeMap<u16, usize>; 5],
    /// How many combinations of them occur.
    pub filled_frames: usize,
    /// Of each slice, by its index.
    pub poses: Vec<Pose>,
}

impl Counters {
    pub fn new(all: impl Iterator<Item = (Counts, Pose)>, sorts_slices: bool) -> Self {
        let (mut values, mut poses): ([BTreeSet<u16>; 5], BTreeMap<u16, Pose>) = Default::default();
        let mut filled = HashSet::new();
        for (counts, pose) in all {
            filled.insert(counts);
            for (seen, count) in values.iter_mut().zip(counts) {
                seen.insert(count);
            }
            poses.entry(counts[SLICE]).or_insert(pose);
        }
        let mut slices: Vec<(u16, Pose)> = poses.into_iter().collect();
        let height = |pose: &Pose| slices[0].1.height_of(pose);
        let heights: BTreeMap<u16, f64> = slices.iter().map(|(count, pose)| (*count, height(pose))).collect();
        // Slices that follow one another already keep their direction.
        if sorts_slices && !heights.values().rev().is_sorted() {
            slices.sort_by(|a, b| heights[&a.0].total_cmp(&heights[&b.0]));
        }
        let mut indices = values.map(|seen| seen.into_iter().zip(0..).collect());
        indices[SLICE] = slices.iter().map(|&(count, _)| count).zip(0..).collect();
        Self { indices, filled_frames: filled.len(), poses: slices.into_iter().map(|(_, pose)| pose).collect() }
    }

    pub fn lengths(&self) -> Frame {
        self.indices.each_ref().map(BTreeMap::len)
    }

    /// Refuses counters that would make a huge array of a little data.
    pub fn check_filling(&self) -> Result<()> {
        let frames: u128 = self.lengths().iter().map(|&len| len as u128).product();
        if frames <= FEW_FRAMES.max(MOST_FRAMES_PER_FILLED * self.filled_frames as u128) {
            return Ok(());
        }
        let listed: Vec<String> = self.listed().iter().map(|(name, len)| format!("{name} {len}")).collect();
        Err(Error::invalid(format!(
            "its counters ({}) declare {frames} frames, and only {} of those have data",
            listed.join(", "),
            self.filled_frames
        )))
    }

    /// Every combination of indices, with the first counter fastest. Their number has been [checked](Self::check_filling).
    pub fn frames(&self) -> impl Iterator<Item = Frame> {
        let lengths = self.lengths();
        (0..lengths.iter().product()).map(move |number: usize| {
            std::array::from_fn(|counter| number / lengths[..counter].iter().product::<usize>() % lengths[counter])
        })
    }

    /// What the user knows `frame` by.
    pub fn place(&self, frame: Frame) -> Place {
        let mut place = Place::default();
        for counter in (0..AXES.len()).filter(|&counter| self.indices[counter].len() > 1) {
            place.set(AXES[counter], frame[counter]);
        }
        place
    }

    /// The values that `counter` takes, in ascending order.
    pub fn values(&self, counter: usize) -> Vec<usize> {
        self.indices[counter].keys().map(|&value| value.into()).collect()
    }

    /// For counts that it was made from.
    pub fn frame(&self, counts: Counts) -> Frame {
        std::array::from_fn(|counter| self.indices[counter][&counts[counter]])
    }

    pub fn slice(&self, counts: Counts) -> Option<usize> {
        self.indices[SLICE].get(&counts[SLICE]).copied()
    }

    /// Those that take several values, in ISMRMRD's sequence.
    pub fn listed(&self) -> Vec<(&'static str, usize)> {
        [SLICE, 0, 2, REP, 1]
            .into_iter()
            .map(|counter| (COUNTER_NAMES[counter], self.indices[counter].len()))
            .filter(|&(_, len)| len > 1)
            .collect()
    }
}

/// Lengths or indices with `slice` for that counter, and `others` for the rest.
pub(super) fn slice_alone(slice: usize, others: usize) -> Frame {
    std::array::from_fn(|counter| if counter == SLICE { slice } else { others })
}

/// The number of `frame` among those of `block`, with the first counter fastest, if it is one of them.
pub(super) fn number_in(block: &Block, frame: Frame) -> Option<usize> {
    frame.into_iter().enumerate().rev().try_fold(0, |number, (counter, index)| {
        let range = block.range(LEADING + counter);
        range.contains(&index).then(|| number * range.len() + index - range.start)
    })
}
