//! `a α + (b − c) β` for single-precision arrays and real numbers, which is most of what a solver does, as one loop.
//!
//! That streams its operands side by side, where a loop for each step would wait for one at a time. It rounds as those would.

use pulp::{Arch, Simd, WithSimd};

use super::operations::Arguments;
use crate::DType;
use crate::ops::expr::node::Op;
use crate::ops::expr::program::{Program, Source};
use crate::ops::pointer::{SharedPointer, request_line};

#[derive(Clone, Copy)]
pub(super) struct Blend {
    /// The steps that give `a`, `b` and `c`, of which it has the first `count`.
    steps: [usize; 3],
    count: usize,
    factors: [f32; 2],
    floats_per_element: usize,
}

/// The value of `step`, if that is one `f32` throughout.
fn uniform(program: &Program, step: usize) -> Option<f32> {
    match program.steps[step].source {
        _ if program.steps[step].dtype != DType::F32 => None,
        Source::Constant(constant) => Some(program.constants[constant].value.get()),
        Source::Input(input) => {
            let (array, layout) = (&program.inputs[input], program.inputs[input].layout());
            let is_uniform = layout.len() > 0
                && layout.shape().iter().zip(layout.strides()).all(|(&len, &stride)| len == 1 || stride == 0);
            // SAFETY: the array has this element.
            is_uniform.then(|| SharedPointer::<f32>::to_read(array).ok().map(|first| unsafe { *first.get() }))?
        }
        _ => None,
    }
}

/// `step` as another times a number.
fn scaled(program: &Program, step: usize) -> Option<(usize, f32)> {
    let Source::Apply(op, operands) = &program.steps[step].source else { return None };
    let by = |factor: usize| Some((operands[1 - factor], uniform(program, operands[factor])?));
    match op {
        Op::Scale => by(1),
        Op::Multiply => by(1).or_else(|| by(0)),
        _ => None,
    }
}

impl Blend {
    pub fn of(program: &Program, step: usize) -> Option<Self> {
        let floats_per_element =
            [DType::F32, DType::C32].iter().position(|&dtype| dtype == program.steps[step].dtype)? + 1;
        let Source::Apply(op @ (Op::Add | Op::Subtract), operands) = &program.steps[step].source else {
            return scaled(program, step).map(|(a, alpha)| Self {
                steps: [a; 3],
                count: 1,
                factors: [alpha, 0.0],
                floats_per_element,
            });
        };
        let [(a, alpha), (b, beta)] =
            [0, 1].map(|side| scaled(program, operands[side]).unwrap_or((operands[side], 1.0)));
        let (steps, count) = match &program.steps[b].source {
            Source::Apply(Op::Subtract, inner) => ([a, inner[0], inner[1]], 3),
            _ => ([a, b, b], 2),
        };
        Some(Self { steps, count, factors: [alpha, if *op == Op::Add { beta } else { -beta }], floats_per_element })
    }

    pub fn operands(&self) -> [usize; 3] {
        self.steps
    }

    /// # Safety
    /// The runs have its type, and the output is one of the inputs or overlaps none.
    pub unsafe fn run(&self, mut arguments: Arguments) {
        arguments.len *= self.floats_per_element;
        match self.count {
            1 => Arch::new().dispatch(Loop::<1>(arguments, self.factors)),
            2 => Arch::new().dispatch(Loop::<2>(arguments, self.factors)),
            _ => Arch::new().dispatch(Loop::<3>(arguments, self.factors)),
        }
    }
}

/// Built only by [`Blend::run`], whose promise it relies on.
struct Loop<const COUNT: usize>(Arguments, [f32; 2]);

impl<const COUNT: usize> Loop<COUNT> {
    /// Does whole vectors from `start` on, and returns where they end.
    #[inline(always)]
    fn vectors<S: Simd>(&self, simd: S, mut start: usize) -> usize {
        let (Arguments { inputs, output, len }, [alpha, beta]) =
            (&self.0, self.1.map(|factor| simd.splat_f32s(factor)));
        let ([a, b, c], output) = (inputs.map(|input| input.cast::<f32>()), output.cast::<f32>());
        while start + S::F32_LANES <= *len {
            // SAFETY: these floats are in the runs, and all are read before any is written.
            unsafe {
                let load = |run: *const f32| {
                    request_line(run.wrapping_add(start + *len).cast());
                    run.add(start).cast::<S::f32s>().read_unaligned()
                };
                let first = simd.mul_f32s(load(a), alpha);
                let result = match COUNT {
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

impl<const COUNT: usize> WithSimd for Loop<COUNT> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        self.vectors(pulp::Scalar::new(), self.vectors(simd, 0));
    }
}
