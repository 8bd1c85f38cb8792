//! Jacobi's method for eigenvalues and for singular values, on a square matrix in each lane.
//!
//! For eigenvalues, a *rotation* of two columns and the same two rows makes the element between them 0. For singular values, a
//! rotation of two columns alone makes them orthogonal. The extra columns start as the identity, and collect the rotations.
//!
//! A *sweep* rotates every pair once, in *rounds* of pairs that have no column in common, as in a tournament. Sweeps go on until
//! one has found nothing to do. A lane that is done before the others keeps its bits.

use pulp::Simd;

use super::MOST_COLUMNS;
use super::columns::{Matrix, dot, norm_sq};
use super::lanes::{Mask, Number, Reals};

/// Ten are usual. A matrix that needs more than these is given up.
const MOST_SWEEPS: usize = 60;
/// An element or a column is left alone if it is below this share of the tolerance, where the greatest element is about 1.
const NEGLIGIBLE_SHARE: f64 = 1.0 / 256.0;

/// The unitary matrix `[[cosine, sine], [-conj(sine), cosine]]`, for the columns `pair`.
#[derive(Clone, Copy)]
struct Rotation<S: Simd, N> {
    pair: [usize; 2],
    /// `1 - cosine`. Unlike a cosine near 1 it is not rounded the same way each time, so that columns keep their lengths.
    versine: Reals<S>,
    sine: N,
    /// What the first diagonal element loses, and the second gains.
    shift: Reals<S>,
    /// The lanes in which it is not the identity.
    is_needed: Mask<S>,
}

/// Fills `values` with the eigenvalues if the matrix `is_hermitian`, and otherwise with the singular values, in no order. Returns 1
/// where the method has been given up, and elsewhere 0.
///
/// `tolerance` is the share of its two diagonal elements that may be left between them, or the cosine between two columns.
#[inline(always)]
pub(super) fn diagonalise<S: Simd, N: Number<S>>(
    simd: S,
    work: &mut Matrix<N>,
    is_hermitian: bool,
    tolerance: f64,
    values: &mut [Reals<S>],
) -> Reals<S> {
    let side = work.rows;
    let zero = Reals::splat(simd, 0.0);
    let mut rotations = [None; MOST_COLUMNS / 2];
    let mut was_rotated = zero;
    for _ in 0..MOST_SWEEPS {
        was_rotated = zero;
        for round in 0..side.next_multiple_of(2) - 1 {
            // Finding all of a round's rotations first lets their roots and quotients overlap in time.
            for (number, rotation) in rotations[..side / 2].iter_mut().enumerate() {
                *rotation = Rotation::find(simd, work, pair(side, round, number), is_hermitian, tolerance);
            }
            for rotation in rotations[..side / 2].iter().flatten() {
                rotation.apply(simd, work, is_hermitian);
                was_rotated = Reals::splat(simd, 1.0).if_else(rotation.is_needed, was_rotated);
            }
        }
        if !was_rotated.exceeds(zero).any() {
            break;
        }
    }

    for (column, value) in values.iter_mut().enumerate() {
        *value = if is_hermitian { work[[column, column]].re() } else { norm_sq(simd, work.column(column)).sqrt() };
    }
    was_rotated
}

/// The columns of pair `number` in a `round`, in ascending order.
///
/// An odd number of columns stand in a circle, and those at equal distances from column `round` meet. That one sits out, or meets the
/// last column if `side` is even.
#[inline(always)]
fn pair(side: usize, round: usize, number: usize) -> [usize; 2] {
    let circle = side.next_multiple_of(2) - 1;
    let distance = number + 1;
    if 2 * distance > circle {
        return [round, circle];
    }
    let ahead = if round + distance < circle { round + distance } else { round + distance - circle };
    let behind = if round >= distance { round - distance } else { round + circle - distance };
    [ahead.min(behind), ahead.max(behind)]
}

impl<S: Simd, N: Number<S>> Rotation<S, N> {
    /// The smallest rotation that does its job for a `pair` of columns, unless no lane needs one.
    #[inline(always)]
    fn find(simd: S, work: &Matrix<N>, pair: [usize; 2], is_hermitian: bool, tolerance: f64) -> Option<Self> {
        let zero = Reals::splat(simd, 0.0);
        let one = Reals::splat(simd, 1.0);
        let negligible_sq = Reals::splat(simd, (tolerance * NEGLIGIBLE_SHARE).powi(2));

        // The Hermitian matrix [[first, between], [conj(between), second]] is to become diagonal.
        let [p, q] = pair;
        let first = if is_hermitian { work[[p, p]].re() } else { norm_sq(simd, work.column(p)) };
        let second = if is_hermitian { work[[q, q]].re() } else { norm_sq(simd, work.column(q)) };
        let between = if is_hermitian { work[[p, q]] } else { dot(simd, work.column(p), work.column(q)) };
        let between_sq = between.abs2();

        let matters = if is_hermitian {
            between_sq.exceeds(negligible_sq)
        } else {
            first.exceeds(negligible_sq).and(second.exceeds(negligible_sq))
        };
        let allowed_sq = (first * second).size() * Reals::splat(simd, tolerance * tolerance);
        let is_needed = between_sq.exceeds(allowed_sq).and(matters);
        if !is_needed.any() {
            return None;
        }

        let half_gap = (second - first) * Reals::splat(simd, 0.5);
        let radius = between_sq.plus_product(half_gap, half_gap).sqrt();
        let inverse = one / (half_gap + (-radius).if_else(zero.exceeds(half_gap), radius));
        let inverse = inverse.if_else(is_needed, zero);
        let tangent = between.scaled(inverse);
        let secant = (one + tangent.abs2()).sqrt();
        let versine = tangent.abs2() / secant.plus_product(secant, secant);
        let sine = tangent.scaled(one - versine);
        Some(Self { pair, versine, sine, shift: between_sq * inverse, is_needed })
    }

    #[inline(always)]
    fn apply(&self, simd: S, work: &mut Matrix<N>, is_hermitian: bool) {
        let [p, q] = self.pair;
        let side = work.rows;
        if work.columns > side {
            self.turn(work.two_columns(side + p, side + q));
        }
        if !is_hermitian {
            return self.turn(work.two_columns(p, q));
        }

        // The four elements at the crossings are known, and the rows are the conjugates of the columns.
        let first = work[[p, p]].re() - self.shift;
        let second = work[[q, q]].re() + self.shift;
        let between = N::splat(simd, 0.0).if_else(self.is_needed, work[[p, q]]);
        self.turn(work.two_columns(p, q));
        for other in 0..side {
            work[[p, other]] = work[[other, p]].conj();
            work[[q, other]] = work[[other, q]].conj();
        }
        work[[p, p]] = N::from_real(first);
        work[[q, q]] = N::from_real(second);
        work[[p, q]] = between;
        work[[q, p]] = between.conj();
    }

    /// Multiplies two columns by the rotation.
    #[inline(always)]
    fn turn(&self, [left, right]: [&mut [N]; 2]) {
        for (a, b) in left.iter_mut().zip(right) {
            let from_a = a.scaled(self.versine).plus_product(self.sine.conj(), *b);
            let from_b = b.scaled(self.versine).minus_product(self.sine, *a);
            *a = *a - from_a;
            *b = *b - from_b;
        }
    }
}
