//! Which phase encodes of a Cartesian scan are acquired.

use super::{Axis, AxisNames};
use crate::{ArrayRef, Complex32, Result};

/// How far the fully sampled centre reaches along a phase-encoding axis: 24 lines in all.
const CALIBRATION_RADIUS: usize = 12;

/// A pattern of phase encodes to simulate. Readouts are always whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Sampling {
    /// Every one.
    #[default]
    Full,
    /// One `y` line in this many, moving on by one in each frame, and a whole centre besides.
    Regular(usize),
    /// One in this many on average, denser towards a whole centre, and new in each frame.
    VariableDensity(f64),
}

impl Sampling {
    pub(super) fn acceleration(self) -> f64 {
        match self {
            Self::Full => 1.0,
            Self::Regular(step) => step as f64,
            Self::VariableDensity(acceleration) => acceleration,
        }
    }

    /// Whether each of the `y` × `z` encodes of `frame` is acquired, with `y` fastest.
    pub(super) fn encodes(self, [ny, nz]: [usize; 2], frame: usize, random: &mut fastrand::Rng) -> Vec<bool> {
        let from_centre =
            |encode: usize| [(encode % ny, ny), (encode / ny, nz)].map(|(i, len)| i as f64 + 0.5 - (len / 2) as f64);
        let is_central =
            |encode: usize, radius: f64| from_centre(encode).iter().all(|distance| distance.abs() < radius);
        let count = ny * nz;
        match self {
            Self::Full => vec![true; count],
            Self::Regular(step) => {
                let radius = CALIBRATION_RADIUS.min(ny / 8).max(1) as f64;
                (0..count)
                    .map(|encode| (encode % ny) % step == (ny / 2 + frame) % step || is_central(encode, radius))
                    .collect()
            }
            Self::VariableDensity(acceleration) => {
                let wanted = (count as f64 / acceleration).round().max(1.0);
                // The centre takes at most half of the encodes.
                let side = if nz > 1 { (wanted / 2.0).sqrt() } else { wanted / 2.0 };
                let radius = (side / 2.0).clamp(1.0, CALIBRATION_RADIUS as f64);
                // Taking the earliest of exponential waiting times draws by weight, without replacement.
                let mut waits: Vec<(f64, usize)> = (0..count)
                    .map(|encode| {
                        let [y, z] = from_centre(encode);
                        let distance = (2.0 * y / ny as f64).hypot(if nz > 1 { 2.0 * z / nz as f64 } else { 0.0 });
                        let wait = -(1.0 - random.f64()).ln() * (1.0 + 16.0 * distance * distance);
                        (if is_central(encode, radius) { 0.0 } else { wait }, encode)
                    })
                    .collect();
                waits.sort_by(|a, b| a.0.total_cmp(&b.0));
                let mut acquired = vec![false; count];
                waits.iter().take(wanted as usize).for_each(|&(_, encode)| acquired[encode] = true);
                acquired
            }
        }
    }
}

/// The fraction of the positions in `kspace` at which any coil is not zero.
pub fn sampled_fraction(kspace: &ArrayRef<Complex32>, axes: &AxisNames) -> Result<f64> {
    axes.check_cartesian(kspace.shape())?;
    let sampled = kspace.not_equal(Complex32::ZERO).max(axes.position(Axis::Coil).as_slice());
    sampled.cast::<f32>().mean(..).item().map(f64::from)
}
