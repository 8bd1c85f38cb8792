//! Mixing the coils into others: prewhitening and compression.

use crate::mri::calibrate::dense::{along_axis, covariance, eigenpairs};
use crate::mri::{Acquisition, Axis, Survey};
use crate::ops::MatMul;
use crate::{ArrayRef, Complex32, Error, NDArray, Result};

/// A channel with less than this share of the strongest noise is dead, and is dropped rather than amplified.
const DEAD: f32 = 1e-6;

/// A matrix that makes new coils of the old.
#[derive(Debug)]
pub struct CoilMatrix(NDArray<Complex32>);

impl CoilMatrix {
    /// The one after which `noise`, whose coils are along `axis`, is uncorrelated and equally strong in each, with its mean
    /// power unchanged.
    pub fn whitening(noise: &ArrayRef<Complex32>, axis: usize) -> Result<Self> {
        let coils = coil_count(noise, axis)?;
        if noise.len() / coils < 2 * coils {
            return Err(Error::invalid(format!("{} noise samples are too few for {coils} coils", noise.len() / coils)));
        }
        let (powers, vectors) = eigenpairs(&covariance(noise, axis)?)?;
        if powers[0] <= 0.0 {
            return Err(Error::invalid("the noise samples are all 0"));
        }
        let mean = powers.iter().sum::<f32>() / coils as f32;
        let gains = NDArray::from_fn(coils, |coil| {
            if powers[coil[0]] > DEAD * powers[0] { (mean / powers[coil[0]]).sqrt() } else { 0.0 }
        })?;
        MatMul::default().conj_right().apply(&*(&vectors * &gains).eval()?, &vectors.view().transpose()?).map(Self)
    }

    /// The one that keeps the most of `data`, whose coils are along `axis`, in `count` coils: their leading singular vectors.
    pub fn compression(data: &ArrayRef<Complex32>, axis: usize, count: usize) -> Result<Self> {
        let coils = coil_count(data, axis)?;
        if !(1..=coils).contains(&count) {
            return Err(Error::invalid(format!("{coils} coils cannot be compressed to {count}")));
        }
        let vectors = eigenpairs(&covariance(data, axis)?)?.1;
        // Each has its largest part real, so that the result depends on nothing but the data.
        let host = vectors.host()?;
        let phase = |new: usize| {
            (0..coils)
                .map(|old| host[[old, new]])
                .max_by(|a, b| a.norm().total_cmp(&b.norm()))
                .map_or(0.0, Complex32::arg)
        };
        NDArray::from_fn([count, coils], |index| host[[index[1], index[0]]].conj() * Complex32::cis(phase(index[0])))
            .map(Self)
    }

    /// New coils × old coils.
    pub fn matrix(&self) -> &ArrayRef<Complex32> {
        &self.0
    }

    /// `array` with the new coils along `axis`.
    pub fn apply(&self, array: &ArrayRef<Complex32>, axis: usize) -> Result<NDArray<Complex32>> {
        if coil_count(array, axis)? != self.0.shape()[1] {
            return Err(Error::invalid(format!(
                "the matrix is for {} coils, and the array has {}",
                self.0.shape()[1],
                array.shape()[axis]
            )));
        }
        along_axis(&self.0, array, axis)
    }
}

fn coil_count(array: &ArrayRef<Complex32>, axis: usize) -> Result<usize> {
    let count = array.shape().get(axis).copied().filter(|_| !array.is_empty());
    count.ok_or_else(|| Error::invalid(format!("an array of shape {:?} has no coils along axis {axis}", array.shape())))
}

impl Acquisition {
    /// Applies `matrix` to the k-space, and to the maps, the noise and the calibration data.
    pub fn mix_coils(mut self, matrix: &CoilMatrix) -> Result<Self> {
        // A mask that differs between coils would no longer cover what it hid.
        if self.mask.as_ref().is_some_and(|mask| self.axes.len_of(Axis::Coil, mask.shape()) > 1) {
            self.clear_unsampled()?;
        }
        let missing = || Error::invalid(format!("the axes {} have no 'coil'", self.axes));
        let (axis, in_maps) =
            self.axes.position(Axis::Coil).zip(self.image_axes().position(Axis::Coil)).ok_or_else(missing)?;
        let mixed = |array: &Option<NDArray<Complex32>>, axis| {
            array.as_ref().map(|array| matrix.apply(array, axis)).transpose()
        };
        let (maps, noise, calibration) =
            (mixed(&self.maps, in_maps)?, mixed(&self.noise, 0)?, mixed(&self.calibration, axis)?);
        Ok(Self { kspace: matrix.apply(&self.kspace, axis)?, maps, noise, calibration, ..self })
    }

    /// Whitens the noise, and takes the noise samples away. The image keeps its overall scale.
    ///
    /// Without noise samples, with only zeros for them, or with one coil, nothing else changes.
    pub fn whiten(self) -> Result<Self> {
        self.whiten_for(None)
    }

    /// As a part of the scan that has `survey`.
    pub(crate) fn whiten_for(self, survey: Option<Survey>) -> Result<Self> {
        let Some(mut matrix) = self.whitening()? else { return Ok(Self { noise: None, ..self }) };
        let gain = survey.map_or_else(|| Survey::of_parts(&self, false, 1), Ok)?.whitening_gain();
        matrix.0.update(|matrix| matrix * gain)?;
        Self { noise: None, ..self }.mix_coils(&matrix)
    }

    pub(crate) fn whitening(&self) -> Result<Option<CoilMatrix>> {
        match self.noise.as_ref().filter(|noise| self.len_of(Axis::Coil) > 1 && !noise.is_empty()) {
            Some(noise) if noise.norm_max().item()? != 0.0 => CoilMatrix::whitening(noise, 0).map(Some),
            _ => Ok(None),
        }
    }

    /// Compresses the coils to `count`, unless there are no more than that.
    pub fn compress_coils(mut self, count: usize) -> Result<Self> {
        let Some(axis) = self.axes.position(Axis::Coil).filter(|_| self.len_of(Axis::Coil) > count) else {
            return Ok(self);
        };
        self.clear_unsampled()?;
        let matrix = CoilMatrix::compression(&self.kspace, axis, count)?;
        self.mix_coils(&matrix)
    }

    /// Sets the k-space to 0 outside the mask, where it may hold anything, even NaN.
    fn clear_unsampled(&mut self) -> Result<()> {
        match &self.mask {
            Some(mask) => self.kspace.update(|kspace| kspace.masked(mask)),
            None => Ok(()),
        }
    }
}
