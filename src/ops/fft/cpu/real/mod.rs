//! Real FFTs on the CPU: the order of the axes, and blocking them for the cache.
//!
//! The halved axis is transformed next to the real array: first on the way to the spectrum, and last on the way back. The
//! other axes are complex transforms of the half spectrum. Those that fit a slab with the halved axis are done while that
//! is in cache.
//!
//! Along the halved axis, neighbouring real numbers are taken as the two parts of a complex one. The spectrum of these
//! *pairs* holds those of the even and of the odd samples, *tangled* together. A line of odd length is made complex
//! instead. Different lines are never combined, so none suffers from a neighbour that is much larger, or not finite.

mod by_line;
mod halved_axis;
mod tangle;
mod tiled;

use pulp::Arch;

use self::halved_axis::HalvedAxis;
use super::axis::in_parallel;
use super::vector::Precision;
use super::{Plan, SLAB_BYTES, tile};
use crate::array::{RawRef, cast};
use crate::layout::{Layout, Loop, axes_fastest_first, loop_count, merged_loops, offset_at};
use crate::ops::fft::problem::{Problem, RealDirection, RealProblem};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::{Complex, Device, NDArray, Result};

/// Transforms `input` into `output` and multiplies by `scale`, with a plan that is built on first use.
pub fn run_real<F: Precision>(problem: RealProblem, scale: f64, input: &RawRef, output: &mut RawRef) -> Result<()> {
    let direction = problem.direction;
    let plan = Device::cpu().plans().get_or_build(problem, |problem| RealPlan::<F>::new(Arch::new(), problem))?;
    if direction == RealDirection::ToSpectrum {
        let real = SharedPointer::to_read(input)?;
        let spectrum = SharedPointer::to_overwrite(output)?;
        // SAFETY: the plan was made for these layouts. The output is borrowed mutably, so it is apart from the input.
        unsafe { plan.run_to_spectrum(real, spectrum, scale) };
        return Ok(());
    }

    let mut copy = NDArray::<Complex<F>>::zeros(plan.copy_len)?;
    let copy = SharedPointer::to_overwrite(copy.raw_mut())?;
    let spectrum = SharedPointer::to_read(input)?;
    let real = SharedPointer::to_overwrite(output)?;
    // SAFETY: the plan was made for these layouts, and the three arrays are apart.
    unsafe { plan.run_to_real(spectrum, copy, real, scale) };
    Ok(())
}

/// The plan of a real FFT over all its axes.
struct RealPlan<F> {
    /// The loops over the slabs, with the strides of the real array, and of the spectrum or its copy.
    slabs: Vec<Loop>,
    halved_axis: HalvedAxis<F>,
    /// The transform of a slab's other axes.
    within_slab: Option<Plan<F>>,
    /// The transform of the axes that no slab has room for.
    across_slabs: Option<Plan<F>>,
    /// The spectrum must stay as it is when it is the input. Then `across_slabs` writes a copy of this many elements.
    copy_len: usize,
    /// The elements of the scratch memory that `within_slab` then writes.
    slab_len: usize,
}

impl<F: Precision> RealPlan<F> {
    fn new(arch: Arch, problem: &RealProblem) -> Result<Self> {
        let RealProblem { real_strides, spectrum_strides, .. } = problem;
        let shape = problem.spectrum_shape();
        let memory_order = axes_fastest_first(&shape, &[spectrum_strides, real_strides]);
        let (inside, outside) = memory_order.split_at(slab_rank::<F>(problem, &memory_order).unwrap_or(0));
        let (within, across): (Vec<usize>, Vec<usize>) =
            problem.other_axes.iter().partition(|axis| inside.contains(axis));
        // Without slabs, the halved axis takes the whole array at once.
        let (inside, outside) = if inside.is_empty() { (outside, inside) } else { (inside, outside) };
        let mut slab_shape = shape.clone();
        for &axis in outside {
            slab_shape[axis] = 1;
        }

        // The spectrum is in these layouts before and after the transform within a slab.
        let is_to_real = problem.direction == RealDirection::ToReal;
        let copy = Layout::packed_in_sequence(&shape, &memory_order)?;
        let scratch = Layout::packed_in_sequence(&padded::<F>(&slab_shape, inside), &memory_order)?;
        let has_copy = is_to_real && !across.is_empty();
        let has_scratch = is_to_real && !within.is_empty();
        let whole_strides = if has_copy { copy.strides() } else { spectrum_strides };
        let slab_strides = if has_scratch { scratch.strides() } else { whole_strides };

        let plan = |complex: Problem| Plan::new(arch, &complex, problem.variant);
        let other_inside = inside.iter().copied().filter(|&axis| axis != problem.halved_axis);
        let lines = merged_loops(&shape, &[real_strides, slab_strides], other_inside);
        let steps = [real_strides[problem.halved_axis], slab_strides[problem.halved_axis]];
        Ok(Self {
            slabs: merged_loops(&shape, &[real_strides, whole_strides], outside.iter().copied()),
            halved_axis: HalvedAxis::new(arch, problem, steps, lines),
            within_slab: Problem::new(&slab_shape, [whole_strides, slab_strides], &within).map(plan),
            across_slabs: Problem::new(&shape, [spectrum_strides, whole_strides], &across).map(plan),
            copy_len: if has_copy { copy.len() } else { 0 },
            slab_len: if has_scratch { scratch.len() } else { 0 },
        })
    }

