//! Reading images between their pixels: sampling, resizing and warping.

mod cpu;
mod gpu;
mod kernels;
mod lookup;
mod taps;

use self::lookup::{Grid, Lookup};
use crate::array::{Placement, RawRef};
use crate::layout::{Layout, axis_flags};
use crate::{ArrayRef, Device, Error, Inexact, NDArray, Order, Result, View};

/// What lies beyond an image's edge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// The nearest pixel of the edge.
    #[default]
    Clamp,
    /// Zeros.
    Zero,
    /// The image again.
    Wrap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Filter {
    Nearest,
    Linear,
    Hardware,
}

/// How an image is read between and beyond its pixels.
///
/// One to three `axes` of an array are the image, and the others a batch. Coordinates are in pixels, with pixel `i` at
/// `i`, and follow the order of `axes`. A coordinate that is not finite reads 0.
///
/// On a GPU, an array whose [texture](ArrayRef::upload_texture) is current and runs along `axes` is read through it.
/// Any other is read from its buffer, which gives the same values and spares an array that is read once a copy.
///
/// ```
/// use larmor::{NDArray, ops::{Border, Sampler}};
/// let image = NDArray::from_vec([2, 2], vec![0.0f32, 1.0, 2.0, 3.0])?;
/// let points = NDArray::from_vec([2, 2], vec![0.5, 0.5, 1.0, 1.5])?;
/// assert_eq!(Sampler::linear().border(Border::Zero).sample(&image, &[0, 1], &points)?.to_vec()?, [1.5, 1.5]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Sampler {
    filter: Filter,
    border: Border,
}

impl Sampler {
    /// The nearest pixel; of two, the later.
    pub fn nearest() -> Self {
        Self { filter: Filter::Nearest, border: Border::Clamp }
    }

    /// Linear interpolation along each axis, with weights in full precision.
    pub fn linear() -> Self {
        Self { filter: Filter::Linear, border: Border::Clamp }
    }

    /// Linear interpolation by a GPU's texture units, whose weights may have only 8 bits. On the CPU it is
    /// [`linear`](Self::linear).
    ///
    /// The image must be a whole array whose fastest axes are the 2 or 3 that are sampled, with a batch only beside 2,
    /// and the GPU must be able to filter `f32`. It has no exact adjoint.
    pub fn hardware_linear() -> Self {
        Self { filter: Filter::Hardware, border: Border::Clamp }
    }

    /// Sets the border, which is otherwise [`Border::Clamp`].
    pub fn border(self, border: Border) -> Self {
        Self { border, ..self }
    }

    /// The image at `points`, whose last axis holds one coordinate for each of `axes`. The result has the batch's axes,
    /// and then the other axes of `points`.
    pub fn sample<T: Inexact>(
        &self,
        image: &ArrayRef<T>,
        axes: &[usize],
        points: &ArrayRef<f32>,
    ) -> Result<NDArray<T>> {
        let is_sampled = check_axes(image.shape(), axes, Some(points.shape()))?;
        let batch: Vec<usize> = (0..image.rank()).filter(|&axis| !is_sampled[axis]).collect();
        let shape: Vec<usize> = batch
            .iter()
            .map(|&axis| image.shape()[axis])
            .chain(points.shape()[..points.rank() - 1].iter().copied())
            .collect();
        let mut result = new_result(Layout::packed(&shape, Order::RowMajor)?, image, Some(points))?;
        let points = points.view().broadcast(&[&shape[..], &[axes.len()]].concat())?;
        let lookup = Lookup::new(image.raw(), axes, result.raw(), Grid::Points { batch }, Some(points.raw()))?;
        self.read(&Placement::of([result.raw()])?.device(), &lookup, image.raw(), result.raw_mut())?;
        Ok(result)
    }

