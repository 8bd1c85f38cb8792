//! A scan and its image, each with named axes.

use super::gaps::Reported;
use super::{Axis, AxisNames, PieceReport};
use crate::io::Geometry;
use crate::ops::Units;
use crate::{ArrayRef, Complex32, Device, Element, Error, NDArray, Result, View};

/// Measured k-space, with whatever else is known of the scan.
///
/// The mask, the trajectory, the density weights and the calibration data have the k-space's axes, and the maps have the
/// [image's](Self::image_axes). An axis of length 1 stands for all of its indices.
///
/// ```
/// use larmor::mri::{Acquisition, Reconstruction};
/// let kspace = larmor::NDArray::full([4, 16, 12], larmor::Complex32::ONE)?;
/// let image = Reconstruction::default().run(Acquisition::new(kspace, "coil,y,x".parse()?)?)?;
/// assert_eq!(image.values.shape(), [1, 16, 12]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Acquisition {
    /// Cartesian data have their centre at index `N / 2`. Non-Cartesian data have a `sample` axis.
    pub kspace: NDArray<Complex32>,
    /// What each of its axes is.
    pub axes: AxisNames,
    /// The coils' sensitivities, in one or more sets.
    pub maps: Option<NDArray<Complex32>>,
    /// Not 0 where a sample was taken. Without one, that is wherever any coil's data are not 0.
    pub mask: Option<NDArray<u32>>,
    /// The samples' positions, with a last axis for their one to three coordinates.
    pub trajectory: Option<NDArray<f32>>,
    /// The units of those. A trajectory that [plainly has others](Units::check_reach) is refused.
    pub units: Units,
    /// Whether its reader has answered for them, which it does from all of the trajectory and not from one block's.
    pub(super) has_settled_units: bool,
    /// The image's size for non-Cartesian data. By default it is the maps', or else [the trajectory's](Units::image_size).
    pub size: Option<Vec<usize>>,
    /// The area that each non-Cartesian sample stands for, in Cartesian samples. It is estimated if it is absent.
    pub density: Option<NDArray<f32>>,
    /// Samples without signal, as coils × samples.
    pub noise: Option<NDArray<Complex32>>,
    /// Centred Cartesian data for estimating maps, in place of the k-space's own centre. They may be smaller in space.
    pub calibration: Option<NDArray<Complex32>>,
    /// The lengths in x, y and z that the image is cropped or padded to about its centre, where the scan was oversampled.
    pub crop: Option<[usize; 3]>,
    /// The voxel size and the orientation of the image, after cropping, for its axes x, y and z and then time.
    pub geometry: Option<Geometry>,
    /// What the reader of its file chose, left out or found missing, in sentences for the user.
    pub remarks: Vec<String>,
    /// For x, y and z, whether the echo is at the k-space's edge, so that the image's sign alternates from pixel to pixel.
    pub(super) alternates: [bool; 3],
    pub(super) reported: Reported,
    /// If it is a block of a larger scan: for each axis, where it starts and how long the whole is.
    pub(super) within_whole: Vec<(usize, usize)>,
}

/// A reconstructed image, or a series of them.
#[derive(Debug)]
#[non_exhaustive]
pub struct Image {
    /// It has a coil axis, of length 1, if the data have one.
    pub values: NDArray<Complex32>,
    /// What each of its axes is.
    pub axes: AxisNames,
    /// As for [`Acquisition::geometry`].
    pub geometry: Option<Geometry>,
    /// What the user should know of it: the [remarks of its scan](Acquisition::remarks), and those of its reconstruction.
    pub remarks: Vec<String>,
    /// One for each slice, echo or the like, if a solver ran or maps were estimated.
    pub reports: Vec<PieceReport>,
}

/// One `index` of `axis`, without that axis.
fn pick<'a>(array: &'a ArrayRef<Complex32>, axes: &AxisNames, axis: Axis, index: usize) -> Result<View<'a, Complex32>> {
    match axes.position(axis) {
        Some(position) => array.view().index_axis(position, index),
        None if index == 0 => Ok(array.view()),
        None => Err(Error::invalid(format!("the axes {axes} have no '{axis}', so there is no number {index} of it"))),
    }
}

/// `image` cropped or padded to `shape`. Of an odd excess, less goes before it, as in ISMRMRD's and fastMRI's own programs.
pub(super) fn cropped(image: &ArrayRef<Complex32>, shape: &[usize]) -> Result<NDArray<Complex32>> {
    let crop = |(axis, (&own, &len)): (usize, (&usize, &usize))| (axis, own.saturating_sub(len) / 2, len.min(own));
    let mut crops = image.shape().iter().zip(shape).enumerate().map(crop);
    crops.try_fold(image.view(), |view, (axis, start, len)| view.slice(axis, start..start + len))?.pad_or_crop(shape)
}

