//! Finding out whether a kernel is *separable*: an outer product of one vector, or *factor*, for each axis.

use crate::Complex64;

/// How many roundings the product of the factors may be from the kernel, summed over all weights and relative to their magnitudes.
const ROUNDINGS_IN_ALL: f64 = 4.0;
/// How many roundings any one weight may be off by. That is looser than for all together, because the tails of a Gaussian are less
/// precise, but it keeps a small weight from being lost.
const ROUNDINGS_IN_EACH: f64 = 256.0;

/// The precision that a kernel is used in.
#[derive(Clone, Copy)]
pub(super) struct Precision {
    /// The relative size of one rounding.
    pub epsilon: f64,
    /// The smallest number that has full precision.
    pub smallest: f64,
}

/// The factors of a row-major kernel of `shape`, if their product is the kernel up to rounding. The kernel is not empty.
pub(super) fn factorise(kernel: &[Complex64], shape: &[usize], precision: Precision) -> Option<Vec<Vec<Complex64>>> {
    if !kernel.iter().all(|weight| weight.is_finite()) {
        return None;
    }
    let factors = lines_through_peak(kernel, shape);

    let mut product = vec![Complex64::ONE];
    for factor in &factors {
        product = product.iter().flat_map(|outer| factor.iter().map(move |inner| outer * inner)).collect();
    }

    let mut total = 0.0;
    let mut total_error = 0.0;
    for (weight, rebuilt) in kernel.iter().zip(product) {
        let error = (weight - rebuilt).l1_norm();
        if error > ROUNDINGS_IN_EACH * precision.epsilon * weight.l1_norm() + precision.smallest {
            return None;
        }
        total += weight.l1_norm();
        total_error += error;
    }
    (total_error <= ROUNDINGS_IN_ALL * precision.epsilon * total).then_some(factors)
}

/// The line along each axis through the kernel's greatest weight. All but the first are divided by that weight.
fn lines_through_peak(kernel: &[Complex64], shape: &[usize]) -> Vec<Vec<Complex64>> {
    let mut peak = 0;
    for (place, weight) in kernel.iter().enumerate() {
        if weight.l1_norm() > kernel[peak].l1_norm() {
            peak = place;
        }
    }

    let mut lines = Vec::new();
    let mut stride = kernel.len();
    for &len in shape {
        stride /= len;
        let start = peak - peak / stride % len * stride;
        let mut line: Vec<Complex64> = (0..len).map(|index| kernel[start + index * stride]).collect();
        if !lines.is_empty() && kernel[peak] != Complex64::ZERO {
            for weight in &mut line {
                *weight = weight.fdiv(kernel[peak]);
            }
        }
        lines.push(line);
    }
    lines
}
