//! Reading images between their pixels, by nearest-neighbour or linear interpolation: sampling, resizing and warping.
//!
//! This file has the public operations. Each describes where its values come from as a `Lookup`, and hands that to a
//! back end.

mod cpu;
mod gpu;
mod kernels;
mod lookup;
mod sampler;
mod taps;
mod vectorised;

use self::lookup::{Grid, Lookup};
use self::sampler::Filter;
pub use self::sampler::Sampler;
use crate::array::{Placement, RawRef};
use crate::layout::{Layout, axis_flags};
use crate::{ArrayRef, Device, Error, Inexact, NDArray, Order, Result, View};

impl Sampler {
    /// Reads the image at `points`, whose last axis holds one coordinate for each of `axes`. The result has the batch's
    /// axes, and then the other axes of `points`.
    ///
    /// # Errors
    /// If `axes` are not one to three different axes of the image, the last axis of `points` has another length, a
    /// sampled axis is empty or longer than 2³⁰, or the two arrays are on different GPUs. On a GPU, also if the image
    /// is in double precision, it does not suit [`hardware_linear`](Self::hardware_linear) when that is asked for, or
    /// the device fails or runs out of memory.
    pub fn sample<T: Inexact>(
        &self,
        image: &ArrayRef<T>,
        axes: &[usize],
        points: &ArrayRef<f32>,
    ) -> Result<NDArray<T>> {
        let is_sampled = check_axes(image.shape(), axes, Some(points.shape()))?;
        let batch: Vec<usize> = (0..image.rank()).filter(|&axis| !is_sampled[axis]).collect();
        let mut shape: Vec<usize> = batch.iter().map(|&axis| image.shape()[axis]).collect();
        shape.extend(&points.shape()[..points.rank() - 1]);

        let mut result = new_result(Layout::packed(&shape, Order::RowMajor)?, image, Some(points))?;
        let points = points.view().broadcast(&[&shape[..], &[axes.len()]].concat())?;
        let lookup = Lookup::new(image.raw(), axes, result.raw(), Grid::Points { batch }, Some(points.raw()))?;
        self.read(&Placement::of([result.raw()])?.device(), &lookup, image.raw(), result.raw_mut())?;
        Ok(result)
    }

    /// Stretches the image's `axes` to `lengths`, so that the outer edges of the corner pixels stay in place. Nothing
    /// is smoothed first, so shrinking by more than half aliases.
    ///
    /// # Errors
    /// If `axes` are not one to three different axes of the image, `lengths` does not have one for each, or a sampled
    /// axis is empty or longer than 2³⁰. On a GPU, also if the image is in double precision, it does not suit
    /// [`hardware_linear`](Self::hardware_linear) when that is asked for, or the device fails or runs out of memory.
    pub fn resize<T: Inexact>(&self, image: &ArrayRef<T>, axes: &[usize], lengths: &[usize]) -> Result<NDArray<T>> {
        check_axes(image.shape(), axes, None)?;
        if axes.len() != lengths.len() {
            return Err(Error::invalid(format!("the axes {axes:?} and the lengths {lengths:?} differ in number")));
        }
        let mut shape = image.shape().to_vec();
        for (&axis, &len) in axes.iter().zip(lengths) {
            shape[axis] = len;
        }

        let mut result = new_result(image.raw().layout().packed_like(&shape)?, image, None)?;
        let lookup = Lookup::new(image.raw(), axes, result.raw(), Grid::Stretched, None)?;
        self.read(&Placement::of([result.raw()])?.device(), &lookup, image.raw(), result.raw_mut())?;
        Ok(result)
    }

    /// Displaces the image, so that `result[i] = image[i + field[i]]`.
    ///
    /// The last axis of `field` holds one displacement for each of `axes`, and the others broadcast to the image's
    /// shape, so a batch can share a field or have one each.
    ///
    /// # Errors
    /// If `axes` are not one to three different axes of the image, `field` does not have the shape described, a sampled
    /// axis is longer than 2³⁰, or the two arrays are on different GPUs. On a GPU, also if the image is in double
    /// precision, it does not suit [`hardware_linear`](Self::hardware_linear) when that is asked for, or the device
    /// fails or runs out of memory.
    pub fn warp<T: Inexact>(&self, image: &ArrayRef<T>, axes: &[usize], field: &ArrayRef<f32>) -> Result<NDArray<T>> {
        let mut result = new_result(image.raw().layout().packed_like(image.shape())?, image, Some(field))?;
        self.warp_into(image, axes, field, &mut result)?;
        Ok(result)
    }

