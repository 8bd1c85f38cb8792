//! Thresholding blocks of any size on any device, by the batched factorisations of `linalg`.
//!
//! If `X = U S Vᴴ`, the result is `X V D Vᴴ`, where the diagonal `D` has the share that is left of each singular value. So `U`, which is
//! as large as the image, is never formed.

use super::packing::{pack, unpack};
use super::tiling::Tiling;
use crate::ops::MatMul;
use crate::ops::linalg::right_singular_pairs;
use crate::{ArrayRef, Complex32, Device, NDArray, Result};

/// Thresholds the singular values of each block of `array`.
pub(super) fn shrink(device: &Device, tiling: &Tiling, array: &mut ArrayRef<Complex32>, threshold: f32) -> Result<()> {
    let matrices = pack(device, tiling, array)?;
    let tall = matrices.view().permute(tall_axes(tiling))?;
    let filter = filter(&tall, threshold)?;

    let mut shrunk = NDArray::zeros_like(&matrices)?;
    MatMul::default().apply_into(&tall, &filter, &mut shrunk.view_mut().permute(tall_axes(tiling))?)?;
    unpack(device, tiling, &shrunk, array)
}

/// The sum of the singular values of all the blocks of `array`.
pub(super) fn nuclear_norm(device: &Device, tiling: &Tiling, array: &ArrayRef<Complex32>) -> Result<f32> {
    let tall = pack(device, tiling, array)?.permute(tall_axes(tiling))?;
    let (values, _) = right_singular_pairs(&tall)?;
    values.sum(..).item()
}

/// The order of the axes of blocks × frames × pixels in which the matrices are not wide. Transposing commutes with thresholding.
fn tall_axes(tiling: &Tiling) -> &'static [usize] {
    if tiling.pixels() > tiling.frames { &[0, 2, 1] } else { &[0, 1, 2] }
}

/// `V D Vᴴ` for each of the `tall` matrices.
fn filter(tall: &ArrayRef<Complex32>, threshold: f32) -> Result<NDArray<Complex32>> {
    let (values, vh) = right_singular_pairs(tall)?;
    let values = values.view().insert_axis(2)?;
    let shares = (&values - threshold).maximum(0.0) / values.maximum(f32::MIN_POSITIVE);
    let weighted = (&vh * shares).eval()?;
    MatMul::default().conj_left().apply(&vh.view().transpose()?, &weighted)
}
