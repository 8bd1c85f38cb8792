//! Convolutions on a GPU. Each *pass* is one dispatch along one axis: forward along each axis but the last, there and
//! back along the last, and back along the others.
//!
//! The first pass multiplies by the maps as it loads, and the last sums over the coils in registers. Where one
//! workgroup for each few lines would leave a card idle, the coils are shared among several. Each then writes a
//! *partial image*, and one more dispatch adds those up.

mod recipe;
mod shader;

use self::recipe::{PARTIAL_IMAGES, Pass, Recipe, SPECTRA};
use super::planned::PlannedKernel;
use super::table::Table;
use crate::array::RawRef;
use crate::device::{Commands, Gpu, GpuBuffer};
use crate::layout::loop_count;
use crate::ops::fft::convolution_problem::{INPUT, MAPS, OUTPUT, Problem, WEIGHTS};
use crate::{Complex32, Device, Result};

/// The compiled kernels of one convolution, and the sizes of the temporary arrays that they need.
pub struct Convolver {
    passes: Vec<PlannedPass>,
    /// The kernel that adds up the partial images, if there are any.
    sum: Option<PlannedKernel>,
    /// The elements of the temporary array between the passes, or 0 if there is only one pass.
    spectra_len: usize,
    /// The elements of all partial images, or 0 if there are none.
    partial_images_len: usize,
}

/// The kernel of one pass, with the table of constants that it reads.
struct PlannedPass {
    kernel: PlannedKernel,
    table: GpuBuffer,
    /// Which arrays are its source and its target.
    sides: [usize; 2],
}

impl Convolver {
    /// Plans `problem`, or gives `None` if a line does not fit a workgroup, or the sets of maps a thread's registers.
    pub fn new(gpu: &Gpu, problem: &Problem) -> Result<Option<Self>> {
        let Some(recipe) = Recipe::new(problem, gpu.limits())? else { return Ok(None) };
        let mut passes = Vec::new();
        for pass in &recipe.passes {
            let mut table = Table::default();
            let kernel = shader::for_pass(gpu, pass, recipe.scale, &mut table)?;
            passes.push(PlannedPass { kernel, table: gpu.table(&table.values)?, sides: pass.sides });
        }

        let partial_images = recipe.passes.last().map_or(1, Pass::coil_groups);
        let has_sum = partial_images > 1;
        Ok(Some(Self {
            passes,
            sum: if has_sum { Some(shader::for_sum(gpu, &recipe.image, partial_images)?) } else { None },
            spectra_len: recipe.spectra_len,
            partial_images_len: if has_sum { partial_images * loop_count(&recipe.image) } else { 0 },
        }))
    }

    /// Queues the convolution of `input` into `output`. All four arrays have the layouts that the plan was made for.
    pub fn launch(
        &self,
        device: &Device,
        input: &RawRef,
        maps: &RawRef,
        weights: &RawRef,
        output: &mut RawRef,
    ) -> Result<()> {
        let gpu = device.gpu_for("this plan")?;
        let starts = [input, output, maps, weights].map(|operand| operand.layout().offset() as u32);
        let input = input.mirror().buffer(device)?;
        let maps = maps.mirror().buffer(device)?;
        let weights = weights.mirror().buffer(device)?;
        let output_buffer = output.buffer_to_overwrite(device)?;
        let spectra = temporary(gpu, self.spectra_len)?;
        let partial_images = temporary(gpu, self.partial_images_len)?;

        let buffer = |array: usize| match array {
            INPUT => &*input,
            SPECTRA => spectra.as_ref().expect("a plan that uses spectra has their length"),
            PARTIAL_IMAGES => partial_images.as_ref().expect("a plan that uses partial images has their length"),
            _ => &*output_buffer,
        };
        // The temporary arrays come after the operands, and start at 0.
        let start = |array: usize| starts.get(array).copied().unwrap_or(0);

        let mut commands = Commands::new();
        for PlannedPass { kernel, table, sides: [source, target] } in &self.passes {
            let bound = [buffer(*source), buffer(*target), &maps, &weights, table];
            kernel.prepare(gpu, &bound, &[*source, *target, MAPS, WEIGHTS].map(start), &mut commands)?;
        }
        if let Some(sum) = &self.sum {
            sum.prepare(gpu, &[buffer(PARTIAL_IMAGES), &output_buffer], &[start(OUTPUT)], &mut commands)?;
        }
        gpu.enqueue(commands)?;
        output.buffer_written();
        Ok(())
    }
}

/// A buffer of `len` complex elements, or `None` if `len` is 0.
fn temporary(gpu: &Gpu, len: usize) -> Result<Option<GpuBuffer>> {
    if len == 0 {
        return Ok(None);
    }
    gpu.allocate((len * size_of::<Complex32>()) as u64).map(Some)
}