    /// Does what [`Self::warp`] does, into a `result` of the image's shape.
    pub(crate) fn warp_into<T: Inexact>(
        &self,
        image: &ArrayRef<T>,
        axes: &[usize],
        field: &ArrayRef<f32>,
        result: &mut ArrayRef<T>,
    ) -> Result<()> {
        let field = whole_field(image.shape(), axes, field)?;
        let device = Placement::of([image.raw(), result.raw(), field.raw()])?.device();
        let lookup = Lookup::new(image.raw(), axes, result.raw(), Grid::Stretched, Some(field.raw()))?;
        self.read(&device, &lookup, image.raw(), result.raw_mut())
    }

    /// The exact adjoint of [`warp`](Self::warp): each pixel is spread back to where it would have been read from.
    ///
    /// A GPU adds in fixed point, which gives the same bits each run, in steps of 2⁻³⁰ of each image's greatest
    /// magnitude.
    ///
    /// # Errors
    /// If the sampler is [`hardware_linear`](Self::hardware_linear), and in the cases that [`warp`](Self::warp) lists.
    pub fn warp_adjoint<T: Inexact>(
        &self,
        warped: &ArrayRef<T>,
        axes: &[usize],
        field: &ArrayRef<f32>,
    ) -> Result<NDArray<T>> {
        let mut result = new_result(warped.raw().layout().packed_like(warped.shape())?, warped, Some(field))?;
        self.warp_adjoint_into(warped, axes, field, &mut result)?;
        Ok(result)
    }

    /// Does what [`Self::warp_adjoint`] does, into a `result` of the image's shape.
    pub(crate) fn warp_adjoint_into<T: Inexact>(
        &self,
        warped: &ArrayRef<T>,
        axes: &[usize],
        field: &ArrayRef<f32>,
        result: &mut ArrayRef<T>,
    ) -> Result<()> {
        self.check_warp(warped.shape(), axes, field)?;
        let whole = whole_field(warped.shape(), axes, field)?;
        let device = Placement::of([warped.raw(), result.raw(), whole.raw()])?.device();
        let lookup = Lookup::new(result.raw(), axes, warped.raw(), Grid::Stretched, Some(whole.raw()))?;
        if warped.is_empty() {
            return Ok(());
        }

        let Some(gpu) = device.as_gpu() else {
            result.assign(T::default())?;
            return cpu::spread(*self, &lookup, warped.raw(), result.raw_mut());
        };
        // A GPU's sums are laid out as the result is, so that must have no gaps.
        if result.raw().layout().dense_range().is_none() {
            return result.assign(&self.warp_adjoint(warped, axes, field)?);
        }
        gpu::spread(&device, gpu, *self, &lookup, warped, result)
    }

    /// Checks that this sampler can warp an image of `shape` by `field`, and has an adjoint.
    pub(crate) fn check_warp(&self, shape: &[usize], axes: &[usize], field: &ArrayRef<f32>) -> Result<()> {
        if self.filter == Filter::Hardware {
            return Err(Error::invalid("hardware filtering has no exact adjoint; use `Sampler::linear`"));
        }
        whole_field(shape, axes, field)?;
        Ok(())
    }

    /// Overwrites `values` with what `lookup` finds in `image`.
    fn read(&self, device: &Device, lookup: &Lookup, image: &RawRef, values: &mut RawRef) -> Result<()> {
        if values.layout().len() == 0 {
            return Ok(());
        }
        match device.as_gpu() {
            Some(gpu) => gpu::read(device, gpu, *self, lookup, image, values),
            None => cpu::read(*self, lookup, image, values),
        }
    }
}

/// Checks `axes` against the image's `shape`, and against that of the `coordinates` if there are any. Returns whether
/// each axis of the image is sampled.
fn check_axes(shape: &[usize], axes: &[usize], coordinates: Option<&[usize]>) -> Result<Vec<bool>> {
    if !(1..=3).contains(&axes.len()) {
        return Err(Error::invalid(format!("an image has one to three axes, not {axes:?}")));
    }
    if let Some(shape) = coordinates
        && shape.last() != Some(&axes.len())
    {
        return Err(Error::invalid(format!(
            "coordinates of shape {shape:?} need a last axis of length {}, for the axes {axes:?}",
            axes.len()
        )));
    }
    axis_flags(shape, axes)
}

/// A new array with `layout`, on the device of the image and the coordinates.
fn new_result<T: Inexact>(
    layout: Layout,
    image: &ArrayRef<T>,
    coordinates: Option<&ArrayRef<f32>>,
) -> Result<NDArray<T>> {
    let placement = match coordinates {
        Some(coordinates) => Placement::of([image.raw(), coordinates.raw()])?,
        None => Placement::of([image.raw()])?,
    };
    NDArray::zeros_in(layout, placement.0)
}

/// Checks a displacement `field`, and broadcasts it to have a displacement for each pixel of an image of `shape`.
fn whole_field<'a>(shape: &[usize], axes: &[usize], field: &'a ArrayRef<f32>) -> Result<View<'a, f32>> {
    check_axes(shape, axes, Some(field.shape()))?;
    field.view().broadcast(&[shape, &[axes.len()]].concat())
}
