//! Pipe and Menon's iteration, which divides each sample's weight by the weights around it until their sum is 1 everywhere.

use std::sync::Arc;

use crate::ops::nufft::Accuracy;
use crate::ops::nufft::gridding::Gridding;
use crate::ops::nufft::window::{self, Window};
use crate::{Complex32, Device, Error, NDArray, Result};

const OVERSAMPLING: f64 = 2.0;
/// The accuracy of the gridding in density compensation. A narrower window would not span the gap between turns or
/// spokes at Nyquist's distance.
pub(in crate::ops::nufft) const DENSITY_ACCURACY: Accuracy =
    Accuracy { tolerance: 3e-4, oversampling: Some(OVERSAMPLING) };

/// A sample this close to a whole number of cycles per field of view from another lies on a Cartesian grid with it.
const OFF_GRID: f64 = 1e-3;

/// How far each iteration goes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Steps {
    /// The weights are divided by the density.
    Plain,
    /// All iterations but the first and the last divide by the density to the power of 1.5, so that 9 do the work of 12.
    /// Any power below 2 converges.
    OverRelaxed,
}

/// The iteration, for the trajectories of images of one size.
pub(super) struct PipeMenon {
    windows: Arc<[Window; 3]>,
    /// The number of coordinates that each sample has.
    axes: usize,
    iterations: usize,
    steps: Steps,
    device: Device,
}

impl PipeMenon {
    pub fn new(size: &[usize], iterations: usize, steps: Steps, device: &Device) -> Result<Self> {
        if iterations == 0 {
            return Err(Error::invalid("density compensation needs at least one iteration"));
        }
        let windows = window::in_three_axes(&window::windows(size, DENSITY_ACCURACY.tolerance, OVERSAMPLING));
        Ok(Self { windows: Arc::new(windows), axes: size.len(), iterations, steps, device: device.clone() })
    }

    /// The weights of samples at `cycles` per pixel, in Cartesian samples, with the shape samples × 1.
    pub fn weights(&self, cycles: &[f64]) -> Result<NDArray<f32>> {
        let gridding = Gridding::new(self.windows.clone(), cycles, self.axes);
        let cells: Vec<usize> = self.windows[3 - self.axes..].iter().map(|window| window.grid_len).collect();
        let mut grid = NDArray::<Complex32>::zeros(crate::shape![cells, 1])?.on(&self.device);
        let mut density = NDArray::<Complex32>::zeros([gridding.sample_count(), 1])?.on(&self.device);
        let mut weights = NDArray::<Complex32>::zeros(density.shape())?.on(&self.device);

        weights.assign(Complex32::ONE)?;
        for iteration in 1..=self.iterations {
            gridding.spread(&weights, &mut grid)?;
            gridding.interpolate(&grid, &mut density)?;
            if self.steps == Steps::OverRelaxed && iteration > 1 && iteration < self.iterations {
                weights.update(|weights| weights / (density.real() * density.real().sqrt()))?;
            } else {
                weights.update(|weights| weights / density.real())?;
            }
        }

        let cell_area: f32 =
            self.windows.iter().map(|window| window.image_len as f32 / window.grid_len as f32).product();
        (weights.real() * cell_area).eval()
    }

    /// The factor by which the weights of samples at `cycles` per pixel fall short, where an axis is Cartesian as a stack's is.
    /// The window dips between the planes: by a percent, and by far more on an axis of under five pixels, whose grid is finer.
    pub fn shortfall_on_cartesian_axes(&self, cycles: &[f64]) -> Result<f32> {
        let mut shortfall = 1.0;
        for (axis, window) in self.windows[3 - self.axes..].iter().enumerate() {
            let len = window.image_len;
            let is_on_grid = |point: &[f64]| {
                let from_first = (point[axis] - cycles[axis]) * len as f64;
                (from_first - from_first.round()).abs() < OFF_GRID
            };
            if len == 1 || !cycles.chunks(self.axes).all(is_on_grid) {
                continue;
            }

            // The planes of a whole axis should each get a weight of 1.
            let windows = Arc::new(window::in_three_axes(std::slice::from_ref(window)));
            let along_axis = Self { windows, axes: 1, iterations: 1, steps: Steps::Plain, device: Device::cpu() };
            let planes: Vec<f64> = (0..len).map(|plane| cycles[axis] + plane as f64 / len as f64).collect();
            shortfall *= along_axis.weights(&planes)?.mean(..).item()?;
        }
        Ok(shortfall)
    }
}
