//! Which phase encodes of a simulated Cartesian scan are acquired.
//!
//! Every pattern keeps an ACS region: a fully sampled centre of k-space, from which coil maps can be estimated.

use super::plane::Plane;
use super::poisson_disc;
use crate::{Error, NDArray, Order, Result};

/// How far the ACS region reaches from the centre along a phase-encoding axis, at most: 24 lines in all.
const GREATEST_ACS_RADIUS: usize = 12;
/// With variable density, an encode at the end of an axis is drawn `1 + DENSITY_FALL` times less readily than one at the centre.
const DENSITY_FALL: f64 = 16.0;

/// A pattern of phase encodes to simulate. Readouts are always whole.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Sampling {
    /// Every phase encode.
    #[default]
    Full,
    /// One `y` line in this many, moving on by one in each frame, and a whole centre (the ACS lines) besides.
    Regular(usize),
    /// One encode in this many on average, drawn at random anew in each frame, and denser towards a whole centre.
    VariableDensity(f64),
    /// One encode in this many on average, drawn as with variable density but with no two close together. A phantom with one slice has
    /// the pattern over `x` and `y`, like a plane of a volume.
    PoissonDisc(f64),
}

impl Sampling {
    /// The mask with 1 for each acquired encode, as `y` × `z` × `frames` for the two phase-encoding axes of `size`. With an axis
    /// inserted at 2 for the coils, it broadcasts to a [`Simulation`](crate::mri::Simulation)'s k-space.
    ///
    /// # Errors
    /// If the acceleration is below 1 or not finite, or there is no memory for the mask.
    pub fn mask(self, size: [usize; 2], frames: usize, seed: u64) -> Result<NDArray<u32>> {
        self.mask_with_acs(size, frames, seed, None)
    }

    /// The [mask](Self::mask) with so many `acs_lines` along each axis, or else with the usual number.
    pub(super) fn mask_with_acs(
        self,
        size: [usize; 2],
        frames: usize,
        seed: u64,
        acs_lines: Option<usize>,
    ) -> Result<NDArray<u32>> {
        let acceleration = self.acceleration();
        if !(1.0..f64::INFINITY).contains(&acceleration) {
            return Err(Error::invalid(format!("sampling needs an acceleration of 1 or more, not {acceleration}")));
        }

        let plane = Plane { ny: size[0], nz: size[1] };
        let mut random = fastrand::Rng::with_seed(seed);
        let mut mask = NDArray::zeros(crate::shape![size, frames].with_order(Order::ColumnMajor))?;
        let flags = mask.host_mut()?.into_slice().expect("a new array has no gaps");
        for (frame, flags_of_frame) in flags.chunks_mut(plane.len().max(1)).enumerate() {
            for (flag, is_acquired) in flags_of_frame.iter_mut().zip(self.pattern(plane, frame, acs_lines, &mut random))
            {
                *flag = u32::from(is_acquired);
            }
        }
        Ok(mask)
    }

    fn acceleration(self) -> f64 {
        match self {
            Self::Full => 1.0,
            Self::Regular(step) => step as f64,
            Self::VariableDensity(acceleration) | Self::PoissonDisc(acceleration) => acceleration,
        }
    }

    /// Whether each encode of `plane` is acquired in `frame`.
    fn pattern(self, plane: Plane, frame: usize, acs_lines: Option<usize>, random: &mut fastrand::Rng) -> Vec<bool> {
        let wanted = (plane.len() as f64 / self.acceleration()).round().max(1.0) as usize;
        let acs_lines = acs_lines.unwrap_or(self.usual_acs_lines(plane, wanted));
        match self {
            Self::Full => vec![true; plane.len()],
            Self::Regular(step) => regular(plane, step, frame, acs_lines),
            Self::VariableDensity(_) => variable_density(plane, wanted, acs_lines, random),
            Self::PoissonDisc(_) => poisson_disc::pattern(plane, wanted, acs_lines, random),
        }
    }

    /// The side of the ACS region. That takes up to a quarter of the lines of a regular pattern, and at most half of the `wanted`
    /// encodes of a random one.
    fn usual_acs_lines(self, plane: Plane, wanted: usize) -> usize {
        if let Self::Regular(_) = self {
            return 2 * (plane.ny / 8).clamp(1, GREATEST_ACS_RADIUS);
        }
        let most_encodes = wanted as f64 / 2.0;
        let side = if plane.nz > 1 { most_encodes.sqrt() } else { most_encodes };
        let radius = (side / 2.0 - 0.5).ceil() as usize;
        2 * radius.clamp(1, GREATEST_ACS_RADIUS)
    }
}

/// Acquires one `y` line in `step`, which in the first frame include the middle one, and the `acs_lines`.
fn regular(plane: Plane, step: usize, frame: usize, acs_lines: usize) -> Vec<bool> {
    let first_line = (plane.ny / 2 + frame) % step;
    let is_acquired = |encode: usize| {
        let [y, _] = plane.indices(encode);
        y % step == first_line || plane.is_in_acs(encode, acs_lines)
    };
    (0..plane.len()).map(is_acquired).collect()
}

/// Acquires `wanted` encodes: the ACS region, and others at random with a weight that falls away from the centre.
///
/// Each encode waits for an exponentially distributed time whose rate is its weight. Taking the earliest draws by weight, without
/// replacement.
fn variable_density(plane: Plane, wanted: usize, acs_lines: usize, random: &mut fastrand::Rng) -> Vec<bool> {
    let mut waits = Vec::with_capacity(plane.len());
    for encode in 0..plane.len() {
        let [y, z] = plane.offsets(encode);
        let relative_y = 2.0 * y / plane.ny as f64;
        let relative_z = if plane.nz > 1 { 2.0 * z / plane.nz as f64 } else { 0.0 };
        let distance = relative_y.hypot(relative_z);
        let wait = -(1.0 - random.f64()).ln() * (1.0 + DENSITY_FALL * distance * distance);
        waits.push(Wait { encode, time: if plane.is_in_acs(encode, acs_lines) { 0.0 } else { wait } });
    }
    waits.sort_by(|a, b| a.time.total_cmp(&b.time));

    let mut acquired = vec![false; plane.len()];
    for wait in waits.iter().take(wanted) {
        acquired[wait.encode] = true;
    }
    acquired
}

/// How long one encode waits to be drawn.
struct Wait {
    encode: usize,
    time: f64,
}
