//! Giving the frames of a series a common phase, so that their average does not cancel, as it would with phase cycling or inversion
//! recovery.
//!
//! Each frame is compared with the brightest, over the samples that both have. It is turned by the phase of their inner product, but
//! only if they are alike and that phase is large.

use crate::{Complex32, Complex64};

/// Frames that correlate less than this have no phase to compare.
const LEAST_CORRELATION: f64 = 0.7;
/// Motion and drift stay within this phase, in radians, and are left alone.
const ORDINARY_PHASE: f64 = 0.5;

/// The phase factor to multiply each of `frames` by. They hold samples near the centre of k-space, and 0 where they have none.
pub(crate) fn turns_into_phase(frames: &[Vec<Complex32>]) -> Vec<Complex32> {
    let energies: Vec<f64> = frames.iter().map(|frame| energy(frame)).collect();
    let brightest = (0..frames.len()).max_by(|&a, &b| energies[a].total_cmp(&energies[b])).unwrap_or(0);
    frames.iter().map(|frame| phase_factor(frame, &frames[brightest])).collect()
}

/// The sum of the squared magnitudes of a `frame`'s samples.
fn energy(frame: &[Complex32]) -> f64 {
    frame.iter().map(|&sample| widened(sample).norm_sqr()).sum()
}

/// The factor that brings `frame` into phase with `reference`, or 1 if it is to be left alone.
fn phase_factor(frame: &[Complex32], reference: &[Complex32]) -> Complex32 {
    let mut overlap = Complex64::ZERO;
    let mut own_energy = 0.0;
    let mut reference_energy = 0.0;
    for (&own, &other) in frame.iter().zip(reference) {
        if own != Complex32::ZERO && other != Complex32::ZERO {
            overlap += widened(own).conj() * widened(other);
            own_energy += widened(own).norm_sqr();
            reference_energy += widened(other).norm_sqr();
        }
    }

    let is_comparable = overlap.norm() > LEAST_CORRELATION * (own_energy * reference_energy).sqrt();
    if is_comparable && overlap.arg().abs() > ORDINARY_PHASE {
        Complex32::cis(overlap.arg() as f32)
    } else {
        Complex32::ONE
    }
}

/// `sample` in double precision, in which its square cannot overflow.
fn widened(sample: Complex32) -> Complex64 {
    Complex64::new(sample.re.into(), sample.im.into())
}
