//! Textures, and copies between them and buffers.
//!
//! The copies are kernels, because wgpu's own want rows of 256 bytes and one buffer.

use std::sync::Arc;

use super::bind_groups::ResourceId;
use super::pool::Pool;
use super::{
    Access, Binding, Commands, Extent, Field, Gpu, GpuBuffer, Handle, Kernel, KernelSource, Limits, Resource,
    WORK_PER_BYTE,
};
use crate::Result;
use crate::error::check_limit;

const WORKGROUP_SIZE: usize = 256;

/// What kind of texture an array is mirrored to.
///
/// `x` runs along the axis that is fastest in memory: the last of a row-major array, and the first of a column-major one.
/// `y` and `z` take the next axes, and the texture's last dimension takes all that remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TextureKind {
    /// `texture_1d`.
    D1,
    /// `texture_2d`.
    D2,
    /// `texture_2d_array`, with `z` as the layer.
    D2Array,
    /// `texture_3d`.
    D3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TextureShape {
    pub kind: TextureKind,
    pub extent: [usize; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Texel {
    Real,
    Complex,
    Unsigned,
    Signed,
}

impl TextureKind {
    pub(crate) fn view_dimension(self) -> wgpu::TextureViewDimension {
        match self {
            Self::D1 => wgpu::TextureViewDimension::D1,
            Self::D2 => wgpu::TextureViewDimension::D2,
            Self::D2Array => wgpu::TextureViewDimension::D2Array,
            Self::D3 => wgpu::TextureViewDimension::D3,
        }
    }

    /// The arguments that address the texel `at`, in WGSL.
    pub(crate) fn wgsl_address(self) -> &'static str {
        match self {
            Self::D1 => "at.x",
            Self::D2 => "at.xy",
            Self::D2Array => "at.xy, at.z",
            Self::D3 => "at",
        }
    }
}

impl Texel {
    pub fn format(self) -> wgpu::TextureFormat {
        match self {
            Self::Real => wgpu::TextureFormat::R32Float,
            Self::Complex => wgpu::TextureFormat::Rg32Float,
            Self::Unsigned => wgpu::TextureFormat::R32Uint,
            Self::Signed => wgpu::TextureFormat::R32Sint,
        }
    }

    fn bytes(self) -> u64 {
        if self == Self::Complex { 8 } else { 4 }
    }

    /// In WGSL: the type of a channel, the type of an element, and the channels that hold it.
    pub fn wgsl(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Real => ("f32", "f32", "x"),
            Self::Complex => ("f32", "vec2<f32>", "xy"),
            Self::Unsigned => ("u32", "u32", "x"),
            Self::Signed => ("i32", "i32", "x"),
        }
    }

    pub fn sampled(self, kind: TextureKind, filterable: bool) -> wgpu::BindingType {
        let sample_type = match self {
            Self::Real | Self::Complex => wgpu::TextureSampleType::Float { filterable },
            Self::Unsigned => wgpu::TextureSampleType::Uint,
            Self::Signed => wgpu::TextureSampleType::Sint,
        };
        wgpu::BindingType::Texture { sample_type, view_dimension: kind.view_dimension(), multisampled: false }
    }

    pub fn storage(self, kind: TextureKind, access: wgpu::StorageTextureAccess) -> wgpu::BindingType {
        wgpu::BindingType::StorageTexture { access, format: self.format(), view_dimension: kind.view_dimension() }
    }
}

pub(crate) struct GpuSampler {
    pub(super) sampler: wgpu::Sampler,
    pub(super) id: ResourceId,
}

impl GpuSampler {
    pub fn new(gpu: &Gpu, descriptor: &wgpu::SamplerDescriptor) -> Result<Self> {
        let sampler = gpu.driver().create(0, |device| device.create_sampler(descriptor))?;
        Ok(Self { sampler, id: ResourceId::new(&gpu.driver().bind_groups) })
    }
}

pub(crate) struct GpuTexture {
    pub texture: wgpu::Texture,
    pub(super) view: wgpu::TextureView,
    pub(super) id: ResourceId,
    shape: TextureShape,
    texel: Texel,
    pool: Arc<Pool>,
}

