//! Adding terms into bins on a GPU, with atomic operations on integers alone. Those give the same result in any order.
//!
//! Integers are added straight to the target. Floats take three launches: one finds each cell's *peak*, which is the greatest magnitude
//! among its terms. One adds the terms as 96-bit integers, in units of 2⁻⁶² of that peak, and one rounds those sums and adds them to the
//! target. The real and the imaginary part of a cell each have their own peak and sum.

use std::sync::Arc;

use super::terms::{CELL, KEY, OPERANDS, Terms, VALUE, loops_over_cells};
use super::thresholds::{Thresholds, ordinal_wgsl};
use crate::array::{Coverage, RawArray, RawRef};
use crate::device::{Access, Extent, Gpu, GpuBuffer, WORK_PER_BYTE};
use crate::layout::Layout;
use crate::ops::kernel_builder::{KernelBuilder, Recipe, WORKGROUP_SIZE};
use crate::ops::parameters::LoopNest;
use crate::ops::wgsl::emit;
use crate::{DType, Device, Order, Result};

/// The 32-bit words in the sum of floats.
const WORDS_PER_SUM: usize = 3;
/// A thread takes at least this many terms, to be worth clearing and emptying its workgroup's cache.
const FEWEST_TERMS_PER_THREAD: usize = 8;
const MOST_TERMS_PER_THREAD: usize = 64;
/// This many workgroups keep a large card busy.
const WANTED_GROUPS: usize = 2048;
/// An atomic operation at a random place costs a whole memory transaction, and waits for others at the same place.
const WORK_PER_TERM: u64 = 256 * WORK_PER_BYTE;
/// A cell's peaks and sums are read, and it is read and written.
const WORK_PER_CELL: u64 = 48 * WORK_PER_BYTE;

const FIXED_POINT: &str = include_str!("../../../shaders/fixed_point.wgsl");

/// Queues the launches that add the `terms`, of which there are some, to a `target` that is not empty.
pub(super) fn add(device: &Device, gpu: &Gpu, terms: &Terms, target: &mut RawRef) -> Result<()> {
    // A type that the GPU lacks is refused before anything is uploaded.
    terms.keys.dtype().wgsl()?;
    target.dtype().wgsl()?;

    let mut lookup = None;
    if let Some(edges) = terms.edges {
        let Some(thresholds) = Thresholds::new(edges, terms.keys.dtype()) else { return Ok(()) };
        lookup = Some(Lookup { edges, table: Arc::new(gpu.table(&thresholds.of_bins)?), thresholds });
    }
    let tally = Tally { device, gpu, terms, lookup };
    if target.dtype().is_integer() {
        let cells = target.layout().clone();
        return tally.launch(Pass::Integers, &cells, None, target);
    }

    let cells = target.layout().packed_like(target.shape())?;
    let parts = target.dtype().scalars();
    let mut peaks = RawArray::zeros(DType::U32, Layout::packed(&[cells.len(), parts], Order::RowMajor)?, None)?;
    let mut sums =
        RawArray::zeros(DType::U32, Layout::packed(&[cells.len(), parts, WORDS_PER_SUM], Order::RowMajor)?, None)?;
    tally.launch(Pass::Peaks, &cells, None, &mut peaks)?;
    tally.launch(Pass::Floats, &cells, Some(&peaks), &mut sums)?;

    let mut kernel = KernelBuilder::new(device, gpu);
    kernel.input("peaks", &peaks)?;
    kernel.input("sums", &sums)?;
    kernel.writable_array("output", target, Access::Write, Coverage::Keep)?;
    let loops = kernel.parameters.loops(&loops_over_cells(target.layout()), 1);
    let recipe = Deliver { is_complex: target.dtype().is_complex(), loops };
    kernel.finish_for_each(recipe, cells.len(), WORK_PER_CELL)?.write(target)
}

/// What a kernel needs to find a key's bin among a histogram's edges.
struct Lookup<'a> {
    edges: &'a [f64],
    thresholds: Thresholds,
    /// The bins' thresholds on the GPU.
    table: Arc<GpuBuffer>,
}

impl Lookup<'_> {
    fn bind_to(&self, kernel: &mut KernelBuilder) -> Result<()> {
        let bins = self.edges.len() - 1;
        let bins_per_unit = bins as f64 / (self.edges[bins] - self.edges[0]);
        kernel.bind(DType::U32.binding("thresholds", Access::Read)?, self.table.clone());
        kernel.parameters.count("thresholds", self.thresholds.of_bins.len())?;
        kernel.parameters.named("lowest", self.thresholds.of_bins[0]);
        kernel.parameters.named("highest", self.thresholds.highest);
        kernel.parameters.named("first_edge", (self.edges[0] as f32).to_bits());
        kernel.parameters.named("bins_per_unit", (bins_per_unit as f32).to_bits());
        Ok(())
    }
}

/// What all passes over the terms share.
struct Tally<'a> {
    device: &'a Device,
    gpu: &'a Gpu,
    terms: &'a Terms<'a>,
    lookup: Option<Lookup<'a>>,
}

