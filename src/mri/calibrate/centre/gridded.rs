//! The centre of non-Cartesian k-space, on a Cartesian grid.
//!
//! Plain gridding is too rough near the centre. So small coil images are fitted to the central samples of all frames, by
//! density-weighted least squares, and their Fourier transform is the centre. The fit allows for any field map.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use std::ops::Range;

use super::echo::{Fitted, Gaps, displaced_region};
use super::positions::{NEARBY, coverage};
use super::region::Centre;
use crate::linop::{Linop, Pieces};
use crate::mri::calibrate::frame_phases::turns_into_phase;
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SAMPLES, SETS, SHOTS, TIME};
use crate::ops::{Axes, Nufft, Trajectory, Units};
use crate::solve::LeastSquares;
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result};

/// The fitted images have this many more pixels along each axis than the centre has points, which keeps the fit's edge away from it.
const EXTRA_PIXELS: usize = 12;
/// Samples this close to the edge of the fitted images' k-space are left out, as the other edge would wrap around into them.
const EDGE_MARGIN: f32 = 2.0;
const DENSITY_ITERATIONS: usize = 10;
const FIT_ITERATIONS: usize = 10;
/// Where gaps are filled, even a black pixel is favoured by this much, and the brightest by 1 more.
const LEAST_FAVOUR: f32 = 0.05;

/// The samples of a trajectory that were taken near some point of k-space.
pub(crate) struct CentralSamples {
    /// Where each is, in cycles per field of view from that point.
    pub positions: Vec<[f32; 3]>,
    /// The number of each among all of one coil's samples, in row-major order of frame, shot and sample.
    pub numbers: Vec<u32>,
}

/// What all the fits to one batch share.
struct Fitter<'a> {
    batch: &'a Batch<'a>,
    /// The points of the result along x, y and z.
    extent: [usize; 3],
    /// The size of the fitted images.
    image_size: [usize; 3],
    /// For a series, the phase factors that give its frames a common phase, as pieces × 1 × frames.
    turns: Option<NDArray<Complex32>>,
}

/// The centre of each piece of `batch`, whose samples lie along `trajectory`, with `extent` points along x, y and z. It is about the
/// echo, if that is far from the middle.
pub(super) fn centres(batch: &Batch, trajectory: &ArrayRef<f32>, extent: [usize; 3]) -> Result<Vec<Centre>> {
    let image_size = fitted_size(batch, extent);
    let central = central_samples(batch, trajectory, image_size)?;
    let is_known = coverage(central.positions.iter().copied(), extent);
    let fitter = Fitter { batch, extent, image_size, turns: frame_turns(batch, &central)? };
    let kspace = fitter.kspace(0..batch.len(), &central, Gaps::Left)?;

    // The fitted images' k-space stays within the whole image's.
    let farthest = std::array::from_fn(|axis| ((batch.size[axis] - image_size[axis]) / 2) as f32);
    let mut centres = Vec::new();
    for piece in 0..batch.len() {
        let fit_about = |origin: [f32; 3], gaps: Gaps| {
            let nearby = samples_near(origin, batch, trajectory, image_size)?;
            let kspace = fitter.kspace(piece..piece + 1, &nearby, gaps)?.squeeze_axes(0)?;
            Ok(Fitted { kspace, positions: nearby.positions })
        };
        let middle = kspace.view().index_axis(0, piece)?.copy()?;
        let displaced = displaced_region(&middle, farthest, &fit_about)?;
        centres.push(displaced.unwrap_or_else(|| Centre::new(middle, is_known.clone())));
    }
    Ok(centres)
}

/// The size of the images that are fitted for a centre of `extent`.
pub(super) fn fitted_size(batch: &Batch, extent: [usize; 3]) -> [usize; 3] {
    std::array::from_fn(|axis| batch.size[axis].min(extent[axis] + EXTRA_PIXELS))
}

