//! The QR factorisation by Householder reflections, on a matrix in each lane.
//!
//! Each step reflects the rest of a column onto its first axis. The *normal* `v` of that mirror gives `I - 2 v vᴴ / ‖v‖²`.

use std::ops::Range;

use pulp::Simd;

use super::columns::{Matrix, dot, norm_sq, subtract_multiple};
use super::lanes::{Number, Reals};

/// A squared length below this counts as 0. It is far below rounding errors, and far above where squares lose their digits.
const NEGLIGIBLE_SQ: f64 = 1e-250;

/// Factorises the first columns of `work`, as many as `diagonal` has elements, which gets the diagonal of `R`. The rest of `R` takes
/// the place of the upper triangle. The extra columns start as those of the identity, and become those of `Q`.
#[inline(always)]
pub(super) fn factorise<S: Simd, N: Number<S>>(simd: S, work: &mut Matrix<N>, diagonal: &mut [Reals<S>]) {
    let columns = diagonal.len();
    let one = N::splat(simd, 1.0);
    let negligible = Reals::splat(simd, NEGLIGIBLE_SQ);
    for step in 0..columns {
        let rest = &mut work.column_mut(step)[step..];
        let length_sq = norm_sq(simd, rest);
        let head = rest[0];
        let phase = head.scaled(one.re() / head.abs2().sqrt()).if_else(head.abs2().exceeds(negligible), one);
        diagonal[step] = length_sq.sqrt();

        // Adding in the head's own direction cancels nothing. A normal of zeros reflects nothing.
        rest[0] = head.plus_product(phase, N::from_real(diagonal[step]));
        let is_reflected = length_sq.exceeds(negligible);
        for element in rest {
            *element = element.if_else(is_reflected, N::splat(simd, 0.0));
        }
        reflect(simd, work, step, step + 1..columns);

        // The column has landed in this direction, which moves from the row of R to the column of Q.
        let direction = phase.scaled(-one.re()).if_else(is_reflected, one);
        for column in step + 1..columns {
            work[[step, column]] = N::splat(simd, 0.0).plus_product(work[[step, column]], direction.conj());
        }
        if work.columns > columns {
            work[[step, columns + step]] = direction;
        }
    }

    if work.columns > columns {
        for step in (0..columns).rev() {
            reflect(simd, work, step, columns + step..work.columns);
        }
    }
}

/// Reflects the columns `targets` in the mirror whose normal is in column `step`, from the diagonal down.
#[inline(always)]
fn reflect<S: Simd, N: Number<S>>(simd: S, work: &mut Matrix<N>, step: usize, targets: Range<usize>) {
    let zero = Reals::splat(simd, 0.0);
    let normal_sq = norm_sq(simd, &work.column(step)[step..]);
    let weight = (Reals::splat(simd, 2.0) / normal_sq).if_else(normal_sq.exceeds(zero), zero);
    for column in targets {
        let [normal, target] = work.two_columns(step, column);
        let overlap = dot(simd, &normal[step..], &target[step..]);
        subtract_multiple(&mut target[step..], overlap.scaled(weight), &normal[step..]);
    }
}
