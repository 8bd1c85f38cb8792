//! The rows for the general array library: functions, sorting, filters and small matrices. `benches/peers/library.py` has the same
//! work for NumPy and CuPy. Each side allocates its results.

use larmor::linalg::{self, Mode};
use larmor::ops::{Bins, Random};
use larmor::{Complex32, Inexact, NDArray, Result};

use super::Report;

/// The standard deviation of the Gaussian filter, in pixels.
const SIGMA: f64 = 2.0;

impl Report {
    pub(super) fn library(&self) -> Result<()> {
        self.long_vector()?;
        self.filters()?;
        if self.wants("matrices") {
            let count = self.arguments.mebibytes.map_or(65_536, |mebibytes| 64 * mebibytes);
            let complex = Random::new(1).on(&self.device).normal::<Complex32>([count, 8, 8])?;
            self.small_matrices("f32", &complex.real().eval()?)?;
            self.small_matrices("c32", &complex)?;
        }
        Ok(())
    }

    /// Times functions of 2²⁴ normally distributed numbers, or of as many as `--mib` asks for.
    fn long_vector(&self) -> Result<()> {
        if !self.wants("vector") {
            return Ok(());
        }
        let len = self.arguments.mebibytes.map_or(1 << 24, |mebibytes| mebibytes << 18);
        let x = Random::new(1).on(&self.device).normal::<f32>(len)?;

        self.timer.time("vector exp", || x.exp().eval().map(drop))?;
        self.timer.time("vector sin", || x.sin().eval().map(drop))?;
        self.timer.time("vector tanh", || x.tanh().eval().map(drop))?;
        self.timer.time("vector sort", || x.sort(0).map(drop))?;
        self.timer.time("vector cumulative sum", || x.cumulative_sum(0).map(drop))?;
        self.timer.time("vector histogram", || x.histogram(Bins::between(-4.0, 4.0, 256)).map(drop))
    }

    /// Times filters of an image of 4096 × 4096, or of about the size that `--mib` asks for.
    fn filters(&self) -> Result<()> {
        if !self.wants("filter") {
            return Ok(());
        }
        let side = self.arguments.mebibytes.map_or(4096, |mebibytes| 512 * mebibytes.isqrt());
        let image = Random::new(1).on(&self.device).normal::<f32>([side, side])?;
        // A random kernel is not separable.
        let kernel = NDArray::from_vec([5, 5], Random::new(2).normal::<f32>(25)?.to_vec()?)?;

        self.timer.time("filter Gaussian", || image.gaussian_filter(SIGMA).map(drop))?;
        self.timer.time("filter 5x5", || image.convolve(&kernel).map(drop))
    }

    /// Times the decompositions of a batch of `matrices`, with their vectors.
    fn small_matrices<T: Inexact>(&self, type_name: &str, matrices: &NDArray<T>) -> Result<()> {
        let hermitian = (matrices + matrices.view().transpose()?.conj()).eval()?;

        self.timer.time(&format!("matrices svd {type_name}"), || linalg::svd(matrices, Mode::Reduced).map(drop))?;
        self.timer.time(&format!("matrices eigh {type_name}"), || linalg::eigh(&hermitian).map(drop))
    }
}
