//! Power iteration on a GPU, with several matrices in a workgroup.

use super::Problem;
use crate::array::Coverage;
use crate::device::{Access, Extent, Gpu};
use crate::ops::kernel_builder::{KernelBuilder, Recipe, WORKGROUP_SIZE};
use crate::{Device, Result};

/// Drivers may end a thread's loops early if they run much longer.
const MOST_LOOP_TURNS: usize = 1 << 15;
/// A turn loads a complex number, mostly from a cache, and multiplies by it.
const WORK_PER_TURN: u64 = 16;

#[derive(PartialEq, Eq, Hash)]
struct PowerMethod {
    rows: usize,
}

impl Recipe for PowerMethod {
    fn label(&self) -> &'static str {
        "eigen"
    }

    fn wgsl(&self) -> String {
        format!("const ROWS = {}u;\n{}", self.rows, include_str!("../../../shaders/eigen.wgsl"))
    }
}

pub(super) fn run(device: &Device, gpu: &Gpu, problem: &Problem) -> Result<()> {
    let Problem { count, rows, wanted, iterations, matrices_per_start, .. } = *problem;
    for number in 0..wanted {
        let turns_per_iteration = (rows + 2) * (number + 2);
        let per_launch = (MOST_LOOP_TURNS / turns_per_iteration).max(1);
        for done in (0..iterations).step_by(per_launch) {
            let own_iterations = per_launch.min(iterations - done);
            let mut kernel = KernelBuilder::new(device, gpu);
            kernel.input("input", problem.matrices)?;
            kernel.input("starts", problem.starts)?;
            kernel.array("values", problem.values, Access::Write, Coverage::Keep)?;
            kernel.array("vectors", problem.vectors, Access::Write, Coverage::Keep)?;
            kernel.parameters.count("matrices", count)?;
            kernel.parameters.count("matrices_per_start", matrices_per_start)?;
            kernel.parameters.count("wanted", wanted)?;
            kernel.parameters.count("number", number)?;
            kernel.parameters.count("done", done)?;
            kernel.parameters.count("iterations", own_iterations)?;
            let work_per_row = (own_iterations * turns_per_iteration) as u64 * WORK_PER_TURN;
            let extent = Extent::new(count.div_ceil(WORKGROUP_SIZE / rows), count * rows, work_per_row);
            kernel.finish(PowerMethod { rows }, extent)?.write(problem.vectors)?;
            problem.values.mirror.buffer_written();
        }
    }
    Ok(())
}
