//! Saving an image that is in memory as DICOM.

use std::path::Path;

use super::series::{Series, SeriesFormat};
use crate::mri::Image;
use crate::{Complex32, Result};

impl Image {
    /// Saves it as a series of DICOM files in `folder`, one for each flat image, with its [geometry](Self::geometry) and its
    /// [metadata](Self::metadata). They have its magnitude, or if it is real, its values with their signs. Returns what had to be made
    /// up or left out, in sentences for the user.
    ///
    /// The folder appears whole or not at all. It must be new or empty, or hold only an earlier series of larmor's, which is replaced.
    ///
    /// ```no_run
    /// use larmor::mri::{Acquisition, Reconstruction};
    /// let mut image = Reconstruction::default().run(Acquisition::load("scan.h5")?)?;
    /// image.metadata = image.metadata.anonymised().into();
    /// image.save_dicom("series")?;
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the folder holds other files or cannot be written, the axes do not fit the values, the geometry shears the pixels, there are
    /// more than 65,535 rows or columns, or larmor was built without its feature `dicom`.
    pub fn save_dicom(&self, folder: impl AsRef<Path>) -> Result<Vec<String>> {
        let series = Series::of(self, false)?;
        // NaN is not above 0, and so leaves a real image real.
        let is_real = !self.values.host()?.iter().any(|value| value.im.abs() > 0.0);
        if is_real {
            return series.save(SeriesFormat::Dicom, folder.as_ref(), &self.values);
        }
        series.save(SeriesFormat::Dicom, folder.as_ref(), &self.values.abs().cast::<Complex32>().eval()?)
    }
}
