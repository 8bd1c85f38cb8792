//! Registration at one resolution.
//!
//! An iteration warps the frames, compares each with their mean, and moves the control points by a Gauss-Newton step whose Hessian is
//! replaced with a diagonal bound. Control points are directions × frames × space, and hold displacements in pixels at full resolution.

use super::matrices::{LevelAxis, subdivision};
use super::roughness::{Roughness, Smoothness};
use crate::mri::calibrate::dense::along_axis;
use crate::ops::{Axes, Sampler, stack};
use crate::{ArrayRef, Error, NDArray, Result, TextureKind};

const MOMENTUM: f32 = 0.8;
/// Downsampling leaves an axis at least this many pixels, if it has them.
const FEWEST_PIXELS: usize = 4;
/// This share of the mean curvature is added everywhere, so that there is no division by 0 where the images have no detail.
const DAMPING: f32 = 1e-3;

// The axes of control points.
const DIRECTIONS: usize = 0;
const FRAMES: usize = 1;
const FIRST_SPATIAL_AXIS: usize = 2;

/// A series at one resolution, with the matrices that registering it takes.
pub(super) struct Level {
    /// The downsampled series, as frames × space.
    images: NDArray<f32>,
    /// How much each of its pixels counts.
    region: NDArray<f32>,
    /// For each axis of space, the matrix from control points to pixels.
    splines: Vec<NDArray<f32>>,
    /// For each axis of space, the matrix that differentiates an image along it.
    derivatives: Vec<NDArray<f32>>,
    roughness: Roughness,
    /// For each direction, what turns pixels at full resolution into this level's. It broadcasts against the control points.
    pixel_ratios: NDArray<f32>,
    /// How far a control point may move in one step: half of one of this level's pixels.
    longest_step: f32,
}

impl Level {
    /// Makes `series` and its `region` of interest `downsampling` times smaller. The control points will be `spacing` pixels of the
    /// series apart.
    pub fn new(
        series: &ArrayRef<f32>,
        region: Option<&ArrayRef<f32>>,
        downsampling: usize,
        spacing: usize,
        smoothness: Smoothness,
    ) -> Result<Self> {
        let mut axes = Vec::new();
        for &full_len in &series.shape()[1..] {
            let len = full_len.div_ceil(downsampling).max(full_len.min(FEWEST_PIXELS));
            axes.push(LevelAxis { len, full_len, spacing });
        }

        let downsamplers = for_each_axis(&axes, LevelAxis::downsampling)?;
        let images = apply_separably(&downsamplers, series, 1)?;
        if axes.len() == 2 {
            upload_as_texture(&images)?;
        }

        let control_counts: Vec<usize> = axes.iter().map(|axis| axis.control_count()).collect();
        let roughness = Roughness::new(smoothness, series.shape()[0], &control_counts)?;
        let region = match region {
            Some(region) => apply_separably(&downsamplers, region, 0)?,
            None => NDArray::full([], 1.0)?,
        };
        Ok(Self {
            images,
            region,
            splines: for_each_axis(&axes, LevelAxis::splines)?,
            derivatives: for_each_axis(&axes, LevelAxis::derivative)?,
            roughness,
            pixel_ratios: pixel_ratios(&axes)?,
            longest_step: 0.5 * downsampling as f32,
        })
    }

    /// Fits the control points in `iterations` steps with momentum. It starts from those that a `coarser` level found, or from 0.
    pub fn fit(&self, coarser: Option<NDArray<f32>>, iterations: usize) -> Result<NDArray<f32>> {
        let mut points = self.starting_points(coarser)?;
        let mut extrapolated = points.copy()?;
        for _ in 0..iterations {
            let next = self.step_from(&extrapolated)?;
            extrapolated.assign(&next + (&next - &points) * MOMENTUM)?;
            points = next;
        }
        Ok(points)
    }

    /// The displacement of each pixel that `control_points` stand for, as frames × space × directions and in this level's pixels.
    pub fn displacements(&self, control_points: &ArrayRef<f32>) -> Result<NDArray<f32>> {
        let in_own_pixels = (control_points * &self.pixel_ratios).eval()?;
        let displacements = apply_separably(&self.splines, &in_own_pixels, FIRST_SPATIAL_AXIS)?;
        let directions_last: Vec<usize> = (FRAMES..control_points.rank()).chain([DIRECTIONS]).collect();
        displacements.permute(&directions_last)
    }

    /// This level's control points for the deformation that a `coarser` level found, or for no deformation.
    fn starting_points(&self, coarser: Option<NDArray<f32>>) -> Result<NDArray<f32>> {
        let control_counts: Vec<usize> = self.splines.iter().map(|splines| splines.shape()[1]).collect();
        let Some(coarser) = coarser else {
            let frames = self.images.shape()[0];
            let mut zeros = NDArray::zeros(crate::shape![control_counts.len(), frames, control_counts])?;
            if let Some(device) = self.images.device() {
                zeros = zeros.on(&device);
            }
            return Ok(zeros);
        };

        let mut subdivisions = Vec::new();
        for (&fine, &coarse) in control_counts.iter().zip(&coarser.shape()[FIRST_SPATIAL_AXIS..]) {
            subdivisions.push(subdivision(fine, coarse)?);
        }
        apply_separably(&subdivisions, &coarser, FIRST_SPATIAL_AXIS)
    }

