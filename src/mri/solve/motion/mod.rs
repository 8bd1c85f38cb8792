//! Groupwise registration of a series (Royuela-del-Val and others, Magnetic Resonance in Medicine, 2016).
//!
//! All frames are deformed at once towards their own mean, so none of them is the reference. A frame's deformation is a cubic B-spline
//! over a grid of control points. It is first found on small copies of the images, and then refined on ever larger ones.

mod level;
mod matrices;
mod roughness;

use self::level::Level;
use self::roughness::Smoothness;
use crate::{ArrayRef, Error, Inexact, NDArray, Order, Result};

/// One resolution at which the frames are registered.
struct Resolution {
    /// How many times smaller than the series its images are, along each axis.
    downsampling: usize,
    iterations: usize,
}

const COARSE_RESOLUTIONS: [Resolution; 3] = [
    Resolution { downsampling: 8, iterations: 30 },
    Resolution { downsampling: 4, iterations: 30 },
    Resolution { downsampling: 2, iterations: 30 },
];
const FULL_RESOLUTION: Resolution = Resolution { downsampling: 1, iterations: 20 };
/// A coarse resolution is left out if even the longest side of its images would be shorter than this.
const SHORTEST_SIDE: usize = 16;

/// The settings for aligning all the frames of a series with one another.
///
/// Each frame gets a cubic B-spline deformation. Together they minimise the variance of the magnitudes over time, and are smooth
/// in space and time, with a mean displacement of 0. They are refined from coarse to fine, on the series' device.
///
/// ```
/// use larmor::{NDArray, mri::Registration, ops::Sampler};
/// let blob = |i: &[usize]| (-((i[1] as f32 - 14.0 - 3.0 * i[0] as f32).powi(2) + (i[2] as f32 - 16.0).powi(2)) / 30.0).exp();
/// let series = NDArray::from_fn([2, 32, 32], blob)?;
/// let fields = Registration::default().fields(&series)?;
/// let aligned = Sampler::linear().warp(&series, &[1, 2], &fields)?;
/// assert!((&aligned - aligned.mean(0)).norm_max().item()? < 0.03);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Registration {
    spacing: usize,
    smoothness: Smoothness,
    region: Option<NDArray<f32>>,
}

impl Default for Registration {
    fn default() -> Self {
        Self { spacing: 8, smoothness: Smoothness { space: 0.1, time: 0.002 }, region: None }
    }
}

impl Registration {
    /// Sets the pixels between the finest control points, which are 8 by default.
    pub fn spacing(self, pixels: usize) -> Self {
        Self { spacing: pixels, ..self }
    }

    /// Sets the weights of bending in `space` and of cyclic differences in `time`. They are relative to the images' mean squared
    /// gradient, and are 0.1 and 0.002 by default.
    pub fn smoothness(self, space: f32, time: f32) -> Self {
        Self { smoothness: Smoothness { space, time }, ..self }
    }

    /// Sets how much each pixel counts, such as 1 in a region of interest and 0 elsewhere. The `weights` have the shape of a frame.
    pub fn region(self, weights: NDArray<f32>) -> Self {
        Self { region: Some(weights), ..self }
    }

    /// Finds the displacements, in pixels, with which [`Sampler::warp`](crate::ops::Sampler::warp) aligns the frames of `series`.
    ///
    /// The series has an axis of frames and then one to three of space. The result has its shape, and a last axis for the directions.
    ///
    /// # Errors
    /// If the series has another number of axes, is empty, or holds NaN or infinity. Also if the spacing is not from 2 to 65,536, if a
    /// smoothness or a weight of the region is negative or not finite, or if the region is all 0 or not of a frame's shape.
    pub fn fields<T: Inexact<Real = f32>>(&self, series: &ArrayRef<T>) -> Result<NDArray<f32>> {
        self.check(series.shape())?;
        let images = normalised_magnitudes(series)?;
        let longest_side = series.shape()[1..].iter().copied().max().unwrap_or(1);

        let mut coarser_points = None;
        for Resolution { downsampling, iterations } in COARSE_RESOLUTIONS {
            if longest_side >= downsampling * SHORTEST_SIDE {
                let level = self.level(&images, downsampling)?;
                coarser_points = Some(level.fit(coarser_points, iterations)?);
            }
        }

        let level = self.level(&images, FULL_RESOLUTION.downsampling)?;
        let control_points = level.fit(coarser_points, FULL_RESOLUTION.iterations)?;
        level.displacements(&control_points)
    }

    /// Prepares to register a copy of `images` that is `downsampling` times smaller. Its control points are as much further apart.
    fn level(&self, images: &ArrayRef<f32>, downsampling: usize) -> Result<Level> {
        Level::new(images, self.region.as_deref(), downsampling, self.spacing * downsampling, self.smoothness)
    }

    /// Checks the settings, and that they suit a series of `shape`.
    fn check(&self, shape: &[usize]) -> Result<()> {
        let needs = |what: &str| Err(Error::invalid(format!("registration needs {what}")));
        if !(2..=4).contains(&shape.len()) || shape.contains(&0) {
            return needs(&format!("frames and one to three axes of space, not the shape {shape:?}"));
        }
        if !(2..=65_536).contains(&self.spacing) {
            return needs(&format!("a spacing of 2 to 65,536 pixels, not {}", self.spacing));
        }
        let weights = [self.smoothness.space, self.smoothness.time];
        if !weights.iter().all(|weight| (0.0..f32::INFINITY).contains(weight)) {
            return needs(&format!("a smoothness of 0 or more, not {weights:?}"));
        }

        if let Some(region) = &self.region {
            let frame_shape = &shape[1..];
            if region.shape() != frame_shape {
                return needs(&format!("a region of shape {frame_shape:?}, not {:?}", region.shape()));
            }
            if region.min(..).item()? < 0.0 || !region.norm().item()?.is_normal() {
                return needs("a region with finite weights of 0 or more, not all 0");
            }
        }
        Ok(())
    }
}

/// The magnitudes of `series` with a peak of 1, in row-major order.
fn normalised_magnitudes<T: Inexact<Real = f32>>(series: &ArrayRef<T>) -> Result<NDArray<f32>> {
    let peak = series.abs().norm_max().item()?;
    if !series.norm().item()?.is_finite() {
        return Err(Error::invalid("the series holds NaN or infinity"));
    }
    (series.abs() / peak.max(f32::MIN_POSITIVE)).eval()?.to_order(Order::RowMajor)
}
