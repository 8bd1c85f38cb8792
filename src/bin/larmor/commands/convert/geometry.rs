//! What dropping axes or giving a new voxel size does to an image's geometry.

use larmor::io::Geometry;

/// The first three axes of a geometry are those of space.
const SPACE: usize = 3;

/// The `geometry` of an array of `shape`, for what is left when its axes of length 1 are dropped.
pub fn squeezed(mut geometry: Geometry, shape: &[usize]) -> Geometry {
    let mut axes: Vec<usize> = (0..geometry.voxel_size.len()).filter(|&axis| shape[axis] != 1).collect();
    geometry.voxel_size = axes.iter().map(|&axis| geometry.voxel_size[axis]).collect();

    let has_later_axis_in_space =
        (0..shape.len()).filter(|&axis| shape[axis] != 1).take(SPACE).any(|axis| axis >= SPACE);
    if has_later_axis_in_space {
        geometry.affine = None;
    }
    // An axis of space that is dropped keeps its direction, behind those that stay.
    for axis in 0..SPACE {
        if !axes.contains(&axis) {
            axes.push(axis);
        }
    }
    for row in geometry.affine.iter_mut().flatten() {
        *row = [row[axes[0]], row[axes[1]], row[axes[2]], row[3]];
    }
    geometry
}

/// `geometry` with new `steps` along its first axes, whose directions stay.
pub fn with_voxel_size(mut geometry: Geometry, steps: &[f64]) -> Geometry {
    geometry.voxel_size.resize(geometry.voxel_size.len().max(steps.len()), 1.0);
    geometry.voxel_size[..steps.len()].copy_from_slice(steps);

    let Some(rows) = &mut geometry.affine else { return geometry };
    for (axis, &step) in steps.iter().enumerate().take(SPACE) {
        let length = rows.iter().map(|row| row[axis] * row[axis]).sum::<f64>().sqrt();
        if length > 0.0 {
            for row in rows.iter_mut() {
                row[axis] *= step / length;
            }
        }
    }
    geometry
}
