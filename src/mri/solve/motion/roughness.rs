//! The penalty that keeps deformations smooth in space and time.
//!
//! A deformation is given by its displacements at a coarse grid of control points, in each frame of a series. The penalty sums their
//! squared second differences in space (bending), a little of their squared first differences in space (stretching), and their squared
//! cyclic first differences in time. Since it is quadratic, its gradient takes one product with a matrix for each axis.

use crate::{NDArray, Result};

const FIRST_DIFFERENCE: [f32; 2] = [1.0, -1.0];
const SECOND_DIFFERENCE: [f32; 3] = [1.0, -2.0, 1.0];
// No eigenvalue of `Dᵀ D` is greater than these, where `D` takes those differences.
const FIRST_DIFFERENCE_BOUND: f32 = 4.0;
const SECOND_DIFFERENCE_BOUND: f32 = 16.0;
/// Bending alone would let the displacement grow without end where the images have no detail. This is the weight of stretching, if
/// that of bending is 1.
const STRETCHING: f32 = 0.1;

/// The weights of the penalty's two parts.
#[derive(Clone, Copy, Debug)]
pub(super) struct Smoothness {
    pub space: f32,
    pub time: f32,
}

/// The penalty for one grid of control points.
pub(super) struct Roughness {
    /// The matrix to apply along time, and then one for each axis of space. The gradient is the sum of their products.
    pub matrices: Vec<NDArray<f32>>,
    /// No eigenvalue of that sum is greater than this.
    pub greatest_curvature: f32,
}

/// Whether the last point of an axis is a neighbour of the first.
#[derive(Clone, Copy)]
enum Ends {
    Open,
    Joined,
}

impl Roughness {
    /// The penalty for a series of `frames`, with `control_counts` control points along its axes of space.
    pub fn new(smoothness: Smoothness, frames: usize, control_counts: &[usize]) -> Result<Self> {
        let in_time = difference_gram(frames, &FIRST_DIFFERENCE, Ends::Joined)?;
        let mut matrices = vec![(&in_time * smoothness.time).eval()?];
        for &count in control_counts {
            let bending = difference_gram(count, &SECOND_DIFFERENCE, Ends::Open)?;
            let stretching = difference_gram(count, &FIRST_DIFFERENCE, Ends::Open)?;
            matrices.push(((&bending + &stretching * STRETCHING) * smoothness.space).eval()?);
        }

        let time_bound = FIRST_DIFFERENCE_BOUND * smoothness.time;
        let axis_bound = (SECOND_DIFFERENCE_BOUND + FIRST_DIFFERENCE_BOUND * STRETCHING) * smoothness.space;
        Ok(Self { matrices, greatest_curvature: time_bound + axis_bound * control_counts.len() as f32 })
    }
}

/// The matrix `Dᵀ D`, where `D` applies `stencil` wherever it fits on an axis of `len` points.
fn difference_gram(len: usize, stencil: &[f32], ends: Ends) -> Result<NDArray<f32>> {
    let differences = match ends {
        Ends::Open => (len + 1).saturating_sub(stencil.len()),
        Ends::Joined => len,
    };
    let mut sums = vec![0.0; len * len];
    for start in 0..differences {
        for (row_offset, row_weight) in stencil.iter().enumerate() {
            for (column_offset, column_weight) in stencil.iter().enumerate() {
                let row = (start + row_offset) % len;
                let column = (start + column_offset) % len;
                sums[row * len + column] += row_weight * column_weight;
            }
        }
    }
    NDArray::from_vec([len, len], sums)
}
