//! Moving the weights of a convolution to a length that is fast to transform.

use crate::ops::fft::numbers::next_fast_len;
use crate::{ArrayRef, Complex32, NDArray, Result};

/// Weights that convolve `len` points along `axis` as `weights` do, at a length that is fast to transform.
///
/// The new length holds every lag between two of the points, so the kernel can be repeated periodically to fill it.
pub(super) fn on_fast_grid(weights: &ArrayRef<f32>, axis: usize, len: usize) -> Result<NDArray<f32>> {
    let old_len = weights.shape()[axis];
    let fast_len = next_fast_len(2 * len - 1);
    // Lag 0 is in the middle of both. The multiple of `old_len` keeps the difference from going below 0.
    let old_index = |index: usize| (index + old_len * fast_len - fast_len / 2 + old_len / 2) % old_len;
    let lags = NDArray::from_fn(fast_len, |index| old_index(index[0]) as u32)?;

    let kernel = weights.cast::<Complex32>().eval()?.ifft_centered(&[axis])?.gather(axis, &lags)?;
    let scale = (fast_len as f64 / old_len as f64).sqrt() as f32;
    (kernel.fft_centered(&[axis])?.real() * scale).eval()
}
