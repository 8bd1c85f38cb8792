//! Thresholding the singular values of a matrix `X` that is not wide, with one in each lane. All matrices here are column-major.
//!
//! 1. The modified Gram-Schmidt process gives the small triangle `R` of `X = Q R`.
//! 2. Jacobi's method makes the columns of `Rᴴ` orthogonal. Each is then a right singular vector `v` of `X`, times its value.
//! 3. The result is the sum of `X v vᴴ`, each times the share that is left of its value. Most vectors have none, and cost nothing.

use pulp::Simd;

use super::jacobi::{Precision, orthogonalise};
use super::lanes::{Element, ROWS_AT_ONCE, add_multiple, any, conj, dot, norm_sq, reciprocal_where, scale, scaled};

/// Singular values are found to this share of the matrix's norm. It is a few times the rounding error of an inner product.
const RESOLUTION: f32 = 2.5e-7;
/// What is left of a column is rounding error if its squared norm is below this, where the greatest element is 1.
const NEGLIGIBLE_SQ: f32 = 1e-16;

/// The sides of the matrices.
#[derive(Clone, Copy)]
pub(super) struct Sides {
    /// The longer side, filled up with rows of zeros.
    pub rows: usize,
    pub columns: usize,
}

impl Sides {
    /// The sides for a block with so many `pixels` and `frames`.
    pub fn of(pixels: usize, frames: usize) -> Self {
        Self { rows: pixels.max(frames).next_multiple_of(ROWS_AT_ONCE), columns: pixels.min(frames) }
    }

    /// The rows of the triangle, with those of zeros.
    fn short_rows(self) -> usize {
        self.columns.next_multiple_of(ROWS_AT_ONCE)
    }

    /// The elements that [`shrink`] needs for each lane: the matrix, a copy, the triangle and a number for each column.
    pub fn memory(self) -> usize {
        (2 * self.rows + self.short_rows() + 1) * self.columns
    }
}

/// Thresholds the matrices at the start of `memory`. There, each element is the lanes' complex numbers one after the other.
#[inline(always)]
pub(super) fn shrink<S: Simd>(simd: S, memory: &mut [Element<S>], sides: Sides, threshold: f32) {
    let (matrix, rest) = memory.split_at_mut(sides.rows * sides.columns);
    let (spare, rest) = rest.split_at_mut(matrix.len());
    let (vectors, rest) = rest.split_at_mut(sides.short_rows() * sides.columns);
    let values_sq = &mut rest.as_flattened_mut()[..sides.columns];

    let gain = separate_parts(simd, matrix);
    let threshold = simd.mul_f32s(simd.splat_f32s(threshold), gain);
    triangularise(simd, matrix, gain, sides, spare, vectors);

    let resolution_sq = simd.mul_f32s(norm_sq(simd, vectors), simd.splat_f32s(RESOLUTION * RESOLUTION));
    let least_kept_sq = simd.max_f32s(simd.mul_f32s(threshold, threshold), resolution_sq);
    let per_column_sq = (sides.columns as f32).powi(-2);
    orthogonalise(simd, vectors, values_sq, Precision { resolution_sq, least_kept_sq, per_column_sq });

    // The vectors that any lane keeps move to the front, and `spare` gets `X v` for each, times its share.
    let short_rows = sides.short_rows();
    let mut rank = 0;
    for (number, &value_sq) in values_sq.iter().enumerate() {
        // Said this way round, NaN is kept, and so reaches the result.
        let is_kept = simd.not_m32s(simd.less_than_or_equal_f32s(value_sq, least_kept_sq));
        if !any(simd, is_kept) {
            continue;
        }
        let inverse = reciprocal_where(simd, is_kept, simd.sqrt_f32s(value_sq));
        let share = simd.negate_mul_add_e_f32s(threshold, inverse, simd.splat_f32s(1.0));
        let share = simd.select_f32s(is_kept, share, simd.splat_f32s(0.0));

        vectors.copy_within(number * short_rows..(number + 1) * short_rows, rank * short_rows);
        let vector = &mut vectors[rank * short_rows..][..short_rows];
        scale(simd, vector, inverse);
        project(simd, matrix, vector, share, &mut spare[rank * sides.rows..][..sides.rows]);
        rank += 1;
    }
    rebuild(simd, &spare[..rank * sides.rows], vectors, sides, matrix);
}