impl Acquisition {
    /// `kspace` alone.
    pub fn new(kspace: NDArray<Complex32>, axes: AxisNames) -> Result<Self> {
        axes.check(kspace.shape())?;
        let (maps, mask, trajectory, units, size, density, noise, calibration, crop, geometry) = Default::default();
        Ok(Self {
            kspace,
            axes,
            maps,
            mask,
            trajectory,
            units,
            has_settled_units: false,
            size,
            density,
            noise,
            calibration,
            crop,
            geometry,
            remarks: Vec::new(),
            alternates: [false; 3],
            reported: Reported::default(),
            within_whole: Vec::new(),
        })
    }

    /// With `maps`, whose axes other than space and coil may be left out, as for [`AxisNames::align_maps`].
    pub fn with_maps(self, maps: NDArray<Complex32>) -> Result<Self> {
        let (axes, shape) = self.image_layout(Some(maps.shape()))?;
        let aligned = axes.align_maps(maps.shape(), &shape)?;
        Ok(Self { maps: Some(maps.reshape(aligned)?), ..self })
    }

    /// Places the arrays on `device`, where they are then reconstructed.
    #[must_use]
    pub fn on(self, device: &Device) -> Self {
        fn placed<T: Element>(array: Option<NDArray<T>>, device: &Device) -> Option<NDArray<T>> {
            array.map(|array| array.on(device))
        }
        let (maps, calibration, noise) =
            (placed(self.maps, device), placed(self.calibration, device), placed(self.noise, device));
        Self {
            kspace: self.kspace.on(device),
            maps,
            calibration,
            noise,
            mask: placed(self.mask, device),
            density: placed(self.density, device),
            ..self
        }
    }

    /// A copy of it and of all its arrays.
    pub fn copy(&self) -> Result<Self> {
        fn copied<T: Element>(array: &Option<NDArray<T>>) -> Result<Option<NDArray<T>>> {
            array.as_ref().map(|array| array.copy()).transpose()
        }
        Ok(Self {
            kspace: self.kspace.copy()?,
            axes: self.axes.clone(),
            maps: copied(&self.maps)?,
            mask: copied(&self.mask)?,
            trajectory: copied(&self.trajectory)?,
            size: self.size.clone(),
            density: copied(&self.density)?,
            noise: copied(&self.noise)?,
            calibration: copied(&self.calibration)?,
            geometry: self.geometry.clone(),
            remarks: self.remarks.clone(),
            within_whole: self.within_whole.clone(),
            ..*self
        })
    }

