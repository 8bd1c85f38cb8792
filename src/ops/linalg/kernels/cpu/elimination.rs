//! Gaussian elimination with partial pivoting, and Cholesky's form of it, on a matrix in each lane.
//!
//! A *pivot* is the diagonal element that a step divides by.

use pulp::Simd;

use super::columns::{Matrix, subtract_multiple};
use super::lanes::{Number, Reals};

/// Turns the square part of `work` into its factors `L` and `U`, and its extra columns `B` into `L⁻¹ B`, all with their rows exchanged.
/// Returns -1 where the exchanges were odd in number, and elsewhere 1.
#[inline(always)]
pub(super) fn eliminate<S: Simd, N: Number<S>>(simd: S, work: &mut Matrix<N>) -> Reals<S> {
    let mut sign = Reals::splat(simd, 1.0);
    for step in 0..work.rows {
        // Each lane has its own pivot's row, so every row that beats the best so far is exchanged with it.
        for row in step + 1..work.rows {
            let is_better = work[[row, step]].size().exceeds(work[[step, step]].size());
            if !is_better.any() {
                continue;
            }
            sign = (-sign).if_else(is_better, sign);
            for column in 0..work.columns {
                let upper = work[[step, column]];
                let lower = work[[row, column]];
                work[[step, column]] = lower.if_else(is_better, upper);
                work[[row, column]] = upper.if_else(is_better, lower);
            }
        }

        // Below a pivot of 0 there are only zeros, which stay.
        let pivot = work[[step, step]];
        let divisor = pivot.if_else(pivot.size().exceeds(Reals::splat(simd, 0.0)), N::splat(simd, 1.0));
        for element in &mut work.column_mut(step)[step + 1..] {
            *element = element.over(divisor);
        }
        for column in step + 1..work.columns {
            let [multipliers, target] = work.two_columns(step, column);
            let top = target[step];
            subtract_multiple(&mut target[step + 1..], top, &multipliers[step + 1..]);
        }
    }
    sign
}

/// Turns the extra columns of an eliminated `work` into the solution.
#[inline(always)]
pub(super) fn substitute_back<S: Simd, N: Number<S>>(work: &mut Matrix<N>) {
    for step in (0..work.rows).rev() {
        for column in work.rows..work.columns {
            let [upper, target] = work.two_columns(step, column);
            let unknown = target[step].over(upper[step]);
            target[step] = unknown;
            subtract_multiple(&mut target[..step], unknown, &upper[..step]);
        }
    }
}

/// 1 where a pivot of the eliminated `work` is at most `share` of what was subtracted to make it, and elsewhere 0.
#[inline(always)]
pub(super) fn has_lost_pivot<S: Simd, N: Number<S>>(simd: S, work: &Matrix<N>, share: f64) -> Reals<S> {
    let mut failure = Reals::splat(simd, 0.0);
    for step in 0..work.rows {
        let mut subtracted = Reals::splat(simd, 0.0);
        for earlier in 0..step {
            subtracted = subtracted.plus_product(work[[step, earlier]].size(), work[[earlier, step]].size());
        }
        let is_sound = work[[step, step]].size().exceeds(subtracted * Reals::splat(simd, share));
        failure = failure.if_else(is_sound, Reals::splat(simd, 1.0));
    }
    failure
}

/// Turns the lower triangle of `work` into its Cholesky factor. Returns 1 where a pivot was not positive, and elsewhere 0.
#[inline(always)]
pub(super) fn cholesky<S: Simd, N: Number<S>>(simd: S, work: &mut Matrix<N>) -> Reals<S> {
    let zero = Reals::splat(simd, 0.0);
    let one = Reals::splat(simd, 1.0);
    let mut failure = zero;
    for step in 0..work.rows {
        let pivot = work[[step, step]].re();
        failure = failure.if_else(pivot.exceeds(zero), one);

        let root = pivot.sqrt();
        let inverse = one / root;
        work[[step, step]] = N::from_real(root);
        for element in &mut work.column_mut(step)[step + 1..] {
            *element = element.scaled(inverse);
        }
        for column in step + 1..work.rows {
            let [factor, target] = work.two_columns(step, column);
            subtract_multiple(&mut target[column..], factor[column].conj(), &factor[column..]);
        }
    }
    failure
}