    /// # Safety
    /// The two arrays have this plan's layouts and are apart, and nothing else uses `spectrum`.
    unsafe fn run_to_spectrum(&self, real: SharedPointer<F>, spectrum: SharedPointer<Complex<F>>, scale: f64) {
        // SAFETY: the caller's promise, and slabs do not overlap.
        in_parallel(loop_count(&self.slabs), &|slab| unsafe {
            let real = real.offset(offset_at(&self.slabs, 0, slab));
            let spectrum = spectrum.offset(offset_at(&self.slabs, 1, slab));
            self.halved_axis.run(real, spectrum, cast(scale));
            if let Some(plan) = &self.within_slab {
                plan.run([spectrum; 2], 1.0);
            }
        });
        if let Some(plan) = &self.across_slabs {
            // SAFETY: the caller's promise.
            unsafe { plan.run([spectrum; 2], 1.0) };
        }
    }

    /// Whichever step comes first does the scaling, which keeps large values from overflowing in the later ones.
    ///
    /// # Safety
    /// The arrays have this plan's layouts and are apart, `copy` has `copy_len` elements, and nothing else uses it or `real`.
    unsafe fn run_to_real(
        &self,
        mut spectrum: SharedPointer<Complex<F>>,
        copy: SharedPointer<Complex<F>>,
        real: SharedPointer<F>,
        mut scale: f64,
    ) {
        if let Some(plan) = &self.across_slabs {
            // SAFETY: the caller's promise.
            unsafe { plan.run([spectrum, copy], scale) };
            spectrum = copy;
            scale = 1.0;
        }

        // SAFETY: the caller's promise, slabs do not overlap, and the scratch memory is as large as its layout.
        in_parallel(loop_count(&self.slabs), &|slab| unsafe {
            let real = real.offset(offset_at(&self.slabs, 0, slab));
            let spectrum = spectrum.offset(offset_at(&self.slabs, 1, slab));
            let Some(plan) = &self.within_slab else { return self.halved_axis.run(real, spectrum, cast(scale)) };
            with_scratch(self.slab_len, |scratch: &mut [Complex<F>]| {
                let scratch = SharedPointer::new(scratch.as_mut_ptr().cast());
                plan.run([spectrum, scratch], scale);
                self.halved_axis.run(real, scratch, F::one());
            });
        });
    }
}

/// How many of the axes in `memory_order` the largest slab spans that has the halved axis and another transformed one.
fn slab_rank<F>(problem: &RealProblem, memory_order: &[usize]) -> Option<usize> {
    let shape = problem.spectrum_shape();
    let is_transformed = |axis: &usize| *axis == problem.halved_axis || problem.other_axes.contains(axis);
    let makes_a_slab = |axes: &[usize]| {
        let bytes = axes.iter().map(|&axis| shape[axis]).fold(size_of::<Complex<F>>(), usize::saturating_mul);
        axes.last().is_some_and(is_transformed)
            && axes.contains(&problem.halved_axis)
            && axes.iter().any(|axis| problem.other_axes.contains(axis))
            && SLAB_BYTES.contains(&bytes)
    };
    (2..=memory_order.len()).rev().find(|&rank| makes_a_slab(&memory_order[..rank]))
}

/// The shape of the scratch memory for a slab that spans the axes `inside`. If it is a matrix, its rows start on cache lines.
fn padded<F>(slab_shape: &[usize], inside: &[usize]) -> Vec<usize> {
    let mut shape = slab_shape.to_vec();
    if let [fastest, _] = *inside
        && shape[fastest] > tile::width::<F>()
    {
        shape[fastest] = shape[fastest].next_multiple_of(tile::width::<F>());
    }
    shape
}
