//! Copying the blocks of an array to a row-major batch of matrices, blocks × frames × pixels, and back.

use super::tiling::{MOST_AXES, Tiling};
use crate::array::RawRef;
use crate::device::{Gpu, WORK_PER_BYTE};
use crate::layout::Layout;
use crate::ops::kernel_builder::{KernelBuilder, Recipe};
use crate::ops::parameters::LoopNest;
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::in_tasks;
use crate::ops::wgsl::emit;
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result};

/// The names of the shader's parameters for each axis of space.
const CUT_NAMES: [[&str; 5]; MOST_AXES] = [
    ["inner_len", "inner_stride", "inner_blocks", "inner_longest", "inner_shift"],
    ["middle_len", "middle_stride", "middle_blocks", "middle_longest", "middle_shift"],
    ["outer_len", "outer_stride", "outer_blocks", "outer_longest", "outer_shift"],
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    ToMatrices,
    ToImages,
}

/// The matrices of the blocks of `images`. Those of the smaller blocks are filled up with zeros.
pub(super) fn pack(device: &Device, tiling: &Tiling, images: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let layout = Layout::packed(&[tiling.blocks(), tiling.frames, tiling.pixels()], Order::RowMajor)?;
    let mut matrices = NDArray::zeros_in(layout, Some(device.clone()))?;
    copy(device, tiling, Direction::ToMatrices, images.raw(), matrices.raw_mut())?;
    Ok(matrices)
}

/// Overwrites `images` with `matrices` that lie as those of [`pack`] do.
pub(super) fn unpack(
    device: &Device,
    tiling: &Tiling,
    matrices: &ArrayRef<Complex32>,
    images: &mut ArrayRef<Complex32>,
) -> Result<()> {
    copy(device, tiling, Direction::ToImages, matrices.raw(), images.raw_mut())
}

fn copy(device: &Device, tiling: &Tiling, direction: Direction, input: &RawRef, output: &mut RawRef) -> Result<()> {
    match device.as_gpu() {
        Some(gpu) => copy_on_gpu(device, gpu, tiling, direction, input, output),
        None => copy_on_cpu(tiling, direction, input, output),
    }
}

/// Copies a frame of a block at a time. It leaves the matrices' spare elements as they are.
fn copy_on_cpu(tiling: &Tiling, direction: Direction, input: &RawRef, output: &mut RawRef) -> Result<()> {
    let input = SharedPointer::<Complex32>::to_read(input)?;
    let output = SharedPointer::<Complex32>::to_modify(output)?;
    in_tasks(tiling.blocks() * tiling.frames, tiling.pixels(), &|rows| {
        for row in rows {
            let frame_start = (row % tiling.frames) as isize * tiling.frame_stride;
            let mut in_matrices = (row * tiling.pixels()) as isize;
            tiling.for_each_pixel(row / tiling.frames, |offset| {
                let [from, to] = match direction {
                    Direction::ToMatrices => [frame_start + offset, in_matrices],
                    Direction::ToImages => [in_matrices, frame_start + offset],
                };
                // SAFETY: both are elements of their arrays, and no other frame of a block has them.
                unsafe { *output.offset(to).get() = *input.offset(from).get() };
                in_matrices += 1;
            });
        }
    });
    Ok(())
}

/// Queues a copy with a thread for each element of the matrices.
fn copy_on_gpu(
    device: &Device,
    gpu: &Gpu,
    tiling: &Tiling,
    direction: Direction,
    input: &RawRef,
    output: &mut RawRef,
) -> Result<()> {
    let mut kernel = KernelBuilder::new(device, gpu);
    kernel.input("input", input)?;
    kernel.output(output)?;
    kernel.parameters.count("frames", tiling.frames)?;
    kernel.parameters.named("frame_stride", tiling.frame_stride as u32);
    for (cuts, [len, stride, blocks, longest, shift]) in tiling.cuts.iter().zip(CUT_NAMES) {
        kernel.parameters.count(len, cuts.len)?;
        kernel.parameters.named(stride, cuts.stride as u32);
        kernel.parameters.count(blocks, cuts.blocks)?;
        kernel.parameters.count(longest, cuts.longest)?;
        kernel.parameters.count(shift, cuts.shift)?;
    }
    let recipe = BlockCopy { direction, others: kernel.parameters.loops_of_any_strides(&tiling.others, 1) };
    let elements = tiling.blocks() * tiling.frames * tiling.pixels();
    let work = 2 * size_of::<Complex32>() as u64 * WORK_PER_BYTE;
    kernel.finish_for_each(recipe, elements, work)?.write(output)
}

/// The recipe of the kernel.
#[derive(PartialEq, Eq, Hash)]
struct BlockCopy {
    direction: Direction,
    /// The loops over the separate series.
    others: LoopNest,
}

impl Recipe for BlockCopy {
    fn label(&self) -> &'static str {
        "low rank"
    }

    fn wgsl(&self) -> String {
        let mut code = include_str!("../../../shaders/low_rank.wgsl").to_owned();
        emit!(code, "const TO_MATRICES = {};", self.direction == Direction::ToMatrices);
        emit!(code, "fn series_offset(series: u32) -> u32 {{");
        let offsets = self.others.emit_offsets(&mut code, "series");
        emit!(code, "return {};\n}}", offsets[0]);
        code
    }
}
