//! Saving ISMRMRD: the readouts of a scanner's file, or an image that is in memory.

use std::path::Path;

use super::ismrmrd::draft_readouts;
use super::series::{Series, SeriesFormat};
use crate::io::Drafts;
use crate::mri::{Dialect, Image, ScanFile};
use crate::{Error, Result};

/// A file that has been written and is still to be published.
pub(super) struct Drafted {
    pub drafts: Drafts,
    /// What it had no room for, in sentences for the user.
    pub remarks: Vec<String>,
}

impl ScanFile {
    /// Saves all its readouts as they were measured, with their headers, as an ISMRMRD file of any name. Returns what there is to say
    /// of that, in sentences for the user.
    ///
    /// The samples pass through memory a few readouts at a time, within `max_memory` bytes. The file appears whole or not at all.
    ///
    /// ```no_run
    /// let file = larmor::mri::ScanFile::open("meas.dat")?.anonymise(true);
    /// for remark in file.save_ismrmrd("scan.mrd", 256 << 20)? {
    ///     eprintln!("{remark}");
    /// }
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file holds images or an array of k-space rather than readouts, one readout needs more than `max_memory` bytes, a file
    /// cannot be read or written, or larmor was built without its `hdf5` feature.
    pub fn save_ismrmrd(&self, path: impl AsRef<Path>, max_memory: u64) -> Result<Vec<String>> {
        let Some(scan) = self.measured_readouts() else {
            return Err(Error::invalid(format!(
                "only readouts are converted to ISMRMRD, and the {self:?} holds {}",
                if self.summary().has_images { "images" } else { "its k-space as one array" }
            )));
        };
        let drafted = draft_readouts(path.as_ref(), &scan, max_memory)?;
        drafted.drafts.publish()?;

        let mut remarks = [scan.header.remarks, drafted.remarks].concat();
        for reason in scan.header.encodings.iter().filter_map(|encoding| encoding.why_unplaced.as_ref()) {
            remarks.push(format!("its readouts are written without places in k-space: {reason}"));
        }
        if self.summary().dialect == Dialect::Ismrmrd {
            remarks.push(
                "the copy has only what larmor reads of ISMRMRD, so no user parameters, waveforms or images".into(),
            );
        }
        Ok(remarks)
    }
}

impl Image {
    /// Saves it as an ISMRMRD file of any name, with its [geometry](Self::geometry) and its [metadata](Self::metadata). Each slice,
    /// echo, frame and so on is an image of its own. They are stored as complex numbers, unless all values are magnitudes. Returns what
    /// had to be left out, in sentences for the user.
    ///
    /// ```no_run
    /// use larmor::mri::{Acquisition, Image, Reconstruction};
    /// Reconstruction::default().run(Acquisition::load("meas.dat")?)?.save_ismrmrd("image.mrd")?;
    /// let image = Image::load("image.mrd")?;
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file cannot be written, the axes do not fit the values, one is longer than 65,535, or larmor was built without its
    /// `hdf5` feature.
    pub fn save_ismrmrd(&self, path: impl AsRef<Path>) -> Result<Vec<String>> {
        let is_complex = self.values.host()?.iter().any(|value| value.im != 0.0 || value.re < 0.0);
        Series::of(self, is_complex)?.save(SeriesFormat::Ismrmrd, path.as_ref(), &self.values)
    }
}
