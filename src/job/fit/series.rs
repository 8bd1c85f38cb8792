//! The input of a fit: which of its axes the series lies along, and which axes its maps have in a file.

use super::FitJob;
use crate::io::{Format, Geometry, Variable};
use crate::mri::write::arrangement::{Arrangement, Coils};
use crate::mri::write::export::read_images;
use crate::mri::{Axis, AxisNames, Dialect, ImageLayout};
use crate::{Error, Result};

/// Where a `.cfl` has its coefficients.
const BART_COEFFICIENT_AXIS: usize = 6;
/// The axes of space, which come first in a NIfTI file.
const NIFTI_SPACE: usize = 3;

/// A series of images in a file.
pub(super) struct Series {
    pub array: Variable,
    /// What the axes are, if the file or the user says so.
    names: Option<AxisNames>,
    /// The dialect of a file that describes its images.
    dialect: Option<Dialect>,
    geometry: Option<Geometry>,
    pub remarks: Vec<String>,
}

impl Series {
    /// Opens the input of `job`. Images that must first be put in their places are read, if they fit in `max_memory`.
    pub fn open(job: &FitJob, max_memory: u64) -> Result<Self> {
        let series = match job.input.scan_file()? {
            None => Self::bare(job)?,
            Some(file) if !file.summary().has_images => {
                return Err(Error::file(&job.input.path, "it holds k-space; `larmor recon` makes the images to fit"));
            }
            Some(_) if job.axes.is_some() => {
                return Err(Error::file(&job.input.path, "it says what its axes are, so it takes no --axes"));
            }
            Some(file) => {
                let dialect = file.summary().dialect;
                let is_volume = Format::for_output(&job.output.path)? == Format::Nifti;
                let image = read_images(&file.slices_by_position(is_volume), max_memory)?;
                Self {
                    array: Variable::holding(&job.input.path, image.values),
                    names: Some(image.axes),
                    dialect: Some(dialect),
                    geometry: image.geometry,
                    remarks: image.remarks,
                }
            }
        };

        let shape = series.array.shape();
        if let Some(names) = &series.names {
            if names.as_slice().len() != shape.len() {
                return Err(Error::invalid(format!("the axes {names} do not fit a series of shape {shape:?}")));
            }
            let coils = names.len_of(Axis::Coil, shape);
            if coils > 1 {
                return Err(Error::invalid(format!(
                    "shape {shape:?} with axes {names} has {coils} coils; a fit takes images whose coils are combined"
                )));
            }
        }
        Ok(series)
    }

    /// Opens an input that is a bare array.
    fn bare(job: &FitJob) -> Result<Self> {
        let array = job.input.open_bare()?;
        let mut names = job.axes.clone();
        if names.is_none() && array.file().format() == Format::Cfl {
            let mut barts = AxisNames::bart(array.shape().len()).as_slice().to_vec();
            if let Some(axis) = barts.get_mut(BART_COEFFICIENT_AXIS) {
                *axis = Axis::Coefficient;
            }
            names = Some(AxisNames::new(&barts)?);
        }
        Ok(Self { geometry: array.geometry().cloned(), array, names, dialect: None, remarks: Vec::new() })
    }

    fn is_nifti(&self) -> bool {
        self.array.file().format() == Format::Nifti
    }

