//! The first step of a reconstruction: reading files that describe their own scans, such as ISMRMRD's, fastMRI's and OpenCLIPER's.
//!
//! Each format has a recogniser in [`RECOGNISERS`], which gives the file's [`FileContents`]. A format that is a list of readouts
//! only decodes them, and leaves the rest to [`readouts`].

mod contents;
mod dialect;
mod fastmri;
pub(super) mod ismrmrd;
pub mod opencliper;
mod pulseq;
pub(super) mod readouts;
mod summary;
mod twix;

use std::path::{Path, PathBuf};

use self::contents::{FileContents, ReadOptions, Recognised, naming_file};
pub use self::dialect::Dialect;
pub use self::pulseq::Pulseq;
use self::readouts::MeasuredReadouts;
pub use self::summary::Summary;
use crate::io::{self, File, Variable};
use crate::mri::{Acquisition, Image, Metadata, StoredScan};
use crate::ops::Units;
use crate::{Complex32, Error, NDArray, Result};

/// The formats, in the sequence in which they are tried. Those that go by the path come first, since `io::open` may refuse their
/// files.
const RECOGNISERS: &[Recogniser] = &[
    Recogniser::ByPath(twix::recognise),
    Recogniser::ByPath(opencliper::recognise_series),
    Recogniser::ByArrays(ismrmrd::recognise),
    Recogniser::ByArrays(fastmri::recognise),
    Recogniser::ByArrays(opencliper::recognise),
];

/// A function that tells whether a file is of its format. It is also given the name of one of the file's scans, if one is asked for.
enum Recogniser {
    /// It looks at the file by itself.
    ByPath(fn(&Path, Option<&str>) -> Recognised),
    /// It looks at the arrays that `io::open` finds in the file.
    ByArrays(fn(&File, Option<&str>) -> Recognised),
}

/// A file that says what its scan or its images are. Opening one reads only that description.
///
/// ```no_run
/// use larmor::mri::{Reconstruction, ScanFile};
/// let file = ScanFile::open("scan.h5")?;
/// println!("{}", file.summary());
/// let image = Reconstruction::default().run(file.scan()?.read()?)?;
/// # Ok::<(), larmor::Error>(())
/// ```
#[must_use]
pub struct ScanFile {
    path: PathBuf,
    contents: Box<dyn FileContents>,
    options: ReadOptions,
    /// Whether the patient and the study are left out of what is read.
    anonymises: bool,
}

