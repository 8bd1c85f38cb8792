//! Mixing the coils into others by a matrix, as prewhitening and coil compression do.

use crate::mri::calibrate::dense::{along_axis, covariance, eigenpairs};
use crate::mri::{Acquisition, Axis};
use crate::ops::{Axes, MatMul};
use crate::{ArrayRef, Complex32, Error, NDArray, Result};

/// A channel with less than this share of the strongest noise is dead, and is dropped rather than amplified.
const DEAD_CHANNEL_POWER: f32 = 1e-6;

/// A matrix that makes new coils of the old.
#[derive(Debug)]
pub struct CoilMatrix(NDArray<Complex32>);

impl CoilMatrix {
    /// The prewhitening matrix for `noise`, whose coils are along `axis`. After it the noise is uncorrelated and equally strong in each
    /// coil, with its mean power unchanged.
    ///
    /// # Errors
    /// If there are fewer than two samples for each coil, or they are all 0 or not finite.
    pub fn whitening(noise: &ArrayRef<Complex32>, axis: usize) -> Result<Self> {
        let coils = coil_count(noise, axis)?;
        let samples = noise.len() / coils;
        if samples < 2 * coils {
            return Err(Error::invalid(format!("{samples} noise samples are too few for {coils} coils")));
        }
        let (powers, vectors) = eigenpairs(&covariance(noise, axis)?)?;
        let strongest = powers[0];
        if strongest <= 0.0 {
            return Err(Error::invalid("the noise samples are all 0"));
        }

        let mean = powers.iter().sum::<f32>() / coils as f32;
        let gain = |power: f32| if power > DEAD_CHANNEL_POWER * strongest { (mean / power).sqrt() } else { 0.0 };
        let gains = NDArray::from_vec(coils, powers.iter().copied().map(gain).collect())?;
        let scaled_vectors = (&vectors * &gains).eval()?;
        MatMul::default().conj_right().apply(&scaled_vectors, &vectors.view().transpose()?).map(Self)
    }

    /// The matrix that keeps the most of `data`, whose coils are along `axis`, in `count` virtual coils: their leading singular vectors.
    ///
    /// # Errors
    /// If `count` is 0 or more than there are coils, or the data are not finite.
    pub fn compression(data: &ArrayRef<Complex32>, axis: usize, count: usize) -> Result<Self> {
        coil_count(data, axis)?;
        Self::leading_eigenvectors(&covariance(data, axis)?, count)
    }

    /// The matrix that keeps the most of data with this `covariance` in `count` virtual coils.
    pub(super) fn leading_eigenvectors(covariance: &ArrayRef<Complex32>, count: usize) -> Result<Self> {
        let coils = covariance.shape()[0];
        if !(1..=coils).contains(&count) {
            return Err(Error::invalid(format!("{coils} coils cannot be compressed to {count}")));
        }
        let (_, vectors) = eigenpairs(covariance)?;
        let vectors = vectors.host()?;

        let mut rows = Vec::new();
        for virtual_coil in 0..count {
            let vector: Vec<Complex32> = (0..coils).map(|coil| vectors[[coil, virtual_coil]]).collect();
            // Its largest part is made real, so that the result depends on nothing but the data.
            let largest = vector.iter().max_by(|a, b| a.norm().total_cmp(&b.norm())).expect("there are coils");
            let turn = Complex32::cis(largest.arg());
            rows.extend(vector.iter().map(|part| part.conj() * turn));
        }
        NDArray::from_vec([count, coils], rows).map(Self)
    }

    /// The matrix itself, as new coils × old coils.
    pub fn matrix(&self) -> &ArrayRef<Complex32> {
        &self.0
    }

    /// A copy of `array` with the new coils along `axis`.
    ///
    /// # Errors
    /// If the array has another number of coils there than the matrix is for.
    pub fn apply(&self, array: &ArrayRef<Complex32>, axis: usize) -> Result<NDArray<Complex32>> {
        let expected = self.0.shape()[1];
        let found = coil_count(array, axis)?;
        if found != expected {
            return Err(Error::invalid(format!("the matrix is for {expected} coils, and the array has {found}")));
        }
        along_axis(&self.0, array, axis)
    }

    /// The matrix multiplied by `factor`.
    pub(crate) fn times(mut self, factor: f32) -> Result<Self> {
        self.0.update(|matrix| matrix * factor)?;
        Ok(self)
    }
}

/// How many coils `array` has along `axis`. An array that is empty or lacks that axis is refused.
fn coil_count(array: &ArrayRef<Complex32>, axis: usize) -> Result<usize> {
    if axis >= array.rank() || array.is_empty() {
        return Err(Error::invalid(format!("an array of shape {:?} has no coils along axis {axis}", array.shape())));
    }
    Ok(array.shape()[axis])
}

impl Acquisition {
    /// Applies `matrix` to the k-space, and to the maps, the noise and the calibration data.
    ///
    /// # Errors
    /// If the scan has no coil axis, or another number of coils than the matrix is for.
    pub fn mix_coils(mut self, matrix: &CoilMatrix) -> Result<Self> {
        // A mask that differs between coils would no longer cover what it hid.
        if self.mask.as_ref().is_some_and(|mask| self.axes.len_of(Axis::Coil, mask.shape()) > 1) {
            self.clear_unsampled()?;
        }
        let Some(axis) = self.axes.position(Axis::Coil) else {
            return Err(Error::invalid(format!("the axes {} have no 'coil'", self.axes)));
        };
        let axis_in_maps = self.image_axes().position(Axis::Coil).expect("images keep the coil axis");

        if let Some(maps) = &mut self.maps {
            *maps = matrix.apply(maps, axis_in_maps)?;
        }
        if let Some(noise) = &mut self.noise {
            *noise = matrix.apply(noise, 0)?;
        }
        if let Some(calibration) = &mut self.calibration {
            *calibration = matrix.apply(calibration, axis)?;
        }
        self.kspace = matrix.apply(&self.kspace, axis)?;
        self.fit_mask_to_coils(axis)?;
        Ok(self)
    }

    /// Makes the mask fit the new coils along `axis`. Each has a sample wherever any of the old had.
    pub(super) fn fit_mask_to_coils(&mut self, axis: usize) -> Result<()> {
        if let Some(mask) = &mut self.mask
            && ![1, self.kspace.shape()[axis]].contains(&self.axes.len_of(Axis::Coil, mask.shape()))
        {
            *mask = mask.max(Axes::keep(axis)).eval()?;
        }
        Ok(())
    }

    /// Compresses the coils to `count`, unless there are no more than that, by one matrix for the whole scan.
    /// [`Reconstruction::compress`](crate::mri::Reconstruction::compress) has one for each slice, or each plane of a volume.
    ///
    /// # Errors
    /// If `count` is 0, or the samples are not finite.
    pub fn compress_coils(mut self, count: usize) -> Result<Self> {
        let Some(axis) = self.axes.position(Axis::Coil) else { return Ok(self) };
        if self.len_of(Axis::Coil) <= count {
            return Ok(self);
        }
        self.clear_unsampled()?;
        let matrix = CoilMatrix::compression(&self.kspace, axis, count)?;
        self.mix_coils(&matrix)
    }

    /// Makes the k-space writable, and sets it to 0 outside the mask, where it may hold anything, even NaN.
    pub(crate) fn clear_unsampled(&mut self) -> Result<()> {
        self.make_writable()?;
        match &self.mask {
            Some(mask) => self.kspace.update(|kspace| kspace.masked(mask)),
            None => Ok(()),
        }
    }
}
