//! Transposes square blocks of complex numbers, one vector on a side, between scattered rows.

use pulp::Simd;

use super::vector::{Precision, Vector};
use crate::Complex;

/// Transposes one block: element `j` of the run at `from(i)` becomes element `i` of the run at `to(j)`, for `i` and `j`
/// below the number of lanes.
///
/// # Safety
/// Each run holds `LANES` elements, and none that is read overlaps one that is written.
#[inline(always)]
pub(super) unsafe fn block<F: Precision, S: Simd>(
    from: impl Fn(usize) -> *const Complex<F>,
    to: impl Fn(usize) -> *mut Complex<F>,
) {
    let lanes = Vector::<F, S>::LANES;
    #[cfg(target_arch = "x86_64")]
    {
        let from = |i| from(i).cast::<f64>();
        let to = |j| to(j).cast::<f64>();
        // SAFETY: the caller's promise. A `Simd` with registers this wide exists only where the CPU has them.
        unsafe {
            match (size_of::<Complex<F>>(), lanes) {
                (8, 8) => return x86::eight_by_eight(from, to),
                (8, 4) => return x86::four_by_four(from, to),
                _ => {}
            }
        }
    }
    for j in 0..lanes {
        for i in 0..lanes {
            // SAFETY: the caller's promise.
            unsafe { to(j).add(i).write(from(i).add(j).read()) };
        }
    }
}

/// Transposes of single-precision complex numbers, each moved as one `f64`. Loading half rows does the first round of
/// shuffles for free.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    /// Transposes a block with AVX-512, four columns at a time.
    ///
    /// # Safety
    /// The CPU has AVX-512, each run holds eight elements, and none that is read overlaps one that is written.
    #[inline(always)]
    pub unsafe fn eight_by_eight(from: impl Fn(usize) -> *const f64, to: impl Fn(usize) -> *mut f64) {
        // SAFETY: the caller's promise.
        unsafe {
            let low_pairs = _mm512_setr_epi64(0, 1, 8, 9, 4, 5, 12, 13);
            let high_pairs = _mm512_setr_epi64(2, 3, 10, 11, 6, 7, 14, 15);
            for first in [0, 4] {
                let mut rows = [_mm512_setzero_pd(); 4];
                for (i, row) in rows.iter_mut().enumerate() {
                    let upper = _mm512_castpd256_pd512(_mm256_loadu_pd(from(i).add(first)));
                    *row = _mm512_insertf64x4::<1>(upper, _mm256_loadu_pd(from(i + 4).add(first)));
                }
                let even = [_mm512_unpacklo_pd(rows[0], rows[1]), _mm512_unpacklo_pd(rows[2], rows[3])];
                let odd = [_mm512_unpackhi_pd(rows[0], rows[1]), _mm512_unpackhi_pd(rows[2], rows[3])];
                _mm512_storeu_pd(to(first), _mm512_permutex2var_pd(even[0], low_pairs, even[1]));
                _mm512_storeu_pd(to(first + 1), _mm512_permutex2var_pd(odd[0], low_pairs, odd[1]));
                _mm512_storeu_pd(to(first + 2), _mm512_permutex2var_pd(even[0], high_pairs, even[1]));
                _mm512_storeu_pd(to(first + 3), _mm512_permutex2var_pd(odd[0], high_pairs, odd[1]));
            }
        }
    }

    /// Transposes a block with AVX, two columns at a time.
    ///
    /// # Safety
    /// The CPU has AVX, each run holds four elements, and none that is read overlaps one that is written.
    #[inline(always)]
    pub unsafe fn four_by_four(from: impl Fn(usize) -> *const f64, to: impl Fn(usize) -> *mut f64) {
        // SAFETY: the caller's promise.
        unsafe {
            for first in [0, 2] {
                let even_rows = _mm256_loadu2_m128d(from(2).add(first), from(0).add(first));
                let odd_rows = _mm256_loadu2_m128d(from(3).add(first), from(1).add(first));
                _mm256_storeu_pd(to(first), _mm256_unpacklo_pd(even_rows, odd_rows));
                _mm256_storeu_pd(to(first + 1), _mm256_unpackhi_pd(even_rows, odd_rows));
            }
        }
    }
}
