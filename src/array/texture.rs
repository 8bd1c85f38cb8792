//! How an array's axes map to a texture's.

use std::sync::Arc;

use super::{ArrayRef, Element, RawRef};
use crate::device::{GpuTexture, TextureShape};
use crate::layout::Layout;
use crate::{Device, Error, Order, Result, TextureKind};

impl RawRef {
    /// The axes that `x`, `y` and the rest run along. Unlike the order of loops, it places axes of length 1 too.
    pub fn texture_axes(&self) -> Vec<usize> {
        let orders = [Order::RowMajor, Order::ColumnMajor];
        let exact = orders
            .into_iter()
            .find(|&order| Layout::packed(self.shape(), order).is_ok_and(|packed| packed == *self.layout()));
        let order = exact.or_else(|| orders.into_iter().find(|&order| self.layout().is_packed(order)));
        order.map_or_else(|| self.layout().fastest_first(), |order| order.fastest_first(self.shape().len()))
    }

    pub fn texture_shape(&self, kind: TextureKind) -> Result<TextureShape> {
        if !self.is_whole() || self.layout().len() == 0 {
            let (shape, strides) = (self.shape(), self.layout().strides());
            let reason =
                if self.layout().len() == 0 { "is empty" } else { "is a part of one, or reversed; `copy` it first" };
            return Err(Error::invalid(format!(
                "a texture mirrors a whole array, and shape {shape:?} with strides {strides:?} {reason}"
            )));
        }
        let last_side = match kind {
            TextureKind::D1 => 0,
            TextureKind::D2 => 1,
            TextureKind::D2Array | TextureKind::D3 => 2,
        };
        let mut extent = [1; 3];
        self.texture_axes()
            .into_iter()
            .enumerate()
            .for_each(|(side, axis)| extent[side.min(last_side)] *= self.shape()[axis]);
        Ok(TextureShape { kind, extent })
    }

    /// The current texture on the GPU `device`.
    pub fn texture(&self, device: &Device, kind: TextureKind) -> Result<Arc<GpuTexture>> {
        self.mirror().texture(device, self.texture_shape(kind)?)
    }
}

impl<T: Element> ArrayRef<T> {
    /// Brings a texture of `kind` on the array's GPU up to date, which [sampling](crate::ops::Sampler) then reads. Does
    /// nothing on the CPU.
    ///
    /// The elements must be `f32`, `Complex32`, `u32` or `i32`, and a view must cover its whole array.
    pub fn upload_texture(&self, kind: TextureKind) -> Result<()> {
        match self.device().filter(|device| device.as_gpu().is_some()) {
            Some(device) => self.raw().texture(&device, kind).map(drop),
            None => Ok(()),
        }
    }
}