    /// One coil's k-space, without the coil axis.
    pub fn coil(&self, index: usize) -> Result<View<'_, Complex32>> {
        pick(&self.kspace, &self.axes, Axis::Coil, index)
    }

    /// One frame's k-space, without the time axis.
    pub fn frame(&self, index: usize) -> Result<View<'_, Complex32>> {
        pick(&self.kspace, &self.axes, Axis::Time, index)
    }

    /// The length of `axis`, which is 1 if the k-space has none.
    pub fn len_of(&self, axis: Axis) -> usize {
        self.axes.len_of(axis, self.kspace.shape())
    }

    /// The axes of the image and the maps: the k-space's, with those of space in place of `sample` and `shot`.
    pub fn image_axes(&self) -> AxisNames {
        self.axes.for_image(self.trajectory.as_ref().and_then(|points| points.shape().last().copied()).unwrap_or(0))
    }

    /// The image's axes, and the shape of the coil images before any cropping.
    pub(super) fn image_layout(&self, maps: Option<&[usize]>) -> Result<(AxisNames, Vec<usize>)> {
        let axes = self.image_axes();
        if self.axes.is_cartesian() {
            return Ok((axes, self.kspace.shape().to_vec()));
        }
        let size = match (&self.size, maps) {
            (Some(size), _) => size.clone(),
            (None, Some(maps)) => self.axes.size_of_maps(maps, self.kspace.shape(), axes.spatial().len())?,
            (None, None) => self.units.image_size(self.points()?)?,
        };
        Ok((axes.clone(), self.axes.image_shape(self.kspace.shape(), &axes, &size)?))
    }

    /// Where it is reconstructed: on the GPU that the k-space or the maps are on, if there is one.
    pub(super) fn working_device(&self) -> Device {
        let devices = [self.kspace.device(), self.maps.as_ref().and_then(|maps| maps.device())];
        devices.into_iter().flatten().find(|device| device.adapter().is_some()).unwrap_or_else(Device::cpu)
    }

    pub(super) fn points(&self) -> Result<&NDArray<f32>> {
        self.trajectory.as_ref().ok_or_else(|| {
            Error::invalid(format!("the axes {} are those of non-Cartesian data, which need a trajectory", self.axes))
        })
    }

    /// Checks the arrays against each other, and returns the [layout](Self::image_layout).
    pub(super) fn check(&self) -> Result<(AxisNames, Vec<usize>)> {
        let (shape, names) = (self.kspace.shape(), self.axes.as_slice());
        self.axes.check(shape)?;
        if self.axes.is_cartesian() == self.trajectory.is_some() {
            self.points()?;
            return Err(Error::invalid(format!(
                "data with a trajectory need a 'sample' axis, and the axes are {}",
                self.axes
            )));
        }
        let check = |what: &str, own: Option<&[usize]>, fits: &dyn Fn(usize, usize) -> bool| match own {
            Some(own) if own.len() != shape.len() || !own.iter().enumerate().all(|(axis, &len)| fits(axis, len)) => {
                Err(Error::invalid(format!(
                    "{what} of shape {own:?} do not fit data of shape {shape:?} with axes {}",
                    self.axes
                )))
            }
            _ => Ok(()),
        };
        let broadcasts = |axis: usize, len: usize| len == 1 || len == shape[axis];
        let per_sample = |axis: usize, len: usize| match names[axis] {
            Axis::Sample | Axis::Shot => len == shape[axis],
            Axis::Coil => len == 1,
            _ => broadcasts(axis, len),
        };
        check("masks", self.mask.as_ref().map(|mask| mask.shape()), &broadcasts)?;
        check("density weights", self.density.as_ref().map(|density| density.shape()), &per_sample)?;
        check(
            "trajectories",
            self.trajectory.as_ref().map(|points| &points.shape()[..points.rank().saturating_sub(1)]),
            &per_sample,
        )?;
        check("calibration data", self.calibration.as_ref().map(|calibration| calibration.shape()), &|axis, len| {
            match names[axis] {
                Axis::Coil => len == shape[axis],
                name => broadcasts(axis, len) || name.is_spatial() && len > 0,
            }
        })?;
        let (axes, image) = self.image_layout(self.maps.as_ref().map(|maps| maps.shape()))?;
        if let Some(points) = self.trajectory.as_ref().filter(|_| !self.has_settled_units) {
            self.units.check_reach(points, &[Axis::X, Axis::Y, Axis::Z].map(|axis| axes.len_of(axis, &image)))?;
        }
        match &self.maps {
            Some(maps) if axes.align_maps(maps.shape(), &image)? != maps.shape() => Err(Error::invalid(format!(
                "maps of shape {:?} need the axes {axes}; `with_maps` adds those that are left out",
                maps.shape()
            ))),
            _ if self.len_of(Axis::Map) > 1 => {
                Err(Error::invalid("k-space cannot have several sets of maps along its 'map' axis"))
            }
            _ => Ok((axes, image)),
        }
    }
}

impl Image {
    /// `values` with `axes`.
    pub fn new(values: NDArray<Complex32>, axes: AxisNames) -> Result<Self> {
        axes.check(values.shape())?;
        Ok(Self { values, axes, geometry: None, remarks: Vec::new(), reports: Vec::new() })
    }

    /// One image from those of all the [sets of maps](super::Espirit::sets): their root sum of squares, with a `map` axis of
    /// length 1. An image without that axis becomes its magnitude.
    ///
    /// # Errors
    /// If the device fails or is out of memory.
    pub fn combine_sets(self) -> Result<Self> {
        let sets = self.axes.position(Axis::Map);
        let values = self.values.rss(crate::ops::Axes::keep(sets.as_slice())).cast().eval()?;
        Ok(Self { values, ..self })
    }

    /// One coil's image, without the coil axis.
    pub fn coil(&self, index: usize) -> Result<View<'_, Complex32>> {
        pick(&self.values, &self.axes, Axis::Coil, index)
    }

    /// One frame, without the time axis.
    pub fn frame(&self, index: usize) -> Result<View<'_, Complex32>> {
        pick(&self.values, &self.axes, Axis::Time, index)
    }
}
