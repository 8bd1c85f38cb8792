//! The multiplications around a convolution's FFTs, on rows of eight lanes.

use pulp::{Simd, WithSimd};

use crate::Complex32;

/// A cache line, as a row of an FFT's tile is.
pub(super) const LANES: usize = 8;
pub(super) type Row = [Complex32; LANES];

#[inline(always)]
fn vectors<S: Simd>(rows: &[Row]) -> &[S::c32s] {
    S::as_simd_c32s(rows.as_flattened()).0
}

#[inline(always)]
fn vectors_mut<S: Simd>(rows: &mut [Row]) -> &mut [S::c32s] {
    S::as_mut_simd_c32s(rows.as_flattened_mut()).0
}

#[inline(always)]
const fn per_row<S: Simd>() -> usize {
    size_of::<Row>() / size_of::<S::c32s>()
}

/// `line = Σ maps · image`, over the sets that follow one another in both. The image has a row for each of the line's, or one
/// element for all of its lanes.
pub(super) struct Spread<'a> {
    pub line: &'a mut [Row],
    pub maps: &'a [Row],
    pub image: &'a [Complex32],
}

impl WithSimd for Spread<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (len, sets, line) = (self.line.len(), self.maps.len() / self.line.len(), vectors_mut::<S>(self.line));
        for (set, (maps, image)) in
            self.maps.chunks_exact(len).zip(self.image.chunks_exact(self.image.len() / sets)).enumerate()
        {
            let maps = vectors::<S>(maps);
            if image.len() == len {
                for ((line, maps), &pixel) in
                    line.chunks_exact_mut(per_row::<S>()).zip(maps.chunks_exact(per_row::<S>())).zip(image)
                {
                    let pixel = simd.splat_c32s(pixel);
                    for (slot, &map) in line.iter_mut().zip(maps) {
                        *slot =
                            if set == 0 { simd.mul_e_c32s(map, pixel) } else { simd.mul_add_e_c32s(map, pixel, *slot) };
                    }
                }
            } else {
                for ((slot, &map), &pixels) in line.iter_mut().zip(maps).zip(S::as_simd_c32s(image).0) {
                    *slot =
                        if set == 0 { simd.mul_e_c32s(map, pixels) } else { simd.mul_add_e_c32s(map, pixels, *slot) };
                }
            }
        }
    }
}

/// The adjoint of [`Spread`], added to `sums`.
pub(super) struct Collect<'a> {
    pub line: &'a [Row],
    pub maps: &'a [Row],
    pub sums: &'a mut [Complex32],
}

impl WithSimd for Collect<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (len, line) = (self.line.len(), vectors::<S>(self.line));
        let per_set = self.sums.len() / (self.maps.len() / len);
        for (maps, sums) in self.maps.chunks_exact(len).zip(self.sums.chunks_exact_mut(per_set)) {
            let maps = vectors::<S>(maps);
            if per_set == len {
                for ((line, maps), sum) in
                    line.chunks_exact(per_row::<S>()).zip(maps.chunks_exact(per_row::<S>())).zip(sums)
                {
                    let mut lanes = simd.conj_mul_e_c32s(maps[0], line[0]);
                    for part in 1..per_row::<S>() {
                        lanes = simd.conj_mul_add_e_c32s(maps[part], line[part], lanes);
                    }
                    *sum += simd.reduce_sum_c32s(lanes);
                }
            } else {
                for ((&values, &map), sum) in line.iter().zip(maps).zip(S::as_mut_simd_c32s(sums).0) {
                    *sum = simd.conj_mul_add_e_c32s(map, values, *sum);
                }
            }
        }
    }
}

/// Multiplies by one weight for each row, or by one for each part of each lane.
pub(super) struct Weigh<'a> {
    pub line: &'a mut [Row],
    pub weights: &'a [f32],
}

impl WithSimd for Weigh<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let is_uniform = self.weights.len() == self.line.len();
        let line = S::as_mut_simd_f32s(bytemuck::cast_slice_mut(self.line)).0;
        if is_uniform {
            for (row, &weight) in line.chunks_exact_mut(per_row::<S>()).zip(self.weights) {
                for values in row {
                    *values = simd.mul_f32s(*values, simd.splat_f32s(weight));
                }
            }
        } else {
            for (values, &weights) in line.iter_mut().zip(S::as_simd_f32s(self.weights).0) {
                *values = simd.mul_f32s(*values, weights);
            }
        }
    }
}
