//! How a GPU's threads and memory are shared among small matrices.
//!
//! A *team* of threads works on one matrix, as a grid that is `across` threads wide. Its *footprint* is the memory that it works in:
//! the matrix, a *slab* of the extra columns, and two notes for each column. If there are several slabs, each has a team of its own,
//! which factorises the matrix afresh. A matrix with one of its slabs is an *item*.

use super::super::problem::{Problem, Task};
use crate::device::Limits;
use crate::ops::kernel_builder::WORKGROUP_SIZE;

/// lavapipe ends a thread's loops after 65,535 turns in all. Jacobi's method on this many columns may take 55,000.
const MOST_COLUMNS: usize = 64;
/// A QR factorisation takes up to `rows × width² / 64` turns, for the width of its team. This keeps those at half of that limit.
const MOST_ROWS_TIMES_WIDTH_SQ: usize = 1 << 21;
/// A slab may have this many columns even if the matrix has fewer.
const NARROWEST_SLAB: usize = 8;
/// The fewest threads in a team, as `linalg.wgsl` has them.
const SMALLEST_TEAM: usize = 4;
/// A team has a thread for about this many elements of its matrix.
const ELEMENTS_PER_THREAD: usize = 8;
/// The workgroup memory that the shaders need beside the footprints.
const RESERVED_BYTES: usize = 4736;
/// The amounts of workgroup memory that shaders are compiled for. With the smallest, the most workgroups run at once.
const WORKGROUP_BYTES: [usize; 3] = [16 << 10, 24 << 10, 48 << 10];
/// The operations that one turn of a loop takes the time of.
const WORK_PER_TURN: u64 = 16;
/// The turns for one element in one round of Jacobi's method, times the usual number of sweeps.
const JACOBI_TURNS: usize = 16;

/// Whether the matrices are small enough for a GPU's kernels.
pub(in super::super) fn takes(problem: &Problem) -> bool {
    problem.columns <= MOST_COLUMNS && problem.rows <= MOST_ROWS_TIMES_WIDTH_SQ / widest_slab(problem).pow(2)
}

fn widest_slab(problem: &Problem) -> usize {
    problem.columns.next_power_of_two().max(NARROWEST_SLAB)
}

/// The sizes of a launch.
pub(super) struct Plan {
    /// The columns of a slab.
    pub slab: usize,
    /// The slabs of a matrix, or 1 if it has no extra columns.
    pub slabs: usize,
    /// The elements in a footprint.
    pub footprint: usize,
    /// The threads in a team, which are a power of two.
    pub team: usize,
    /// The width of a team, which is a power of two. It has a thread for each column, or for each pair in Jacobi's method.
    pub across: usize,
    /// The elements of workgroup memory for the footprints. `None` if they are too large, and lie in a storage buffer.
    pub workgroup_elements: Option<usize>,
    pub work_per_item: u64,
}

impl Plan {
    pub fn new(problem: &Problem, limits: &Limits) -> Self {
        let Problem { task, rows, columns, extra_columns, .. } = *problem;
        let slab = extra_columns.min(widest_slab(problem));
        let slabs = extra_columns.div_ceil(slab.max(1)).max(1);
        let footprint = rows * (columns + slab) + 2 * columns;

        let is_jacobi = matches!(task, Task::Eigh | Task::Svd);
        let across = if is_jacobi { columns.div_ceil(2) } else { columns.max(slab) }.next_power_of_two();
        let wanted = (rows * columns).div_ceil(ELEMENTS_PER_THREAD).next_power_of_two();
        let mut team = wanted.clamp(across.max(SMALLEST_TEAM), WORKGROUP_SIZE);

        let element_bytes = problem.matrices.dtype().size();
        let amounts = WORKGROUP_BYTES.into_iter().filter(|&bytes| bytes <= limits.workgroup_bytes as usize);
        let mut capacities = amounts.map(|bytes| (bytes - RESERVED_BYTES) / element_bytes);
        let workgroup_elements = capacities.find(|&capacity| capacity >= footprint);
        // Fewer and larger teams need less memory. In a storage buffer, a workgroup is one team.
        let most_teams = workgroup_elements.map_or(1, |capacity| capacity / footprint);
        while WORKGROUP_SIZE / team > most_teams {
            team *= 2;
        }

        let turns = footprint * columns * if is_jacobi { JACOBI_TURNS } else { 1 };
        Self { slab, slabs, footprint, team, across, workgroup_elements, work_per_item: turns as u64 * WORK_PER_TURN }
    }
}
