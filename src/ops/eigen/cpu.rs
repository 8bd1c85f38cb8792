//! Power iteration on the CPU, with a matrix in each SIMD lane.

use pulp::Arch;

use super::{LEAST_FOR_PHASE, LEAST_START, MARGIN, Problem, RESOLUTION, SHIFT, SMALLEST};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{Complex32, Result};

const LANES: usize = 16;

/// A real number for each lane.
type Lanes = [f32; LANES];
/// The real parts, and the imaginary ones, of one element of each lane's matrix or vector.
type Split = [Lanes; 2];

pub(super) fn run(problem: &mut Problem) -> Result<()> {
    let Problem { count, rows, wanted, iterations, matrices_per_start, .. } = *problem;
    let check_at = problem.check_at();
    let matrices: &[Complex32] = bytemuck::cast_slice(problem.matrices.packed_bytes()?);
    let starts: &[Complex32] = bytemuck::cast_slice(problem.starts.packed_bytes()?);
    let values = SharedPointer::<f32>::to_overwrite(problem.values)?;
    let vectors = SharedPointer::<Complex32>::to_overwrite(problem.vectors)?;
    in_tasks(count.div_ceil(LANES), LANES * rows * rows * iterations / 4, &|groups| {
        with_scratch(rows * (rows + wanted + 1) + wanted, |scratch: &mut [Split]| {
            let (matrix, rest) = scratch.split_at_mut(rows * rows);
            let (product, rest) = rest.split_at_mut(rows);
            let (found, rest) = rest.split_at_mut(wanted * rows);
            let sizes = &mut rest.as_flattened_mut()[..wanted];
            for first in groups.clone().map(|group| group * LANES) {
                for lane in 0..LANES {
                    let number = (first + lane).min(count - 1);
                    fill_lane(found, lane, &starts[number / matrices_per_start * wanted * rows..]);
                    fill_lane(matrix, lane, &matrices[number * rows * rows..]);
                }
                let gains = Arch::new().dispatch(
                    #[inline(always)]
                    || solve(matrix, found, sizes, product, iterations, check_at),
                );

                for lane in 0..LANES.min(count - first) {
                    let start = (first + lane) * wanted;
                    for (number, size) in sizes.iter().enumerate() {
                        // SAFETY: it is an element of the result, and each matrix is in one task.
                        unsafe { *values.get().add(start + number) = eigenvalue(size[lane], gains[lane]) };
                    }
                    for (place, [re, im]) in found.iter().enumerate() {
                        // SAFETY: as above.
                        unsafe { *vectors.get().add(start * rows + place) = Complex32::new(re[lane], im[lane]) };
                    }
                }
            }
        });
    });
    Ok(())
}

fn fill_lane(slots: &mut [Split], lane: usize, elements: &[Complex32]) {
    for ([re, im], element) in slots.iter_mut().zip(elements) {
        re[lane] = element.re;
        im[lane] = element.im;
    }
}

/// The eigenvalue of the original matrix, from that of the scaled and shifted one.
fn eigenvalue(size: f32, gain: f32) -> f32 {
    if size < SHIFT + RESOLUTION { 0.0 } else { (size - SHIFT) / gain }
}

