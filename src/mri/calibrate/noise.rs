//! Estimating the noise of a scan from its outermost samples.
//!
//! Signal is weakest there, and what is left of it fills few of the coils' principal components. So the noise's power is taken to be
//! the median eigenvalue of those samples' covariance. With few coils, signal still raises that. It is then bounded by the
//! background of whole lines: the quietest pixels of their one-dimensional images, which lie outside the object. Non-Cartesian
//! data have a like bound, in `shot_background.rs`.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

mod between_frames;

use std::collections::BTreeSet;

use super::shot_background;
use crate::mri::calibrate::dense::{covariance, eigenpairs};
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SAMPLES, SETS, SHOTS, SPACE, TIME};
use crate::ops::Axes;
use crate::{Complex32, HostView, NDArray, Order, Result};

/// At most this many positions in k-space are looked at, unless a series with a basis has not enough samples among them.
const MOST_POSITIONS: usize = 1 << 16;
const ENOUGH_SAMPLES: usize = 1 << 12;
/// A prime, whose multiples scatter over any shorter range without repeating.
const SCATTER: u128 = 2_654_435_761;
/// One in this many samples counts as outermost.
const OUTERMOST: usize = 10;
/// A sample with this many times the median power is a spike, or the echo of a long straight edge.
const OUTLIER: f32 = 10.0;
/// The background of at most this many lines is looked at.
const MOST_LINES: usize = 64;
/// A shorter line has no background to speak of.
const SHORTEST_LINE: usize = 32;
/// One in this many pixels of a line counts as background.
const BACKGROUND: usize = 25;
/// A scanner's filter leaves the ends of an oversampled line with only a third of the noise.
const BACKGROUND_SHORTFALL: f32 = 3.0;

/// How noisy one piece of a scan, such as a slice, is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Noise {
    /// The root mean square of one coil's complex noise in one sample.
    pub deviation: f32,
    /// The samples that one coil has in one frame, for each pixel.
    pub samples_per_pixel: f32,
    /// The deviation as pairs of neighbouring frames show it, if they can. Less signal passes for noise there.
    pub between_frames: Option<f32>,
    /// The deviation in the background of whole Cartesian lines, if there are any. It has no signal, but a filter may have lowered it.
    pub background: Option<f32>,
}

/// An index into a batch's k-space, with 0 for the coil.
pub(super) type Index = Vec<usize>;

/// One position in k-space at which all coils have a sample.
struct Position {
    index: Index,
    /// The square of its distance from the centre, in cycles per pixel.
    radius_sq: f32,
}

/// What a look at positions that are scattered over k-space has found.
struct Scattered {
    /// The positions at which there are samples.
    taken: Vec<Position>,
    /// Their share of the positions that were looked at.
    taken_share: f32,
}

impl Noise {
    /// Estimates the noise of one `piece` of `batch`, on the host.
    pub fn of(batch: &Batch, piece: usize) -> Result<Self> {
        if let Some(held) = batch.levels.held {
            return Ok(held.noise);
        }
        let Scattered { taken, taken_share } = scattered_positions(batch, piece)?;
        let positions_per_frame: usize = batch.kspace.shape()[COILS + 1..].iter().product();
        let pixels: usize = batch.size.iter().product();
        let samples_per_pixel = taken_share * positions_per_frame as f32 / pixels as f32;
        let between_frames = between_frames::deviation(batch, &taken)?;

        let outermost = outermost(taken);
        let mut deviation = median_deviation(samples_at(batch, &outermost)?)?;
        let background = background_deviation(batch, &outermost)?;
        if let Some(background) = background {
            deviation = deviation.min(BACKGROUND_SHORTFALL * background);
        }
        if let Some(greatest) = shot_background::greatest_noise(batch, &outermost)? {
            deviation = deviation.min(greatest);
        }
        Ok(Self { deviation, samples_per_pixel, between_frames, background })
    }
}

/// Looks at positions that are scattered evenly over all the frames of one `piece`, or at all of them if they are few.
fn scattered_positions(batch: &Batch, piece: usize) -> Result<Scattered> {
    let is_taken = batch.sampled()?.min(Axes::keep(COILS)).eval()?;
    let is_taken = is_taken.view().broadcast(batch.kspace.shape())?;
    let is_taken = is_taken.host()?;
    let trajectory = batch.points.as_ref().map(|points| points.host()).transpose()?;

    let mut shape_of_one_coil = batch.kspace.shape().to_vec();
    for axis in [PIECES, SETS, COILS] {
        shape_of_one_coil[axis] = 1;
    }
    let all: usize = shape_of_one_coil.iter().product();
    // With a basis, a frame may have very few samples, and it takes several frames to make up for one of an ordinary series.
    let frames_per_image = batch.basis.map_or(1, |basis| basis.frames() / basis.coefficients());
    let most_looked_at = all.min(MOST_POSITIONS.saturating_mul(frames_per_image));

    let mut taken = Vec::new();
    let mut index = vec![0; shape_of_one_coil.len()];
    let mut looked_at = 0;
    while looked_at < most_looked_at && (looked_at < MOST_POSITIONS || taken.len() < ENOUGH_SAMPLES) {
        let number = (looked_at as u128 * SCATTER % all as u128) as usize;
        unravel(number, &shape_of_one_coil, &mut index);
        index[PIECES] = piece;
        if is_taken.get(&index) != Some(&0) {
            taken.push(Position { index: index.clone(), radius_sq: radius_sq(batch, trajectory.as_ref(), &index) });
        }
        looked_at += 1;
    }
    let taken_share = taken.len() as f32 / looked_at as f32;
    Ok(Scattered { taken, taken_share })
}

