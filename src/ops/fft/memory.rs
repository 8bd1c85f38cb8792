//! The memory that FFTs and convolutions take besides their operands.

use super::numbers::small_prime_factors;
use super::sizes::{AxisMemory, ConvolutionSizes};
use super::{Fft, cpu};
use crate::layout::Shape;
use crate::{Complex, Device, Float};

/// A GPU transforms a shorter line within a workgroup, without any scratch array.
const LONGEST_IN_WORKGROUP: usize = 1024;
/// About the most by which Bluestein's algorithm lengthens a line on a GPU.
const BLUESTEIN_GROWTH: f64 = 2.4;

impl Fft {
    /// About the most bytes of tables and scratch memory that transforming an array of `shape` in place takes on
    /// `device`.
    ///
    /// That is little for images. A line of millions of points takes a few times its own size, or about ten if its
    /// length is a prime. The shape's order counts, since the CPU copies several strided lines at a time.
    ///
    /// ```
    /// use larmor::{Device, ops::Fft};
    /// assert!(Fft::forward(&[1, 2]).workspace_bytes::<f32>([100, 256, 256], &Device::cpu()) < 1 << 20);
    /// assert!(Fft::forward(&[0]).workspace_bytes::<f32>([1_000_003], &Device::cpu()) > 8 * 8_000_000);
    /// ```
    pub fn workspace_bytes<F: Float>(&self, shape: impl Into<Shape>, device: &Device) -> u64 {
        let shape = shape.into();
        let lengths = shape.lengths();
        let elements: f64 = lengths.iter().map(|&len| len as f64).product();
        let fastest = shape.order().fastest_first(lengths.len()).into_iter().find(|&axis| lengths[axis] > 1);

        let mut tables = 0.0;
        let mut scratch: f64 = 0.0;
        for &axis in &self.axes {
            let Some(&len @ 2..) = lengths.get(axis) else { continue };
            let lines = elements / len as f64;
            let of_axis = match device.adapter() {
                None => cpu::axis_memory::<F>(len, lines, fastest == Some(axis)),
                Some(_) => axis_memory_on_gpu(len, lines),
            };
            tables += of_axis.tables;
            scratch = scratch.max(of_axis.scratch);
        }
        ((tables + scratch) * size_of::<Complex<F>>() as f64) as u64
    }
}

/// The memory for `lines` of length `len` on a GPU, where the passes of a long line go between two scratch arrays.
fn axis_memory_on_gpu(len: usize, lines: f64) -> AxisMemory {
    let padded = if small_prime_factors(len).is_some() { len as f64 } else { BLUESTEIN_GROWTH * len as f64 };
    let scratch = if padded > LONGEST_IN_WORKGROUP as f64 { 2.0 * padded * lines } else { 0.0 };
    AxisMemory { tables: 6.0 * padded, scratch }
}

impl ConvolutionSizes {
    /// About the bytes that the convolution takes on `device`, with its weights and without its maps and operands.
    pub fn bytes(&self, device: &Device) -> f64 {
        let weights = size_of::<f32>() as f64 * self.padded * self.spectra as f64;
        let all_spectra = self.padded * self.images as f64 * self.coils as f64;
        let on_tiles = if device.adapter().is_none() { cpu::convolver_elements(self) } else { None };
        weights + size_of::<Complex<f32>>() as f64 * on_tiles.unwrap_or(all_spectra)
    }

    /// About the bytes that a convolution takes on `device` which couples so many `members`. These sizes are those of one member, with a
    /// set of weights for each member.
    pub fn coupled_bytes(&self, members: usize, device: &Device) -> f64 {
        let is_on_tiles = device.adapter().is_none() && cpu::convolver_elements(self).is_some();
        // In steps, the spectra are mixed into a second array, by whole complex matrices.
        let mixing = if is_on_tiles { 0.0 } else { self.padded * (self.coils + members) as f64 };
        members as f64 * (self.bytes(device) + size_of::<Complex<f32>>() as f64 * mixing)
    }
}
