//! Turns an array's elements into the bytes that a file stores, and writes bytes at any position.

use std::fs;
use std::io;

use super::decode::StoredType;
use crate::array::{RawRef, with_dtype};
use crate::io::common::{FileResult, refuse};
use crate::{DType, Order};

/// Lends `write` the bytes of `elements` as a file stores them.
pub(crate) fn with_encoded<T>(
    elements: &RawRef,
    order: Order,
    stored: StoredType,
    write: impl FnOnce(&[u8]) -> FileResult<T>,
) -> FileResult<T> {
    let packed = elements.packed_on_host(order)?;
    let own = StoredType::native(elements.dtype());
    let bytes = packed.packed_bytes()?;
    if own == stored {
        return write(bytes);
    }

    if own.dtype().real() == DType::F64 && stored.dtype().real() == DType::F32 {
        check_single_range(bytemuck::cast_slice(bytes))?;
    }
    let mut converted = own.convert(bytes, stored.dtype())?;
    stored.encoding.make_native(converted.bytes_mut());
    write(converted.bytes())
}

/// Refuses a finite number that rounding to `f32` would make infinite.
fn check_single_range(numbers: &[f64]) -> FileResult<()> {
    match numbers.iter().find(|&&number| number.is_finite() && (number as f32).is_infinite()) {
        Some(number) => refuse!("{number:e} is beyond single precision; use .npy"),
        None => Ok(()),
    }
}

/// Picks the real parts (`part` 0) or the imaginary parts (`part` 1) out of the complex `elements`.
pub(crate) fn one_part(elements: &[u8], dtype: DType, part: usize) -> Vec<u8> {
    with_dtype!(dtype.real(), T => {
        let numbers = elements.as_chunks::<{ size_of::<T>() }>().0;
        numbers.iter().skip(part).step_by(2).copied().collect::<Vec<_>>().into_flattened()
    })
}

/// Writes all of `bytes` at `position`, so that several threads can share the file.
#[cfg(unix)]
pub(crate) fn write_at(file: &fs::File, bytes: &[u8], position: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, position)
}

/// Writes all of `bytes` at `position`, so that several threads can share the file.
#[cfg(windows)]
pub(crate) fn write_at(file: &fs::File, mut bytes: &[u8], mut position: u64) -> io::Result<()> {
    while !bytes.is_empty() {
        match std::os::windows::fs::FileExt::seek_write(file, bytes, position)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => {
                bytes = &bytes[count..];
                position += count as u64;
            }
        }
    }
    Ok(())
}
