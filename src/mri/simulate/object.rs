//! The simulated head and the coils around it, as functions of a position from -1 to 1 on each axis.
//!
//! The head is a sum of ellipsoids, as Shepp and Logan's phantom is. Three of them pulse over a series, which gives it motion.
//! Or else it keeps still and relaxes: each position then has the T1 and the T2 of the innermost ellipsoid that it lies in.

use std::f64::consts::TAU;

use crate::Complex64;
use crate::mri::RelaxationModel;

/// The distance of the coils from the head's axis.
const COIL_RING_RADIUS: f64 = 1.3;

struct Ellipsoid {
    /// What it adds to the density of the ellipsoids that it lies in.
    density: f64,
    centre: [f64; 3],
    radii: [f64; 3],
    /// Its rotation in the x-y plane, in radians.
    tilt: f64,
    /// The share of its size by which it swells and shrinks over a series.
    pulse: f64,
}

const HEAD: [Ellipsoid; 11] = [
    // Scalp, skull, brain and white matter.
    Ellipsoid { density: 0.9, centre: [0.0, 0.0, 0.0], radii: [0.9, 0.72, 0.86], tilt: 0.0, pulse: 0.0 },
    Ellipsoid { density: -0.8, centre: [0.0, 0.0, 0.0], radii: [0.85, 0.67, 0.81], tilt: 0.0, pulse: 0.0 },
    Ellipsoid { density: 0.35, centre: [0.0, 0.0, 0.0], radii: [0.81, 0.63, 0.77], tilt: 0.0, pulse: 0.0 },
    Ellipsoid { density: 0.15, centre: [0.02, 0.0, 0.0], radii: [0.68, 0.51, 0.62], tilt: 0.0, pulse: 0.0 },
    // The two ventricles.
    Ellipsoid { density: -0.45, centre: [-0.02, -0.17, 0.0], radii: [0.32, 0.085, 0.25], tilt: -0.22, pulse: 0.25 },
    Ellipsoid { density: -0.45, centre: [-0.02, 0.17, 0.0], radii: [0.28, 0.075, 0.25], tilt: 0.22, pulse: 0.25 },
    // Bright spots, from large to small.
    Ellipsoid { density: 0.3, centre: [-0.48, 0.05, 0.05], radii: [0.1, 0.14, 0.2], tilt: 0.4, pulse: -0.2 },
    Ellipsoid { density: 0.2, centre: [0.3, 0.36, -0.02], radii: [0.06, 0.06, 0.1], tilt: 0.0, pulse: 0.0 },
    Ellipsoid { density: 0.25, centre: [0.52, -0.12, 0.0], radii: [0.04, 0.04, 0.08], tilt: 0.0, pulse: 0.0 },
    Ellipsoid { density: 0.25, centre: [0.52, 0.0, 0.0], radii: [0.027, 0.027, 0.06], tilt: 0.0, pulse: 0.0 },
    Ellipsoid { density: 0.25, centre: [0.52, 0.09, 0.0], radii: [0.018, 0.018, 0.04], tilt: 0.0, pulse: 0.0 },
];

/// Relaxation times, in milliseconds.
struct Tissue {
    t1: f64,
    t2: f64,
}

/// The tissue of each ellipsoid of [`HEAD`].
const TISSUES: [Tissue; HEAD.len()] = [
    // Scalp, skull, brain and white matter.
    Tissue { t1: 380.0, t2: 60.0 },
    Tissue { t1: 550.0, t2: 35.0 },
    Tissue { t1: 1300.0, t2: 100.0 },
    Tissue { t1: 850.0, t2: 70.0 },
    // The two ventricles.
    Tissue { t1: 3000.0, t2: 300.0 },
    Tissue { t1: 3000.0, t2: 300.0 },
    // Bright spots, from large to small.
    Tissue { t1: 1700.0, t2: 150.0 },
    Tissue { t1: 500.0, t2: 45.0 },
    Tissue { t1: 1200.0, t2: 120.0 },
    Tissue { t1: 300.0, t2: 25.0 },
    Tissue { t1: 2000.0, t2: 200.0 },
];

