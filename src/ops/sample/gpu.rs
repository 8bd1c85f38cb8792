//! Sampling on a GPU, from a buffer or a texture, and its adjoint.

use std::sync::Arc;

use super::lookup::Lookup;
use super::{Border, Filter, Sampler};
use crate::array::{Coverage, RawArray};
use crate::device::{Access, Gpu, Handle, TextureShape};
use crate::layout::Layout;
use crate::ops::kernel_builder::KernelBuilder;
use crate::ops::wgsl::{emit, emit_offsets, stride_literal};
use crate::ops::{Axes, Expr};
use crate::{ArrayRef, Device, Error, Inexact, NDArray, Result, TextureKind, View};

const LIBRARY: &str = include_str!("../../../shaders/sample.wgsl");

pub(super) fn read(device: &Device, gpu: &Gpu, sampler: Sampler, lookup: &Lookup) -> Result<()> {
    let (image, texel) = (lookup.image, lookup.image.dtype().texel()?);
    let (_, element, channels) = texel.wgsl();
    let is_filtered = sampler.filter == Filter::Hardware;
    let through = texture_route(device, lookup, is_filtered)?;
    let texture = through.as_ref().map(|(shape, _)| image.mirror.texture(device, *shape)).transpose()?;
    let filter = is_filtered.then(|| sampler.on_gpu(gpu)).transpose()?;

    let mut kernel = KernelBuilder::new(device, gpu);
    let offsets = start_visit(&mut kernel, sampler, lookup, &[])?;
    emit!(kernel.code, "var sum = {element}();");
    if let Some(((shape, sides), texture)) = through.zip(texture.as_deref()) {
        let ((dimension, address), binding_type) = (shape.kind.wgsl(), texel.sampled(shape.kind, is_filtered));
        kernel.handle(
            Handle { declaration: format!("image: texture_{dimension}<f32>"), binding_type },
            texture.resource(),
        );
        emit!(kernel.code, "let layer = ({}) / {}u;", offsets[1], shape.extent[0] * shape.extent[1]);
        if let Some(filter) = &filter {
            let binding_type = wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering);
            kernel.handle(
                Handle { declaration: "units: sampler".into(), binding_type },
                wgpu::BindingResource::Sampler(filter),
            );
            sides
                .iter()
                .for_each(|side| emit!(kernel.code, "let at{side} = for_sampler(point{side}, params.len{side});"));
            let [at, weights] =
                ["x", "y"].map(|part| sides.iter().map(|side| format!("at{side}.{part}")).collect::<Vec<_>>());
            let layer = if shape.kind == TextureKind::D2Array { "layer, " } else { "" };
            let sample = format!("textureSampleLevel(image, units, vec{}({}), {layer}0.0)", at.len(), at.join(", "));
            emit!(
                kernel.code,
                "let weight = {};\nif weight != 0.0 {{ sum = weight * {sample}.{channels}; }}",
                weights.join(" * ")
            );
        } else {
            emit_taps(&mut kernel.code, lookup, |pixels, _| {
                let at = [0, 1, 2].map(|place| sides.get(place).map_or("layer", |&side| &pixels[side]));
                format!(
                    "let at = vec3({}); sum += weight * textureLoad(image, {address}, 0).{channels};",
                    at.join(", ")
                )
            });
        }
    } else {
        kernel.input("image", image)?;
        emit_taps(&mut kernel.code, lookup, |_, pixel| {
            format!("sum += weight * load_image(params.image_start + {} + {pixel});", offsets[1])
        });
    }
    kernel.output(lookup.values)?;
    emit!(kernel.code, "store_output(params.output_start + {}, sum);\n}}", offsets[0]);
    kernel.finish_for_each("sample", &[LIBRARY], lookup.values.layout.len())?.write(lookup.values)
}

