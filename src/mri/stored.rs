//! A scan whose large arrays are still in their files.

use std::ops::Range;

use super::gaps::Reported;
use super::{Acquisition, Axis, AxisNames};
use crate::io::{Geometry, Variable};
use crate::layout::Block;
use crate::ops::Units;
use crate::{Complex32, Error, NDArray, Result};

/// What an [`Acquisition`] is read from, as a whole or in blocks of its slices and the like. The fields mean what they do there.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "they are documented for `Acquisition`")]
pub struct StoredScan {
    pub kspace: Variable,
    pub axes: AxisNames,
    pub maps: Option<Variable>,
    pub mask: Option<Variable>,
    pub trajectory: Option<NDArray<f32>>,
    pub units: Units,
    pub size: Option<Vec<usize>>,
    pub noise: Option<NDArray<Complex32>>,
    pub calibration: Option<Variable>,
    pub crop: Option<[usize; 3]>,
    pub geometry: Option<Geometry>,
    pub remarks: Vec<String>,
    pub(super) alternates: [bool; 3],
    pub(super) reported: Reported,
    /// Whether a mask has the origin of k-space at index 0, as the file's own data do.
    pub(super) has_unshifted_mask: bool,
}

impl StoredScan {
    /// `kspace` alone.
    pub fn new(kspace: Variable, axes: AxisNames) -> Result<Self> {
        axes.check(kspace.shape())?;
        let (maps, mask, trajectory, units, size, noise, calibration, crop, geometry, remarks) = Default::default();
        Ok(Self {
            kspace,
            axes,
            maps,
            mask,
            trajectory,
            units,
            size,
            noise,
            calibration,
            crop,
            geometry,
            remarks,
            alternates: [false; 3],
            reported: Reported::default(),
            has_unshifted_mask: false,
        })
    }

    /// As for [`Acquisition::image_axes`].
    pub fn image_axes(&self) -> AxisNames {
        self.axes.for_image(self.trajectory.as_ref().and_then(|points| points.shape().last().copied()).unwrap_or(0))
    }

    /// The shape of the coil images, before any cropping.
    pub fn image_shape(&self) -> Result<Vec<usize>> {
        let Some(points) = &self.trajectory else { return Ok(self.kspace.shape().to_vec()) };
        let size = self.size.clone().map_or_else(|| self.units.image_size(points), Ok)?;
        self.axes.image_shape(self.kspace.shape(), &self.image_axes(), &size)
    }

    /// For each of the image's axes, which of the k-space's it is, unless it is one of space.
    pub fn origins(&self) -> Vec<Option<usize>> {
        let mut kept = (0..self.kspace.shape().len()).filter(|&axis| !self.axes.as_slice()[axis].is_encoded());
        self.image_axes().as_slice().iter().map(|axis| if axis.is_spatial() { None } else { kept.next() }).collect()
    }

    /// With a last axis for sets of maps, unless it has one.
    pub fn with_map_axis(mut self) -> Result<Self> {
        if self.axes.position(Axis::Map).is_some() {
            return Ok(self);
        }
        let rank = self.kspace.shape().len();
        let extended = |variable: Option<Variable>| {
            variable.map(|variable| variable.clone().insert_axis(variable.shape().len())).transpose()
        };
        (self.maps, self.mask, self.calibration) =
            (extended(self.maps)?, extended(self.mask)?, extended(self.calibration)?);
        self.trajectory = self.trajectory.map(|points| points.insert_axis(rank)).transpose()?;
        Ok(Self {
            axes: AxisNames::new(&[self.axes.as_slice(), &[Axis::Map]].concat())?,
            kspace: self.kspace.insert_axis(rank)?,
            ..self
        })
    }

    /// All of it.
    pub fn read(&self) -> Result<Acquisition> {
        self.complete(None, self.kspace.read_cast()?)
    }

    /// The acquisition of `kspace`, which has been read from `block` or from all of the variable. It is on that array's device.
    pub fn complete(&self, block: Option<&Block>, kspace: NDArray<Complex32>) -> Result<Acquisition> {
        let mut scan = self.complete_for_survey(block, kspace)?;
        let read = |whole: &Option<Variable>, origins: &[Option<usize>]| {
            whole.as_ref().map(|whole| self.part(whole, origins, block)?.read_cast()).transpose()
        };
        (scan.maps, scan.calibration) =
            (read(&self.maps, &self.origins())?, read(&self.calibration, &self.own_axes())?);
        Ok(scan.kspace.device().iter().fold(scan, Acquisition::on))
    }

    /// The same without the maps and the calibration data, which a [`Survey`](super::Survey) has no use for.
    pub fn complete_for_survey(&self, block: Option<&Block>, kspace: NDArray<Complex32>) -> Result<Acquisition> {
        if block.is_some_and(|block| block.shape != kspace.shape() || block.shape.len() != self.axes.as_slice().len()) {
            return Err(Error::invalid(format!("k-space of shape {:?} is not the block {block:?}", kspace.shape())));
        }
        let mut scan = Acquisition::new(kspace, self.axes.clone())?;
        if let Some(mask) = &self.mask {
            let mask = self.part(mask, &self.own_axes(), block)?.read_cast::<Complex32>()?;
            // NaN, which differs from itself, marks no sample.
            let mask = (mask.not_equal(Complex32::ZERO) * mask.equal(&mask)).eval()?;
            scan.mask = Some(if self.has_unshifted_mask { mask.fftshift(&self.axes.spatial())? } else { mask });
        }
        if let Some(points) = &self.trajectory {
            let cuts = self.cuts(points.shape(), &self.own_axes(), block);
            scan.trajectory =
                Some(cuts.into_iter().try_fold(points.view(), |part, (axis, range)| part.slice(axis, range))?.copy()?);
            scan.has_settled_units = true;
            let shape = self.image_shape()?;
            scan.size = Some(self.image_axes().spatial().into_iter().map(|axis| shape[axis]).collect());
        }
        if let Some(block) = block {
            scan.within_whole = block.start.iter().copied().zip(self.kspace.shape().iter().copied()).collect();
        }
        scan.remarks = self.remarks.clone();
        scan.reported = self.reported;
        scan.alternates = self.alternates;
        scan.noise = self.noise.as_ref().map(|noise| noise.copy()).transpose()?;
        (scan.units, scan.crop, scan.geometry) = (self.units, self.crop, self.geometry.clone());
        Ok(scan.kspace.device().iter().fold(scan, Acquisition::on))
    }

    fn own_axes(&self) -> Vec<Option<usize>> {
        (0..self.kspace.shape().len()).map(Some).collect()
    }

    fn part(&self, whole: &Variable, origins: &[Option<usize>], block: Option<&Block>) -> Result<Variable> {
        self.cuts(whole.shape(), origins, block)
            .into_iter()
            .try_fold(whole.clone(), |part, (axis, range)| part.slice(axis, range))
    }

    /// The axes on which an array of `shape` has more than `block` needs, each with what it does need.
    fn cuts(&self, shape: &[usize], origins: &[Option<usize>], block: Option<&Block>) -> Vec<(usize, Range<usize>)> {
        let cut = |(axis, (&len, &origin)): (usize, (&usize, &Option<usize>))| {
            let (block, origin) = block.zip(origin)?;
            (len > 1 && block.shape[origin] < self.kspace.shape()[origin]).then(|| (axis, block.range(origin)))
        };
        shape.iter().zip(origins).enumerate().filter_map(cut).collect()
    }
}
