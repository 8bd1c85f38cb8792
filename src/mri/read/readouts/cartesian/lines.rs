//! Where a Cartesian readout lies in k-space, by its counters and its header. An offset is a number of samples or lines from the
//! centre of k-space.

use std::collections::HashSet;
use std::ops::Range;

use crate::mri::read::readouts::frames::Frame;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::Encoding;

/// A Cartesian readout with its place in k-space.
#[derive(Clone, PartialEq)]
pub(super) struct Line {
    pub row: usize,
    pub frame: Frame,
    /// Its offsets in y and z.
    pub offsets: [isize; 2],
    /// The offsets in x of the samples that are kept.
    pub span: Range<isize>,
    /// Whether its samples are stored from the highest offset to the lowest.
    pub is_reversed: bool,
}

impl Line {
    /// Its lowest and its highest offset along `axis`, which is 0 for x.
    pub fn ends(&self, axis: usize) -> [isize; 2] {
        if axis == 0 { [self.span.start, self.span.end - 1] } else { [self.offsets[axis - 1]; 2] }
    }

    /// The offset in x of the one of its kept samples that is stored as `number`.
    pub fn offset_of(&self, number: usize) -> isize {
        if self.is_reversed { self.span.end - 1 - number as isize } else { self.span.start + number as isize }
    }
}

/// The lowest and the highest offset of any of `lines` along `axis`.
pub(super) fn extent(lines: &[Line], axis: usize) -> [isize; 2] {
    let ends = || lines.iter().flat_map(|line| line.ends(axis));
    [ends().min().unwrap_or(0), ends().max().unwrap_or(0)]
}

/// Moves the centre of k-space to what has been the offset `centre` along `axis`.
pub(super) fn recentre(lines: &mut [Line], axis: usize, centre: isize) {
    for line in lines {
        if axis == 0 {
            line.span = line.span.start - centre..line.span.end - centre;
        } else {
            line.offsets[axis - 1] -= centre;
        }
    }
}

/// The index of `offset` on an axis of `len`, if it has one. Just past the end of an even axis is the same frequency as at its start,
/// so that offset has index 0 if the axis `wraps`.
pub(super) fn index(offset: isize, len: usize, wraps: bool) -> Option<usize> {
    let index = usize::try_from(offset + len as isize / 2).ok()?;
    if index < len {
        return Some(index);
    }
    let wraps_to_start = index == len && wraps && len.is_multiple_of(2);
    wraps_to_start.then_some(0)
}

/// Where the headers say that the centre of k-space is.
pub(in crate::mri::read::readouts) struct StatedCentre {
    /// The counters of y and z there.
    pub steps: [usize; 2],
    /// The length in x of the encoded matrix.
    width: usize,
    /// The sample count and the centre sample of each kind of readout that runs forward.
    forward_kinds: HashSet<[u16; 2]>,
    /// Whether each centre sample is known to be right, and to be counted once the readout runs forward.
    is_exact: bool,
}

impl StatedCentre {
    /// The centre that `encoding` states for the image's `readouts`, or the middle of the matrix where it states none.
    pub fn new<'a>(encoding: &Encoding, readouts: impl Iterator<Item = &'a ReadoutHeader> + Clone) -> Self {
        let steps = [0, 1].map(|axis| {
            let len = encoding.encoded.matrix[axis + 1];
            let last = readouts.clone().map(|readout| readout.steps()[axis]).max().unwrap_or(0);
            // A centre of 0, with lines that reach far beyond half of the matrix, was never filled in.
            encoding.centres[axis].filter(|&centre| centre > 0 || 5 * last < 3 * len).unwrap_or(len / 2)
        });
        let forward = readouts.filter(|readout| !readout.is_reversed);
        let forward_kinds = forward.map(|readout| [readout.samples, readout.centre_sample]).collect();
        Self { steps, width: encoding.encoded.matrix[0], forward_kinds, is_exact: encoding.is_from_sequence }
    }

    /// Places `readout`, which is in `row` and belongs to `frame`.
    pub(super) fn line(&self, row: usize, readout: &ReadoutHeader, frame: Frame) -> Line {
        let len = readout.samples as isize;
        let mut kept = readout.kept().start as isize..readout.kept().end as isize;
        if readout.is_reversed {
            kept = len - kept.end..len - kept.start;
        }
        let centre = self.centre_sample(readout, &kept);

        let offsets = [0, 1].map(|axis| readout.steps()[axis] as isize - self.steps[axis] as isize);
        Line { row, frame, offsets, span: kept.start - centre..kept.end - centre, is_reversed: readout.is_reversed }
    }

    /// The offsets in x of the samples that `readout` keeps, in the sequence that they are stored in.
    pub fn offsets_of_samples(&self, readout: &ReadoutHeader) -> impl Iterator<Item = isize> + use<> {
        let line = self.line(0, readout, Frame::default());
        (0..line.span.len()).map(move |number| line.offset_of(number))
    }

    /// The sample of `readout` that is at the centre. Both it and the `kept` samples are counted once the readout runs forward.
    fn centre_sample(&self, readout: &ReadoutHeader, kept: &Range<isize>) -> isize {
        let fits = |centre: isize| {
            kept.start - centre >= -(self.width as isize / 2) && kept.end - centre <= self.width.div_ceil(2) as isize
        };
        let stated = readout.centre_sample as isize;
        if self.is_exact {
            return stated;
        }
        if stated == 0 && !fits(0) {
            return kept.start + (kept.end - kept.start) / 2;
        }
        if !readout.is_reversed {
            return stated;
        }

        // Some writers count a reversed readout's centre as it is stored, and others as it is once flipped.
        let mirrored = readout.samples as isize - 1 - stated;
        let is_like_forward = self.forward_kinds.contains(&[readout.samples, readout.centre_sample]);
        if is_like_forward || (fits(stated) && !fits(mirrored)) { stated } else { mirrored }
    }
}
