//! Where a Cartesian readout lies in k-space, by its counters and its header.

use std::collections::HashSet;
use std::ops::Range;

use super::counters::Frame;
use super::records::Head;
use crate::mri::read::header::Encoding;

/// A readout, with its place counted from the centre of k-space.
#[derive(Clone, PartialEq)]
pub(super) struct Line {
    pub row: usize,
    pub frame: Frame,
    /// In y and z.
    pub offsets: [isize; 2],
    /// The samples that are kept, once they are in ascending order.
    pub span: Range<isize>,
    pub is_reversed: bool,
}

impl Line {
    /// Its lowest and its highest offset along `axis`, which is 0 for x.
    pub fn ends(&self, axis: usize) -> [isize; 2] {
        if axis == 0 { [self.span.start, self.span.end - 1] } else { [self.offsets[axis - 1]; 2] }
    }

    /// Counts from what was at the offset `centre` along `axis`.
    pub fn recentre(&mut self, axis: usize, centre: isize) {
        if axis == 0 {
            self.span = self.span.start - centre..self.span.end - centre;
        } else {
            self.offsets[axis - 1] -= centre;
        }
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

/// The index on an axis of `len` of what is `offset` from the centre. Both ends of an even axis are the same frequency.
pub(super) fn index(offset: isize, len: usize, wraps: bool) -> Option<usize> {
    let index = usize::try_from(offset + len as isize / 2).ok()?;
    if index < len { Some(index) } else { (index == len && wraps && len.is_multiple_of(2)).then_some(0) }
}

/// Knows where the header says that the centre of k-space is.
pub(super) struct Placer {
    /// The counters of y and z there.
    pub centres: [usize; 2],
    width: usize,
    /// The lengths and the centre samples of the readouts that run forward.
    forward: HashSet<(usize, u16)>,
}

impl Placer {
    pub fn new<'a>(encoding: &Encoding, heads: impl Iterator<Item = &'a Head> + Clone) -> Self {
        let centres = [0, 1].map(|axis| {
            let len = encoding.encoded.matrix[axis + 1];
            let last = heads.clone().map(|head| head.steps()[axis]).max().unwrap_or(0);
            // A centre of 0, with lines that reach far beyond half of the matrix, was never filled in.
            encoding.centres[axis].filter(|&centre| centre > 0 || 5 * last < 3 * len).unwrap_or(len / 2)
        });
        let forward =
            heads.filter(|head| !head.is_reversed()).map(|head| (head.samples(), head.center_sample)).collect();
        Self { centres, width: encoding.encoded.matrix[0], forward }
    }

    pub fn line(&self, row: usize, head: &Head, frame: Frame) -> Line {
        let len = head.samples() as isize;
        let stated = head.center_sample as isize;
        let is_reversed = head.is_reversed();
        let [start, end] = [head.kept().start, head.kept().end].map(|index| index as isize);
        let [start, end] = if is_reversed { [len - end, len - start] } else { [start, end] };
        let fits = |centre: isize| {
            start - centre >= -(self.width as isize / 2) && end - centre <= self.width.div_ceil(2) as isize
        };
        // Some writers count a reversed readout's centre as it is stored, and others as it is once flipped.
        let counts_flipped =
            self.forward.contains(&(head.samples(), head.center_sample)) || fits(stated) && !fits(len - 1 - stated);
        let centre = match stated {
            0 if !fits(0) => start + (end - start) / 2,
            _ if is_reversed && !counts_flipped => len - 1 - stated,
            _ => stated,
        };
        let offsets = [0, 1].map(|axis| head.steps()[axis] as isize - self.centres[axis] as isize);
        Line { row, frame, offsets, span: start - centre..end - centre, is_reversed }
    }
}
