//! Finding the pixels around a point, and their weights, on the CPU.
//!
//! Each such pixel is a *tap*. A *side* is one sampled axis of the image, and with `D` sides a point lies in a cell
//! that has a tap at each of its `2^D` corners.

use super::lookup::{COORDINATES, FARTHEST, FRACTION_BITS, IMAGE, INDICES, Lookup, ONE_PIXEL, OPERANDS, Side};
use super::sampler::{Filter, Sampler};
use crate::array::cast;
use crate::ops::pointer::SharedPointer;
use crate::{Element, Result};

/// Adding this to a small `f32` rounds it to a whole number, which the sum's low bits then hold.
const ROUNDER: f32 = (3 << 22) as f32;
/// A displacement below this is small enough for [`ROUNDER`].
pub(super) const LARGEST_FAST_DISPLACEMENT: f32 = (1 << 21) as f32;

/// Where each operand of the lookup's loops is, for one value.
pub(super) type Offsets = [isize; OPERANDS];

/// A way of finding the taps of a point, with weights of type `W`.
pub(super) trait Taps<W>: Copy + Sync {
    /// Calls `tap(state, offset, weight)` for each pixel whose weight is not 0, handing the state on from `start` to
    /// the result.
    ///
    /// # Safety
    /// `offsets` come from the lookup's loops.
    unsafe fn fold<S>(self, offsets: Offsets, start: S, tap: impl Fn(S, isize, W) -> S) -> S;
}

/// Finds the taps in an image with `D` sides, for any filter, border and grid.
pub(super) struct AnyTaps<'a, const D: usize> {
    sampler: Sampler,
    lookup: &'a Lookup<'a>,
    coordinates: Option<SharedPointer<f32>>,
    coordinate_step: isize,
}

/// One of the two pixels on either side of a point, along one side.
#[derive(Clone, Copy)]
struct Neighbour {
    offset: isize,
    weight: f64,
}

impl Neighbour {
    /// A neighbour that does not count.
    const NONE: Self = Self { offset: 0, weight: 0.0 };
}

impl<'a, const D: usize> AnyTaps<'a, D> {
    pub fn new(sampler: Sampler, lookup: &'a Lookup) -> Result<Self> {
        let coordinates = lookup.coordinates.map(SharedPointer::to_read).transpose()?;
        Ok(Self { sampler, lookup, coordinates, coordinate_step: lookup.coordinate_step() })
    }

    /// The pixels before and after value number `index` along `side`, once `coordinate` is added to its position.
    #[inline(always)]
    fn neighbours(&self, side: &Side, index: isize, coordinate: f32) -> [Neighbour; 2] {
        const ONE: f64 = ONE_PIXEL as f64;
        if !coordinate.is_finite() {
            return [Neighbour::NONE; 2];
        }
        let coordinate = f64::from(coordinate).clamp(-(FARTHEST as f64), FARTHEST as f64);
        let position = (index as i64 * side.step + side.start).saturating_add((coordinate * ONE) as i64);
        let (cell, fraction) = match self.sampler.filter {
            Filter::Nearest => (position.saturating_add(ONE_PIXEL / 2) >> FRACTION_BITS, 0.0),
            Filter::Linear | Filter::Hardware => (position >> FRACTION_BITS, f64::from(position as u32) / ONE),
        };

        if (0..side.len as i64 - 1).contains(&cell) {
            let offset = cell as isize * side.stride;
            return [
                Neighbour { offset, weight: 1.0 - fraction },
                Neighbour { offset: offset + side.stride, weight: fraction },
            ];
        }
        [self.with_border(side, cell, 1.0 - fraction), self.with_border(side, cell + 1, fraction)]
    }

    /// The neighbour that the border gives for a `pixel` which may lie outside the image.
    #[cold]
    fn with_border(&self, side: &Side, pixel: i64, weight: f64) -> Neighbour {
        let Some(inside) = self.sampler.border.source(pixel, side.len) else { return Neighbour::NONE };
        Neighbour { offset: inside as isize * side.stride, weight }
    }
}

