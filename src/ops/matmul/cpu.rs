//! Matrix products on the CPU: blocks of the output go to threads, and each to `matrixmultiply`'s packed SIMD kernels.

use super::Product;
use crate::array::RawRef;
use crate::layout::{loop_count, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{Complex, Float, Result};

/// Large enough that packing the operands costs little, and fixed so that any number of threads gives the same bits.
const BLOCK: usize = 256;
/// The terms of a complex product that are laid out at a time.
const COMPLEX_DEPTH: usize = 128;

/// `(m, k, n, alpha, a, its strides, b, its strides, beta, c, its strides)`, for `c = alpha a b + beta c`.
type Gemm<F> =
    unsafe fn(usize, usize, usize, F, *const F, isize, isize, *const F, isize, isize, F, *mut F, isize, isize);

/// A block of the output, with its rows of the left operand and its columns of the right. Arrays come in that order.
struct Block {
    corners: [*mut u8; 3],
    strides: [[isize; 2]; 3],
    rows: usize,
    depth: usize,
    columns: usize,
}

pub(super) fn run<F: Float>(product: &Product, output: &mut RawRef, conjugate: [bool; 2], gemm: Gemm<F>) -> Result<()> {
    let Product { left, right, .. } = product;
    let starts =
        [SharedPointer::<u8>::to_read(left)?, SharedPointer::to_read(right)?, SharedPointer::to_overwrite(output)?];
    let (dtype, depth, strides) = (output.dtype(), product.depth, product.strides);
    let (down, across) = (product.rows.div_ceil(BLOCK), product.columns.div_ceil(BLOCK));
    let cost = (product.rows.min(BLOCK) * product.columns.min(BLOCK)).saturating_mul(depth.div_ceil(8));
    in_tasks(loop_count(&product.batch) * down * across, cost, &|numbers| {
        for number in numbers {
            let (matrix, row, column) =
                (number / across / down, number / across % down * BLOCK, number % across * BLOCK);
            let firsts = [[row, 0], [0, column], [row, column]];
            let corners = [0, 1, 2].map(|array| {
                let in_matrix =
                    firsts[array][0] as isize * strides[array][0] + firsts[array][1] as isize * strides[array][1];
                starts[array]
                    .offset((offset_at(&product.batch, array, matrix) + in_matrix) * dtype.size() as isize)
                    .get()
            });
            let (rows, columns) = (BLOCK.min(product.rows - row), BLOCK.min(product.columns - column));
            let block = Block { corners, strides, rows, depth, columns };
            // SAFETY: the block lies in the arrays, whose scalars are `F`, and no other writes its part of the output.
            unsafe { if dtype.is_complex() { block.complex(conjugate, gemm) } else { block.real(gemm, F::zero()) } }
        }
    });
    Ok(())
}

impl Block {
    /// Adds the product to `kept` times the output.
    ///
    /// # Safety
    /// The block is valid for elements of `F`, and nothing else uses its output.
    unsafe fn real<F: Float>(&self, gemm: Gemm<F>, kept: F) {
        let Self { corners: [a, b, c], strides: [sa, sb, sc], rows, depth, columns } = *self;
        // SAFETY: the caller's promise.
        unsafe {
            gemm(
                rows,
                depth,
                columns,
                F::one(),
                a.cast(),
                sa[0],
                sa[1],
                b.cast(),
                sb[0],
                sb[1],
                kept,
                c.cast(),
                sc[0],
                sc[1],
            )
        }
    }

    /// The crate's complex kernels are far slower than its real ones. So the left operand and the output are read as real
    /// matrices of twice the width, and each row `b` of the right operand becomes the two rows `b` and `i b`.
    ///
    /// # Safety
    /// The block is valid for elements of `Complex<F>`, and nothing else uses its output.
    unsafe fn complex<F: Float>(&self, conjugate: [bool; 2], gemm: Gemm<F>) {
        let Self { rows, columns, .. } = *self;
        let element = |array: usize, row: usize, column: usize| {
            let [down, across] = self.strides[array];
            self.corners[array].cast::<Complex<F>>().wrapping_offset(row as isize * down + column as isize * across)
        };
        let read = |array: usize, row: usize, column: usize| {
            // SAFETY: it is only asked for elements of the block's operands.
            let value = unsafe { element(array, row, column).read() };
            if conjugate[array] { value.conj() } else { value }
        };
        let most_depth = self.depth.min(COMPLEX_DEPTH);
        with_scratch(rows * columns + most_depth * (rows + 2 * columns), |scratch: &mut [Complex<F>]| {
            let (sums, operands) = scratch.split_at_mut(rows * columns);
            let (left, right) = operands.split_at_mut(most_depth * rows);
            for first in (0..self.depth).step_by(COMPLEX_DEPTH) {
                let depth = COMPLEX_DEPTH.min(self.depth - first);
                for (row, copies) in left.chunks_exact_mut(depth).take(rows).enumerate() {
                    copies.iter_mut().enumerate().for_each(|(k, copy)| *copy = read(0, row, first + k));
                }
                for (k, both_rows) in right.chunks_exact_mut(2 * columns).take(depth).enumerate() {
                    let (plain, turned) = both_rows.split_at_mut(columns);
                    for (column, (plain, turned)) in plain.iter_mut().zip(turned).enumerate() {
                        *plain = read(1, first + k, column);
                        *turned = Complex::new(-plain.im, plain.re);
                    }
                }
                let corners = [left.as_mut_ptr(), right.as_mut_ptr(), sums.as_mut_ptr()].map(<*mut _>::cast);
                let strides = [depth, columns, columns].map(|width| [2 * width as isize, 1]);
                let as_real = Self { corners, strides, rows, depth: 2 * depth, columns: 2 * columns };
                // SAFETY: the three parts of the scratch memory hold those matrices.
                unsafe { as_real.real(gemm, if first == 0 { F::zero() } else { F::one() }) };
            }
            for (row, sums) in sums.chunks_exact(columns).enumerate() {
                // SAFETY: the caller's promise.
                sums.iter().enumerate().for_each(|(column, &sum)| unsafe { element(2, row, column).write(sum) });
            }
        });
    }
}
