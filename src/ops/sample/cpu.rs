//! Sampling and its adjoint on the CPU.

use std::ops::{AddAssign, Mul};

use super::Sampler;
use super::lookup::Lookup;
use super::taps::{AnyTaps, Offsets, Taps, WarpTaps};
use crate::array::RawRef;
use crate::layout::{add_offsets, loop_count};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::{in_tasks, walk};
use crate::{Complex32, Complex64, DType, Element, Result};

/// Reads the values `output` from the image `input`, or if `adjoint`, adds the values `input` to the image `output`.
pub(super) fn run(sampler: Sampler, lookup: &Lookup, input: &RawRef, output: &mut RawRef, adjoint: bool) -> Result<()> {
    fn by_type<const D: usize>(
        sampler: Sampler,
        lookup: &Lookup,
        input: &RawRef,
        output: &mut RawRef,
        adjoint: bool,
    ) -> Result<()> {
        let any = AnyTaps::<D>::new(sampler, lookup)?;
        match (input.dtype(), WarpTaps::new(&any)) {
            (DType::F32, Some(warp)) => with_taps::<f32>(warp, lookup, input, output, adjoint),
            (DType::C32, Some(warp)) => with_taps::<Complex32>(warp, lookup, input, output, adjoint),
            (DType::F32, None) => with_taps::<f32>(&any, lookup, input, output, adjoint),
            (DType::C32, None) => with_taps::<Complex32>(&any, lookup, input, output, adjoint),
            (DType::F64, _) => with_taps::<f64>(&any, lookup, input, output, adjoint),
            _ => with_taps::<Complex64>(&any, lookup, input, output, adjoint),
        }
    }
    match lookup.sides.len() {
        1 => by_type::<1>(sampler, lookup, input, output, adjoint),
        2 => by_type::<2>(sampler, lookup, input, output, adjoint),
        _ => by_type::<3>(sampler, lookup, input, output, adjoint),
    }
}

fn with_taps<T: Element + AddAssign + Mul<T::Real, Output = T>>(
    taps: impl Taps<T::Real>,
    lookup: &Lookup,
    input: &RawRef,
    output: &mut RawRef,
    adjoint: bool,
) -> Result<()> {
    if !adjoint {
        let (image, values, loops) = (
            SharedPointer::<T>::to_read(input)?,
            SharedPointer::<T>::to_overwrite(output)?,
            lookup.loops(|_| true, &[]),
        );
        in_tasks(loop_count(&loops), 4, &|iterations| {
            // Copies of its own stay in registers.
            let (taps, image, values) = (taps, image, values);
            walk(
                &loops,
                iterations,
                #[inline(always)]
                move |offsets: Offsets| {
                    // SAFETY: taps lie in the image, and each visit writes its own value.
                    unsafe {
                        *values.offset(offsets[0]).get() =
                            taps.fold(offsets, T::default(), move |mut sum, pixel, weight| {
                                sum += *image.offset(pixel).get() * weight;
                                sum
                            });
                    }
                },
            );
        });
        return Ok(());
    }
    // One thread takes a whole image, so the additions come in one order.
    let (values, image) = (SharedPointer::<T>::to_read(input)?, SharedPointer::<T>::to_modify(output)?);
    let is_side = |axis: usize| lookup.sides.iter().any(|side| side.axis == axis);
    let (pixels, batch) = (lookup.loops(is_side, &[]), lookup.loops(|axis| !is_side(axis), &[]));
    in_tasks(loop_count(&batch), 4 * loop_count(&pixels), &|images| {
        for index in images {
            let (mut starts, taps, image, values) = ([0; 6], taps, image, values);
            add_offsets(&batch, index, &mut starts);
            walk(
                &pixels,
                0..loop_count(&pixels),
                #[inline(always)]
                move |offsets: Offsets| {
                    let offsets = std::array::from_fn(|operand| starts[operand] + offsets[operand]);
                    // SAFETY: taps lie in this task's image.
                    unsafe {
                        let value = *values.offset(offsets[0]).get();
                        taps.fold(offsets, (), move |(), pixel, weight| *image.offset(pixel).get() += value * weight);
                    }
                },
            );
        }
    });
    Ok(())
}
