//! Estimating the noise of a scan from its outermost samples.
//!
//! Signal is weakest there, and what is left of it fills few of the coils' principal components. So the noise's power is taken to be
//! the median eigenvalue of those samples' covariance.

use super::batch::{Batch, COILS, PIECES, SETS, SPACE, TIME};
use super::dense::{covariance, eigenpairs};
use crate::ops::Axes;
use crate::{Complex32, NDArray, Result};

/// The positions in k-space that are looked at, at most.
const MOST_POSITIONS: usize = 1 << 16;
/// A prime. Its multiples scatter over any shorter range without repeating.
const SCATTER: u128 = 2_654_435_761;
/// One in this many samples counts as outermost.
const OUTERMOST: usize = 10;
/// A sample with this many times the median power is a spike, or the echo of a long straight edge.
const OUTLIER: f32 = 10.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Noise {
    /// The root mean square of one coil's complex noise in one sample.
    pub deviation: f32,
    /// The samples that one coil has in one frame, for each pixel.
    pub samples_per_pixel: f32,
}

/// One position in k-space at which all coils have a sample.
struct Position {
    /// In the batch's k-space, for the first coil.
    index: Vec<usize>,
    /// In cycles per pixel.
    radius_sq: f32,
}

impl Noise {
    /// That of one `piece` of `batch`. It is estimated on the host.
    pub fn of(batch: &Batch, piece: usize) -> Result<Self> {
        let (mut positions, taken_share) = taken_positions(batch, piece)?;
        let per_frame: usize = batch.kspace.shape()[COILS + 1..].iter().product();
        let samples_per_pixel = taken_share * per_frame as f32 / batch.size.iter().product::<usize>() as f32;
        positions.sort_by(|a, b| b.radius_sq.total_cmp(&a.radius_sq));
        positions.truncate(positions.len().div_ceil(OUTERMOST));

        let kspace = batch.kspace.host()?;
        let mut samples = Vec::new();
        for Position { mut index, .. } in positions {
            for coil in 0..batch.coils() {
                index[COILS] = coil;
                samples.push(*kspace.get(&index).expect("it is within the shape"));
            }
        }
        let samples = NDArray::from_vec([samples.len() / batch.coils(), batch.coils()], samples)?;
        Ok(Self { deviation: median_deviation(samples)?, samples_per_pixel })
    }
}

/// Of positions that are scattered over k-space, those that were taken, and their share.
fn taken_positions(batch: &Batch, piece: usize) -> Result<(Vec<Position>, f32)> {
    let mut shape = batch.kspace.shape().to_vec();
    for axis in [PIECES, SETS, COILS] {
        shape[axis] = 1;
    }
    let is_taken = batch.sampled()?.min(Axes::keep(&[COILS])).eval()?;
    let is_taken = is_taken.view().broadcast(batch.kspace.shape())?;
    let is_taken = is_taken.host()?;
    let points = batch.points.as_ref().map(|points| points.host()).transpose()?;

    let all: usize = shape.iter().product();
    let looked_at = all.min(MOST_POSITIONS);
    let mut positions = Vec::new();
    let mut index = vec![0; shape.len()];
    for turn in 0..looked_at {
        let mut number = (turn as u128 * SCATTER % all as u128) as usize;
        for axis in (0..shape.len()).rev() {
            index[axis] = number % shape[axis];
            number /= shape[axis];
        }
        index[PIECES] = piece;
        if is_taken.get(&index) == Some(&0) {
            continue;
        }

        let mut radius_sq = 0.0;
        for (axis, &len) in batch.size.iter().enumerate() {
            let cycles_per_field = match &points {
                None => index[SPACE[axis]] as f32 - (len / 2) as f32,
                Some(points) => {
                    let frame = index[TIME] % points.shape()[0];
                    points[[frame, index[COILS + 1], index[COILS + 2], axis]] * batch.units.scale(len) as f32
                }
            };
            radius_sq += (cycles_per_field / len as f32).powi(2);
        }
        positions.push(Position { index: index.clone(), radius_sq });
    }
    let share = positions.len() as f32 / looked_at as f32;
    Ok((positions, share))
}

/// The root of the median eigenvalue of the covariance of `samples`, which are positions × coils.
fn median_deviation(mut samples: NDArray<Complex32>) -> Result<f32> {
    if samples.is_empty() {
        return Ok(0.0);
    }
    let sizes = samples.rss(Axes::keep(&[1])).eval()?;
    let mut sorted = sizes.to_vec()?;
    sorted.sort_by(f32::total_cmp);
    let greatest = OUTLIER.sqrt() * sorted[sorted.len() / 2];
    let kept = sorted.iter().filter(|&&size| size <= greatest).count();
    samples.update(|samples| samples.masked(sizes.less_equal(greatest)))?;

    let (powers, _) = eigenpairs(&covariance(&samples, 1)?)?;
    let median = powers[powers.len() / 2].max(0.0) / kept.max(1) as f32;
    // The covariance is of the samples divided by their greatest magnitude.
    Ok(median.sqrt() * samples.norm_max().item()?)
}
