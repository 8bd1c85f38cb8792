//! How far the image readouts reach in k-space, and whether a length that the protocol states agrees with that.

use super::packet::CENTRE_COUNTERS;
use crate::mri::read::readouts::ReadoutHeader;

/// What the image readouts cover along x, y or z, in samples or in values of a counter.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    /// One more than the highest sample or counter. They count from 0.
    pub end: usize,
    /// The one at the centre of k-space. It is `None` where the sequence has left it at 0.
    pub centre: Option<usize>,
}

/// The extents of the image readouts among `headers`. That along x is the longest readout's.
pub(super) fn of_images(headers: &[ReadoutHeader]) -> [Extent; 3] {
    let images = headers.iter().filter(|header| header.is_image());
    let Some(first) = images.clone().next() else { return Default::default() };
    let longest = images.clone().max_by_key(|header| header.kept().len()).unwrap_or(first);
    let last_line = images.clone().map(|header| header.counters.line).max().unwrap_or(0);
    let last_partition = images.map(|header| header.counters.partition).max().unwrap_or(0);

    let kept = longest.kept();
    let [centre_line, centre_partition] = CENTRE_COUNTERS.map(|counter| usize::from(first.counters.user[counter]));
    [
        Extent::new(kept.len(), usize::from(longest.centre_sample).saturating_sub(kept.start)),
        Extent::new(usize::from(last_line) + 1, centre_line),
        Extent::new(usize::from(last_partition) + 1, centre_partition),
    ]
}

impl Extent {
    fn new(end: usize, centre: usize) -> Self {
        Self { end, centre: (centre > 0).then_some(centre) }
    }

    /// Whether nothing is encoded along its axis.
    pub fn is_flat(&self) -> bool {
        self.end <= 1 && self.centre.is_none()
    }

    /// The length of the matrix that holds it, and has its centre in the middle. The longer side of partial Fourier tells that.
    pub fn matrix_len(&self) -> usize {
        let Some(centre) = self.centre else { return self.end.max(1) };
        let from_centre = self.end.saturating_sub(centre);
        // A sequence that counts against k-space has one step more after the centre than half of its matrix.
        let len = if from_centre > centre + 2 { 2 * from_centre } else { self.end.max(2 * centre) };
        len.min(u16::MAX.into())
    }

    /// Whether the matrix that a protocol states, of `len`, is its own, give or take a `share` of that. Acceleration skips the last
    /// lines, and whole echo trains add some. An aborted scan may lack any number of them.
    pub fn agrees_with(&self, len: usize, share: f64, is_aborted: bool) -> bool {
        let own = self.matrix_len() as f64;
        let slack = share * len as f64;
        let is_too_long = own > len as f64 + slack;
        let is_too_short = own < len as f64 - slack.max(1.0);
        !is_too_long && (is_aborted || !is_too_short)
    }
}
