//! The frequency that each element of an FFT's result stands for.

use crate::array::cast;
use crate::{Error, Float, NDArray, Result};

/// The frequency of each element of the FFT of `len` samples that are `spacing` apart, as `numpy.fft.fftfreq` gives it:
/// first 0 and the positive ones, and then the negative ones. A spacing in seconds gives hertz.
///
/// The array is made on the host, and has no device.
///
/// ```
/// use larmor::ops;
/// assert_eq!(ops::fftfreq(4, 0.25f32)?.to_vec()?, [0.0, 1.0, -2.0, -1.0]);
/// assert_eq!(ops::rfftfreq(4, 0.25f32)?.to_vec()?, [0.0, 1.0, 2.0]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If `len` or `spacing` is 0, or memory runs out.
pub fn fftfreq<F: Float>(len: usize, spacing: F) -> Result<NDArray<F>> {
    let step = frequency_step(len, cast(spacing))?;
    let cycles = |k: usize| if k < len.div_ceil(2) { k as f64 } else { -((len - k) as f64) };
    NDArray::from_fn(len, |index| cast(cycles(index[0]) * step))
}

/// The `len / 2 + 1` frequencies of the [real FFT](crate::ArrayRef::rfft) of `len` samples that are `spacing` apart, from 0
/// upwards, as `numpy.fft.rfftfreq` gives them.
///
/// The array is made on the host, and has no device.
///
/// # Errors
/// If `len` or `spacing` is 0, or memory runs out.
pub fn rfftfreq<F: Float>(len: usize, spacing: F) -> Result<NDArray<F>> {
    let step = frequency_step(len, cast(spacing))?;
    NDArray::from_fn(len / 2 + 1, |index| cast(index[0] as f64 * step))
}

/// The distance between neighbouring frequencies.
fn frequency_step(len: usize, spacing: f64) -> Result<f64> {
    if len == 0 || spacing == 0.0 {
        return Err(Error::invalid(format!("{len} samples with a spacing of {spacing} have no frequencies")));
    }
    Ok((len as f64 * spacing).recip())
}
