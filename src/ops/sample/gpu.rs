//! Sampling on a GPU, from a buffer or a texture, and its adjoint.
//!
//! A *side* is one sampled axis of the image.

use std::sync::Arc;

use super::kernels::{ImageStorage, PointFinder, ReadKernel, SpreadKernel};
use super::lookup::Lookup;
use super::sampler::{Filter, Sampler};
use crate::array::{Coverage, RawRef};
use crate::device::{Access, Gpu, GpuSampler, Handle, Resource, TextureShape};
use crate::layout::Layout;
use crate::ops::kernel_builder::KernelBuilder;
use crate::ops::{Axes, Border, Expr};
use crate::{ArrayRef, Device, Error, Inexact, NDArray, Result, TextureKind};

/// The work for each of the pixels around a point, which may lie anywhere in memory.
const WORK_PER_TAP: u64 = 128;
/// The adjoint's sums count in steps of 2⁻³⁰ of the peak, as `spread.wgsl` has it. A carry out of their 32 low bits is
/// then 4 peaks.
const SUM_FRACTION_BITS: i32 = 30;
const PEAKS_PER_CARRY: f32 = 4.0;

/// Queues the kernel that overwrites `values` with what `lookup` finds in `image`.
pub(super) fn read(
    device: &Device,
    gpu: &Gpu,
    sampler: Sampler,
    lookup: &Lookup,
    image: &RawRef,
    values: &mut RawRef,
) -> Result<()> {
    let texel = image.dtype().texel()?;
    let is_filtered = sampler.filter == Filter::Hardware;
    let route = texture_route(device, lookup, image, is_filtered)?;
    let texture = match &route {
        Some(route) => Some(image.mirror().texture(device, route.shape, texel)?),
        None => None,
    };
    let filter = if is_filtered { Some(sampler.on_gpu(gpu)?) } else { None };

    let mut kernel = KernelBuilder::new(device, gpu);
    let points = PointFinder::new(&mut kernel, sampler, lookup, &[])?;
    let mut storage = ImageStorage::Buffer;
    if let Some(TextureRoute { shape, sides }) = route
        && let Some(texture) = &texture
    {
        let binding_type = texel.sampled(shape.kind, is_filtered);
        kernel.handle(Handle { name: "image", binding_type }, Resource::Texture(texture));
        kernel.parameters.count("layer_len", shape.extent[0] * shape.extent[1])?;
        storage = ImageStorage::Texture { kind: shape.kind, sides };
    } else {
        kernel.input("image", image)?;
    }
    if let Some(filter) = &filter {
        let binding_type = wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering);
        kernel.handle(Handle { name: "units", binding_type }, Resource::Sampler(filter));
    }
    kernel.output(values)?;
    let work = WORK_PER_TAP << lookup.sides.len();
    kernel.finish_for_each(ReadKernel { points, texel, storage }, values.layout().len(), work)?.write(values)
}

/// How an image is read through a texture.
struct TextureRoute {
    shape: TextureShape,
    /// Which of the lookup's sides the texture's `x`, `y` and `z` are.
    sides: Vec<usize>,
}

/// Chooses the texture to read through: one that is current and fits, or a new one if hardware filtering needs it.
///
/// `None` means that the buffer is read.
fn texture_route(device: &Device, lookup: &Lookup, image: &RawRef, is_filtered: bool) -> Result<Option<TextureRoute>> {
    let count = lookup.sides.len();
    let side_of = |&axis: &usize| lookup.sides.iter().position(|side| side.axis == axis);
    let sides: Option<Vec<usize>> = image.texture_axes()[..count].iter().map(side_of).collect();
    let has_batch = lookup.sides.iter().map(|side| side.len).product::<usize>() != image.layout().len();
    let kinds: &[TextureKind] = match (count, has_batch) {
        (1, false) if !is_filtered => &[TextureKind::D1],
        (2, false) => &[TextureKind::D2, TextureKind::D2Array],
        (2, true) => &[TextureKind::D2Array],
        (3, false) => &[TextureKind::D3],
        _ => &[],
    };
    let shapes: Vec<TextureShape> = kinds.iter().filter_map(|&kind| image.texture_shape(kind).ok()).collect();

    let held = image.mirror().current_texture(device).filter(|held| shapes.contains(held));
    let shape = if is_filtered { held.or(shapes.first().copied()) } else { held };
    if let Some(shape) = shape
        && let Some(sides) = sides
    {
        return Ok(Some(TextureRoute { shape, sides }));
    }
    if is_filtered {
        return Err(Error::invalid(format!(
            "hardware filtering needs a whole array whose fastest 2 or 3 axes are sampled, with a batch only beside 2, not shape {:?} with strides {:?}",
            image.shape(),
            image.layout().strides()
        )));
    }
    Ok(None)
}

