//! The power method on the CPU, on 16 matrices at once: each *lane* of a SIMD vector has one of them.
//!
//! A matrix is multiplied by its *gain*, which brings its trace to 1. The *size* of an eigenpair is its eigenvalue in
//! that scaled and shifted matrix.

use std::ops::Range;

use pulp::Arch;

use super::lanes::{ComplexLanes, LANES, Lanes, divide, fill_lane, multiply, norm, orthogonalise, scale};
use super::problem::{LEAST_FOR_PHASE, LEAST_START, MARGIN, Problem, RESOLUTION, SHIFT, SMALLEST};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::simd::with_simd;
use crate::ops::tasks::in_tasks;
use crate::{Complex32, Result};

/// Fills the problem's values and vectors, with groups of matrices overlap among threads.
pub(super) fn run(problem: &mut Problem) -> Result<()> {
    let Problem { count, rows, wanted, iterations, matrices_per_start, .. } = *problem;
    let batch = Batch {
        check_at: problem.check_at(),
        matrices: bytemuck::cast_slice(problem.matrices.packed_bytes()?),
        starts: bytemuck::cast_slice(problem.starts.packed_bytes()?),
        values: SharedPointer::to_overwrite(problem.values)?,
        vectors: SharedPointer::to_overwrite(problem.vectors)?,
        count,
        matrices_per_start,
        rows,
        wanted,
        iterations,
    };
    let cost_per_group = LANES * rows * rows * iterations / 4;
    let scratch_len = rows * (rows + wanted + 1) + wanted;
    in_tasks(count.div_ceil(LANES), cost_per_group, &|groups| {
        // SAFETY: each group is in one task only.
        with_scratch(scratch_len, |scratch| unsafe { batch.solve_groups(groups, scratch) });
    });
    Ok(())
}

/// A [`Problem`] whose arrays are current on the host.
struct Batch<'a> {
    matrices: &'a [Complex32],
    starts: &'a [Complex32],
    values: SharedPointer<f32>,
    vectors: SharedPointer<Complex32>,
    count: usize,
    matrices_per_start: usize,
    rows: usize,
    wanted: usize,
    iterations: usize,
    check_at: usize,
}

impl Batch<'_> {
    /// Solves these `groups` of matrices, each of which fills the lanes, and writes their results.
    ///
    /// # Safety
    /// Nothing else uses the results of these groups.
    unsafe fn solve_groups(&self, groups: Range<usize>, scratch: &mut [ComplexLanes]) {
        let Self { count, matrices_per_start, rows, wanted, iterations, check_at, .. } = *self;
        let (matrix, rest) = scratch.split_at_mut(rows * rows);
        let (product, rest) = rest.split_at_mut(rows);
        let (eigenvectors, rest) = rest.split_at_mut(wanted * rows);
        let sizes = &mut rest.as_flattened_mut()[..wanted];

        for first in groups.map(|group| group * LANES) {
            for lane in 0..LANES {
                // Spare lanes repeat the last matrix.
                let number = (first + lane).min(count - 1);
                fill_lane(eigenvectors, lane, &self.starts[number / matrices_per_start * wanted * rows..]);
                fill_lane(matrix, lane, &self.matrices[number * rows * rows..]);
            }
            let gains = with_simd(
                Arch::new(),
                #[inline(always)]
                || solve(matrix, eigenvectors, sizes, product, iterations, check_at),
            );

            for lane in 0..LANES.min(count - first) {
                let start = (first + lane) * wanted;
                for (number, size) in sizes.iter().enumerate() {
                    // SAFETY: the caller's promise, and it is an element of the values.
                    unsafe { *self.values.get().add(start + number) = eigenvalue(size[lane], gains[lane]) };
                }
                for (place, [re, im]) in eigenvectors.iter().enumerate() {
                    // SAFETY: the caller's promise, and it is an element of the vectors.
                    unsafe { *self.vectors.get().add(start * rows + place) = Complex32::new(re[lane], im[lane]) };
                }
            }
        }
    }
}

/// The eigenvalue of the original matrix, from that of the scaled and shifted one.
fn eigenvalue(size: f32, gain: f32) -> f32 {
    if size < SHIFT + RESOLUTION { 0.0 } else { (size - SHIFT) / gain }
}

/// Turns the starts in `eigenvectors` into eigenvectors, fills their `sizes`, and returns the gains.
///
/// `product` is room for one vector. After iteration number `check_at`, a start that leads nowhere is replaced.
#[inline(always)]
fn solve(
    matrix: &mut [ComplexLanes],
    eigenvectors: &mut [ComplexLanes],
    sizes: &mut [Lanes],
    product: &mut [ComplexLanes],
    iterations: usize,
    check_at: usize,
) -> Lanes {
    let rows = product.len();
    let gains = scale_and_shift(matrix, rows);
    for number in 0..sizes.len() {
        let (earlier, vector) = eigenvectors[..(number + 1) * rows].split_at_mut(number * rows);
        let axes = BestAxes::new(matrix, rows, earlier, &sizes[..number]);
        prepare_start(vector, earlier, &axes);

        let mut size = [0.0; LANES];
        for iteration in 0..iterations {
            multiply(matrix, vector, product);
            orthogonalise(product, earlier);
            let previous_size = size;
            size = norm(product);
            vector.copy_from_slice(product);
            divide(vector, &size);

            if iteration == check_at {
                // The greatest eigenvalue is never below a diagonal element. A lane that would not get there starts anew.
                for lane in 0..LANES {
                    let pace = (size[lane] - previous_size[lane]).abs();
                    if axes.diagonals[lane] > size[lane] + pace * (2 * iteration) as f32 + MARGIN {
                        axes.replace(vector, lane);
                    }
                }
                orthogonalise(vector, earlier);
            }
        }
        sizes[number] = size;
    }
    gains
}

