//! Stencils on a GPU, with one launch for each stage.
//!
//! Neighbouring threads take neighbouring elements along the fastest *side*, or axis, so their reads are coalesced and the cache serves
//! the overlap of their windows. Each thread computes a *strip* of several results along a slower side, which share the weights and most
//! of what is read. The code is written out for a *block* of the window, and loops over the blocks of a larger one. Threads share no
//! memory, so there are no barriers.

mod recipe;
mod shader;

use std::sync::Arc;

use self::recipe::{Combination, SideCode, StencilKernel};
use super::keys::KeyCode;
use super::stage::{Rule, Side, Stage};
use crate::array::{Coverage, RawRef};
use crate::device::{Access, Field, Gpu, GpuBuffer, WORK_PER_BYTE};
use crate::error::check_limit;
use crate::layout::Layout;
use crate::ops::Border;
use crate::ops::kernel_builder::KernelBuilder;
use crate::ops::parameters::Parameters;
use crate::{Complex32, DType, Device, Order, Result};

/// The most elements that a thread reads for one block, which are all in its registers.
const MOST_READS_PER_BLOCK: usize = 40;
/// The results in a strip, and in one along the only side of the window, which has the registers to spare.
const STRIP: usize = 4;
const LONG_STRIP: usize = 8;
/// The threads that read together. Strips lie along the window only if this many neighbours come before that side.
const WARP: isize = 32;
/// A larger window takes several launches, since drivers may end a thread's loops early.
const MOST_BLOCKS_PER_LAUNCH: usize = 1024;
/// The most taps whose median is found by a network, which has them all in registers.
const MOST_NETWORK_TAPS: usize = 64;
/// A median cannot be split over launches, and goes through its window once for each bit.
const MOST_MEDIAN_TAPS: u64 = 1 << 14;
const WORK_PER_TAP: u64 = 4;
/// Up to this many weights that are on the host are kept on the device as a table, which is found by its values.
const MOST_WEIGHTS_IN_TABLE: usize = 4096;

/// One stage on a GPU.
pub(super) struct Launch<'a> {
    pub device: &'a Device,
    pub gpu: &'a Gpu,
    pub stage: &'a Stage<'a>,
    /// One `u32`. Unless it is 0, the output is left as it is.
    pub unless: Option<&'a RawRef>,
}

/// How the work along one side is divided.
struct Division {
    side: Side,
    /// The results of one thread.
    strip: usize,
    /// The taps of one block.
    block: usize,
}

impl Division {
    fn threads(&self) -> usize {
        self.side.output_len.div_ceil(self.strip)
    }

    fn blocks(&self) -> usize {
        self.side.reach.size.div_ceil(self.block)
    }
}

/// The key of a cached table of weights: their bytes.
#[derive(PartialEq, Eq, Hash)]
struct WeightBytes(Vec<u8>);

impl Launch<'_> {
    /// Queues the stage from `input` to `output`, which is not empty.
    pub fn run(&self, input: &RawRef, output: &mut RawRef) -> Result<()> {
        // A type that the GPU lacks is refused before anything is uploaded.
        let element = input.dtype().wgsl()?;
        let combination = self.combination()?;
        let divisions = divide(Side::all(&self.stage.window, input.layout(), output.layout()), combination);
        let threads: usize = divisions.iter().map(Division::threads).product();
        let blocks: usize = divisions.iter().map(Division::blocks).product();
        let per_launch = if combination == Combination::Bisection { blocks } else { MOST_BLOCKS_PER_LAUNCH };

        for first_block in (0..blocks).step_by(per_launch) {
            let own_blocks = per_launch.min(blocks - first_block);
            let mut kernel = KernelBuilder::new(self.device, self.gpu);
            kernel.input("input", input)?;
            if let Some(unless) = self.unless {
                kernel.input("unless", unless)?;
            }
            let weight_strides = self.bind_weights(&mut kernel)?;
            let coverage = if first_block == 0 && self.unless.is_none() { output.overwrite() } else { Coverage::Keep };
            kernel.writable_array("output", output, Access::Write, coverage)?;

            let parameters = &mut kernel.parameters;
            parameters.count("first_block", first_block)?;
            parameters.count("end_block", first_block + own_blocks)?;
            self.add_rule_parameters(parameters, input.dtype());
            let recipe = StencilKernel {
                element,
                combination,
                has_constant_border: self.stage.outside.border == Border::Zero,
                is_conditional: self.unless.is_some(),
                sides: divisions.iter().map(|each| side_code(each, &weight_strides, parameters)).collect(),
            };
            let work = work_per_thread(&divisions, own_blocks, combination, input.dtype());
            kernel.finish_for_each(recipe, threads, work)?.write(output)?;
        }
        Ok(())
    }

    fn combination(&self) -> Result<Combination> {
        let taps = self.stage.taps();
        Ok(match &self.stage.rule {
            Rule::Copy => Combination::Copy,
            Rule::Sum { weights, zeros } => {
                Combination::Sum { is_complex: weights.dtype().is_complex(), zeros: *zeros }
            }
            Rule::Least | Rule::Greatest => Combination::Greatest,
            Rule::Median if taps <= MOST_NETWORK_TAPS => Combination::Network,
            Rule::Median => {
                check_limit("the number of elements in a median's window on a GPU", taps as u64, MOST_MEDIAN_TAPS)?;
                Combination::Bisection
            }
        })
    }

    /// Binds the weights of a sum, and returns their stride along each axis. Other rules have none.
    fn bind_weights(&self, kernel: &mut KernelBuilder) -> Result<Vec<isize>> {
        let Rule::Sum { weights, .. } = &self.stage.rule else { return Ok(vec![0; self.stage.window.len()]) };
        if !weights.mirror().is_on_host() || weights.layout().len() > MOST_WEIGHTS_IN_TABLE {
            kernel.input("weights", weights)?;
            return Ok(weights.layout().strides().to_vec());
        }

        let bytes = match weights.dtype() {
            DType::F32 => bytemuck::cast_slice(&weights.typed::<f32>().to_vec()?).to_vec(),
            _ => bytemuck::cast_slice(&weights.typed::<Complex32>().to_vec()?).to_vec(),
        };
        let table: Arc<GpuBuffer> = self.gpu.plans().get_or_build(WeightBytes(bytes), |key| self.gpu.table(&key.0))?;
        kernel.bind(weights.dtype().binding("weights", Access::Read)?, table);
        kernel.parameters.push(Field::StartOf("weights"), 0);
        Ok(Layout::packed(weights.shape(), Order::RowMajor)?.strides().to_vec())
    }

    /// Adds the parameters of `stencil.wgsl`: the border, and what turns elements of `dtype` into keys.
    fn add_rule_parameters(&self, parameters: &mut Parameters, dtype: DType) {
        let [low, high, _, _]: [u32; 4] = bytemuck::cast(self.stage.outside.constant);
        parameters.named("border", self.stage.outside.border.number());
        parameters.named("constant_low", low);
        parameters.named("constant_high", high);

        let code = KeyCode::new(dtype, &self.stage.rule);
        parameters.named("flip_positive", code.flip_positive as u32);
        parameters.named("flip_negative", code.flip_negative as u32);
        parameters.named("infinity", code.infinity as u32);
        parameters.named("half_of_taps", (self.stage.taps() / 2) as u32);
    }
}

