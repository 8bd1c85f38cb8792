//! A wavelet step on a GPU: a thread for each pair of results.

use super::Step;
use crate::device::Gpu;
use crate::layout::{Loop, loop_count};
use crate::ops::kernel_builder::KernelBuilder;
use crate::ops::wgsl::{emit, emit_offsets, stride_literal};
use crate::{Device, Result};

pub(super) fn run(device: &Device, gpu: &Gpu, step: &Step) -> Result<()> {
    let mut kernel = KernelBuilder::new(device, gpu);
    kernel.input("input", step.arrays[0])?;
    kernel.output(step.arrays[1])?;
    kernel.count("shift", step.shift)?;
    // The pairs take the axis's place among the loops, but move only their own number.
    let mut loops: Vec<Loop> =
        step.lines.iter().map(|line| Loop { len: line.len, strides: [&line.strides[..], &[0]].concat() }).collect();
    let place = loops.iter().take_while(|line| line.strides[0].abs() < step.steps[0].abs()).count();
    loops.insert(place, Loop { len: step.len.div_ceil(2), strides: vec![0, 0, 1] });

    let (code, pairs, taps) = (&mut kernel.code, step.len / 2, step.filters[0].len());
    emit!(code, "const LEN = {}u;\nfn visit(index: u32) {{", step.len);
    let offsets = emit_offsets(code, &loops, 3, "index");
    emit!(code, "let pair = {};", offsets[2]);
    let at = |side: usize, pair: &str, member: usize| {
        let kind = if (side == 0) != step.is_inverse { "sample" } else { "coefficient" };
        let (name, stride) = (["input", "output"][side], stride_literal(step.steps[side]));
        format!("params.{name}_start + {} + {kind}_position({pair}, {member}u) * {stride}", offsets[side])
    };
    emit!(
        code,
        "if pair == {pairs}u {{ store_output({}, load_input({})); return; }}",
        at(1, "pair", 0),
        at(0, "pair", 0)
    );
    for tap in 0..taps {
        let wrapped = format!("(pair + {}u) % {pairs}u", (tap / 2 + step.lead() * (pairs - 1)) % pairs);
        emit!(code, "let tap{tap} = load_input({});", at(0, &wrapped, tap % 2));
    }
    for member in 0..2 {
        let terms: Vec<String> = (0..taps).map(|tap| format!("tap{tap} * {:?}f", step.factor(member, tap))).collect();
        emit!(code, "store_output({}, {});", at(1, "pair", member), terms.join(" + "));
    }
    emit!(code, "}}");
    kernel
        .finish_for_each("wavelet", &[include_str!("../../../shaders/wavelet.wgsl")], loop_count(&loops))?
        .write(step.arrays[1])
}
