//! A trajectory in a file of its own.

use larmor::io::Variable;
use larmor::mri::StoredScan;
use larmor::ops::stack;
use larmor::{Complex32, NDArray, Result};

use crate::input;
use crate::scan::Description;
use crate::values::above_memory_limit;

/// The content of a trajectory's file.
pub struct Numbers {
    pub values: NDArray<f32>,
    /// Whether they were `kx + i ky`, as MATLAB's users often keep them. Those have gained a last axis for the two.
    pub is_planar: bool,
}

/// Refuses the trajectory of a `description`, if it has one that could not be read within `limit`.
pub fn check_given_fits(description: &Description, limit: u64) -> Result<()> {
    match &description.traj {
        Some(path) => check_fits(&input::open(path)?, limit),
        None => Ok(()),
    }
}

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
    Err(above_memory_limit(&format!("the trajectory alone, of shape {:?}, needs", variable.shape()), needed, limit))
}

/// Its numbers, without the imaginary parts that a .cfl must have.
pub fn read_real(variable: &Variable) -> Result<NDArray<f32>> {
    if variable.dtype().is_complex() { variable.read_cast::<Complex32>()?.real().eval() } else { variable.read_cast() }
}

pub fn read_numbers(variable: &Variable) -> Result<Numbers> {
    if !variable.dtype().is_complex() {
        return Ok(Numbers { values: variable.read_cast()?, is_planar: false });
    }
    let stored = variable.read_cast::<Complex32>()?;
    let real = stored.real().eval()?;
    if stored.imag().norm_max().item()? > 0.0 {
        let imaginary = stored.imag().eval()?;
        drop(stored);
        return Ok(Numbers { values: stack(&[&real, &imaginary], real.rank())?, is_planar: true });
    }
    Ok(Numbers { values: real, is_planar: false })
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
