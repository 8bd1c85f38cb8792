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
mod rows;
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
use crate::ops::scratch::{Unwritten, with_scratch};
use crate::{Complex, Device, Result};

/// A larger slab does not stay in the second-level cache beside a copy of itself.
const LARGEST_COPIED_SLAB: usize = 512 << 10;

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

    let mut copy = Unwritten::new::<Complex<F>>(plan.copy_len)?;
    let spectrum = SharedPointer::to_read(input)?;
    let real = SharedPointer::to_overwrite(output)?;
    // SAFETY: the plan was made for these layouts, the three arrays are apart, and it writes the copy before it reads it.
    unsafe { plan.run_to_real(spectrum, copy.start(), real, scale) };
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
    /// The elements of scratch memory that hold a slab between `halved_axis` and `within_slab`, or 0 if the spectrum does.
    /// That spares an input. For an output it gives aligned rows, and lets both steps share the traffic to memory.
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

        let is_to_real = problem.direction == RealDirection::ToReal;
        let copy = Layout::packed_in_sequence(&shape, &memory_order)?;
        let scratch = Layout::packed_in_sequence(&padded::<F>(&slab_shape, inside), &memory_order)?;
        let has_copy = is_to_real && !across.is_empty();
        let is_small = scratch.len() * size_of::<Complex<F>>() <= LARGEST_COPIED_SLAB;
        let has_scratch = !within.is_empty() && (is_to_real || is_small);
        let whole_strides = if has_copy { copy.strides() } else { spectrum_strides };
        let slab_strides = if has_scratch { scratch.strides() } else { whole_strides };
        let within_strides = if is_to_real { [whole_strides, slab_strides] } else { [slab_strides, whole_strides] };

        let plan = |complex: Problem| Plan::new(arch, &complex, problem.variant);
        let other_inside = inside.iter().copied().filter(|&axis| axis != problem.halved_axis);
        let lines = merged_loops(&shape, &[real_strides, slab_strides], other_inside);
        let steps = [real_strides[problem.halved_axis], slab_strides[problem.halved_axis]];
        Ok(Self {
            slabs: merged_loops(&shape, &[real_strides, whole_strides], outside.iter().copied()),
            halved_axis: HalvedAxis::new(arch, problem, steps, lines),
            within_slab: Problem::new(&slab_shape, within_strides, &within).map(plan),
            across_slabs: Problem::new(&shape, [spectrum_strides, whole_strides], &across).map(plan),
            copy_len: if has_copy { copy.len() } else { 0 },
            slab_len: if has_scratch { scratch.len() } else { 0 },
        })
    }

    /// # Safety
    /// The two arrays have this plan's layouts and are apart, and nothing else uses `spectrum`.
    unsafe fn run_to_spectrum(&self, real: SharedPointer<F>, spectrum: SharedPointer<Complex<F>>, scale: f64) {
        // SAFETY: the caller's promise, slabs do not overlap, and the scratch memory is as large as its layout.
        in_parallel(loop_count(&self.slabs), &|slab| unsafe {
            let real = real.offset(offset_at(&self.slabs, 0, slab));
            let spectrum = spectrum.offset(offset_at(&self.slabs, 1, slab));
            let Some(plan) = &self.within_slab else { return self.halved_axis.run(real, spectrum, cast(scale)) };
            with_scratch(self.slab_len, |scratch: &mut [Complex<F>]| {
                let between =
                    if scratch.is_empty() { spectrum } else { SharedPointer::new(scratch.as_mut_ptr().cast()) };
                self.halved_axis.run(real, between, cast(scale));
                plan.run([between, spectrum], 1.0);
            });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Complex64;
    use crate::ops::fft::cpu::tests::instruction_sets;
    use crate::ops::fft::problem::Variant;

    const LINES: usize = 11;

    /// The plan for the rows of a row-major matrix.
    fn plan_for_rows(arch: Arch, len: usize, direction: RealDirection) -> RealPlan<f32> {
        let problem = RealProblem {
            shape: vec![LINES, len],
            real_strides: vec![len as isize, 1],
            spectrum_strides: vec![len as isize / 2 + 1, 1],
            halved_axis: 1,
            other_axes: Vec::new(),
            direction,
            variant: Variant { inverse: direction == RealDirection::ToReal, centered: false },
        };
        RealPlan::new(arch, &problem).unwrap()
    }

    #[test]
    fn every_instruction_set_transforms_even_and_odd_lengths() {
        for arch in instruction_sets() {
            for len in [2, 21, 40, 74] {
                let mut random = fastrand::Rng::with_seed(len as u64);
                let mut input: Vec<f32> = (0..LINES * len).map(|_| random.f32()).collect();
                let mut spectra = vec![Complex::<f32>::ZERO; LINES * (len / 2 + 1)];
                let mut restored = vec![0.0f32; LINES * len];
                let [from, to] = [&mut input, &mut restored].map(|real| SharedPointer::new(real.as_mut_ptr().cast()));
                let between = SharedPointer::new(spectra.as_mut_ptr().cast());
                // SAFETY: the arrays have the problem's layouts, and one axis needs no copy of the spectrum.
                unsafe {
                    plan_for_rows(arch, len, RealDirection::ToSpectrum).run_to_spectrum(
                        from,
                        between,
                        1.0 / len as f64,
                    );
                    plan_for_rows(arch, len, RealDirection::ToReal).run_to_real(between, between, to, 1.0);
                }

                for (line, spectrum) in input.chunks(len).zip(spectra.chunks(len / 2 + 1)) {
                    for (k, &value) in spectrum.iter().enumerate() {
                        let root = |j: usize| Complex64::cis(-std::f64::consts::TAU * (j * k) as f64 / len as f64);
                        let expected = (0..len).map(|j| root(j) * f64::from(line[j])).sum::<Complex64>() / len as f64;
                        assert!((cast::<_, Complex64>(value) - expected).norm() < 3e-7, "{arch:?}, length {len}");
                    }
                }
                assert!(input.iter().zip(&restored).all(|(a, b)| (a - b).abs() < 1e-6), "{arch:?}, length {len}");
            }
        }
    }
}