    /// The axis that `job` fits along. If several could be it, it is the one with the `length` that is wanted, and that is remarked on.
    pub fn axis(&mut self, job: &FitJob, length: Option<usize>) -> Result<usize> {
        let shape = self.array.shape();
        let mut candidates = self.candidates(job)?;
        candidates.retain(|&axis| shape[axis] > 1);
        if let [axis] = candidates[..] {
            return Ok(axis);
        }

        let what = if job.basis.is_some() { "coefficients" } else { "echoes or frames" };
        let described = match &self.names {
            Some(names) => format!("shape {shape:?} with axes {names}"),
            None => format!("shape {shape:?}"),
        };
        if candidates.is_empty() {
            let has_coefficients = self.names.as_ref().is_some_and(|names| names.len_of(Axis::Coefficient, shape) > 1);
            let advice = if has_coefficients { "coefficients need their --basis" } else { "--axes names the axes" };
            return Err(Error::invalid(format!("{described} has no series of {what}; {advice}")));
        }

        candidates.retain(|&axis| length.is_none_or(|length| shape[axis] == length));
        let advice = if self.names.is_some() { "--series, as in echo" } else { "--axes, as in echo,y,x" };
        match (&candidates[..], length) {
            (&[axis], _) => {
                self.remarks
                    .push(format!("the series is taken to lie along axis {axis} of {described}, by its length"));
                Ok(axis)
            }
            ([], Some(length)) => {
                let given = if job.basis.is_some() { "coefficients in the basis" } else { "times" };
                Err(Error::invalid(format!("there are {length} {given}, and {described} has no series of that length")))
            }
            _ => Err(Error::invalid(format!(
                "several axes of {described} could hold the {what}; say which with {advice}"
            ))),
        }
    }

    /// The axes that the series of `job` may lie along, whatever their lengths.
    fn candidates(&self, job: &FitJob) -> Result<Vec<usize>> {
        let rank = self.array.shape().len();
        let Some(names) = &self.names else {
            if job.series.is_some() {
                return Err(Error::invalid("--series names an axis, and this file's have no names; use --axes"));
            }
            let first = if self.is_nifti() { NIFTI_SPACE } else { 0 };
            return Ok((first..rank).collect());
        };

        let wanted = match job.series {
            Some(axis) if axis.is_spatial() || names.len_of(axis, self.array.shape()) == 1 => {
                let shape = self.array.shape();
                return Err(Error::invalid(format!("shape {shape:?} with axes {names} has no series along '{axis}'")));
            }
            Some(axis) => vec![axis],
            None if job.basis.is_some() && names.position(Axis::Coefficient).is_some() => vec![Axis::Coefficient],
            None => vec![Axis::Echo, Axis::Time, Axis::Rep, Axis::Set],
        };
        Ok((0..rank).filter(|&axis| wanted.contains(&names.as_slice()[axis])).collect())
    }

    /// The axes of a map in `format`, where the series lay along `axis`.
    pub fn arrangement(&self, axis: usize, format: Format) -> Result<Arrangement> {
        let mut shape = self.array.shape().to_vec();
        shape[axis] = 1;
        let unnamed = AxisNames::new(&vec![Axis::Other; shape.len()])?;
        let layout = ImageLayout { axes: self.names.clone().unwrap_or(unnamed), shape };
        // A NIfTI file's geometry is that of its axes as they are.
        let mut arrangement = if self.names.is_none() || self.is_nifti() {
            Arrangement::unchanged(&layout)
        } else {
            Arrangement::new(&layout, self.dialect, format, Coils::Combined)
        };

        // The axis of the series stays where the places of the others matter.
        let holds_a_place = self.is_nifti() && axis < NIFTI_SPACE;
        if holds_a_place || matches!(format, Format::Cfl | Format::Png | Format::Gif) || layout.shape.len() == 1 {
            return Ok(arrangement);
        }
        arrangement.picks.retain(|&pick| pick != Some(axis));
        // Axes of length 1 at the end of a .cfl mean nothing.
        while self.array.file().format() == Format::Cfl
            && arrangement.picks.len() > 1
            && arrangement.shape_of(&layout.shape).last() == Some(&1)
        {
            arrangement.picks.pop();
        }
        Ok(arrangement)
    }

    /// The geometry of a map, where the series lay along `axis`. It has no step in time unless the map has frames.
    pub fn geometry(&self, axis: usize) -> Option<Geometry> {
        let mut geometry = self.geometry.clone()?;
        let has_frames = match &self.names {
            Some(names) if !self.is_nifti() => {
                names.position(Axis::Time) != Some(axis) && names.len_of(Axis::Time, self.array.shape()) > 1
            }
            _ => axis != NIFTI_SPACE,
        };
        if !has_frames {
            geometry.voxel_size.truncate(NIFTI_SPACE);
            geometry.untimed_step = None;
        }
        Some(geometry)
    }
}
