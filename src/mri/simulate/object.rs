//! The simulated head and the coils around it, as functions of a position from -1 to 1 on each axis.

use std::f64::consts::TAU;

use crate::Complex64;

struct Ellipsoid {
    /// What it adds to those that it lies in.
    density: f64,
    centre: [f64; 3],
    radii: [f64; 3],
    /// In the x-y plane, in radians.
    tilt: f64,
    /// How much it swells and shrinks over a series.
    pulse: f64,
}

const fn still(density: f64, centre: [f64; 3], radii: [f64; 3], tilt: f64) -> Ellipsoid {
    Ellipsoid { density, centre, radii, tilt, pulse: 0.0 }
}

/// Scalp, skull, brain and white matter, two ventricles, and some spots.
const HEAD: [Ellipsoid; 11] = [
    still(0.9, [0.0, 0.0, 0.0], [0.9, 0.72, 0.86], 0.0),
    still(-0.8, [0.0, 0.0, 0.0], [0.85, 0.67, 0.81], 0.0),
    still(0.35, [0.0, 0.0, 0.0], [0.81, 0.63, 0.77], 0.0),
    still(0.15, [0.02, 0.0, 0.0], [0.68, 0.51, 0.62], 0.0),
    Ellipsoid { pulse: 0.25, ..still(-0.45, [-0.02, -0.17, 0.0], [0.32, 0.085, 0.25], -0.22) },
    Ellipsoid { pulse: 0.25, ..still(-0.45, [-0.02, 0.17, 0.0], [0.28, 0.075, 0.25], 0.22) },
    Ellipsoid { pulse: -0.2, ..still(0.3, [-0.48, 0.05, 0.05], [0.1, 0.14, 0.2], 0.4) },
    still(0.2, [0.3, 0.36, -0.02], [0.06, 0.06, 0.1], 0.0),
    still(0.25, [0.52, -0.12, 0.0], [0.04, 0.04, 0.08], 0.0),
    still(0.25, [0.52, 0.0, 0.0], [0.027, 0.027, 0.06], 0.0),
    still(0.25, [0.52, 0.09, 0.0], [0.018, 0.018, 0.04], 0.0),
];

/// The head at `time`, from 0 to 1 over a series: shaded, with a smooth phase and a peak near 1.
pub(crate) fn head(time: f64) -> impl Fn([f64; 3]) -> Complex64 {
    let shapes = HEAD.map(|each| (each.tilt.sin_cos(), 1.0 + each.pulse * (TAU * time).sin(), each));
    move |[x, y, z]| {
        let holding = shapes.iter().filter(|((sin, cos), size, each)| {
            let [dx, dy, dz] = [x - each.centre[0], y - each.centre[1], z - each.centre[2]];
            let along_radii = [cos * dx + sin * dy, cos * dy - sin * dx, dz];
            along_radii.iter().zip(each.radii).map(|(length, radius)| (length / radius).powi(2)).sum::<f64>()
                <= size * size
        });
        let density: f64 = holding.map(|(.., each)| each.density).sum();
        Complex64::from_polar(density * (1.0 - 0.1 * x + 0.06 * y), 0.7 * x - 0.4 * y + 0.5 * x * y + 0.3 * z)
    }
}

/// The smooth sensitivity of one of `count` coils on a ring. In a volume they lie alternately above and below.
pub(crate) fn sensitivity(coil: usize, count: usize, is_volume: bool, [x, y, z]: [f64; 3]) -> Complex64 {
    let angle = TAU * coil as f64 / count as f64;
    let (sin, cos) = angle.sin_cos();
    let height = if is_volume { 0.5 - (coil % 2) as f64 } else { 0.0 };
    let distance_squared = (x - 1.3 * cos).powi(2) + (y - 1.3 * sin).powi(2) + (z - height).powi(2);
    Complex64::from_polar((0.3 + distance_squared).powf(-1.5), angle + 1.2 * (y * cos - x * sin) + 0.5 * z * height)
}
