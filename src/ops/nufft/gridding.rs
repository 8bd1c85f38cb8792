//! Moving values between one frame's samples and the grid, on whichever device they are.
//!
//! A grid is row-major, with the image's axes and then one for the *members*: the images that are gridded together. The
//! values of the samples have the shape samples × members.

use std::sync::{Arc, OnceLock};

use super::locations::Locations;
use super::window::Window;
use super::{cpu, gpu};
use crate::array::Placement;
use crate::device::{Gpu, Kept};
use crate::{ArrayRef, Complex32, Device, Result};

/// One frame's samples, with what each back end makes of them on first use.
pub(super) struct Gridding {
    locations: Locations,
    on_cpu: OnceLock<cpu::Stripes>,
    on_gpu: Kept<Arc<gpu::Tables>>,
}

impl Gridding {
    /// Prepares for samples that have `axes` coordinates each in `cycles` per pixel. Those belong to the last of the
    /// `windows`.
    pub fn new(windows: Arc<[Window; 3]>, cycles: &[f64], axes: usize) -> Self {
        Self { locations: Locations::new(windows, cycles, axes), on_cpu: OnceLock::new(), on_gpu: Kept::default() }
    }

    pub fn sample_count(&self) -> usize {
        self.locations.sample_count()
    }

    /// Overwrites `values` with the windowed sum of the cells around each sample.
    pub fn interpolate(&self, grid: &ArrayRef<Complex32>, values: &mut ArrayRef<Complex32>) -> Result<()> {
        let locations = &self.locations;
        let members = values.shape()[1];
        let device = Placement::of([grid.raw(), values.raw()])?.device();
        let Some(gpu) = device.as_gpu() else {
            return cpu::interpolate(locations, self.stripes(), grid.raw(), values.raw_mut(), members);
        };
        let tables = self.tables(&device, gpu)?;
        gpu::Launch { device: &device, gpu, locations, tables: &tables, members }
            .interpolate(grid.raw(), values.raw_mut())
    }

    /// Overwrites `grid` with the sum of the windows of all samples, each times its value. This is the adjoint of
    /// interpolation.
    pub fn spread(&self, values: &ArrayRef<Complex32>, grid: &mut ArrayRef<Complex32>) -> Result<()> {
        let locations = &self.locations;
        let members = values.shape()[1];
        let device = Placement::of([grid.raw(), values.raw()])?.device();
        let Some(gpu) = device.as_gpu() else {
            return cpu::spread(locations, self.stripes(), values.raw(), grid.raw_mut(), members);
        };
        let tables = self.tables(&device, gpu)?;
        gpu::Launch { device: &device, gpu, locations, tables: &tables, members }.spread(values.raw(), grid.raw_mut())
    }

    fn stripes(&self) -> &cpu::Stripes {
        self.on_cpu.get_or_init(|| cpu::Stripes::new(&self.locations))
    }

    fn tables(&self, device: &Device, gpu: &Gpu) -> Result<Arc<gpu::Tables>> {
        self.on_gpu.get_or_build(device, |_| true, || gpu::Tables::new(gpu, &self.locations).map(Arc::new))
    }
}