/// Turns the starts in `found` into eigenvectors, and fills `sizes` for [`eigenvalue`]. Returns the gains for that.
#[inline(always)]
fn solve(
    matrix: &mut [Split],
    found: &mut [Split],
    sizes: &mut [Lanes],
    product: &mut [Split],
    iterations: usize,
    check_at: usize,
) -> Lanes {
    let rows = product.len();
    let gains = scale_and_shift(matrix, rows);
    for number in 0..sizes.len() {
        let (earlier, vector) = found[..(number + 1) * rows].split_at_mut(number * rows);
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

/// Returns the gains, which bring each trace to 1.
#[inline(always)]
fn scale_and_shift(matrix: &mut [Split], rows: usize) -> Lanes {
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

/// For each lane, the coordinate axis with the greatest diagonal element that the earlier eigenpairs leave.
struct BestAxes {
    rows: [u32; LANES],
    diagonals: Lanes,
    /// The square of its length, once it is orthogonal to the earlier eigenvectors.
    rooms: Lanes,
}

impl BestAxes {
    /// `sizes` are the eigenvalues that the scaled and shifted `matrix` has for the `earlier` vectors.
    #[inline(always)]
    fn new(matrix: &[Split], rows: usize, earlier: &[Split], sizes: &[Lanes]) -> Self {
        let mut best = Self { rows: [0; LANES], diagonals: [f32::NEG_INFINITY; LANES], rooms: [1.0; LANES] };
        // The rooms add up to at least 1, so some axis has more than this.
        let least_room = 0.5 / rows as f32;
        for row in 0..rows {
            let mut left = matrix[row * (rows + 1)][0];
            let mut room = [1.0; LANES];
            for (vector, size) in earlier.chunks_exact(rows).zip(sizes) {
                let [re, im] = &vector[row];
                for lane in 0..LANES {
                    let share = re[lane] * re[lane] + im[lane] * im[lane];
                    left[lane] -= size[lane] * share;
                    room[lane] -= share;
                }
            }
            for lane in 0..LANES {
                let is_better = (room[lane] > least_room) & (left[lane] > best.diagonals[lane]);
                best.rows[lane] = if is_better { row as u32 } else { best.rows[lane] };
                best.diagonals[lane] = if is_better { left[lane] } else { best.diagonals[lane] };
                best.rooms[lane] = if is_better { room[lane] } else { best.rooms[lane] };
            }
        }
        best
    }

    /// Puts its axis in one `lane` of `vector`, which will have unit length after [`orthogonalise`].
    #[cold]
    fn replace(&self, vector: &mut [Split], lane: usize) {
        let row = self.rows[lane] as usize;
        let old = Complex32::new(vector[row][0][lane], vector[row][1][lane]);
        let phase = if old.norm() > LEAST_FOR_PHASE { old / old.norm() } else { Complex32::ONE };
        for [re, im] in vector.iter_mut() {
            re[lane] = 0.0;
            im[lane] = 0.0;
        }
        fill_lane(&mut vector[row..], lane, &[phase / self.rooms[lane].sqrt()]);
    }
}

/// Gives `start` unit length, and makes it orthogonal to the `earlier` eigenvectors.
#[inline(always)]
fn prepare_start(start: &mut [Split], earlier: &[Split], axes: &BestAxes) {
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

/// Makes `vector` orthogonal to the `earlier` eigenvectors.
#[inline(always)]
fn orthogonalise(vector: &mut [Split], earlier: &[Split]) {
    for other in earlier.chunks_exact(vector.len()) {
        let mut shared = Split::default();
        for (own, part) in other.iter().zip(&*vector) {
            add_product(&mut shared, own, part, -1.0);
        }
        for part in shared.as_flattened_mut() {
            *part = -*part;
        }
        for (slot, own) in vector.iter_mut().zip(other) {
            add_product(slot, own, &shared, 1.0);
        }
    }
}

/// `sum + a b`, with `a` conjugated if `sign` is -1.
#[inline(always)]
fn add_product(sum: &mut Split, a: &Split, b: &Split, sign: f32) {
    for lane in 0..LANES {
        sum[0][lane] += a[0][lane] * b[0][lane] - sign * a[1][lane] * b[1][lane];
        sum[1][lane] += a[0][lane] * b[1][lane] + sign * a[1][lane] * b[0][lane];
    }
}

#[inline(always)]
fn multiply(matrix: &[Split], vector: &[Split], product: &mut [Split]) {
    for (slot, row) in product.iter_mut().zip(matrix.chunks_exact(vector.len())) {
        let mut sum = Split::default();
        for (element, part) in row.iter().zip(vector) {
            add_product(&mut sum, element, part, 1.0);
        }
        *slot = sum;
    }
}

#[inline(always)]
fn norm(vector: &[Split]) -> Lanes {
    let mut sizes = [0.0; LANES];
    for [re, im] in vector {
        for lane in 0..LANES {
            sizes[lane] += re[lane] * re[lane] + im[lane] * im[lane];
        }
    }
    for size in &mut sizes {
        *size = size.sqrt();
    }
    sizes
}

/// It becomes 0 where there is no size to divide by.
#[inline(always)]
fn divide(vector: &mut [Split], sizes: &Lanes) {
    let mut inverses = [0.0; LANES];
    for lane in 0..LANES {
        inverses[lane] = if sizes[lane] > SMALLEST { sizes[lane].recip() } else { 0.0 };
    }
    scale(vector, &inverses);
}

#[inline(always)]
fn scale(elements: &mut [Split], factors: &Lanes) {
    for parts in elements.as_flattened_mut() {
        for lane in 0..LANES {
            parts[lane] *= factors[lane];
        }
        // For AVX-512 the compiler would otherwise vectorise across the elements, with slow gathers and scatters.
        std::hint::black_box(());
    }
}
