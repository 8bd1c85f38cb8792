//! Soft thresholding of wavelet coefficients on a GPU, in three dispatches for an image of the usual size.
//!
//! Level by level it would take twenty, most of them too small to occupy a card. Here the first dispatch computes the
//! finest few levels straight from the image, one workgroup takes the small rest down and up again, and the last adds
//! them all up.
//!
//! *Down* is from samples to coefficients, and *up* is back. A *stage* is the levels that share a dispatch, and a
//! *band* is what it transforms: the image, or the coarse coefficients of the stage before.

mod plan;
mod rows;

use std::sync::Arc;

use self::plan::{Plan, Problem, Stage};
use super::{Level, Shrinkage, Wavelet, shift_along};
use crate::array::{Coverage, RawRef};
use crate::device::{Access, Binding, Extent, Gpu, GpuBuffer};
use crate::layout::{Loop, axes_fastest_first, loop_count, merged_loops};
use crate::ops::kernel_builder::{KernelBuilder, Prepared, Recipe};
use crate::ops::parameters::LoopNest;
use crate::ops::wgsl::emit;
use crate::{Complex32, DType, Device, Result};

/// The longest axis that is done here, since the tables grow with its length.
const LONGEST_AXIS: usize = 1 << 13;
/// The work for one sample or one block of coefficients, at worst.
const WORK_PER_VISIT: u64 = 4096;

/// Whether `wavelet` on `image` can be done here.
pub(super) fn suits(gpu: &Gpu, wavelet: &Wavelet, image: &RawRef) -> bool {
    let shape = image.shape();
    let Some(Level { axes, .. }) = wavelet.levels_for(shape).into_iter().next() else { return false };
    // The coefficients take about twice the image's room at most, and the table a binding.
    let bindings = 3 * GpuBuffer::segment_count(image.mirror().bytes() as u64, gpu.limits()) + 1;
    axes.len() <= 3 && axes.iter().all(|&axis| shape[axis] <= LONGEST_AXIS) && bindings <= gpu.limits().bindings.into()
}

/// Soft-thresholds the wavelet coefficients of `image` in place. The caller has checked that the problem [`suits`]
/// this.
pub(super) fn shrink(
    device: &Device,
    gpu: &Gpu,
    wavelet: &Wavelet,
    image: &mut RawRef,
    shrinkage: &Shrinkage,
) -> Result<()> {
    let layout = image.layout().clone();
    let shape = layout.shape();
    let strides = layout.strides();
    let levels = wavelet.levels_for(shape);
    let (transformed, others): (Vec<usize>, Vec<usize>) =
        axes_fastest_first(shape, &[strides]).into_iter().partition(|axis| levels[0].axes.contains(axis));

    // The shader always has three axes, of which the last is the fastest. These are the image's axes that they stand for.
    let axes = [2, 1, 0].map(|place| transformed.get(place).copied());
    let halved = |level: &Level| axes.map(|axis| axis.is_some_and(|axis| level.axes.contains(&axis)));
    let lens = axes.map(|axis| axis.map_or(1, |axis| shape[axis]));
    let problem = Problem { lens, levels: levels.iter().map(halved).collect(), moments: wavelet.moments };
    let plan = gpu.plans().get_or_build(problem, |problem| Plan::new(gpu, problem))?;

    let batch = merged_loops(shape, &[strides], others);
    let scratch = gpu.allocate((loop_count(&batch) * plan.scratch_len * size_of::<Complex32>()) as u64)?;
    let launch = Launch {
        device,
        gpu,
        plan: &plan,
        image: image.buffer_for_writing(device, Coverage::Keep)?,
        image_start: layout.offset(),
        threshold: shrinkage.threshold,
        scratch: Arc::new(scratch),
        batch,
        axes: transformed.len(),
        strides: axes.map(|axis| axis.map_or(0, |axis| strides[axis])),
        shifts: axes.map(|axis| axis.map_or(0, |axis| shift_along(shrinkage.shifts, shape, axis))),
    };

    let down = plan.stages.iter().map(|stage| (stage, Direction::Down));
    let through = plan.tail.iter().map(|stage| (stage, Direction::DownAndUp));
    let up = plan.stages.iter().rev().map(|stage| (stage, Direction::Up));
    let mut launches = None;
    for (stage, direction) in down.chain(through).chain(up) {
        launches = Some(launch.prepare(stage, direction)?.after(launches));
    }
    if let Some(launches) = launches {
        launches.write(image)?;
    }
    Ok(())
}

/// Which way a dispatch goes: down is from samples to coefficients, and up is back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    Down,
    Up,
    DownAndUp,
}

