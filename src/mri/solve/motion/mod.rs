//! Groupwise registration of a series (Royuela-del-Val and others, Magnetic Resonance in Medicine, 2016).

mod level;
mod matrices;

use self::level::Level;
use crate::{ArrayRef, Error, Inexact, NDArray, Order, Result};

/// How many times smaller each level's images are, with its iterations.
const LEVELS: [(usize, usize); 4] = [(8, 30), (4, 30), (2, 30), (1, 20)];
/// A level whose images would be shorter than this is left out.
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
/// assert!((&aligned - aligned.mean(&[0])).norm_max().item()? < 0.03);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct Registration {
    spacing: usize,
    smoothness: [f32; 2],
    region: Option<NDArray<f32>>,
}

impl Default for Registration {
    fn default() -> Self {
        Self { spacing: 8, smoothness: [0.1, 0.002], region: None }
    }
}

impl Registration {
    /// The pixels between the finest control points: 8 by default.
    pub fn spacing(self, pixels: usize) -> Self {
        Self { spacing: pixels, ..self }
    }

    /// The weights of bending in `space` and of cyclic differences in `time`, relative to that of the images' mean texture: 0.1
    /// and 0.002 by default.
    pub fn smoothness(self, space: f32, time: f32) -> Self {
        Self { smoothness: [space, time], ..self }
    }

    /// How much each pixel counts, such as 1 in a region of interest and 0 elsewhere, with the shape of a frame.
    pub fn region(self, weights: NDArray<f32>) -> Self {
        Self { region: Some(weights), ..self }
    }

    /// For a `series` of frames and then one to three axes of space, the displacements in pixels with which
    /// [`Sampler::warp`](crate::ops::Sampler::warp) aligns them: its shape, and a last axis for their directions.
    pub fn fields<T: Inexact<Real = f32>>(&self, series: &ArrayRef<T>) -> Result<NDArray<f32>> {
        self.check(series.shape())?;
        let peak = series.abs().norm_max().item()?;
        if !series.norm().item()?.is_finite() {
            return Err(Error::invalid("the series holds NaN or infinity"));
        }
        let images = (series.abs() / peak.max(f32::MIN_POSITIVE)).eval()?.to_order(Order::RowMajor)?;
        let (size, mut points) = (&series.shape()[1..], None);
        let longest = size.iter().copied().max().unwrap_or(1);
        for (shrinkage, iterations) in
            LEVELS.into_iter().filter(|&(shrinkage, _)| shrinkage == 1 || longest >= shrinkage * SHORTEST_SIDE)
        {
            let level = Level::new(self, &images, shrinkage)?;
            let found = level.fit(level.start(points)?, iterations)?;
            if shrinkage == 1 {
                return level.fields(&found);
            }
            points = Some(found);
        }
        unreachable!("the last level is at full size")
    }

    fn check(&self, shape: &[usize]) -> Result<()> {
        let fault = match &self.region {
            _ if !(2..=4).contains(&shape.len()) || shape.contains(&0) => {
                format!("frames and one to three axes of space, not the shape {shape:?}")
            }
            _ if !(2..=1 << 16).contains(&self.spacing) => {
                format!("a spacing of 2 to 65,536 pixels, not {}", self.spacing)
            }
            _ if !self.smoothness.iter().all(|weight| (0.0..f32::INFINITY).contains(weight)) => {
                format!("a smoothness of 0 or more, not {:?}", self.smoothness)
            }
            Some(region) if region.shape() != &shape[1..] => {
                format!("a region of shape {:?}, not {:?}", &shape[1..], region.shape())
            }
            Some(region) if region.min(..).item()? < 0.0 || !region.norm().item()?.is_normal() => {
                "a region with finite weights of 0 or more, not all 0".into()
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("registration needs {fault}")))
    }
}
