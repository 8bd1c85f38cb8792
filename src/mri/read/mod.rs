//! Files that describe their own scans: ISMRMRD's, fastMRI's and OpenCLIPER's.

mod fastmri;
mod header;
mod ismrmrd;
pub mod opencliper;
mod summary;

use std::path::{Path, PathBuf};

pub use self::summary::Summary;
use crate::io::{self, File, Variable};
use crate::mri::{Acquisition, Image, StoredScan};
use crate::ops::Units;
use crate::{Error, Result};

/// Whose conventions a [`ScanFile`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// ISMRMRD's HDF5 file of readouts or of images. K-space has the axes `x,y,z,coil,map,echo,set,time,rep,slice`, with
    /// `sample,shot` in place of `y,z` if it is not Cartesian. A contrast is an `echo`, and a phase is a `time`.
    Ismrmrd,
    /// fastMRI's HDF5 file, with the axes `slice,[coil,]x,y`.
    FastMri,
    /// OpenCLIPER's MAT container, with the axes `y,x,[z,][coil,][time]`, or its `.cfl` pair or raw series, with `x` first.
    OpenCliper,
}

impl Dialect {
    /// Whether its k-space is assembled from readouts, and so has the axes that [`Self::Ismrmrd`] lists.
    pub(crate) fn is_made_of_readouts(self) -> bool {
        self == Self::Ismrmrd
    }
}

impl std::fmt::Display for Dialect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["ISMRMRD", "fastMRI", "OpenCLIPER"][*self as usize])
    }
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
    source: Box<dyn Source>,
    choices: Choices,
}

#[derive(Clone, Copy, Default)]
struct Choices {
    units: Option<Units>,
    sorts_slices: bool,
}

/// What each dialect's module gives. A summary tells which of the other two there is.
trait Source: Send + Sync {
    fn summary(&self) -> Summary;

    fn data(&self) -> Result<Variable>;

    fn scan(&self, _: Choices) -> Result<StoredScan> {
        Err(Error::invalid("it holds images, not k-space"))
    }

    fn image(&self, _: Choices) -> Result<Image> {
        Err(Error::invalid("it holds k-space, not images"))
    }
}

impl ScanFile {
    /// A raw series goes by any of its files.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::recognise(path)?.ok_or_else(|| {
            Error::file(path, "it is not an ISMRMRD, fastMRI or OpenCLIPER file; `io::open` reads its arrays")
        })
    }

    /// Opens one of the ISMRMRD datasets or series of images in a file, by the `name` of its group, such as `/dataset_2`.
    ///
    /// # Errors
    /// If there is none of that name, or it is damaged.
    pub fn open_named(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        let path = path.as_ref();
        Self::recognise_named(path, name)?.ok_or_else(|| {
            Error::file(path, format!("it has no ISMRMRD dataset or series of images '{}'", name.escape_debug()))
        })
    }

    /// As [`open_named`](Self::open_named), with `None` if `name` is a bare array or is not in the file.
    pub fn recognise_named(path: impl AsRef<Path>, name: &str) -> Result<Option<Self>> {
        let path = path.as_ref();
        let source = ismrmrd::recognise(&io::open(path)?, name).map_err(at(path))?;
        Ok(source.map(|source| Self { path: path.to_owned(), source, choices: Choices::default() }))
    }

    /// As [`open`](Self::open), with `None` for a file that holds only bare arrays.
    pub fn recognise(path: impl AsRef<Path>) -> Result<Option<Self>> {
        let path = path.as_ref();
        let in_file = |file: File| match ismrmrd::recognise(&file, "")? {
            None => fastmri::recognise(&file)?.map_or_else(|| opencliper::recognise(&file), |source| Ok(Some(source))),
            found => Ok(found),
        };
        let source = match opencliper::recognise_series(path) {
            Ok(None) => in_file(io::open(path)?),
            found => found,
        };
        Ok(source.map_err(at(path))?.map(|source| Self { path: path.to_owned(), source, choices: Choices::default() }))
    }

    /// Takes an ISMRMRD trajectory to be in `units`, rather than inferring them from its extent and the matrix.
    pub fn trajectory_units(mut self, units: Units) -> Self {
        self.choices.units = Some(units);
        self
    }

    /// Whether ISMRMRD slices go by their positions, as a volume needs, rather than by their counter.
    pub fn slices_by_position(mut self, sorts_slices: bool) -> Self {
        self.choices.sorts_slices = sorts_slices;
        self
    }

    /// What it holds.
    pub fn summary(&self) -> Summary {
        self.source.summary()
    }

    /// Its scan, ready to be read. One that cannot be reconstructed properly is an error that says why.
    pub fn scan(&self) -> Result<StoredScan> {
        self.source.scan(self.choices).map_err(at(&self.path))
    }

    /// Its k-space or its images as a bare array, as the file has them. ISMRMRD's readouts are put in their places.
    pub fn data(&self) -> Result<Variable> {
        self.source.data().map_err(at(&self.path))
    }

    /// Reads its images.
    pub fn image(&self) -> Result<Image> {
        self.source.image(self.choices).map_err(at(&self.path))
    }
}

/// Names the file in an error that does not.
fn at(path: &Path) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Invalid { .. } | Error::Overflow { .. } | Error::Limit { .. } => Error::file(path, error.to_string()),
        other => other,
    }
}

impl std::fmt::Debug for ScanFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} file {}", self.summary().dialect, self.path.display())
    }
}

impl Acquisition {
    /// The scan in a [`ScanFile`]. Its [`remarks`](Self::remarks) say what was left out or is missing.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        ScanFile::open(path)?.scan()?.read()
    }
}

impl Image {
    /// The images in a [`ScanFile`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        ScanFile::open(path)?.image()
    }
}