impl ScanFile {
    /// Opens a file of any [`Dialect`]. OpenCLIPER's raw series is opened by any of its files.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, holds only bare arrays, or has several scans of which none is the main one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::recognise(path)?.ok_or_else(|| {
            if let Some(kind) = io::open(path).ok().and_then(|file| file.foreign_format()) {
                return Error::file(path, format!("it is {kind}"));
            }
            Error::file(path, "it is not an ISMRMRD, twix, fastMRI or OpenCLIPER file; `io::open` reads its arrays")
        })
    }

    /// Opens one of the ISMRMRD datasets or series of images in a file, by the `name` of its group, such as `/dataset_2`. A
    /// measurement of a twix file goes by its protocol's name, or by its number from 1.
    ///
    /// # Errors
    /// If the file cannot be read, there is none of that name, or it is damaged.
    pub fn open_named(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        let path = path.as_ref();
        Self::recognise_named(path, name)?.ok_or_else(|| {
            Error::file(path, format!("it has no ISMRMRD dataset or series of images '{}'", name.escape_debug()))
        })
    }

    /// Opens a file as [`open`](Self::open) does, but gives `None` if it holds only bare arrays.
    ///
    /// # Errors
    /// If the file cannot be read, is damaged, or has several scans of which none is the main one.
    pub fn recognise(path: impl AsRef<Path>) -> Result<Option<Self>> {
        Self::try_each_format(path.as_ref(), None)
    }

    /// Opens a dataset as [`open_named`](Self::open_named) does, but gives `None` if `name` is a bare array or is not in the file.
    ///
    /// # Errors
    /// If the file cannot be read, the dataset is damaged, or the group has several of which none is the main one.
    pub fn recognise_named(path: impl AsRef<Path>, name: &str) -> Result<Option<Self>> {
        Self::try_each_format(path.as_ref(), Some(name))
    }

    fn try_each_format(path: &Path, name: Option<&str>) -> Result<Option<Self>> {
        let mut arrays = None;
        for recogniser in RECOGNISERS {
            let recognised = match recogniser {
                Recogniser::ByPath(recognise) => recognise(path, name),
                Recogniser::ByArrays(recognise) => match &arrays {
                    Some(file) => recognise(file, name),
                    None => recognise(arrays.insert(io::open(path)?), name),
                },
            };
            if let Some(contents) = recognised.map_err(naming_file(path))? {
                return Ok(Some(Self {
                    path: path.to_owned(),
                    contents,
                    options: ReadOptions::default(),
                    anonymises: false,
                }));
            }
        }
        Ok(None)
    }

    /// Takes an ISMRMRD trajectory to be in `units`, rather than inferring them from its extent and the matrix.
    pub fn trajectory_units(mut self, units: Units) -> Self {
        self.options.trajectory_units = Some(units);
        self
    }

    /// Places the readouts by the Pulseq `sequence` that they were measured with, and not by their own headers. It gives the
    /// samples' positions, the matrix, the field of view and the counters. The scan's remarks say what was inferred.
    ///
    /// # Errors
    /// If the file holds no readouts, the sequence is not that of the scan, or it is of no kind that gives an image.
    pub fn pulseq(mut self, sequence: &Pulseq) -> Result<Self> {
        self.contents = self.contents.with_sequence(sequence).map_err(naming_file(&self.path))?;
        Ok(self)
    }

    /// Sets whether ISMRMRD slices go by their positions, as a volume needs, rather than by their counter.
    pub fn slices_by_position(mut self, sorts_slices: bool) -> Self {
        self.options.sorts_slices = sorts_slices;
        self
    }

    /// Sets whether the patient and the study are left out of all that is read from it, and of its [copy](Self::save_ismrmrd).
    pub fn anonymise(self, anonymises: bool) -> Self {
        Self { anonymises, ..self }
    }

    /// Sets whether the ghosts of EPI are corrected in its [`scan`](Self::scan), as they are by default. Ramp-sampled readouts are
    /// regridded either way.
    pub fn ghost_correction(mut self, corrects_ghosts: bool) -> Self {
        self.options.keeps_ghosts = !corrects_ghosts;
        self
    }

    /// Describes what the file holds.
    pub fn summary(&self) -> Summary {
        self.contents.summary()
    }

    /// What the file says of the patient, the study, the scanner and the sequence, even if its scan cannot be reconstructed.
    pub fn metadata(&self) -> Metadata {
        let metadata = self.contents.metadata();
        if self.anonymises { metadata.anonymised() } else { metadata }
    }

    /// The file's scan, ready to be read.
    ///
    /// # Errors
    /// If the file holds images, is damaged, or has a scan that cannot be reconstructed properly. The error says why.
    pub fn scan(&self) -> Result<StoredScan> {
        let mut scan = self.contents.scan(self.options).map_err(naming_file(&self.path))?;
        if self.anonymises {
            scan.metadata = scan.metadata.anonymised().into();
        }
        Ok(scan)
    }

    /// The file's readouts as they were measured, if it is a list of those.
    pub(super) fn measured_readouts(&self) -> Option<MeasuredReadouts> {
        let mut readouts = self.contents.measured_readouts()?;
        if self.anonymises {
            readouts.anonymise();
        }
        Some(readouts)
    }

    /// The file's scan for converting it. Readouts that have no places in k-space, such as spectra, are side by side as its shots.
    pub(crate) fn scan_to_convert(&self) -> Result<StoredScan> {
        let options = ReadOptions { takes_unplaced: true, ..self.options };
        self.contents.scan(options).map_err(naming_file(&self.path))
    }

    /// The file's k-space or its images as a bare array, as the file has them. Readouts are put in their places, or side by side if
    /// they have none, as those of spectroscopy.
    ///
    /// # Errors
    /// If the file holds readouts that [`scan`](Self::scan) refuses.
    pub fn data(&self) -> Result<Variable> {
        self.contents.data().map_err(naming_file(&self.path))
    }

    /// Reads the file's noise readouts, as coils × samples. It need not have any others.
    pub(crate) fn noise(&self) -> Result<NDArray<Complex32>> {
        self.contents.noise().map_err(naming_file(&self.path))
    }

    /// The dwell time in microseconds at which noise is as strong as the file's [noise samples](Self::noise), if that is known.
    pub(crate) fn noise_dwell_time_us(&self) -> Option<f32> {
        self.contents.noise_dwell_time_us()
    }

    /// Reads the file's images.
    ///
    /// # Errors
    /// If the file holds k-space, cannot be read, or has counters that declare far more images than there are.
    pub fn image(&self) -> Result<Image> {
        let mut image = self.contents.image(self.options).map_err(naming_file(&self.path))?;
        image.metadata = self.metadata().into();
        Ok(image)
    }
}

impl std::fmt::Debug for ScanFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} file {}", self.summary().dialect, self.path.display())
    }
}

impl Acquisition {
    /// Reads the scan in a [`ScanFile`]. Its [`remarks`](Self::remarks) say what was left out or is missing.
    ///
    /// # Errors
    /// If the file cannot be [opened](ScanFile::open), its scan is [refused](ScanFile::scan), or its samples cannot be read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        ScanFile::open(path)?.scan()?.read()
    }
}

impl Image {
    /// Reads the images in a [`ScanFile`].
    ///
    /// # Errors
    /// If the file cannot be [opened](ScanFile::open), or has no [images](ScanFile::image) that can be read.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        ScanFile::open(path)?.image()
    }
}
