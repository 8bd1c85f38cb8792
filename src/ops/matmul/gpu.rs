//! Matrix products on a GPU: tiles in workgroup memory, and a block of results in each thread's registers.

use super::Product;
use crate::array::RawRef;
use crate::device::{Extent, Gpu};
use crate::layout::loop_count;
use crate::ops::kernel_builder::{KernelBuilder, Prepared, Recipe};
use crate::ops::parameters::LoopNest;
use crate::ops::wgsl::emit;
use crate::{Device, Result};

/// As `matmul.wgsl` has them.
const SIDE: usize = 16;
const TILE_DEPTH: usize = 8;
/// A longer sum is split over launches, which keeps loops short.
const MOST_DEPTH: usize = 1 << 13;
/// A product that takes several submissions is split at this depth, so that each of them still has many workgroups.
const MOST_DEPTH_WHEN_LARGE: usize = 1 << 10;
/// The parameters for each array's strides between rows and between columns.
const STRIDE_NAMES: [[&str; 2]; 3] =
    [["left_down", "left_across"], ["right_down", "right_across"], ["output_down", "output_across"]];

#[derive(PartialEq, Eq, Hash)]
struct TiledProduct {
    is_complex: bool,
    /// The results of one thread.
    block: [usize; 2],
    conjugate: [bool; 2],
    /// Of the left operand, the right one and the output.
    is_row_major: [bool; 3],
    batch: LoopNest,
}

pub(super) fn run(
    device: &Device,
    gpu: &Gpu,
    product: &Product,
    output: &mut RawRef,
    conjugate: [bool; 2],
) -> Result<()> {
    let is_large = work(product, product.depth) > gpu.limits().submission_work;
    let most_depth = if is_large { MOST_DEPTH_WHEN_LARGE } else { MOST_DEPTH };
    let mut launches = None;
    for first in (0..product.depth).step_by(most_depth) {
        let terms = first..product.depth.min(first + most_depth);
        launches = Some(part(device, gpu, product, output, conjugate, terms)?.after(launches));
    }
    launches.map_or(Ok(()), |launches| launches.write(output))
}

/// The operations for `depth` terms of each result. A tile does its whole block, however few of its rows and columns there are.
fn work(product: &Product, depth: usize) -> u64 {
    let per_term: u64 = if product.left.dtype().is_complex() { 8 } else { 2 };
    let [rows, columns] = [product.rows, product.columns].map(|len| len.next_multiple_of(SIDE));
    [loop_count(&product.batch), rows, columns, depth]
        .iter()
        .fold(per_term, |work, &len| work.saturating_mul(len as u64))
}

/// The launch that adds these `terms` to each result.
fn part<'a>(
    device: &'a Device,
    gpu: &'a Gpu,
    product: &Product,
    output: &mut RawRef,
    conjugate: [bool; 2],
    terms: std::ops::Range<usize>,
) -> Result<Prepared<'a>> {
    output.dtype().wgsl()?;
    let mut kernel = KernelBuilder::new(device, gpu);
    kernel.input("left", product.left)?;
    kernel.input("right", product.right)?;
    kernel.output(output)?;

    let matrices = loop_count(&product.batch);
    kernel.parameters.count("rows", product.rows)?;
    kernel.parameters.count("columns", product.columns)?;
    kernel.parameters.count("first", terms.start)?;
    kernel.parameters.count("end", terms.end)?;
    for (name, stride) in STRIDE_NAMES.as_flattened().iter().zip(product.strides.as_flattened()) {
        kernel.parameters.named(name, *stride as u32);
    }
    let [tall, wide] = [product.rows, product.columns].map(|len| len.div_ceil(SIDE).min(4).next_power_of_two());
    let recipe = TiledProduct {
        is_complex: output.dtype().is_complex(),
        block: [tall, wide],
        conjugate,
        is_row_major: product.strides.map(|[down, across]| across.abs() <= down.abs()),
        batch: kernel.parameters.loops(&product.batch, 3),
    };
    let tiles = product.rows.div_ceil(SIDE * tall) * product.columns.div_ceil(SIDE * wide);
    kernel.finish(recipe, Extent { groups: matrices * tiles, work: work(product, terms.len()) })
}

impl Recipe for TiledProduct {
    fn label(&self) -> &'static str {
        "matmul"
    }

    fn wgsl(&self) -> String {
        let mut code = include_str!("../../../shaders/matmul.wgsl").to_owned();
        for (name, is_row_major) in ["LEFT", "RIGHT", "OUTPUT"].into_iter().zip(self.is_row_major) {
            emit!(code, "const {name}_IS_ROW_MAJOR = {is_row_major};");
        }
        let element = if self.is_complex { "vec2<f32>" } else { "f32" };
        let [tall, wide] = self.block;
        emit!(code, "alias Element = {element};\nconst TALL = {tall}u;\nconst WIDE = {wide}u;");
        for (name, conjugate) in ["left", "right"].into_iter().zip(self.conjugate) {
            let function = if conjugate { "c_conj" } else { "" };
            emit!(code, "fn {name}_at(i: u32) -> Element {{ return {function}(load_{name}(i)); }}");
        }
        emit!(code, "fn matrix_offsets(matrix: u32) -> vec3<u32> {{");
        let offsets = self.batch.emit_offsets(&mut code, "matrix");
        emit!(code, "return vec3({});\n}}", offsets.join(", "));
        emit_block(&mut code, self.block, self.is_complex);
        code
    }
}

/// The steps on a thread's block, written out so that every index is a constant and the block stays in registers.
fn emit_block(code: &mut String, [tall, wide]: [usize; 2], is_complex: bool) {
    let block = || (0..tall).flat_map(move |i| (0..wide).map(move |j| (i, j)));
    emit!(code, "fn fetch_tiles(tile: Tile, depth: u32, thread: u32) {{");
    for (side, count) in [("left", tall), ("right", wide)] {
        let loads = count * SIDE * TILE_DEPTH;
        for first in (0..loads).step_by(SIDE * SIDE) {
            emit!(code, "if thread + {first}u < {loads}u {{ fetch_{side}(tile, depth, thread + {first}u); }}");
        }
    }
    emit!(code, "}}\nfn accumulate(sums: ptr<function, Block>, at: vec2<u32>) {{");
    for k in 0..TILE_DEPTH {
        (0..tall).for_each(|i| emit!(code, "let a{k}_{i} = left_tile[{k}][at.x + {}u];", i * SIDE));
        (0..wide).for_each(|j| emit!(code, "let b{k}_{j} = right_tile[{k}][at.y + {}u];", j * SIDE));
        for (i, j) in block() {
            let (a, b, sum) = (format!("a{k}_{i}"), format!("b{k}_{j}"), format!("(*sums)[{}]", i * wide + j));
            match is_complex {
                true => emit!(code, "{sum} = fma({a}.xx, {b}, fma(vec2(-{a}.y, {a}.y), {b}.yx, {sum}));"),
                false => emit!(code, "{sum} = fma({a}, {b}, {sum});"),
            }
        }
    }
    emit!(code, "}}\nfn store_block(tile: Tile, sums: Block, at: vec2<u32>) {{");
    block().for_each(|(i, j)| {
        emit!(code, "store_sum(tile, at + vec2({}u, {}u), sums[{}]);", i * SIDE, j * SIDE, i * wide + j)
    });
    emit!(code, "}}");
}
