//! Samplers: the settings with which a GPU's texture units interpolate, and treat points beyond the edge.

use super::Gpu;
use super::bind_groups::ResourceId;
use crate::Result;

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
