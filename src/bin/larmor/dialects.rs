//! What `convert` keeps of a file that describes its scan or its images, beyond one bare array.

use std::path::Path;

use larmor::io::{Format, Geometry, Variable};
use larmor::mri::{Axis, AxisNames, Dialect, Image, ScanFile, StoredScan, opencliper};
use larmor::{Complex32, Error, Result};

use crate::arrangement::Arrangement;
use crate::input;
use crate::output::Output;
use crate::values::above_memory_limit;

/// The copies of its images that reading a file and reordering them take.
const IMAGE_COPIES: u64 = 2;

/// The array that is converted, with the axes that its output is to have.
pub struct Source {
    pub array: Variable,
    pub geometry: Option<Geometry>,
    /// With their lengths, if the user cannot tell them from the input.
    pub axes: Option<Vec<(Axis, usize)>>,
    pub remarks: Vec<String>,
}

impl Source {
    pub fn bare(array: Variable) -> Self {
        Self { geometry: array.geometry().cloned(), array, axes: None, remarks: Vec::new() }
    }

    /// The array of `file`, which `argument` names. Images that must be reordered are read now, within the memory `limit`.
    pub fn described(file: ScanFile, argument: &Path, output: &Output, limit: u64) -> Result<Self> {
        let summary = file.summary();
        match (summary.dialect, summary.has_images, output.format) {
            (Dialect::Ismrmrd, true, Format::Nifti) => Self::volume(file, limit),
            (Dialect::Ismrmrd, true, _) => file.data().map(Self::bare),
            (Dialect::Ismrmrd, false, format) => Self::kspace(&file.scan()?, format),
            _ => {
                let mut source = Self::bare(input::open(argument)?);
                if is_between_containers(&file, output)? {
                    source.remarks.push(
                        "with options or a name, only the array is written, without OpenCLIPER's Dims, maps and masks"
                            .into(),
                    );
                }
                Ok(source)
            }
        }
    }

    /// A series of ISMRMRD images, as NIfTI has it.
    fn volume(file: ScanFile, limit: u64) -> Result<Self> {
        let stored = file.data()?;
        let image = read_images(&file.slices_by_position(true), limit)?;
        // Channels are not combined, so they follow the other axes.
        let rename = |&axis: &Axis| if axis == Axis::Coil { Axis::Other } else { axis };
        let axes = AxisNames::new(&image.axes.as_slice().iter().map(rename).collect::<Vec<_>>())?;
        let arrangement = Arrangement::new(&axes, image.values.shape(), Some(Dialect::Ismrmrd), Format::Nifti, false);
        let values = arrangement.apply(image.values)?;

        let path = stored.file().path();
        let array = if stored.dtype().is_complex() {
            Variable::holding(path, values)
        } else {
            Variable::holding(path, values.real().eval()?)
        };
        Ok(Self { array, geometry: image.geometry, axes: None, remarks: image.remarks })
    }

    /// ISMRMRD's readouts in their places.
    fn kspace(scan: &StoredScan, format: Format) -> Result<Self> {
        let arrangement = Arrangement::new(&scan.axes, scan.kspace.shape(), Some(Dialect::Ismrmrd), format, true);
        let shape = arrangement.shape_of(scan.kspace.shape());
        let names = arrangement.picks.iter().map(|pick| pick.map_or(Axis::Other, |axis| scan.axes.as_slice()[axis]));
        Ok(Self {
            array: scan.kspace.clone().with_shape(&shape)?,
            geometry: None,
            axes: Some(names.zip(shape).collect()),
            remarks: remarks_on(scan)?,
        })
    }
}

/// Whether `file` is OpenCLIPER's MAT container, and `output` could be another.
pub fn is_between_containers(file: &ScanFile, output: &Output) -> Result<bool> {
    Ok(file.summary().dialect == Dialect::OpenCliper
        && output.format == Format::Mat
        && file.data()?.file().format() == Format::Mat)
}

/// Writes `file` in the one of OpenCLIPER's forms that `output` names, and gives what there is to say of it.
pub fn save_for_opencliper(file: &ScanFile, output: &Output, limit: u64) -> Result<Vec<String>> {
    if output.has_name() {
        return Err(Error::invalid("--opencliper writes a whole file, so its output takes no names of arrays"));
    }
    if file.summary().has_images {
        let image = read_images(file, limit)?;
        opencliper::save_image(&output.path, &image)?;
        return Ok(image.remarks);
    }
    let scan = file.scan()?;
    opencliper::save_stored_scan(&output.path, &scan, limit)?;
    remarks_on(&scan)
}

/// The images of `file`, if they fit in `limit`.
fn read_images(file: &ScanFile, limit: u64) -> Result<Image> {
    let elements: usize = file.data()?.shape().iter().product();
    let needed = (elements as u64).saturating_mul(IMAGE_COPIES * size_of::<Complex32>() as u64);
    if needed > limit {
        return Err(above_memory_limit("reordering these images needs", needed, limit));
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
    if scan.trajectory.is_some() {
        remarks.push("the trajectory is not converted".into());
    }
    let shape = scan.image_shape()?;
    let size = [Axis::X, Axis::Y, Axis::Z].map(|axis| scan.image_axes().len_of(axis, &shape));
    if let Some(crop) = scan.crop.filter(|&crop| crop != size && scan.trajectory.is_none()) {
        remarks.push(format!(
            "the k-space keeps its oversampling, so its image of {size:?} is still to be cropped to {crop:?}"
        ));
    }
    Ok(remarks)
}