/// Overwrites `result` with the adjoint of the lookup applied to `warped`. `result` has no gaps.
///
/// The values are added as 64-bit fixed-point fractions of each image's peak, since integer sums do not depend on their
/// order.
pub(super) fn spread<T: Inexact>(
    device: &Device,
    gpu: &Gpu,
    sampler: Sampler,
    lookup: &Lookup,
    warped: &ArrayRef<T>,
    result: &mut ArrayRef<T>,
) -> Result<()> {
    T::DTYPE.wgsl()?;
    let axes: Vec<usize> = lookup.sides.iter().map(|side| side.axis).collect();
    let peaks = peaks(device, warped, &axes)?;
    // The sums have a low and a high plane for each part, and then one that counts the values that are not finite.
    let flags_plane = 2 * T::DTYPE.scalars();
    let mut sums = NDArray::<i32>::zeros([flags_plane + 1, result.len()])?.on(device);

    let mut kernel = KernelBuilder::new(device, gpu);
    let points = PointFinder::new(&mut kernel, sampler, lookup, &[peaks.view().broadcast(warped.shape())?.strides()])?;
    kernel.input("warped", warped.raw())?;
    kernel.input("peaks", peaks.raw())?;
    kernel.writable_array("sums", sums.raw_mut(), Access::Atomic("atomicAdd"), Coverage::Keep)?;
    kernel.parameters.count("pixels", result.len())?;
    let recipe = SpreadKernel { points, is_complex: T::DTYPE.is_complex(), flags_plane };
    let work = (flags_plane as u64 * WORK_PER_TAP) << axes.len();
    kernel.finish_for_each(recipe, warped.len(), work)?.write(sums.raw_mut())?;

    sums_to_floats(&sums, &peaks, result)
}

/// The greatest magnitude of a real or an imaginary part in each image of `warped`, among its finite values. `axes`
/// keep length 1.
fn peaks<T: Inexact>(device: &Device, warped: &ArrayRef<T>, axes: &[usize]) -> Result<NDArray<f32>> {
    let mut shape = warped.shape().to_vec();
    for &axis in axes {
        shape[axis] = 1;
    }
    let mut peaks = NDArray::<f32>::zeros(shape)?.on(device);
    let larger_part = warped.real().abs().maximum(warped.imag().abs());
    peaks.assign(larger_part.masked(warped.is_finite()).cast::<f32>().max(Axes::keep(axes)))?;
    Ok(peaks)
}

/// Converts the planes of fixed-point `sums` into `result`, with NaN wherever a value that is not finite was added.
fn sums_to_floats<T: Inexact>(sums: &ArrayRef<i32>, peaks: &NDArray<f32>, result: &mut ArrayRef<T>) -> Result<()> {
    let mut planes = Vec::new();
    for number in 0..sums.shape()[0] {
        let layout = Layout::new(result.shape().to_vec(), result.strides().to_vec(), number * result.len())?;
        planes.push(sums.view().relayout(|_| Ok(layout))?);
    }

    let is_not_finite = &planes[planes.len() - 1];
    let part = |low_plane: usize| {
        let low = planes[low_plane].cast::<f32>() * 0.5f32.powi(SUM_FRACTION_BITS);
        let high = planes[low_plane + 1].cast::<f32>() * PEAKS_PER_CARRY;
        is_not_finite.select(f32::NAN, (low + high) * peaks)
    };
    let total = if T::DTYPE.is_complex() { part(0).with_imag(part(2)).cast() } else { part(0).cast() };
    Expr::<T>::eval_into(total, result)
}

impl Sampler {
    /// The GPU's sampler that comes closest to this one. Texture units have no zero or mirror border, and clamp instead.
    pub(in crate::ops) fn on_gpu(self, gpu: &Gpu) -> Result<Arc<GpuSampler>> {
        if !gpu.has_features(wgpu::Features::FLOAT32_FILTERABLE) {
            return Err(Error::invalid(format!(
                "{} cannot filter f32 textures; `Sampler::linear` needs no filtering",
                gpu.info().name
            )));
        }
        let address = match self.border {
            Border::Wrap => wgpu::AddressMode::Repeat,
            Border::Reflect => wgpu::AddressMode::MirrorRepeat,
            Border::Clamp | Border::Zero | Border::Mirror => wgpu::AddressMode::ClampToEdge,
        };
        let filter = if self.filter == Filter::Nearest { wgpu::FilterMode::Nearest } else { wgpu::FilterMode::Linear };
        let descriptor = wgpu::SamplerDescriptor {
            address_mode_u: address,
            address_mode_v: address,
            address_mode_w: address,
            mag_filter: filter,
            min_filter: filter,
            ..Default::default()
        };
        gpu.plans().get_or_build(self, |_| GpuSampler::new(gpu, &descriptor))
    }

    /// Whether texture units can give this sampler's border with no help from the kernel.
    pub(in crate::ops) fn has_hardware_border(self) -> bool {
        !matches!(self.border, Border::Zero | Border::Mirror)
    }
}
