//! Power iteration on a GPU, with several matrices in a workgroup.

use super::Problem;
use crate::array::Coverage;
use crate::device::{Access, Gpu};
use crate::ops::kernel_builder::{KernelBuilder, WORKGROUP_SIZE};
use crate::ops::wgsl::emit;
use crate::{Device, Result};

/// Drivers may end a thread's loops early if they run much longer.
const MOST_LOOP_TURNS: usize = 1 << 15;

pub(super) fn run(device: &Device, gpu: &Gpu, problem: &Problem) -> Result<()> {
    let Problem { count, rows, wanted, iterations, .. } = *problem;
    for number in 0..wanted {
        let per_launch = (MOST_LOOP_TURNS / ((rows + 2) * (number + 2))).max(1);
        for done in (0..iterations).step_by(per_launch) {
            let mut kernel = KernelBuilder::new(device, gpu);
            emit!(kernel.code, "const ROWS = {rows}u;");
            kernel.input("input", problem.matrices)?;
            kernel.input("starts", problem.starts)?;
            kernel.array("values", problem.values, Access::Write, Coverage::Keep)?;
            kernel.array("vectors", problem.vectors, Access::Write, Coverage::Keep)?;
            let counts = [
                ("matrices", count),
                ("wanted", wanted),
                ("number", number),
                ("done", done),
                ("iterations", per_launch.min(iterations - done)),
            ];
            counts.into_iter().try_for_each(|(name, value)| kernel.count(name, value))?;
            kernel
                .finish("eigen", &[include_str!("../../../shaders/eigen.wgsl")], count.div_ceil(WORKGROUP_SIZE / rows))?
                .write(problem.vectors)?;
            problem.values.mirror.buffer_written();
        }
    }
    Ok(())
}
