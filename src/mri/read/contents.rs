//! What each format's module gives a [`ScanFile`](crate::mri::ScanFile).

use std::path::Path;

use super::pulseq::Pulseq;
use super::readouts::MeasuredReadouts;
use super::summary::Summary;
use crate::io::Variable;
use crate::mri::{Image, Metadata, StoredScan};
use crate::ops::Units;
use crate::{Complex32, Error, NDArray, Result};

/// A recogniser's answer: `None` for a file of another format, and an error for a damaged one of its own.
pub(super) type Recognised = Result<Option<Box<dyn FileContents>>>;

/// The scan or the images in a file that has been recognised. The summary tells which of the two it is.
pub(super) trait FileContents: Send + Sync {
    /// What the file says of itself.
    fn summary(&self) -> Summary;

    /// What the file says of the patient, the study, the scanner and the sequence.
    fn metadata(&self) -> Metadata {
        Metadata::default()
    }

    /// The k-space or the images as a bare array.
    fn data(&self) -> Result<Variable>;

    /// The readouts as they were measured, if the file is a list of those.
    fn measured_readouts(&self) -> Option<MeasuredReadouts> {
        None
    }

    /// These contents, with their readouts placed by `sequence`. Only a file of readouts can be.
    fn with_sequence(&self, _sequence: &Pulseq) -> Result<Box<dyn FileContents>> {
        Err(Error::invalid("it is no list of readouts, as twix and ISMRMRD scans are, so a sequence cannot place them"))
    }

    /// The scan, with its k-space still in the file. A file of images has none.
    fn scan(&self, _: ReadOptions) -> Result<StoredScan> {
        Err(holds_images())
    }

    /// Reads the noise readouts, as coils × samples. Only a file of readouts can have any.
    fn noise(&self) -> Result<NDArray<Complex32>> {
        Err(has_no_noise())
    }

    /// The dwell time in microseconds at which noise is as strong as those samples, if that is known.
    fn noise_dwell_time_us(&self) -> Option<f32> {
        None
    }

    /// Reads the images. A file of k-space has none.
    fn image(&self, _: ReadOptions) -> Result<Image> {
        Err(holds_kspace())
    }
}

/// What the user has chosen about how a file is read.
#[derive(Clone, Copy, Default)]
pub(super) struct ReadOptions {
    /// Without them, they are inferred.
    pub trajectory_units: Option<Units>,
    /// Whether slices go by their positions, rather than by their counter.
    pub sorts_slices: bool,
    /// Whether readouts without places in k-space are given as they are, rather than refused.
    pub takes_unplaced: bool,
    /// Whether the ghosts of EPI are left uncorrected.
    pub keeps_ghosts: bool,
}

/// The refusal to read a scan from a file of images.
pub(super) fn holds_images() -> Error {
    Error::invalid("it holds images, not k-space")
}

/// The refusal to read images from a file of k-space.
pub(super) fn holds_kspace() -> Error {
    Error::invalid("it holds k-space, not images")
}

/// The refusal to read noise from a file without any.
pub(super) fn has_no_noise() -> Error {
    Error::invalid("it has no noise readouts")
}

/// A function for `map_err` that adds `path` to an error that names no file.
pub(super) fn naming_file(path: &Path) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Invalid { .. } | Error::Overflow { .. } | Error::Limit { .. } => Error::file(path, error.to_string()),
        other => other,
    }
}