/// Lists the samples that were taken within the k-space of an image of `image_size`.
pub(crate) fn central_samples(
    batch: &Batch,
    trajectory: &ArrayRef<f32>,
    image_size: [usize; 3],
) -> Result<CentralSamples> {
    samples_near([0.0; 3], batch, trajectory, image_size)
}

/// Lists the samples that were taken within the k-space of an image of `image_size`, which has its middle at `origin`.
fn samples_near(
    origin: [f32; 3],
    batch: &Batch,
    trajectory: &ArrayRef<f32>,
    image_size: [usize; 3],
) -> Result<CentralSamples> {
    let is_within = |position: [f32; 3], axis: usize| {
        let is_whole_axis = image_size[axis] == batch.size[axis];
        is_whole_axis || position[axis].abs() < image_size[axis] as f32 / 2.0 - EDGE_MARGIN
    };

    let mut nearby = CentralSamples { positions: Vec::new(), numbers: Vec::new() };
    for ((position, is_taken), number) in batch.positions(trajectory)?.into_iter().zip(0..) {
        let position = std::array::from_fn(|axis| position[axis] - origin[axis]);
        if is_taken && (0..3).all(|axis| is_within(position, axis)) {
            nearby.positions.push(position);
            nearby.numbers.push(number);
        }
    }
    Ok(nearby)
}

impl Fitter<'_> {
    /// The k-space of some `pieces` on the grid, from their `nearby` samples. It is pieces × coils × the extent, on the host.
    fn kspace(&self, pieces: Range<usize>, nearby: &CentralSamples, gaps: Gaps) -> Result<NDArray<Complex32>> {
        let shape = crate::shape![pieces.len(), self.batch.coils(), self.extent];
        if nearby.positions.is_empty() {
            return NDArray::zeros(shape);
        }
        let coil_images = self.coil_images(pieces, nearby, gaps)?.on(&Device::cpu());
        coil_images.fft_centered(&[2, 3, 4])?.pad_or_crop(shape.lengths())
    }

    /// The coil images of some `pieces` that best explain their `nearby` samples, as pieces × coils × the image's size.
    fn coil_images(&self, pieces: Range<usize>, nearby: &CentralSamples, gaps: Gaps) -> Result<NDArray<Complex32>> {
        let batch = self.batch;
        let samples = gather_turned(batch, pieces.clone(), &nearby.numbers, self.turns.as_ref())?;
        let positions = NDArray::from_vec([nearby.positions.len(), 3], nearby.positions.as_flattened().to_vec())?;
        let nufft = Nufft::new(&Trajectory::new(&positions, Units::FieldOfView)?, &self.image_size)?;
        let weights = nufft.pipe_menon_weights(DENSITY_ITERATIONS, &batch.device)?.sqrt().eval()?;

        let transform = batch.coarse_transform(pieces, &nufft, &nearby.numbers)?;
        let each_piece = Pieces::along(0, transform.input_shape());
        let encoding = (Linop::weights(samples.shape(), &weights)? * transform)?;
        let weighted = (&samples * &weights).eval()?;
        let solve = |model: &Linop| {
            let back_projection = model.adjoint().apply(&weighted)?;
            LeastSquares::of_pieces(model, back_projection, each_piece)?.iterations(FIT_ITERATIONS).solve()
        };
        let images = solve(&encoding)?;
        if gaps == Gaps::Left {
            return Ok(images);
        }

        let brightness = images.rss(Axes::keep(1)).eval()?;
        let brightest = brightness.max(..).item()?.max(f32::MIN_POSITIVE);
        let favour = (&brightness / brightest + LEAST_FAVOUR).eval()?;
        let favouring = (encoding * Linop::weights(images.shape(), favour.copy()?)?)?;
        let factors = solve(&favouring)?;
        (&factors * &favour).eval()
    }
}

/// The `central` samples, as pieces × coils × samples. The frames of a series get a common phase.
pub(crate) fn gather_in_phase(batch: &Batch, central: &CentralSamples) -> Result<NDArray<Complex32>> {
    gather_turned(batch, 0..batch.len(), &central.numbers, frame_turns(batch, central)?.as_ref())
}

