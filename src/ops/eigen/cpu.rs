//! Power iteration on the CPU, with a matrix in each SIMD lane.

use pulp::Arch;

use super::Problem;
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{Complex32, Result};

const LANES: usize = 16;

/// The real parts, and the imaginary ones, of one element of each lane's matrix or vector.
type Split = [[f32; LANES]; 2];

pub(super) fn run(problem: &Problem) -> Result<()> {
    let Problem { count, rows, wanted, iterations, matrices_per_start, .. } = *problem;
    let matrices: &[Complex32] = bytemuck::cast_slice(problem.matrices.packed_bytes()?);
    let starts: &[Complex32] = bytemuck::cast_slice(problem.starts.packed_bytes()?);
    let (values, vectors) = (
        SharedPointer::<f32>::to_overwrite(problem.values)?,
        SharedPointer::<Complex32>::to_overwrite(problem.vectors)?,
    );
    in_tasks(count.div_ceil(LANES), LANES * rows * rows * iterations / 4, &|groups| {
        with_scratch(rows * (rows + wanted + 1), |scratch: &mut [Split]| {
            let (matrix, rest) = scratch.split_at_mut(rows * rows);
            let (product, found) = rest.split_at_mut(rows);
            for first in groups.clone().map(|group| group * LANES) {
                for lane in 0..LANES {
                    let number = (first + lane).min(count - 1);
                    let own_starts = &starts[number / matrices_per_start * wanted * rows..];
                    for ([re, im], start) in found.iter_mut().zip(own_starts) {
                        (re[lane], im[lane]) = (start.re, start.im);
                    }
                    let own = &matrices[number * rows * rows..];
                    matrix
                        .iter_mut()
                        .zip(own)
                        .for_each(|([re, im], element)| (re[lane], im[lane]) = (element.re, element.im));
                }
                for number in 0..wanted {
                    let (earlier, vector) = found[..(number + 1) * rows].split_at_mut(number * rows);
                    let sizes = Arch::new().dispatch(
                        #[inline(always)]
                        || iterate(matrix, earlier, vector, product, iterations),
                    );
                    for lane in 0..LANES.min(count - first) {
                        let place = (first + lane) * wanted + number;
                        // SAFETY: these are elements of the results, and each matrix is in one task.
                        unsafe {
                            *values.get().add(place) = sizes[lane];
                            (0..rows).for_each(|row| {
                                *vectors.get().add(place * rows + row) =
                                    Complex32::new(vector[row][0][lane], vector[row][1][lane])
                            });
                        }
                    }
                }
            }
        });
    });
    Ok(())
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
fn iterate(
    matrix: &[Split],
    earlier: &[Split],
    vector: &mut [Split],
    product: &mut [Split],
    iterations: usize,
) -> [f32; LANES] {
    let (rows, mut sizes) = (vector.len(), [0.0; LANES]);
    for _ in 0..iterations {
        for (slot, row) in product.iter_mut().zip(matrix.chunks_exact(rows)) {
            let mut sum = Split::default();
            for (element, part) in row.iter().zip(&*vector) {
                add_product(&mut sum, element, part, 1.0);
            }
            *slot = sum;
        }
        for other in earlier.chunks_exact(rows) {
            let mut shared = Split::default();
            for (own, part) in other.iter().zip(&*product) {
                add_product(&mut shared, own, part, -1.0);
            }
            shared.as_flattened_mut().iter_mut().for_each(|part| *part = -*part);
            for (slot, own) in product.iter_mut().zip(other) {
                add_product(slot, own, &shared, 1.0);
            }
        }
        let mut squares = Split::default();
        for part in &*product {
            add_product(&mut squares, part, part, -1.0);
        }
        let mut inverses = [0.0; LANES];
        for lane in 0..LANES {
            sizes[lane] = squares[0][lane].sqrt();
            inverses[lane] = if sizes[lane] > 0.0 { sizes[lane].recip() } else { 0.0 };
        }
        for (slot, parts) in vector.as_flattened_mut().iter_mut().zip(product.as_flattened()) {
            for lane in 0..LANES {
                slot[lane] = parts[lane] * inverses[lane];
            }
        }
    }
    sizes
}
