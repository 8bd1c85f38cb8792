//! Which dispatches, or *passes*, transform one axis, as plain data.
//!
//! A *line* is the elements along the axis at one index of all other axes, and a *tile* is the few lines that a workgroup
//! transforms in its shared memory. A GPU moves its memory in *sectors* of 32 bytes, and is fastest if all of each is used.
//!
//! A line that fits a workgroup takes one pass. A longer one is split by the Stockham algorithm into passes that do
//! fit, each of which transforms interleaved *parts* of the line. A length with a large prime factor becomes a
//! convolution of a friendlier length (Bluestein's algorithm), which is still one pass if that fits.

use super::tile::{SECTOR, Tile, radices};
use crate::device::Limits;
use crate::layout::{Layout, Loop, axes_fastest_first, merged_loops};
use crate::ops::fft::numbers::small_prime_factors;
use crate::ops::fft::problem::RealDirection;
use crate::{DType, Result};

/// The longest transform that takes one pass whenever it fits. Beyond it, strided lines are split if a workgroup takes too
/// few of them to fill a 32-byte memory sector.
const LONGEST_ALWAYS_WHOLE: usize = 1024;
/// The strided lines that a workgroup must take at once to use all of each sector.
const FEWEST_SIDE_BY_SIDE: usize = SECTOR;
/// The longest convolution whose cost counts its stages. A longer one takes several passes, and its cost is its length.
const LONGEST_WITH_COUNTED_STAGES: usize = 1 << 13;
/// The place of the part's own number among the strides of [`Pass::parts`].
const PART_NUMBER: usize = 2;

/// Where a pass reads or writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Input,
    Output,
    /// The temporary array with this number, 0 or 1.
    Scratch(usize),
}

/// An array that a pass reads or writes.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub place: Place,
    pub strides: &'a [isize],
}

/// What an array that a pass reads or writes has of each complex line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holding {
    Whole,
    RealParts,
    /// The frequencies from 0 to half the length. The others are their conjugates.
    HalfSpectrum,
}

impl Holding {
    /// What the source and the target of `pass` hold, in a transform that is `real` or, for `None`, complex.
    pub fn of_sides(pass: &Pass, real: Option<RealDirection>) -> [Self; 2] {
        let [input, output] = match real {
            None => [Self::Whole, Self::Whole],
            Some(RealDirection::ToSpectrum) => [Self::RealParts, Self::HalfSpectrum],
            Some(RealDirection::ToReal) => [Self::HalfSpectrum, Self::RealParts],
        };
        let source = if pass.is_first() { input } else { Self::Whole };
        let target = if pass.is_last() { output } else { Self::Whole };
        [source, target]
    }

    pub fn dtype(self) -> DType {
        if self == Self::RealParts { DType::F32 } else { DType::C32 }
    }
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
    /// The loops over all parts of all lines. Their strides move the source, the target and the number of the part.
    pub parts: Vec<Loop>,
    /// Where the source and the target are.
    pub places: [Place; 2],
    /// The distance between a line's elements, in the source and in the target.
    pub steps: [isize; 2],
    /// Whether neighbouring threads take neighbouring parts, rather than neighbouring elements of one, in the source
    /// and in the target.
    pub side_by_side: [bool; 2],
    /// Whether the pass multiplies its results by the spectrum of the kernel of Bluestein's convolution.
    pub applies_filter: bool,
}

impl Pass {
    /// Whether this is the first pass along its axis.
    pub fn is_first(&self) -> bool {
        !matches!(self.places[0], Place::Scratch(_))
    }

    /// Whether this is the last pass along its axis.
    pub fn is_last(&self) -> bool {
        !matches!(self.places[1], Place::Scratch(_))
    }

    /// Whether the axis is transformed as a convolution, by Bluestein's algorithm.
    pub fn is_bluestein(&self) -> bool {
        self.total != self.len
    }

    /// Whether its threads use all of each memory sector that they touch.
    fn is_coalesced(&self) -> bool {
        !self.side_by_side.contains(&true) || self.tile.lines >= FEWEST_SIDE_BY_SIDE
    }
}

/// The transform along one axis of an array, which is still to be planned.
pub(super) struct Axis<'a> {
    pub shape: &'a [usize],
    pub axis: usize,
    pub source: Side<'a>,
    pub output: Side<'a>,
    pub limits: &'a Limits,
}

/// The passes that transform one axis, in the order in which they run.
pub(super) struct AxisRecipe {
    pub passes: Vec<Pass>,
    /// The elements of each scratch array that the passes use.
    pub scratch_len: usize,
}

