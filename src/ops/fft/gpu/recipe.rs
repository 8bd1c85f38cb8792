//! Which dispatches transform one axis, as plain data.
//!
//! A line that fits a workgroup takes one. A longer one is split by the Stockham algorithm into passes that do fit.
//! A length with a large prime factor becomes a convolution of a friendlier length (Bluestein's algorithm), which is
//! still one dispatch if that fits.

use super::tile::{SECTOR, Tile, radices};
use crate::Result;
use crate::device::Limits;
use crate::layout::{Layout, Loop, axes_fastest_first, merged_loops};
use crate::ops::fft::numbers::small_prime_factors;

/// Up to here one pass is used whenever it fits. Beyond, strided lines are split if a workgroup takes too few of them
/// to fill a 32-byte memory sector.
const LONGEST_ALWAYS_WHOLE: usize = 1024;
const FEWEST_SIDE_BY_SIDE: usize = SECTOR;

/// Where a pass reads or writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Input,
    Output,
    Scratch(usize),
}

/// One dispatch, which transforms `total / tile.len` interleaved parts of every line.
pub(super) struct Pass {
    pub tile: Tile,
    /// The length of the axis.
    pub len: usize,
    /// The length of the whole transform: `len`, or that of the convolution.
    pub total: usize,
    /// The product of the tile lengths of the passes before this one in its transform.
    pub span: usize,
    /// Over all parts of all lines. The strides move the source, the target and the number of the part.
    pub parts: Vec<Loop>,
    /// Of the source and the target, as are the next two.
    pub places: [Place; 2],
    pub steps: [isize; 2],
    /// Whether neighbouring threads should take neighbouring parts, rather than neighbouring elements of one.
    pub side_by_side: [bool; 2],
    /// Whether it multiplies its results by the spectrum of the convolution's kernel.
    pub filters: bool,
}

impl Pass {
    pub fn is_first(&self) -> bool {
        !matches!(self.places[0], Place::Scratch(_))
    }

    pub fn is_last(&self) -> bool {
        !matches!(self.places[1], Place::Scratch(_))
    }

    pub fn is_convolution(&self) -> bool {
        self.total != self.len
    }
}

pub(super) struct Axis<'a> {
    pub shape: &'a [usize],
    pub axis: usize,
    pub source: (Place, &'a [isize]),
    pub output: &'a [isize],
    pub limits: &'a Limits,
}

impl Axis<'_> {
    /// The passes, and the elements of each scratch array that they use.
    pub fn passes(&self) -> Result<(Vec<Pass>, usize)> {
        let len = self.shape[self.axis];
        let total = if small_prime_factors(len).is_some() { len } else { convolution_len(len) };
        let output = (Place::Output, self.output);
        let is_coalesced = |pass: &Pass| !pass.side_by_side.contains(&true) || pass.tile.lines >= FEWEST_SIDE_BY_SIDE;
        if let Some(whole) = self.pass(total, total, 1, [self.source, output], total != len)
            && (total <= LONGEST_ALWAYS_WHOLE || is_coalesced(&whole))
        {
            return Ok((vec![whole], 0));
        }

        let mut scratch_shape = self.shape.to_vec();
        scratch_shape[self.axis] = total;
        let scratch = Layout::packed_in_sequence(&scratch_shape, &axes_fastest_first(self.shape, &[self.output]))?;
        let lengths = split(total, self.limits);
        let transforms = if total == len { 1 } else { 2 };
        let (mut passes, mut source) = (Vec::new(), self.source);
        for transform in 0..transforms {
            let mut span = 1;
            for &tile_len in &lengths {
                let ends_transform = span * tile_len == total;
                let target = match source.0 {
                    _ if ends_transform && transform + 1 == transforms => output,
                    Place::Scratch(0) => (Place::Scratch(1), scratch.strides()),
                    _ => (Place::Scratch(0), scratch.strides()),
                };
                let filters = ends_transform && transform + 1 < transforms;
                passes
                    .push(self.pass(tile_len, total, span, [source, target], filters).expect("`split` makes them fit"));
                (source, span) = (target, span * tile_len);
            }
        }
        Ok((passes, scratch.len()))
    }

    fn pass(
        &self,
        tile_len: usize,
        total: usize,
        span: usize,
        sides: [(Place, &[isize]); 2],
        filters: bool,
    ) -> Option<Pass> {
        let strides = sides.map(|(_, strides)| strides);
        let steps = strides.map(|strides| strides[self.axis]);
        let part_count = total / tile_len;

        // The parts take the axis's place among the loops, but move only their own number.
        let mut shape = self.shape.to_vec();
        shape[self.axis] = part_count;
        let sequence = axes_fastest_first(self.shape, &strides);
        let mut moved = [strides[0].to_vec(), strides[1].to_vec(), vec![0; shape.len()]];
        [moved[0][self.axis], moved[1][self.axis], moved[2][self.axis]] = [0, 0, 1];
        let parts = merged_loops(&shape, &moved.each_ref().map(Vec::as_slice), sequence);

        let side_by_side = match parts.first() {
            None => [false; 2],
            Some(inner) if inner.strides[2] != 0 => [true, span > 1],
            Some(inner) => [0, 1].map(|side| inner.strides[side].unsigned_abs() < steps[side].unsigned_abs()),
        };
        let tile = Tile::new(tile_len, side_by_side.contains(&true), self.limits)?;
        let (len, places) = (self.shape[self.axis], sides.map(|(place, _)| place));
        Some(Pass { tile, len, total, span, parts, places, steps, side_by_side, filters })
    }
}

/// The cheapest length with small factors at which a circular convolution of `len` points does not wrap onto itself.
fn convolution_len(len: usize) -> usize {
    let least = 2 * len - 1;
    let candidates = [1, 3, 5, 7, 9, 15].map(|odd| odd * least.div_ceil(odd).next_power_of_two());
    let stages = |total: usize| if total <= 1 << 13 { radices(total).map_or(0, |radices| radices.len()) } else { 1 };
    candidates.into_iter().min_by_key(|&total| total * stages(total)).expect("there are candidates")
}

/// As few factors of `total` as possible, each short enough for a workgroup to take several side by side.
fn split(total: usize, limits: &Limits) -> Vec<usize> {
    let primes = small_prime_factors(total).expect("only smooth lengths are split");
    let fits = |&len: &usize| Tile::new(len, true, limits).is_some_and(|tile| tile.lines >= 2 * FEWEST_SIDE_BY_SIDE);
    let evenly = |count: usize| {
        let mut lengths = vec![1; count];
        for prime in primes.iter().rev() {
            *lengths.iter_mut().min().expect("there are two or more") *= prime;
        }
        lengths
    };
    (2..primes.len()).map(evenly).find(|lengths| lengths.iter().all(fits)).unwrap_or(primes)
}
