//! Off-resonance, against the direct sum in double precision. Files of field maps are in `tests/peers/test_off_resonance.py`.

mod operator;
mod scans;

use std::f64::consts::TAU;

use larmor::Complex64;

/// One sample of an `image` of `size`, at the position `k` and at `time`. The image and its frequencies in `hertz` are row-major.
fn direct_sum(image: &[Complex64], hertz: &[f32], size: &[usize], k: &[f32], time: f64) -> Complex64 {
    let mut sum = Complex64::ZERO;
    for (pixel, value) in image.iter().enumerate() {
        let mut cycles = f64::from(hertz[pixel]) * time;
        let mut rest = pixel;
        for axis in (0..size.len()).rev() {
            let from_centre = (rest % size[axis]) as f64 - (size[axis] / 2) as f64;
            cycles += f64::from(k[axis]) * from_centre / size[axis] as f64;
            rest /= size[axis];
        }
        sum += value * Complex64::cis(-TAU * cycles);
    }
    sum / (image.len() as f64).sqrt()
}