/// The texture to read through, if any, and which of the lookup's sides its `x`, `y` and `z` are.
fn texture_route(device: &Device, lookup: &Lookup, is_filtered: bool) -> Result<Option<(TextureShape, Vec<usize>)>> {
    let (image, count) = (lookup.image, lookup.sides.len());
    let side_of = |&axis: &usize| lookup.sides.iter().position(|side| side.axis == axis);
    let sides: Option<Vec<usize>> = image.texture_axes()[..count].iter().map(side_of).collect();
    let has_batch = lookup.sides.iter().map(|side| side.len).product::<usize>() != image.layout.len();
    let kinds: &[TextureKind] = match (count, has_batch) {
        (1, false) if !is_filtered => &[TextureKind::D1],
        (2, false) => &[TextureKind::D2, TextureKind::D2Array],
        (2, true) => &[TextureKind::D2Array],
        (3, false) => &[TextureKind::D3],
        _ => &[],
    };
    let shapes: Vec<TextureShape> = kinds.iter().filter_map(|&kind| image.texture_shape(kind).ok()).collect();
    let held = image.mirror.current_texture(device).filter(|held| shapes.contains(held));
    match held.or(shapes.first().copied().filter(|_| is_filtered)).zip(sides) {
        None if is_filtered => Err(Error::invalid(format!(
            "hardware filtering needs a whole array whose fastest 2 or 3 axes are sampled, with a batch only beside 2, not shape {:?} with strides {:?}",
            image.shape(),
            image.layout.strides()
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
    let sums = NDArray::<i32>::zeros([flags + 1, result.len()])?.on(device);

    let mut kernel = KernelBuilder::new(device, gpu);
    let offsets = start_visit(&mut kernel, sampler, lookup, &[peaks.view().broadcast(warped.shape())?.strides()])?;
    kernel.input("warped", warped.raw())?;
    kernel.input("peaks", peaks.raw())?;
    kernel.array("sums", sums.raw(), Access::Atomic("atomicAdd"), Coverage::Keep)?;
    kernel.count("pixels", result.len())?;
    emit!(kernel.code, "let value = load_warped(params.warped_start + {});", offsets[0]);
    emit!(kernel.code, "let pair = {};", if T::DTYPE.is_complex() { "value" } else { "vec2(value, 0.0)" });
    emit!(kernel.code, "let share = over_peak(pair, load_peaks({}));", offsets[6]);
    emit_taps(&mut kernel.code, lookup, |_, pixel| {
        format!(
            "add_shares({flags}u, {} + {pixel}, weight * share, is_finite(pair.x) && is_finite(pair.y));",
            offsets[1]
        )
    });
    emit!(kernel.code, "}}");
    kernel
        .finish_for_each("spread", &[LIBRARY, include_str!("../../../shaders/spread.wgsl")], warped.len())?
        .write(sums.raw())?;

    let plane = |number: usize| {
        let layout = Layout::new(result.shape().to_vec(), result.strides().to_vec(), number * result.len())?;
        Ok(View::<i32>::new(RawArray { mirror: sums.raw().mirror.clone(), layout }))
    };
    let planes = (0..sums.shape()[0]).map(plane).collect::<Result<Vec<_>>>()?;
    let part =
        |low: usize| (planes[low].cast::<f32>() * 0.5f32.powi(30) + planes[low + 1].cast::<f32>() * 4.0) * &peaks;
    let part = |low: usize| planes[flags].select(f32::NAN, part(low));
    let total = if T::DTYPE.is_complex() { part(0).with_imag(part(2)).cast() } else { part(0).cast() };
    Expr::<T>::eval_into(total, result)
}

/// Opens `visit`, defines `point0` and so on, and returns the operands' offsets.
fn start_visit(
    kernel: &mut KernelBuilder,
    sampler: Sampler,
    lookup: &Lookup,
    more: &[&[isize]],
) -> Result<Vec<String>> {
    let border = match sampler.border {
        Border::Clamp => "0u",
        Border::Zero => "ZERO_BORDER",
        Border::Wrap => "WRAP_BORDER",
    };
    emit!(kernel.code, "const IS_NEAREST = {};\nconst BORDER = {border};", sampler.filter == Filter::Nearest);
    emit!(kernel.code, "fn visit(index: u32) {{");
    let offsets = emit_offsets(&mut kernel.code, &lookup.loops(|_| true, more), 6 + more.len(), "index");
    lookup.coordinates.map(|coordinates| kernel.input("coordinates", coordinates)).transpose()?;
    for (number, side) in lookup.sides.iter().enumerate() {
        kernel.count(&format!("len{number}"), side.len)?;
        let [step, start] = [side.step, side.start]
            .map(|fixed| format!("vec2({}, {})", kernel.word(fixed as u32), kernel.word((fixed >> 32) as u32)));
        let place = format!("{} + {}", offsets[2], stride_literal(number as isize * lookup.coordinate_step()));
        let coordinate = lookup
            .coordinates
            .map_or("0.0".into(), |_| format!("load_coordinates(params.coordinates_start + {place})"));
        emit!(kernel.code, "let point{number} = locate({}, {step}, {start}, {coordinate});", offsets[3 + number]);
    }
    Ok(offsets)
}

/// Runs `statement` for each pixel whose `weight` is not 0. It gets the pixel's index along each side, and its offset.
fn emit_taps(code: &mut String, lookup: &Lookup, statement: impl Fn(&[String], &str) -> String) {
    let sides = 0..lookup.sides.len();
    sides.clone().for_each(|side| emit!(code, "let pair{side} = around(point{side}, params.len{side});"));
    for corner in 0..1 << sides.end {
        let [pixels, weights] = ["pixels", "weights"].map(|field| {
            sides.clone().map(|side| format!("pair{side}.{field}[{}]", corner >> side & 1)).collect::<Vec<_>>()
        });
        let offset: Vec<String> = pixels
            .iter()
            .zip(&lookup.sides)
            .map(|(pixel, side)| format!("{pixel} * {}", stride_literal(side.stride)))
            .collect();
        emit!(
            code,
            "{{ let weight = {}; if weight != 0.0 {{ {} }} }}",
            weights.join(" * "),
            statement(&pixels, &offset.join(" + "))
        );
    }
}

impl Sampler {
    /// The closest that the texture units come: they have no zero border, and clamp instead.
    pub(in crate::ops) fn on_gpu(self, gpu: &Gpu) -> Result<Arc<wgpu::Sampler>> {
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
        gpu.plans().get_or_build(self, |_| gpu.driver().create(0, |device| device.create_sampler(&descriptor)))
    }

    pub(in crate::ops) fn has_zero_border(self) -> bool {
        self.border == Border::Zero
    }
}
