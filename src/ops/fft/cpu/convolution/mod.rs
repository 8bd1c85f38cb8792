//! Convolutions on the CPU. Eight neighbouring images, or eight coils, share the SIMD lanes, so nothing is ever
//! transposed.
//!
//! A *group* is the images that share the lanes. `packing` forms the groups, `passes` convolves one, and this file
//! shares them among threads.

mod copying;
mod coupled;
mod line;
mod packing;
mod passes;
mod plan;
mod rows;

use rayon::prelude::*;

use self::coupled::Members;
use self::packing::Group;
use self::passes::{Arrays, GroupPasses, Workspace};
use self::plan::{Plan, SMALLEST_TASK};
use self::rows::LANES;
use crate::array::{RawRef, Spares};
use crate::layout::{Layout, loop_count};
use crate::ops::fft::convolution_problem::{INPUT, OUTPUT, Problem};
use crate::ops::fft::sizes::ConvolutionSizes;
use crate::ops::pointer::SharedPointer;
use crate::{Complex32, Device, NDArray, Order, Result};

/// The groups that each thread needs. With fewer, the threads share the lines of one group at a time instead.
const FEWEST_GROUPS_PER_THREAD: usize = 4;

/// A planned convolution, with the working memory that it keeps between runs.
pub struct Convolver {
    plan: Plan,
    spares: Spares,
}

impl Convolver {
    /// Plans `problem`, or gives `None` if it does not suit tiles.
    pub fn new(problem: Problem, maps: &RawRef, weights: &RawRef) -> Result<Option<Self>> {
        Ok(Plan::new(problem, maps, weights)?.map(|plan| Self { plan, spares: Spares::default() }))
    }

    /// Convolves `input` into `output`, which have the layouts that the plan was made for.
    pub fn run(&self, input: &RawRef, output: &mut RawRef) -> Result<()> {
        let plan = &self.plan;
        let arrays = Arrays {
            input: SharedPointer::to_read(input)?,
            output: SharedPointer::to_overwrite(output)?,
            maps: plan.packing.maps.host()?.parts().0.as_chunks().0,
            weights: plan.packing.weights.host()?.parts().0,
        };

        let groups = &plan.packing.groups;
        let shares_lines =
            plan.axes.len() > 1 && groups.len() < FEWEST_GROUPS_PER_THREAD * rayon::current_num_threads();
        if shares_lines {
            return self.convolve_groups(groups, arrays, shares_lines);
        }
        let rows_per_group = plan.problem.members() * plan.packing.rounds * loop_count(&plan.lines) * plan.axes[0].len;
        let tasks = groups.par_chunks(SMALLEST_TASK.div_ceil(rows_per_group));
        tasks.try_for_each(|groups| self.convolve_groups(groups, arrays, shares_lines))
    }

    /// Convolves `groups` one after another, in one workspace. `arrays` are those of [`Self::run`].
    fn convolve_groups(&self, groups: &[Group], arrays: Arrays, shares_lines: bool) -> Result<()> {
        let plan = &self.plan;
        let image_len = (loop_count(&plan.lines) * plan.image_line_len()).next_multiple_of(LANES);
        let workspace_len = 2 * image_len + plan.plane_rows * LANES;
        let layout = Layout::packed(&[plan.problem.members() * workspace_len], Order::RowMajor)?;
        self.spares.with(layout, &Device::cpu(), |memory: &mut NDArray<Complex32>| {
            let memory = SharedPointer::<Complex32>::to_modify(memory.raw_mut())?;
            let workspace_of = |member: usize| {
                let image = memory.offset((member * workspace_len) as isize);
                let sums = image.offset(image_len as isize);
                let plane = SharedPointer::new(sums.offset(image_len as isize).get().cast());
                Workspace { image, sums, plane, shares_lines }
            };
            for group in groups {
                let Some(coupled) = &plan.problem.coupled else {
                    // SAFETY: the plan was made for these layouts, groups do not overlap, and this task has the workspace.
                    unsafe { GroupPasses::new(plan, group, arrays, workspace_of(0)) }.convolve();
                    continue;
                };
                let mut passes = Vec::new();
                for member in 0..plan.problem.members() {
                    let input = arrays.input.offset(member as isize * coupled.along.strides[INPUT]);
                    let output = arrays.output.offset(member as isize * coupled.along.strides[OUTPUT]);
                    // SAFETY: as above, and each member has its own images and workspace.
                    passes.push(unsafe {
                        GroupPasses::new(plan, group, Arrays { input, output, ..arrays }, workspace_of(member))
                    });
                }
                Members { plan, passes }.convolve();
            }
            Ok(())
        })
    }
}

/// About the complex elements that a [`Convolver`] keeps, or `None` if the problem does not suit one.
pub fn convolver_elements(sizes: &ConvolutionSizes) -> Option<f64> {
    let &ConvolutionSizes { voxels, padded, images, spectra, coils, sets } = sizes;
    let lanes_are_images = images > 1 && packing::prefers_neighbours(images, coils);
    if !packing::fills_lanes(if lanes_are_images { images } else { coils }) {
        return None;
    }

    let groups = if lanes_are_images { images.div_ceil(LANES) } else { images };
    let threads = rayon::current_num_threads();
    let workspaces = if groups < FEWEST_GROUPS_PER_THREAD * threads { 1 } else { threads };
    // The last axis is never padded in the plane.
    let plane = LANES as f64 * voxels.max(padded / 2.0);
    let image_width = if lanes_are_images { LANES } else { 1 };
    let image_and_sums = 2.0 * voxels * (sets * image_width) as f64;

    let maps_per_voxel = if lanes_are_images { coils * LANES } else { coils.next_multiple_of(LANES) };
    let maps = voxels * (sets * maps_per_voxel) as f64;
    let weights_per_voxel =
        if lanes_are_images && spectra > 1 { (groups * LANES) as f64 } else { spectra as f64 / 2.0 };
    Some(workspaces as f64 * (plane + image_and_sums) + maps + padded * weights_per_voxel)
}
