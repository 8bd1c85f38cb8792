//! Factorises each matrix of a batch. This file chooses between three ways, by the device and the matrices' size:
//!
//! | module | takes | where |
//! | --- | --- | --- |
//! | `gpu` | small matrices | on a GPU, a team of threads for each |
//! | `cpu` | many small matrices | on the CPU, one in each SIMD lane |
//! | `large` | all others | on the host, one at a time in each thread, by the `faer` crate |
//!
//! A matrix with NaN or infinity is *spoiled*: it fails no test, and all its results are NaN. Before anything is squared, a matrix is
//! multiplied by its *gain*, a power of two that brings its greatest element to a known size.

mod cpu;
mod gpu;
mod host;
mod large;
mod problem;

pub(super) use self::problem::{Problem, Results, Task};
use crate::Result;

impl Problem<'_> {
    /// Whether the matrices go to `faer`.
    pub fn is_large(&self) -> bool {
        if self.device.as_gpu().is_some() { !gpu::takes(self) } else { !cpu::takes(self) }
    }

    /// Computes the results. A GPU only queues the work.
    pub fn run(&self) -> Result<Results> {
        if self.device.as_gpu().is_some() {
            self.matrices.dtype().wgsl()?;
        }
        let mut results = self.zeroed_results()?;
        if self.count == 0 || self.columns == 0 {
            return Ok(results);
        }

        if self.is_large() {
            large::run(self, &mut results)?;
        } else if let Some(gpu) = self.device.as_gpu() {
            gpu::run(gpu, self, &mut results)?;
        } else {
            cpu::run(self, &mut results)?;
        }
        Ok(results)
    }
}
