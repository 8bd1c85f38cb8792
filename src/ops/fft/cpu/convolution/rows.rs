//! The multiplications around a convolution's FFTs: by the coil maps, by the weights, and by the conjugate maps.
//!
//! A line is made of *rows* of eight *lanes*. The lanes hold either eight coils of one image, or one coil of eight
//! images.

use pulp::{Simd, WithSimd};

use crate::Complex32;

/// The complex numbers in a row. They fill a cache line, as a row of an FFT's tile does.
pub(super) const LANES: usize = 8;
pub(super) type Row = [Complex32; LANES];

/// Views `rows` as SIMD vectors.
#[inline(always)]
pub(super) fn vectors<S: Simd>(rows: &[Row]) -> &[S::c32s] {
    S::as_simd_c32s(rows.as_flattened()).0
}

#[inline(always)]
pub(super) fn vectors_mut<S: Simd>(rows: &mut [Row]) -> &mut [S::c32s] {
    S::as_mut_simd_c32s(rows.as_flattened_mut()).0
}

#[inline(always)]
pub(super) const fn vectors_per_row<S: Simd>() -> usize {
    size_of::<Row>() / size_of::<S::c32s>()
}

/// Makes a line of the coil images: `line = Σ maps · image`, summed over the sets, which follow one another in both.
///
/// The image has one pixel for each row if the lanes are coils, and a whole row if they are images.
pub(super) struct ApplyMaps<'a> {
    pub line: &'a mut [Row],
    pub maps: &'a [Row],
    pub image: &'a [Complex32],
}

impl WithSimd for ApplyMaps<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let len = self.line.len();
        let sets = self.maps.len() / len;
        let line = vectors_mut::<S>(self.line);
        let image_of_each_set = self.image.chunks_exact(self.image.len() / sets);
        for (set, (maps, image)) in self.maps.chunks_exact(len).zip(image_of_each_set).enumerate() {
            let maps = vectors::<S>(maps);
            let lanes_are_coils = image.len() == len;
            if lanes_are_coils {
                for ((line, maps), &pixel) in line
                    .chunks_exact_mut(vectors_per_row::<S>())
                    .zip(maps.chunks_exact(vectors_per_row::<S>()))
                    .zip(image)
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

/// Adds `conj(maps) · line` to the `sums` of each set, which is the adjoint of [`ApplyMaps`].
///
/// The sums have one pixel for each row if the lanes are coils, and a whole row if they are images.
pub(super) struct ApplyMapsAdjoint<'a> {
    pub line: &'a [Row],
    pub maps: &'a [Row],
    pub sums: &'a mut [Complex32],
}

impl WithSimd for ApplyMapsAdjoint<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let len = self.line.len();
        let line = vectors::<S>(self.line);
        let per_set = self.sums.len() / (self.maps.len() / len);
        for (maps, sums) in self.maps.chunks_exact(len).zip(self.sums.chunks_exact_mut(per_set)) {
            let maps = vectors::<S>(maps);
            let lanes_are_coils = per_set == len;
            if lanes_are_coils {
                for ((line, maps), sum) in
                    line.chunks_exact(vectors_per_row::<S>()).zip(maps.chunks_exact(vectors_per_row::<S>())).zip(sums)
                {
                    let mut lanes = simd.conj_mul_e_c32s(maps[0], line[0]);
                    for part in 1..vectors_per_row::<S>() {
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

/// Multiplies a line by real weights: one for each row, or one for the real and the imaginary part of each lane.
pub(super) struct ApplyWeights<'a> {
    pub line: &'a mut [Row],
    pub weights: &'a [f32],
}

impl WithSimd for ApplyWeights<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let is_uniform = self.weights.len() == self.line.len();
        let line = S::as_mut_simd_f32s(bytemuck::cast_slice_mut(self.line)).0;
        if is_uniform {
            for (row, &weight) in line.chunks_exact_mut(vectors_per_row::<S>()).zip(self.weights) {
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
