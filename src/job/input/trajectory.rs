//! A trajectory in a file of its own: finding the axis of its coordinates, and fitting the others to the data's.

use super::is_cfl;
use crate::io::Variable;
use crate::job::Job;
use crate::mri::{Axis, AxisNames};
use crate::ops::stack;
use crate::{Complex32, Error, NDArray, Result, View};

/// Like the buffers of readers, this much of a trajectory is not counted, so that a small limit can still be given.
const UNCOUNTED_BYTES: u64 = 16 << 20;

/// The content of a trajectory's file.
struct Numbers {
    values: NDArray<f32>,
    /// Whether they were `kx + i ky`, as MATLAB's users often keep them. Those have gained a last axis for the two.
    were_complex: bool,
}

/// Refuses `points` that could not be read within `limit`. A trajectory is never streamed.
pub(super) fn check_fits(points: &Variable, limit: u64) -> Result<()> {
    // It is read and then rearranged, and a complex one is taken apart in between.
    let bytes_each = if points.dtype().is_complex() { 16 } else { 8 };
    let bytes = points.shape().iter().fold(bytes_each, |bytes: u64, &len| bytes.saturating_mul(len as u64));
    let needed = bytes.saturating_sub(UNCOUNTED_BYTES);
    if needed <= limit {
        return Ok(());
    }
    let what = format!("the trajectory alone, of shape {:?}, needs", points.shape());
    Err(Error::above_memory_limit(&what, needed, limit))
}

/// Reads `points` as the trajectory of data with `axes` and `shape`. It gets those axes, and a last one for its coordinates.
pub(super) fn read_for(job: &Job, points: &Variable, axes: &AxisNames, shape: &[usize]) -> Result<NDArray<f32>> {
    let numbers = read_numbers(points)?;
    let mut readings = Vec::new();
    if numbers.were_complex {
        readings.push(numbers.values.view());
    } else if let Some(last) = numbers.values.rank().checked_sub(1) {
        let likeliest_first = if is_cfl(points) { [0, last] } else { [last, 0] };
        for axis in likeliest_first {
            readings.push(with_coordinates_last(numbers.values.view(), axis, axes)?);
        }
    }

    for reading in readings {
        let Some((&coordinates @ 1..=3, samples)) = reading.shape().split_last() else { continue };
        if let Some(mut aligned) = axes.align_trajectory(samples, shape) {
            aligned.push(coordinates);
            return reading.copy()?.reshape(aligned);
        }
    }
    Err(Error::invalid(format!(
        "a trajectory of shape {:?} does not fit data of shape {shape:?} with axes {axes}; {}",
        points.shape(),
        advice_for(job, shape, points)?
    )))
}

/// `values` with their `axis` moved to the end, for data that have `axes`.
fn with_coordinates_last<'a>(values: View<'a, f32>, axis: usize, axes: &AxisNames) -> Result<View<'a, f32>> {
    let rank = values.rank();
    let mut sequence: Vec<usize> = (0..=rank).collect();
    sequence.swap(axis, rank);
    let moved = values.insert_axis(rank)?.permute(&sequence)?;
    // BART's data keep an axis of length 1 where the trajectory has its coordinates.
    let is_barts = axis == 0 && axes.as_slice().first() == Some(&Axis::X);
    if is_barts { Ok(moved) } else { moved.index_axis(axis, 0) }
}

/// Says the axes with which data of `shape` would fit the trajectory `points`, or else what a trajectory needs.
pub(super) fn advice_for(job: &Job, shape: &[usize], points: &Variable) -> Result<String> {
    let own = points.shape();
    let mut readings = Vec::new();
    if read_numbers(points)?.were_complex {
        readings.push(own);
    } else {
        for (coordinates, samples) in [own.split_last(), own.split_first()].into_iter().flatten() {
            if (1..=3).contains(coordinates) {
                readings.push(samples);
            }
        }
    }
    Ok(match readings.into_iter().find_map(|samples| AxisNames::likely_for_trajectory(shape, samples)) {
        Some(axes) => format!("likely {} {axes}", job.spell("axes")),
        None => format!(
            "the trajectory, of shape {own:?}, needs their samples and shots, and 1 to 3 coordinates first or last"
        ),
    })
}

/// The numbers in `points`, without the imaginary parts of 0 that a `.cfl` must have.
fn read_numbers(points: &Variable) -> Result<Numbers> {
    if !points.dtype().is_complex() {
        return Ok(Numbers { values: points.read_cast()?, were_complex: false });
    }
    let stored = points.read_cast::<Complex32>()?;
    let real = stored.real().eval()?;
    if stored.imag().norm_max().item()? > 0.0 {
        let imaginary = stored.imag().eval()?;
        drop(stored);
        return Ok(Numbers { values: stack(&[&real, &imaginary], real.rank())?, were_complex: true });
    }
    Ok(Numbers { values: real, were_complex: false })
}
