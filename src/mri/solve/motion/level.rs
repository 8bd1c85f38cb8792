//! Registration at one resolution.

use super::{Registration, matrices};
use crate::mri::calibrate::dense::along_axis;
use crate::ops::{Axes, Sampler, stack};
use crate::{ArrayRef, Error, NDArray, Result, TextureKind};

const MOMENTUM: f32 = 0.8;
/// Bending alone would let the displacement grow without end away from any texture. This is stretching's weight beside it.
const STRETCHING: f32 = 0.1;
/// Control points and displacements have a direction and a frame before the axes of space.
const FRAME: usize = 1;
const SPACE: usize = 2;

pub(super) struct Level {
    images: NDArray<f32>,
    region: NDArray<f32>,
    /// For each axis of space.
    splines: Vec<NDArray<f32>>,
    slopes: Vec<NDArray<f32>>,
    /// For time and then each axis of space, and a bound on the eigenvalues of their sum.
    roughness: Vec<NDArray<f32>>,
    stiffness: f32,
    /// Its pixels in one of the whole images', for each direction.
    scales: NDArray<f32>,
    /// The longest step, in the whole images' pixels.
    reach: f32,
}

/// Applies each of `matrices` to an axis, from `first` on.
fn separably(array: &ArrayRef<f32>, matrices: &[NDArray<f32>], first: usize, is_adjoint: bool) -> Result<NDArray<f32>> {
    let mut result = None;
    for (axis, matrix) in (first..).zip(matrices) {
        let matrix = if is_adjoint { matrix.view().transpose()? } else { matrix.view() };
        result = Some(along_axis(&matrix, result.as_deref().unwrap_or(array), axis)?);
    }
    Ok(result.expect("there is an axis of space"))
}

impl Level {
    pub fn new(settings: &Registration, whole: &ArrayRef<f32>, shrinkage: usize) -> Result<Self> {
        let (size, spacing, [in_space, in_time]) =
            (&whole.shape()[1..], settings.spacing * shrinkage, settings.smoothness);
        let short = |len: usize| len.div_ceil(shrinkage).max(len.min(4));
        let each = |matrix: &dyn Fn(usize) -> Result<NDArray<f32>>| {
            size.iter().map(|&len| matrix(len)).collect::<Result<Vec<_>>>()
        };
        let shrinking = each(&|len| matrices::shrinking(short(len), len))?;
        let images = separably(whole, &shrinking, 1, false)?;
        // A series beyond the limits of a texture is read from its buffer, with the same values.
        match (size.len() == 2).then(|| images.upload_texture(TextureKind::D2Array)) {
            Some(Err(error)) if !matches!(error, Error::Limit { .. }) => return Err(error),
            _ => {}
        }
        let mut roughness = vec![(&matrices::roughness(whole.shape()[0], &[1.0, -1.0], true)? * in_time).eval()?];
        roughness.extend(each(&|len| {
            let [bending, stretching] = [&[1.0, -2.0, 1.0][..], &[1.0, -1.0]]
                .map(|stencil| matrices::roughness(matrices::control_points(len, spacing), stencil, false));
            ((&bending? + &stretching? * STRETCHING) * in_space).eval()
        })?);
        Ok(Self {
            images,
            region: settings
                .region
                .as_ref()
                .map_or_else(|| NDArray::full([], 1.0), |region| separably(region, &shrinking, 0, false))?,
            splines: each(&|len| matrices::splines(short(len), len, spacing))?,
            slopes: each(&|len| matrices::slopes(short(len), len))?,
            roughness,
            stiffness: 4.0 * in_time + (16.0 + 4.0 * STRETCHING) * in_space * size.len() as f32,
            scales: NDArray::from_fn(crate::shape![size.len(), vec![1; size.len() + 1]], |i| {
                short(size[i[0]]) as f32 / size[i[0]] as f32
            })?,
            reach: 0.5 * shrinkage as f32,
        })
    }

    /// The control points for the deformation that a `coarser` level found, or for none.
    pub fn start(&self, coarser: Option<NDArray<f32>>) -> Result<NDArray<f32>> {
        let counts: Vec<usize> = self.splines.iter().map(|splines| splines.shape()[1]).collect();
        let Some(coarser) = coarser else {
            let zeros = NDArray::zeros(crate::shape![counts.len(), self.images.shape()[0], counts])?;
            return Ok(self.images.device().iter().fold(zeros, NDArray::on));
        };
        let subdivisions =
            counts.iter().zip(&coarser.shape()[SPACE..]).map(|(&fine, &coarse)| matrices::subdivision(fine, coarse));
        separably(&coarser, &subdivisions.collect::<Result<Vec<_>>>()?, SPACE, false)
    }

    /// In its own pixels, with the directions last.
    pub fn fields(&self, points: &ArrayRef<f32>) -> Result<NDArray<f32>> {
        let fields = separably(&(points * &self.scales).eval()?, &self.splines, SPACE, false)?;
        fields.permute(&(FRAME..points.rank()).chain([0]).collect::<Vec<_>>())
    }

    /// Gauss-Newton steps with a diagonal bound for the curvature, and momentum. The mean image's slopes stand in for each
    /// frame's: they are less noisy, and need no warp of their own.
    pub fn fit(&self, mut points: NDArray<f32>, iterations: usize) -> Result<NDArray<f32>> {
        let (mut ahead, space) = (points.copy()?, Vec::from_iter(1..self.images.rank()));
        for _ in 0..iterations {
            let warped = Sampler::linear().warp(&self.images, &space, &self.fields(&ahead)?)?;
            let mean = warped.mean(Axes::keep(&[0])).eval()?;
            let slopes = self
                .slopes
                .iter()
                .zip(&space)
                .map(|(slopes, &axis)| along_axis(slopes, &mean, axis))
                .collect::<Result<Vec<_>>>()?;
            let slopes = stack(&slopes, 0)?;
            let [forces, texture] = [
                (&slopes * &self.region * (&warped - &mean)).eval()?,
                (slopes.abs2().sum(Axes::keep(&[0])) * &self.region).eval()?,
            ];
            let (mut gradient, curvature) =
                (separably(&forces, &self.splines, SPACE, true)?, separably(&texture, &self.splines, SPACE, true)?);
            let typical = curvature.mean(..).maximum(1e-20).eval()?;
            for (axis, roughness) in (FRAME..).zip(&self.roughness) {
                let own = along_axis(roughness, &ahead, axis)?;
                gradient.update(|gradient| gradient + &own * &typical)?;
            }
            let step = &gradient / (&curvature + &typical * (self.stiffness + 1e-3));
            let mut next = (&ahead - step.clamp(-self.reach, self.reach)).eval()?;
            next.update(|next| next - next.mean(Axes::keep(&[FRAME])))?;
            ahead.assign(&next + (&next - &points) * MOMENTUM)?;
            points = next;
        }
        Ok(points)
    }
}
