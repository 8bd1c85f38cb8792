//! FFTs on the CPU: the order of the axes, and blocking them for the cache.
//!
//! Each file below takes a smaller piece of the work:
//! - here, a *slab*: the fastest few axes of the array, small enough to stay in cache while all of them are
//!   transformed;
//! - `axis`, a *bundle*: a few lines along one axis, which a thread transforms together;
//! - `tiled` and `tile`, a *tile*: the copy of a bundle, with one line in each SIMD lane, so that a *row* holds one element of
//!   each line;
//! - `sweep`, a *sweep*: butterflies of one radix over all rows of a tile.
//!
//! `recipe` chooses the sweeps, by the prime-factor and Cooley-Tukey algorithms. `four_step` folds a long line into many
//! that suit a tile, and `by_line` gives the rest to RustFFT. `real` has the transforms of real arrays.

mod axis;
mod butterflies;
mod by_line;
mod convolution;
mod four_step;
mod lines;
mod memory;
mod prefetch;
mod real;
mod recipe;
mod sweep;
mod tile;
mod tiled;
mod transpose;
mod vector;

use std::ops::RangeInclusive;

use pulp::Arch;

use self::axis::{AxisPlan, in_parallel};
pub(super) use self::convolution::{Convolver, convolver_elements};
pub(super) use self::memory::axis_memory;
pub(super) use self::real::run_real;
use self::vector::Precision;
use super::problem::{Operands, Problem, Variant};
use crate::array::cast;
use crate::layout::{Loop, axes_fastest_first, loop_count, merged_loops, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::{Complex, Device, Result};

/// A slab of this size stays in cache from one axis to the next, and has enough lines to be worth a visit of its own.
const SLAB_BYTES: RangeInclusive<usize> = 4 << 10..=4 << 20;

/// Transforms the operands and multiplies by `scale`, with a plan that is built on first use.
pub(super) fn run<F: Precision>(problem: Problem, variant: Variant, scale: f64, operands: Operands) -> Result<()> {
    let build = |(problem, variant): &(Problem, Variant)| Ok(Plan::<F>::new(Arch::new(), problem, *variant));
    let plan = Device::cpu().plans().get_or_build((problem, variant), build)?;
    let input = SharedPointer::to_read(operands.input())?;
    let output = SharedPointer::to_overwrite(operands.output)?;
    // SAFETY: the plan was made for these layouts. The output is borrowed mutably, so it is the input or apart from it.
    unsafe { plan.run([input, output], scale) };
    Ok(())
}

/// The plan of an FFT over all its axes, as stages that run one after another.
struct Plan<F> {
    stages: Vec<Stage<F>>,
}

/// Axes that are all transformed in one slab before the next slab is touched.
struct Stage<F> {
    /// The loops over the slabs, with the strides of the stage's input and of the output.
    slabs: Vec<Loop>,
    axes: Vec<AxisPlan<F>>,
}

impl<F: Precision> Stage<F> {
    /// Plans the transforms along `axes`, in slabs that span the axes `inside` and follow one another along those
    /// `outside`.
    fn new(
        arch: Arch,
        problem: &Problem,
        variant: Variant,
        axes: &[usize],
        inside: &[usize],
        outside: &[usize],
    ) -> Self {
        let shape = &problem.shape;
        let output = &problem.output_strides[..];
        // Only the first axis reads the input; the others work on the output in place.
        let strides_for = |axis: usize| {
            let input = if axis == problem.axes[0] { &problem.input_strides[..] } else { output };
            [input, output]
        };

        let mut plans = Vec::new();
        for &axis in axes {
            let strides = strides_for(axis);
            let lines = merged_loops(shape, &strides, inside.iter().copied().filter(|&other| other != axis));
            let steps = strides.map(|strides| strides[axis]);
            plans.push(AxisPlan::new(arch, shape[axis], steps, lines, variant));
        }
        Self { slabs: merged_loops(shape, &strides_for(axes[0]), outside.iter().copied()), axes: plans }
    }
}

impl<F: Precision> Plan<F> {
    /// Puts as many of the fastest axes in one stage as a slab has room for, and each other axis in a stage of its own.
    fn new(arch: Arch, problem: &Problem, variant: Variant) -> Self {
        let Problem { shape, output_strides, axes, .. } = problem;
        let memory_order = axes_fastest_first(shape, &[output_strides]);
        // A slab that spans an axis spans all faster ones too, whether or not they are transformed.
        let slab_rank = |slowest: usize| 1 + memory_order.iter().take_while(|&&axis| axis != slowest).count();
        let slab_bytes = |slowest: usize| {
            let lengths = memory_order[..slab_rank(slowest)].iter().map(|&axis| shape[axis]);
            lengths.fold(size_of::<Complex<F>>(), usize::saturating_mul)
        };
        let count_in_slab = (2..=axes.len()).rev().find(|&count| SLAB_BYTES.contains(&slab_bytes(axes[count - 1])));
        let (together, alone) = axes.split_at(count_in_slab.unwrap_or(0));

        let mut stages = Vec::new();
        if let Some(&slowest) = together.last() {
            let (inside, outside) = memory_order.split_at(slab_rank(slowest));
            stages.push(Stage::new(arch, problem, variant, together, inside, outside));
        }
        for &axis in alone {
            stages.push(Stage::new(arch, problem, variant, &[axis], &memory_order, &[]));
        }
        Self { stages }
    }

    /// Runs the stages in turn, with the slabs of each shared among threads.
    ///
    /// # Safety
    /// The two arrays have this plan's layouts, are the same or apart, and nothing else uses the second.
    unsafe fn run(&self, [input, output]: [SharedPointer<Complex<F>>; 2], scale: f64) {
        for (index, stage) in self.stages.iter().enumerate() {
            let stage_input = if index == 0 { input } else { output };
            let transform_slab = |slab: usize| {
                let mut from = stage_input.offset(offset_at(&stage.slabs, 0, slab));
                let to = output.offset(offset_at(&stage.slabs, 1, slab));
                for (place, axis) in stage.axes.iter().enumerate() {
                    // Scaling first keeps large values from overflowing in the later axes.
                    let is_first_axis = index == 0 && place == 0;
                    let scale = if is_first_axis && scale != 1.0 { Some(cast(scale)) } else { None };
                    // SAFETY: the caller's promise, and slabs do not overlap.
                    unsafe { axis.run([from, to], scale) };
                    from = to;
                }
            };
            in_parallel(loop_count(&stage.slabs), &transform_slab);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Complex64;

    /// Every instruction set that this machine has. The public tests reach only the widest.
    pub fn instruction_sets() -> Vec<Arch> {
        let mut sets = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = pulp::x86::V3::try_new() {
            sets.push(Arch::V3(avx2));
        }
        sets.dedup_by_key(|arch| std::mem::discriminant(arch));
        sets
    }

    /// Transforms random lines of `len` along `axis` of a matrix, and compares them with the DFT's sum in double
    /// precision.
    fn relative_error<F: Precision>(arch: Arch, len: usize, axis: usize) -> f64 {
        const LINES: usize = 11;
        let shape = if axis == 0 { [len, LINES] } else { [LINES, len] };
        let step = if axis == 0 { LINES } else { 1 };
        let spacing = if axis == 0 { 1 } else { len };
        let strides = vec![shape[1] as isize, 1];
        let problem = Problem {
            shape: shape.to_vec(),
            input_strides: strides.clone(),
            output_strides: strides,
            axes: vec![axis],
        };
        let mut random = fastrand::Rng::with_seed(len as u64);
        let input: Vec<Complex<F>> = (0..len * LINES).map(|_| cast(Complex::new(random.f32(), random.f32()))).collect();
        let mut output = input.clone();
        let plan = Plan::<F>::new(arch, &problem, Variant { inverse: false, centered: false });
        // SAFETY: `output` has the problem's layout.
        unsafe { plan.run([SharedPointer::new(output.as_mut_ptr().cast()); 2], 0.5) };

        let mut error = 0.0;
        let mut energy = 0.0;
        for line in (0..LINES).map(|line| line * spacing) {
            for k in 0..len {
                let angle = |j: usize| -std::f64::consts::TAU * (j * k % len) as f64 / len as f64;
                let terms = (0..len).map(|j| cast::<_, Complex64>(input[line + j * step]) * Complex64::cis(angle(j)));
                let expected = terms.sum::<Complex64>() * 0.5;
                error += (cast::<_, Complex64>(output[line + k * step]) - expected).norm_sqr();
                energy += expected.norm_sqr();
            }
        }
        (error / energy).sqrt()
    }

    #[test]
    fn every_instruction_set_runs_every_radix() {
        for arch in instruction_sets() {
            for len in (2..=36).chain([81, 121, 230, 256, 289, 360]) {
                for axis in [0, 1] {
                    assert!(relative_error::<f32>(arch, len, axis) < 5e-7, "f32, {arch:?}, length {len}, axis {axis}");
                    assert!(relative_error::<f64>(arch, len, axis) < 5e-15, "f64, {arch:?}, length {len}, axis {axis}");
                }
            }
        }
    }

    #[test]
    fn every_instruction_set_folds_a_long_line() {
        // An impulse at `PLACE` has the roots of unity for its spectrum.
        const LEN: usize = 70 * 75;
        const PLACE: usize = 1237;
        let problem = Problem::new(&[LEN], [&[1], &[1]], &[0]).unwrap();
        for arch in instruction_sets() {
            let mut line = vec![Complex::<f32>::ZERO; LEN];
            line[PLACE] = Complex::ONE;
            let plan = Plan::<f32>::new(arch, &problem, Variant { inverse: false, centered: false });
            // SAFETY: `line` has the problem's layout.
            unsafe { plan.run([SharedPointer::new(line.as_mut_ptr().cast()); 2], 1.0) };
            for (k, &value) in line.iter().enumerate() {
                let expected = Complex64::cis(-std::f64::consts::TAU * (PLACE * k) as f64 / LEN as f64);
                assert!((cast::<_, Complex64>(value) - expected).norm() < 1e-6, "{arch:?}, frequency {k}");
            }
        }
    }
}
