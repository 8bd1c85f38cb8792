//! The power method on a GPU, with a thread for each row and several matrices in a workgroup.
//!
//! A *turn* is one pass through any of the shader's loops. Each eigenvector takes one launch, or several if it would
//! need too many turns.

use super::problem::{LEAST_FOR_PHASE, LEAST_START, MARGIN, Problem, RESOLUTION, SHIFT, SMALLEST};
use crate::array::Coverage;
use crate::device::{Access, Extent, Gpu};
use crate::ops::kernel_builder::{KernelBuilder, Recipe, WORKGROUP_SIZE};
use crate::ops::wgsl::emit;
use crate::{Device, Result};

/// Drivers may end a thread's loops early if they run much longer.
const MOST_LOOP_TURNS: usize = 1 << 15;
/// Preparing the start and checking the eigenvalue take at most as many turns as this many iterations.
const OVERHEAD_ITERATIONS: usize = 3;
/// A turn loads a complex number, mostly from a cache, and multiplies by it.
const WORK_PER_TURN: u64 = 16;

/// The recipe of the kernel, for matrices of this many rows.
#[derive(PartialEq, Eq, Hash)]
struct PowerMethod {
    rows: usize,
}

impl Recipe for PowerMethod {
    fn label(&self) -> &'static str {
        "eigen"
    }

    fn wgsl(&self) -> String {
        let constants = [
            ("SHIFT", SHIFT),
            ("RESOLUTION", RESOLUTION),
            ("LEAST_START", LEAST_START),
            ("LEAST_FOR_PHASE", LEAST_FOR_PHASE),
            ("MARGIN", MARGIN),
            ("SMALLEST", SMALLEST),
        ];
        let mut code = format!("const ROWS = {}u;\n", self.rows);
        for (name, value) in constants {
            emit!(code, "const {name} = {value:e}f;");
        }
        code + include_str!("../../../shaders/eigen.wgsl")
    }
}

/// Queues the launches that fill the problem's values and vectors.
pub(super) fn run(device: &Device, gpu: &Gpu, problem: &mut Problem) -> Result<()> {
    let Problem { count, rows, wanted, iterations, matrices_per_start, .. } = *problem;
    for number in 0..wanted {
        let turns_per_iteration = (rows + 2) * (number + 2);
        let per_launch = (MOST_LOOP_TURNS / turns_per_iteration).saturating_sub(OVERHEAD_ITERATIONS).max(1);
        for done in (0..iterations).step_by(per_launch) {
            let own_iterations = per_launch.min(iterations - done);
            let mut kernel = KernelBuilder::new(device, gpu);
            kernel.input("input", problem.matrices)?;
            kernel.input("starts", problem.starts)?;
            kernel.writable_array("values", problem.values, Access::Write, Coverage::Keep)?;
            kernel.writable_array("vectors", problem.vectors, Access::Write, Coverage::Keep)?;
            kernel.parameters.count("matrices", count)?;
            kernel.parameters.count("matrices_per_start", matrices_per_start)?;
            kernel.parameters.count("wanted", wanted)?;
            kernel.parameters.count("number", number)?;
            kernel.parameters.count("done", done)?;
            kernel.parameters.count("end", done + own_iterations)?;
            kernel.parameters.count("check_at", problem.check_at())?;
            let work_per_row = ((own_iterations + OVERHEAD_ITERATIONS) * turns_per_iteration) as u64 * WORK_PER_TURN;
            let extent = Extent::new(count.div_ceil(WORKGROUP_SIZE / rows), count * rows, work_per_row);
            kernel.finish(PowerMethod { rows }, extent)?.write(problem.vectors)?;
            problem.values.buffer_written();
        }
    }
    Ok(())
}
