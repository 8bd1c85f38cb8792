//! `a α + (b − c) β` for single-precision arrays and real numbers, which is most of what a solver does, as one loop.
//!
//! That streams its operands side by side, where a loop for each step would wait for one at a time. It rounds as those would.

use pulp::{Arch, Simd, WithSimd};

use super::element_loop::Arguments;
use crate::DType;
use crate::ops::expr::op::Op;
use crate::ops::expr::program::{Program, StepKind};
use crate::ops::pointer::{SharedPointer, prefetch_cache_line};

/// One of `a α`, `a α + b β` and `a α + (b − c) β`, which takes the place of the steps that compute it.
#[derive(Clone, Copy)]
pub(super) struct LinearCombination {
    /// The steps that give `a`, `b` and `c`. With fewer operands than three, the last is repeated.
    operands: [usize; 3],
    operand_count: usize,
    alpha: f32,
    beta: f32,
    /// 1 for real elements, and 2 for complex ones, whose parts are treated alike.
    floats_per_element: usize,
}

/// The value of a step, times a real number.
struct Multiple {
    step: usize,
    factor: f32,
}

/// The value of `step`, if that is the same `f32` at every element.
fn uniform_value(program: &Program, step: usize) -> Option<f32> {
    let step = &program.steps[step];
    if step.dtype != DType::F32 {
        return None;
    }
    match step.kind {
        StepKind::Constant(number) => Some(program.constants[number].value.get()),
        StepKind::Input(number) => {
            let array = &program.inputs[number];
            let layout = array.layout();
            let varies = layout.shape().iter().zip(layout.strides()).any(|(&len, &stride)| len != 1 && stride != 0);
            if varies || layout.len() == 0 {
                return None;
            }
            // If the array cannot be read, the step that loads it reports that.
            let first = SharedPointer::<f32>::to_read(array).ok()?;
            // SAFETY: the array is not empty, so it has this element.
            Some(unsafe { *first.get() })
        }
        _ => None,
    }
}

/// Recognises a `step` that multiplies another by one real number.
fn as_multiple(program: &Program, step: usize) -> Option<Multiple> {
    let StepKind::Apply(op @ (Op::Scale | Op::Multiply), operands) = &program.steps[step].kind else { return None };
    if let Some(factor) = uniform_value(program, operands[1]) {
        return Some(Multiple { step: operands[0], factor });
    }
    if *op == Op::Multiply
        && let Some(factor) = uniform_value(program, operands[0])
    {
        return Some(Multiple { step: operands[1], factor });
    }
    None
}

impl LinearCombination {
    /// Recognises a `step` of `program` that has one of the three forms.
    pub fn of(program: &Program, step: usize) -> Option<Self> {
        let floats_per_element = match program.steps[step].dtype {
            DType::F32 => 1,
            DType::C32 => 2,
            _ => return None,
        };
        let StepKind::Apply(op @ (Op::Add | Op::Subtract), sides) = &program.steps[step].kind else {
            let a = as_multiple(program, step)?;
            return Some(Self {
                operands: [a.step; 3],
                operand_count: 1,
                alpha: a.factor,
                beta: 0.0,
                floats_per_element,
            });
        };

        let multiple_or_itself = |step| as_multiple(program, step).unwrap_or(Multiple { step, factor: 1.0 });
        let left = multiple_or_itself(sides[0]);
        let right = multiple_or_itself(sides[1]);
        let alpha = left.factor;
        let beta = if *op == Op::Add { right.factor } else { -right.factor };

        if let StepKind::Apply(Op::Subtract, difference) = &program.steps[right.step].kind {
            let operands = [left.step, difference[0], difference[1]];
            return Some(Self { operands, operand_count: 3, alpha, beta, floats_per_element });
        }
        Some(Self { operands: [left.step, right.step, right.step], operand_count: 2, alpha, beta, floats_per_element })
    }

    /// The steps whose values it reads.
    pub fn operands(&self) -> [usize; 3] {
        self.operands
    }

    /// Computes the combination of the runs of elements in `arguments`.
    ///
    /// # Safety
    /// The runs have its type, and the output is one of the inputs or overlaps none.
    pub unsafe fn run(&self, mut arguments: Arguments) {
        arguments.len *= self.floats_per_element;
        let Self { alpha, beta, .. } = *self;
        match self.operand_count {
            1 => Arch::new().dispatch(FloatLoop::<1> { arguments, alpha, beta }),
            2 => Arch::new().dispatch(FloatLoop::<2> { arguments, alpha, beta }),
            _ => Arch::new().dispatch(FloatLoop::<3> { arguments, alpha, beta }),
        }
    }
}

/// The loop of a combination over runs of floats. It is built only by [`LinearCombination::run`], whose promise it relies on.
struct FloatLoop<const OPERANDS: usize> {
    arguments: Arguments,
    alpha: f32,
    beta: f32,
}

impl<const OPERANDS: usize> FloatLoop<OPERANDS> {
    /// Computes whole vectors from float number `start` on, and returns where they end.
    #[inline(always)]
    fn run_vectors<S: Simd>(&self, simd: S, mut start: usize) -> usize {
        let len = self.arguments.len;
        let [a, b, c] = self.arguments.inputs.map(|input| input.cast::<f32>());
        let output = self.arguments.output.cast::<f32>();
        let alpha = simd.splat_f32s(self.alpha);
        let beta = simd.splat_f32s(self.beta);

        while start + S::F32_LANES <= len {
            // SAFETY: these floats are in the runs, and all are read before any is written.
            unsafe {
                let load = |run: *const f32| {
                    // The same place in the next tile is prefetched.
                    prefetch_cache_line(run.wrapping_add(start + len).cast());
                    run.add(start).cast::<S::f32s>().read_unaligned()
                };
                let first = simd.mul_f32s(load(a), alpha);
                let result = match OPERANDS {
                    1 => first,
                    2 => simd.add_f32s(first, simd.mul_f32s(load(b), beta)),
                    _ => simd.add_f32s(first, simd.mul_f32s(simd.sub_f32s(load(b), load(c)), beta)),
                };
                output.add(start).cast::<S::f32s>().write_unaligned(result);
            }
            start += S::F32_LANES;
        }
        start
    }
}

impl<const OPERANDS: usize> WithSimd for FloatLoop<OPERANDS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let end_of_vectors = self.run_vectors(simd, 0);
        // The floats that are left over go as vectors of one.
        self.run_vectors(pulp::Scalar::new(), end_of_vectors);
    }
}
