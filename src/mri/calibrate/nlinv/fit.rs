//! The steps of NLINV for one piece, such as a slice: a start, the Newton steps, and coil maps of the image's size.

use super::centre::{CentralData, coarse_grid};
use super::model::ImageTimesCoils;
use super::smooth::SmoothBasis;
use crate::linop::NonlinearOperator;
use crate::mri::CoilMatrix;
use crate::mri::calibrate::dense::inverse_permutation;
use crate::mri::calibrate::espirit::steps::spatial_memory_order;
use crate::mri::pieces::batch::{Batch, TIME};
use crate::solve::GaussNewton;
use crate::{ArrayRef, Complex32, Device, NDArray, Order, Result};

/// The Tikhonov weight of the first Newton step, for coil images whose root sum of squares is about 1.
const FIRST_WEIGHT: f32 = 0.05;
const REDUCTION: f32 = 0.5;
const INNER_ITERATIONS: usize = 10;
/// How often the start's phase is smoothed.
const PHASE_ITERATIONS: usize = 15;
/// The penalty keeps the unknowns from fitting this share of the samples' noise, however few the samples are.
const LEAST_SPARE_SHARE: f32 = 0.05;
/// The noise may be this many times what the misfit suggests.
const NOISE_MARGIN: f32 = 1.5;
/// What is divided by where a magnitude is 0.
const TINY: f32 = 1e-20;

/// What NLINV finds for one piece.
pub(super) struct Fit {
    /// Coils × x × y × z, with a root sum of squares of 1.
    pub maps: NDArray<Complex32>,
    pub coarse: CoarseImage,
    /// The norm of what the fit leaves of the central samples, relative to theirs.
    pub misfit: f32,
}

/// What the fit on the coarse grid tells of the image of full size.
#[derive(Debug)]
pub(crate) struct CoarseImage {
    /// The sum over the coils of the fitted images' squares, on the host. Its scale is arbitrary.
    pub energy: NDArray<f32>,
    /// The most noise that one sample can have, since more would have left a greater misfit.
    pub greatest_noise: f32,
}

impl Fit {
    /// Fits an image and sensitivities to the `centre` of a piece of `batch`, in so many Newton `steps`.
    pub fn new(centre: &CentralData, batch: &Batch, steps: usize) -> Result<Self> {
        let grid = coarse_grid(batch.size);
        let model = ImageTimesCoils::new(grid, batch.coils(), &batch.device)?;
        let norm = (model.pixels() as f32).sqrt();
        let samples = (&centre.samples / centre.norm * norm).eval()?;
        let component = principal_component(&samples)?;
        let samples = samples.on(&batch.device);

        let zero_filled = centre.encoding.adjoint().apply(&samples)?;
        let start = start(&model, &zero_filled, &component)?;
        let zeros = NDArray::zeros_like(&start)?;
        let solution = GaussNewton::new(&model, &samples, start)
            .encoding(&centre.encoding)
            .reference(zeros)
            .weights(FIRST_WEIGHT, REDUCTION)
            .inner_iterations(INNER_ITERATIONS)
            .steps(steps)
            .solve()?;

        let coil_images = model.value(&solution)?;
        let predicted = centre.encoding.apply(&coil_images)?;
        let misfit = (&predicted - &samples).norm().item()? / norm;
        let energy = coil_images.abs2().sum(0).eval()?.on(&Device::cpu());
        Ok(Self {
            maps: full_maps(&model.coefficients(&solution)?, &component, batch)?,
            coarse: CoarseImage { energy, greatest_noise: greatest_noise(misfit, centre, batch) },
            misfit,
        })
    }

    /// The fit of a piece of `batch` that has no data, whose maps are 0.
    pub fn empty(batch: &Batch) -> Result<Self> {
        Ok(Self {
            maps: NDArray::zeros(crate::shape![batch.coils(), batch.size])?.on(&batch.device),
            coarse: CoarseImage { energy: NDArray::zeros(coarse_grid(batch.size))?, greatest_noise: 0.0 },
            misfit: 0.0,
        })
    }
}

