//! One *step* of a wavelet transform on a GPU: one level along one axis.
//!
//! There is a thread for each *pair* of results: two neighbouring samples, or a coarse coefficient and its detail. The two
//! *members* of a pair are numbered 0 and 1. Each is a weighted sum of a few inputs, its *taps*.

use super::step::{Direction, INPUT, OUTPUT, Step};
use crate::array::RawRef;
use crate::device::{Gpu, WORK_PER_BYTE};
use crate::layout::{Loop, loop_count};
use crate::ops::kernel_builder::{KernelBuilder, Recipe};
use crate::ops::parameters::{LoopNest, Stride};
use crate::ops::wgsl::emit;
use crate::{Device, Result};

/// The place of the pair's own number among the strides of a loop.
const PAIR_NUMBER: usize = 2;
/// A loop has a stride for the input, one for the output and one for the pair's number.
const STRIDES_PER_LOOP: usize = 3;
/// Each pair of the input is read from memory about once, and each pair of the output is written once.
const ELEMENTS_MOVED_PER_THREAD: usize = 4;

/// All that the WGSL of a step depends on. Equal values share one compiled kernel.
#[derive(PartialEq, Eq, Hash)]
struct StepKernel {
    /// The loops over all pairs of all lines. Their strides move the input, the output and the number of the pair.
    loops: LoopNest,
    /// The stride of the transformed axis, in the input and in the output.
    strides: [Stride; 2],
    direction: Direction,
    /// The factor on each tap, for each member. They are the bits of an `f32`, which itself cannot be hashed.
    factors: [Vec<u32>; 2],
}

/// Queues `step`, overwriting `output`. The two arrays have the layouts that the step was made for.
pub(super) fn run(device: &Device, gpu: &Gpu, step: &Step, input: &RawRef, output: &mut RawRef) -> Result<()> {
    let loops = loops_over_pairs(step);
    let pairs = step.len / 2;
    let taps = step.taps();
    // A thread's first tap lies `lead` pairs before its own pair. As the line wraps around, that is this many pairs after it.
    let first_pair = step.lead() * (pairs - 1) % pairs;

    let mut kernel = KernelBuilder::new(device, gpu);
    kernel.input("input", input)?;
    kernel.output(output)?;
    kernel.parameters.count("len", step.len)?;
    kernel.parameters.count("shift", step.shift)?;
    kernel.parameters.count("first_pair", first_pair)?;
    let recipe = StepKernel {
        loops: kernel.parameters.loops(&loops, STRIDES_PER_LOOP),
        strides: step.strides.map(|stride| kernel.parameters.stride(stride)),
        direction: step.direction,
        factors: [0, 1].map(|member| (0..taps).map(|tap| step.factor(member, tap).to_bits()).collect()),
    };
    let work = (ELEMENTS_MOVED_PER_THREAD * input.dtype().size()) as u64 * WORK_PER_BYTE;
    kernel.finish_for_each(recipe, loop_count(&loops), work)?.write(output)
}

/// The loops over all pairs of all lines. The pairs take the axis's place among them, but move only their own number.
fn loops_over_pairs(step: &Step) -> Vec<Loop> {
    let mut loops = Vec::new();
    for line in &step.lines {
        loops.push(Loop { len: line.len, strides: vec![line.strides[INPUT], line.strides[OUTPUT], 0] });
    }
    let place = loops.iter().take_while(|line| line.strides[INPUT].abs() < step.strides[INPUT].abs()).count();
    loops.insert(place, Loop { len: step.len.div_ceil(2), strides: vec![0, 0, 1] });
    loops
}

impl StepKernel {
    /// The WGSL for the index of `member` of `pair`, on the line at `line_offset` in `array`, which is [`INPUT`] or [`OUTPUT`].
    fn index(&self, array: usize, line_offset: &str, pair: &str, member: usize) -> String {
        let name = if array == INPUT { "input" } else { "output" };
        let kind = if self.direction.has_samples_in(array) { "sample" } else { "coefficient" };
        format!("params.{name}_start + {line_offset} + {kind}_position({pair}, {member}u) * {}", self.strides[array])
    }
}

impl Recipe for StepKernel {
    fn label(&self) -> &'static str {
        "wavelet"
    }

    fn wgsl(&self) -> String {
        let mut code = include_str!("../../../shaders/wavelet.wgsl").to_owned();
        emit!(code, "fn visit(index: u32) {{");
        let offsets = self.loops.emit_offsets(&mut code, "index");
        emit!(code, "let pair = {};\nlet pairs = params.len / 2u;", offsets[PAIR_NUMBER]);
        let index = |array: usize, pair: &str, member: usize| self.index(array, &offsets[array], pair, member);

        // At an odd length, the element that is left over passes as it is.
        let from = index(INPUT, "pair", 0);
        let to = index(OUTPUT, "pair", 0);
        emit!(code, "if pair == pairs {{ store_output({to}, load_input({from})); return; }}");

        for tap in 0..self.factors[0].len() {
            let wrapped = format!("(pair + params.first_pair + {}u) % pairs", tap / 2);
            emit!(code, "let tap{tap} = load_input({});", index(INPUT, &wrapped, tap % 2));
        }
        for (member, factors) in self.factors.iter().enumerate() {
            let term = |(tap, &bits)| format!("tap{tap} * {:?}f", f32::from_bits(bits));
            let terms: Vec<String> = factors.iter().enumerate().map(term).collect();
            emit!(code, "store_output({}, {});", index(OUTPUT, "pair", member), terms.join(" + "));
        }
        code + "}\n"
    }
}
