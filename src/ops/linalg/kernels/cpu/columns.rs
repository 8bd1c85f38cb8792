//! The matrices of a group as the CPU's methods see them, and the loops over columns that those share.

use std::ops::{Index, IndexMut};

use pulp::Simd;

use super::lanes::{Number, Reals};

/// A column-major matrix, indexed by `[row, column]`, whose elements `N` have a number for each lane.
pub(super) struct Matrix<'a, N> {
    elements: &'a mut [N],
    pub rows: usize,
    pub columns: usize,
}

impl<'a, N> Matrix<'a, N> {
    #[inline(always)]
    pub fn new(elements: &'a mut [N], rows: usize) -> Self {
        Self { columns: elements.len() / rows, elements, rows }
    }

    #[inline(always)]
    pub fn column(&self, column: usize) -> &[N] {
        &self.elements[column * self.rows..][..self.rows]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [N] {
        &mut self.elements[column * self.rows..][..self.rows]
    }

    /// Two different columns, the `left` one first.
    #[inline(always)]
    pub fn two_columns(&mut self, left: usize, right: usize) -> [&mut [N]; 2] {
        let (before, after) = self.elements.split_at_mut(right * self.rows);
        [&mut before[left * self.rows..][..self.rows], &mut after[..self.rows]]
    }
}

impl<N> Index<[usize; 2]> for Matrix<'_, N> {
    type Output = N;

    #[inline(always)]
    fn index(&self, [row, column]: [usize; 2]) -> &N {
        &self.elements[column * self.rows + row]
    }
}

impl<N> IndexMut<[usize; 2]> for Matrix<'_, N> {
    #[inline(always)]
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut N {
        &mut self.elements[column * self.rows + row]
    }
}

/// The sum of the squared magnitudes.
#[inline(always)]
pub(super) fn norm_sq<S: Simd, N: Number<S>>(simd: S, vector: &[N]) -> Reals<S> {
    let mut sum = Reals::splat(simd, 0.0);
    for &element in vector {
        sum = sum + element.abs2();
    }
    sum
}

/// The inner product `leftᴴ right`.
#[inline(always)]
pub(super) fn dot<S: Simd, N: Number<S>>(simd: S, left: &[N], right: &[N]) -> N {
    let mut sum = N::splat(simd, 0.0);
    for (&a, &b) in left.iter().zip(right) {
        sum = sum.plus_product(a.conj(), b);
    }
    sum
}

/// Subtracts `factor` times `vector` from `target`.
#[inline(always)]
pub(super) fn subtract_multiple<S: Simd, N: Number<S>>(target: &mut [N], factor: N, vector: &[N]) {
    for (slot, &element) in target.iter_mut().zip(vector) {
        *slot = slot.minus_product(element, factor);
    }
}
