//! Arithmetic on the columns of several matrices at once, one matrix in each *lane* of a SIMD register.
//!
//! Everything here is inlined, so that it is compiled with the instruction set of its caller.

use pulp::Simd;

/// A complex number for each lane: all the real parts, and then all the imaginary ones.
pub(super) type Element<S> = [<S as Simd>::f32s; 2];

/// Columns have a multiple of this many rows. Each of those has its own sums in [`dot`], so that they do not wait for each other.
pub(super) const ROWS_AT_ONCE: usize = 2;

/// Whether `mask` is true in any lane.
#[inline(always)]
pub(super) fn any<S: Simd>(simd: S, mask: S::m32s) -> bool {
    simd.first_true_m32s(mask) < S::F32_LANES
}

/// `1 / value` in the lanes where `mask` is true, and 0 in the others.
#[inline(always)]
pub(super) fn reciprocal_where<S: Simd>(simd: S, mask: S::m32s, value: S::f32s) -> S::f32s {
    simd.select_f32s(mask, simd.div_f32s(simd.splat_f32s(1.0), value), simd.splat_f32s(0.0))
}

#[inline(always)]
pub(super) fn conj<S: Simd>(simd: S, [re, im]: Element<S>) -> Element<S> {
    [re, simd.neg_f32s(im)]
}

#[inline(always)]
pub(super) fn scaled<S: Simd>(simd: S, [re, im]: Element<S>, factor: S::f32s) -> Element<S> {
    [simd.mul_f32s(re, factor), simd.mul_f32s(im, factor)]
}

/// `sum + a b`.
#[inline(always)]
pub(super) fn plus_product<S: Simd>(simd: S, sum: Element<S>, a: Element<S>, b: Element<S>) -> Element<S> {
    let re = simd.mul_add_e_f32s(a[0], b[0], sum[0]);
    let im = simd.mul_add_e_f32s(a[0], b[1], sum[1]);
    [simd.negate_mul_add_e_f32s(a[1], b[1], re), simd.mul_add_e_f32s(a[1], b[0], im)]
}

/// The sum of the squared magnitudes.
#[inline(always)]
pub(super) fn norm_sq<S: Simd>(simd: S, column: &[Element<S>]) -> S::f32s {
    let mut sums = [simd.splat_f32s(0.0); 4];
    for [upper, lower] in column.as_chunks::<ROWS_AT_ONCE>().0 {
        sums[0] = simd.mul_add_e_f32s(upper[0], upper[0], sums[0]);
        sums[1] = simd.mul_add_e_f32s(upper[1], upper[1], sums[1]);
        sums[2] = simd.mul_add_e_f32s(lower[0], lower[0], sums[2]);
        sums[3] = simd.mul_add_e_f32s(lower[1], lower[1], sums[3]);
    }
    simd.add_f32s(simd.add_f32s(sums[0], sums[1]), simd.add_f32s(sums[2], sums[3]))
}

/// The inner product `leftᴴ right`.
#[inline(always)]
pub(super) fn dot<S: Simd>(simd: S, left: &[Element<S>], right: &[Element<S>]) -> Element<S> {
    let mut upper = [simd.splat_f32s(0.0); 4];
    let mut lower = upper;
    for (a, b) in left.as_chunks::<ROWS_AT_ONCE>().0.iter().zip(right.as_chunks::<ROWS_AT_ONCE>().0) {
        upper = plus_products_of_parts(simd, upper, a[0], b[0]);
        lower = plus_products_of_parts(simd, lower, a[1], b[1]);
    }
    let re = simd.add_f32s(simd.add_f32s(upper[0], lower[0]), simd.add_f32s(upper[1], lower[1]));
    let im = simd.sub_f32s(simd.add_f32s(upper[2], lower[2]), simd.add_f32s(upper[3], lower[3]));
    [re, im]
}

/// Adds to `sums` the products of the parts of `a` and `b`: real by real, imaginary by imaginary, and the two mixed ones.
#[inline(always)]
fn plus_products_of_parts<S: Simd>(simd: S, sums: [S::f32s; 4], a: Element<S>, b: Element<S>) -> [S::f32s; 4] {
    [
        simd.mul_add_e_f32s(a[0], b[0], sums[0]),
        simd.mul_add_e_f32s(a[1], b[1], sums[1]),
        simd.mul_add_e_f32s(a[0], b[1], sums[2]),
        simd.mul_add_e_f32s(a[1], b[0], sums[3]),
    ]
}

/// Adds `factor` times `column` to `target`.
#[inline(always)]
pub(super) fn add_multiple<S: Simd>(simd: S, target: &mut [Element<S>], factor: Element<S>, column: &[Element<S>]) {
    let pairs = target.as_chunks_mut::<ROWS_AT_ONCE>().0;
    for (slots, elements) in pairs.iter_mut().zip(column.as_chunks::<ROWS_AT_ONCE>().0) {
        slots[0] = plus_product(simd, slots[0], factor, elements[0]);
        slots[1] = plus_product(simd, slots[1], factor, elements[1]);
    }
}

/// Multiplies `column` by a real `factor`.
#[inline(always)]
pub(super) fn scale<S: Simd>(simd: S, column: &mut [Element<S>], factor: S::f32s) {
    for element in column {
        *element = scaled(simd, *element, factor);
    }
}
