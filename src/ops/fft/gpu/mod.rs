//! FFTs on a GPU: a plan's kernels and tables, and its launch.
//!
//! Direction, centring and scale are parameters, so all forms of a transform share one plan.

mod banks;
mod butterflies;
mod convolution;
mod planned;
mod recipe;
mod shader;
mod stages;
mod table;
mod tile;

pub(super) use self::convolution::Convolver;
use self::planned::{Code, PlannedKernel, given_at_launch};
use self::recipe::{Axis, Pass, Place};
use super::{Operands, Problem, Variant};
use crate::device::{Access, Commands, Extent, Gpu, GpuBuffer};
use crate::layout::loop_count;
use crate::{Complex32, DType, Device, Result};

pub(super) struct Plan {
    /// Each with its table.
    passes: Vec<(Pass, PlannedKernel, GpuBuffer)>,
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
                plan.add(gpu, pass)?;
            }
        }
        Ok(plan)
    }

    fn add(&mut self, gpu: &Gpu, pass: Pass) -> Result<()> {
        let parts = loop_count(&pass.parts);
        let mut parameters = given_at_launch(&["source_start", "target_start", "origin", "direction", "scale"]);
        parameters.count("parts", parts)?;
        let (body, table) = shader::generate(&pass, &mut parameters);

        let bindings = vec![
            DType::C32.binding("source", Access::Read)?,
            DType::C32.binding("target", Access::Write)?,
            DType::C32.binding("table", Access::Read)?,
        ];
        let code = Code { label: "fft", bindings, threads: pass.tile.threads(), body };
        let extent = Extent::new(parts.div_ceil(pass.tile.lines), parts, pass.tile.work_per_line());
        self.passes.push((pass, PlannedKernel::new(gpu, code, parameters, extent), gpu.table(&table.values)?));
        Ok(())
    }

    pub fn launch(
        &self,
        device: &Device,
        gpu: &Gpu,
        variant: Variant,
        mut scale: f64,
        operands: Operands,
    ) -> Result<()> {
        let input_buffer = operands.input().mirror().buffer(device)?;
        let output_buffer = operands.output.buffer_to_overwrite(device)?;
        let allocate = |&len: &usize| gpu.allocate(len as u64 * size_of::<Complex32>() as u64);
        let scratch = self.scratch.iter().map(allocate).collect::<Result<Vec<_>>>()?;

        let mut commands = Commands::new();
        for (pass, kernel, table) in &self.passes {
            let [(source, source_start), (target, target_start)] = pass.places.map(|place| match place {
                Place::Input => (&*input_buffer, operands.input().layout().offset() as u32),
                Place::Output => (&*output_buffer, operands.output.layout().offset() as u32),
                Place::Scratch(index) => (&scratch[index], 0),
            });
            let origin = variant.origin(pass.len) as u32;
            let direction: f32 = if variant.inverse { -1.0 } else { 1.0 };
            // The first axis does the scaling, which keeps large values from overflowing in the later ones.
            let scale = if pass.is_last() { std::mem::replace(&mut scale, 1.0) as f32 } else { 1.0 };
            let parameters = [source_start, target_start, origin, direction.to_bits(), scale.to_bits()];
            kernel.prepare(gpu, &[source, target, table], &parameters, &mut commands)?;
        }
        gpu.enqueue(commands)?;
        operands.output.buffer_written();
        Ok(())
    }
}
