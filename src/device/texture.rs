//! Textures: arrays of up to three dimensions in the form that a GPU's interpolating hardware reads.

use std::sync::Arc;

use wgpu::TextureUsages;

use super::bind_groups::ResourceId;
use super::pool::Pool;
use super::{Limits, Texel, TextureKind, TextureShape};
use crate::Result;
use crate::error::check_limit;

pub(crate) struct GpuTexture {
    pub texture: wgpu::Texture,
    pub(super) view: wgpu::TextureView,
    pub(super) id: ResourceId,
    shape: TextureShape,
    pub(super) texel: Texel,
    /// A texture is never reused, but it counts against the pool's budget.
    pool: Arc<Pool>,
}

impl GpuTexture {
    /// Allocates a texture with any content.
    pub(super) fn new(pool: &Arc<Pool>, shape: TextureShape, texel: Texel, limits: &Limits) -> Result<Self> {
        check_extent(shape, limits)?;

        let bytes = bytes_of(shape, texel);
        let driver = &pool.driver;
        let (texture, view) =
            pool.reserve(bytes, || driver.create(bytes, |device| create_with_view(device, shape, texel)))?;
        driver.counters.lock().allocations += 1;

        let id = ResourceId::new(&driver.bind_groups);
        Ok(Self { texture, view, id, shape, texel, pool: pool.clone() })
    }

    pub fn shape(&self) -> TextureShape {
        self.shape
    }

    pub fn texel(&self) -> Texel {
        self.texel
    }
}

impl Drop for GpuTexture {
    fn drop(&mut self) {
        self.pool.release(bytes_of(self.shape, self.texel));
    }
}

/// Refuses a texture with a side that is longer than the device allows.
fn check_extent(shape: TextureShape, limits: &Limits) -> Result<()> {
    let [side_1d, side_2d, side_3d] = limits.texture_side;
    let longest = match shape.kind {
        TextureKind::D1 => [side_1d, 1, 1],
        TextureKind::D2 => [side_2d, side_2d, 1],
        TextureKind::D2Array => [side_2d, side_2d, limits.texture_layers],
        TextureKind::D3 => [side_3d; 3],
    };
    check_limit("a texture's width", shape.extent[0] as u64, longest[0].into())?;
    check_limit("a texture's height", shape.extent[1] as u64, longest[1].into())?;
    check_limit("a texture's depth or layer count", shape.extent[2] as u64, longest[2].into())
}

/// Creates a texture, and the view of it that kernels bind.
fn create_with_view(device: &wgpu::Device, shape: TextureShape, texel: Texel) -> (wgpu::Texture, wgpu::TextureView) {
    let [width, height, depth_or_array_layers] = shape.extent.map(|side| side as u32);
    let view_dimension = shape.kind.view_dimension();
    let texture = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers },
        mip_level_count: 1,
        sample_count: 1,
        dimension: view_dimension.compatible_texture_dimension(),
        format: texel.format(),
        usage: TextureUsages::TEXTURE_BINDING
            | TextureUsages::STORAGE_BINDING
            | TextureUsages::COPY_SRC
            | TextureUsages::COPY_DST,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    let view =
        texture.create_view(&wgpu::TextureViewDescriptor { dimension: Some(view_dimension), ..Default::default() });
    (texture, view)
}

fn bytes_of(shape: TextureShape, texel: Texel) -> u64 {
    shape.extent.iter().product::<usize>() as u64 * texel.bytes()
}
