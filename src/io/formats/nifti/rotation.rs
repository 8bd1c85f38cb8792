//! NIfTI's compact form of an orientation, and its conversion to and from an affine matrix.

/// How far an affine may be from a pure rotation, as a share of the voxel's size.
const SHEAR_TOLERANCE: f64 = 1e-3;

/// A rotation, with or without a mirror.
pub(super) struct Rotation {
    /// The last three parts of a unit quaternion whose first part is not negative.
    pub quaternion: [f64; 3],
    /// 1, or -1 if the third axis is mirrored.
    pub handedness: f64,
}

impl Rotation {
    /// The affine of voxels of the size `steps`, turned by this rotation, with the first at `origin`.
    pub fn affine(&self, steps: [f64; 3], origin: [f64; 3]) -> [[f64; 4]; 3] {
        let squares: f64 = self.quaternion.iter().map(|part| part * part).sum();
        // Rounding to single precision leaves a half turn a little off either way.
        let is_half_turn = squares > 1.0 - 1e-7;
        let a = if is_half_turn { 0.0 } else { (1.0 - squares).sqrt() };
        let norm = if is_half_turn { squares.sqrt() } else { 1.0 };
        let [b, c, d] = self.quaternion.map(|part| part / norm);
        let turn = [
            [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c)],
            [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b)],
            [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c],
        ];

        let steps = [steps[0], steps[1], steps[2] * self.handedness];
        std::array::from_fn(|row| {
            [turn[row][0] * steps[0], turn[row][1] * steps[1], turn[row][2] * steps[2], origin[row]]
        })
    }

    /// The rotation in `affine`, if that turns voxels of the size `steps` without shearing them.
    pub fn of(affine: &[[f64; 4]; 3], steps: [f64; 3]) -> Option<Self> {
        let candidates = [1.0, -1.0].map(|handedness| Self::nearest(affine, steps, handedness));
        candidates.into_iter().find(|rotation| rotation.reproduces(affine, steps))
    }

    /// The rotation that `affine` would be, if it were one of this `handedness`.
    fn nearest(affine: &[[f64; 4]; 3], steps: [f64; 3], handedness: f64) -> Self {
        let turn = |row: usize, column: usize| {
            affine[row][column] / steps[column] * if column == 2 { handedness } else { 1.0 }
        };
        let [xx, yy, zz] = [0, 1, 2].map(|axis| turn(axis, axis));
        let x = turn(2, 1) - turn(1, 2);
        let y = turn(0, 2) - turn(2, 0);
        let z = turn(1, 0) - turn(0, 1);
        let xy = turn(0, 1) + turn(1, 0);
        let xz = turn(0, 2) + turn(2, 0);
        let yz = turn(1, 2) + turn(2, 1);

        // Each row is the quaternion times four times one of its parts. The largest is the most exact.
        let multiples = [
            [1.0 + xx + yy + zz, x, y, z],
            [x, 1.0 + xx - yy - zz, xy, xz],
            [y, xy, 1.0 - xx + yy - zz, yz],
            [z, xz, yz, 1.0 - xx - yy + zz],
        ];
        let largest = (0..4).max_by(|&a, &b| multiples[a][a].total_cmp(&multiples[b][b]));
        let best = multiples[largest.expect("there are four rows")];
        let norm = best.iter().map(|part| part * part).sum::<f64>().sqrt().copysign(best[0]);
        Self { quaternion: [1, 2, 3].map(|part| best[part] / norm), handedness }
    }

    /// Whether this rotation gives `affine` back, apart from the origin.
    fn reproduces(&self, affine: &[[f64; 4]; 3], steps: [f64; 3]) -> bool {
        let back = self.affine(steps, [0.0; 3]);
        let agrees = |row: usize, column: usize| {
            (back[row][column] - affine[row][column]).abs() <= SHEAR_TOLERANCE * steps[column]
        };
        (0..3).all(|row| (0..3).all(|column| agrees(row, column)))
    }
}