/// Parts the real and the imaginary numbers of `matrix`. Returns each lane's *gain*, which brings its greatest part to 1, so that
/// squares stay in range.
#[inline(always)]
fn separate_parts<S: Simd>(simd: S, matrix: &mut [Element<S>]) -> S::f32s {
    let mut greatest = simd.splat_f32s(f32::MIN_POSITIVE);
    for element in matrix {
        *element = simd.deinterleave_shfl_f32s(*element);
        greatest = simd.max_f32s(greatest, simd.max_f32s(simd.abs_f32s(element[0]), simd.abs_f32s(element[1])));
    }
    simd.div_f32s(simd.splat_f32s(1.0), greatest)
}

/// Factorises `matrix` times `gain` as `Q R`, and overwrites `basis` with `Q` and `triangle` with `Rᴴ`.
#[inline(always)]
fn triangularise<S: Simd>(
    simd: S,
    matrix: &[Element<S>],
    gain: S::f32s,
    sides: Sides,
    basis: &mut [Element<S>],
    triangle: &mut [Element<S>],
) {
    let zero = simd.splat_f32s(0.0);
    let short_rows = sides.short_rows();
    triangle.fill([zero; 2]);
    for (number, original) in matrix.chunks_exact(sides.rows).enumerate() {
        let (earlier, rest) = basis.split_at_mut(number * sides.rows);
        let column = &mut rest[..sides.rows];
        for (slot, &element) in column.iter_mut().zip(original) {
            *slot = scaled(simd, element, gain);
        }
        for (step, direction) in earlier.chunks_exact(sides.rows).enumerate() {
            let overlap = dot(simd, direction, column);
            triangle[step * short_rows + number] = conj(simd, overlap);
            add_multiple(simd, column, scaled(simd, overlap, simd.splat_f32s(-1.0)), direction);
        }

        let length_sq = norm_sq(simd, column);
        let length = simd.sqrt_f32s(length_sq);
        triangle[number * short_rows + number] = [length, zero];
        let has_direction = simd.greater_than_f32s(length_sq, simd.splat_f32s(NEGLIGIBLE_SQ));
        scale(simd, column, reciprocal_where(simd, has_direction, length));
    }
}

/// Overwrites `product` with `share` times `matrix` times `vector`.
#[inline(always)]
fn project<S: Simd>(simd: S, matrix: &[Element<S>], vector: &[Element<S>], share: S::f32s, product: &mut [Element<S>]) {
    product.fill([simd.splat_f32s(0.0); 2]);
    for (column, &element) in matrix.chunks_exact(product.len()).zip(vector) {
        add_multiple(simd, product, scaled(simd, element, share), column);
    }
}

/// Overwrites `matrix` with `products` times `vectorsᴴ`, and joins its real and imaginary parts again.
#[inline(always)]
fn rebuild<S: Simd>(simd: S, products: &[Element<S>], vectors: &[Element<S>], sides: Sides, matrix: &mut [Element<S>]) {
    for (number, column) in matrix.chunks_exact_mut(sides.rows).enumerate() {
        column.fill([simd.splat_f32s(0.0); 2]);
        for (product, vector) in products.chunks_exact(sides.rows).zip(vectors.chunks_exact(sides.short_rows())) {
            add_multiple(simd, column, conj(simd, vector[number]), product);
        }
        for element in column {
            *element = simd.interleave_shfl_f32s(*element);
        }
    }
}
