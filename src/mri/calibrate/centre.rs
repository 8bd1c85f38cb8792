//! The centre of k-space, on a Cartesian grid and averaged over time, which gives the maps and the image's scale.

use std::ops::Range;

use crate::linop::{Linop, Pieces};
use crate::mri::calibrate::frame_phases::turns_into_phase;
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SAMPLES, SETS, SHOTS, SPACE, TIME};
use crate::ops::{Axes, Nufft, Trajectory, Units};
use crate::solve::LeastSquares;
use crate::{ArrayRef, Complex32, Device, Error, NDArray, Order, Result, View};

/// A sample this close to a grid point, in cycles per field of view, tells what is there.
const REACH: f32 = 0.6;
const GRIDDING_ITERATIONS: usize = 10;
/// The share of the pixels that are darker than what counts as the image's peak.
const BELOW_PEAK: f64 = 0.99;

pub(crate) struct Centre {
    /// Coils × x × y × z, on the host.
    pub data: NDArray<Complex32>,
    /// For each point, in row-major order.
    is_known: Vec<bool>,
}

/// Whether each point of a centred grid of `size` has one of `points` near it.
pub(crate) fn coverage(points: impl Iterator<Item = [f32; 3]>, size: [usize; 3]) -> Vec<bool> {
    let mut is_covered = vec![false; size.iter().product()];
    for point in points {
        let place: [f32; 3] = std::array::from_fn(|axis| point[axis] + (size[axis] / 2) as f32);
        let [xs, ys, zs] = [0, 1, 2]
            .map(|axis| (place[axis] - REACH).ceil() as usize..size[axis].min((place[axis] + REACH + 1.0) as usize));
        for cell in
            xs.flat_map(|x| ys.clone().map(move |y| (x, y))).flat_map(|(x, y)| zs.clone().map(move |z| [x, y, z]))
        {
            let distance: f32 = cell.iter().zip(place).map(|(&cell, place)| (cell as f32 - place).powi(2)).sum();
            is_covered[(cell[0] * size[1] + cell[1]) * size[2] + cell[2]] |= distance <= REACH * REACH;
        }
    }
    is_covered
}

/// Turns the frames of `data`, which has a batch's axes, into phase.
fn turn_frames_into_phase(data: &mut NDArray<Complex32>) -> Result<()> {
    for piece in 0..data.shape()[PIECES] {
        let mut series = data.view_mut().index_axis(PIECES, piece)?;
        let mut frames = Vec::new();
        for frame in 0..series.shape()[TIME] {
            frames.push(series.view().index_axis(TIME, frame)?.to_vec()?);
        }
        let turns = NDArray::from_vec([frames.len(), 1, 1, 1, 1, 1], turns_into_phase(&frames))?;
        series.update(|series| series * &turns)?;
    }
    Ok(())
}

/// Turns `samples` of pieces × coils × `points` into phase. Each is in one of `frames`, which goes by its innermost sample.
fn turn_samples_into_phase(samples: &mut NDArray<Complex32>, points: &[[f32; 3]], frames: &[usize]) -> Result<()> {
    let [pieces, coils] = [0, 1].map(|axis| samples.shape()[axis]);
    let radius = |number: usize| points[number].iter().map(|part| part * part).sum::<f32>().sqrt();
    let mut innermost = vec![None; frames.iter().max().map_or(0, |last| last + 1)];
    for (number, &frame) in frames.iter().enumerate() {
        if radius(number) <= innermost[frame].map_or(REACH, radius) {
            innermost[frame] = Some(number);
        }
    }

    let mut turns = Vec::new();
    for piece in 0..pieces {
        let host = samples.host()?;
        let of_coils = |number: Option<usize>| {
            (0..coils).map(|coil| number.map_or(Complex32::ZERO, |number| host[[piece, coil, number]])).collect()
        };
        let of_frames = turns_into_phase(&Vec::from_iter(innermost.iter().copied().map(of_coils)));
        turns.extend(frames.iter().map(|&frame| of_frames[frame]));
    }
    let turns = NDArray::from_vec([pieces, 1, points.len()], turns)?;
    samples.update(|samples| samples * &turns)
}

