//! What share of k-space a batch has sampled, which tells a fully sampled scan from an accelerated one.
//!
//! Only the part of k-space that the scan set out to cover counts. For Cartesian data that is the box around their samples, so partial
//! Fourier is not taken for acceleration. For non-Cartesian data it is the ellipsoid that their trajectory reaches.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use super::centre::coverage;
use super::grid::grid_points;
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SPACE, TIME, narrowed};
use crate::mri::scan::gaps::Span;
use crate::ops::Axes;
use crate::{ArrayRef, Result};

/// Grid points of k-space, counted over all frames.
struct Count {
    sampled: f64,
    /// The points in the part of k-space that the scan set out to cover.
    intended: f64,
}

/// The sampled fraction of the piece of `batch` that has the least, leaving out empty ones. It is `None` if all are empty.
pub(super) fn least_sampled_fraction(batch: &Batch) -> Result<Option<f64>> {
    let mut counts = Vec::new();
    if let Some(trajectory) = &batch.points {
        counts.push(count_non_cartesian(batch, trajectory)?);
    } else {
        let masks = batch.sampled()?;
        for piece in 0..masks.shape()[PIECES] {
            counts.push(count_cartesian(&narrowed(masks.view(), PIECES, piece..piece + 1)?)?);
        }
    }

    counts.retain(|count| count.sampled > 0.0);
    Ok(counts.iter().map(|count| count.sampled / count.intended).reduce(f64::min))
}

/// Counts the samples in one piece's `mask`, and the points of the box around them.
fn count_cartesian(mask: &ArrayRef<u32>) -> Result<Count> {
    let is_sampled = mask.not_equal(0).max(Axes::keep(COILS)).eval()?;
    let sampled = f64::from(is_sampled.cast::<f32>().sum(..).item()?);

    let mut intended = is_sampled.shape()[TIME] as f64;
    for axis in SPACE {
        if is_sampled.shape()[axis] > 1 {
            intended *= sampled_width(&is_sampled, axis)? as f64;
        }
    }
    Ok(Count { sampled, intended })
}

/// How many indices of `axis` there are from the first that has a sample in `mask` to the last.
fn sampled_width(mask: &ArrayRef<u32>, axis: usize) -> Result<usize> {
    let other_axes: Vec<usize> = (0..mask.rank()).filter(|&other| other != axis).collect();
    let projection = mask.max(&other_axes).eval()?.to_vec()?;
    let indices: Vec<usize> = (0..projection.len()).filter(|&index| projection[index] != 0).collect();
    let Some(span) = Span::of(&indices, projection.len()) else { return Ok(0) };
    let has_wrapped_line = indices[0] < span.first;
    Ok(span.width() + usize::from(has_wrapped_line))
}

/// Counts the grid points that are within the reach of `trajectory`, and those of them that have a sample nearby.
fn count_non_cartesian(batch: &Batch, trajectory: &ArrayRef<f32>) -> Result<Count> {
    let positions = batch.positions(trajectory)?;
    // An axis that the trajectory does not move along still has its one point inside.
    let reach = [0, 1, 2].map(|axis| taken(&positions).map(|position| position[axis].abs()).fold(0.5, f32::max));

    let mut count = Count { sampled: 0.0, intended: 0.0 };
    let per_frame = positions.len() / batch.kspace.shape()[TIME];
    for frame in positions.chunks(per_frame) {
        let covered = coverage(taken(frame), batch.size);
        for (point, is_covered) in grid_points(batch.size).zip(covered) {
            if is_in_ellipsoid(point, batch.size, reach) {
                count.sampled += f64::from(is_covered);
                count.intended += 1.0;
            }
        }
    }
    Ok(count)
}

/// The positions of only those samples that were taken.
fn taken(positions: &[([f32; 3], bool)]) -> impl Iterator<Item = [f32; 3]> {
    positions.iter().filter(|(_, is_taken)| *is_taken).map(|(position, _)| *position)
}

/// Whether `point` of a centred grid of `size` is in the ellipsoid with `radii`. A stack of discs covers that ellipsoid as a ball
/// does, so it serves for both kinds of trajectory.
fn is_in_ellipsoid(point: [usize; 3], size: [usize; 3], radii: [f32; 3]) -> bool {
    let from_centre = |axis: usize| point[axis] as f32 - (size[axis] / 2) as f32;
    (0..3).map(|axis| (from_centre(axis) / radii[axis]).powi(2)).sum::<f32>() <= 1.0
}