/// An ellipsoid at one moment, with what need not be computed anew for each pixel.
struct EllipsoidAtTime {
    at_rest: Ellipsoid,
    sin_tilt: f64,
    cos_tilt: f64,
    /// What its radii are multiplied by at this moment.
    swelling: f64,
}

impl EllipsoidAtTime {
    /// The ellipsoid as it has swollen at `time`, which runs from 0 to 1 over one pulse.
    fn new(at_rest: Ellipsoid, time: f64) -> Self {
        let (sin_tilt, cos_tilt) = at_rest.tilt.sin_cos();
        let swelling = 1.0 + at_rest.pulse * (TAU * time).sin();
        Self { at_rest, sin_tilt, cos_tilt, swelling }
    }

    fn contains(&self, position: [f64; 3]) -> bool {
        let Ellipsoid { centre, radii, .. } = self.at_rest;
        let dx = position[0] - centre[0];
        let dy = position[1] - centre[1];
        let dz = position[2] - centre[2];

        // The position along the ellipsoid's own axes, in units of its radii.
        let u = (self.cos_tilt * dx + self.sin_tilt * dy) / radii[0];
        let v = (self.cos_tilt * dy - self.sin_tilt * dx) / radii[1];
        let w = dz / radii[2];
        u.powi(2) + v.powi(2) + w.powi(2) <= self.swelling * self.swelling
    }
}

/// The head at `time`, which runs from 0 to 1 over a series, as a function of position. Its peak is near 1.
pub(crate) fn head(time: f64) -> impl Fn([f64; 3]) -> Complex64 {
    let ellipsoids = HEAD.map(|ellipsoid| EllipsoidAtTime::new(ellipsoid, time));
    move |position| head_value(&ellipsoids, position)
}

/// The T2 or the T1 of the head at rest, as `model` has it, as a function of position. It is in milliseconds, and `None` outside the head.
pub(crate) fn relaxation_time(model: RelaxationModel) -> impl Fn([f64; 3]) -> Option<f64> {
    let ellipsoids = HEAD.map(|ellipsoid| EllipsoidAtTime::new(ellipsoid, 0.0));
    move |position| {
        let innermost = ellipsoids.iter().rposition(|each| each.contains(position))?;
        Some(match model {
            RelaxationModel::T2 => TISSUES[innermost].t2,
            RelaxationModel::InversionRecovery => TISSUES[innermost].t1,
        })
    }
}

/// The sum of `ellipsoids` at `position`, with a gentle shading and a smooth phase, as a real image has.
fn head_value(ellipsoids: &[EllipsoidAtTime], position: [f64; 3]) -> Complex64 {
    let density: f64 = ellipsoids.iter().filter(|each| each.contains(position)).map(|each| each.at_rest.density).sum();
    let [x, y, z] = position;
    let shading = 1.0 - 0.1 * x + 0.06 * y;
    let phase = 0.7 * x - 0.4 * y + 0.5 * x * y + 0.3 * z;
    Complex64::from_polar(density * shading, phase)
}

/// The sensitivity at `position` of one of `count` coils on a ring around the head. In a volume they lie alternately above and below
/// its middle.
pub(crate) fn sensitivity(coil: usize, count: usize, is_volume: bool, position: [f64; 3]) -> Complex64 {
    let angle = TAU * coil as f64 / count as f64;
    let (sin, cos) = angle.sin_cos();
    let coil_x = COIL_RING_RADIUS * cos;
    let coil_y = COIL_RING_RADIUS * sin;
    let coil_z = if is_volume { 0.5 - (coil % 2) as f64 } else { 0.0 };

    // The magnitude falls as the field on the axis of a current loop does, and the phase grows across that axis.
    let [x, y, z] = position;
    let distance_sq = (x - coil_x).powi(2) + (y - coil_y).powi(2) + (z - coil_z).powi(2);
    let magnitude = (0.3 + distance_sq).powf(-1.5);
    let phase = angle + 1.2 * (y * cos - x * sin) + 0.5 * z * coil_z;
    Complex64::from_polar(magnitude, phase)
}
