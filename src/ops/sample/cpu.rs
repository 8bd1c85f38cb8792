//! Sampling and its adjoint on the CPU.

use std::ops::{AddAssign, Mul};

use super::lookup::{FARTHEST, Lookup, Side};
use super::{Border, Filter, Sampler};
use crate::array::cast;
use crate::layout::{add_offsets, loop_count};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::{in_tasks, walk, walk_in_parallel};
use crate::{Complex32, Complex64, DType, Element, Result};

/// Reads the values from the image, or if `adjoint`, adds them to it.
pub(super) fn run(sampler: Sampler, lookup: &Lookup, adjoint: bool) -> Result<()> {
    fn by_sides<T: Element + AddAssign + Mul<T::Real, Output = T>>(
        sampler: Sampler,
        lookup: &Lookup,
        adjoint: bool,
    ) -> Result<()> {
        match lookup.sides.len() {
            1 => Taps::<1>::new(sampler, lookup)?.run::<T>(adjoint),
            2 => Taps::<2>::new(sampler, lookup)?.run::<T>(adjoint),
            _ => Taps::<3>::new(sampler, lookup)?.run::<T>(adjoint),
        }
    }
    match lookup.image.dtype() {
        DType::F32 => by_sides::<f32>(sampler, lookup, adjoint),
        DType::F64 => by_sides::<f64>(sampler, lookup, adjoint),
        DType::C32 => by_sides::<Complex32>(sampler, lookup, adjoint),
        _ => by_sides::<Complex64>(sampler, lookup, adjoint),
    }
}

/// Finds the pixels around a point of an image with `D` sides.
struct Taps<'a, const D: usize> {
    sampler: Sampler,
    lookup: &'a Lookup<'a>,
    coordinates: Option<SharedPointer<f32>>,
    coordinate_step: isize,
}

impl<'a, const D: usize> Taps<'a, D> {
    fn new(sampler: Sampler, lookup: &'a Lookup) -> Result<Self> {
        let coordinates = lookup.coordinates.map(SharedPointer::to_read).transpose()?;
        Ok(Self { sampler, lookup, coordinates, coordinate_step: lookup.coordinate_step() })
    }

    fn run<T: Element + AddAssign + Mul<T::Real, Output = T>>(&self, adjoint: bool) -> Result<()> {
        let Lookup { image, values, sides, .. } = self.lookup;
        if !adjoint {
            let (image, values) = (SharedPointer::<T>::to_read(image)?, SharedPointer::<T>::to_overwrite(values)?);
            walk_in_parallel(&self.lookup.loops(|_| true, &[]), 8, |offsets: [isize; 6]| {
                let mut sum = T::default();
                // SAFETY: taps lie in the image, and each visit writes its own value.
                unsafe {
                    self.visit(offsets, |pixel, weight| sum += *image.offset(pixel).get() * cast(weight));
                    *values.offset(offsets[0]).get() = sum;
                }
            });
            return Ok(());
        }
        // One thread takes a whole image, so the additions come in one order.
        let (values, image) = (SharedPointer::<T>::to_read(values)?, SharedPointer::<T>::to_modify(image)?);
        let is_side = |axis: usize| sides.iter().any(|side| side.axis == axis);
        let (pixels, batch) = (self.lookup.loops(is_side, &[]), self.lookup.loops(|axis| !is_side(axis), &[]));
        in_tasks(loop_count(&batch), 8 * loop_count(&pixels), &|images| {
            for index in images {
                let mut starts = [0; 6];
                add_offsets(&batch, index, &mut starts);
                walk(&pixels, 0..loop_count(&pixels), |offsets: [isize; 6]| {
                    let offsets = std::array::from_fn(|operand| starts[operand] + offsets[operand]);
                    // SAFETY: taps lie in this task's image.
                    unsafe {
                        let value = *values.offset(offsets[0]).get();
                        self.visit(offsets, |pixel, weight| *image.offset(pixel).get() += value * cast(weight));
                    }
                });
            }
        });
        Ok(())
    }

    /// Calls `tap` with the offset and weight of each pixel that counts.
    ///
    /// # Safety
    /// `offsets` come from the lookup's loops.
    #[inline(always)]
    unsafe fn visit(&self, offsets: [isize; 6], mut tap: impl FnMut(isize, f64)) {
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
                tap(pixel, weight);
            }
        }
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
