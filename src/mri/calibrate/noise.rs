//! Estimating the noise of a scan from its outermost samples.
//!
//! Signal is weakest there, and what is left of it fills few of the coils' principal components. So the noise's power is taken to be
//! the median eigenvalue of those samples' covariance. With few coils, signal still raises that. The background of whole lines
//! then bounds it.

use std::collections::BTreeSet;

use crate::mri::calibrate::dense::{covariance, eigenpairs};
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SETS, SPACE, TIME};
use crate::ops::Axes;
use crate::{Complex32, NDArray, Order, Result};

/// The positions in k-space that are looked at, at most.
const MOST_POSITIONS: usize = 1 << 16;
/// A prime. Its multiples scatter over any shorter range without repeating.
const SCATTER: u128 = 2_654_435_761;
/// One in this many samples counts as outermost.
const OUTERMOST: usize = 10;
/// A sample with this many times the median power is a spike, or the echo of a long straight edge.
const OUTLIER: f32 = 10.0;
/// The lines whose background is looked at, and the least length at which they have one.
const MOST_LINES: usize = 64;
const SHORTEST_LINE: usize = 32;
/// One in this many pixels of a line counts as background.
const BACKGROUND: usize = 25;
/// A scanner's filter leaves the ends of an oversampled line with only a third of the noise.
const BACKGROUND_SHORTFALL: f32 = 3.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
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
    /// The noise of one `piece` of `batch`. It is estimated on the host.
    pub fn of(batch: &Batch, piece: usize) -> Result<Self> {
        let (mut positions, taken_share) = taken_positions(batch, piece)?;
        let per_frame: usize = batch.kspace.shape()[COILS + 1..].iter().product();
        let samples_per_pixel = taken_share * per_frame as f32 / batch.size.iter().product::<usize>() as f32;
        positions.sort_by(|a, b| b.radius_sq.total_cmp(&a.radius_sq));
        positions.truncate(positions.len().div_ceil(OUTERMOST));

        let outermost: Vec<Vec<usize>> = positions.into_iter().map(|position| position.index).collect();

        let mut deviation = median_deviation(samples_at(batch, &outermost)?)?;
        if let Some(background) = background_deviation(batch, &outermost)? {
            deviation = deviation.min(BACKGROUND_SHORTFALL * background);
        }
        Ok(Self { deviation, samples_per_pixel })
    }
}

/// The samples at `indices` of the first coil, as indices × coils, without the coils that have only zeros there.
fn samples_at(batch: &Batch, indices: &[Vec<usize>]) -> Result<NDArray<Complex32>> {
    let kspace = batch.kspace.host()?;
    let mut samples = Vec::new();
    let mut coils = 0;
    for coil in 0..batch.coils() {
        let mut of_coil = Vec::new();
        for mut index in indices.iter().cloned() {
            index[COILS] = coil;
            of_coil.push(*kspace.get(&index).expect("it is within the shape"));
        }
        if of_coil.iter().any(|&sample| sample != Complex32::ZERO) {
            samples.append(&mut of_coil);
            coils += 1;
        }
    }
    NDArray::from_vec(([indices.len(), coils], Order::ColumnMajor), samples)
}

/// The root mean square of the quietest pixels in the profiles of lines through `indices`, if the scan has whole Cartesian lines.
fn background_deviation(batch: &Batch, indices: &[Vec<usize>]) -> Result<Option<f32>> {
    let shape = batch.kspace.shape();
    let pattern = batch.sampled()?.shape();
    let is_whole = |&axis: &usize| batch.points.is_none() && pattern[axis] == 1 && shape[axis] >= SHORTEST_LINE;
    let Some(axis) = SPACE.into_iter().find(is_whole) else { return Ok(None) };

    let mut starts = BTreeSet::new();
    for index in indices {
        if starts.len() < MOST_LINES {
            let mut start = index.clone();
            start[axis] = 0;
            starts.insert(start);
        }
    }
    let mut on_lines = Vec::new();
    for mut index in starts {
        for step in 0..shape[axis] {
            index[axis] = step;
            on_lines.push(index.clone());
        }
    }
    let samples = samples_at(batch, &on_lines)?;
    if samples.is_empty() {
        return Ok(None);
    }

    let lines = samples.len() / shape[axis];
    let profiles = samples.reshape(([shape[axis], lines], Order::ColumnMajor))?.ifft_centered(&[0])?;
    let mut sizes = profiles.rss(&[1]).eval()?.to_vec()?;
    sizes.sort_by(f32::total_cmp);
    Ok(Some(sizes[sizes.len() / BACKGROUND] / (lines as f32).sqrt()))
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
