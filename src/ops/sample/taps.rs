//! Finding the pixels around a point, and their weights, on the CPU.

use super::lookup::{FARTHEST, Lookup, Side};
use super::{Border, Filter, Sampler};
use crate::array::cast;
use crate::ops::pointer::SharedPointer;
use crate::{Element, Result};

/// From the lookup's loops.
pub(super) type Offsets = [isize; 6];

pub(super) trait Taps<W>: Copy + Sync {
    /// Gives `tap` the offset and the weight of each pixel that counts.
    ///
    /// # Safety
    /// `offsets` come from the lookup's loops.
    unsafe fn fold<S>(self, offsets: Offsets, start: S, tap: impl Fn(S, isize, W) -> S) -> S;
}

/// For an image with `D` sides, and any filter, border and grid.
pub(super) struct AnyTaps<'a, const D: usize> {
    sampler: Sampler,
    lookup: &'a Lookup<'a>,
    coordinates: Option<SharedPointer<f32>>,
    coordinate_step: isize,
}

/// For a linear warp in single precision, which is much faster away from the edges.
#[derive(Clone, Copy)]
pub(super) struct WarpTaps<'a, const D: usize> {
    any: &'a AnyTaps<'a, D>,
    coordinates: SharedPointer<f32>,
    coordinate_step: isize,
    /// Each one's last pixel and its stride.
    sides: [(usize, isize); D],
}

impl<'a, const D: usize> WarpTaps<'a, D> {
    pub fn new(any: &'a AnyTaps<D>) -> Option<Self> {
        let sides = &any.lookup.sides;
        let is_warp =
            any.sampler.filter != Filter::Nearest && sides.iter().all(|side| (side.step, side.start) == (1 << 32, 0));
        let coordinates = any.coordinates.filter(|_| is_warp)?;
        Some(Self {
            any,
            coordinates,
            coordinate_step: any.coordinate_step,
            sides: std::array::from_fn(|side| (sides[side].len - 1, sides[side].stride)),
        })
    }

    /// # Safety
    /// As for [`Taps::fold`].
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
        /// Adding this rounds to a whole number, which the sum's low bits then hold.
        const ROUNDER: f32 = (3 << 22) as f32;
        let (mut first, mut shares, mut is_inside) = (offsets[1], [[0.0; 2]; D], true);
        for (side, (last, stride)) in self.sides.into_iter().enumerate() {
            // SAFETY: the caller's promise.
            let moved = unsafe { *self.coordinates.offset(offsets[2] + side as isize * self.coordinate_step).get() };
            let nearest = moved + ROUNDER;
            let whole = (nearest.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32)
                .wrapping_sub((nearest - ROUNDER > moved).into());
            let (cell, fraction) = (offsets[3 + side] + whole as isize, moved - whole as f32);
            is_inside &= (moved.abs() < (1 << 21) as f32) & ((cell as usize) < last);
            (first, shares[side]) = (first.wrapping_add(cell.wrapping_mul(stride)), [1.0 - fraction, fraction]);
        }
        if !is_inside {
            // SAFETY: the caller's promise.
            return unsafe { Self::near_edge(self.any, offsets, state, tap) };
        }
        for corner in 0..1 << D {
            let (mut pixel, mut weight) = (first, 1.0);
            for (side, shares) in shares.iter().enumerate() {
                let is_far = corner >> side & 1;
                (pixel, weight) = (pixel + is_far as isize * self.sides[side].1, weight * shares[is_far]);
            }
            if weight != 0.0 {
                state = tap(state, pixel, weight);
            }
        }
        state
    }
}

impl<W: Element, const D: usize> Taps<W> for &AnyTaps<'_, D> {
    #[inline(always)]
    unsafe fn fold<S>(self, offsets: Offsets, mut state: S, tap: impl Fn(S, isize, W) -> S) -> S {
        let mut pairs = [[(0, 0.0); 2]; D];
        for (number, side) in self.lookup.sides[..D].iter().enumerate() {
            let coordinate = match self.coordinates {
                // SAFETY: the caller's promise.
                Some(first) => unsafe { *first.offset(offsets[2] + number as isize * self.coordinate_step).get() },
                None => 0.0,
            };
            pairs[number] = self.pair(side, offsets[3 + number], coordinate);
        }
        for corner in 0..1 << D {
            let (mut pixel, mut weight) = (offsets[1], 1.0);
            for (side, pair) in pairs.iter().enumerate() {
                let (offset, share) = pair[corner >> side & 1];
                (pixel, weight) = (pixel + offset, weight * share);
            }
            if weight != 0.0 {
                state = tap(state, pixel, cast(weight));
            }
        }
        state
    }
}

impl<'a, const D: usize> AnyTaps<'a, D> {
    pub fn new(sampler: Sampler, lookup: &'a Lookup) -> Result<Self> {
        let coordinates = lookup.coordinates.map(SharedPointer::to_read).transpose()?;
        Ok(Self { sampler, lookup, coordinates, coordinate_step: lookup.coordinate_step() })
    }

    /// The offsets and weights of the pixels on either side of a point.
    #[inline(always)]
    fn pair(&self, side: &Side, index: isize, coordinate: f32) -> [(isize, f64); 2] {
        const ONE: f64 = (1u64 << 32) as f64;
        if !coordinate.is_finite() {
            return [(0, 0.0); 2];
        }
        let moved = f64::from(coordinate).clamp(-(FARTHEST as f64), FARTHEST as f64);
        let position = (index as i64 * side.step + side.start).saturating_add((moved * ONE) as i64);
        let (cell, fraction) = match self.sampler.filter {
            Filter::Nearest => (position.saturating_add(1 << 31) >> 32, 0.0),
            Filter::Linear | Filter::Hardware => (position >> 32, f64::from(position as u32) / ONE),
        };
        if (0..side.len as i64 - 1).contains(&cell) {
            let offset = cell as isize * side.stride;
            return [(offset, 1.0 - fraction), (offset + side.stride, fraction)];
        }
        [self.near_edge(side, cell, 1.0 - fraction), self.near_edge(side, cell + 1, fraction)]
    }

    #[cold]
    fn near_edge(&self, side: &Side, pixel: i64, weight: f64) -> (isize, f64) {
        let len = side.len as i64;
        let (pixel, weight) = match self.sampler.border {
            Border::Zero if !(0..len).contains(&pixel) => (0, 0.0),
            Border::Zero | Border::Clamp => (pixel.clamp(0, len - 1), weight),
            Border::Wrap => (pixel.rem_euclid(len), weight),
        };
        (pixel as isize * side.stride, weight)
    }
}
