//! Checking an array of indices against an axis, if possible without waiting for a GPU.

use crate::layout::check_axis;
use crate::{ArrayRef, Device, Error, Result};

/// Refuses `indices` that reach beyond `axis` of an array of `shape`, for work on `device`.
pub(super) fn check_indices(shape: &[usize], axis: usize, indices: &ArrayRef<u32>, device: &Device) -> Result<()> {
    let len = check_axis(shape, axis)?;
    match greatest_beyond(indices, len, device)? {
        Some(greatest) => Err(Error::OutOfRange { index: greatest.into(), axis, len }),
        None => Ok(()),
    }
}

/// The greatest of `indices`, unless all are below `len`. It is found in the cheapest way for work on `device`.
pub(super) fn greatest_beyond(indices: &ArrayRef<u32>, len: usize, device: &Device) -> Result<Option<u32>> {
    let raw = indices.raw();
    // Only a GPU, whose kernels also stay within their arrays, relies on what is remembered: a lent buffer may have changed since.
    let is_on_gpu = device.as_gpu().is_some();
    let is_known_to_fit = is_on_gpu && raw.known_upper_bound().is_some_and(|bound| (bound as usize) < len);
    if indices.is_empty() || is_known_to_fit {
        return Ok(None);
    }

    let greatest = match raw.mirror().known_greatest(raw.layout()) {
        Some(known) if is_on_gpu => known,
        _ if is_on_gpu && raw.mirror().is_on_host() => indices.host()?.iter().fold(0, u32::max),
        _ => indices.max(..).item()?,
    };
    raw.mirror().remember_greatest(raw.layout(), greatest);
    raw.remember_upper_bound(greatest);
    Ok(Some(greatest).filter(|&greatest| greatest as usize >= len))
}

/// The lengths or strides `per_axis`, with the entries of `replacement` in place of that for `axis`.
pub(super) fn with_axis_replaced<T: Copy>(per_axis: &[T], axis: usize, replacement: &[T]) -> Vec<T> {
    [&per_axis[..axis], replacement, &per_axis[axis + 1..]].concat()
}