impl Axis<'_> {
    /// Chooses the passes: a single one if that fits and reads memory well, and otherwise several.
    pub fn recipe(&self) -> Result<AxisRecipe> {
        let len = self.shape[self.axis];
        let total = if small_prime_factors(len).is_some() { len } else { bluestein_len(len) };
        let is_bluestein = total != len;
        if let Some(whole) = self.plan_pass(total, total, 1, [self.source, self.output], is_bluestein)
            && (total <= LONGEST_ALWAYS_WHOLE || whole.is_coalesced())
        {
            return Ok(AxisRecipe { passes: vec![whole], scratch_len: 0 });
        }
        self.in_several_passes(total)
    }

    /// Splits a transform of `total` points into passes, which go to and fro between two scratch arrays.
    fn in_several_passes(&self, total: usize) -> Result<AxisRecipe> {
        let mut scratch_shape = self.shape.to_vec();
        scratch_shape[self.axis] = total;
        let memory_order = axes_fastest_first(self.shape, &[self.output.strides]);
        let scratch = Layout::packed_in_sequence(&scratch_shape, &memory_order)?;

        let tile_lengths = choose_tile_lengths(total, self.limits);
        // Bluestein's convolution is a transform there and another one back.
        let transforms = if total == self.shape[self.axis] { 1 } else { 2 };
        let mut passes = Vec::new();
        let mut source = self.source;
        for transform in 0..transforms {
            let is_last_transform = transform + 1 == transforms;
            let mut span = 1;
            for &tile_len in &tile_lengths {
                let ends_transform = span * tile_len == total;
                let target = if ends_transform && is_last_transform {
                    self.output
                } else {
                    let unused = if source.place == Place::Scratch(0) { 1 } else { 0 };
                    Side { place: Place::Scratch(unused), strides: scratch.strides() }
                };
                let applies_filter = ends_transform && !is_last_transform;
                let pass = self.plan_pass(tile_len, total, span, [source, target], applies_filter);
                passes.push(pass.expect("the tile lengths were chosen to fit"));
                source = target;
                span *= tile_len;
            }
        }
        Ok(AxisRecipe { passes, scratch_len: scratch.len() })
    }

    /// The pass from the first of `sides` to the second, or `None` if `tile_len` points do not fit a workgroup. The
    /// other arguments are fields of [`Pass`].
    fn plan_pass(
        &self,
        tile_len: usize,
        total: usize,
        span: usize,
        sides: [Side; 2],
        applies_filter: bool,
    ) -> Option<Pass> {
        let strides = sides.map(|side| side.strides);
        let steps = strides.map(|strides| strides[self.axis]);
        let parts = self.loops_over_parts(total / tile_len, strides);
        let side_by_side = match parts.first() {
            None => [false; 2],
            // Neighbouring parts of a line are read side by side, and after the first pass they are written so too.
            Some(inner) if inner.strides[PART_NUMBER] != 0 => [true, span > 1],
            Some(inner) => [0, 1].map(|side| inner.strides[side].unsigned_abs() < steps[side].unsigned_abs()),
        };

        let tile = Tile::new(tile_len, side_by_side.contains(&true), self.limits)?;
        let len = self.shape[self.axis];
        let places = sides.map(|side| side.place);
        Some(Pass { tile, len, total, span, parts, places, steps, side_by_side, applies_filter })
    }

    /// The loops for [`Pass::parts`]. The parts take the axis's place among them, but move only their own number.
    fn loops_over_parts(&self, parts_per_line: usize, strides: [&[isize]; 2]) -> Vec<Loop> {
        let mut shape = self.shape.to_vec();
        shape[self.axis] = parts_per_line;
        let mut source = strides[0].to_vec();
        source[self.axis] = 0;
        let mut target = strides[1].to_vec();
        target[self.axis] = 0;
        let mut number = vec![0; shape.len()];
        number[self.axis] = 1;
        merged_loops(&shape, &[&source, &target, &number], axes_fastest_first(self.shape, &strides))
    }
}

/// The cheapest length with small factors at which a circular convolution of `len` points does not wrap onto itself.
fn bluestein_len(len: usize) -> usize {
    let least = 2 * len - 1;
    // Each candidate is a small odd number times the least power of two that makes it long enough.
    let candidates = [1, 3, 5, 7, 9, 15].map(|odd| odd * least.div_ceil(odd).next_power_of_two());
    candidates.into_iter().min_by_key(|&total| transform_cost(total)).expect("there are candidates")
}

/// The relative cost of a transform of `total` points: its length times its number of stages, one for each radix.
fn transform_cost(total: usize) -> usize {
    if total > LONGEST_WITH_COUNTED_STAGES {
        return total;
    }
    total * radices(total).map_or(0, |radices| radices.len())
}

/// Splits `total` into as few factors as possible, each short enough for a workgroup to take several side by side.
fn choose_tile_lengths(total: usize, limits: &Limits) -> Vec<usize> {
    let primes = small_prime_factors(total).expect("only smooth lengths are split");
    let fits = |&len: &usize| Tile::new(len, true, limits).is_some_and(|tile| tile.lines >= 2 * FEWEST_SIDE_BY_SIDE);
    for count in 2..primes.len() {
        let lengths = even_factors(&primes, count);
        if lengths.iter().all(fits) {
            return lengths;
        }
    }
    primes
}

/// Multiplies `primes`, which are in ascending order, into `count` factors of about the same size.
fn even_factors(primes: &[usize], count: usize) -> Vec<usize> {
    let mut factors = vec![1; count];
    for prime in primes.iter().rev() {
        *factors.iter_mut().min().expect("there are two or more") *= prime;
    }
    factors
}
