//! Converting a series of images, or an array that is an image, to DICOM.

use larmor::io::{Drafts, Format, Variable};
use larmor::mri::{Axis, AxisNames, Image};
use larmor::{Complex32, Error, Result};

use super::Arguments;
use crate::memory::check_fits;
use crate::messages::{note, note_all};
use crate::options::array_path;
use crate::run::Run;

/// What NIfTI's first axes are, and those of any array that does not say. Nothing tells what a later one is.
const NIFTI_AXES: [Axis; 4] = [Axis::X, Axis::Y, Axis::Z, Axis::Time];
/// The copies of the images that reading them, taking their magnitudes and writing them take.
const IMAGE_COPIES: usize = 3;

impl Arguments {
    /// Writes the images of the input to a folder of DICOM files.
    pub(super) fn convert_to_dicom(&self, mut run: Run) -> Result<()> {
        let limit = run.runner.memory_limit();
        let mut image = run.runner.stage("read", || self.read_images(limit))?;
        image.geometry = self.geometry(image.geometry, image.values.shape());
        if self.anonymise {
            image.metadata = image.metadata.anonymised().into();
        }
        let remarks = run.runner.stage("write", || image.save_dicom(&self.output))?;
        run.publish(Drafts::default())?;
        note_all(&image.remarks);
        note_all(&remarks);
        Ok(())
    }

    /// The images of the input, if they fit in `limit`.
    fn read_images(&self, limit: u64) -> Result<Image> {
        let input = array_path::parse(&self.input);
        if let Some(file) = input.scan_file()? {
            if !file.summary().has_images {
                let advice = "it holds k-space and no images; `larmor recon --dicom` takes that";
                return Err(Error::invalid(format!("{}: {advice}", self.input.display())));
            }
            check_images(&file.data()?, limit)?;
            return file.image();
        }

        let volume = array_path::open(&self.input)?;
        if let (None, Some(kind)) = (&input.name, volume.file().foreign_format()) {
            return Err(Error::invalid(format!("{}: it is {kind}", self.input.display())));
        }
        check_images(&volume, limit)?;
        let mut image = Image::new(volume.read_cast()?, axes_of(&volume)?)?;
        image.geometry = volume.geometry().cloned();
        Ok(image)
    }
}

/// What the axes of the array `volume` are taken to be. The user is told, unless its format fixes them.
fn axes_of(volume: &Variable) -> Result<AxisNames> {
    let rank = volume.shape().len();
    let format = volume.file().format();
    if format == Format::Cfl {
        return Ok(AxisNames::bart(rank));
    }
    let mut axes = NIFTI_AXES.to_vec();
    axes.resize(rank, Axis::Other);
    let axes = AxisNames::new(&axes)?;
    if format != Format::Nifti {
        note(format!("the axes of the shape {:?} are taken to be {axes}", volume.shape()));
    }
    Ok(axes)
}

/// Refuses `images` that are too large for the memory `limit`, and says what DICOM does not get of complex ones.
fn check_images(images: &Variable, limit: u64) -> Result<()> {
    let elements: usize = images.shape().iter().product();
    let needed = elements.saturating_mul(IMAGE_COPIES * size_of::<Complex32>());
    check_fits("these images need", needed as u64, limit)?;
    if images.dtype().is_complex() {
        note("the images are complex, and DICOM gets their magnitude");
    }
    Ok(())
}
