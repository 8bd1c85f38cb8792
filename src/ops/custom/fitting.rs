//! How the array that is given for a *slot*, which is a resource that a user's kernel declares, appears to that kernel.

use super::arguments::{Argument, Arguments};
use super::interface::{Role, Slot};
use super::records::grouped;
use crate::array::RawRef;
use crate::device::Texel;
use crate::layout::Layout;
use crate::{DType, Error, Result};

impl Arguments<'_> {
    /// Refuses an `array` whose elements `slot` cannot hold.
    pub fn check_type(&self, slot: &Slot, array: &RawRef) -> Result<()> {
        let dtype = array.dtype();
        let fits = match &slot.role {
            // A type that WGSL lacks can be taken as `u32`s, and taken apart by hand.
            &Role::Buffer { dtype: declared, .. } => {
                declared == dtype || (declared == DType::U32 && dtype.wgsl().is_err())
            }
            Role::Records { record, .. } => record.suits(dtype),
            _ => self.texel(slot, array).is_some(),
        };
        if fits {
            return Ok(());
        }
        Err(self.slot_error(slot, format!("is given an array of {dtype}, which its type does not hold")))
    }

    /// The texels that `array` is mirrored to for `slot`. It is `None` unless that is a texture that holds the array's type.
    pub fn texel(&self, slot: &Slot, array: &RawRef) -> Option<Texel> {
        let Role::Texture { texel: declared, storage, .. } = slot.role else { return None };
        let dtype = array.dtype();
        let rgba = rgba_texels(dtype);
        let plain = dtype.texel().ok();

        let is_given_as_rgba = matches!(self.get(&slot.name), Some(Argument::ReadRgba(_)));
        if storage.is_some() {
            let fits = rgba.contains(&declared) || (plain == Some(declared) && !is_given_as_rgba);
            return fits.then_some(declared);
        }
        let has_its_channels = |texel: &Texel| texel.wgsl_channel_type() == declared.wgsl_channel_type();
        // Bytes have no other texture than an RGBA one.
        if is_given_as_rgba || dtype == DType::U8 {
            return rgba.iter().copied().find(has_its_channels);
        }
        plain.filter(has_its_channels)
    }

    /// The layout of `array` as the kernel sees it, which counts the records or the texels of `slot`.
    pub fn seen_layout(&self, slot: &Slot, array: &RawRef) -> Result<Layout> {
        if let Role::Records { record, .. } = &slot.role {
            return record.layout_in(array).map_err(|reason| self.slot_error(slot, reason));
        }
        if let Role::Texture { kind, .. } = slot.role
            && let Some(texel) = self.texel(slot, array)
            && texel.is_rgba()
        {
            array.texture_shape_for(kind, texel).map_err(|error| self.binding_error(slot, error))?;
            return Ok(grouped(array.layout(), Texel::RGBA_CHANNELS).expect("a whole array's fastest axis has no gaps"));
        }
        Ok(array.layout().clone())
    }

    /// Refuses an `array` that no GPU could bind to `slot`, whatever its limits.
    pub fn check_bindable(&self, slot: &Slot, array: &RawRef) -> Result<()> {
        if let Role::Texture { kind, .. } = slot.role
            && let Some(texel) = self.texel(slot, array)
        {
            array.texture_shape_for(kind, texel).map_err(|error| self.binding_error(slot, error))?;
        }
        if array.mirror().len() == 0 {
            return Err(self.binding_error(slot, Error::invalid("it is empty")));
        }
        Ok(())
    }

    /// Makes an `error` that concerns the argument of `slot` point at its declaration. Those of the device stay as they are.
    pub fn binding_error(&self, slot: &Slot, error: Error) -> Error {
        match error {
            Error::Invalid { .. } | Error::Limit { .. } => self.slot_error(slot, format!("cannot be bound: {error}")),
            other => other,
        }
    }
}

/// The RGBA texels that an array of `dtype` can be mirrored to.
fn rgba_texels(dtype: DType) -> &'static [Texel] {
    match dtype {
        DType::F32 => &[Texel::RgbaReal],
        DType::U32 => &[Texel::RgbaUnsigned],
        DType::I32 => &[Texel::RgbaSigned],
        DType::U8 => &[Texel::RgbaFractions, Texel::RgbaBytes],
        _ => &[],
    }
}
