//! All that a vendor's reader has to provide.

use super::readout_header::ReadoutHeader;
use super::scan_header::ScanHeader;
use crate::Result;

/// A function that is given the numbers of one readout after another, each with its place among the rows that were asked for.
pub(crate) type RowVisitor<'a> = &'a mut dyn FnMut(usize, &[f32]) -> Result<()>;

/// A scan as a list of readouts with a header. A readout's row is its index in that list.
///
/// A source only decodes. It gives every readout as it was measured, and neither sorts, flips, crops nor averages any. Its errors
/// need not name the file.
pub(crate) trait ReadoutSource: Send + Sync {
    /// What holds for the scan as a whole.
    fn scan_header(&self) -> ScanHeader;

    /// Describes every readout, in the sequence of the file. It is called once and first, so a source may note where each one lies.
    fn readout_headers(&mut self) -> Result<Vec<ReadoutHeader>>;

    /// Gives `visit` the samples of each of `rows`, which ascend: channel after channel, with real and imaginary parts side by side.
    /// Samples that are to be discarded are among them.
    fn read_samples(&self, rows: &[usize], visit: RowVisitor) -> Result<()>;

    /// Gives `visit` the positions of the samples of each of `rows`, which ascend: point after point, in any of the usual units. It
    /// is called only for readouts whose headers give them `trajectory_columns`.
    fn read_trajectories(&self, rows: &[usize], visit: RowVisitor) -> Result<()>;
}
