//! Which phase encodes of a Cartesian scan are acquired.

use crate::{Error, NDArray, Order, Result};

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
    /// The same, but with no two close together. A phantom with one slice has it over `x` and `y`, like a plane of a volume.
    PoissonDisc(f64),
}

impl Sampling {
    /// 1 for each acquired encode, as `y` × `z` × `frames` for the two phase-encoding axes of `size`. With an axis
    /// inserted at 2 for the coils, it broadcasts to a [`Simulation`](crate::mri::Simulation)'s k-space.
    pub fn mask(self, size: [usize; 2], frames: usize, seed: u64) -> Result<NDArray<u32>> {
        if !(1.0..f64::INFINITY).contains(&self.acceleration()) {
            return Err(Error::invalid(format!(
                "sampling needs an acceleration of 1 or more, not {}",
                self.acceleration()
            )));
        }
        let (mut mask, mut random) = (
            NDArray::zeros((crate::shape![size, frames].lengths(), Order::ColumnMajor))?,
            fastrand::Rng::with_seed(seed),
        );
        let slots = mask.host_mut()?.into_slice().expect("a new array has no gaps");
        for (frame, slots) in slots.chunks_mut((size[0] * size[1]).max(1)).enumerate() {
            slots
                .iter_mut()
                .zip(self.encodes(size, frame, &mut random))
                .for_each(|(slot, acquired)| *slot = acquired.into());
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

    /// Whether each of the `y` × `z` encodes of `frame` is acquired, with `y` fastest.
    fn encodes(self, [ny, nz]: [usize; 2], frame: usize, random: &mut fastrand::Rng) -> Vec<bool> {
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
            Self::VariableDensity(acceleration) | Self::PoissonDisc(acceleration) => {
                let wanted = (count as f64 / acceleration).round().max(1.0);
                // The centre takes at most half of the encodes.
                let side = if nz > 1 { (wanted / 2.0).sqrt() } else { wanted / 2.0 };
                let radius = (side / 2.0).clamp(1.0, CALIBRATION_RADIUS as f64);
                if matches!(self, Self::PoissonDisc(_)) {
                    return poisson_disc([ny, nz], wanted as usize, &|encode| is_central(encode, radius), random);
                }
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

/// Throws darts in a random sequence, each of which keeps others a distance away that grows towards the edge of k-space. The
/// distance is bisected until about `wanted` stay.
fn poisson_disc(
    [ny, nz]: [usize; 2],
    wanted: usize,
    is_central: &dyn Fn(usize) -> bool,
    random: &mut fastrand::Rng,
) -> Vec<bool> {
    let mut darts: Vec<usize> = (0..ny * nz).filter(|&encode| !is_central(encode)).collect();
    random.shuffle(&mut darts);
    // Distances on a grid come in steps, which this blurs so that any count can be met.
    let blurs: Vec<f64> = darts.iter().map(|_| 0.85 + 0.3 * random.f64()).collect();
    let throw = |scale: f64| {
        let mut acquired: Vec<bool> = (0..ny * nz).map(is_central).collect();
        for (&dart, blur) in darts.iter().zip(&blurs) {
            let (y, z) = (dart % ny, dart / ny);
            let [from_y, from_z] =
                [(y, ny), (z, nz)].map(|(index, len)| 2.0 * (index as f64 - (len / 2) as f64) / len as f64);
            let radius = scale * blur * (1.0 + 2.0 * from_y.hypot(from_z));
            let near =
                |index: usize, len: usize| index.saturating_sub(radius as usize)..len.min(index + radius as usize + 1);
            let is_close = |other_y: usize, other_z: usize| {
                ((y.abs_diff(other_y).pow(2) + z.abs_diff(other_z).pow(2)) as f64) < radius * radius
            };
            acquired[dart] = !near(z, nz).any(|other_z| {
                near(y, ny).any(|other_y| acquired[other_z * ny + other_y] && is_close(other_y, other_z))
            });
        }
        acquired
    };
    let (mut dense, mut sparse) = (0.0, (ny * nz) as f64 / wanted as f64);
    for _ in 0..14 {
        let middle = (dense + sparse) / 2.0;
        *(if throw(middle).into_iter().filter(|&acquired| acquired).count() >= wanted {
            &mut dense
        } else {
            &mut sparse
        }) = middle;
    }
    throw(dense)
}
