//! Coil maps by ESPIRiT (Uecker and others, Magnetic Resonance in Medicine, 2014).

use std::f64::consts::TAU;

use rayon::prelude::*;

use super::batch::{Batch, SPACE};
use super::centre::Centre;
use super::dense::{along_axis, dominant_eigenpairs};
use super::division::Division;
use super::{Acquisition, Axis, CoilMatrix};
use crate::ops::{Axes, MatMul, leading_eigenpairs, stack};
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Order, Result, View};

/// For images and for volumes: the side of the calibration region, of the kernel, and of the grid that the eigenproblems are
/// solved on. Maps are smooth, so they are interpolated from there.
const CALIBRATION: [usize; 2] = [24, 20];
const KERNEL: [usize; 2] = [6, 5];
const COARSE: [usize; 2] = [64, 40];
const LEAST_CALIBRATION: usize = 6;
const POWER_ITERATIONS: usize = 30;
/// The elements of the matrices that are held at once, for each piece.
const MOST_ELEMENTS: usize = 1 << 20;

/// The settings of ESPIRiT.
///
/// The calibration region is the fully sampled centre of k-space: of its average over time for a series, and after gridding for
/// non-Cartesian data. Maps have a root sum of squares of 1 inside the object and are 0 outside. Their phase is smooth, being
/// relative to the coils' first principal component.
///
/// ```
/// use larmor::mri::{Espirit, Phantom};
/// let scan = Phantom::new(&[48, 48])?.coils(4).simulate()?;
/// let maps = Espirit::default().maps(&scan.acquisition)?;
/// assert!((maps.rss(&[3]).max(..).item()? - 1.0).abs() < 1e-3);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Espirit {
    pub(super) sets: usize,
    calibration: Option<usize>,
    threshold: f32,
    crop: f32,
}

/// What the host learns from one piece's calibration region.
struct Calibration {
    /// See [`lag_sums`].
    lags: NDArray<Complex32>,
    /// Sets × coils: the coils' principal components, which the eigenvectors start from.
    starts: NDArray<Complex32>,
}

impl Default for Espirit {
    fn default() -> Self {
        Self { sets: 1, calibration: None, threshold: 1e-3, crop: 0.8 }
    }
}

impl Espirit {
    /// The number of sets. A second one helps where the object is larger than the field of view.
    pub fn sets(self, sets: usize) -> Self {
        Self { sets, ..self }
    }

    /// The longest side of the calibration region: 24 by default, or 20 for a volume.
    pub fn calibration_size(self, side: usize) -> Self {
        Self { calibration: Some(side), ..self }
    }

    /// The share of the greatest squared singular value, of the calibration matrix, that signal is above: 0.001 by default.
    pub fn threshold(self, threshold: f32) -> Self {
        Self { threshold, ..self }
    }

    /// The eigenvalue below which a map is 0: 0.8 by default.
    pub fn crop(self, crop: f32) -> Self {
        Self { crop, ..self }
    }

    /// Maps with the scan's [image axes](Acquisition::image_axes), and one frame. Several sets need a `map` axis.
    pub fn maps(&self, scan: &Acquisition) -> Result<NDArray<Complex32>> {
        let layout = scan.check()?;
        self.check(scan)?;
        let (axes, mut shape) = layout.clone();
        [(Axis::Time, 1), (Axis::Map, self.sets)]
            .into_iter()
            .filter_map(|(axis, len)| Some((axes.position(axis)?, len)))
            .for_each(|(axis, len)| shape[axis] = len);
        Division::new(scan, &layout, 1)?
            .join(&shape, &mut |batches| batches.iter().map(|batch| self.of_batch(batch)).collect())
    }

