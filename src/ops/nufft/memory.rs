//! The memory that NUFFTs take besides their operands.

use super::batch::members_per_block;
use super::density::DENSITY_ACCURACY;
use super::derived::{padded_size, suits_toeplitz};
use super::{Accuracy, Nufft, check_limits, window};
use crate::{Complex32, Device, Result};

const COMPLEX_BYTES: f64 = size_of::<Complex32>() as f64;
const REAL_BYTES: f64 = size_of::<f32>() as f64;
/// A sample's three coordinates in double precision.
const COORDINATES_BYTES: f64 = 24.0;
/// A sample's cell, its place in that and its number in the sorted order take 28. The allocator keeps the rest from
/// making them.
const LOCATION_BYTES: f64 = 36.0;
/// What a GPU's tables add for each sample and for each cell, with the arrays that they are made from.
const GPU_SAMPLE_BYTES: f64 = 24.0;
const GPU_CELL_BYTES: f64 = 16.0;

impl Nufft {
    /// About the most bytes that planning a NUFFT of `samples` and applying it to a `batch` of images of `size` take on
    /// `device`, without the images and the data.
    ///
    /// # Errors
    /// If no NUFFT has that accuracy, or is that large.
    ///
    /// ```
    /// use larmor::{Device, ops::{Accuracy, Nufft}};
    /// let bytes = Nufft::workspace_bytes(&[256, 256], 402 * 512, 8, Accuracy::default(), &Device::cpu())?;
    /// assert!((20 << 20..50 << 20).contains(&bytes));
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn workspace_bytes(
        size: &[usize],
        samples: usize,
        batch: usize,
        accuracy: Accuracy,
        device: &Device,
    ) -> Result<u64> {
        let sizes = NufftSizes::new(size, samples, accuracy)?;
        // The trajectory that the plan is made from is still there while it is.
        let trajectory = COORDINATES_BYTES * samples as f64;
        Ok((sizes.plan_bytes(1, device) + sizes.buffer_bytes(batch, device).max(trajectory)) as u64)
    }
}

/// What decides the memory of a [`Nufft`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct NufftSizes {
    pub voxels: f64,
    /// The cells of the oversampled grid.
    cells: usize,
    /// The samples in one frame.
    samples: usize,
}

impl NufftSizes {
    pub fn new(size: &[usize], samples: usize, accuracy: Accuracy) -> Result<Self> {
        check_limits(size, samples)?;
        let windows =
            window::windows_without_polynomials(size, accuracy.tolerance, accuracy.checked_oversampling(size)?);
        Ok(Self {
            voxels: size.iter().product::<usize>() as f64,
            cells: windows.iter().map(|window| window.grid_len).product(),
            samples,
        })
    }

    /// The sizes of the NUFFT that [`Nufft::density_compensation`] grids with.
    pub fn for_density(size: &[usize], samples: usize) -> Result<Self> {
        Self::new(size, samples, DENSITY_ACCURACY)
    }

    /// The sizes of the NUFFT that [`Nufft::normal`] gets its spectrum from, unless the image is too large for that
    /// form to be chosen.
    pub fn for_toeplitz(size: &[usize], samples: usize) -> Result<Option<Self>> {
        if !suits_toeplitz(size) {
            return Ok(None);
        }
        Self::new(&padded_size(size), samples, Accuracy::default()).map(Some)
    }

    /// The bytes that a plan for the trajectories of `frames` holds.
    pub fn plan_bytes(&self, frames: usize, device: &Device) -> f64 {
        COORDINATES_BYTES * self.samples as f64 * frames as f64 + self.table_bytes(frames, device)
    }

    /// The bytes that a plan for `frames` holds if it shares the coordinates of another.
    pub fn table_bytes(&self, frames: usize, device: &Device) -> f64 {
        let mut per_frame = LOCATION_BYTES * self.samples as f64;
        if device.adapter().is_some() {
            per_frame += GPU_SAMPLE_BYTES * self.samples as f64 + GPU_CELL_BYTES * self.cells as f64;
        }
        per_frame * frames as f64 + REAL_BYTES * self.voxels
    }

    /// The bytes of the grids and the samples' values for a `batch`, which the plan keeps once it has been applied.
    pub fn buffer_bytes(&self, batch: usize, device: &Device) -> f64 {
        let members = members_per_block(self.cells.max(self.samples), batch, device);
        COMPLEX_BYTES * (members * (self.cells + self.samples)) as f64
    }
}
