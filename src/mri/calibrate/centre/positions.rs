//! Where non-Cartesian samples lie in k-space, and which points of a Cartesian grid have one nearby.
//!
//! Positions are in cycles per field of view, in which the points of the grid are 1 apart.

use std::ops::Range;

use crate::mri::calibrate::grid::flat_index;
use crate::mri::pieces::batch::{Batch, COILS, SAMPLES, SHOTS, TIME};
use crate::ops::Axes;
use crate::{ArrayRef, Result};

/// A sample this close to a grid point tells what is there.
pub(super) const NEARBY: f32 = 0.6;

impl Batch<'_> {
    /// The position of each sample of the batch's trajectory `points`, with whether any coil took that sample. They are in
    /// row-major order of frame, shot and sample.
    pub fn positions(&self, points: &ArrayRef<f32>) -> Result<Vec<([f32; 3], bool)>> {
        let frames = self.kspace.shape()[TIME];
        let shots = self.kspace.shape()[SHOTS];
        let samples = self.kspace.shape()[SAMPLES];
        let coordinates = points.view().broadcast(&[frames, shots, samples, 3])?.to_vec()?;
        let taken = self.sampled()?.max(Axes::keep(COILS)).eval()?;
        let taken = taken.view().broadcast(&[frames, 1, 1, 1, shots, samples])?.to_vec()?;

        let scales = self.size.map(|len| self.units.scale(len) as f32);
        let in_cycles_per_field = |point: &[f32; 3]| std::array::from_fn(|axis| point[axis] * scales[axis]);
        let (points, _) = coordinates.as_chunks::<3>();
        Ok(points.iter().zip(taken).map(|(point, taken)| (in_cycles_per_field(point), taken != 0)).collect())
    }
}

/// Whether each point of a centred grid of `size`, in row-major order, has one of the samples at `points` nearby.
pub(crate) fn coverage(points: impl Iterator<Item = [f32; 3]>, size: [usize; 3]) -> Vec<bool> {
    coverage_within(points, size, NEARBY)
}

/// Whether each point of a centred grid of `size`, in row-major order, has one of the samples at `points` within `reach`.
pub(super) fn coverage_within(points: impl Iterator<Item = [f32; 3]>, size: [usize; 3], reach: f32) -> Vec<bool> {
    let mut is_covered = vec![false; size.iter().product()];
    for point in points {
        let on_grid: [f32; 3] = std::array::from_fn(|axis| point[axis] + (size[axis] / 2) as f32);
        let [xs, ys, zs] = [0, 1, 2].map(|axis| nearby_indices(on_grid[axis], size[axis], reach));
        for x in xs {
            for y in ys.clone() {
                for z in zs.clone() {
                    is_covered[flat_index([x, y, z], size)] |= distance_sq([x, y, z], on_grid) <= reach * reach;
                }
            }
        }
    }
    is_covered
}

/// The indices of an axis of length `len` that are within `reach` of the fractional index `position`.
fn nearby_indices(position: f32, len: usize, reach: f32) -> Range<usize> {
    // A negative number becomes 0 in these casts.
    let start = (position - reach).ceil() as usize;
    let end = (position + reach + 1.0) as usize;
    start..end.min(len)
}

fn distance_sq(grid_point: [usize; 3], position: [f32; 3]) -> f32 {
    (0..3).map(|axis| (grid_point[axis] as f32 - position[axis]).powi(2)).sum()
}