    pub(super) fn check(&self, scan: &Acquisition) -> Result<()> {
        let fault = match self.sets {
            0 => "at least one set of maps".to_owned(),
            sets if sets > scan.len_of(Axis::Coil) => format!("at least as many coils as its {sets} sets"),
            2.. if scan.axes.position(Axis::Map).is_none() => {
                format!("a 'map' axis for its sets, and the axes are {}", scan.axes)
            }
            _ if !(0.0..1.0).contains(&self.crop) || !(1e-6..1.0).contains(&self.threshold) => {
                format!(
                    "a crop from 0 and a threshold from 1e-6, both under 1, not {} and {}",
                    self.crop, self.threshold
                )
            }
            _ if self.calibration.is_some_and(|side| !(LEAST_CALIBRATION..=64).contains(&side)) => {
                format!("a calibration size from {LEAST_CALIBRATION} to 64")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("ESPIRiT needs {fault}")))
    }

    /// The batch's own maps, or else estimated ones.
    pub(super) fn unless_given<'a>(&self, batch: &Batch<'a>) -> Result<View<'a, Complex32>> {
        match &batch.maps {
            Some(maps) => Ok(maps.clone()),
            None => self.of_batch(batch).map(View::from),
        }
    }

    fn of_batch(&self, batch: &Batch) -> Result<NDArray<Complex32>> {
        if batch.coils() == 1 {
            let shape = crate::shape![1, batch.len(), self.sets, 1, batch.size];
            return Ok(NDArray::full(shape, Complex32::ONE)?.on(&batch.device));
        }
        // From here on space is in the data's memory order, which the maps then have too.
        let mut sequence = [0, 1, 2];
        if batch.points.is_none() {
            sequence.sort_by_key(|&axis| {
                std::cmp::Reverse(batch.kspace.strides()[SPACE[axis]].unsigned_abs().wrapping_sub(1))
            });
        }
        let size = sequence.map(|axis| batch.size[axis]);
        let kind = usize::from(!size.contains(&1));

        let centres = batch.centres(self.calibration.unwrap_or(CALIBRATION[kind]), batch.calibration.as_ref())?;
        let calibrate = |(piece, centre)| self.calibrate(batch, piece, centre, sequence, KERNEL[kind]);
        let calibrations: Vec<Calibration> = centres.par_iter().enumerate().map(calibrate).collect::<Result<_>>()?;
        let grid = size.map(|len| len.min(COARSE[kind]));
        let (mut values, mut maps) = self.coarse_maps(&calibrations, grid, &batch.device)?;
        for axis in (0..3).rev() {
            values = enlarge(values, axis + 3, size[axis])?;
            maps = enlarge(maps, axis + 3, size[axis])?;
        }

        let gains =
            (values.real().greater(self.crop).cast::<f32>() / maps.rss(Axes::keep(&[2])).maximum(1e-6)).eval()?;
        maps.update(|maps| maps * &gains)?;
        let back = [0, 1, 2].map(|axis| 3 + sequence.iter().position(|&own| own == axis).unwrap_or(0));
        maps.permute(&[0, 1, 2, back[0], back[1], back[2]])?.insert_axis(0)
    }

    /// For one `piece`, with its axes of space in `sequence` and a kernel of at most `side`.
    fn calibrate(
        &self,
        batch: &Batch,
        piece: usize,
        centre: &Centre,
        sequence: [usize; 3],
        side: usize,
    ) -> Result<Calibration> {
        let coils = batch.coils();
        let region = match centre.calibration_region(LEAST_CALIBRATION) {
            // Such as a slice that an interrupted scan never came to. Its maps will be 0.
            Err(_) if batch.norm_of(piece)? == 0.0 => {
                let lags = NDArray::zeros([1, 1, 1, coils, coils])?;
                return Ok(Calibration { lags, starts: NDArray::zeros([self.sets, coils])? });
            }
            region => region?,
        };
        let region =
            (&region / region.norm_max()).eval()?.permute(&[0, sequence[0] + 1, sequence[1] + 1, sequence[2] + 1])?;
        let kernel = [1, 2, 3].map(|axis| side.min(region.shape()[axis].div_ceil(2)));
        Ok(Calibration {
            lags: lag_sums(&self.signal_projector(&region, kernel)?, coils, kernel)?,
            starts: CoilMatrix::compression(&region, 0, self.sets)?.matrix().conj().eval()?,
        })
    }

    /// The eigenvalues as pieces × sets × 1 × `grid`, and the eigenvectors as pieces × sets × coils × `grid`.
    fn coarse_maps(
        &self,
        calibrations: &[Calibration],
        grid: [usize; 3],
        device: &Device,
    ) -> Result<(NDArray<Complex32>, NDArray<Complex32>)> {
        let starts: Vec<&NDArray<Complex32>> = calibrations.iter().map(|each| &each.starts).collect();
        let starts = stack(&starts, 0)?;
        let lags = stacked_lags(calibrations)?.on(device);
        let pieces = calibrations.len();
        let coils = starts.shape()[2];
        let waves: Vec<_> = (0..3).map(|axis| waves(grid[axis], lags.shape()[axis + 1])).collect::<Result<_>>()?;

        let mut values = NDArray::zeros(crate::shape![pieces, self.sets, 1, grid])?.on(device);
        let mut vectors = NDArray::zeros(crate::shape![pieces, self.sets, coils, grid])?.on(device);
        let per_slab = (MOST_ELEMENTS / (grid[1] * grid[2] * coils * coils)).max(1);
        for start in (0..grid[0]).step_by(per_slab) {
            let planes = start..grid[0].min(start + per_slab);
            let mut matrices = along_axis(&waves[0].view().slice(0, planes.clone())?, &lags, 1)?;
            for axis in (1..3).filter(|&axis| grid[axis] > 1) {
                matrices = along_axis(&waves[axis], &matrices, axis + 1)?;
            }
            let pixels = [pieces, planes.len(), grid[1], grid[2]];
            let matrices = matrices.reshape([pixels.iter().product(), coils, coils])?;
            let (sizes, directions) = leading_eigenpairs(&matrices, &starts, POWER_ITERATIONS)?;

            let sizes = sizes.reshape(crate::shape![pixels, self.sets, 1])?;
            let directions = directions.reshape(crate::shape![pixels, self.sets, coils])?;
            values.view_mut().slice(3, planes.clone())?.assign(sizes.permute(&[0, 4, 5, 1, 2, 3])?.cast())?;
            vectors.view_mut().slice(3, planes)?.assign(&directions.permute(&[0, 4, 5, 1, 2, 3])?)?;
        }
        Ok((values, vectors))
    }

    /// The projector onto the span of the region's patches, whose elements go by coil and then by place in the `kernel`.
    fn signal_projector(&self, region: &ArrayRef<Complex32>, kernel: [usize; 3]) -> Result<NDArray<Complex32>> {
        let (coils, places) = (region.shape()[0], [0, 1, 2].map(|axis| region.shape()[axis + 1] - kernel[axis] + 1));
        let mut patches = NDArray::<Complex32>::zeros(crate::shape![coils, kernel.iter().product::<usize>(), places])?;
        for (number, start) in offsets(kernel).enumerate() {
            let shifted = (0..3)
                .try_fold(region.view(), |view, axis| view.slice(axis + 1, start[axis]..start[axis] + places[axis]))?;
            patches.view_mut().index_axis(1, number)?.assign(shifted)?;
        }
        let count: usize = places.iter().product();
        let len = patches.len() / count;
        let patches = patches.reshape([len, count])?;
        let (transposed, [left, right]) =
            (patches.view().transpose()?, [MatMul::default().conj_left(), MatMul::default().conj_right()]);
        // The smaller of the two Gram matrices has the same eigenvalues.
        let basis = if len <= count {
            dominant_eigenpairs(&right.apply(&patches, &transposed)?, self.threshold)?.1
        } else {
            let (values, mixtures) = dominant_eigenpairs(&left.apply(&transposed, &patches)?, self.threshold)?;
            (&patches.matmul(&mixtures)? / NDArray::from_vec(values.len(), values)?.sqrt()).eval()?
        };
        right.apply(&basis, &basis.view().transpose()?)
    }
}

