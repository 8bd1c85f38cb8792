//! The centre of a non-Cartesian series that has a basis, from small images that are fitted to the central samples.

use super::strongest_mixture;
use crate::linop::{Linop, Pieces};
use crate::mri::Basis;
use crate::mri::calibrate::centre::{Centre, coverage, gridded};
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SAMPLES, SETS, SHOTS, TIME};
use crate::ops::{Nufft, Trajectory, Units};
use crate::solve::LeastSquares;
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result};

const DENSITY_ITERATIONS: usize = 10;
const FIT_ITERATIONS: usize = 15;

/// The centres of data along a `trajectory`, from small images of each coefficient and coil.
pub(super) fn centres(
    batch: &Batch,
    basis: &Basis,
    trajectory: &ArrayRef<f32>,
    extent: [usize; 3],
) -> Result<Vec<Centre>> {
    let image_size = gridded::fitted_size(batch, extent);
    let central = gridded::central_samples(batch, trajectory, image_size)?;
    let is_known = coverage(central.positions.iter().copied(), extent);

    let shape = crate::shape![basis.coefficients(), batch.len(), batch.coils(), extent];
    let mut kspace = NDArray::zeros(shape.clone())?;
    if !central.positions.is_empty() {
        let images = fit_images(batch, basis, &central, image_size)?.on(&Device::cpu());
        kspace = images.fft_centered(&[3, 4, 5])?.pad_or_crop(shape.lengths())?;
    }

    let mut centres = Vec::new();
    for piece in 0..batch.len() {
        centres.push(Centre::new(strongest_mixture(&kspace.view().index_axis(1, piece)?, basis)?, is_known.clone()));
    }
    Ok(centres)
}

/// The images that best explain the `central` samples, as coefficients × pieces × coils × `image_size`.
fn fit_images(
    batch: &Batch,
    basis: &Basis,
    central: &gridded::CentralSamples,
    image_size: [usize; 3],
) -> Result<NDArray<Complex32>> {
    let frames = basis.frames();
    let per_frame = batch.kspace.shape()[SHOTS] * batch.kspace.shape()[SAMPLES];
    let all_positions = NDArray::from_vec([central.positions.len(), 3], central.positions.as_flattened().to_vec())?;
    let of_all_frames = Nufft::new(&Trajectory::new(&all_positions, Units::FieldOfView)?, &image_size)?;
    let density = of_all_frames.pipe_menon_weights(DENSITY_ITERATIONS, &batch.device)?.to_vec()?;

    // Each frame gets a row as long as the longest, and what is left of a row has the weight 0.
    let mut rows: Vec<Vec<usize>> = vec![Vec::new(); frames];
    for (place, &number) in central.numbers.iter().enumerate() {
        rows[number as usize / per_frame].push(place);
    }
    let len = rows.iter().map(Vec::len).max().unwrap_or(1);
    let place_at = |index: &[usize]| rows[index[0]].get(index[1]).copied();
    let positions =
        NDArray::from_fn([frames, len, 3], |index| central.positions[place_at(index).unwrap_or(0)][index[2]])?;
    let numbers = NDArray::from_fn([frames, len], |index| central.numbers[place_at(index).unwrap_or(0)])?;
    let weights = NDArray::from_fn([frames, len], |index| place_at(index).map_or(0.0, |place| density[place].sqrt()))?;
    let weights = weights.reshape([frames, 1, 1, len])?;

    let by_coil = batch.kspace.clone().permute(&[PIECES, COILS, TIME, SETS, SHOTS, SAMPLES])?;
    let by_coil = by_coil.to_order(Order::RowMajor)?.reshape([batch.len(), batch.coils(), frames * per_frame])?;
    let samples = by_coil.on(&batch.device).gather(2, &numbers.reshape(frames * len)?)?;
    let samples = samples.reshape([batch.len(), batch.coils(), frames, len])?.permute(&[2, 0, 1, 3])?;

    let nufft = Nufft::new(&Trajectory::new(&positions, Units::FieldOfView)?.per_frame()?, &image_size)?;
    let shape = [&[basis.coefficients(), batch.len(), batch.coils()][..], &image_size].concat();
    let to_frames = Linop::matrix(&shape, 0, basis.orthonormal())?;
    let encoding =
        (Linop::weights(samples.shape(), &weights)? * Linop::nufft(to_frames.output_shape(), &nufft)? * to_frames)?;
    let back_projection = encoding.on_coefficients()?.adjoint().apply(&(&samples * &weights).eval()?)?;
    LeastSquares::of_pieces(&encoding, back_projection, Pieces::along(1, &shape))?.iterations(FIT_ITERATIONS).solve()
}
