//! A scan that is in memory, and the checks that its arrays fit each other.

use super::{copy_of_part, pick};
use crate::mri::{Axis, AxisNames, ImageLayout, Scan};
use crate::{Complex32, Device, Error, NDArray, Result, View};

/// Measured k-space in memory, with whatever else is known of the scan. [`Scan`] describes its fields.
///
/// ```
/// use larmor::mri::{Acquisition, Reconstruction};
/// let kspace = larmor::NDArray::full([4, 16, 12], larmor::Complex32::ONE)?;
/// let image = Reconstruction::default().run(Acquisition::new(kspace, "coil,y,x".parse()?)?)?;
/// assert_eq!(image.values.shape(), [1, 16, 12]);
/// # Ok::<(), larmor::Error>(())
/// ```
pub type Acquisition = Scan<NDArray<Complex32>, NDArray<u32>>;

impl Acquisition {
    /// A scan of which nothing is known but its `kspace` and the `axes` of that.
    ///
    /// # Errors
    /// If the names do not [fit](AxisNames::check) the shape.
    pub fn new(kspace: NDArray<Complex32>, axes: AxisNames) -> Result<Self> {
        axes.check(kspace.shape())?;
        Ok(Self::bare(kspace, axes))
    }

    /// Gives the scan coil `maps`. Their axes other than space and coil may be left out: see [`AxisNames::align_maps`].
    ///
    /// # Errors
    /// If the maps do not fit the coil images.
    pub fn with_maps(mut self, maps: NDArray<Complex32>) -> Result<Self> {
        let layout = self.coil_image_layout(Some(maps.shape()))?;
        let aligned = layout.axes.align_maps(maps.shape(), &layout.shape)?;
        self.maps = Some(maps.reshape(aligned)?);
        Ok(self)
    }

    /// Places the arrays on `device`, where they are then reconstructed.
    #[must_use]
    pub fn on(mut self, device: &Device) -> Self {
        self.kspace = self.kspace.on(device);
        self.maps = self.maps.map(|maps| maps.on(device));
        self.mask = self.mask.map(|mask| mask.on(device));
        self.density = self.density.map(|density| density.on(device));
        self.noise = self.noise.map(|noise| noise.on(device));
        self.calibration = self.calibration.map(|calibration| calibration.on(device));
        self
    }

    /// A copy of the scan and of all its arrays.
    ///
    /// # Errors
    /// If the device fails or is out of memory.
    pub fn copy(&self) -> Result<Self> {
        self.copy_with(self.kspace.copy()?)
    }

    /// A copy of the scan that has another `kspace`, of the same shape.
    pub(crate) fn copy_with(&self, kspace: NDArray<Complex32>) -> Result<Self> {
        let mut copy = self.described_alike(kspace)?;
        copy.maps = copy_of_part(self.maps.as_ref(), &[])?;
        copy.mask = copy_of_part(self.mask.as_ref(), &[])?;
        copy.trajectory = copy_of_part(self.trajectory.as_ref(), &[])?;
        copy.density = copy_of_part(self.density.as_ref(), &[])?;
        copy.calibration = copy_of_part(self.calibration.as_ref(), &[])?;
        Ok(copy)
    }

