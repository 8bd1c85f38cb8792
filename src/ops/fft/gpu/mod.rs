//! FFTs on a GPU: a plan's kernels and tables, and its launch.
//!
//! Direction, centring and scale are parameters, so all forms of a transform share one plan.

mod butterflies;
mod convolution;
mod recipe;
mod shader;
mod stages;
mod table;
mod tile;

pub(super) use self::convolution::Convolver;
use self::recipe::{Axis, Pass, Place};
use super::{Problem, Variant};
use crate::array::{Coverage, RawArray};
use crate::device::{Access, Gpu, GpuBuffer, Kernel};
use crate::layout::loop_count;
use crate::{Complex32, DType, Device, Result};

pub(super) struct Plan {
    passes: Vec<(Pass, Kernel, GpuBuffer)>,
    /// The elements of each scratch array, which a launch borrows from the pool.
    scratch: Vec<usize>,
}

impl Plan {
    pub fn new(gpu: &Gpu, problem: &Problem) -> Result<Self> {
        let Problem { shape, strides: [input, output], axes } = problem;
        let mut plan = Self { passes: Vec::new(), scratch: Vec::new() };
        for &axis in axes {
            let source = if axis == axes[0] { (Place::Input, &input[..]) } else { (Place::Output, &output[..]) };
            let (passes, scratch_len) = Axis { shape, axis, source, output, limits: gpu.limits() }.passes()?;
            for pass in passes {
                if let Place::Scratch(index) = pass.places[1] {
                    plan.scratch.resize(plan.scratch.len().max(index + 1), 0);
                    plan.scratch[index] = plan.scratch[index].max(scratch_len);
                }
                let (body, table) = shader::generate(&pass);
                let operands = [("source", Access::Read), ("target", Access::Write), ("table", Access::Read)];
                let bindings = operands.map(|(name, access)| DType::C32.binding(name, access));
                let threads = (pass.tile.lines * pass.tile.threads_per_line) as u32;
                let kernel =
                    Kernel::new("fft", bindings.into_iter().collect::<Result<_>>()?, Vec::new(), threads, body);
                plan.passes.push((pass, kernel, gpu.table(&table.values)?));
            }
        }
        Ok(plan)
    }

    pub fn launch(
        &self,
        device: &Device,
        gpu: &Gpu,
        variant: Variant,
        mut scale: f64,
        input: &RawArray,
        output: &RawArray,
    ) -> Result<()> {
        let input_buffer = input.mirror.buffer(device, Coverage::Keep)?;
        let output_buffer = output.mirror.buffer(device, output.overwrite())?;
        let allocate = |&len: &usize| gpu.allocate(len as u64 * size_of::<Complex32>() as u64);
        let scratch = self.scratch.iter().map(allocate).collect::<Result<Vec<_>>>()?;

        let mut commands = Vec::new();
        for (pass, kernel, table) in &self.passes {
            let [(source, source_offset), (target, target_offset)] = pass.places.map(|place| match place {
                Place::Input => (&*input_buffer, input.layout.offset()),
                Place::Output => (&*output_buffer, output.layout.offset()),
                Place::Scratch(index) => (&scratch[index], 0),
            });
            let parts = loop_count(&pass.parts);
            let direction: f32 = if variant.inverse { -1.0 } else { 1.0 };
            // The first axis does the scaling, which keeps large values from overflowing in the later ones.
            let scale = if pass.is_last() { std::mem::replace(&mut scale, 1.0) as f32 } else { 1.0 };
            let counts = [parts, source_offset, target_offset, variant.origin(pass.len)].map(|count| count as u32);
            let parameters = [&counts[..], &[direction.to_bits(), scale.to_bits()]].concat();
            let groups = parts.div_ceil(pass.tile.lines) as u64;
            commands.push(kernel.prepare(gpu, &[source, target, table], Vec::new(), &parameters, groups)?);
        }
        gpu.enqueue(commands)?;
        output.mirror.buffer_written();
        Ok(())
    }
}