impl GpuTexture {
    pub(super) fn new(pool: &Arc<Pool>, shape: TextureShape, texel: Texel, limits: &Limits) -> Result<Self> {
        let [line, square, cube] = limits.texture_side;
        let most = match shape.kind {
            TextureKind::D1 => [line, 1, 1],
            TextureKind::D2 => [square, square, 1],
            TextureKind::D2Array => [square, square, limits.texture_layers],
            TextureKind::D3 => [cube; 3],
        };
        let names = ["a texture's width", "a texture's height", "a texture's depth or layer count"];
        (0..3).try_for_each(|side| check_limit(names[side], shape.extent[side] as u64, most[side].into()))?;
        let [width, height, depth_or_array_layers] = shape.extent.map(|side| side as u32);
        use wgpu::TextureUsages as Usage;
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers },
            mip_level_count: 1,
            sample_count: 1,
            dimension: shape.kind.view_dimension().compatible_texture_dimension(),
            format: texel.format(),
            usage: Usage::TEXTURE_BINDING | Usage::STORAGE_BINDING | Usage::COPY_SRC | Usage::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        let as_kind =
            wgpu::TextureViewDescriptor { dimension: Some(shape.kind.view_dimension()), ..Default::default() };
        let bytes = Self::bytes_of(shape, texel);
        let (view, texture) = pool.reserve(bytes, || {
            pool.driver.create(bytes, |device| {
                let texture = device.create_texture(&descriptor);
                (texture.create_view(&as_kind), texture)
            })
        })?;
        pool.driver.counters.lock().allocations += 1;
        let id = ResourceId::new(&pool.driver.bind_groups);
        Ok(Self { texture, view, id, shape, texel, pool: pool.clone() })
    }

    fn bytes_of(shape: TextureShape, texel: Texel) -> u64 {
        shape.extent.iter().product::<usize>() as u64 * texel.bytes()
    }

    pub fn shape(&self) -> TextureShape {
        self.shape
    }

    pub fn copy_from(&self, gpu: &Gpu, buffer: &GpuBuffer) -> Result<()> {
        self.copy(gpu, buffer, Access::Read)
    }

    pub fn copy_to(&self, gpu: &Gpu, buffer: &GpuBuffer) -> Result<()> {
        self.copy(gpu, buffer, Access::Write)
    }

    fn copy(&self, gpu: &Gpu, buffer: &GpuBuffer, buffer_access: Access) -> Result<()> {
        let key = (self.shape.kind, self.texel, buffer_access);
        let kernel = gpu
            .plans()
            .get_or_build(key, |&(kind, texel, access)| Ok(Kernel::new(gpu, copy_source(kind, texel, access))))?;
        let [width, height, depth] = self.shape.extent;
        let count = width * height * depth;
        let parameters = [width, height, count].map(|value| value as u32);
        let extent = Extent::new(count.div_ceil(WORKGROUP_SIZE), count, 2 * self.texel.bytes() * WORK_PER_BYTE);
        let mut commands = Commands::new();
        kernel.prepare(gpu, &[buffer], &[Resource::Texture(self)], &parameters, extent, &mut commands)?;
        gpu.enqueue(commands)
    }
}

/// The kernel that copies to a buffer if `access` writes that, and otherwise from it.
fn copy_source(kind: TextureKind, texel: Texel, access: Access) -> KernelSource {
    let address = kind.wgsl_address();
    let (channel, element, channels) = texel.wgsl();
    let (binding_type, statement) = if access == Access::Write {
        (texel.sampled(kind, false), format!("store_flat(index, textureLoad(image, {address}, 0).{channels});"))
    } else {
        let padding = if texel == Texel::Complex { "vec2<f32>()".to_owned() } else { format!("vec3<{channel}>()") };
        let store = format!("textureStore(image, {address}, vec4(load_flat(index), {padding}));");
        (texel.storage(kind, wgpu::StorageTextureAccess::WriteOnly), store)
    };
    let body = format!(
        "fn copy(index: u32, at: vec3<u32>) {{ {statement} }}\n{}",
        concat!(include_str!("../../shaders/texture_copy.wgsl"), include_str!("../../shaders/for_each.wgsl"))
    );
    KernelSource {
        label: "texture copy",
        bindings: vec![Binding { name: "flat".into(), element, element_bytes: texel.bytes(), access }],
        handles: vec![Handle { name: "image", binding_type }],
        fields: ["width", "height", "count"].map(Field::Named).into(),
        threads: WORKGROUP_SIZE,
        body,
    }
}

impl Drop for GpuTexture {
    fn drop(&mut self) {
        self.pool.release(Self::bytes_of(self.shape, self.texel));
    }
}
