//! Turning a NIfTI volume so that it lies as a scan's image does. Converters from DICOM flip axes and swap them, and say so in the affine.

use crate::io::Geometry;
use crate::{NDArray, Result};

/// Two grids are the same if no voxel is further from its counterpart than about this many voxels. Programs differ by half a voxel in
/// where they put the centre of the field of view.
const SLACK: f64 = 1.0;

/// From a voxel's indices to its place in millimetres.
type Affine = [[f64; 4]; 3];

/// `volume`, whose geometry is `own`, with its first three axes swapped and flipped to those of an image of `size` with the geometry
/// `wanted`. It stays as it is if either states no orientation, and with a warning if their voxels are not in the same places.
pub(super) fn like_image(
    mut volume: NDArray<f32>,
    own: &Geometry,
    wanted: &Geometry,
    size: [usize; 3],
    remarks: &mut Vec<String>,
) -> Result<NDArray<f32>> {
    let (Some(own), Some(wanted)) = (&own.affine, &wanted.affine) else { return Ok(volume) };
    while volume.rank() < 3 {
        let rank = volume.rank();
        volume = volume.insert_axis(rank)?;
    }
    let own_size = [0, 1, 2].map(|axis| volume.shape()[axis]);

    for order in [[0, 1, 2], [1, 0, 2], [0, 2, 1], [2, 1, 0], [1, 2, 0], [2, 0, 1]] {
        let is_flipped = [0, 1, 2].map(|axis| dot(step(own, order[axis]), step(wanted, axis)) < 0.0);
        let turn = Turn { order, is_flipped };
        if order.map(|axis| own_size[axis]) == size && turn.matches_corners(own, wanted, size) {
            return turn.apply(volume);
        }
    }
    remarks.push(
        "warning: the field map's orientation does not put its voxels on the image's, so it is taken index by index"
            .into(),
    );
    Ok(volume)
}

/// For each axis of the image, which of the volume's it is, and whether that runs the other way.
struct Turn {
    order: [usize; 3],
    is_flipped: [bool; 3],
}

impl Turn {
    /// Whether it takes each corner of a volume with the affine `own` to that of an image of `size` with the affine `wanted`.
    fn matches_corners(&self, own: &Affine, wanted: &Affine, size: [usize; 3]) -> bool {
        for corner in 0..8 {
            let index = [0, 1, 2].map(|axis| ((corner >> axis) & 1) * (size[axis] - 1));
            let mut own_index = [0; 3];
            for axis in 0..3 {
                own_index[self.order[axis]] =
                    if self.is_flipped[axis] { size[axis] - 1 - index[axis] } else { index[axis] };
            }

            let own_place = place(own, own_index);
            let wanted_place = place(wanted, index);
            let miss = [0, 1, 2].map(|row| own_place[row] - wanted_place[row]);
            let is_near = |step: [f64; 3]| dot(miss, step).abs() < SLACK * dot(step, step);
            if !(0..3).all(|axis| is_near(step(wanted, axis))) {
                return false;
            }
        }
        true
    }

    fn apply(&self, volume: NDArray<f32>) -> Result<NDArray<f32>> {
        let permutation: Vec<usize> = self.order.into_iter().chain(3..volume.rank()).collect();
        let mut turned = volume.view().permute(&permutation)?;
        for axis in (0..3).filter(|&axis| self.is_flipped[axis]) {
            turned = turned.flip(axis)?;
        }
        turned.copy()
    }
}

/// The vector from a voxel to its neighbour along `axis`.
fn step(affine: &Affine, axis: usize) -> [f64; 3] {
    affine.map(|row| row[axis])
}

/// Where the voxel at `index` is.
fn place(affine: &Affine, index: [usize; 3]) -> [f64; 3] {
    affine.map(|[x, y, z, origin]| origin + dot([x, y, z], index.map(|index| index as f64)))
}

fn dot(one: [f64; 3], other: [f64; 3]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}