    /// One coil's k-space, without the coil axis.
    ///
    /// # Errors
    /// If there is no coil of that number.
    pub fn coil(&self, index: usize) -> Result<View<'_, Complex32>> {
        pick(&self.kspace, &self.axes, Axis::Coil, index)
    }

    /// One frame's k-space, without the time axis.
    ///
    /// # Errors
    /// If there is no frame of that number.
    pub fn frame(&self, index: usize) -> Result<View<'_, Complex32>> {
        pick(&self.kspace, &self.axes, Axis::Time, index)
    }

    /// The length of `axis`, which is 1 if the k-space has none.
    pub fn len_of(&self, axis: Axis) -> usize {
        self.axes.len_of(axis, self.kspace.shape())
    }

    /// The layout of the image that an [`Algorithm`](crate::mri::Algorithm) makes of this scan, before any cropping. It has the
    /// [image's axes](Self::image_axes), with length 1 for the coils and an index for each set of the scan's maps.
    ///
    /// # Errors
    /// If the scan's arrays do not fit each other.
    pub fn image_layout(&self) -> Result<ImageLayout> {
        let layout = self.check()?;
        Ok(layout.with_len(Axis::Coil, 1).with_len(Axis::Map, self.sets_of_maps().unwrap_or(1)))
    }

    /// Copies the k-space and the maps if they are in another owner's read-only memory, so that they can be changed in place.
    pub(crate) fn make_writable(&mut self) -> Result<()> {
        for array in [Some(&mut self.kspace), self.maps.as_mut()].into_iter().flatten() {
            if array.is_read_only() {
                *array = array.copy()?;
            }
        }
        Ok(())
    }

    /// How many sets of maps it has, if it has maps.
    pub(crate) fn sets_of_maps(&self) -> Option<usize> {
        self.maps.as_ref().map(|maps| self.image_axes().len_of(Axis::Map, maps.shape()))
    }

    /// Fixes the size and the units of a non-Cartesian scan, so that they no longer follow from its trajectory.
    pub(crate) fn settle_size(&mut self, layout: &ImageLayout) {
        self.size = Some(layout.axes.spatial().into_iter().map(|axis| layout.shape[axis]).collect());
        self.internal.has_settled_units = true;
    }

    /// The layout of the coil images, before any cropping. The shape of `maps` may have to tell their size.
    fn coil_image_layout(&self, maps: Option<&[usize]>) -> Result<ImageLayout> {
        let axes = self.image_axes();
        if self.axes.is_cartesian() {
            return Ok(ImageLayout { axes, shape: self.kspace.shape().to_vec() });
        }
        let size = match (&self.size, maps) {
            (Some(size), _) => size.clone(),
            (None, Some(maps)) => self.axes.size_of_maps(maps, self.kspace.shape(), axes.spatial().len())?,
            (None, None) => self.units.image_size(self.points()?)?,
        };
        let shape = self.axes.image_shape(self.kspace.shape(), &axes, &size)?;
        Ok(ImageLayout { axes, shape })
    }

    /// Where it is reconstructed: on the GPU that the k-space or the maps are on, if there is one.
    pub(crate) fn working_device(&self) -> Device {
        let devices = [self.kspace.device(), self.maps.as_ref().and_then(|maps| maps.device())];
        devices.into_iter().flatten().find(|device| device.adapter().is_some()).unwrap_or_else(Device::cpu)
    }

    /// The trajectory, which non-Cartesian data must have.
    fn points(&self) -> Result<&NDArray<f32>> {
        self.trajectory.as_ref().ok_or_else(|| {
            Error::invalid(format!("the axes {} are those of non-Cartesian data, which need a trajectory", self.axes))
        })
    }

    /// Checks the arrays against each other, and returns the layout of the coil images before any cropping.
    pub(crate) fn check(&self) -> Result<ImageLayout> {
        self.axes.check(self.kspace.shape())?;
        if !self.axes.is_cartesian() {
            self.points()?;
        } else if self.trajectory.is_some() {
            let axes = &self.axes;
            return Err(Error::invalid(format!(
                "data with a trajectory need a 'sample' axis, and the axes are {axes}"
            )));
        }
        self.check_arrays_like_kspace()?;

        let layout = self.coil_image_layout(self.maps.as_ref().map(|maps| maps.shape()))?;
        if let Some(points) = &self.trajectory
            && !self.internal.has_settled_units
        {
            self.units.check_reach(points, &layout.size())?;
        }
        if let Some(maps) = &self.maps
            && layout.axes.align_maps(maps.shape(), &layout.shape)? != maps.shape()
        {
            return Err(Error::invalid(format!(
                "maps of shape {:?} need the axes {}; `with_maps` adds those that are left out",
                maps.shape(),
                layout.axes
            )));
        }
        if self.len_of(Axis::Map) > 1 {
            return Err(Error::invalid("k-space cannot have several sets of maps along its 'map' axis"));
        }
        Ok(layout)
    }

    /// Checks the shapes of the arrays that have the k-space's axes.
    fn check_arrays_like_kspace(&self) -> Result<()> {
        if let Some(mask) = &self.mask {
            self.check_fit("masks", mask.shape(), fits_by_broadcasting)?;
        }
        if let Some(density) = &self.density {
            self.check_fit("density weights", density.shape(), fits_each_sample)?;
        }
        if let Some(points) = &self.trajectory {
            let without_coordinates = &points.shape()[..points.rank().saturating_sub(1)];
            self.check_fit("trajectories", without_coordinates, fits_each_sample)?;
        }
        if let Some(calibration) = &self.calibration {
            self.check_fit("calibration data", calibration.shape(), fits_as_calibration)?;
        }
        Ok(())
    }

    /// Refuses arrays of `shape`, which the message calls `what`, unless each of their axes `fits` the k-space's.
    fn check_fit(&self, what: &str, shape: &[usize], fits: AxisRule) -> Result<()> {
        let names = self.axes.as_slice();
        let kspace = self.kspace.shape();
        if shape.len() == kspace.len() && (0..shape.len()).all(|axis| fits(names[axis], shape[axis], kspace[axis])) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{what} of shape {shape:?} do not fit data of shape {kspace:?} with axes {}",
            self.axes
        )))
    }
}

/// Whether an array may have the length `len` on an axis on which the k-space has `kspace_len`.
type AxisRule = fn(axis: Axis, len: usize, kspace_len: usize) -> bool;

/// The rule for an array that has either the k-space's length or one index for all, on each axis.
fn fits_by_broadcasting(_: Axis, len: usize, kspace_len: usize) -> bool {
    len == 1 || len == kspace_len
}

/// The rule for an array that has a value for each sample, which is the same for all coils.
fn fits_each_sample(axis: Axis, len: usize, kspace_len: usize) -> bool {
    match axis {
        Axis::Sample | Axis::Shot => len == kspace_len,
        Axis::Coil => len == 1,
        _ => fits_by_broadcasting(axis, len, kspace_len),
    }
}

/// The rule for calibration data, which have all the coils and any size in space.
fn fits_as_calibration(axis: Axis, len: usize, kspace_len: usize) -> bool {
    match axis {
        Axis::Coil => len == kspace_len,
        Axis::X | Axis::Y | Axis::Z => len > 0,
        _ => fits_by_broadcasting(axis, len, kspace_len),
    }
}
