//! What a job reads, does and writes.

use std::path::{Path, PathBuf};

use super::ArrayPath;
use super::delays::DelaysSetting;
use super::field_map::FieldMapSettings;
use super::further::Further;
use crate::Error;
use crate::io::Format;
use crate::mri::{AxisNames, Reconstruction, Replicas};
use crate::ops::Units;

/// A reconstruction from file to file: all that `larmor recon` does.
///
/// It opens a scanner's file or bare arrays, fits the user's maps, mask and trajectory to them, chooses the method, streams what does not
/// fit in memory, and writes the image with the axes and the geometry that the output's format wants. The output appears whole or not at
/// all, and never in place of an input.
///
/// ```
/// use larmor::job::{Job, Product};
/// use larmor::mri::{Method, Phantom, Reconstruction};
/// # let folder = tempfile::tempdir().unwrap();
/// # let [kspace, image] = ["kspace.npy", "image.nii"].map(|name| folder.path().join(name));
/// let scan = Phantom::new(&[48, 32])?.simulate()?.acquisition;
/// larmor::io::save(&kspace, &scan.kspace)?;
/// let job = Job::new(&kspace, &image).axes(scan.axes).voxel_size(&[2.0, 2.0, 5.0]).product(Product::Magnitude);
/// let outcome = job.run()?;
/// assert_eq!(outcome.method, Some(Method::Rss));
/// assert_eq!(outcome.remarks, ["the data are fully sampled, so the method is rss"]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    pub(super) input: ArrayPath,
    pub(super) output: ArrayPath,
    /// What is written besides the image, and where.
    pub(super) further: Vec<(Further, ArrayPath)>,
    pub(super) axes: Option<AxisNames>,
    pub(super) maps: Option<ArrayPath>,
    pub(super) mask: Option<ArrayPath>,
    pub(super) basis: Option<ArrayPath>,
    pub(super) noise: Option<ArrayPath>,
    pub(super) weights: Option<ArrayPath>,
    pub(super) trajectory: Option<ArrayPath>,
    pub(super) trajectory_units: Option<Units>,
    pub(super) delays: DelaysSetting,
    pub(super) field_map: FieldMapSettings,
    pub(super) corrects_ghosts: bool,
    pub(super) pulseq: Option<PathBuf>,
    pub(super) size: Option<Vec<usize>>,
    pub(super) voxel_size: Option<Vec<f64>>,
    pub(super) reconstruction: Reconstruction,
    pub(super) replicas: Option<Replicas>,
    pub(super) product: Product,
    pub(super) combines_sets: bool,
    pub(super) is_for_opencliper: bool,
    pub(super) is_dicom: bool,
    pub(super) is_ismrmrd: bool,
    pub(super) anonymises: bool,
    spelling: fn(&str) -> String,
}

/// What a [`Job`] writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Product {
    /// The image, which is complex unless it is a root sum of squares. A scanner's file gives NIfTI the magnitude, since few viewers
    /// open a complex one.
    #[default]
    Image,
    /// The image's magnitude.
    Magnitude,
    /// The image, which is complex even in NIfTI, unless it is a root sum of squares.
    Complex,
    /// The coil maps that the reconstruction's [`Espirit`](crate::mri::Espirit) estimates from the scan as it is stored, with the
    /// input's axes and one frame. They can be given to a later job. They are NLINV's if the reconstruction has
    /// [that method](crate::mri::Method::Nlinv) or [those maps](Reconstruction::nlinv).
    Maps,
}

impl Job {
    /// A job from `input` to `output`, each of which is a path or an [`ArrayPath`]. The input is a scanner's file, or k-space with its
    /// centre in the middle. The output's extension names its format.
    pub fn new(input: impl Into<ArrayPath>, output: impl Into<ArrayPath>) -> Self {
        Self {
            input: input.into(),
            output: output.into(),
            further: Vec::new(),
            axes: None,
            maps: None,
            mask: None,
            basis: None,
            noise: None,
            weights: None,
            trajectory: None,
            trajectory_units: None,
            delays: DelaysSetting::Unmentioned,
            field_map: FieldMapSettings::default(),
            corrects_ghosts: true,
            pulseq: None,
            size: None,
            voxel_size: None,
            reconstruction: Reconstruction::default(),
            replicas: None,
            product: Product::default(),
            combines_sets: false,
            is_for_opencliper: false,
            is_dicom: false,
            is_ismrmrd: false,
            anonymises: false,
            spelling: |setting| format!("`{setting}`"),
        }
    }

    /// Says what each axis of a bare array is. By default they are BART's for a `.cfl`, and `x,y` if there are two.
    pub fn axes(self, axes: AxisNames) -> Self {
        Self { axes: Some(axes), ..self }
    }

    /// Takes coil maps from a file, with the input's axes. By default they are estimated, if they are needed.
    pub fn maps(self, maps: impl Into<ArrayPath>) -> Self {
        Self { maps: Some(maps.into()), ..self }
    }

    /// Takes the sampling pattern from a file. By default it is where the data are not zero.
    pub fn mask(self, mask: impl Into<ArrayPath>) -> Self {
        Self { mask: Some(mask.into()), ..self }
    }