/// Sets `index` to that of the element with `number`, in row-major order, of an array of `shape`.
fn unravel(mut number: usize, shape: &[usize], index: &mut [usize]) {
    for axis in (0..shape.len()).rev() {
        index[axis] = number % shape[axis];
        number /= shape[axis];
    }
}

/// The squared distance of the sample at `index` from the centre of k-space, in cycles per pixel. Cartesian data have no `trajectory`.
fn radius_sq(batch: &Batch, trajectory: Option<&HostView<f32>>, index: &[usize]) -> f32 {
    let mut sum = 0.0;
    for (axis, &len) in batch.size.iter().enumerate() {
        let cycles_per_field = match trajectory {
            None => index[SPACE[axis]] as f32 - (len / 2) as f32,
            Some(points) => {
                // One frame of a trajectory may serve all the frames of the data.
                let frame = index[TIME] % points.shape()[0];
                points[[frame, index[SHOTS], index[SAMPLES], axis]] * batch.units.scale(len) as f32
            }
        };
        sum += (cycles_per_field / len as f32).powi(2);
    }
    sum
}

/// The indices of the tenth of `positions` that is furthest from the centre, with the furthest first.
fn outermost(mut positions: Vec<Position>) -> Vec<Index> {
    positions.sort_by(|a, b| b.radius_sq.total_cmp(&a.radius_sq));
    positions.truncate(positions.len().div_ceil(OUTERMOST));
    positions.into_iter().map(|position| position.index).collect()
}

/// Every coil's samples at `indices`, as indices × coils. A coil that has only zeros there is left out.
pub(super) fn samples_at(batch: &Batch, indices: &[Index]) -> Result<NDArray<Complex32>> {
    let kspace = batch.kspace.host()?;
    let mut samples = Vec::new();
    let mut live_coils = 0;
    for coil in 0..batch.coils() {
        let mut of_coil = Vec::new();
        for mut index in indices.iter().cloned() {
            index[COILS] = coil;
            of_coil.push(*kspace.get(&index).expect("it is within the shape"));
        }
        if of_coil.iter().any(|&sample| sample != Complex32::ZERO) {
            samples.append(&mut of_coil);
            live_coils += 1;
        }
    }
    NDArray::from_vec(([indices.len(), live_coils], Order::ColumnMajor), samples)
}

/// The root of the median eigenvalue of the coils' covariance. `samples` are positions × coils, and outliers among them do not count.
fn median_deviation(samples: NDArray<Complex32>) -> Result<f32> {
    let middle = samples.shape()[1] / 2;
    principal_deviation(samples, middle)
}

/// The root of eigenvalue `number`, from the greatest down, of the covariance of the columns of `samples`. Outlying rows do not count.
fn principal_deviation(mut samples: NDArray<Complex32>, number: usize) -> Result<f32> {
    if samples.is_empty() {
        return Ok(0.0);
    }

    let magnitudes = samples.rss(Axes::keep(1)).eval()?;
    let mut sorted = magnitudes.to_vec()?;
    sorted.sort_by(f32::total_cmp);
    let greatest_kept = OUTLIER.sqrt() * sorted[sorted.len() / 2];
    let kept = sorted.iter().filter(|&&magnitude| magnitude <= greatest_kept).count();
    samples.update(|samples| samples.masked(magnitudes.less_equal(greatest_kept)))?;

    let (powers, _) = eigenpairs(&covariance(&samples, 1)?)?;
    let power = powers[number].max(0.0) / kept.max(1) as f32;
    // The covariance is of the samples divided by their greatest magnitude.
    Ok(power.sqrt() * samples.norm_max().item()?)
}

/// The root mean square of the quietest pixels in the one-dimensional images of lines through `indices`. It is `None` unless the scan
/// has whole Cartesian lines.
fn background_deviation(batch: &Batch, indices: &[Index]) -> Result<Option<f32>> {
    let Some(axis) = fully_sampled_axis(batch)? else { return Ok(None) };
    let len = batch.kspace.shape()[axis];
    let samples = samples_at(batch, &lines_through(indices, axis, len))?;
    if samples.is_empty() {
        return Ok(None);
    }

    // Each coil's lines count as lines of their own.
    let lines = samples.len() / len;
    let profiles = samples.reshape(([len, lines], Order::ColumnMajor))?.ifft_centered(&[0])?;
    let mut magnitudes = profiles.rss(1).eval()?.to_vec()?;
    magnitudes.sort_by(f32::total_cmp);
    Ok(Some(magnitudes[magnitudes.len() / BACKGROUND] / (lines as f32).sqrt()))
}

/// The first axis of a Cartesian batch along which lines are whole and long enough to have a background. It is usually the readout.
fn fully_sampled_axis(batch: &Batch) -> Result<Option<usize>> {
    if batch.points.is_some() {
        return Ok(None);
    }
    // The mask has length 1 on each axis that it is constant along.
    let mask_shape = batch.sampled()?.shape();
    Ok(SPACE.into_iter().find(|&axis| mask_shape[axis] == 1 && batch.kspace.shape()[axis] >= SHORTEST_LINE))
}

/// The indices of all the samples on the first few lines through `indices`, line by line. The lines run along `axis`, of length `len`.
fn lines_through(indices: &[Index], axis: usize, len: usize) -> Vec<Index> {
    let mut line_starts = BTreeSet::new();
    for index in indices {
        if line_starts.len() == MOST_LINES {
            break;
        }
        let mut start = index.clone();
        start[axis] = 0;
        line_starts.insert(start);
    }

    let mut on_lines = Vec::new();
    for mut index in line_starts {
        for step in 0..len {
            index[axis] = step;
            on_lines.push(index.clone());
        }
    }
    on_lines
}
