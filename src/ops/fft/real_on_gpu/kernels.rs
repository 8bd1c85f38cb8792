//! The kernels that come before and after the complex transform of a real FFT.
//!
//! A thread writes one element of the output, or one pair. Its code is in `shaders/real_fft.wgsl`, but for the index
//! arithmetic, which depends on the axes.

use std::sync::Arc;

use crate::array::{RawRef, cast};
use crate::device::{Access, Gpu, GpuBuffer, WORK_PER_BYTE};
use crate::layout::merged_loops;
use crate::ops::fft::numbers::root_of_unity;
use crate::ops::fft::problem::RealProblem;
use crate::ops::kernel_builder::{KernelBuilder, Recipe};
use crate::ops::parameters::{LoopNest, Stride, Word};
use crate::ops::wgsl::emit;
use crate::{Complex32, DType, Device, Result};

/// The code that the kernels which mirror frequencies share.
const MIRRORING: &str = include_str!("../../../../shaders/real_fft.wgsl");
/// A thread moves up to four complex numbers.
const WORK_PER_THREAD: u64 = 32 * WORK_PER_BYTE;
/// The table of roots of unity has this many neighbours, and then only every such root. Any root is a product of two.
const FINE_ROOTS: usize = 1024;

/// Launches the kernels of one real transform.
pub(super) struct Kernels<'a> {
    pub device: &'a Device,
    pub gpu: &'a Gpu,
    pub problem: &'a RealProblem,
}

/// Which of this file's kernels is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Task {
    Pack,
    Unpack,
    Untangle,
    Tangle,
    Mirror,
}

impl Kernels<'_> {
    /// Makes complex `pairs` of the neighbours along `paired_axis` of `real`, and multiplies by `scale`.
    pub fn pack(&self, paired_axis: usize, scale: f64, real: &RawRef, pairs: &mut RawRef) -> Result<()> {
        let mut kernel = self.start(scale, real, pairs)?;
        let recipe = Copying::new(&mut kernel, Task::Pack, paired_axis, real, pairs);
        kernel.finish_for_each(recipe, pairs.layout().len(), WORK_PER_THREAD)?.write(pairs)
    }

    /// Makes the two parts of each of `pairs` neighbours along `paired_axis` of `real`.
    pub fn unpack(&self, paired_axis: usize, pairs: &RawRef, real: &mut RawRef) -> Result<()> {
        let mut kernel = self.start(1.0, pairs, real)?;
        let recipe = Copying::new(&mut kernel, Task::Unpack, paired_axis, real, pairs);
        kernel.finish_for_each(recipe, pairs.layout().len(), WORK_PER_THREAD)?.write(real)
    }

    /// Makes the half `spectrum` of a real array from the transform of its `pairs`.
    pub fn untangle(&self, paired_axis: usize, pairs: &RawRef, spectrum: &mut RawRef) -> Result<()> {
        let kernel = self.start(0.5, pairs, spectrum)?;
        self.finish_mirroring(kernel, Task::Untangle, paired_axis, pairs, spectrum)
    }

    /// Makes what transforms into the `pairs` of a real array from its half `spectrum`, and multiplies by `scale`.
    pub fn tangle(&self, paired_axis: usize, scale: f64, spectrum: &RawRef, pairs: &mut RawRef) -> Result<()> {
        let kernel = self.start(scale, spectrum, pairs)?;
        self.finish_mirroring(kernel, Task::Tangle, paired_axis, spectrum, pairs)
    }

    /// Makes the `whole` spectrum of each line along the halved axis from its `half`, and multiplies by `scale`.
    pub fn mirror(&self, scale: f64, half: &RawRef, whole: &mut RawRef) -> Result<()> {
        let kernel = self.start(scale, half, whole)?;
        self.finish_mirroring(kernel, Task::Mirror, self.problem.halved_axis, half, whole)
    }

    /// Starts a kernel with the operands and the parameter that all have.
    fn start(&self, scale: f64, input: &RawRef, output: &mut RawRef) -> Result<KernelBuilder<'_>> {
        let mut kernel = KernelBuilder::new(self.device, self.gpu);
        kernel.input("input", input)?;
        kernel.output(output)?;
        kernel.parameters.named("scale", (scale as f32).to_bits());
        Ok(kernel)
    }

    /// Finishes and queues a kernel that reads its `input` at frequencies and at their negatives.
    fn finish_mirroring(
        &self,
        mut kernel: KernelBuilder,
        task: Task,
        paired_axis: usize,
        input: &RawRef,
        output: &mut RawRef,
    ) -> Result<()> {
        let RealProblem { shape, halved_axis, other_axes, variant, .. } = self.problem;
        let direction: f32 = if variant.inverse { -1.0 } else { 1.0 };
        kernel.bind(DType::C32.binding("roots", Access::Read)?, roots(self.gpu, shape[paired_axis])?);
        kernel.parameters.named("direction", direction.to_bits());
        kernel.parameters.count("halved_len", shape[*halved_axis])?;
        kernel.parameters.count("pairs", shape[paired_axis] / 2)?;

        let mut axes = vec![*halved_axis];
        if task != Task::Mirror {
            axes.extend(other_axes);
        }
        let periods = if task == Task::Untangle { input.shape() } else { shape };
        let mut batch_strides = input.layout().strides().to_vec();
        let mut mirrored = Vec::new();
        // An operand that steps by 1 along one axis alone has the index along that axis for its offset.
        let mut index_strides = Vec::new();
        for &axis in &axes {
            mirrored.push(MirroredAxis {
                period: kernel.parameters.word(periods[axis] as u32),
                stride: kernel.parameters.stride(batch_strides[axis]),
                is_paired: axis == paired_axis,
            });
            batch_strides[axis] = 0;
            index_strides.push((0..shape.len()).map(|each| isize::from(each == axis)).collect::<Vec<_>>());
        }

        let mut operands = vec![output.layout().strides(), &batch_strides];
        operands.extend(index_strides.iter().map(Vec::as_slice));
        let loops = merged_loops(output.shape(), &operands, output.layout().fastest_first());
        let recipe = Mirroring { task, loops: kernel.parameters.loops(&loops, operands.len()), axes: mirrored };
        kernel.finish_for_each(recipe, output.layout().len(), WORK_PER_THREAD)?.write(output)
    }
}

