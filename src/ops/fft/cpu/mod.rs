//! FFTs on the CPU: the order of the axes, and blocking them for the cache.

mod axis;
mod butterflies;
mod by_line;
mod convolution;
mod lines;
mod memory;
mod prefetch;
mod recipe;
mod sweep;
mod tiled;
mod transpose;
mod vector;

use std::ops::RangeInclusive;

use pulp::Arch;
use rayon::prelude::*;

use self::axis::AxisPlan;
pub(super) use self::convolution::{Convolver, convolver_elements};
pub(super) use self::memory::axis_memory;
use self::vector::Precision;
use super::{Operands, Problem, Variant};
use crate::array::cast;
use crate::layout::{Loop, axes_fastest_first, loop_count, merged_loops, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::{Complex, Device, Result};

/// A slab of this size stays in cache from one axis to the next, and has enough lines to be worth a visit of its own.
const SLAB_BYTES: RangeInclusive<usize> = 4 << 10..=4 << 20;

pub(super) fn run<F: Precision>(problem: Problem, variant: Variant, scale: f64, operands: Operands) -> Result<()> {
    let build = |(problem, variant): &(Problem, Variant)| Ok(Plan::<F>::new(Arch::new(), problem, *variant));
    let plan = Device::cpu().plans().get_or_build((problem, variant), build)?;
    let arrays = [SharedPointer::to_read(operands.input())?, SharedPointer::to_overwrite(operands.output)?];
    // SAFETY: the plan was made for these layouts. The output is borrowed mutably, so it is the input or apart from it.
    unsafe { plan.run(arrays, scale) };
    Ok(())
}

struct Plan<F> {
    stages: Vec<Stage<F>>,
}

/// Axes that are all transformed in one slab before the next slab is touched.
struct Stage<F> {
    /// With the strides of the stage's input and of the output.
    slabs: Vec<Loop>,
    axes: Vec<AxisPlan<F>>,
}

impl<F: Precision> Plan<F> {
    fn new(arch: Arch, problem: &Problem, variant: Variant) -> Self {
        let Problem { shape, strides: [input, output], axes } = problem;
        let sequence = axes_fastest_first(shape, &[output]);
        let depth = |axis: usize| 1 + sequence.iter().take_while(|&&other| other != axis).count();
        let bytes =
            |depth: usize| sequence[..depth].iter().fold(size_of::<Complex<F>>(), |n, &a| n.saturating_mul(shape[a]));

        // Only the first axis reads the input; the others work on the output in place.
        let stage = |axes_of_stage: &[usize], depth: usize| {
            let strides = |axis: usize| [if axis == axes[0] { &input[..] } else { &output[..] }, &output[..]];
            let (inside, outside) = sequence.split_at(depth);
            let plan_axis = |&axis: &usize| {
                let lines = merged_loops(shape, &strides(axis), inside.iter().copied().filter(|&other| other != axis));
                AxisPlan::new(arch, shape[axis], strides(axis).map(|strides| strides[axis]), lines, variant)
            };
            let slabs = merged_loops(shape, &strides(axes_of_stage[0]), outside.iter().copied());
            Stage { slabs, axes: axes_of_stage.iter().map(plan_axis).collect() }
        };
        let together = (2..=axes.len()).rev().find(|&count| SLAB_BYTES.contains(&bytes(depth(axes[count - 1]))));
        let (blocked, alone) = axes.split_at(together.unwrap_or(0));
        let first = blocked.last().map(|&slowest| stage(blocked, depth(slowest)));
        Self { stages: first.into_iter().chain(alone.iter().map(|&axis| stage(&[axis], shape.len()))).collect() }
    }

    /// # Safety
    /// The two arrays have this plan's layouts, are the same or apart, and nothing else uses the second.
    unsafe fn run(&self, [input, output]: [SharedPointer<Complex<F>>; 2], scale: f64) {
        for (index, stage) in self.stages.iter().enumerate() {
            let transform_slab = |slab: usize| {
                let mut from = if index == 0 { input } else { output }.offset(offset_at(&stage.slabs, 0, slab));
                let to = output.offset(offset_at(&stage.slabs, 1, slab));
                for (place, axis) in stage.axes.iter().enumerate() {
                    // Scaling first keeps large values from overflowing in the later axes.
                    let scale = (index == 0 && place == 0 && scale != 1.0).then(|| cast(scale));
                    // SAFETY: the caller's promise, and slabs do not overlap.
                    unsafe { axis.run([from, to], scale) };
                    from = to;
                }
            };
            match loop_count(&stage.slabs) {
                1 => transform_slab(0),
                slabs => (0..slabs).into_par_iter().for_each(transform_slab),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Complex64;

    /// The public tests reach only the widest instruction set that this machine has.
    fn instruction_sets() -> Vec<Arch> {
        let mut sets = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
        sets.dedup_by_key(|arch| std::mem::discriminant(arch));
        sets
    }

    fn relative_error<F: Precision>(arch: Arch, len: usize, axis: usize) -> f64 {
        const LINES: usize = 11;
        let (shape, step, spacing) = if axis == 0 { ([len, LINES], LINES, 1) } else { ([LINES, len], 1, len) };
        let strides = vec![shape[1] as isize, 1];
        let problem = Problem { shape: shape.to_vec(), strides: [strides.clone(), strides], axes: vec![axis] };
        let mut random = fastrand::Rng::with_seed(len as u64);
        let input: Vec<Complex<F>> = (0..len * LINES).map(|_| cast(Complex::new(random.f32(), random.f32()))).collect();
        let mut output = input.clone();
        let plan = Plan::<F>::new(arch, &problem, Variant { inverse: false, centered: false });
        // SAFETY: `output` has the problem's layout.
        unsafe { plan.run([SharedPointer::new(output.as_mut_ptr().cast()); 2], 0.5) };

        let (mut error, mut energy) = (0.0, 0.0);
        for (line, k) in (0..LINES).flat_map(|line| (0..len).map(move |k| (line * spacing, k))) {
            let angle = |j: usize| -std::f64::consts::TAU * (j * k % len) as f64 / len as f64;
            let terms = (0..len).map(|j| cast::<_, Complex64>(input[line + j * step]) * Complex64::cis(angle(j)));
            let expected = terms.sum::<Complex64>() * 0.5;
            error += (cast::<_, Complex64>(output[line + k * step]) - expected).norm_sqr();
            energy += expected.norm_sqr();
        }
        (error / energy).sqrt()
    }

    #[test]
    fn every_instruction_set_runs_every_radix() {
        for arch in instruction_sets() {
            for (len, axis) in (2..=36).chain([81, 121, 230, 256, 289, 360]).flat_map(|len| [(len, 0), (len, 1)]) {
                assert!(relative_error::<f32>(arch, len, axis) < 5e-7, "f32, {arch:?}, length {len}, axis {axis}");
                assert!(relative_error::<f64>(arch, len, axis) < 5e-15, "f64, {arch:?}, length {len}, axis {axis}");
            }
        }
    }
}