/// The samples of some `pieces` that have these `numbers`, each multiplied by its frame's factor among the `turns`, if there are any.
fn gather_turned(
    batch: &Batch,
    pieces: Range<usize>,
    numbers: &[u32],
    turns: Option<&NDArray<Complex32>>,
) -> Result<NDArray<Complex32>> {
    let mut samples = gather(batch, pieces.clone(), numbers)?;
    if let Some(turns) = turns {
        let frames = numbers.iter().map(|&number| frame_of(batch, number) as u32).collect();
        let phase_factors = turns.view().slice(0, pieces)?.gather(2, &NDArray::from_vec(numbers.len(), frames)?)?;
        samples.update(|samples| samples * &phase_factors)?;
    }
    Ok(samples)
}

/// The samples of some `pieces` that have these `numbers`, as pieces × coils × samples.
fn gather(batch: &Batch, pieces: Range<usize>, numbers: &[u32]) -> Result<NDArray<Complex32>> {
    let per_coil = batch.kspace.len() / (batch.len() * batch.coils());
    let shape = [pieces.len(), batch.coils(), per_coil];
    let by_coil = batch.kspace.clone().slice(PIECES, pieces)?.permute(&[PIECES, COILS, TIME, SETS, SHOTS, SAMPLES])?;
    let by_coil = by_coil.to_order(Order::RowMajor)?.reshape(shape)?;
    by_coil.on(&batch.device).gather(2, &NDArray::from_vec(numbers.len(), numbers.to_vec())?)
}

/// The frame of the sample that has `number` among all of one coil's.
fn frame_of(batch: &Batch, number: u32) -> usize {
    number as usize / (batch.kspace.shape()[SHOTS] * batch.kspace.shape()[SAMPLES])
}

/// The phase factors that give the frames of a series a common phase, as pieces × 1 × frames. Frames have different trajectories, so
/// they are compared only at the middle of k-space, which they all cross.
fn frame_turns(batch: &Batch, central: &CentralSamples) -> Result<Option<NDArray<Complex32>>> {
    if batch.kspace.shape()[TIME] == 1 || central.numbers.is_empty() {
        return Ok(None);
    }
    let frame_of_sample: Vec<usize> = central.numbers.iter().map(|&number| frame_of(batch, number)).collect();
    let mut innermost = innermost_samples(&central.positions, &frame_of_sample);
    innermost.resize(batch.kspace.shape()[TIME], None);
    let numbers: Vec<u32> = innermost.iter().map(|sample| central.numbers[sample.unwrap_or(0)]).collect();
    let samples = gather(batch, 0..batch.len(), &numbers)?;
    let host = samples.host()?;

    let mut turns = Vec::new();
    for piece in 0..batch.len() {
        let mut middles = Vec::new();
        for (frame, sample) in innermost.iter().enumerate() {
            middles.push(match sample {
                Some(_) => (0..batch.coils()).map(|coil| host[[piece, coil, frame]]).collect(),
                None => vec![Complex32::ZERO; batch.coils()],
            });
        }
        turns.extend(turns_into_phase(&middles));
    }
    NDArray::from_vec([batch.len(), 1, innermost.len()], turns).map(Some)
}

/// For each frame, which of the samples at `positions` is nearest to the middle of k-space, or `None` if none is nearby.
fn innermost_samples(positions: &[[f32; 3]], frame_of_sample: &[usize]) -> Vec<Option<usize>> {
    let frames = frame_of_sample.iter().max().map_or(0, |last| last + 1);
    let mut innermost = vec![None; frames];
    let mut least_radius = vec![NEARBY; frames];
    for (sample, (position, &frame)) in positions.iter().zip(frame_of_sample).enumerate() {
        let radius = position.iter().map(|k| k * k).sum::<f32>().sqrt();
        if radius <= least_radius[frame] {
            least_radius[frame] = radius;
            innermost[frame] = Some(sample);
        }
    }
    innermost
}
