//! Where an image's voxels are.

/// The code for coordinates that are the scanner's.
const SCANNER: i32 = 1;

/// The size and the place of an image's voxels, as NIfTI keeps them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Geometry {
    /// The step along each axis: millimetres for the first three, and seconds for the fourth. It ends with those of
    /// space if the time step is not known, and a file that is written with it then states none.
    pub voxel_size: Vec<f64>,
    /// The rows that take `[i, j, k, 1]` to millimetres towards the subject's right, front and head.
    pub affine: Option<[[f64; 4]; 3]>,
    /// NIfTI's code for whose coordinates those are, such as an atlas's.
    pub(super) space: i32,
    /// The fourth step of the file that this was read from, if the file does not say that it is a time.
    pub(super) untimed_step: Option<UntimedStep>,
}

/// A step in other units than time, or in none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct UntimedStep {
    pub step: f64,
    /// NIfTI's code, such as that for hertz. It is 0 for unknown units.
    pub units: u8,
}

impl Geometry {
    /// Voxels of a known size and no known orientation. Further axes of space have steps of 1.
    pub fn new(voxel_size: &[f64]) -> Self {
        Self { voxel_size: voxel_size.to_vec(), affine: None, space: SCANNER, untimed_step: None }
    }

    /// Adds the position and the orientation.
    pub fn with_affine(self, affine: [[f64; 4]; 3]) -> Self {
        Self { affine: Some(affine), ..self }
    }
}

/// A rotation as the last three parts of a unit quaternion whose first is not negative, with -1 to mirror the third axis.
pub(super) struct Rotation {
    pub quaternion: [f64; 3],
    pub handedness: f64,
}

impl Rotation {
    pub fn affine(&self, steps: [f64; 3], origin: [f64; 3]) -> [[f64; 4]; 3] {
        let squares: f64 = self.quaternion.iter().map(|part| part * part).sum();
        // Rounding to single precision leaves a half turn a little off either way.
        let (a, norm) = if squares > 1.0 - 1e-7 { (0.0, squares.sqrt()) } else { ((1.0 - squares).sqrt(), 1.0) };
        let [b, c, d] = self.quaternion.map(|part| part / norm);
        let turn = [
            [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c)],
            [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b)],
            [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c],
        ];
        let steps = [steps[0], steps[1], steps[2] * self.handedness];
        std::array::from_fn(|row| {
            std::array::from_fn(|at| if at < 3 { turn[row][at] * steps[at] } else { origin[row] })
        })
    }

    /// That of `affine`, if it is a rotation of voxels of the size `steps`, without shear.
    pub fn of(affine: &[[f64; 4]; 3], steps: [f64; 3]) -> Option<Self> {
        [1.0, -1.0].into_iter().find_map(|handedness| {
            let r = |row: usize, at: usize| affine[row][at] / steps[at] * if at == 2 { handedness } else { 1.0 };
            let [xx, yy, zz] = [0, 1, 2].map(|axis| r(axis, axis));
            let [x, y, z] = [r(2, 1) - r(1, 2), r(0, 2) - r(2, 0), r(1, 0) - r(0, 1)];
            let [xy, xz, yz] = [r(0, 1) + r(1, 0), r(0, 2) + r(2, 0), r(1, 2) + r(2, 1)];
            // Each row is the quaternion times four times one of its parts. The largest is the most exact.
            let multiples = [
                [1.0 + xx + yy + zz, x, y, z],
                [x, 1.0 + xx - yy - zz, xy, xz],
                [y, xy, 1.0 - xx + yy - zz, yz],
                [z, xz, yz, 1.0 - xx - yy + zz],
            ];
            let best = multiples[(0..4).max_by(|&a, &b| multiples[a][a].total_cmp(&multiples[b][b]))?];
            let norm = best.iter().map(|part| part * part).sum::<f64>().sqrt().copysign(best[0]);
            let rotation = Self { quaternion: [1, 2, 3].map(|part| best[part] / norm), handedness };
            let back = rotation.affine(steps, [0.0; 3]);
            (0..9)
                .all(|at| (back[at / 3][at % 3] - affine[at / 3][at % 3]).abs() <= 1e-3 * steps[at % 3])
                .then_some(rotation)
        })
    }
}
