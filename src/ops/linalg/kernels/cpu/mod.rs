//! Many small factorisations on the CPU. A *group* of matrices fills the lanes of SIMD registers, and threads share the groups.
//!
//! All types are worked on in double precision, as NumPy does, so each method is compiled once for real numbers and once for complex.

mod columns;
mod elimination;
mod group;
mod householder;
mod jacobi;
mod lanes;

use pulp::{Arch, Simd, WithSimd};

use self::columns::Matrix;
use self::group::Group;
use self::lanes::{Complexes, Number, Reals};
use super::host::{HostArrays, lost_pivot_share};
use super::problem::{Problem, Results, Task};
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{DType, Result};

/// Beyond this, `faer`'s methods need so much less arithmetic that they are faster.
const MOST_COLUMNS: usize = 32;
/// The most elements of a matrix and its extra columns. A group of such complex ones fills a megabyte of cache.
const MOST_ELEMENTS: usize = 8192;
/// Fewer matrices than this would waste most of the lanes' work.
const FEWEST_MATRICES: usize = 4;
/// Up to this many columns, that waste costs less than calling `faer`.
const ALWAYS_IN_LANES: usize = 8;

/// Whether the matrices are small and many enough for these kernels.
pub(super) fn takes(problem: &Problem) -> bool {
    let Problem { count, rows, columns, extra_columns, .. } = *problem;
    let is_small = columns <= MOST_COLUMNS && rows.saturating_mul(columns + extra_columns) <= MOST_ELEMENTS;
    is_small && (count >= FEWEST_MATRICES || columns <= ALWAYS_IN_LANES)
}

/// Fills the results.
pub(super) fn run(problem: &Problem, results: &mut Results) -> Result<()> {
    let arrays = HostArrays::new(problem, results)?;
    let arch = Arch::new();
    let lanes = arch.dispatch(LaneCount);
    let len = Group::len(problem, lanes);

    in_tasks(problem.count.div_ceil(lanes), len * problem.columns, &|groups| {
        with_scratch(len, |memory| {
            let mut group = Group::new(problem, lanes, memory);
            for first in groups.map(|group| group * lanes) {
                for lane in 0..lanes {
                    // SAFETY: spare lanes repeat the last matrix.
                    unsafe { group.load(&arrays, (first + lane).min(problem.count - 1), lane) };
                }
                arch.dispatch(&mut group);
                for lane in 0..lanes.min(problem.count - first) {
                    // SAFETY: the batch has that matrix, and each group is in one task only.
                    unsafe { group.store(&arrays, first + lane, lane) };
                }
            }
        });
    });
    Ok(())
}

/// Asks how many doubles a register holds.
struct LaneCount;

impl WithSimd for LaneCount {
    type Output = usize;

    fn with_simd<S: Simd>(self, _simd: S) -> usize {
        S::F64_LANES
    }
}

impl WithSimd for &mut Group<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if self.is_complex { factorise::<S, Complexes<S>>(simd, self) } else { factorise::<S, Reals<S>>(simd, self) }
    }
}

/// Does the task on the matrices that have been loaded into `group`.
#[inline(always)]
fn factorise<S: Simd, N: Number<S>>(simd: S, group: &mut Group) {
    let Problem { task, rows, columns, extra_columns, .. } = *group.problem;
    let dtype = group.problem.matrices.dtype();
    let elements = N::slice(simd, group.elements);
    if task.needs_gain() {
        let gains = Reals::slice(simd, group.gains)[0];
        for element in &mut elements[..rows * columns] {
            *element = element.scaled(gains);
        }
    }
    if task != Task::Solve {
        elements[rows * columns..].fill(N::splat(simd, 0.0));
        for step in 0..extra_columns {
            elements[(columns + step) * rows + step] = N::splat(simd, 1.0);
        }
    }

    let mut work = Matrix::new(elements, rows);
    let (values, failure) = Reals::slice(simd, group.notes).split_at_mut(columns);
    match task {
        Task::Solve | Task::Invert | Task::Determinant => {
            let sign = elimination::eliminate(simd, &mut work);
            elimination::substitute_back(&mut work);
            failure[0] = elimination::has_lost_pivot(simd, &work, lost_pivot_share(dtype));
            // The determinant is then the product of the diagonal.
            work[[0, 0]] = work[[0, 0]].scaled(sign);
        }
        Task::Cholesky => failure[0] = elimination::cholesky(simd, &mut work),
        Task::Qr => householder::factorise(simd, &mut work, values),
        Task::Eigh | Task::Svd => {
            failure[0] = jacobi::diagonalise(simd, &mut work, task == Task::Eigh, tolerance(group.problem), values);
        }
    }
}

/// What Jacobi's method may leave: less than the results' rounding error, but more than that of an inner product if it takes any.
fn tolerance(problem: &Problem) -> f64 {
    if problem.matrices.dtype().real() == DType::F32 {
        return f64::from(f32::EPSILON) / 4.0;
    }
    let epsilons = if problem.task == Task::Svd { 2.0 + (problem.rows as f64).sqrt() } else { 0.5 };
    epsilons * f64::EPSILON
}
