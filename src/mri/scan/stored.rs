//! A scan whose large arrays are still in their files.

use super::copy_of_part;
use super::description::{Cut, PartOf};
use crate::io::Variable;
use crate::layout::Block;
use crate::mri::{Acquisition, Axis, AxisNames, ImageLayout, Scan};
use crate::{Complex32, Error, NDArray, Result};

/// What an [`Acquisition`] is read from, as a whole or in blocks of its slices and the like. [`Scan`] describes its fields.
pub type StoredScan = Scan<Variable, Variable>;

impl StoredScan {
    /// A scan of which nothing is known but its `kspace` and the `axes` of that.
    ///
    /// # Errors
    /// If the names do not [fit](AxisNames::check) the shape.
    pub fn new(kspace: Variable, axes: AxisNames) -> Result<Self> {
        axes.check(kspace.shape())?;
        Ok(Self::bare(kspace, axes))
    }

    /// The shape of the coil images, before any cropping.
    ///
    /// # Errors
    /// If the scan is not Cartesian, and its size, or else its trajectory, does not give an image with its axes.
    pub fn image_shape(&self) -> Result<Vec<usize>> {
        let Some(points) = &self.trajectory else { return Ok(self.kspace.shape().to_vec()) };
        let size = match &self.size {
            Some(size) => size.clone(),
            None => self.units.image_size(points)?,
        };
        self.axes.image_shape(self.kspace.shape(), &self.image_axes(), &size)
    }

    /// The axes and the shape of the coil images, before any cropping.
    pub(crate) fn coil_image_layout(&self) -> Result<ImageLayout> {
        Ok(ImageLayout { axes: self.image_axes(), shape: self.image_shape()? })
    }

    /// Gives the scan a last axis for sets of maps, unless it has a `map` axis.
    ///
    /// # Errors
    /// If the trajectory or the density weights have fewer axes than the k-space.
    pub fn with_map_axis(mut self) -> Result<Self> {
        if self.axes.position(Axis::Map).is_some() {
            return Ok(self);
        }
        let rank = self.kspace.shape().len();
        self.axes = AxisNames::new(&[self.axes.as_slice(), &[Axis::Map]].concat())?;
        self.kspace = self.kspace.insert_axis(rank)?;
        for variable in [&mut self.maps, &mut self.mask, &mut self.calibration].into_iter().flatten() {
            *variable = variable.clone().insert_axis(variable.shape().len())?;
        }
        if let Some(points) = self.trajectory {
            self.trajectory = Some(points.insert_axis(rank)?);
        }
        if let Some(density) = self.density {
            self.density = Some(density.insert_axis(rank)?);
        }
        Ok(self)
    }

    /// Reads all of the scan.
    ///
    /// # Errors
    /// If a file cannot be read or is damaged, or memory runs out.
    pub fn read(&self) -> Result<Acquisition> {
        self.complete(None, self.kspace.read_cast()?)
    }

    /// The acquisition of `kspace`, which has been read from `block` or from all of the variable. The maps, the mask and the rest
    /// are read for that block, and are placed on the k-space's device.
    ///
    /// # Errors
    /// If the k-space does not have the block's shape, or a file cannot be read.
    pub fn complete(&self, block: Option<&Block>, kspace: NDArray<Complex32>) -> Result<Acquisition> {
        let mut scan = self.complete_for_survey(block, kspace)?;
        let cuts = self.cuts(block);
        if let Some(maps) = &self.maps {
            scan.maps = Some(read_part(maps, &self.cuts_of_images(&cuts))?);
        }
        if let Some(calibration) = &self.calibration {
            scan.calibration = Some(read_part(calibration, &cuts)?);
        }
        Ok(on_device_of_kspace(scan))
    }

    /// What [`complete`](Self::complete) gives, but without the maps and the calibration data, which a
    /// [`Survey`](crate::mri::Survey) has no use for.
    ///
    /// # Errors
    /// If the k-space does not have the block's shape, or the mask cannot be read.
    pub fn complete_for_survey(&self, block: Option<&Block>, mut kspace: NDArray<Complex32>) -> Result<Acquisition> {
        if block.is_some_and(|block| block.shape != kspace.shape() || block.shape.len() != self.axes.as_slice().len()) {
            return Err(Error::invalid(format!("k-space of shape {:?} is not the block {block:?}", kspace.shape())));
        }
        self.axes.check(kspace.shape())?;
        let cuts = self.cuts(block);
        let bands = self.internal.bands.complete(block, &mut kspace)?;
        let mut scan = self.described_alike(kspace)?;
        scan.internal.bands = bands;
        scan.mask = self.read_mask(&cuts)?;
        scan.internal.has_unshifted_mask = false;
        scan.trajectory = copy_of_part(self.trajectory.as_ref(), &cuts)?;
        scan.density = copy_of_part(self.density.as_ref(), &cuts)?;
        scan.size = None;
        if self.trajectory.is_some() {
            // The size and the units go by the whole trajectory, and not by this block's.
            scan.settle_size(&self.coil_image_layout()?);
        }
        if let Some(block) = block {
            let whole_shape = self.kspace.shape().to_vec();
            scan.internal.part_of = Some(PartOf { start: block.start.clone(), whole_shape });
        }
        let mut scan = on_device_of_kspace(scan);
        scan.leave_out_parked_samples()?;
        Ok(scan)
    }

    /// What `cuts` leave of the k-space, with 0 for the samples that the mask hides. `whole` is all of it, if that has been read.
    pub(crate) fn read_taken(&self, cuts: &[Cut], whole: Option<&NDArray<Complex32>>) -> Result<NDArray<Complex32>> {
        let kspace = match copy_of_part(whole, cuts)? {
            Some(kspace) => kspace,
            None => read_part(&self.kspace, cuts)?,
        };
        match self.read_mask(cuts)? {
            Some(mask) => kspace.masked(&mask).eval(),
            None => Ok(kspace),
        }
    }

    /// What `cuts` leave of the mask, with 1 for each sample that was taken.
    fn read_mask(&self, cuts: &[Cut]) -> Result<Option<NDArray<u32>>> {
        let Some(stored) = &self.mask else { return Ok(None) };
        let values = read_part(stored, cuts)?;
        // NaN, which differs from itself, marks no sample.
        let mask = (values.not_equal(Complex32::ZERO) * values.equal(&values)).eval()?;
        if self.internal.has_unshifted_mask {
            return mask.fftshift(&self.axes.spatial()).map(Some);
        }
        Ok(Some(mask))
    }

    /// The axes of which `block` has only a part, each with that part.
    fn cuts(&self, block: Option<&Block>) -> Vec<Cut> {
        let Some(block) = block else { return Vec::new() };
        let shape = self.kspace.shape();
        let cut_axes = (0..shape.len()).filter(|&axis| block.shape[axis] < shape[axis]);
        cut_axes.map(|axis| Cut { axis, range: block.range(axis) }).collect()
    }
}

/// Reads what `cuts` leave of `whole`.
fn read_part(whole: &Variable, cuts: &[Cut]) -> Result<NDArray<Complex32>> {
    let mut part = whole.clone();
    for cut in cuts {
        // An axis of length 1 stands for all of its indices.
        if whole.shape().get(cut.axis).is_some_and(|&len| len > 1) {
            part = part.slice(cut.axis, cut.range.clone())?;
        }
    }
    part.read_cast()
}

/// Places the other arrays of `scan` on the device of its k-space, if that has one.
fn on_device_of_kspace(scan: Acquisition) -> Acquisition {
    match scan.kspace.device() {
        Some(device) => scan.on(&device),
        None => scan,
    }
}
