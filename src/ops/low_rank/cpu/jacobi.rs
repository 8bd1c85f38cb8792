//! One-sided Jacobi's method on a matrix in each lane, only as far as thresholding needs it.
//!
//! A *rotation* makes two columns orthogonal, and a *sweep* rotates every pair that needs it. This differs from the method of `linalg`
//! in its single precision, in not collecting the rotations, and in leaving small columns less orthogonal than large ones.

use pulp::Simd;

use super::lanes::{Element, any, dot, norm_sq, plus_product, reciprocal_where, scaled};

/// Five are usual.
const MOST_SWEEPS: usize = 40;

/// How orthogonal each lane's columns must become.
#[derive(Clone, Copy)]
pub(super) struct Precision<S: Simd> {
    /// The square of the error that one pair may leave in the thresholded matrix.
    pub resolution_sq: S::f32s,
    /// The square of the singular value below which nothing is kept.
    pub least_kept_sq: S::f32s,
    /// 1 over the square of the number of columns.
    pub per_column_sq: f32,
}

impl<S: Simd> Precision<S> {
    /// The square of the inner product that a `pair` of the columns, which have `norms_sq`, may be left with.
    #[inline(always)]
    fn allowed_overlap_sq(self, simd: S, norms_sq: &[S::f32s], [left, right]: [usize; 2]) -> S::f32s {
        let shorter_sq = simd.min_f32s(norms_sq[left], norms_sq[right]);
        let longer_sq = simd.max_f32s(norms_sq[left], norms_sq[right]);

        // The error that a pair leaves is its overlap over the norm of the shorter of its columns that is kept.
        let are_both_kept = simd.greater_than_f32s(shorter_sq, self.least_kept_sq);
        let kept_sq = simd.select_f32s(are_both_kept, shorter_sq, simd.max_f32s(longer_sq, self.least_kept_sq));
        let within_resolution = simd.mul_f32s(kept_sq, self.resolution_sq);

        // If neither is kept, the overlaps must only not lift a singular value over the threshold. Gershgorin's theorem bounds that.
        let room = simd.max_f32s(simd.sub_f32s(self.least_kept_sq, longer_sq), simd.splat_f32s(0.0));
        let rooms = simd.mul_f32s(room, simd.sub_f32s(self.least_kept_sq, shorter_sq));
        simd.max_f32s(within_resolution, simd.mul_f32s(rooms, simd.splat_f32s(self.per_column_sq)))
    }
}

/// The unitary matrix `[[cosine, sine], [-conj(sine), cosine]]`, for the columns `pair`.
struct Rotation<S: Simd> {
    pair: [usize; 2],
    cosine: S::f32s,
    sine: Element<S>,
}

/// Makes the columns of `matrix` orthogonal, and fills `norms_sq` with their squared norms. A lane that is done keeps its bits.
#[inline(always)]
pub(super) fn orthogonalise<S: Simd>(
    simd: S,
    matrix: &mut [Element<S>],
    norms_sq: &mut [S::f32s],
    precision: Precision<S>,
) {
    let columns = norms_sq.len();
    let rows = matrix.len() / columns;
    let mut rotations = Vec::with_capacity(columns / 2);
    for _ in 0..MOST_SWEEPS {
        for (slot, column) in norms_sq.iter_mut().zip(matrix.chunks_exact(rows)) {
            *slot = norm_sq(simd, column);
        }

        // Pairs with the same sum have no column in common. Finding all their rotations first lets the roots overlap in time.
        let mut has_rotated = false;
        for sum in 1..2 * (columns - 1) {
            rotations.clear();
            for left in sum.saturating_sub(columns - 1)..sum.div_ceil(2) {
                let right = sum - left;
                let overlap = dot(simd, &matrix[left * rows..][..rows], &matrix[right * rows..][..rows]);
                if let Some(rotation) = Rotation::find(simd, [left, right], overlap, norms_sq, precision) {
                    rotations.push(rotation);
                }
            }
            for rotation in &rotations {
                rotation.apply(simd, matrix, rows);
                has_rotated = true;
            }
        }
        if !has_rotated {
            return;
        }
    }
}

impl<S: Simd> Rotation<S> {
    /// The smallest rotation that takes the `overlap` of a `pair` of columns to 0, unless no lane needs one. It changes their
    /// `norms_sq` to what they will be.
    #[inline(always)]
    fn find(
        simd: S,
        pair: [usize; 2],
        overlap: Element<S>,
        norms_sq: &mut [S::f32s],
        precision: Precision<S>,
    ) -> Option<Self> {
        let [left, right] = pair;
        let overlap_sq = simd.mul_add_e_f32s(overlap[0], overlap[0], simd.mul_f32s(overlap[1], overlap[1]));
        let is_needed = simd.greater_than_f32s(overlap_sq, precision.allowed_overlap_sq(simd, norms_sq, pair));
        if !any(simd, is_needed) {
            return None;
        }

        let half_gap = simd.mul_f32s(simd.sub_f32s(norms_sq[right], norms_sq[left]), simd.splat_f32s(0.5));
        let radius = simd.sqrt_f32s(simd.mul_add_e_f32s(half_gap, half_gap, overlap_sq));
        let is_falling = simd.less_than_f32s(half_gap, simd.splat_f32s(0.0));
        let signed_radius = simd.select_f32s(is_falling, simd.neg_f32s(radius), radius);
        let inverse = reciprocal_where(simd, is_needed, simd.add_f32s(half_gap, signed_radius));

        let moved = simd.mul_f32s(overlap_sq, inverse);
        norms_sq[left] = simd.sub_f32s(norms_sq[left], moved);
        norms_sq[right] = simd.add_f32s(norms_sq[right], moved);

        let one = simd.splat_f32s(1.0);
        let cosine = simd.div_f32s(one, simd.sqrt_f32s(simd.mul_add_e_f32s(moved, inverse, one)));
        Some(Self { pair, cosine, sine: scaled(simd, overlap, simd.mul_f32s(inverse, cosine)) })
    }

    /// Multiplies its two columns of `matrix`, which has so many `rows`.
    #[inline(always)]
    fn apply(&self, simd: S, matrix: &mut [Element<S>], rows: usize) {
        let Self { pair: [left, right], cosine, sine } = *self;
        let minus_conj_sine = [simd.neg_f32s(sine[0]), sine[1]];
        let (before, after) = matrix.split_at_mut(right * rows);
        for (a, b) in before[left * rows..][..rows].iter_mut().zip(&mut after[..rows]) {
            let next_a = plus_product(simd, scaled(simd, *a, cosine), minus_conj_sine, *b);
            *b = plus_product(simd, scaled(simd, *b, cosine), sine, *a);
            *a = next_a;
        }
    }
}