/// Brings each lane's trace to 1, and adds [`SHIFT`] to its diagonal. Returns the gains that it multiplied by.
#[inline(always)]
fn scale_and_shift(matrix: &mut [ComplexLanes], rows: usize) -> Lanes {
    let mut traces = [0.0; LANES];
    for [diagonal, _] in matrix.iter().step_by(rows + 1) {
        for lane in 0..LANES {
            traces[lane] += diagonal[lane].abs();
        }
    }
    let mut gains = [1.0; LANES];
    for lane in 0..LANES {
        gains[lane] = if traces[lane] > SMALLEST { traces[lane].recip() } else { 1.0 };
    }
    scale(matrix, &gains);
    for [diagonal, _] in matrix.iter_mut().step_by(rows + 1) {
        for element in diagonal {
            *element += SHIFT;
        }
    }
    gains
}

/// The coordinate axis of each lane that has the greatest diagonal element once the earlier eigenpairs are taken out.
struct BestAxes {
    /// The number of the axis.
    rows: [u32; LANES],
    /// The diagonal element on that axis.
    diagonals: Lanes,
    /// The square of its length, once it is made orthogonal to the earlier eigenvectors.
    lengths_sq: Lanes,
}

impl BestAxes {
    /// Finds the axes. `sizes` are the eigenvalues that the scaled and shifted `matrix` has for the `earlier` vectors.
    #[inline(always)]
    fn new(matrix: &[ComplexLanes], rows: usize, earlier: &[ComplexLanes], sizes: &[Lanes]) -> Self {
        let mut best = Self { rows: [0; LANES], diagonals: [f32::NEG_INFINITY; LANES], lengths_sq: [1.0; LANES] };
        // The squared lengths add up to at least 1, so some axis has more than this.
        let least_length_sq = 0.5 / rows as f32;
        for row in 0..rows {
            let mut diagonal = matrix[row * (rows + 1)][0];
            let mut length_sq = [1.0; LANES];
            for (vector, size) in earlier.chunks_exact(rows).zip(sizes) {
                let [re, im] = &vector[row];
                for lane in 0..LANES {
                    let overlap_sq = re[lane] * re[lane] + im[lane] * im[lane];
                    diagonal[lane] -= size[lane] * overlap_sq;
                    length_sq[lane] -= overlap_sq;
                }
            }
            // Choosing without a branch keeps this loop vectorised.
            for lane in 0..LANES {
                let is_better = (length_sq[lane] > least_length_sq) & (diagonal[lane] > best.diagonals[lane]);
                best.rows[lane] = if is_better { row as u32 } else { best.rows[lane] };
                best.diagonals[lane] = if is_better { diagonal[lane] } else { best.diagonals[lane] };
                best.lengths_sq[lane] = if is_better { length_sq[lane] } else { best.lengths_sq[lane] };
            }
        }
        best
    }

    /// Puts its axis in one `lane` of `vector`, which will have unit length after [`orthogonalise`].
    #[cold]
    fn replace(&self, vector: &mut [ComplexLanes], lane: usize) {
        let row = self.rows[lane] as usize;
        let old = Complex32::new(vector[row][0][lane], vector[row][1][lane]);
        let phase = if old.norm() > LEAST_FOR_PHASE { old / old.norm() } else { Complex32::ONE };
        for [re, im] in vector.iter_mut() {
            re[lane] = 0.0;
            im[lane] = 0.0;
        }
        fill_lane(&mut vector[row..], lane, &[phase / self.lengths_sq[lane].sqrt()]);
    }
}

/// Gives `start` unit length, and makes it orthogonal to the `earlier` eigenvectors.
#[inline(always)]
fn prepare_start(start: &mut [ComplexLanes], earlier: &[ComplexLanes], axes: &BestAxes) {
    let mut sums = [0.0; LANES];
    for parts in start.as_flattened() {
        for lane in 0..LANES {
            sums[lane] += parts[lane].abs();
        }
    }
    divide(start, &sums);
    orthogonalise(start, earlier);

    let mut sizes = norm(start);
    for (lane, size) in sizes.iter_mut().enumerate() {
        if *size < LEAST_START {
            axes.replace(start, lane);
            *size = 1.0;
        }
    }
    divide(start, &sizes);
    orthogonalise(start, earlier);
}
