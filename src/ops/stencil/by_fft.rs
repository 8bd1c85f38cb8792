//! A weighted sum over a large window, as a product of spectra.
//!
//! The image is padded by its border, so the FFT's wrapping around reaches only elements that are cut off again.

use std::ops::Bound::{Excluded, Included};

use super::pad::padded;
use super::stage::{Outside, Reach, Stage};
use super::{apply_stages, cpu, gpu};
use crate::array::{Placement, RawArray, RawRef};
use crate::ops::fft::next_fast_len;
use crate::ops::{Border, Fft};
use crate::{Complex, Complex32, Complex64, DType, Device, Float, Result};

/// The sums of `image` times `weights` over `window`, which extends along at least one axis. The image is not empty.
pub(super) fn weighted_sum(
    image: &RawRef,
    weights: &RawRef,
    window: &[Reach],
    outside: Outside,
    placement: &Placement,
) -> Result<RawArray> {
    // A real FFT halves the last of its axes, and is fastest if that is the fastest in memory.
    let mut axes = image.layout().fastest_first();
    axes.retain(|&axis| window[axis].size > 1);
    axes.reverse();

    // The product of spectra is a convolution, whose kernel is the weights reversed.
    let mut kernel = weights.view();
    let mut image_widths = vec![[0, 0]; window.len()];
    let mut kernel_widths = vec![[0, 0]; window.len()];
    for &axis in &axes {
        let Reach { size, before } = window[axis];
        let len = image.shape()[axis];
        let padded_len = next_fast_len(len + size - 1);
        image_widths[axis] = [before, padded_len - len - before];
        kernel_widths[axis] = [0, padded_len - size];
        kernel = kernel.relayout(|layout| layout.step(axis, -1))?;
    }
    let padded_image = padded(image, &image_widths, outside, placement)?;
    let padded_kernel = padded(&kernel, &kernel_widths, Outside::new(Border::Zero, 0u8), placement)?;

    let mut convolved = match image.dtype() {
        DType::F32 => convolve_real::<f32>(padded_image, padded_kernel, &axes)?,
        DType::F64 => convolve_real::<f64>(padded_image, padded_kernel, &axes)?,
        DType::C32 => convolve_complex::<f32>(padded_image, &padded_kernel, &axes)?,
        _ => convolve_complex::<f64>(padded_image, &padded_kernel, &axes)?,
    };

    // The first sum over a whole window is at the kernel's last tap.
    for &axis in &axes {
        let start = window[axis].size - 1;
        let end = start + image.shape()[axis];
        convolved = convolved.relayout(|layout| layout.slice(axis, Included(start), Excluded(end)))?;
    }
    apply_stages(&[], &convolved, placement)
}

/// The cyclic convolution of a real `image` with a real `kernel` along `axes`. Each is freed once it has been transformed.
fn convolve_real<F: Float>(image: RawArray, kernel: RawArray, axes: &[usize]) -> Result<RawArray> {
    let last_len = image.shape()[axes[axes.len() - 1]];
    let mut spectrum = image.typed::<F>().rfft(axes)?;
    drop(image);
    let response = kernel.typed::<F>().rfft(axes)?;
    drop(kernel);

    spectrum.update(|spectrum| spectrum * &response)?;
    drop(response);
    Ok(spectrum.irfft(axes, last_len)?.into_raw())
}

/// The cyclic convolution of a complex `image` with a real or complex `kernel` along `axes`.
fn convolve_complex<F: Float>(mut image: RawArray, kernel: &RawRef, axes: &[usize]) -> Result<RawArray> {
    let response = if kernel.dtype().is_complex() {
        kernel.typed::<Complex<F>>().fft(axes)?
    } else {
        kernel.typed::<F>().fft(axes)?
    };

    let spectrum = image.typed_mut::<Complex<F>>();
    Fft::forward(axes).apply_in_place(spectrum)?;
    spectrum.update(|spectrum| spectrum * &response)?;
    Fft::inverse(axes).apply_in_place(spectrum)?;
    Ok(image)
}

/// Overwrites the FFT's `result` with that of the `direct` stage, unless all of it is finite. A GPU decides that by itself.
pub(super) fn redo_unless_finite(direct: Stage, image: &RawRef, result: &mut RawArray, device: &Device) -> Result<()> {
    let is_finite = match result.dtype() {
        DType::F32 => result.typed::<f32>().is_finite(),
        DType::F64 => result.typed::<f64>().is_finite(),
        DType::C32 => result.typed::<Complex32>().is_finite(),
        _ => result.typed::<Complex64>().is_finite(),
    };
    let is_all_finite = is_finite.min(..).eval()?;
    drop(is_finite);

    if let Some(gpu) = device.as_gpu() {
        return gpu::Launch { device, gpu, stage: &direct, unless: Some(is_all_finite.raw()) }.run(image, result);
    }
    if is_all_finite.item()? == 0 {
        cpu::run(&[direct], image, result)?;
    }
    Ok(())
}
