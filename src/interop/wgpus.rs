//! Sharing a device, buffers and textures with an application that uses wgpu itself.
//!
//! What is lent is outside the mirror's guarantee: it shows the array as of the call, until larmor next writes the array.

use crate::device::Options;
use crate::{ArrayRef, Device, Element, Error, Result, SyncSource, TextureKind};

/// Runs larmor on an application's own device, within that device's limits and features. Its error and loss callbacks
/// stay as they are.
///
/// # Errors
/// If the device refuses the few buffers that larmor starts with, or the options' folder of saved pipelines cannot be read.
pub fn adopt_device(device: wgpu::Device, queue: wgpu::Queue, options: &Options) -> Result<Device> {
    Device::adopt(device, queue, options)
}

/// The wgpu device and queue behind `device`, unless it is the CPU back end.
pub fn wgpu_device(device: &Device) -> Option<(&wgpu::Device, &wgpu::Queue)> {
    device.as_gpu().map(|gpu| (&gpu.driver().device, &gpu.driver().queue))
}

/// The array's storage buffer, for reading. The elements start at byte 0 in memory order, and the buffer may be longer.
///
/// Work that is queued for the array is submitted first. The buffer never returns to the pool.
///
/// # Errors
/// Unless the view covers a whole array that is on a GPU and fits one binding. Also if the upload fails.
pub fn lend_buffer<T: Element>(array: &ArrayRef<T>) -> Result<wgpu::Buffer> {
    let device = array.device().unwrap_or_else(Device::cpu);
    let array = array.raw();
    let gpu = device.gpu_for("lending a buffer")?;
    if !array.is_whole() {
        return Err(Error::invalid("only a whole array's buffer can be lent; `copy` this view first"));
    }

    let buffer = array.mirror().buffer(&device)?;
    let segment = buffer.only_segment(array.mirror().bytes() as u64, gpu.limits())?;
    buffer.mark_lent();
    gpu.submit([])?;
    Ok(segment.buffer.clone())
}

/// The array's storage buffer, for writing. The other copies become stale, so submit the writes before the array is used again.
///
/// # Errors
/// If the array is [read-only](ArrayRef::is_read_only), or [`lend_buffer`] refuses it.
pub fn lend_buffer_mut<T: Element>(array: &mut ArrayRef<T>) -> Result<wgpu::Buffer> {
    array.raw().check_writable()?;
    let buffer = lend_buffer(array)?;
    array.raw_mut().buffer_written();
    Ok(buffer)
}

/// The array's texture, for reading. Its format is `R32Float`, `Rg32Float`, `R32Uint` or `R32Sint`.
///
/// # Errors
/// If the array is not on a GPU, or [`ArrayRef::upload_texture`] refuses it.
pub fn lend_texture<T: Element>(array: &ArrayRef<T>, kind: TextureKind) -> Result<wgpu::Texture> {
    let device = array.device().unwrap_or_else(Device::cpu);
    let gpu = device.gpu_for("lending a texture")?;
    let texture = array.raw().texture(&device, kind)?;
    gpu.submit([])?;
    Ok(texture.texture.clone())
}

/// The array's texture, for writing. The other copies become stale, so submit the writes before the array is used again.
///
/// # Errors
/// If the array is [read-only](ArrayRef::is_read_only), or [`lend_texture`] refuses it.
pub fn lend_texture_mut<T: Element>(array: &mut ArrayRef<T>, kind: TextureKind) -> Result<wgpu::Texture> {
    array.raw().check_writable()?;
    let texture = lend_texture(array, kind)?;
    array.raw_mut().written_on_device(SyncSource::Texture);
    Ok(texture)
}