/// What all dispatches of one thresholding share.
struct Launch<'a> {
    device: &'a Device,
    gpu: &'a Gpu,
    plan: &'a Plan,
    image: Arc<GpuBuffer>,
    image_start: usize,
    threshold: f32,
    /// The coefficients of all images.
    scratch: Arc<GpuBuffer>,
    /// The loops over the images.
    batch: Vec<Loop>,
    /// The number of axes that are transformed.
    axes: usize,
    /// The image's stride along each of the shader's axes.
    strides: [isize; 3],
    /// How far the image is rolled back along each of the shader's axes.
    shifts: [usize; 3],
}

impl<'a> Launch<'a> {
    /// Prepares the dispatch that takes `stage` in `direction`.
    fn prepare(&self, stage: &Stage, direction: Direction) -> Result<Prepared<'a>> {
        let mut kernel = KernelBuilder::new(self.device, self.gpu);
        self.bind_band(&mut kernel, stage)?;
        kernel.bind(DType::C32.binding("scratch", Access::Write)?, self.scratch.clone());
        let table = Binding { name: "table".into(), element: "vec4<u32>", element_bytes: 16, access: Access::Read };
        kernel.bind(table, self.plan.table.clone());
        kernel.parameters.named("threshold", self.threshold.to_bits());
        kernel.parameters.count("scratch_len", self.plan.scratch_len)?;
        kernel.parameters.count("first_level", stage.levels.start)?;
        kernel.parameters.count("end_level", stage.levels.end)?;
        kernel.parameters.count("blocks", stage.blocks)?;

        let images = loop_count(&self.batch);
        let recipe = ShrinkKernel {
            direction,
            axes: self.axes,
            is_of_image: stage.band_start.is_none(),
            batch: kernel.parameters.loops(&self.batch, 1),
        };
        let samples = images * stage.lens.iter().product::<usize>();
        match direction {
            Direction::Down => kernel.finish_for_each(recipe, images * stage.blocks, WORK_PER_VISIT),
            Direction::Up => kernel.finish_for_each(recipe, samples, WORK_PER_VISIT),
            Direction::DownAndUp => kernel.finish(recipe, Extent::new(images, samples, WORK_PER_VISIT)),
        }
    }

    /// Binds what `stage` transforms: the image, or a coarse band among the coefficients.
    fn bind_band(&self, kernel: &mut KernelBuilder, stage: &Stage) -> Result<()> {
        let is_image = stage.band_start.is_none();
        let buffer = if is_image { self.image.clone() } else { self.scratch.clone() };
        let start = stage.band_start.unwrap_or(self.image_start);
        let [_, rows, columns] = stage.lens.map(|len| len as isize);
        let strides = if is_image { self.strides } else { [rows * columns, columns, 1] };
        let shifts = if is_image { self.shifts } else { [0; 3] };

        kernel.bind(DType::C32.binding("band", Access::Write)?, buffer);
        kernel.parameters.count("band_start", start)?;
        for axis in 0..3 {
            kernel.parameters.count(["len_x", "len_y", "len_z"][axis], stage.lens[axis])?;
            kernel.parameters.named(["stride_x", "stride_y", "stride_z"][axis], strides[axis] as u32);
            kernel.parameters.count(["shift_x", "shift_y", "shift_z"][axis], shifts[axis])?;
        }
        Ok(())
    }
}

/// The recipe of one dispatch's kernel: all that its WGSL depends on.
#[derive(PartialEq, Eq, Hash)]
struct ShrinkKernel {
    direction: Direction,
    axes: usize,
    /// Whether the band is the image itself, rather than a part of the scratch array.
    is_of_image: bool,
    batch: LoopNest,
}

impl Recipe for ShrinkKernel {
    fn label(&self) -> &'static str {
        "wavelet"
    }

    fn wgsl(&self) -> String {
        let mut code = include_str!("../../../../shaders/wavelet_shrink.wgsl").to_owned();
        emit!(code, "const AXES = {}u;\nfn locate(index: u32) -> Image {{", self.axes);
        let offsets = self.batch.emit_offsets(&mut code, "index");
        emit!(code, "let scratch_start = index * params.scratch_len;");
        let band_offset = if self.is_of_image { &offsets[0] } else { "scratch_start" };
        emit!(code, "return Image(params.band_start + {band_offset}, scratch_start);\n}}");
        code + match self.direction {
            Direction::Down => "fn visit(index: u32) { down(index); }\n",
            Direction::Up => "fn visit(index: u32) { up(index); }\n",
            Direction::DownAndUp => "fn run(group: u32, thread: u32) { down_and_up(group, thread); }\n",
        }
    }
}