    /// Takes the noise samples for prewhitening from a file, in place of any that the scan has. That is an array with the coils along
    /// one axis, or a scanner's file with noise readouts.
    pub fn noise(self, noise: impl Into<ArrayPath>) -> Self {
        Self { noise: Some(noise.into()), ..self }
    }

    /// Takes the density weights of non-Cartesian data from a file, with the data's axes or only those of the samples and the shots.
    /// Gridding multiplies the data by them as they are. By default they are estimated.
    pub fn weights(self, weights: impl Into<ArrayPath>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }

    /// Takes the trajectory of bare non-Cartesian data from a file, with its coordinates on the first axis or the last.
    pub fn trajectory(self, trajectory: impl Into<ArrayPath>) -> Self {
        Self { trajectory: Some(trajectory.into()), ..self }
    }

    /// Says the trajectory's units. By default they are cycles per field of view, or are inferred for an ISMRMRD file.
    pub fn trajectory_units(self, units: Units) -> Self {
        Self { trajectory_units: Some(units), ..self }
    }

    /// Sets whether the ghosts of EPI in a scanner's file are corrected, as they are by default.
    pub fn ghost_correction(self, corrects_ghosts: bool) -> Self {
        Self { corrects_ghosts, ..self }
    }

    /// Places the readouts of a twix or ISMRMRD scan by the [Pulseq](crate::mri::Pulseq) file that it was measured with.
    pub fn pulseq(self, sequence: impl AsRef<Path>) -> Self {
        Self { pulseq: Some(sequence.as_ref().to_owned()), ..self }
    }

    /// Sets the image's size for bare non-Cartesian data. By default it is the maps', or what the trajectory reaches.
    pub fn size(self, size: &[usize]) -> Self {
        Self { size: Some(size.to_vec()), ..self }
    }

    /// Gives the NIfTI or DICOM image of a scan that states no voxel size two to four `steps`: millimetres along x, y and z or the slices, and
    /// seconds between frames.
    pub fn voxel_size(self, steps: &[f64]) -> Self {
        Self { voxel_size: Some(steps.to_vec()), ..self }
    }

    /// Sets how the image is made, with any corrections, penalties or algorithm of your own.
    pub fn reconstruction(self, reconstruction: Reconstruction) -> Self {
        Self { reconstruction, ..self }
    }

    /// Chooses what is written.
    pub fn product(self, product: Product) -> Self {
        Self { product, ..self }
    }

    /// Whether one image is written, the root sum of squares of those of all the sets of maps. By default each set has its own.
    pub fn combine_sets(self, combines_sets: bool) -> Self {
        Self { combines_sets, ..self }
    }

    /// Whether the image is written as [OpenCLIPER](crate::mri::opencliper) writes a `.mat`, a `.cfl` or a `.raw`.
    pub fn opencliper(self, is_for_opencliper: bool) -> Self {
        Self { is_for_opencliper, ..self }
    }

    /// Whether the output is a folder of DICOM files, one for each flat image. It has the magnitude, and with [`Product::Complex`] a
    /// second series with the phase. The folder must be new or empty, or hold only an earlier series of larmor's, which is replaced.
    ///
    /// The job fails if larmor was built without its feature `dicom`.
    pub fn dicom(self, is_dicom: bool) -> Self {
        Self { is_dicom, ..self }
    }

    /// Whether the output is an ISMRMRD file of images, whatever its extension. A `.mrd` is one anyway. As for NIfTI, a scanner's file
    /// gives it the magnitude, unless [`Product::Complex`] is asked for.
    pub fn ismrmrd(self, is_ismrmrd: bool) -> Self {
        Self { is_ismrmrd, ..self }
    }

    /// Whether the output is ISMRMRD, by the setting or by its extension. A folder of DICOM files may have any name.
    pub(super) fn writes_ismrmrd(&self) -> bool {
        let has_extension = Format::for_output(&self.output.path).is_ok_and(|format| format == Format::Ismrmrd);
        self.is_ismrmrd || (has_extension && !self.is_dicom)
    }

    /// Whether the output has only the [anonymised](crate::mri::Metadata::anonymised) metadata of the scan. Formats of arrays, such
    /// as NIfTI, never have any.
    pub fn anonymise(self, anonymises: bool) -> Self {
        Self { anonymises, ..self }
    }

    /// Sets how messages name a setting, for a front end with names of its own. `spelling` is given the name of a method of the job, its
    /// reconstruction or its ESPIRiT, such as `voxel_size`. By default that is put in backticks.
    pub fn spelling(self, spelling: fn(&str) -> String) -> Self {
        Self { spelling, ..self }
    }

    /// A function for `map_err` that says which `setting` an error is about.
    pub(super) fn naming(&self, setting: &str) -> impl FnOnce(Error) -> Error {
        move |error| Error::invalid(format!("{}: {error}", self.spell(setting)))
    }

    /// What the user calls `setting`.
    pub(super) fn spell(&self, setting: &str) -> String {
        (self.spelling)(setting)
    }
}