impl Batch<'_> {
    /// Its non-Cartesian samples' positions in cycles per field of view, by frame, shot and sample, with whether each was taken.
    pub fn positions(&self, points: &ArrayRef<f32>) -> Result<Vec<([f32; 3], bool)>> {
        let [frames, shots, samples] = [TIME, SHOTS, SAMPLES].map(|axis| self.kspace.shape()[axis]);
        let scales = self.size.map(|len| self.units.scale(len) as f32);
        let points = points.view().broadcast(&[frames, shots, samples, 3])?.to_vec()?;
        let taken = self.sampled()?.max(Axes::keep(&[COILS])).eval()?;
        let taken = taken.view().broadcast(&[frames, 1, 1, 1, shots, samples])?.to_vec()?;
        let scaled =
            points.as_chunks::<3>().0.iter().map(|point| std::array::from_fn(|axis| point[axis] * scales[axis]));
        Ok(scaled.zip(taken).map(|(point, taken)| (point, taken != 0)).collect())
    }

    /// That of each piece, with up to `side` points along each axis, from `calibration` or else from its own data.
    pub fn centres(&self, side: usize, calibration: Option<&View<Complex32>>) -> Result<Vec<Centre>> {
        let extent = self.size.map(|len| len.min(side));
        if let (None, Some(points)) = (calibration, &self.points) {
            return self.gridded_centres(points, extent);
        }
        let data = calibration.unwrap_or(&self.kspace);
        let mut shape = [&data.shape()[..SPACE[0]], &extent].concat();
        let mut data = data.pad_or_crop(&shape)?.on(&Device::cpu());
        if calibration.is_none() && self.mask.is_some() {
            let mask = self.sampled()?.view().broadcast(self.kspace.shape())?.pad_or_crop(&shape)?;
            data.update(|data| data.masked(&mask))?;
        }

        if shape[TIME] > 1 {
            turn_frames_into_phase(&mut data)?;
        }

        shape[PIECES] = self.len();
        let data = data.view().broadcast(&shape)?;
        let counts = data.not_equal(Complex32::ZERO).max(Axes::keep(&[COILS])).sum(&[TIME, SETS]).eval()?;
        let means = (data.sum(&[TIME, SETS]) / counts.maximum(1).cast::<f32>()).eval()?;
        let mut centres = Vec::new();
        for piece in 0..self.len() {
            let is_known = counts.view().index_axis(0, piece)?.to_vec()?.into_iter().map(|count| count > 0).collect();
            centres.push(Centre { data: means.view().index_axis(0, piece)?.copy()?, is_known });
        }
        Ok(centres)
    }

    /// Fits small coil images to the central samples of all frames. Gridding alone is too rough near the centre.
    fn gridded_centres(&self, points: &ArrayRef<f32>, extent: [usize; 3]) -> Result<Vec<Centre>> {
        let size: [usize; 3] = std::array::from_fn(|axis| self.size[axis].min(extent[axis] + 12));
        let is_central = |point: &[f32; 3]| {
            (0..3).all(|axis| size[axis] == self.size[axis] || point[axis].abs() < size[axis] as f32 / 2.0 - 2.0)
        };
        let central = self
            .positions(points)?
            .into_iter()
            .zip(0..)
            .filter(|((point, is_taken), _)| *is_taken && is_central(point));
        let (points, numbers): (Vec<[f32; 3]>, Vec<u32>) = central.map(|((point, _), number)| (point, number)).unzip();
        let is_known = coverage(points.iter().copied(), extent);

        let shape = crate::shape![self.len(), self.coils(), extent];
        let mut spectra = NDArray::zeros(shape.clone())?;
        if !points.is_empty() {
            let images = self.fit_coil_images(points, numbers, size)?.on(&Device::cpu());
            spectra = images.fft_centered(&[2, 3, 4])?.pad_or_crop(shape.lengths())?;
        }
        let centre =
            |piece| Ok(Centre { data: spectra.view().index_axis(0, piece)?.copy()?, is_known: is_known.clone() });
        (0..self.len()).map(centre).collect()
    }

    /// Pieces × coils × `size`, from the samples with `numbers`, which are at `points`.
    fn fit_coil_images(
        &self,
        points: Vec<[f32; 3]>,
        numbers: Vec<u32>,
        size: [usize; 3],
    ) -> Result<NDArray<Complex32>> {
        let by_coil = self.kspace.clone().permute(&[PIECES, COILS, TIME, SETS, SHOTS, SAMPLES])?;
        let per_coil = by_coil.len() / (self.len() * self.coils());
        let by_coil = by_coil.to_order(Order::RowMajor)?.reshape([self.len(), self.coils(), per_coil])?;
        let per_frame = per_coil / self.kspace.shape()[TIME];
        let frames: Vec<usize> = numbers.iter().map(|&number| number as usize / per_frame).collect();
        let mut samples = by_coil.on(&self.device).gather(2, &NDArray::from_vec(numbers.len(), numbers)?)?;
        if per_frame < per_coil {
            turn_samples_into_phase(&mut samples, &points, &frames)?;
        }

        let points = NDArray::from_vec([points.len(), 3], points.into_flattened())?;
        let nufft = Nufft::new(&Trajectory::new(&points, Units::FieldOfView)?, &size)?;
        let roots = nufft.density_compensation(GRIDDING_ITERATIONS, &self.device)?.sqrt().eval()?;
        let shape = [&[self.len(), self.coils()][..], &size].concat();
        let model = (Linop::weights(samples.shape(), &roots)? * Linop::nufft(&shape, &nufft)?)?;
        let back_projection = model.adjoint().apply(&(&samples * &roots).eval()?)?;
        LeastSquares::of_pieces(&model, back_projection, Pieces::along(0, &shape))?
            .iterations(GRIDDING_ITERATIONS)
            .solve()
    }
}

