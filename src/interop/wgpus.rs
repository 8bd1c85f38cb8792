//! Sharing a device, buffers and textures with an application that uses wgpu itself.
//!
//! What is lent is outside the mirror's guarantee: it shows the array as of the call, until larmor next writes the array.

use crate::device::Options;
use crate::{ArrayRef, Device, Element, Error, Result, SyncSource, TextureKind};

/// Runs larmor on an application's own device, within that device's limits and features. Its error and loss callbacks
/// stay as they are.
pub fn adopt_device(device: wgpu::Device, queue: wgpu::Queue, options: &Options) -> Result<Device> {
    Device::adopt(device, queue, options)
}

/// The wgpu device and queue behind `device`, unless it is the CPU back end.
pub fn wgpu_device(device: &Device) -> Option<(&wgpu::Device, &wgpu::Queue)> {
    device.as_gpu().map(|gpu| (&gpu.driver().device, &gpu.driver().queue))
}

/// The array's storage buffer, for reading. The elements start at byte 0 in memory order, and the buffer may be longer.
///
/// The array must be whole, on a GPU, and fit one binding. Work that is queued for it is submitted first. The buffer never
/// returns to the pool.
pub fn lend_buffer<T: Element>(array: &ArrayRef<T>) -> Result<wgpu::Buffer> {
    let (array, device) = (array.raw(), array.device().unwrap_or_else(Device::cpu));
    let gpu = device.gpu_for("lending a buffer")?;
    if !array.is_whole() {
        return Err(Error::invalid("only a whole array's buffer can be lent; `copy` this view first"));
    }
    let buffer = array.mirror().buffer(&device)?;
    let single = buffer.single(array.mirror().bytes() as u64, gpu.limits())?;
    buffer.mark_lent();
    gpu.submit([])?;
    Ok(single.buffer.clone())
}

/// The same, for writing. The other copies become stale, so submit the writes before the array is used again.
pub fn lend_buffer_mut<T: Element>(array: &mut ArrayRef<T>) -> Result<wgpu::Buffer> {
    lend_buffer(array).inspect(|_| array.raw_mut().buffer_written())
}

/// The array's texture, for reading. Its format is `R32Float`, `Rg32Float`, `R32Uint` or `R32Sint`.
pub fn lend_texture<T: Element>(array: &ArrayRef<T>, kind: TextureKind) -> Result<wgpu::Texture> {
    let device = array.device().unwrap_or_else(Device::cpu);
    let gpu = device.gpu_for("lending a texture")?;
    let texture = array.raw().texture(&device, kind)?;
    gpu.submit([])?;
    Ok(texture.texture.clone())
}

/// The same, for writing. The other copies become stale, so submit the writes before the array is used again.
pub fn lend_texture_mut<T: Element>(array: &mut ArrayRef<T>, kind: TextureKind) -> Result<wgpu::Texture> {
    lend_texture(array, kind).inspect(|_| array.raw_mut().written_on_device(SyncSource::Texture))
}
