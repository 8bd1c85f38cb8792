//! Sampling and its adjoint on the CPU.
//!
//! The loops are compiled for each number of sampled axes, each element type, and each way of finding the *taps*, which
//! are the pixels around a point.

use std::ops::{AddAssign, Mul};

use super::lookup::{Lookup, OPERANDS, VALUES};
use super::sampler::Sampler;
use super::taps::{AnyTaps, Offsets, Taps, WarpTaps};
use super::vectorised;
use crate::array::RawRef;
use crate::layout::{add_offsets, loop_count};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::{in_tasks, walk};
use crate::{Complex32, Complex64, DType, Element, Result};

/// One value costs about as much as copying this many elements.
const COST_PER_VALUE: usize = 4;

/// Overwrites `values` with what `lookup` finds in `image`.
pub(super) fn read(sampler: Sampler, lookup: &Lookup, image: &RawRef, values: &mut RawRef) -> Result<()> {
    Job { sampler, lookup, input: image, output: values, is_adjoint: false }.run()
}

/// Adds each of `values` to the pixels of `image` that it would have been read from.
pub(super) fn spread(sampler: Sampler, lookup: &Lookup, values: &RawRef, image: &mut RawRef) -> Result<()> {
    Job { sampler, lookup, input: values, output: image, is_adjoint: true }.run()
}

/// A call of [`read`] or [`spread`], on its way to the loop that was compiled for it.
struct Job<'a> {
    sampler: Sampler,
    lookup: &'a Lookup<'a>,
    input: &'a RawRef,
    output: &'a mut RawRef,
    is_adjoint: bool,
}

impl Job<'_> {
    fn run(self) -> Result<()> {
        match self.lookup.sides.len() {
            1 => self.run_with_sides::<1>(),
            2 => self.run_with_sides::<2>(),
            _ => self.run_with_sides::<3>(),
        }
    }

    fn run_with_sides<const D: usize>(self) -> Result<()> {
        let any = AnyTaps::<D>::new(self.sampler, self.lookup)?;
        match (self.input.dtype(), WarpTaps::new(&any)) {
            (DType::F32, Some(warp)) => self.run_warp::<f32, D>(warp),
            (DType::C32, Some(warp)) => self.run_warp::<Complex32, D>(warp),
            (DType::F32, None) => self.run_with_taps::<f32>(&any),
            (DType::C32, None) => self.run_with_taps::<Complex32>(&any),
            (DType::F64, _) => self.run_with_taps::<f64>(&any),
            _ => self.run_with_taps::<Complex64>(&any),
        }
    }

    fn run_warp<T, const D: usize>(self, taps: WarpTaps<D>) -> Result<()>
    where
        T: Element<Real = f32> + AddAssign + Mul<f32, Output = T>,
    {
        if self.is_adjoint || !vectorised::suits(self.lookup) {
            return self.run_with_taps::<T>(taps);
        }
        // SAFETY: `vectorised::read` gives offsets from the lookup's loops, and the pointer to its image.
        vectorised::read::<T>(self.lookup, self.input, self.output, &|image, offsets| unsafe {
            interpolate(taps, image, offsets)
        })
    }

    fn run_with_taps<T: Element + AddAssign + Mul<T::Real, Output = T>>(self, taps: impl Taps<T::Real>) -> Result<()> {
        if self.is_adjoint {
            spread_with::<T>(taps, self.lookup, self.input, self.output)
        } else {
            read_with::<T>(taps, self.lookup, self.input, self.output)
        }
    }
}

/// One value: the weighted sum of its taps.
///
/// # Safety
/// `offsets` come from the loops of the lookup that `taps` are for, and `image` is its image.
#[inline(always)]
unsafe fn interpolate<T: Element + AddAssign + Mul<T::Real, Output = T>>(
    taps: impl Taps<T::Real>,
    image: SharedPointer<T>,
    offsets: Offsets,
) -> T {
    // SAFETY: the caller's promise, and taps lie in the image.
    unsafe {
        taps.fold(offsets, T::default(), move |mut sum, pixel, weight| {
            sum += *image.offset(pixel).get() * weight;
            sum
        })
    }
}

/// The loop of [`read`], which shares the values among threads.
fn read_with<T: Element + AddAssign + Mul<T::Real, Output = T>>(
    taps: impl Taps<T::Real>,
    lookup: &Lookup,
    image: &RawRef,
    values: &mut RawRef,
) -> Result<()> {
    let image = SharedPointer::<T>::to_read(image)?;
    let values = SharedPointer::<T>::to_overwrite(values)?;
    let loops = lookup.loops(|_| true, &[]);
    in_tasks(loop_count(&loops), COST_PER_VALUE, &|iterations| {
        // `move` gives the loop its own copies of the taps and the pointers, which stay in registers.
        walk(
            &loops,
            iterations,
            #[inline(always)]
            move |offsets: Offsets| {
                // SAFETY: the offsets come from the lookup's loops, and each visit writes its own value.
                unsafe { *values.offset(offsets[VALUES]).get() = interpolate(taps, image, offsets) };
            },
        );
    });
    Ok(())
}

/// The loop of [`spread`]. One thread takes a whole image of the batch, so the additions always come in one order.
fn spread_with<T: Element + AddAssign + Mul<T::Real, Output = T>>(
    taps: impl Taps<T::Real>,
    lookup: &Lookup,
    values: &RawRef,
    image: &mut RawRef,
) -> Result<()> {
    let values = SharedPointer::<T>::to_read(values)?;
    let image = SharedPointer::<T>::to_modify(image)?;
    let is_side = |axis: usize| lookup.sides.iter().any(|side| side.axis == axis);
    let pixels = lookup.loops(is_side, &[]);
    let batch = lookup.loops(|axis| !is_side(axis), &[]);

    in_tasks(loop_count(&batch), COST_PER_VALUE * loop_count(&pixels), &|images| {
        for index in images {
            let mut starts = [0; OPERANDS];
            add_offsets(&batch, index, &mut starts);
            walk(
                &pixels,
                0..loop_count(&pixels),
                #[inline(always)]
                move |offsets: Offsets| {
                    let offsets = std::array::from_fn(|operand| starts[operand] + offsets[operand]);
                    // SAFETY: taps lie in this task's image.
                    unsafe {
                        let value = *values.offset(offsets[VALUES]).get();
                        taps.fold(offsets, (), move |(), pixel, weight| *image.offset(pixel).get() += value * weight);
                    }
                },
            );
        }
    });
    Ok(())
}
