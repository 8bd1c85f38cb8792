//! Saving a scanner's file as ISMRMRD, without reconstructing it.

use std::path::Path;

use super::ismrmrd::draft_readouts;
use crate::io::Drafts;
use crate::mri::{Dialect, ScanFile};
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
    /// for remark in file.save_as_ismrmrd("scan.mrd", 256 << 20)? {
    ///     eprintln!("{remark}");
    /// }
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the file holds images or an array of k-space rather than readouts, one readout needs more than `max_memory` bytes, a file
    /// cannot be read or written, or larmor was built without its `hdf5` feature.
    pub fn save_as_ismrmrd(&self, path: impl AsRef<Path>, max_memory: u64) -> Result<Vec<String>> {
        let Some(scan) = self.measured_readouts() else {
            return Err(Error::invalid(format!(
                "only readouts are converted to ISMRMRD, and the {self:?} holds {}",
                if self.summary().has_images { "images" } else { "its k-space as one array" }
            )));
        };
        let drafted = draft_readouts(path.as_ref(), &scan, max_memory)?;
        drafted.drafts.publish()?;

        let mut remarks = [scan.header.remarks, drafted.remarks].concat();
        if self.summary().dialect == Dialect::Ismrmrd {
            remarks.push(
                "the copy has only what larmor reads of ISMRMRD, so no user parameters, waveforms or images".into(),
            );
        }
        Ok(remarks)
    }
}
