//! Arithmetic on 16 complex vectors or matrices at once, one in each SIMD *lane*.
//!
//! Every inner loop runs over the lanes, so that the compiler vectorises it.

use super::problem::SMALLEST;
use crate::Complex32;

/// The matrices that are solved together. As many `f32` fill an AVX-512 register.
pub(super) const LANES: usize = 16;

/// A real number for each lane.
pub(super) type Lanes = [f32; LANES];
/// The real parts, and the imaginary ones, of one element of each lane's matrix or vector.
pub(super) type ComplexLanes = [Lanes; 2];

/// Copies the first of `elements` into one `lane` of `slots`.
pub(super) fn fill_lane(slots: &mut [ComplexLanes], lane: usize, elements: &[Complex32]) {
    for ([re, im], element) in slots.iter_mut().zip(elements) {
        re[lane] = element.re;
        im[lane] = element.im;
    }
}

/// Makes `vector` orthogonal to the `earlier` unit vectors, by the modified Gram-Schmidt process.
#[inline(always)]
pub(super) fn orthogonalise(vector: &mut [ComplexLanes], earlier: &[ComplexLanes]) {
    for other in earlier.chunks_exact(vector.len()) {
        let mut overlap = ComplexLanes::default();
        for (element, part) in other.iter().zip(&*vector) {
            add_product(&mut overlap, element, part, -1.0);
        }
        for part in overlap.as_flattened_mut() {
            *part = -*part;
        }
        for (slot, element) in vector.iter_mut().zip(other) {
            add_product(slot, element, &overlap, 1.0);
        }
    }
}

/// Adds `a b` to `sum`, with `a` conjugated if `sign` is -1.
#[inline(always)]
fn add_product(sum: &mut ComplexLanes, a: &ComplexLanes, b: &ComplexLanes, sign: f32) {
    for lane in 0..LANES {
        sum[0][lane] += a[0][lane] * b[0][lane] - sign * a[1][lane] * b[1][lane];
        sum[1][lane] += a[0][lane] * b[1][lane] + sign * a[1][lane] * b[0][lane];
    }
}

/// Overwrites `product` with the row-major `matrix` times `vector`.
#[inline(always)]
pub(super) fn multiply(matrix: &[ComplexLanes], vector: &[ComplexLanes], product: &mut [ComplexLanes]) {
    for (slot, row) in product.iter_mut().zip(matrix.chunks_exact(vector.len())) {
        let mut sum = ComplexLanes::default();
        for (element, part) in row.iter().zip(vector) {
            add_product(&mut sum, element, part, 1.0);
        }
        *slot = sum;
    }
}

/// The Euclidean length of each lane's vector.
#[inline(always)]
pub(super) fn norm(vector: &[ComplexLanes]) -> Lanes {
    let mut sizes = [0.0; LANES];
    for [re, im] in vector {
        for lane in 0..LANES {
            sizes[lane] += re[lane] * re[lane] + im[lane] * im[lane];
        }
    }
    for size in &mut sizes {
        *size = size.sqrt();
    }
    sizes
}

/// Divides each lane's vector by its size, or sets it to 0 if that size is too small to divide by.
#[inline(always)]
pub(super) fn divide(vector: &mut [ComplexLanes], sizes: &Lanes) {
    let mut inverses = [0.0; LANES];
    for lane in 0..LANES {
        inverses[lane] = if sizes[lane] > SMALLEST { sizes[lane].recip() } else { 0.0 };
    }
    scale(vector, &inverses);
}

/// Multiplies each lane of `elements` by its factor.
#[inline(always)]
pub(super) fn scale(elements: &mut [ComplexLanes], factors: &Lanes) {
    for parts in elements.as_flattened_mut() {
        for lane in 0..LANES {
            parts[lane] *= factors[lane];
        }
        // For AVX-512 the compiler would otherwise vectorise across the elements, with slow gathers and scatters.
        std::hint::black_box(());
    }
}
