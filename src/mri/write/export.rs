//! Saving what a scanner's file holds in another format, without reconstructing it.

use std::path::Path;

use super::arrangement::{Arrangement, Coils};
use crate::io::{Format, Geometry, Variable};
use crate::mri::{Axis, AxisNames, Dialect, Image, ImageLayout, ScanFile, StoredScan, opencliper};
use crate::{Complex32, Error, Result};

/// The copies of its images that reading a file and reordering them take.
const IMAGE_COPIES: u64 = 2;

/// The k-space or the images of a [`ScanFile`], as one array with the axes that some format expects.
#[derive(Debug)]
#[non_exhaustive]
pub struct Export {
    /// The array. K-space is still in its file, and can be streamed.
    pub array: Variable,
    /// What each of the array's axes is, if it is k-space.
    pub axes: Option<AxisNames>,
    /// The voxel size and the orientation, if it is a volume of images.
    pub geometry: Option<Geometry>,
    /// What the reader found, and what the array alone leaves behind, in sentences for the user.
    pub remarks: Vec<String>,
}

impl From<Variable> for Export {
    /// An array that is saved as it is, with its own geometry.
    fn from(array: Variable) -> Self {
        Self { geometry: array.geometry().cloned(), array, axes: None, remarks: Vec::new() }
    }
}

impl ScanFile {
    /// What it holds, arranged for `format`: readouts in their places, and for NIfTI its images as a volume. That is `None` for
    /// fastMRI's and OpenCLIPER's files, whose arrays are saved as they are.
    ///
    /// # Errors
    /// If the file is damaged, its readouts cannot be put together, or reordering its images needs more than `max_memory` bytes.
    pub fn export(self, format: Format, max_memory: u64) -> Result<Option<Export>> {
        let summary = self.summary();
        if !summary.dialect.is_made_of_readouts() {
            return Ok(None);
        }
        let export = if !summary.has_images {
            kspace_for(&self.scan_to_convert()?, summary.dialect, format)?
        } else if format == Format::Nifti {
            volume_of(self, max_memory)?
        } else {
            Export::from(self.data()?)
        };
        Ok(Some(export))
    }

    /// Saves its scan or its images in the one of [OpenCLIPER's forms](opencliper) that the extension of `path` names. Returns what
    /// there is to say of that, in sentences for the user.
    ///
    /// # Errors
    /// If OpenCLIPER has no form for what it holds, that needs more than `max_memory` bytes, or a file cannot be read or written.
    pub fn save_for_opencliper(&self, path: impl AsRef<Path>, max_memory: u64) -> Result<Vec<String>> {
        if self.summary().has_images {
            let image = read_images(self, max_memory)?;
            opencliper::save_image(path, &image)?;
            return Ok(image.remarks);
        }
        let scan = self.scan()?;
        opencliper::save_stored_scan(path, &scan, max_memory)?;
        let mut remarks = remarks_on(&scan)?;
        if scan.density.is_some() {
            remarks.push("the density weights are not converted, so they will be estimated".into());
        }
        Ok(remarks)
    }
}

/// The series of images in `file`, as NIfTI has it.
fn volume_of(file: ScanFile, max_memory: u64) -> Result<Export> {
    let dialect = file.summary().dialect;
    let stored = file.data()?;
    let image = read_images(&file.slices_by_position(true), max_memory)?;
    // Channels are not combined, so they follow the other axes.
    let rename = |&axis: &Axis| if axis == Axis::Coil { Axis::Other } else { axis };
    let names: Vec<Axis> = image.axes.as_slice().iter().map(rename).collect();
    let layout = ImageLayout { axes: AxisNames::new(&names)?, shape: image.values.shape().to_vec() };
    let values = Arrangement::new(&layout, Some(dialect), Format::Nifti, Coils::Combined).apply(image.values)?;

    let path = stored.file().path();
    let array = if stored.dtype().is_complex() {
        Variable::holding(path, values)
    } else {
        Variable::holding(path, values.real().eval()?)
    };
    Ok(Export { array, axes: None, geometry: image.geometry, remarks: image.remarks })
}

/// The k-space of a `scan` that is made of readouts, with the axes that it has in `format`.
fn kspace_for(scan: &StoredScan, dialect: Dialect, format: Format) -> Result<Export> {
    let layout = ImageLayout { axes: scan.axes.clone(), shape: scan.kspace.shape().to_vec() };
    let arrangement = Arrangement::new(&layout, Some(dialect), format, Coils::Kept);
    let name_of = |pick: &Option<usize>| pick.map_or(Axis::Other, |axis| scan.axes.as_slice()[axis]);
    let names: Vec<Axis> = arrangement.picks.iter().map(name_of).collect();
    let mut remarks = remarks_on(scan)?;
    if scan.trajectory.is_some() {
        remarks.push("the trajectory is not converted".into());
    }
    Ok(Export {
        array: scan.kspace.clone().with_shape(&arrangement.shape_of(&layout.shape))?,
        axes: Some(AxisNames::new(&names)?),
        geometry: None,
        remarks,
    })
}

/// The images of `file`, if they fit in `max_memory`.
pub(crate) fn read_images(file: &ScanFile, max_memory: u64) -> Result<Image> {
    let elements: usize = file.data()?.shape().iter().product();
    let needed = (elements as u64).saturating_mul(IMAGE_COPIES * size_of::<Complex32>() as u64);
    if needed > max_memory {
        return Err(Error::above_memory_limit("reordering these images needs", needed, max_memory));
    }
    file.image()
}

/// The remarks of the scan's reader, and what its k-space alone leaves behind.
fn remarks_on(scan: &StoredScan) -> Result<Vec<String>> {
    let mut remarks = scan.remarks.clone();
    if scan.calibration.is_some() {
        remarks.push("only image readouts are converted, so take the coil maps along from `larmor maps`".into());
    }
    if scan.noise.is_some() {
        remarks.push("the noise readouts are not converted, and the k-space is not whitened".into());
    }
    let size = scan.coil_image_layout()?.size();
    if let Some(crop) = scan.crop
        && crop != size
    {
        remarks.push(format!(
            "the k-space keeps its oversampling, so its image of {size:?} is still to be cropped to {crop:?}"
        ));
    }
    Ok(remarks)
}