impl Centre {
    /// The brightness of the bright parts of an image of `size`, from its blurred root sum of squares.
    pub fn peak(&self, size: [usize; 3]) -> Result<f32> {
        let mut pixels = self.data.ifft_centered(&[1, 2, 3])?.rss(&[0]).eval()?.to_vec()?;
        let (count, place) = (pixels.len(), (BELOW_PEAK * pixels.len() as f64) as usize);
        let brightness = *pixels.select_nth_unstable_by(place, f32::total_cmp).1;
        Ok(brightness * (count as f32 / size.iter().product::<usize>() as f32 / self.known_in_middle()).sqrt())
    }

    /// The share of the few points that hold most of the energy. Where lines are skipped even there, aliasing dims the image.
    fn known_in_middle(&self) -> f32 {
        let extent = &self.data.shape()[1..];
        let is_near = |cell: &usize| {
            (0..3).all(|axis| {
                (cell / extent[axis + 1..].iter().product::<usize>() % extent[axis] + 2).wrapping_sub(extent[axis] / 2)
                    < 4
            })
        };
        let near: Vec<usize> = (0..self.is_known.len()).filter(is_near).collect();
        near.iter().filter(|&&cell| self.is_known[cell]).count().max(1) as f32 / near.len() as f32
    }

    /// The fully sampled box that grows from the middle, which must be at least `least` long where it can be.
    pub fn calibration_region(&self, least: usize) -> Result<NDArray<Complex32>> {
        let extent = &self.data.shape()[1..];
        let is_full = |[xs, ys, zs]: &[Range<usize>; 3]| {
            xs.clone()
                .all(|x| ys.clone().all(|y| zs.clone().all(|z| self.is_known[(x * extent[1] + y) * extent[2] + z])))
        };
        let mut region = [0, 1, 2].map(|axis| extent[axis] / 2..extent[axis] / 2 + 1);
        if !is_full(&region) {
            return Err(Error::invalid(
                "coil maps need a fully sampled centre of k-space, and the centre itself is 0 or was not sampled; give the maps",
            ));
        }
        for (axis, is_lower) in (0..extent.iter().sum())
            .flat_map(|_| [true, false])
            .flat_map(|is_lower| [0, 1, 2].map(|axis| (axis, is_lower)))
        {
            let (mut grown, Range { start, end }) = (region.clone(), region[axis].clone());
            grown[axis] = if is_lower { start.saturating_sub(1)..end } else { start..extent[axis].min(end + 1) };
            if grown != region && is_full(&grown) {
                region = grown;
            }
        }
        let found = region.each_ref().map(|range| range.len());
        if (0..3).any(|axis| found[axis] < least.min(extent[axis])) {
            return Err(Error::invalid(format!(
                "coil maps need a fully sampled centre of k-space of at least {least} points on each axis, and it is only {} x {} x {} \
                 (x, y, z); give the maps, or check that the centre is in the middle",
                found[0], found[1], found[2]
            )));
        }
        region.into_iter().zip(1..).try_fold(self.data.view(), |view, (range, axis)| view.slice(axis, range))?.copy()
    }
}
