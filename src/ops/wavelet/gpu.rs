//! A wavelet step on a GPU: a thread for each pair of results.

use super::Step;
use crate::array::RawRef;
use crate::device::{Gpu, WORK_PER_BYTE};
use crate::layout::{Loop, loop_count};
use crate::ops::kernel_builder::{KernelBuilder, Recipe};
use crate::ops::parameters::{LoopNest, Stride};
use crate::ops::wgsl::emit;
use crate::{Device, Result};

#[derive(PartialEq, Eq, Hash)]
struct StepKernel {
    /// Their strides move the input, the output and the number of the pair.
    loops: LoopNest,
    steps: [Stride; 2],
    is_inverse: bool,
    /// The bits of each member's factors.
    factors: [Vec<u32>; 2],
}

pub(super) fn run(device: &Device, gpu: &Gpu, step: &Step, input: &RawRef, output: &mut RawRef) -> Result<()> {
    // The pairs take the axis's place among the loops, but move only their own number.
    let mut loops: Vec<Loop> =
        step.lines.iter().map(|line| Loop { len: line.len, strides: [&line.strides[..], &[0]].concat() }).collect();
    let place = loops.iter().take_while(|line| line.strides[0].abs() < step.steps[0].abs()).count();
    loops.insert(place, Loop { len: step.len.div_ceil(2), strides: vec![0, 0, 1] });

    let pairs = step.len / 2;
    let taps = step.filters[0].len();
    let mut kernel = KernelBuilder::new(device, gpu);
    kernel.input("input", input)?;
    kernel.output(output)?;
    kernel.parameters.count("len", step.len)?;
    kernel.parameters.count("shift", step.shift)?;
    kernel.parameters.count("first_pair", step.lead() * (pairs - 1) % pairs)?;
    let recipe = StepKernel {
        loops: kernel.parameters.loops(&loops, 3),
        steps: step.steps.map(|stride| kernel.parameters.stride(stride)),
        is_inverse: step.is_inverse,
        factors: [0, 1].map(|member| (0..taps).map(|tap| step.factor(member, tap).to_bits()).collect()),
    };
    let work = (4 * input.dtype().size()) as u64 * WORK_PER_BYTE;
    kernel.finish_for_each(recipe, loop_count(&loops), work)?.write(output)
}

impl Recipe for StepKernel {
    fn label(&self) -> &'static str {
        "wavelet"
    }

    fn wgsl(&self) -> String {
        let mut code = include_str!("../../../shaders/wavelet.wgsl").to_owned();
        emit!(code, "fn visit(index: u32) {{");
        let offsets = self.loops.emit_offsets(&mut code, "index");
        emit!(code, "let pair = {};\nlet pairs = params.len / 2u;", offsets[2]);
        let at = |side: usize, pair: &str, member: usize| {
            let kind = if (side == 0) != self.is_inverse { "sample" } else { "coefficient" };
            let name = ["input", "output"][side];
            format!(
                "params.{name}_start + {} + {kind}_position({pair}, {member}u) * {}",
                offsets[side], self.steps[side]
            )
        };
        emit!(
            code,
            "if pair == pairs {{ store_output({}, load_input({})); return; }}",
            at(1, "pair", 0),
            at(0, "pair", 0)
        );
        for tap in 0..self.factors[0].len() {
            let wrapped = format!("(pair + params.first_pair + {}u) % pairs", tap / 2);
            emit!(code, "let tap{tap} = load_input({});", at(0, &wrapped, tap % 2));
        }
        for (member, factors) in self.factors.iter().enumerate() {
            let term = |(tap, &bits)| format!("tap{tap} * {:?}f", f32::from_bits(bits));
            let terms: Vec<String> = factors.iter().enumerate().map(term).collect();
            emit!(code, "store_output({}, {});", at(1, "pair", member), terms.join(" + "));
        }
        code + "}\n"
    }
}
