//! Matrix products on the CPU: blocks of the output go to threads, and each to `matrixmultiply`'s packed SIMD kernels.

use matrixmultiply::{CGemmOption::Standard, cgemm, dgemm, sgemm, zgemm};

use super::Product;
use crate::layout::{loop_count, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::in_tasks;
use crate::{DType, Result};

/// Large enough that packing the operands costs little, and fixed so that any number of threads gives the same bits.
const BLOCK: usize = 256;

pub(super) fn run(product: &Product) -> Result<()> {
    let [left, right, output] = product.arrays;
    let starts =
        [SharedPointer::<u8>::to_read(left)?, SharedPointer::to_read(right)?, SharedPointer::to_overwrite(output)?];
    let (dtype, depth) = (output.dtype(), product.depth);
    let [[a_down, a_across], [b_down, b_across], [c_down, c_across]] = product.strides();
    let (down, across) = (product.rows.div_ceil(BLOCK), product.columns.div_ceil(BLOCK));
    let cost = (product.rows.min(BLOCK) * product.columns.min(BLOCK)).saturating_mul(depth.div_ceil(8));
    in_tasks(loop_count(&product.batch) * down * across, cost, &|blocks| {
        for block in blocks {
            let (matrix, row, column) = (block / across / down, block / across % down * BLOCK, block % across * BLOCK);
            let (rows, columns) = (BLOCK.min(product.rows - row), BLOCK.min(product.columns - column));
            let (row, column) = (row as isize, column as isize);
            let corners = [row * a_down, column * b_across, row * c_down + column * c_across];
            let [a, b, c] = [0, 1, 2].map(|array| {
                starts[array]
                    .offset((offset_at(&product.batch, array, matrix) + corners[array]) * dtype.size() as isize)
                    .get()
            });
            macro_rules! gemm {
                ($function:ident, $one:expr, $zero:expr $(, $option:expr)*) => {
                    // SAFETY: the block lies in the arrays, which have this type, and no other writes its part of the output.
                    unsafe {
                        $function($($option,)* rows, depth, columns, $one, a.cast(), a_down, a_across, b.cast(), b_down, b_across,
                            $zero, c.cast(), c_down, c_across)
                    }
                };
            }
            match dtype {
                DType::F32 => gemm!(sgemm, 1.0, 0.0),
                DType::F64 => gemm!(dgemm, 1.0, 0.0),
                DType::C32 => gemm!(cgemm, [1.0, 0.0], [0.0; 2], Standard, Standard),
                _ => gemm!(zgemm, [1.0, 0.0], [0.0; 2], Standard, Standard),
            }
        }
    });
    Ok(())
}
