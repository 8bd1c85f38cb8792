//! A trajectory in a file of its own.

use larmor::io::Variable;
use larmor::mri::StoredScan;
use larmor::{Complex32, Error, NDArray, Result};

/// A trajectory is never streamed, so this refuses one that could not be read within `limit`.
pub fn check_fits(variable: &Variable, limit: u64) -> Result<()> {
    /// Like the buffers of readers, so that a small limit can still be given.
    const UNCOUNTED_BYTES: u64 = 16 << 20;
    // It is read and then rearranged, and a complex one is taken apart in between.
    let bytes_each = if variable.dtype().is_complex() { 16 } else { 8 };
    let bytes = variable.shape().iter().fold(bytes_each, |bytes: u64, &len| bytes.saturating_mul(len as u64));
    let needed = bytes.saturating_sub(UNCOUNTED_BYTES);
    if needed <= limit {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "the trajectory alone, of shape {:?}, needs {needed} bytes ({} MiB), above the memory limit of {limit} bytes",
        variable.shape(),
        needed.div_ceil(1 << 20)
    )))
}

/// Its numbers, without the imaginary parts that a .cfl must have.
pub fn read_real(variable: &Variable) -> Result<NDArray<f32>> {
    if variable.dtype().is_complex() { variable.read_cast::<Complex32>()?.real().eval() } else { variable.read_cast() }
}

/// Gives a `scan` that has a trajectory the size that is `given`, or else the trajectory's own, and checks the units against that.
pub fn settle_size(scan: &mut StoredScan, given: Option<Vec<usize>>) -> Result<()> {
    let Some(points) = &scan.trajectory else { return Ok(()) };
    let size = match given {
        Some(size) => size,
        None => scan.units.image_size(points)?,
    };
    scan.remarks.extend(scan.units.check_reach(points, &size)?);
    scan.size = Some(size);
    Ok(())
}
