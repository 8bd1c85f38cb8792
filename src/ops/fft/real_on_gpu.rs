//! Real FFTs on a GPU, with one transform for each axis and no other kernel.
//!
//! Along the halved axis, a workgroup makes each line whole as it loads it, and stores only the real parts or half of the frequencies.
//! It does a complex transform's arithmetic, but moves half the bytes. The other axes have half as many lines.

use super::problem::{Operands, Problem, RealDirection, RealProblem};
use super::{gpu, run_in_place};
use crate::array::{RawArray, RawRef};
use crate::device::Gpu;
use crate::{Complex32, DType, Device, Result};

/// Transforms `input` into `output`, and multiplies by `scale`. Whichever step comes first does that, which keeps large values from
/// overflowing.
pub(super) fn run(
    device: &Device,
    gpu: &Gpu,
    problem: &RealProblem,
    scale: f64,
    input: &RawRef,
    output: &mut RawRef,
) -> Result<()> {
    let RealProblem { other_axes, variant, .. } = problem;
    if problem.direction == RealDirection::ToSpectrum {
        along_halved_axis(device, gpu, problem, scale, input, output)?;
        return run_in_place(output, other_axes, *variant, 1.0);
    }

    // The input must stay as it is, so the other axes are transformed into a copy.
    let layout = input.layout().packed_like(input.shape())?;
    let Some(others) = Problem::new(input.shape(), [input.layout().strides(), layout.strides()], other_axes) else {
        return along_halved_axis(device, gpu, problem, scale, input, output);
    };
    let mut lines = RawArray::zeros(DType::C32, layout, Some(device.clone()))?;
    super::run(others, *variant, scale, Operands { separate_input: Some(input), output: &mut lines })?;
    along_halved_axis(device, gpu, problem, 1.0, &lines, output)
}

/// Transforms between real lines and their half spectra, and multiplies by `scale`.
fn along_halved_axis(
    device: &Device,
    gpu: &Gpu,
    problem: &RealProblem,
    scale: f64,
    input: &RawRef,
    output: &mut RawRef,
) -> Result<()> {
    let strides = [input.layout().strides(), output.layout().strides()];
    let Some(lines) = Problem::new(&problem.shape, strides, &[problem.halved_axis]) else {
        return convert(problem.direction, scale as f32, input, output);
    };
    let key = (lines, problem.direction);
    let plan = gpu.plans().get_or_build(key, |(lines, direction)| gpu::Plan::new(gpu, lines, Some(*direction)))?;
    plan.launch(device, gpu, problem.variant, scale, Operands { separate_input: Some(input), output })
}

/// The transform of lines of length 1, which only changes their type and multiplies by `scale`.
fn convert(direction: RealDirection, scale: f32, input: &RawRef, output: &mut RawRef) -> Result<()> {
    match direction {
        RealDirection::ToSpectrum => output.typed_mut().assign((input.typed::<f32>() * scale).cast::<Complex32>()),
        RealDirection::ToReal => output.typed_mut().assign(input.typed::<Complex32>().real() * scale),
    }
}