    /// The control points after one Gauss-Newton step from `points`.
    fn step_from(&self, points: &NDArray<f32>) -> Result<NDArray<f32>> {
        let spatial_axes: Vec<usize> = (1..self.images.rank()).collect();
        let warped = Sampler::linear().warp(&self.images, &spatial_axes, &self.displacements(points)?)?;
        let mean = warped.mean(Axes::keep(0)).eval()?;

        // The mean image's slopes stand in for each frame's: they are less noisy, and need no warp of their own.
        let slopes_along_axes = self.slopes(&mean)?;
        let slopes = stack(&slopes_along_axes, DIRECTIONS)?;

        // The gradient and the curvature of the frames' variance: first for each pixel, and then for each control point.
        let pixel_gradient = (&slopes * &self.region * (&warped - &mean)).eval()?;
        let pixel_curvature = (slopes.abs2().sum(Axes::keep(DIRECTIONS)) * &self.region).eval()?;
        let mut gradient = self.sum_onto_control_points(&pixel_gradient)?;
        let curvature = self.sum_onto_control_points(&pixel_curvature)?;

        // The roughness is weighted by the mean curvature, so that one smoothness suits images of any contrast.
        let mean_curvature = curvature.mean(..).maximum(1e-20).eval()?;
        for (axis, matrix) in (FRAMES..).zip(&self.roughness.matrices) {
            let roughness_gradient = along_axis(matrix, points, axis)?;
            gradient.update(|gradient| gradient + &roughness_gradient * &mean_curvature)?;
        }
        let total_curvature = &curvature + &mean_curvature * (self.roughness.greatest_curvature + DAMPING);

        let step = (&gradient / total_curvature).clamp(-self.longest_step, self.longest_step);
        let mut next = (points - step).eval()?;
        // Moving all the frames alike aligns nothing, so their mean displacement is kept at 0.
        next.update(|next| next - next.mean(Axes::keep(FRAMES)))?;
        Ok(next)
    }

    /// The derivative of `image`, which is one frame × space, along each axis of space.
    fn slopes(&self, image: &ArrayRef<f32>) -> Result<Vec<NDArray<f32>>> {
        let mut slopes = Vec::new();
        for (axis, derivative) in (1..).zip(&self.derivatives) {
            slopes.push(along_axis(derivative, image, axis)?);
        }
        Ok(slopes)
    }

    /// The adjoint of B-spline interpolation: each control point gets the sum of `pixels`, weighted by its spline.
    fn sum_onto_control_points(&self, pixels: &ArrayRef<f32>) -> Result<NDArray<f32>> {
        let mut transposed = Vec::new();
        for splines in &self.splines {
            transposed.push(splines.view().transpose()?);
        }
        apply_separably(&transposed, pixels, FIRST_SPATIAL_AXIS)
    }
}

/// Makes one `matrix` for each of `axes`.
fn for_each_axis(axes: &[LevelAxis], matrix: fn(LevelAxis) -> Result<NDArray<f32>>) -> Result<Vec<NDArray<f32>>> {
    axes.iter().copied().map(matrix).collect()
}

/// Applies the first of `matrices` along `first_axis` of `array`, the second along the next axis, and so on. They may be arrays or
/// views.
fn apply_separably(
    matrices: &[impl std::ops::Deref<Target = ArrayRef<f32>>],
    array: &ArrayRef<f32>,
    first_axis: usize,
) -> Result<NDArray<f32>> {
    let mut result = along_axis(&matrices[0], array, first_axis)?;
    for (axis, matrix) in (first_axis + 1..).zip(&matrices[1..]) {
        result = along_axis(matrix, &result, axis)?;
    }
    Ok(result)
}

/// Copies a series of two-dimensional `images` to a texture, for the warps to read.
fn upload_as_texture(images: &NDArray<f32>) -> Result<()> {
    match images.upload_texture(TextureKind::D2Array) {
        // A series beyond the limits of a texture is read from its buffer, with the same values.
        Ok(_) | Err(Error::Limit { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}

/// The ratio of each axis' pixels to those at full resolution, with axes of length 1 for the frames and for space.
fn pixel_ratios(axes: &[LevelAxis]) -> Result<NDArray<f32>> {
    let ratios = axes.iter().map(|axis| axis.len as f32 / axis.full_len as f32).collect();
    NDArray::from_vec(crate::shape![axes.len(), 1, vec![1; axes.len()]], ratios)
}
