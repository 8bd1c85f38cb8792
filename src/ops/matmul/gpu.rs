//! Matrix products on a GPU.
//!
//! A workgroup of 16 × 16 threads computes one *tile* of the output, with the operands' parts in workgroup memory. Each
//! thread keeps a *block* of up to 4 × 4 results in registers. The *depth* is the number of terms in each result.

use super::product::Product;
use crate::array::RawRef;
use crate::device::{Extent, Gpu};
use crate::layout::loop_count;
use crate::ops::kernel_builder::{KernelBuilder, Prepared, Recipe};
use crate::ops::parameters::LoopNest;
use crate::ops::wgsl::emit;
use crate::{Device, Result};

/// The threads along each side of a workgroup, as `matmul.wgsl` has them.
const SIDE: usize = 16;
/// The terms that are in workgroup memory at a time, as `matmul.wgsl` has them.
const TILE_DEPTH: usize = 8;
/// The most rows, and the most columns, of a thread's block.
const LARGEST_BLOCK_SIDE: usize = 4;
/// A longer sum is split over launches, which keeps loops short.
const MOST_DEPTH: usize = 1 << 13;
/// A product that takes several submissions is split at this depth, so that each of them still has many workgroups.
const MOST_DEPTH_WHEN_LARGE: usize = 1 << 10;
/// The parameters for each array's strides between rows and between columns.
const STRIDE_NAMES: [[&str; 2]; 3] =
    [["left_down", "left_across"], ["right_down", "right_across"], ["output_down", "output_across"]];

/// The recipe of the kernel, in which each thread computes a block of the product.
#[derive(PartialEq, Eq, Hash)]
struct TiledProduct {
    is_complex: bool,
    /// The rows and the columns of a thread's block.
    block: [usize; 2],
    /// Whether the left operand is conjugated, and whether the right one is.
    conjugate: [bool; 2],
    /// Whether the left operand, the right one and the output are each closer to row-major than to column-major.
    is_row_major: [bool; 3],
    batch: LoopNest,
}

/// Queues the launches that overwrite `output` with the product.
pub(super) fn run(device: &Device, gpu: &Gpu, product: &Product, output: &mut RawRef) -> Result<()> {
    let is_large = work(product, product.depth) > gpu.limits().submission_work;
    let most_depth = if is_large { MOST_DEPTH_WHEN_LARGE } else { MOST_DEPTH };
    let mut launches = None;
    for first in (0..product.depth).step_by(most_depth) {
        let terms = first..product.depth.min(first + most_depth);
        launches = Some(add_terms(device, gpu, product, output, terms)?.after(launches));
    }
    if let Some(launches) = launches {
        launches.write(output)?;
    }
    Ok(())
}

/// The operations for `depth` terms of each result. A tile does its whole block, however few of its rows and columns
/// there are.
fn work(product: &Product, depth: usize) -> u64 {
    let per_term: u64 = if product.left.dtype().is_complex() { 8 } else { 2 };
    let [rows, columns] = [product.rows, product.columns].map(|len| len.next_multiple_of(SIDE));
    [loop_count(&product.batch), rows, columns, depth]
        .iter()
        .fold(per_term, |work, &len| work.saturating_mul(len as u64))
}

/// The launch that adds these `terms` to each result.
fn add_terms<'a>(
    device: &'a Device,
    gpu: &'a Gpu,
    product: &Product,
    output: &mut RawRef,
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
    for ([down, across], strides) in STRIDE_NAMES.into_iter().zip(product.strides) {
        kernel.parameters.named(down, strides.down as u32);
        kernel.parameters.named(across, strides.across as u32);
    }

    let [tall, wide] =
        [product.rows, product.columns].map(|len| len.div_ceil(SIDE).min(LARGEST_BLOCK_SIDE).next_power_of_two());
    let recipe = TiledProduct {
        is_complex: output.dtype().is_complex(),
        block: [tall, wide],
        conjugate: product.conjugate,
        is_row_major: product.strides.map(|strides| strides.across.abs() <= strides.down.abs()),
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

        // These are written out without loops, so that every index is a constant and the block stays in registers.
        emit_fetch_tiles(&mut code, self.block);
        emit_accumulate(&mut code, self.block, self.is_complex);
        emit_store_block(&mut code, self.block);
        code
    }
}

/// Writes `fetch_tiles`, in which the threads copy the next terms of both operands into workgroup memory.
fn emit_fetch_tiles(code: &mut String, [tall, wide]: [usize; 2]) {
    emit!(code, "fn fetch_tiles(tile: Tile, depth: u32, thread: u32) {{");
    for (side, count) in [("left", tall), ("right", wide)] {
        let loads = count * SIDE * TILE_DEPTH;
        for first in (0..loads).step_by(SIDE * SIDE) {
            emit!(code, "if thread + {first}u < {loads}u {{ fetch_{side}(tile, depth, thread + {first}u); }}");
        }
    }
    emit!(code, "}}");
}

/// Writes `accumulate`, which adds the terms that are in workgroup memory to a thread's block.
fn emit_accumulate(code: &mut String, [tall, wide]: [usize; 2], is_complex: bool) {
    emit!(code, "fn accumulate(sums: ptr<function, Block>, at: vec2<u32>) {{");
    for k in 0..TILE_DEPTH {
        for i in 0..tall {
            emit!(code, "let a{k}_{i} = left_tile[{k}][at.x + {}u];", i * SIDE);
        }
        for j in 0..wide {
            emit!(code, "let b{k}_{j} = right_tile[{k}][at.y + {}u];", j * SIDE);
        }
        for i in 0..tall {
            for j in 0..wide {
                let a = format!("a{k}_{i}");
                let b = format!("b{k}_{j}");
                let sum = format!("(*sums)[{}]", i * wide + j);
                if is_complex {
                    emit!(code, "{sum} = fma({a}.xx, {b}, fma(vec2(-{a}.y, {a}.y), {b}.yx, {sum}));");
                } else {
                    emit!(code, "{sum} = fma({a}, {b}, {sum});");
                }
            }
        }
    }
    emit!(code, "}}");
}

/// Writes `store_block`, which puts a thread's results in the output.
fn emit_store_block(code: &mut String, [tall, wide]: [usize; 2]) {
    emit!(code, "fn store_block(tile: Tile, sums: Block, at: vec2<u32>) {{");
    for i in 0..tall {
        for j in 0..wide {
            emit!(code, "store_sum(tile, at + vec2({}u, {}u), sums[{}]);", i * SIDE, j * SIDE, i * wide + j);
        }
    }
    emit!(code, "}}");
}
