//! The steps of ESPIRiT for one batch of pieces, such as slices.
//!
//! Each piece is calibrated on the host, from its ACS region. The device then solves the eigenproblems of all the pieces on a coarse
//! grid, while the host diagnoses whether the usual crop and the number of sets suit them. Last, the maps are enlarged and cropped.

use std::ops::Range;

use rayon::prelude::*;

use super::calibration::Calibration;
use super::diagnosis::Diagnosis;
use super::eigenmaps::{COIL_AXIS, Eigenmaps, FIRST_SPATIAL_AXIS, SET_AXIS};
use super::full_maps::full_maps;
use super::settings::{Espirit, LEAST_ACS_SIDE, Sides, USUAL_CROP};
use crate::mri::calibrate::dense::{inverse_permutation, outermost_first};
use crate::mri::calibrate::estimator::Estimate;
use crate::mri::pieces::batch::{Batch, SPACE};
use crate::ops::{Axes, stack};
use crate::{Complex32, Device, Error, NDArray, Order, Result};

/// As the eigenvalue falls through this range, the blurred images take over from the eigenvector. What is too faint for the
/// calibration's subspace has only its bright neighbours' leakage there.
const FADING_EIGENVALUES: Range<f32> = 0.25..0.45;
/// The diagnosis looks at this many more eigenvalues than there are sets.
const EXTRA_EIGENVALUES: usize = 2;
/// A centre that is fitted with a basis has many known points around a smaller box than this, and NLINV makes better maps of them all.
const LEAST_FITTED_SIDE: usize = 10;

/// What one piece has for ESPIRiT to calibrate on.
pub(crate) enum Region {
    /// The fully sampled centre, as coils × x × y × z.
    Acs(NDArray<Complex32>),
    /// The piece is empty, as is a slice that an interrupted scan never came to.
    NoData,
    /// The error says how large the fully sampled centre is.
    TooSmall(Error),
}

/// The calibration region of each piece of `batch`.
pub(crate) fn regions(settings: &Espirit, batch: &Batch) -> Result<Vec<Region>> {
    let side = settings.sides(batch.size, batch.points.is_none()).calibration;
    let is_fitted = batch.basis.is_some() && batch.calibration.is_none();
    let least_side = if is_fitted { LEAST_FITTED_SIDE } else { LEAST_ACS_SIDE };
    let mut regions = Vec::new();
    for (piece, centre) in batch.centres(side, batch.calibration.as_ref())?.iter().enumerate() {
        regions.push(match centre.calibration_region(least_side) {
            Ok(acs) => Region::Acs(acs),
            Err(_) if batch.norm_of(piece)? == 0.0 => Region::NoData,
            Err(fault) => Region::TooSmall(fault),
        });
    }
    Ok(regions)
}

/// Estimates the coil maps of `batch` from the `regions` of its pieces. A piece without one gets maps of 0.
pub(crate) fn estimate(settings: &Espirit, batch: &Batch, regions: &[Region]) -> Result<Estimate> {
    // From here on the axes of space are in the data's memory order, which the maps then have too.
    let axis_order = spatial_memory_order(batch);
    let size = axis_order.map(|axis| batch.size[axis]);
    let sides = settings.sides(size, batch.points.is_none());
    let coarse_grid = size.map(|len| len.min(sides.coarse));
    let diagnosis_grid = size.map(|len| len.min(sides.diagnosis));

    let calibrations = calibrate_pieces(settings, batch, regions, axis_order, sides)?;
    let components = principal_components(&calibrations, settings.sets)?;
    let (coarse, diagnoses) = rayon::join(
        || coarse_maps(&calibrations, &components, coarse_grid, &batch.device),
        || diagnose_pieces(&calibrations, diagnosis_grid, settings.sets),
    );
    let diagnoses = diagnoses?;
    let maps = full_maps(coarse?, size, &components, &crop_thresholds(settings, &diagnoses)?)?;

    let needs_another_set = diagnoses.iter().map(|diagnosis| diagnosis.needs_another_set).collect();
    Ok(Estimate { needs_another_set, ..Estimate::new(with_batch_axes(maps, axis_order)?, batch) })
}

/// The axes x, y and z, as 0, 1 and 2, from the outermost in the memory of the batch's k-space to the innermost.
pub(crate) fn spatial_memory_order(batch: &Batch) -> [usize; 3] {
    let mut order = [0, 1, 2];
    if batch.points.is_none() {
        order.sort_by_key(|&axis| outermost_first(batch.kspace.strides()[SPACE[axis]]));
    }
    order
}

