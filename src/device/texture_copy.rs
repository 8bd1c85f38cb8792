//! Copies between textures and buffers, on the device.
//!
//! The copies are kernels, because wgpu's own want rows of 256 bytes and one buffer.

use super::{
    Access, Binding, Commands, Extent, Field, Gpu, GpuBuffer, GpuTexture, Handle, Kernel, KernelSource, Resource,
    Texel, TextureKind, WORK_PER_BYTE,
};
use crate::Result;

const WORKGROUP_SIZE: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Direction {
    ToTexture,
    ToBuffer,
}

/// All that the code of a copying kernel depends on.
#[derive(PartialEq, Eq, Hash)]
struct CopyRecipe {
    kind: TextureKind,
    texel: Texel,
    direction: Direction,
}

impl GpuTexture {
    /// Queues the filling of this texture from `buffer`, which holds its texels without gaps, `x` fastest.
    pub fn copy_from(&self, gpu: &Gpu, buffer: &GpuBuffer) -> Result<()> {
        self.copy(gpu, buffer, Direction::ToTexture)
    }

    /// Queues the filling of `buffer` with this texture's texels, without gaps and `x` fastest.
    pub fn copy_to(&self, gpu: &Gpu, buffer: &GpuBuffer) -> Result<()> {
        self.copy(gpu, buffer, Direction::ToBuffer)
    }

    fn copy(&self, gpu: &Gpu, buffer: &GpuBuffer, direction: Direction) -> Result<()> {
        let recipe = CopyRecipe { kind: self.shape().kind, texel: self.texel, direction };
        let kernel = gpu.plans().get_or_build(recipe, |recipe| Ok(Kernel::new(gpu, recipe.source())))?;

        let [width, height, depth] = self.shape().extent;
        let count = width * height * depth;
        let parameters = [width, height, count].map(|value| value as u32);
        // Each texel is read once and written once.
        let work_per_texel = 2 * self.texel.bytes() * WORK_PER_BYTE;
        let extent = Extent::new(count.div_ceil(WORKGROUP_SIZE), count, work_per_texel);

        let mut commands = Commands::new();
        kernel.prepare(gpu, &[buffer], &[Resource::Texture(self)], &parameters, extent, &mut commands)?;
        gpu.enqueue(commands)
    }
}

impl CopyRecipe {
    /// The kernel, in which the buffer is called `flat` and the texture `image`.
    fn source(&self) -> KernelSource {
        let texel = self.texel;
        let access = match self.direction {
            Direction::ToTexture => Access::Read,
            Direction::ToBuffer => Access::Write,
        };
        let binding_type = match self.direction {
            Direction::ToTexture => texel.storage(self.kind, wgpu::StorageTextureAccess::WriteOnly),
            Direction::ToBuffer => texel.sampled(self.kind, false),
        };
        let body = format!(
            "fn copy(index: u32, at: vec3<u32>) {{ {} }}\n{}",
            self.copy_statement(),
            concat!(include_str!("../../shaders/texture_copy.wgsl"), include_str!("../../shaders/for_each.wgsl"))
        );
        let element = texel.wgsl_element_type();
        let element_bytes = if texel == Texel::Complex { 8 } else { 4 };
        KernelSource {
            label: "texture copy",
            bindings: vec![Binding { name: "flat".into(), element, element_bytes, access }],
            handles: vec![Handle { name: "image", binding_type }],
            fields: ["width", "height", "count"].map(Field::Named).into(),
            threads: WORKGROUP_SIZE,
            body,
        }
    }

    /// WGSL that copies one texel, which is number `index` in the buffer and at `at` in the texture.
    fn copy_statement(&self) -> String {
        let address = self.kind.wgsl_address();
        match self.direction {
            Direction::ToTexture => format!("textureStore(image, {address}, {});", load_texel(self.texel)),
            Direction::ToBuffer => format!("let texel = textureLoad(image, {address}, 0); {}", store_texel(self.texel)),
        }
    }
}

/// WGSL for texel number `index` of the buffer, with all four channels.
fn load_texel(texel: Texel) -> String {
    match texel {
        Texel::Real | Texel::Unsigned | Texel::Signed => {
            format!("vec4(load_flat(index), vec3<{}>())", texel.wgsl_channel_type())
        }
        Texel::Complex => "vec4(load_flat(index), vec2<f32>())".into(),
        Texel::RgbaReal | Texel::RgbaUnsigned | Texel::RgbaSigned => {
            let channels = [0, 1, 2, 3].map(|channel| format!("load_flat(4u * index + {channel}u)"));
            format!("vec4({})", channels.join(", "))
        }
        Texel::RgbaFractions => "unpack4x8unorm(load_flat(index))".into(),
        Texel::RgbaBytes => "(vec4(load_flat(index)) >> vec4(0u, 8u, 16u, 24u)) & vec4(255u)".into(),
    }
}

/// WGSL that makes the four channels in `texel` number `index` of the buffer.
fn store_texel(texel: Texel) -> String {
    match texel {
        Texel::Real | Texel::Complex | Texel::Unsigned | Texel::Signed => {
            format!("store_flat(index, texel.{});", texel.wgsl_channels())
        }
        Texel::RgbaReal | Texel::RgbaUnsigned | Texel::RgbaSigned => {
            [0, 1, 2, 3].map(|channel| format!("store_flat(4u * index + {channel}u, texel[{channel}]);")).join(" ")
        }
        Texel::RgbaFractions => "store_flat(index, pack4x8unorm(texel));".into(),
        Texel::RgbaBytes => {
            "store_flat(index, texel.x | (texel.y << 8u) | (texel.z << 16u) | (texel.w << 24u));".into()
        }
    }
}
