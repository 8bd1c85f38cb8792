//! How an array's axes map to a texture's. A *texture* is a copy of the array that a GPU can interpolate, and its axes are
//! called *sides*.

use std::sync::Arc;

use super::{ArrayRef, Element, RawRef};
use crate::device::{GpuTexture, Texel, TextureShape};
use crate::layout::Layout;
use crate::{Device, Error, Order, Result, TextureKind};

impl RawRef {
    /// The axes that a texture's `x`, `y` and the rest run along. The fastest in memory is first, and
    /// axes of length 1 have their place too.
    pub fn texture_axes(&self) -> Vec<usize> {
        let layout = self.layout();
        let orders = [Order::RowMajor, Order::ColumnMajor];
        // An array with axes of length 1 may be packed in both orders, and then its strides tell which it was made in.
        let was_made_in = |order: Order| Layout::packed(self.shape(), order).is_ok_and(|packed| packed == *layout);
        let exact = orders.into_iter().find(|&order| was_made_in(order));
        match exact.or_else(|| orders.into_iter().find(|&order| layout.is_packed(order))) {
            Some(order) => order.fastest_first(self.shape().len()),
            None => layout.fastest_first(),
        }
    }

    /// The shape of the texture of `kind` that mirrors the array. Its last side takes all the axes that remain.
    pub fn texture_shape(&self, kind: TextureKind) -> Result<TextureShape> {
        self.texture_shape_along(kind, &self.texture_axes())
    }

    /// The shape of the texture of `kind` that mirrors the array as `texel`s. The channels of an RGBA texture are the fastest
    /// axis, and its sides start with the next.
    pub fn texture_shape_for(&self, kind: TextureKind, texel: Texel) -> Result<TextureShape> {
        if !texel.is_rgba() {
            return self.texture_shape(kind);
        }
        match self.texture_axes().split_first() {
            Some((&channels, sides)) if self.shape()[channels] == Texel::RGBA_CHANNELS => {
                self.texture_shape_along(kind, sides)
            }
            _ => Err(Error::invalid(format!(
                "an RGBA texture has its 4 channels along the axis that is fastest in memory, as a row-major \
                 height × width × 4 does, and shape {:?} with strides {:?} has no such axis",
                self.shape(),
                self.layout().strides()
            ))),
        }
    }

    /// The shape of the texture of `kind` whose sides run along `axes`.
    fn texture_shape_along(&self, kind: TextureKind, axes: &[usize]) -> Result<TextureShape> {
        let is_empty = self.layout().len() == 0;
        if is_empty || !self.is_whole() {
            let reason = if is_empty { "is empty" } else { "is a part of one, or reversed; `copy` it first" };
            return Err(Error::invalid(format!(
                "a texture mirrors a whole array, and shape {:?} with strides {:?} {reason}",
                self.shape(),
                self.layout().strides()
            )));
        }

        let last_side = match kind {
            TextureKind::D1 => 0,
            TextureKind::D2 => 1,
            TextureKind::D2Array | TextureKind::D3 => 2,
        };
        let mut extent = [1; 3];
        for (side, &axis) in axes.iter().enumerate() {
            extent[side.min(last_side)] *= self.shape()[axis];
        }
        Ok(TextureShape { kind, extent })
    }

    /// The array's texture of `kind` on the GPU `device`, which is brought up to date first.
    pub fn texture(&self, device: &Device, kind: TextureKind) -> Result<Arc<GpuTexture>> {
        self.mirror().texture(device, self.texture_shape(kind)?, self.dtype().texel()?)
    }
}

impl<T: Element> ArrayRef<T> {
    /// Brings a texture of `kind` on the array's GPU up to date, which [sampling](crate::ops::Sampler) then reads. Does
    /// nothing on the CPU.
    ///
    /// # Errors
    /// On a GPU, unless the elements are `f32`, `Complex32`, `u32` or `i32`, and the view covers a whole array that is not empty.
    /// Also if a side is longer than the adapter's textures, or the GPU has no memory for it.
    pub fn upload_texture(&self, kind: TextureKind) -> Result<()> {
        if let Some(gpu) = self.gpu() {
            self.raw().texture(&gpu, kind)?;
        }
        Ok(())
    }
}
