//! FFTs on a GPU by the Stockham algorithm, with Bluestein's for lengths that have a large prime factor.
//!
//! This file builds a plan and launches it. A plan is a list of *passes*, each one dispatch, which `recipe` chooses. In
//! a pass each workgroup transforms a *tile* of a few lines in its shared memory; `tile` sizes that, and `shader`
//! writes its code.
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
mod transform;

pub(super) use self::convolution::Convolver;
use self::planned::{Code, PlannedKernel, given_at_launch};
use self::recipe::{Axis, Holding, Pass, Place, Side};
use self::table::Table;
use super::problem::{Operands, Problem, RealDirection, Variant};
use crate::device::{Access, Commands, Extent, Gpu, GpuBuffer};
use crate::layout::loop_count;
use crate::{Complex32, DType, Device, Result};

/// The compiled passes of one FFT, in the order in which they run.
pub(super) struct Plan {
    passes: Vec<PlannedPass>,
    /// The elements of each scratch array, which a launch borrows from the pool.
    scratch: Vec<usize>,
}

/// One dispatch of an FFT, with its compiled kernel.
struct PlannedPass {
    pass: Pass,
    kernel: PlannedKernel,
    /// The twiddles and other constants that the kernel reads.
    table: GpuBuffer,
}

impl Plan {
    /// Plans a complex transform or, if `real` is given, one between a real array of the problem's shape and its half spectrum. That
    /// has a single axis.
    pub fn new(gpu: &Gpu, problem: &Problem, real: Option<RealDirection>) -> Result<Self> {
        let Problem { shape, input_strides, output_strides, axes } = problem;
        let output = Side { place: Place::Output, strides: output_strides };
        let mut plan = Self { passes: Vec::new(), scratch: Vec::new() };
        for &axis in axes {
            // Only the first axis reads the input; the others work on the output in place.
            let source = if axis == axes[0] { Side { place: Place::Input, strides: input_strides } } else { output };
            let recipe = Axis { shape, axis, source, output, limits: gpu.limits() }.recipe()?;
            for pass in recipe.passes {
                if let Place::Scratch(index) = pass.places[1] {
                    plan.scratch.resize(plan.scratch.len().max(index + 1), 0);
                    plan.scratch[index] = plan.scratch[index].max(recipe.scratch_len);
                }
                plan.add(gpu, pass, real)?;
            }
        }
        Ok(plan)
    }

    /// Generates the kernel of `pass` and uploads its table.
    fn add(&mut self, gpu: &Gpu, pass: Pass, real: Option<RealDirection>) -> Result<()> {
        let holdings = Holding::of_sides(&pass, real);
        let parts = loop_count(&pass.parts);
        let mut parameters = given_at_launch(&["source_start", "target_start", "origin", "direction", "scale"]);
        parameters.count("parts", parts)?;
        let mut table = Table::default();
        let body = shader::generate(&pass, holdings, &mut parameters, &mut table);

        let bindings = vec![
            holdings[0].dtype().binding("source", Access::Read)?,
            holdings[1].dtype().binding("target", Access::Write)?,
            DType::C32.binding("table", Access::Read)?,
        ];
        let code = Code { label: "fft", bindings, threads: pass.tile.threads(), body };
        let extent = Extent::new(parts.div_ceil(pass.tile.lines), parts, pass.tile.work_per_line());
        let kernel = PlannedKernel::new(gpu, code, parameters, extent);
        self.passes.push(PlannedPass { pass, kernel, table: gpu.table(&table.values)? });
        Ok(())
    }

    /// Queues all passes on the operands, whose layouts are those that the plan was made for.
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

        let buffer_and_start = |place: Place| match place {
            Place::Input => (&*input_buffer, operands.input().layout().offset() as u32),
            Place::Output => (&*output_buffer, operands.output.layout().offset() as u32),
            Place::Scratch(index) => (&scratch[index], 0),
        };

        let mut commands = Commands::new();
        for PlannedPass { pass, kernel, table } in &self.passes {
            let (source, source_start) = buffer_and_start(pass.places[0]);
            let (target, target_start) = buffer_and_start(pass.places[1]);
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