    /// The image with `axes` stretched to `lengths`, so that the outer edges of the corner pixels stay in place. Nothing is
    /// smoothed first, so shrinking by more than half aliases.
    pub fn resize<T: Inexact>(&self, image: &ArrayRef<T>, axes: &[usize], lengths: &[usize]) -> Result<NDArray<T>> {
        check_axes(image.shape(), axes, None)?;
        if axes.len() != lengths.len() {
            return Err(Error::invalid(format!("the axes {axes:?} and the lengths {lengths:?} differ in number")));
        }
        let mut shape = image.shape().to_vec();
        axes.iter().zip(lengths).for_each(|(&axis, &len)| shape[axis] = len);
        let mut result = new_result(image.raw().layout().packed_like(&shape)?, image, None)?;
        let lookup = Lookup::new(image.raw(), axes, result.raw(), Grid::Stretched, None)?;
        self.read(&Placement::of([result.raw()])?.device(), &lookup, image.raw(), result.raw_mut())?;
        Ok(result)
    }

    /// `result[i] = image[i + field[i]]`. The last axis of `field` holds one displacement for each of `axes`, and the
    /// others broadcast to the image's shape, so a batch can share a field or have one each.
    pub fn warp<T: Inexact>(&self, image: &ArrayRef<T>, axes: &[usize], field: &ArrayRef<f32>) -> Result<NDArray<T>> {
        let mut result = new_result(image.raw().layout().packed_like(image.shape())?, image, Some(field))?;
        self.warp_into(image, axes, field, &mut result).map(|()| result)
    }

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
    /// A GPU adds in fixed point, which gives the same bits each run, in steps of 2⁻³⁰ of each image's greatest magnitude.
    pub fn warp_adjoint<T: Inexact>(
        &self,
        warped: &ArrayRef<T>,
        axes: &[usize],
        field: &ArrayRef<f32>,
    ) -> Result<NDArray<T>> {
        let mut result = new_result(warped.raw().layout().packed_like(warped.shape())?, warped, Some(field))?;
        self.warp_adjoint_into(warped, axes, field, &mut result).map(|()| result)
    }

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
        match device.as_gpu() {
            _ if warped.is_empty() => Ok(()),
            // Its sums are laid out as the result is, so that must have no gaps.
            Some(_) if result.raw().layout().dense_range().is_none() => {
                result.assign(&self.warp_adjoint(warped, axes, field)?)
            }
            Some(gpu) => gpu::spread(&device, gpu, *self, &lookup, warped, result),
            None => result
                .assign(T::default())
                .and_then(|()| cpu::run(*self, &lookup, warped.raw(), result.raw_mut(), true)),
        }
    }

    /// Checks that it can warp, and warp back.
    pub(crate) fn check_warp(&self, shape: &[usize], axes: &[usize], field: &ArrayRef<f32>) -> Result<()> {
        if self.filter == Filter::Hardware {
            return Err(Error::invalid("hardware filtering has no exact adjoint; use `Sampler::linear`"));
        }
        whole_field(shape, axes, field).map(drop)
    }

    fn read(&self, device: &Device, lookup: &Lookup, image: &RawRef, values: &mut RawRef) -> Result<()> {
        match device.as_gpu() {
            _ if values.layout().len() == 0 => Ok(()),
            Some(gpu) => gpu::read(device, gpu, *self, lookup, image, values),
            None => cpu::run(*self, lookup, image, values, false),
        }
    }
}

/// Which axes are sampled.
fn check_axes(shape: &[usize], axes: &[usize], coordinates: Option<&[usize]>) -> Result<Vec<bool>> {
    if !(1..=3).contains(&axes.len()) {
        return Err(Error::invalid(format!("an image has one to three axes, not {axes:?}")));
    }
    if let Some(shape) = coordinates.filter(|shape| shape.last() != Some(&axes.len())) {
        return Err(Error::invalid(format!(
            "coordinates of shape {shape:?} need a last axis of length {}, for the axes {axes:?}",
            axes.len()
        )));
    }
    axis_flags(shape, axes)
}

fn new_result<T: Inexact>(
    layout: Layout,
    image: &ArrayRef<T>,
    coordinates: Option<&ArrayRef<f32>>,
) -> Result<NDArray<T>> {
    let placement = Placement::of([image.raw()].into_iter().chain(coordinates.map(ArrayRef::raw)))?;
    NDArray::zeros_in(layout, placement.0)
}

/// The field at its full shape.
fn whole_field<'a>(shape: &[usize], axes: &[usize], field: &'a ArrayRef<f32>) -> Result<View<'a, f32>> {
    check_axes(shape, axes, Some(field.shape()))?;
    field.view().broadcast(&[shape, &[axes.len()]].concat())
}
