//! Matrix products on the CPU: blocks of the output go to threads, and each to `matrixmultiply`'s packed SIMD kernels.
//!
//! A complex product is four real ones over the interleaved parts. That is faster than the crate's complex kernels, and
//! conjugating only changes signs.

use super::Product;
use crate::layout::{loop_count, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::in_tasks;
use crate::{Float, Result};

/// Large enough that packing the operands costs little, and fixed so that any number of threads gives the same bits.
const BLOCK: usize = 256;

/// `(m, k, n, alpha, a, its strides, b, its strides, beta, c, its strides)`, for `c = alpha a b + beta c`.
type Gemm<F> =
    unsafe fn(usize, usize, usize, F, *const F, isize, isize, *const F, isize, isize, F, *mut F, isize, isize);

pub(super) fn run<F: Float>(product: &Product, conjugate: [bool; 2], gemm: Gemm<F>) -> Result<()> {
    let [left, right, output] = product.arrays;
    let starts =
        [SharedPointer::<F>::to_read(left)?, SharedPointer::to_read(right)?, SharedPointer::to_overwrite(output)?];
    let (depth, scalars) = (product.depth, output.dtype().scalars() as isize);
    let strides = product.strides().map(|strides| strides.map(|stride| stride * scalars));
    let [[a_down, a_across], [b_down, b_across], [c_down, c_across]] = strides;
    let (one, zero) = (F::one(), F::zero());
    let [a_sign, b_sign] = conjugate.map(|conjugate| if conjugate { -one } else { one });
    // Which part of each array, then alpha and beta.
    let terms = [
        ([0, 0, 0], one, zero),
        ([1, 1, 0], -a_sign * b_sign, one),
        ([0, 1, 1], b_sign, zero),
        ([1, 0, 1], a_sign, one),
    ];

    let (down, across) = (product.rows.div_ceil(BLOCK), product.columns.div_ceil(BLOCK));
    let cost = (product.rows.min(BLOCK) * product.columns.min(BLOCK)).saturating_mul(depth.div_ceil(8));
    in_tasks(loop_count(&product.batch) * down * across, cost, &|blocks| {
        for block in blocks {
            let (matrix, row, column) = (block / across / down, block / across % down * BLOCK, block % across * BLOCK);
            let (rows, columns) = (BLOCK.min(product.rows - row), BLOCK.min(product.columns - column));
            let (row, column) = (row as isize, column as isize);
            let corners = [row * a_down, column * b_across, row * c_down + column * c_across];
            for &(parts, alpha, beta) in &terms[..(scalars * scalars) as usize] {
                let offset =
                    |array: usize| offset_at(&product.batch, array, matrix) * scalars + corners[array] + parts[array];
                let [a, b, c] = [0, 1, 2].map(|array| starts[array].offset(offset(array)).get());
                // SAFETY: the block lies in the arrays, whose scalars are `F`, and no other writes its part of the output.
                unsafe {
                    gemm(
                        rows, depth, columns, alpha, a, a_down, a_across, b, b_down, b_across, beta, c, c_down,
                        c_across,
                    )
                };
            }
        }
    });
    Ok(())
}
