//! Moving values between one frame's samples and the grid.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::window::Window;
use super::{cpu, gpu};
use crate::array::{Placement, RawRef};
use crate::device::Kept;
use crate::{ArrayRef, Complex32, Result};

/// Grids are row-major with three axes, of which the first may be units, and then a batch. Values are samples × batch.
pub(super) struct Gridding {
    pub windows: Arc<[Window; 3]>,
    /// For each sample and axis, the cell of the first tap, and the sample's place for the window's polynomials.
    pub cells: Vec<[u32; 3]>,
    pub places: Vec<[f32; 3]>,
    on_cpu: OnceLock<cpu::Stripes>,
    on_gpu: Kept<Arc<gpu::Tables>>,
}

impl Gridding {
    /// `cycles` has `axes` coordinates for each sample, which are those of the last windows.
    pub fn new(windows: Arc<[Window; 3]>, cycles: &[f64], axes: usize) -> Self {
        let locate = |point: &[f64]| {
            let located: [_; 3] = std::array::from_fn(|axis| {
                windows[axis].locate((axis + axes).checked_sub(3).map_or(0.0, |own| point[own]))
            });
            (located.map(|(cell, _)| cell), located.map(|(_, place)| place))
        };
        let (cells, places) = cycles.par_chunks_exact(axes).with_min_len(1 << 12).map(locate).unzip();
        Self { windows, cells, places, on_cpu: OnceLock::new(), on_gpu: Default::default() }
    }

    /// The samples in the order of their `bin`, of which there are `bins`, and where in that each bin starts and the last ends.
    pub fn sorted(&self, bins: usize, bin: impl Fn([u32; 3]) -> usize) -> (Vec<u32>, Vec<u32>) {
        let (mut starts, mut order) = (vec![0u32; bins + 2], vec![0; self.cells.len()]);
        self.cells.iter().for_each(|&cell| starts[bin(cell) + 2] += 1);
        (2..starts.len()).for_each(|place| starts[place] += starts[place - 1]);
        for (sample, &cell) in self.cells.iter().enumerate() {
            let next = &mut starts[bin(cell) + 1];
            order[*next as usize] = sample as u32;
            *next += 1;
        }
        starts.pop();
        (order, starts)
    }

    /// Overwrites `values` with the windowed sums around each sample.
    pub fn interpolate(&self, grid: &ArrayRef<Complex32>, values: &mut ArrayRef<Complex32>) -> Result<()> {
        self.run(grid.raw(), values.raw_mut(), false)
    }

    /// The adjoint, which overwrites `grid`.
    pub fn spread(&self, values: &ArrayRef<Complex32>, grid: &mut ArrayRef<Complex32>) -> Result<()> {
        self.run(values.raw(), grid.raw_mut(), true)
    }

    /// From the grid to the values, or if it `spreads`, from the values to the grid.
    fn run(&self, input: &RawRef, output: &mut RawRef, spreads: bool) -> Result<()> {
        let [grid, values] = if spreads { [&*output, input] } else { [input, &*output] };
        let batch = values.shape()[1];
        let device = Placement::of([grid, values])?.device();
        let Some(gpu) = device.as_gpu() else {
            return cpu::run(self, self.on_cpu.get_or_init(|| cpu::Stripes::new(self)), input, output, batch, spreads);
        };
        let tables = self.on_gpu.get_or_build(&device, |_| true, || gpu::Tables::new(gpu, self).map(Arc::new))?;
        let launch = gpu::Launch { device: &device, gpu, gridding: self, tables: &tables, batch };
        if spreads { launch.spread(input, output) } else { launch.interpolate(input, output) }
    }
}