impl<W: Element, const D: usize> Taps<W> for &AnyTaps<'_, D> {
    #[inline(always)]
    unsafe fn fold<S>(self, offsets: Offsets, mut state: S, tap: impl Fn(S, isize, W) -> S) -> S {
        let mut neighbours = [[Neighbour::NONE; 2]; D];
        for (number, side) in self.lookup.sides[..D].iter().enumerate() {
            let coordinate = match self.coordinates {
                // SAFETY: the caller's promise.
                Some(first) => unsafe {
                    *first.offset(offsets[COORDINATES] + number as isize * self.coordinate_step).get()
                },
                None => 0.0,
            };
            neighbours[number] = self.neighbours(side, offsets[INDICES + number], coordinate);
        }

        // Each bit of `corner` chooses the neighbour along one side.
        for corner in 0..1usize << D {
            let mut pixel = offsets[IMAGE];
            let mut weight = 1.0;
            for (side, pair) in neighbours.iter().enumerate() {
                let neighbour = pair[corner >> side & 1];
                pixel += neighbour.offset;
                weight *= neighbour.weight;
            }
            if weight != 0.0 {
                state = tap(state, pixel, cast(weight));
            }
        }
        state
    }
}

/// Finds the taps of a linear warp in single precision, which is much faster than [`AnyTaps`] away from the edges. Sampling at points
/// counts as a warp that displaces them all from pixel 0.
#[derive(Clone, Copy)]
pub(super) struct WarpTaps<'a, const D: usize> {
    /// What takes over near the edges.
    any: &'a AnyTaps<'a, D>,
    coordinates: SharedPointer<f32>,
    coordinate_step: isize,
    sides: [WarpSide; D],
}

/// One axis of the image that is warped.
#[derive(Clone, Copy)]
struct WarpSide {
    last_pixel: usize,
    stride: isize,
}

impl<'a, const D: usize> WarpTaps<'a, D> {
    /// The faster form of `any`, if that is a linear warp.
    pub fn new(any: &'a AnyTaps<D>) -> Option<Self> {
        let sides = &any.lookup.sides;
        if any.sampler.filter == Filter::Nearest || !sides.iter().all(Side::is_on_whole_pixels) {
            return None;
        }
        Some(Self {
            any,
            coordinates: any.coordinates?,
            coordinate_step: any.coordinate_step,
            sides: std::array::from_fn(|side| WarpSide { last_pixel: sides[side].len - 1, stride: sides[side].stride }),
        })
    }

    /// Folds over the taps in the general way. It is a function of its own to keep that code out of the fast loop.
    ///
    /// # Safety
    /// `offsets` come from the lookup's loops.
    #[cold]
    #[inline(never)]
    unsafe fn near_edge<S>(any: &AnyTaps<D>, offsets: Offsets, start: S, tap: impl Fn(S, isize, f32) -> S) -> S {
        // SAFETY: the caller's promise.
        unsafe { any.fold(offsets, start, tap) }
    }
}

impl<const D: usize> Taps<f32> for WarpTaps<'_, D> {
    #[inline(always)]
    unsafe fn fold<S>(self, offsets: Offsets, mut state: S, tap: impl Fn(S, isize, f32) -> S) -> S {
        let mut first_corner = offsets[IMAGE];
        let mut weights = [[0.0; 2]; D];
        let mut is_inside = true;
        for (side, WarpSide { last_pixel, stride }) in self.sides.into_iter().enumerate() {
            let coordinate = self.coordinates.offset(offsets[COORDINATES] + side as isize * self.coordinate_step);
            // SAFETY: the caller's promise.
            let displacement = unsafe { *coordinate.get() };
            let whole = fast_floor(displacement);
            let cell = offsets[INDICES + side] + whole as isize;
            let fraction = displacement - whole as f32;
            // `&` spares a branch. A cell below 0 becomes a large `usize`, so one comparison checks both ends.
            is_inside &= (displacement.abs() < LARGEST_FAST_DISPLACEMENT) & ((cell as usize) < last_pixel);
            first_corner = first_corner.wrapping_add(cell.wrapping_mul(stride));
            weights[side] = [1.0 - fraction, fraction];
        }
        if !is_inside {
            // SAFETY: the caller's promise.
            return unsafe { Self::near_edge(self.any, offsets, state, tap) };
        }

        // Each bit of `corner` chooses the near or the far pixel along one side.
        for corner in 0..1usize << D {
            let mut pixel = first_corner;
            let mut weight = 1.0;
            for (side, weights) in weights.iter().enumerate() {
                let is_far = corner >> side & 1;
                pixel += is_far as isize * self.sides[side].stride;
                weight *= weights[is_far];
            }
            if weight != 0.0 {
                state = tap(state, pixel, weight);
            }
        }
        state
    }
}

/// Rounds a small `value` down, without the call that `f32::floor` takes on some CPUs. A large one gives a meaningless
/// number.
#[inline(always)]
pub(super) fn fast_floor(value: f32) -> i32 {
    let sum = value + ROUNDER;
    let nearest = sum.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let was_rounded_up = sum - ROUNDER > value;
    nearest.wrapping_sub(was_rounded_up.into())
}
