//! The centre of non-Cartesian k-space, on a Cartesian grid.
//!
//! Plain gridding is too rough near the centre. So small coil images are fitted to the central samples of all frames, by
//! density-weighted least squares, and their Fourier transform is the centre.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use super::positions::{NEARBY, coverage};
use super::region::Centre;
use crate::linop::{Linop, Pieces};
use crate::mri::calibrate::frame_phases::turns_into_phase;
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SAMPLES, SETS, SHOTS, TIME};
use crate::ops::{Nufft, Trajectory, Units};
use crate::solve::LeastSquares;
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result};

/// The fitted images have this many more pixels along each axis than the centre has points, which keeps the fit's edge away from it.
const EXTRA_PIXELS: usize = 12;
/// Samples this close to the edge of the fitted images' k-space are left out, as the other edge would wrap around into them.
const EDGE_MARGIN: f32 = 2.0;
const DENSITY_ITERATIONS: usize = 10;
const FIT_ITERATIONS: usize = 10;

/// The samples of a trajectory that were taken near the centre of k-space.
pub(crate) struct CentralSamples {
    /// Where each is, in cycles per field of view.
    pub positions: Vec<[f32; 3]>,
    /// The number of each among all of one coil's samples, in row-major order of frame, shot and sample.
    pub numbers: Vec<u32>,
}

/// The centre of each piece of `batch`, whose samples lie along `trajectory`, with `extent` points along x, y and z.
pub(super) fn centres(batch: &Batch, trajectory: &ArrayRef<f32>, extent: [usize; 3]) -> Result<Vec<Centre>> {
    let image_size = fitted_size(batch, extent);
    let central = central_samples(batch, trajectory, image_size)?;
    let is_known = coverage(central.positions.iter().copied(), extent);

    let shape = crate::shape![batch.len(), batch.coils(), extent];
    let mut kspace = NDArray::zeros(shape.clone())?;
    if !central.positions.is_empty() {
        let coil_images = fit_coil_images(batch, central, image_size)?.on(&Device::cpu());
        kspace = coil_images.fft_centered(&[2, 3, 4])?.pad_or_crop(shape.lengths())?;
    }

    let mut centres = Vec::new();
    for piece in 0..batch.len() {
        centres.push(Centre::new(kspace.view().index_axis(0, piece)?.copy()?, is_known.clone()));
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
    let is_within = |position: [f32; 3], axis: usize| {
        let is_whole_axis = image_size[axis] == batch.size[axis];
        is_whole_axis || position[axis].abs() < image_size[axis] as f32 / 2.0 - EDGE_MARGIN
    };

    let mut central = CentralSamples { positions: Vec::new(), numbers: Vec::new() };
    for ((position, is_taken), number) in batch.positions(trajectory)?.into_iter().zip(0..) {
        if is_taken && (0..3).all(|axis| is_within(position, axis)) {
            central.positions.push(position);
            central.numbers.push(number);
        }
    }
    Ok(central)
}

/// The coil images that best explain the `central` samples, as pieces × coils × `image_size`.
fn fit_coil_images(batch: &Batch, central: CentralSamples, image_size: [usize; 3]) -> Result<NDArray<Complex32>> {
    let CentralSamples { positions, numbers } = central;
    let samples = gather_in_phase(batch, &positions, numbers)?;

    let positions = NDArray::from_vec([positions.len(), 3], positions.into_flattened())?;
    let nufft = Nufft::new(&Trajectory::new(&positions, Units::FieldOfView)?, &image_size)?;
    let weights = nufft.pipe_menon_weights(DENSITY_ITERATIONS, &batch.device)?.sqrt().eval()?;

    let shape = [&[batch.len(), batch.coils()][..], &image_size].concat();
    let encoding = (Linop::weights(samples.shape(), &weights)? * Linop::nufft(&shape, &nufft)?)?;
    let back_projection = encoding.adjoint().apply(&(&samples * &weights).eval()?)?;
    let problem = LeastSquares::of_pieces(&encoding, back_projection, Pieces::along(0, &shape))?;
    problem.iterations(FIT_ITERATIONS).solve()
}

/// The samples with `numbers`, which lie at `positions`, as pieces × coils × samples. The frames of a series get a common phase.
pub(crate) fn gather_in_phase(batch: &Batch, positions: &[[f32; 3]], numbers: Vec<u32>) -> Result<NDArray<Complex32>> {
    let frames = batch.kspace.shape()[TIME];
    let per_coil = batch.kspace.len() / (batch.len() * batch.coils());
    let per_frame = per_coil / frames;
    let frame_of_sample: Vec<usize> = numbers.iter().map(|&number| number as usize / per_frame).collect();

    let by_coil = batch.kspace.clone().permute(&[PIECES, COILS, TIME, SETS, SHOTS, SAMPLES])?;
    let by_coil = by_coil.to_order(Order::RowMajor)?.reshape([batch.len(), batch.coils(), per_coil])?;
    let mut samples = by_coil.on(&batch.device).gather(2, &NDArray::from_vec(numbers.len(), numbers)?)?;
    if frames > 1 {
        turn_frames_into_phase(&mut samples, positions, &frame_of_sample)?;
    }
    Ok(samples)
}

/// Gives the frames of `samples`, which are pieces × coils × samples, a common phase. Frames have different trajectories, so they are
/// compared only at the middle of k-space, which they all cross.
fn turn_frames_into_phase(
    samples: &mut NDArray<Complex32>,
    positions: &[[f32; 3]],
    frame_of_sample: &[usize],
) -> Result<()> {
    let pieces = samples.shape()[0];
    let coils = samples.shape()[1];
    let innermost = innermost_samples(positions, frame_of_sample);

    let mut phase_factors = Vec::new();
    for piece in 0..pieces {
        let host = samples.host()?;
        let mut middles = Vec::new();
        for &sample in &innermost {
            middles.push(match sample {
                Some(sample) => (0..coils).map(|coil| host[[piece, coil, sample]]).collect(),
                None => vec![Complex32::ZERO; coils],
            });
        }
        let factor_of_frame = turns_into_phase(&middles);
        phase_factors.extend(frame_of_sample.iter().map(|&frame| factor_of_frame[frame]));
    }

    let phase_factors = NDArray::from_vec([pieces, 1, positions.len()], phase_factors)?;
    samples.update(|samples| samples * &phase_factors)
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
