//! Sampling on a GPU, from a buffer or a texture, and its adjoint.

use std::sync::Arc;

use super::kernels::{Points, Reading, Source, Spreading};
use super::lookup::Lookup;
use super::{Border, Filter, Sampler};
use crate::array::{Coverage, RawRef};
use crate::device::{Access, Gpu, GpuSampler, Handle, Resource, TextureShape};
use crate::layout::Layout;
use crate::ops::kernel_builder::KernelBuilder;
use crate::ops::{Axes, Expr};
use crate::{ArrayRef, Device, Error, Inexact, NDArray, Result, TextureKind};

/// For each of the pixels around a point, which may lie anywhere in memory.
const WORK_PER_TAP: u64 = 128;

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
    let through = texture_route(device, lookup, image, is_filtered)?;
    let texture = through.as_ref().map(|(shape, _)| image.mirror().texture(device, *shape)).transpose()?;
    let filter = is_filtered.then(|| sampler.on_gpu(gpu)).transpose()?;

    let mut kernel = KernelBuilder::new(device, gpu);
    let points = Points::new(&mut kernel, sampler, lookup, &[])?;
    let mut source = Source::Buffer;
    if let Some(((shape, sides), texture)) = through.zip(texture.as_deref()) {
        let binding_type = texel.sampled(shape.kind, is_filtered);
        kernel.handle(Handle { name: "image", binding_type }, Resource::Texture(texture));
        kernel.parameters.count("layer_len", shape.extent[0] * shape.extent[1])?;
        source = Source::Texture { kind: shape.kind, sides };
    } else {
        kernel.input("image", image)?;
    }
    if let Some(filter) = &filter {
        let binding_type = wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering);
        kernel.handle(Handle { name: "units", binding_type }, Resource::Sampler(filter));
    }
    kernel.output(values)?;
    let work = WORK_PER_TAP << lookup.sides.len();
    kernel.finish_for_each(Reading { points, texel, source }, values.layout().len(), work)?.write(values)
}

/// The texture to read through, if any, and which of the lookup's sides its `x`, `y` and `z` are.
fn texture_route(
    device: &Device,
    lookup: &Lookup,
    image: &RawRef,
    is_filtered: bool,
) -> Result<Option<(TextureShape, Vec<usize>)>> {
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
    match held.or(shapes.first().copied().filter(|_| is_filtered)).zip(sides) {
        None if is_filtered => Err(Error::invalid(format!(
            "hardware filtering needs a whole array whose fastest 2 or 3 axes are sampled, with a batch only beside 2, not shape {:?} with strides {:?}",
            image.shape(),
            image.layout().strides()
        ))),
        route => Ok(route),
    }
}

/// Adds the lookup's values, which are `warped`, to its image, which is `result`.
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
    let peak_shape: Vec<usize> =
        (warped.shape().iter().enumerate()).map(|(axis, &len)| if axes.contains(&axis) { 1 } else { len }).collect();
    let mut peaks = NDArray::<f32>::zeros(peak_shape)?.on(device);
    peaks.assign(
        warped
            .real()
            .abs()
            .maximum(warped.imag().abs())
            .masked(warped.is_finite())
            .cast::<f32>()
            .max(Axes::keep(&axes)),
    )?;
    // Two planes for each part, and one that counts the values that are not finite.
    let flags = 2 * T::DTYPE.scalars();
    let mut sums = NDArray::<i32>::zeros([flags + 1, result.len()])?.on(device);

    let mut kernel = KernelBuilder::new(device, gpu);
    let points = Points::new(&mut kernel, sampler, lookup, &[peaks.view().broadcast(warped.shape())?.strides()])?;
    kernel.input("warped", warped.raw())?;
    kernel.input("peaks", peaks.raw())?;
    kernel.array("sums", sums.raw_mut(), Access::Atomic("atomicAdd"), Coverage::Keep)?;
    kernel.parameters.count("pixels", result.len())?;
    let recipe = Spreading { points, is_complex: T::DTYPE.is_complex(), flags_plane: flags };
    kernel.finish_for_each(recipe, warped.len(), (flags as u64 * WORK_PER_TAP) << axes.len())?.write(sums.raw_mut())?;

    let plane = |number: usize| {
        let layout = Layout::new(result.shape().to_vec(), result.strides().to_vec(), number * result.len())?;
        sums.view().relayout(|_| Ok(layout))
    };
    let planes = (0..sums.shape()[0]).map(plane).collect::<Result<Vec<_>>>()?;
    let part =
        |low: usize| (planes[low].cast::<f32>() * 0.5f32.powi(30) + planes[low + 1].cast::<f32>() * 4.0) * &peaks;
    let part = |low: usize| planes[flags].select(f32::NAN, part(low));
    let total = if T::DTYPE.is_complex() { part(0).with_imag(part(2)).cast() } else { part(0).cast() };
    Expr::<T>::eval_into(total, result)
}

impl Sampler {
    /// The closest that the texture units come: they have no zero border, and clamp instead.
    pub(in crate::ops) fn on_gpu(self, gpu: &Gpu) -> Result<Arc<GpuSampler>> {
        if !gpu.has(wgpu::Features::FLOAT32_FILTERABLE) {
            return Err(Error::invalid(format!(
                "{} cannot filter f32 textures; `Sampler::linear` needs no filtering",
                gpu.info().name
            )));
        }
        let address =
            if self.border == Border::Wrap { wgpu::AddressMode::Repeat } else { wgpu::AddressMode::ClampToEdge };
        let filter = if self.filter == Filter::Nearest { wgpu::FilterMode::Nearest } else { wgpu::FilterMode::Linear };
        let (address_mode_u, address_mode_v, address_mode_w) = (address, address, address);
        let descriptor = wgpu::SamplerDescriptor {
            address_mode_u,
            address_mode_v,
            address_mode_w,
            mag_filter: filter,
            min_filter: filter,
            ..Default::default()
        };
        gpu.plans().get_or_build(self, |_| GpuSampler::new(gpu, &descriptor))
    }

    pub(in crate::ops) fn has_zero_border(self) -> bool {
        self.border == Border::Zero
    }
}
