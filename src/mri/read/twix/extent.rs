//! How far the image readouts reach in k-space.

use std::collections::BTreeSet;

use super::packet::CENTRE_COUNTERS;
use crate::mri::read::readouts::ReadoutHeader;

/// What the image readouts cover along x, y or z, in samples or in values of a counter.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    /// One more than the highest sample or counter. They count from 0.
    pub end: usize,
    /// The one at the centre of k-space. It is `None` where the sequence has left it at 0.
    pub centre: Option<usize>,
    /// The most values that a counter skips between two that it takes.
    pub widest_gap: usize,
}

/// The extents of the image readouts among `headers`. That along x is the longest readout's.
pub(super) fn of_images(headers: &[ReadoutHeader]) -> [Extent; 3] {
    let images = headers.iter().filter(|header| header.is_image());
    let Some(first) = images.clone().next() else { return Default::default() };
    let longest = images.clone().max_by_key(|header| header.kept().len()).unwrap_or(first);
    let lines = images.clone().map(|header| header.counters.line);
    let partitions = images.map(|header| header.counters.partition);

    let kept = longest.kept();
    let [centre_line, centre_partition] = CENTRE_COUNTERS.map(|counter| usize::from(first.counters.user[counter]));
    [
        Extent::new(kept.len(), usize::from(longest.centre_sample).saturating_sub(kept.start)),
        Extent::of_counter(lines, centre_line),
        Extent::of_counter(partitions, centre_partition),
    ]
}

impl Extent {
    fn new(end: usize, centre: usize) -> Self {
        Self { end, centre: (centre > 0).then_some(centre), widest_gap: 0 }
    }

    /// The extent of a counter that takes `values`.
    fn of_counter(values: impl Iterator<Item = u16>, centre: usize) -> Self {
        let distinct: BTreeSet<usize> = values.map(usize::from).collect();
        let gaps = distinct.iter().zip(distinct.iter().skip(1)).map(|(below, above)| above - below - 1);
        let end = distinct.last().map_or(0, |last| last + 1);
        Self { widest_gap: gaps.max().unwrap_or(0), ..Self::new(end, centre) }
    }

    /// Whether nothing is encoded along its axis.
    pub fn is_flat(&self) -> bool {
        self.end <= 1 && self.centre.is_none()
    }

    /// Whether its centre is among what it covers, or is not stated.
    pub fn reaches_centre(&self) -> bool {
        self.centre.is_none_or(|centre| centre < self.end)
    }

    /// The length of the matrix that holds it, and has its centre in the middle. The longer side of partial Fourier tells that.
    pub fn matrix_len(&self) -> usize {
        let Some(centre) = self.centre else { return self.end.max(1) };
        let from_centre = self.end.saturating_sub(centre);
        // A sequence that counts against k-space has one step more after the centre than half of its matrix.
        let len = if from_centre > centre + 2 { 2 * from_centre } else { self.end.max(2 * centre) };
        len.min(u16::MAX.into())
    }
}