/// The most noise that a sample of `batch` can have, if the fit leaves this `misfit` of its `centre`.
fn greatest_noise(misfit: f32, centre: &CentralData, batch: &Batch) -> f32 {
    // A reference scan tells nothing of the image's noise.
    if batch.calibration.is_some() {
        return f32::INFINITY;
    }
    // Each pixel fits the noise of one sample away, and the mean over the frames has less noise than each.
    let samples = centre.total_weight * batch.coils() as f32;
    let pixels = coarse_grid(batch.size).iter().product::<usize>() as f32;
    let spare_samples = (samples - pixels).max(LEAST_SPARE_SHARE * samples);
    let frames = batch.kspace.shape()[TIME] as f32;
    NOISE_MARGIN * misfit * centre.norm * (frames / spare_samples).sqrt()
}

/// The coils' first principal component, as coils × 1 × 1 × 1. The `samples` have the coils first.
fn principal_component(samples: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let coils = samples.shape()[0];
    CoilMatrix::compression(samples, 0, 1)?.matrix().conj().eval()?.reshape([coils, 1, 1, 1])
}

/// The unknowns that the Newton steps begin at, for the `zero_filled` coil images.
///
/// The usual start is an image of ones, which leaves the object's phase to the sensitivities. Where that phase winds round a point,
/// they must all pass through 0, and the image gets a hole. So the image starts with the phase that leaves the smoothest
/// sensitivities. Power iteration finds it, from the phase of the coils' principal `component`.
fn start(
    model: &ImageTimesCoils,
    zero_filled: &ArrayRef<Complex32>,
    component: &ArrayRef<Complex32>,
) -> Result<NDArray<Complex32>> {
    let blurred = model.basis.blur(zero_filled.copy()?)?;
    let directions = (&blurred / blurred.rss(0).maximum(TINY)).eval()?;

    let mut turn = (directions.conj() * component).sum(0).eval()?;
    for _ in 0..PHASE_ITERATIONS {
        let smoothed = model.basis.blur((&directions * &turn).eval()?)?;
        turn = (directions.conj() * &smoothed).sum(0).eval()?;
    }
    let turn = phase_factors(&turn)?;

    let coefficients = model.basis.project((zero_filled * &turn).eval()?)?;
    let device = coefficients.device().unwrap_or_else(Device::cpu);
    let mut unknowns = NDArray::zeros([model.unknowns()])?.on(&device);
    model.pack(&turn.conj().eval()?, &coefficients, &mut unknowns)?;
    Ok(unknowns)
}

/// The maps of `batch` for the sensitivities' `coefficients`. They have a root sum of squares of 1, and are in phase with the coils'
/// principal `component`.
fn full_maps(
    coefficients: &ArrayRef<Complex32>,
    component: &ArrayRef<Complex32>,
    batch: &Batch,
) -> Result<NDArray<Complex32>> {
    // The maps get the memory order of the data, in which solvers are fastest.
    let [outer, middle, inner] = spatial_memory_order(batch);
    let order = [0, outer + 1, middle + 1, inner + 1];
    let coefficients = coefficients.view().permute(&order)?.to_order(Order::RowMajor)?;
    let coefficients = coefficients.permute(&inverse_permutation(&order))?;

    let basis = SmoothBasis::new(coarse_grid(batch.size), batch.size, &batch.device)?;
    let mut maps = basis.expand(&coefficients)?;
    let turn = phase_factors(&(maps.conj() * component).sum(0).eval()?)?;
    let factors = (&turn / maps.rss(0).maximum(TINY)).eval()?;
    maps.update(|maps| maps * &factors)?;
    Ok(maps)
}

/// `values` divided by their magnitudes, and 1 where they are 0.
fn phase_factors(values: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    let magnitudes = values.abs().eval()?;
    magnitudes.greater(TINY).select(values / &magnitudes, Complex32::ONE).eval()
}