/// The table from which the shader's `root` makes `exp(-2πi k/len)`.
fn roots(gpu: &Gpu, len: usize) -> Result<Arc<GpuBuffer>> {
    #[derive(PartialEq, Eq, Hash)]
    struct RootsFor(usize);

    gpu.plans().get_or_build(RootsFor(len), |_| {
        let exponents = (0..FINE_ROOTS).chain((0..len).step_by(FINE_ROOTS));
        gpu.table(&exponents.map(|k| cast(root_of_unity(k, len))).collect::<Vec<Complex32>>())
    })
}

/// A kernel that copies between a real array and its pairs.
#[derive(PartialEq, Eq, Hash)]
struct Copying {
    task: Task,
    /// The loops over the pairs, with the strides of the real array and of the pairs.
    loops: LoopNest,
    /// The distance between the two real numbers of a pair.
    step: Stride,
}

impl Copying {
    fn new(kernel: &mut KernelBuilder, task: Task, paired_axis: usize, real: &RawRef, pairs: &RawRef) -> Self {
        let mut real_strides = real.layout().strides().to_vec();
        let step = kernel.parameters.stride(real_strides[paired_axis]);
        real_strides[paired_axis] *= 2;
        let strides = [&real_strides, pairs.layout().strides()];
        let loops = merged_loops(pairs.shape(), &strides, pairs.layout().fastest_first());
        Self { task, loops: kernel.parameters.loops(&loops, strides.len()), step }
    }
}

impl Recipe for Copying {
    fn label(&self) -> &'static str {
        "real fft"
    }

    fn wgsl(&self) -> String {
        let mut code = "fn visit(index: u32) {\n".to_owned();
        let offsets = self.loops.emit_offsets(&mut code, "index");
        emit!(code, "let even = {};\nlet odd = even + {};\nlet in_pairs = {};", offsets[0], self.step, offsets[1]);
        let statements = if self.task == Task::Pack {
            "let pair = vec2(load_input(params.input_start + even), load_input(params.input_start + odd));
            store_output(params.output_start + in_pairs, pair * bitcast<f32>(params.scale));"
        } else {
            "let pair = load_input(params.input_start + in_pairs);
            store_output(params.output_start + even, pair.x);
            store_output(params.output_start + odd, pair.y);"
        };
        emit!(code, "{statements}\n}}");
        code
    }
}

/// A kernel that reads its input at frequencies and at their negatives.
#[derive(PartialEq, Eq, Hash)]
struct Mirroring {
    task: Task,
    /// The loops over the output, with its strides, the input's along the batch, and the index along each of `axes`.
    loops: LoopNest,
    /// The halved axis comes first.
    axes: Vec<MirroredAxis>,
}

/// An axis of the input whose frequencies are negated.
#[derive(PartialEq, Eq, Hash)]
struct MirroredAxis {
    /// The length after which the spectrum repeats.
    period: Word,
    stride: Stride,
    is_paired: bool,
}

impl Recipe for Mirroring {
    fn label(&self) -> &'static str {
        "real fft"
    }

    fn wgsl(&self) -> String {
        let mut code = format!("const FINE_ROOTS = {FINE_ROOTS}u;\n{MIRRORING}");
        emit!(code, "fn locate(index: u32, shift: u32) -> Place {{");
        let offsets = self.loops.emit_offsets(&mut code, "index");
        emit!(code, "var place: Place;\nplace.in_output = params.output_start + {};", offsets[0]);
        emit!(code, "place.in_input = params.input_start + {};\nplace.negated = place.in_input;", offsets[1]);
        for (number, (MirroredAxis { period, stride, is_paired }, index)) in
            self.axes.iter().zip(&offsets[2..]).enumerate()
        {
            if *is_paired {
                emit!(
                    code,
                    "place.along_paired = {index};\nlet k{number} = wrapped(place.along_paired + shift, {period});"
                );
            } else {
                emit!(code, "let k{number} = {index};");
            }
            emit!(code, "place.in_input += k{number} * {stride};");
            emit!(code, "place.negated += wrapped({period} - k{number}, {period}) * {stride};");
        }
        emit!(code, "place.along_halved = k0;\nreturn place;\n}}");

        let function = match self.task {
            Task::Untangle => "untangle",
            Task::Tangle => "tangle",
            _ => "mirror",
        };
        emit!(code, "fn visit(index: u32) {{ {function}(index); }}");
        code
    }
}
