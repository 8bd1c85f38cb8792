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
        KernelSource {
            label: "texture copy",
            bindings: vec![Binding { name: "flat".into(), element, element_bytes: texel.bytes(), access }],
            handles: vec![Handle { name: "image", binding_type }],
            fields: ["width", "height", "count"].map(Field::Named).into(),
            threads: WORKGROUP_SIZE,
            body,
        }
    }

    /// WGSL that copies one element, which is at `index` in the buffer and at `at` in the texture.
    fn copy_statement(&self) -> String {
        let address = self.kind.wgsl_address();
        if self.direction == Direction::ToBuffer {
            let channels = self.texel.wgsl_channels();
            return format!("store_flat(index, textureLoad(image, {address}, 0).{channels});");
        }

        // A store takes all four channels.
        let zeros = match self.texel {
            Texel::Complex => "vec2<f32>()".to_owned(),
            other => format!("vec3<{}>()", other.wgsl_channel_type()),
        };
        format!("textureStore(image, {address}, vec4(load_flat(index), {zeros}));")
    }
}
