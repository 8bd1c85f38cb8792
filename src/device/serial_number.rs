//! Proof that submitted work has run.
//!
//! wgpu does not look at the status of a Metal command buffer, so work that the system kills leaves its buffers as they were, and
//! nothing says so. Each run of dispatches therefore ends by raising a serial number on the device, which every download brings
//! back. One lost run leaves it behind for good.

use super::driver::Driver;
use crate::Result;

pub(super) const SERIAL_NUMBER_BYTES: u64 = 4;

/// A counter in device memory, and the kernel that adds 1 to it.
pub(super) struct SerialNumber {
    pipeline: wgpu::ComputePipeline,
    bind_group: wgpu::BindGroup,
    buffer: wgpu::Buffer,
    /// What the device's number will be once all that has been encoded has run.
    pub expected: u32,
}

impl SerialNumber {
    pub fn new(driver: &Driver) -> Result<Self> {
        let usage = wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC;
        let buffer = driver.create_buffer(SERIAL_NUMBER_BYTES, usage)?;
        driver.create(0, |device| Self::in_buffer(device, buffer))
    }

    /// Compiles the kernel, and binds it to `buffer`, which holds 0.
    fn in_buffer(device: &wgpu::Device, buffer: wgpu::Buffer) -> Self {
        let module = device.create_shader_module(wgpu::include_wgsl!("../../shaders/serial_number.wgsl"));
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some("serial number"),
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        });
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
        });
        Self { pipeline, bind_group, buffer, expected: 0 }
    }

    /// Raises the number at the end of `pass`. Metal runs the dispatches of one pass in turn, so this one comes last.
    pub fn raise(&mut self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        self.expected = self.expected.wrapping_add(1);
    }

    /// Copies the number to `offset` in `target`.
    pub fn copy_to(&self, encoder: &mut wgpu::CommandEncoder, target: &wgpu::Buffer, offset: u64) {
        encoder.copy_buffer_to_buffer(&self.buffer, 0, target, offset, SERIAL_NUMBER_BYTES);
    }
}

/// Gives the device up unless the bytes that a download brought back are the `expected` number.
pub(super) fn verify(driver: &Driver, bytes: &[u8], expected: u32) -> Result<()> {
    let found: u32 = bytemuck::pod_read_unaligned(bytes);
    if found != expected {
        return Err(driver.lose(&format!(
            "some of its work never ran (serial number {found}, not {expected}); the system may have ended it for taking too long"
        )));
    }
    Ok(())
}