/// The lag sums of all the pieces. One with a small calibration region has fewer lags, and is padded with zeros.
fn stacked_lags(calibrations: &[Calibration]) -> Result<NDArray<Complex32>> {
    let longest = |axis: usize| calibrations.iter().map(|each| each.lags.shape()[axis]).max().unwrap_or(1);
    let shape: Vec<usize> = (0..5).map(longest).collect();
    let mut stacked = NDArray::zeros(crate::shape![calibrations.len(), shape])?;
    for (piece, calibration) in calibrations.iter().enumerate() {
        calibration.lags.pad_or_crop_into(&mut stacked.view_mut().index_axis(0, piece)?)?;
    }
    Ok(stacked)
}

/// The matrix that sums a Fourier series of centred `lags` at centred `points`.
fn waves(points: usize, lags: usize) -> Result<NDArray<Complex32>> {
    NDArray::from_fn([points, lags], |index| {
        let turns = (index[0] as f64 - (points / 2) as f64) * (index[1] as f64 - (lags / 2) as f64) / points as f64;
        Complex32::cis((TAU * turns.fract()) as f32)
    })
}

/// Every index of a box, in row-major order.
fn offsets([a, b, c]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> + Clone {
    (0..a * b * c).map(move |number| [number / (b * c), number / c % b, number % c])
}

/// The projector summed over pairs of places with the same lag, as lags × coils × coils. Its Fourier series is the matrix whose
/// eigenvectors of eigenvalue 1 are the coils' sensitivities.
fn lag_sums(projector: &ArrayRef<Complex32>, coils: usize, kernel: [usize; 3]) -> Result<NDArray<Complex32>> {
    let (lags, places) = (kernel.map(|side| 2 * side - 1), kernel.iter().product::<usize>());
    let position = |place: [usize; 3]| (place[0] * lags[1] + place[1]) * lags[2] + place[2];
    let (positions, zero): (Vec<usize>, _) =
        (offsets(kernel).map(position).collect(), position(kernel.map(|side| side - 1)));
    let mut sums = vec![Complex32::ZERO; lags.iter().product::<usize>() * coils * coils];
    for (row, elements) in projector.copy()?.into_vec(Order::RowMajor)?.chunks_exact(places).enumerate() {
        let (coil, place, other_coil) = (row / coils / places, row / coils % places, row % coils);
        for (element, other_position) in elements.iter().zip(&positions) {
            sums[((zero + positions[place] - other_position) * coils + coil) * coils + other_coil] +=
                element / places as f32;
        }
    }
    NDArray::from_vec(crate::shape![lags, coils, coils], sums)
}

/// Stretches `axis` to `len` by cubic interpolation, with its middle kept in the middle. It wraps around, as the matrices do.
fn enlarge(array: NDArray<Complex32>, axis: usize, len: usize) -> Result<NDArray<Complex32>> {
    let coarse = array.shape()[axis];
    if coarse == len {
        return Ok(array);
    }
    let weights = NDArray::from_fn([len, coarse], |index| {
        let place = (index[0] as f64 - (len / 2) as f64) * coarse as f64 / len as f64 + (coarse / 2) as f64;
        let distance = ((place - index[1] as f64 + coarse as f64 / 2.0).rem_euclid(coarse as f64) - coarse as f64 / 2.0)
            .abs() as f32;
        Complex32::from(match distance {
            ..1.0 => (1.0 - distance) * (1.0 + distance) * (2.0 - distance) / 2.0,
            ..2.0 => (1.0 - distance) * (2.0 - distance) * (3.0 - distance) / 6.0,
            _ => 0.0,
        })
    })?;
    along_axis(&weights, &array, axis)
}
