//! Which frame a readout or an image belongs to. A frame is one combination of contrast, set, phase, repetition and slice, which are
//! the axes after those of space and coil.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::geometry::SlicePlane;
use super::readout_header::{COUNTER_NAMES, FrameCounters};
use super::scan_header::Space;
use crate::layout::Block;
use crate::mri::Axis;
use crate::mri::scan::gaps::Place;
use crate::{Error, Result};

/// The axes that tell frames apart, in the sequence that BART has them in, so that a `.cfl` needs no transposing.
pub(crate) const FRAME_AXES: [Axis; 5] = [Axis::Echo, Axis::Set, Axis::Time, Axis::Rep, Axis::Slice];
const CONTRAST: usize = 0;
const SET: usize = 1;
const PHASE: usize = 2;
pub(super) const REPETITION: usize = 3;
pub(super) const SLICE: usize = 4;
/// How many axes of k-space come before the frames': three for the samples, the coils and the sets of maps.
pub(super) const LEADING_AXES: usize = 5;

/// Counters may leave most of their combinations empty only while those are this few.
const FEW_FRAMES: u128 = 1024;
const MOST_FRAMES_PER_FILLED: u128 = 16;

/// An index, or a length, on each of [`FRAME_AXES`].
pub(super) type Frame = [usize; 5];

/// The way from the values of the counters to indices. Values that nothing has get no index.
pub(crate) struct FrameTable {
    /// For each counter, the index of each value that it takes.
    indices: [BTreeMap<u16, usize>; 5],
    /// How many combinations of the values occur.
    pub(super) filled_frames: usize,
    /// The plane that each slice first has, by the slice's index.
    pub planes: Vec<SlicePlane>,
}

/// A value of the slice counter, with the plane that it first has.
struct Slice {
    counter: u16,
    plane: SlicePlane,
}

impl FrameTable {
    /// The table for `all` of a scan's image readouts, or for all images of a series. Slices go by their counter, unless they are to
    /// be sorted by their positions.
    pub fn new(all: impl Iterator<Item = (FrameCounters, SlicePlane)>, sorts_slices: bool) -> Self {
        let mut values: [BTreeSet<u16>; 5] = Default::default();
        let mut first_planes = BTreeMap::new();
        let mut filled = HashSet::new();
        for (counters, plane) in all {
            filled.insert(counters);
            for (seen, value) in values.iter_mut().zip(counters) {
                seen.insert(value);
            }
            first_planes.entry(counters[SLICE]).or_insert(plane);
        }

        let mut slices: Vec<Slice> =
            first_planes.into_iter().map(|(counter, plane)| Slice { counter, plane }).collect();
        if sorts_slices {
            sort_by_height(&mut slices);
        }
        let mut indices = values.map(|seen| seen.into_iter().zip(0..).collect());
        indices[SLICE] = slices.iter().map(|slice| slice.counter).zip(0..).collect();
        Self { indices, filled_frames: filled.len(), planes: slices.iter().map(|slice| slice.plane).collect() }
    }

    /// How many values each counter takes.
    pub fn lengths(&self) -> Frame {
        self.indices.each_ref().map(BTreeMap::len)
    }

    /// Whether each slice lies beyond the one before it, which interleaved ones do not until they are sorted.
    pub(super) fn are_slices_in_sequence(&self) -> bool {
        let heights = || self.planes.iter().map(|plane| self.planes[0].height_of(plane));
        heights().is_sorted() || heights().rev().is_sorted()
    }

    /// Refuses counters that would make a huge array of a little data.
    pub fn check_filling(&self) -> Result<()> {
        let frames: u128 = self.lengths().iter().map(|&len| len as u128).product();
        if frames <= FEW_FRAMES.max(MOST_FRAMES_PER_FILLED * self.filled_frames as u128) {
            return Ok(());
        }
        let listed: Vec<String> = self.varying_counters().iter().map(|(name, len)| format!("{name} {len}")).collect();
        Err(Error::invalid(format!(
            "its counters ({}) declare {frames} frames, and only {} of those have data",
            listed.join(", "),
            self.filled_frames
        )))
    }

    /// Every frame, filled or not, with the first counter fastest. Their number has been [checked](Self::check_filling).
    pub(super) fn all(&self) -> impl Iterator<Item = Frame> {
        let lengths = self.lengths();
        (0..lengths.iter().product()).map(move |number: usize| {
            std::array::from_fn(|counter| number / lengths[..counter].iter().product::<usize>() % lengths[counter])
        })
    }

    /// What the user knows `frame` by.
    pub(super) fn place(&self, frame: Frame) -> Place {
        let mut place = Place::default();
        for (counter, axis) in FRAME_AXES.into_iter().enumerate() {
            if self.indices[counter].len() > 1 {
                place.set(axis, frame[counter]);
            }
        }
        place
    }

    /// The values that `counter` takes, in ascending order.
    pub(super) fn values(&self, counter: usize) -> Vec<usize> {
        self.indices[counter].keys().map(|&value| value.into()).collect()
    }

    /// The frame that has `counters`, which must be among those that the table was made from.
    pub fn frame(&self, counters: FrameCounters) -> Frame {
        std::array::from_fn(|counter| self.indices[counter][&counters[counter]])
    }

    /// The index that stands for `value` of `counter`, if any frame has that value.
    pub(super) fn index(&self, counter: usize, value: u16) -> Option<usize> {
        self.indices[counter].get(&value).copied()
    }

    /// The index of the slice that has `counters`, if `plane` is another than the one that it first had. `space` tells its thickness.
    pub fn moved_slice(&self, counters: FrameCounters, plane: &SlicePlane, space: &Space) -> Option<usize> {
        let slice = self.index(SLICE, counters[SLICE])?;
        self.planes[slice].is_apart_from(plane, space.thickness()).then_some(slice)
    }

    /// The names of the counters that take several values, each with how many, in the sequence that users know from ISMRMRD.
    pub fn varying_counters(&self) -> Vec<(&'static str, usize)> {
        [SLICE, CONTRAST, PHASE, REPETITION, SET]
            .into_iter()
            .map(|counter| (COUNTER_NAMES[counter], self.indices[counter].len()))
            .filter(|&(_, len)| len > 1)
            .collect()
    }
}

/// Sorts `slices` along the first one's normal. Slices that follow one another already keep their direction.
fn sort_by_height(slices: &mut [Slice]) {
    let Some(first) = slices.first().map(|slice| slice.plane) else { return };
    let height = |slice: &Slice| first.height_of(&slice.plane);
    let descend = slices.iter().rev().map(height).is_sorted();
    if !descend {
        slices.sort_by(|a, b| height(a).total_cmp(&height(b)));
    }
}

/// Lengths or indices with `slice` for that counter, and `others` for the rest.
pub(super) fn slice_alone(slice: usize, others: usize) -> Frame {
    std::array::from_fn(|counter| if counter == SLICE { slice } else { others })
}

/// The number of `frame` among the frames of `block` of k-space, with the first counter fastest, if it is one of them.
pub(super) fn number_in(block: &Block, frame: Frame) -> Option<usize> {
    let mut number = 0;
    for (counter, index) in frame.into_iter().enumerate().rev() {
        let range = block.range(LEADING_AXES + counter);
        if !range.contains(&index) {
            return None;
        }
        number = number * range.len() + index - range.start;
    }
    Some(number)
}