/// Puts the axes of space of `maps`, which are in `axis_order`, back as x, y and z, and adds an axis of one frame in front.
fn with_batch_axes(maps: NDArray<Complex32>, axis_order: [usize; 3]) -> Result<NDArray<Complex32>> {
    let mut permutation: Vec<usize> = (0..FIRST_SPATIAL_AXIS).collect();
    for place in inverse_permutation(&axis_order) {
        permutation.push(FIRST_SPATIAL_AXIS + place);
    }
    maps.permute(&permutation)?.insert_axis(0)
}

/// Calibrates each piece of `batch` on its ACS region among `regions`, whose axes of space are put in `axis_order`.
fn calibrate_pieces(
    settings: &Espirit,
    batch: &Batch,
    regions: &[Region],
    axis_order: [usize; 3],
    sides: Sides,
) -> Result<Vec<Calibration>> {
    let component_count = batch.coils().min(settings.sets + EXTRA_EIGENVALUES);
    let permutation = [0, axis_order[0] + 1, axis_order[1] + 1, axis_order[2] + 1];

    let calibrate = |region: &Region| match region {
        Region::Acs(acs) => {
            Calibration::new(&acs.view().permute(&permutation)?, sides.kernel, settings.threshold, component_count)
        }
        Region::NoData | Region::TooSmall(_) => Calibration::empty(batch.coils(), component_count),
    };
    regions.par_iter().map(calibrate).collect()
}

/// Checks for each piece, on a `grid` of pixels, whether the usual crop and so many `sets` of maps suit it.
fn diagnose_pieces(calibrations: &[Calibration], grid: [usize; 3], sets: usize) -> Result<Vec<Diagnosis>> {
    calibrations.par_iter().map(|calibration| Diagnosis::of(calibration, grid, sets, USUAL_CROP)).collect()
}

/// One principal component of the coils for each set, as pieces × sets × coils × 1 × 1 × 1.
fn principal_components(calibrations: &[Calibration], sets: usize) -> Result<NDArray<Complex32>> {
    let mut of_pieces = Vec::new();
    for calibration in calibrations {
        of_pieces.push(calibration.components.view().slice(0, ..sets)?);
    }
    let components = stack(&of_pieces, 0)?.to_order(Order::RowMajor)?;
    let shape = crate::shape![components.shape(), 1, 1, 1];
    components.reshape(shape)
}

/// Solves the eigenproblems on `grid`, with as many sets as there are principal `components`. Several sets start from those.
fn coarse_maps(
    calibrations: &[Calibration],
    components: &NDArray<Complex32>,
    grid: [usize; 3],
    device: &Device,
) -> Result<Eigenmaps> {
    if components.shape()[SET_AXIS] == 1 {
        return coarse_maps_of_one_set(calibrations, grid, device);
    }
    let shape = crate::shape![components.shape()[..FIRST_SPATIAL_AXIS], grid];
    let starts = components.view().broadcast(shape.lengths())?;
    Eigenmaps::new(calibrations, &starts, device)
}

/// Solves the eigenproblems on `grid` for one set, starting from the blurred coil images. Where two eigenvalues are nearly 1, as at the
/// edges of a tight field of view, that start picks the one with the signal.
fn coarse_maps_of_one_set(calibrations: &[Calibration], grid: [usize; 3], device: &Device) -> Result<Eigenmaps> {
    let images: Vec<_> = calibrations.par_iter().map(|each| each.blurred_images(grid)).collect::<Result<_>>()?;
    let mut starts = stack(&images, 0)?.insert_axis(SET_AXIS)?;
    starts.update(|images| images / images.rss(Axes::keep(COIL_AXIS)).maximum(1e-20))?;
    let mut coarse = Eigenmaps::new(calibrations, &starts, device)?;

    let fading = FADING_EIGENVALUES;
    let eigenvector_share = ((&coarse.values - fading.start) / (fading.end - fading.start)).clamp(0.0, 1.0);
    coarse.vectors.update(|vectors| &starts + (vectors - &starts) * eigenvector_share)?;
    Ok(coarse)
}

/// The eigenvalue that each map must be above, as pieces × sets × 1 × 1 × 1 × 1.
fn crop_thresholds(settings: &Espirit, diagnoses: &[Diagnosis]) -> Result<NDArray<f32>> {
    let threshold = |piece: usize, set: usize| match settings.crop {
        Some(crop) => crop,
        None if set == 0 && diagnoses[piece].crop_cuts_signal => f32::MIN,
        None => USUAL_CROP,
    };
    NDArray::from_fn([diagnoses.len(), settings.sets, 1, 1, 1, 1], |index| threshold(index[0], index[1]))
}
