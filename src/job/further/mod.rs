//! A job's further outputs: arrays that it writes besides its image, such as a noise map.
//!
//! A kind of output is a [`Further`] constant, and a setter that calls [`Job::with_further`]. The pass that makes the image gives each
//! block's array to a [`Gathering`]. The rest is the same for all: the guards, the axes, the formats, and that all files appear together.

mod gathering;

use std::path::{Path, absolute};

pub(super) use self::gathering::Gathering;
use super::destination::{Destination, files_read_by};
use super::{ArrayPath, FileUse, Job, Output};
use crate::io::Format;
use crate::mri::write::arrangement::Coils;
use crate::mri::write::dicom;
use crate::mri::write::series::SeriesFormat;
use crate::{Error, Result};

/// A kind of further output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Further {
    /// The method of [`Job`] that asks for it.
    pub setting: &'static str,
    /// What the array is called in a format that has names, and the series in DICOM.
    pub name: &'static str,
    /// Whether it has the image's axes, or the coils and one frame as maps do.
    pub coils: Coils,
    /// Whether it is written as complex numbers, rather than as their real parts.
    pub is_complex: bool,
    /// What DICOM adds to the number of the image's series. The image's phase has 1.
    pub series_offset: u32,
}

/// A further output that can be written, and destroys nothing.
pub(super) struct FurtherOutput {
    kind: Further,
    destination: Destination,
}

impl Job {
    /// Has the output of this `kind` written to `place`.
    pub(super) fn with_further(mut self, kind: Further, place: ArrayPath) -> Self {
        self.further.retain(|(other, _)| *other != kind);
        self.further.push((kind, place));
        self
    }

    /// Whether an output of this `kind` is asked for.
    pub(super) fn writes(&self, kind: Further) -> bool {
        self.further.iter().any(|(other, _)| *other == kind)
    }

    /// Whether a further output has an array for each coil.
    pub(super) fn writes_coils(&self) -> bool {
        self.further.iter().any(|(kind, _)| kind.coils == Coils::Kept)
    }
}

/// The further outputs of `job`, if each can be written and destroys neither an input, nor another, nor the `image`.
pub(super) fn checked(job: &Job, image: &Destination) -> Result<Vec<FurtherOutput>> {
    let mut outputs: Vec<FurtherOutput> = Vec::new();
    for (kind, place) in &job.further {
        let destination = destination(job, *kind, place).map_err(job.naming(kind.setting))?;
        let mut earlier = vec![image];
        earlier.extend(outputs.iter().map(|output| &output.destination));
        for other in earlier {
            check_beside(job, &destination, other).map_err(job.naming(kind.setting))?;
        }
        outputs.push(FurtherOutput { kind: *kind, destination });
    }
    Ok(outputs)
}

/// What `place` stands for. Its extension names its format, and where that leaves a choice, it is written as the image of `job` is.
fn destination(job: &Job, kind: Further, place: &ArrayPath) -> Result<Destination> {
    let path = &place.path;
    let format = path.extension().and_then(|_| Format::for_output(path).ok());
    let is_image = kind.coils == Coils::Combined && place.name.is_none();
    if is_image && job.is_dicom && format.is_none() {
        dicom::check_place(path)?;
        return Ok(Destination::Series(SeriesFormat::Dicom, path.clone()));
    }
    if is_image && (format == Some(Format::Ismrmrd) || (job.is_ismrmrd && format == Some(Format::Hdf5))) {
        return Ok(Destination::Series(SeriesFormat::Ismrmrd, path.clone()));
    }
    if format == Some(Format::Ismrmrd) {
        return Err(Error::invalid("ISMRMRD takes only images, as a whole file with no name in it"));
    }
    Ok(Destination::Array(Box::new(Output::new(place.clone())?)))
}

/// Refuses a `destination` that would destroy an input of `job`, or clash with an `other`.
fn check_beside(job: &Job, destination: &Destination, other: &Destination) -> Result<()> {
    if lies_in_folder(destination, other) || lies_in_folder(other, destination) {
        return Err(Error::file(path_of(destination), "a DICOM series needs a folder that holds no other output"));
    }
    let mut files = files_read_by(job);
    add_written(&mut files, destination)?;
    if !share_a_file(destination, other) {
        add_written(&mut files, other)?;
    }
    files.check()
}

fn add_written(files: &mut FileUse, destination: &Destination) -> Result<()> {
    match destination {
        Destination::Array(output) => files.writes(output),
        Destination::Series(SeriesFormat::Ismrmrd, path) => files.writes_report(path),
        // Only an earlier series is ever replaced.
        Destination::Series(SeriesFormat::Dicom, _) => Ok(()),
    }
}

fn path_of(destination: &Destination) -> &Path {
    match destination {
        Destination::Array(output) => &output.place().path,
        Destination::Series(_, path) => path,
    }
}

/// Whether `folder` is a DICOM series, and `inner` is that folder or something in it.
fn lies_in_folder(inner: &Destination, folder: &Destination) -> bool {
    let Destination::Series(SeriesFormat::Dicom, folder) = folder else { return false };
    matches!((absolute(path_of(inner)), absolute(folder)), (Ok(inner), Ok(folder)) if inner.starts_with(&folder))
}

/// Whether two outputs are added to one file, each by a name of its own.
fn share_a_file(first: &Destination, second: &Destination) -> bool {
    let (Destination::Array(first), Destination::Array(second)) = (first, second) else { return false };
    let (Some(first_name), Some(second_name)) = (&first.place().name, &second.place().name) else { return false };
    first.place().path == second.place().path && first_name.trim_matches('/') != second_name.trim_matches('/')
}
