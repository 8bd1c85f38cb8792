//! What stands in for DICOM output in a build without the feature `dicom`.

use std::path::Path;

use crate::mri::write::series::{Series, SeriesWriter};
use crate::{Error, Result};

/// Refuses any place.
pub(crate) fn check_place(path: &Path) -> Result<()> {
    Err(refusal(path))
}

/// Refuses any series.
pub(super) fn begin(path: &Path, _: Series) -> Result<Box<dyn SeriesWriter>> {
    Err(refusal(path))
}

fn refusal(path: &Path) -> Error {
    Error::file(path, "DICOM cannot be written, since larmor was built without its feature `dicom`")
}
