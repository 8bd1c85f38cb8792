//! Matrix products on the CPU: blocks of the output go to threads, and each to `matrixmultiply`'s packed SIMD kernels.

use super::product::{LEFT, MatrixStrides, OUTPUT, Product, RIGHT};
use crate::array::RawRef;
use crate::layout::{loop_count, offset_at};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{Complex, Float, Result};

/// The side of a block. It is large enough that packing the operands costs little, and fixed so that any number of
/// threads gives the same bits.
const BLOCK: usize = 256;
/// The terms of a complex product that are laid out at a time.
const COMPLEX_DEPTH: usize = 128;
/// This many terms of a result cost about as much as copying one element.
const TERMS_PER_COPY: usize = 8;

/// One of `matrixmultiply`'s real products, `c = alpha a b + beta c`.
///
/// Its arguments are `(m, k, n, alpha, a, its strides, b, its strides, beta, c, its strides)`.
type Gemm<F> =
    unsafe fn(usize, usize, usize, F, *const F, isize, isize, *const F, isize, isize, F, *mut F, isize, isize);

/// A block of the output, with its rows of the left operand and its columns of the right. Arrays come in that order.
struct Block {
    /// The first element in each array.
    corners: [*mut u8; 3],
    strides: [MatrixStrides; 3],
    rows: usize,
    depth: usize,
    columns: usize,
}

/// Overwrites `output` with the product. `F` is the real type of the arrays, and `gemm` multiplies real matrices of it.
pub(super) fn run<F: Float>(product: &Product, output: &mut RawRef, gemm: Gemm<F>) -> Result<()> {
    let starts = [
        SharedPointer::<u8>::to_read(product.left)?,
        SharedPointer::to_read(product.right)?,
        SharedPointer::to_overwrite(output)?,
    ];
    let dtype = output.dtype();
    let blocks = loop_count(&product.batch) * product.rows.div_ceil(BLOCK) * product.columns.div_ceil(BLOCK);
    let results_per_block = product.rows.min(BLOCK) * product.columns.min(BLOCK);
    let cost = results_per_block.saturating_mul(product.depth.div_ceil(TERMS_PER_COPY));

    in_tasks(blocks, cost, &|numbers| {
        for number in numbers {
            let block = Block::new(product, starts, dtype.size(), number);
            // SAFETY: the block lies in the arrays, whose scalars are `F`, and no other writes its part of the output.
            unsafe {
                if dtype.is_complex() {
                    block.multiply_complex(product.conjugate, gemm)
                } else {
                    block.multiply_real(gemm, F::zero())
                }
            }
        }
    });
    Ok(())
}

impl Block {
    /// Finds block `number` of the arrays that begin at `starts`. Blocks are counted along each row of each matrix in
    /// turn.
    #[inline]
    fn new(product: &Product, starts: [SharedPointer<u8>; 3], element_bytes: usize, number: usize) -> Self {
        let blocks_down = product.rows.div_ceil(BLOCK);
        let blocks_across = product.columns.div_ceil(BLOCK);
        let matrix = number / blocks_across / blocks_down;
        let row = number / blocks_across % blocks_down * BLOCK;
        let column = number % blocks_across * BLOCK;

        let corner = |array: usize, row: usize, column: usize| {
            let offset = offset_at(&product.batch, array, matrix) + product.strides[array].offset(row, column);
            starts[array].offset(offset * element_bytes as isize).get()
        };
        Self {
            corners: [corner(LEFT, row, 0), corner(RIGHT, 0, column), corner(OUTPUT, row, column)],
            strides: product.strides,
            rows: BLOCK.min(product.rows - row),
            depth: product.depth,
            columns: BLOCK.min(product.columns - column),
        }
    }

    /// Replaces the output with the product of real operands, plus `kept` times what it held.
    ///
    /// # Safety
    /// The block is valid for elements of `F`, and nothing else uses its output.
    unsafe fn multiply_real<F: Float>(&self, gemm: Gemm<F>, kept: F) {
        let [left, right, output] = self.strides;
        // SAFETY: the caller's promise.
        unsafe {
            gemm(
                self.rows,
                self.depth,
                self.columns,
                F::one(),
                self.corners[LEFT].cast(),
                left.down,
                left.across,
                self.corners[RIGHT].cast(),
                right.down,
                right.across,
                kept,
                self.corners[OUTPUT].cast(),
                output.down,
                output.across,
            )
        }
    }

    /// Overwrites the output with the product of complex operands.
    ///
    /// `matrixmultiply`'s complex kernels are far slower than its real ones. So the left operand and the output are
    /// read as real matrices of twice the width, and each row `b` of the right operand becomes the two rows `b` and
    /// `i b`.
    ///
    /// # Safety
    /// The block is valid for elements of `Complex<F>`, and nothing else uses its output.
    unsafe fn multiply_complex<F: Float>(&self, conjugate: [bool; 2], gemm: Gemm<F>) {
        let Self { rows, columns, .. } = *self;
        let element = |array: usize, row: usize, column: usize| {
            self.corners[array].cast::<Complex<F>>().wrapping_offset(self.strides[array].offset(row, column))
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
                    for (k, copy) in copies.iter_mut().enumerate() {
                        *copy = read(LEFT, row, first + k);
                    }
                }
                for (k, both_rows) in right.chunks_exact_mut(2 * columns).take(depth).enumerate() {
                    let (plain, times_i) = both_rows.split_at_mut(columns);
                    for (column, (plain, times_i)) in plain.iter_mut().zip(times_i).enumerate() {
                        *plain = read(RIGHT, first + k, column);
                        *times_i = Complex::new(-plain.im, plain.re);
                    }
                }

                let corners = [left.as_mut_ptr(), right.as_mut_ptr(), sums.as_mut_ptr()].map(<*mut _>::cast);
                let strides =
                    [depth, columns, columns].map(|width| MatrixStrides { down: 2 * width as isize, across: 1 });
                let as_real = Self { corners, strides, rows, depth: 2 * depth, columns: 2 * columns };
                // SAFETY: the three parts of the scratch memory hold those matrices.
                unsafe { as_real.multiply_real(gemm, if first == 0 { F::zero() } else { F::one() }) };
            }

            for (row, sums) in sums.chunks_exact(columns).enumerate() {
                for (column, &sum) in sums.iter().enumerate() {
                    // SAFETY: the caller's promise.
                    unsafe { element(OUTPUT, row, column).write(sum) };
                }
            }
        });
    }
}
