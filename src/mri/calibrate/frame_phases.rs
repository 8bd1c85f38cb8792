//! Turning the frames of a series into phase, so that their average does not cancel, as with phase cycling or inversion recovery.

use crate::{Complex32, Complex64};

/// Frames that correlate less than this have no phase to compare.
const LEAST_CORRELATION: f64 = 0.7;
/// In radians. Motion and drift stay within it, and are left alone.
const ORDINARY_PHASE: f64 = 0.5;

/// What to multiply each of `frames` by. They hold samples near the centre of k-space, and 0 where they have none.
pub(crate) fn turns_into_phase(frames: &[Vec<Complex32>]) -> Vec<Complex32> {
    let energy = |frame: &[Complex32]| frame.iter().map(|&sample| widened(sample).norm_sqr()).sum::<f64>();
    let energies: Vec<f64> = frames.iter().map(|frame| energy(frame)).collect();
    let brightest = (0..frames.len()).max_by(|&a, &b| energies[a].total_cmp(&energies[b])).unwrap_or(0);
    frames.iter().map(|frame| turn_towards(frame, &frames[brightest])).collect()
}

fn turn_towards(frame: &[Complex32], reference: &[Complex32]) -> Complex32 {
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

/// Its square cannot overflow.
fn widened(sample: Complex32) -> Complex64 {
    Complex64::new(sample.re.into(), sample.im.into())
}
