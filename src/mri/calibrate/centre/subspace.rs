//! The centre of k-space of a series that has a basis.
//!
//! An average over the frames would give each point the contrast of the few frames that sampled it, and would cancel where the signal
//! changes sign. So the coefficients of each coil are fitted to the central samples, and the centre is their strongest mixture.
//!
//! A piece is a slice or the like, and a batch is several pieces in one set of arrays.

use super::positions::coverage;
use super::region::Centre;
use super::{cartesian, gridded};
use crate::linop::{Linop, Pieces};
use crate::mri::Basis;
use crate::mri::calibrate::dense::{adjoint_times, covariance, eigenpairs};
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SAMPLES, SETS, SHOTS, TIME};
use crate::ops::{Nufft, Trajectory, Units};
use crate::solve::LeastSquares;
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result, linalg};

/// How often the coefficients' covariance is estimated again from those that it has given.
const COVARIANCE_ROUNDS: usize = 3;
/// What is taken to be noise in one sample, as a share of the signal's power there. It keeps a point with few samples stable.
const RIDGE: f32 = 1e-3;
const DENSITY_ITERATIONS: usize = 10;
const FIT_ITERATIONS: usize = 15;

/// The centre of each piece of `batch`, with `extent` points along x, y and z.
pub(super) fn centres(batch: &Batch, basis: &Basis, extent: [usize; 3]) -> Result<Vec<Centre>> {
    match &batch.points {
        Some(trajectory) => non_cartesian_centres(batch, basis, trajectory, extent),
        None => cartesian_centres(batch, basis, extent),
    }
}

/// The strongest mixture of one piece's `coefficients`, which are coefficients × coils × x × y × z.
///
/// It is as bright as the frames' root mean square, times `√(coefficients / frames)`. The same samples as more frames make larger
/// coefficients, and that factor lets one weight λ regularise them alike.
fn strongest_mixture(coefficients: &ArrayRef<Complex32>, basis: &Basis) -> Result<NDArray<Complex32>> {
    let (_, mixtures) = eigenpairs(&covariance(coefficients, 0)?)?;
    let strongest = mixtures.view().index_axis(1, 0)?.copy()?.reshape([basis.coefficients(), 1, 1, 1, 1])?;
    let gain = (basis.coefficients() as f32).sqrt() / basis.frames() as f32;
    (coefficients * strongest.conj() * gain).sum(0).eval()
}

/// The centres of Cartesian data, in which each point is fitted by itself.
fn cartesian_centres(batch: &Batch, basis: &Basis, extent: [usize; 3]) -> Result<Vec<Centre>> {
    let cropped = cartesian::crop(batch, None, extent)?;
    let points: usize = extent.iter().product();
    let mut centres = Vec::new();
    for piece in 0..batch.len() {
        let of_piece = cropped.view().index_axis(SETS, 0)?.index_axis(PIECES, piece)?;
        let samples = of_piece.to_order(Order::RowMajor)?.reshape([basis.frames(), batch.coils(), points])?;
        let is_sampled = samples.not_equal(Complex32::ZERO).max(1).eval()?;
        let is_known = is_sampled.max(0).eval()?.to_vec()?.into_iter().map(|flag| flag != 0).collect();

        let fitted = fit_each_point(&samples, &is_sampled, basis)?;
        let by_coefficient = fitted.view().permute(&[1, 2, 0])?.to_order(Order::RowMajor)?;
        let coefficients = by_coefficient.reshape(crate::shape![basis.coefficients(), batch.coils(), extent])?;
        centres.push(Centre::new(strongest_mixture(&coefficients, basis)?, is_known));
    }
    Ok(centres)
}

/// The likeliest coefficients, as points × coefficients × coils, of `samples` that are frames × coils × points. `is_sampled` is frames ×
/// points.
///
/// A point may have fewer samples than coefficients. So this is Wiener's estimate `C (Ψ C + ε)⁻¹ Φᴴ y`, where `Ψ` is `Φᴴ M Φ` and `C`
/// the covariance of the coefficients at all points.
fn fit_each_point(
    samples: &NDArray<Complex32>,
    is_sampled: &NDArray<u32>,
    basis: &Basis,
) -> Result<NDArray<Complex32>> {
    let curves = basis.orthonormal();
    let count = basis.coefficients();
    let projections = adjoint_times(curves, &samples.view().permute(&[2, 0, 1])?)?;
    let sampled_curves = (curves * is_sampled.view().transpose()?.insert_axis(2)?.cast::<f32>()).eval()?;
    let grams = adjoint_times(curves, &sampled_curves)?;
    let identity = NDArray::from_fn([count, count], |index| Complex32::from(f32::from(index[0] == index[1])))?;
    // One sample has about this share of each coefficient's power.
    let ridge = RIDGE / basis.frames() as f32;

    let mut prior = (&identity / count as f32).eval()?;
    let estimate = |prior: &NDArray<Complex32>| {
        let systems = (&grams.matmul(prior)? + &identity * ridge).eval()?;
        prior.matmul(&linalg::solve(&systems, &projections)?)
    };
    let mut coefficients = estimate(&prior)?;
    for _ in 0..COVARIANCE_ROUNDS {
        let found = covariance(&coefficients, 1)?;
        let trace = (&found * &identity).real().sum(..).item()?;
        if !trace.is_normal() {
            break;
        }
        prior = (&found / trace).eval()?;
        coefficients = estimate(&prior)?;
    }
    Ok(coefficients)
}

/// The centres of data along a `trajectory`, from small images of each coefficient and coil.
fn non_cartesian_centres(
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
