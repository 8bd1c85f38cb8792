//! Asking a scan, or a block of one, for the readouts and the navigators that belong to it.
//!
//! A readout is one line or shot as the scanner recorded it, and its counters say which slice, repetition and so on it is of. The reader
//! of a scanner's file keeps a log of where each went in k-space, and a block, such as one slice, looks up its own part there.

use super::readout::KspacePart;
use crate::Result;
use crate::mri::{Acquisition, Navigator, Readout, Scan, StoredScan};

impl Acquisition {
    /// The readouts whose samples are in this k-space, in the sequence of their file. A block of a scan, such as the slice that a
    /// correction is given, lists only its own. The list is empty unless the scan was assembled from readouts, as ISMRMRD's are.
    ///
    /// This negates the lines that ran backwards:
    ///
    /// ```no_run
    /// let mut scan = larmor::mri::Acquisition::load("scan.h5")?;
    /// for readout in scan.readouts().iter().filter(|readout| readout.is_reversed) {
    ///     let mut line = scan.kspace.view_mut();
    ///     for axis in 0..line.rank() {
    ///         line = line.slice(axis, readout.block.range(axis))?;
    ///     }
    ///     line.update(|samples| -samples)?;
    /// }
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn readouts(&self) -> Vec<Readout> {
        self.readouts_in(self.kspace.shape())
    }

    /// Reads the navigators and the phase-correction readouts that go with this k-space, in the sequence of their file. A scan that
    /// has any keeps its file open for this.
    ///
    /// They go with the images that have their slice, contrast, phase, repetition and set. A counter is ignored if it is the same
    /// for all of their kind, or for all images, so phase correction that is measured once goes with every repetition.
    ///
    /// # Errors
    /// If the file cannot be read, or one of them does not have as many samples as its header says.
    pub fn navigators(&self) -> Result<Vec<Navigator>> {
        self.navigators_in(self.kspace.shape())
    }
}

impl StoredScan {
    /// The readouts that the k-space is assembled from, as [`Acquisition::readouts`] lists them. No samples are read.
    pub fn readouts(&self) -> Vec<Readout> {
        self.readouts_in(self.kspace.shape())
    }

    /// Reads the navigators and the phase-correction readouts of all the images, as [`Acquisition::navigators`] does.
    ///
    /// # Errors
    /// If the file cannot be read, or one of them does not have as many samples as its header says.
    pub fn navigators(&self) -> Result<Vec<Navigator>> {
        self.navigators_in(self.kspace.shape())
    }
}

impl<Values, Mask> Scan<Values, Mask> {
    /// The logged readouts that lie in this scan's k-space, which has `kspace_shape`. There are none without a log.
    fn readouts_in(&self, kspace_shape: &[usize]) -> Vec<Readout> {
        match &self.internal.readout_log {
            Some(log) => log.readouts(&self.kspace_part(kspace_shape)),
            None => Vec::new(),
        }
    }

    /// Reads the logged navigators that go with this scan's k-space, which has `kspace_shape`. There are none without a log.
    fn navigators_in(&self, kspace_shape: &[usize]) -> Result<Vec<Navigator>> {
        match &self.internal.readout_log {
            Some(log) => log.navigators(&self.kspace_part(kspace_shape)),
            None => Ok(Vec::new()),
        }
    }

    /// Where this scan's k-space, which has `shape`, is in the whole that was assembled.
    fn kspace_part<'a>(&'a self, shape: &'a [usize]) -> KspacePart<'a> {
        // No indices stand for 0 on every axis.
        let start = match &self.internal.part_of {
            Some(part) => &part.start[..],
            None => &[],
        };
        KspacePart { axes: self.true_names(&self.axes), start, shape }
    }
}
