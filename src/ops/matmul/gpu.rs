//! Matrix products on a GPU: tiles in workgroup memory, and a block of results in each thread's registers.

use super::Product;
use crate::device::Gpu;
use crate::layout::loop_count;
use crate::ops::kernel_builder::{KernelBuilder, Prepared};
use crate::ops::wgsl::{emit, emit_offsets};
use crate::{Device, Result};

/// As `matmul.wgsl` has them.
const SIDE: usize = 16;
const TILE_DEPTH: usize = 8;
/// A longer sum is split over dispatches, which keeps loops and submissions short.
const MOST_DEPTH: usize = 1 << 13;

pub(super) fn run(device: &Device, gpu: &Gpu, product: &Product, conjugate: [bool; 2]) -> Result<()> {
    let mut launches = None;
    for first in (0..product.depth).step_by(MOST_DEPTH) {
        launches = Some(part(device, gpu, product, conjugate, first)?.after(launches));
    }
    launches.map_or(Ok(()), |launches| launches.write(product.arrays[2]))
}

fn part<'a>(
    device: &'a Device,
    gpu: &'a Gpu,
    product: &Product,
    conjugate: [bool; 2],
    first: usize,
) -> Result<Prepared<'a>> {
    let ([left, right, output], strides) = (product.arrays, product.strides());
    let element = output.dtype().wgsl()?;
    let [tall, wide] = [product.rows, product.columns].map(|len| len.div_ceil(SIDE).min(4).next_power_of_two());
    let mut kernel = KernelBuilder::new(device, gpu);
    kernel.input("left", left)?;
    kernel.input("right", right)?;
    kernel.output(output)?;
    let (matrices, end) = (loop_count(&product.batch), product.depth.min(first + MOST_DEPTH));
    for (name, count) in
        [("matrices", matrices), ("rows", product.rows), ("columns", product.columns), ("first", first), ("end", end)]
    {
        kernel.count(name, count)?;
    }
    for (name, [down, across]) in ["left", "right", "output"].into_iter().zip(strides) {
        kernel.parameter(&format!("{name}_down"), down as u32);
        kernel.parameter(&format!("{name}_across"), across as u32);
        emit!(kernel.code, "const {}_IS_ROW_MAJOR = {};", name.to_uppercase(), across.abs() <= down.abs());
    }
    let code = &mut kernel.code;
    emit!(code, "alias Element = {element};\nconst TALL = {tall}u;\nconst WIDE = {wide}u;");
    for (name, conjugate) in ["left", "right"].into_iter().zip(conjugate) {
        emit!(
            code,
            "fn {name}_at(i: u32) -> Element {{ return {}(load_{name}(i)); }}",
            if conjugate { "c_conj" } else { "" }
        );
    }
    emit!(code, "fn matrix_offsets(matrix: u32) -> vec3<u32> {{");
    let offsets = emit_offsets(code, &product.batch, 3, "matrix");
    emit!(code, "return vec3({});\n}}", offsets.join(", "));
    emit_block(code, [tall, wide], output.dtype().is_complex());
    let tiles = product.rows.div_ceil(SIDE * tall) * product.columns.div_ceil(SIDE * wide);
    kernel.finish("matmul", &[include_str!("../../../shaders/matmul.wgsl")], matrices * tiles)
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