/// Chooses the strips and the blocks.
fn divide(sides: Vec<Side>, combination: Combination) -> Vec<Division> {
    let is_filtered = |side: &Side| side.reach.size > 1;
    let along_window = sides.iter().rposition(|side| is_filtered(side) && side.output_stride >= WARP);
    let strip_side = along_window.unwrap_or(sides.len() - 1);
    let is_only_side = is_filtered(&sides[strip_side]) && sides.iter().filter(|side| is_filtered(side)).count() == 1;
    let strip = match combination {
        Combination::Network | Combination::Bisection => 1,
        _ if is_only_side && along_window.is_some() => LONG_STRIP,
        _ => STRIP,
    };

    let mut divisions: Vec<Division> =
        sides.into_iter().map(|side| Division { strip: 1, block: side.reach.size, side }).collect();
    divisions[strip_side].strip = strip.min(divisions[strip_side].side.output_len);
    if combination == Combination::Network {
        return divisions;
    }

    // A tap along the strip costs one more read and serves all its results, so that side chooses first.
    let mut reads_left = MOST_READS_PER_BLOCK;
    let others = (0..divisions.len()).filter(|&number| number != strip_side);
    for number in std::iter::once(strip_side).chain(others) {
        let division = &mut divisions[number];
        let size = division.side.reach.size;
        let most_taps = reads_left + 1 - division.strip;
        division.block = size.div_ceil(size.div_ceil(most_taps));
        reads_left /= division.block + division.strip - 1;
    }
    divisions
}

/// Adds the numbers of one side to `parameters`.
fn side_code(division: &Division, weight_strides: &[isize], parameters: &mut Parameters) -> SideCode {
    let side = &division.side;
    SideCode {
        strip: division.strip,
        block: division.block,
        has_blocks: division.blocks() > 1,
        is_batch: side.axis.is_none(),
        threads: parameters.word(division.threads() as u32),
        blocks: parameters.word(division.blocks() as u32),
        size: parameters.word(side.reach.size as u32),
        before: parameters.word(side.reach.before as u32),
        input_len: parameters.word(side.input_len as u32),
        output_len: parameters.word(side.output_len as u32),
        input_stride: parameters.stride(side.input_stride),
        output_stride: parameters.stride(side.output_stride),
        weight_stride: parameters.stride(side.axis.map_or(0, |axis| weight_strides[axis])),
    }
}

/// Roughly the operations of a thread that goes through this many `blocks`.
fn work_per_thread(divisions: &[Division], blocks: usize, combination: Combination, dtype: DType) -> u64 {
    let results: usize = divisions.iter().map(|each| each.strip).product();
    let taps = blocks * divisions.iter().map(|each| each.block).product::<usize>();
    let visits_per_tap = match combination {
        Combination::Bisection => u32::BITS.into(),
        Combination::Network => 4,
        _ => dtype.scalars() as u64,
    };
    results as u64 * (taps as u64 * visits_per_tap * WORK_PER_TAP + 2 * dtype.size() as u64 * WORK_PER_BYTE)
}