impl Tally<'_> {
    /// Queues a `pass` over the terms into `totals`, whose `cells` are laid out so.
    fn launch(&self, pass: Pass, cells: &Layout, peaks: Option<&RawRef>, totals: &mut RawRef) -> Result<()> {
        let terms = self.terms;
        let mut kernel = KernelBuilder::new(self.device, self.gpu);
        kernel.input("keys", terms.keys)?;
        if let Some(values) = terms.values {
            kernel.input("values", values)?;
        }
        if let Some(peaks) = peaks {
            kernel.input("peaks", peaks)?;
        }
        if let Some(lookup) = &self.lookup {
            lookup.bind_to(&mut kernel)?;
        }

        // An `i32` wraps to the same bits as a `u32`.
        let binding = DType::U32.binding("totals", Access::Atomic(pass.atomic_function()))?;
        kernel.bind(binding, totals.buffer_for_writing(self.device, Coverage::Keep)?);

        let count = terms.count();
        let per_thread =
            (count / (WANTED_GROUPS * WORKGROUP_SIZE)).clamp(FEWEST_TERMS_PER_THREAD, MOST_TERMS_PER_THREAD);
        let terms_per_group = per_thread * WORKGROUP_SIZE;
        kernel.parameters.count("terms", count)?;
        kernel.parameters.count("terms_per_group", terms_per_group)?;
        kernel.parameters.count("bins", cells.shape()[terms.axis])?;
        kernel.parameters.named("bin_step", cells.strides()[terms.axis] as u32);
        kernel.parameters.named("first_cell", cells.offset() as u32);

        let recipe = TallyRecipe {
            pass,
            looked_up: self.lookup.as_ref().map(|_| terms.keys.dtype()),
            values: terms.values.map(RawRef::dtype),
            loops: kernel.parameters.loops(&terms.loops(cells), OPERANDS),
        };
        kernel.finish(recipe, Extent::new(count.div_ceil(terms_per_group), count, WORK_PER_TERM))?.write(totals)
    }
}

/// What a pass over the terms makes of each cell's values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pass {
    /// The sum of integers.
    Integers,
    /// The bits of the greatest magnitude, which are in the same order as the magnitudes. NaN is the greatest.
    Peaks,
    /// The sum of floats, in fixed point.
    Floats,
}

impl Pass {
    fn atomic_function(self) -> &'static str {
        if self == Self::Peaks { "atomicMax" } else { "atomicAdd" }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct TallyRecipe {
    pass: Pass,
    /// The type of the keys if they are looked up among edges, and `None` if they are indices.
    looked_up: Option<DType>,
    /// The type of the values, or `None` if each is 1.
    values: Option<DType>,
    loops: LoopNest,
}

impl Recipe for TallyRecipe {
    fn label(&self) -> &'static str {
        "tally"
    }

    fn wgsl(&self) -> String {
        let mut code = String::new();
        let (words, amount) = match self.pass {
            Pass::Integers => (1, "vec3(bits, 0u, 0u)"),
            Pass::Peaks => (1, "vec3(bits & 0x7fffffffu, 0u, 0u)"),
            Pass::Floats => (WORDS_PER_SUM, "to_fixed_point(bits, load_peaks(total))"),
        };
        emit!(code, "const WORDS = {words}u;\nconst PARTS = {}u;", self.values.map_or(1, DType::scalars));
        emit!(code, "fn amount_of(total: u32, bits: u32) -> vec3<u32> {{ return {amount}; }}");
        let function = self.pass.atomic_function();
        emit!(code, "fn update_cache(i: u32, value: u32) -> u32 {{ return {function}(&cache[i], value); }}");
        if self.pass == Pass::Floats {
            code += FIXED_POINT;
        }

        if let Some(dtype) = self.looked_up {
            emit!(code, "alias Key = {};", dtype.wgsl().expect("the type has been checked"));
            emit!(code, "fn ordinal_of(bits: u32) -> u32 {{ return {}; }}", ordinal_wgsl(dtype));
            code += include_str!("../../../shaders/tally_lookup.wgsl");
        } else {
            emit!(code, "fn bin_of(index: u32) -> u32 {{ return index; }}");
        }

        emit!(code, "fn term_at(index: u32) -> Term {{");
        let offsets = self.loops.emit_offsets(&mut code, "index");
        let value = format!("load_values(params.values_start + {})", offsets[VALUE]);
        let bits = match self.values {
            Some(DType::C32) => format!("bitcast<vec2<u32>>({value})"),
            Some(_) => format!("vec2(bitcast<u32>({value}))"),
            None => "vec2(1u)".to_owned(),
        };
        emit!(code, "let bin = bin_of(load_keys(params.keys_start + {}));", offsets[KEY]);
        emit!(code, "let cell = params.first_cell + {} + bin * params.bin_step;", offsets[CELL]);
        emit!(code, "return Term(bin < params.bins, cell, {bits});\n}}");
        code + include_str!("../../../shaders/tally.wgsl")
    }
}

/// The kernel that rounds each cell's sum of floats, and adds it to the target.
#[derive(PartialEq, Eq, Hash)]
struct Deliver {
    is_complex: bool,
    /// The loops over the target's cells.
    loops: LoopNest,
}

impl Recipe for Deliver {
    fn label(&self) -> &'static str {
        "tally"
    }

    fn wgsl(&self) -> String {
        let (any_peak, sum) = match self.is_complex {
            true => (
                "load_peaks(2u * cell) | load_peaks(2u * cell + 1u)",
                "vec2(sum_at(2u * cell), sum_at(2u * cell + 1u))",
            ),
            false => ("load_peaks(cell)", "sum_at(cell)"),
        };
        let mut code = FIXED_POINT.to_owned();
        emit!(code, "fn sum_at(i: u32) -> f32 {{");
        emit!(code, "let words = vec3(load_sums(3u * i), load_sums(3u * i + 1u), load_sums(3u * i + 2u));");
        emit!(code, "return bitcast<f32>(from_fixed_point(words, load_peaks(i)));\n}}");

        // A cell without terms keeps its bits, which adding 0 might change.
        emit!(code, "fn visit(cell: u32) {{\nif ({any_peak}) == 0u {{ return; }}");
        let offsets = self.loops.emit_offsets(&mut code, "cell");
        emit!(code, "let place = params.output_start + {};", offsets[0]);
        emit!(code, "store_output(place, load_output(place) + {sum});\n}}");
        code
    }
}
