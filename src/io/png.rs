//! PNG pictures, from arrays of rows × columns, or rows × columns × channels.

use std::path::Path;

use super::Drafts;
use crate::array::cast;
use crate::{ArrayRef, DType, Element, Error, Result};

pub(super) fn write<T: Element>(drafts: &mut Drafts, path: &Path, pixels: &ArrayRef<T>) -> Result<()> {
    let (dtype, shape) = (T::DTYPE, pixels.shape());
    let unfit = || {
        let wanted = "u8 pixels of shape [rows, columns] or [rows, columns, 3 or 4], such as `Picture::render` gives";
        Error::file(path, format!("a PNG takes {wanted}, not {dtype} of shape {shape:?}"))
    };
    let color = match shape {
        _ if dtype != DType::U8 || pixels.is_empty() => return Err(unfit()),
        [_, _] | [_, _, 1] => png::ColorType::Grayscale,
        [_, _, 3] => png::ColorType::Rgb,
        [_, _, 4] => png::ColorType::Rgba,
        _ => return Err(unfit()),
    };
    let size = crate::layout::convert_indices::<i32, usize>(&shape[..2])?;
    let bytes: Vec<u8> = pixels.host()?.iter().map(cast).collect();
    drafts.write(path, |out| {
        let mut encoder = png::Encoder::new(out, size[1] as u32, size[0] as u32);
        encoder.set_color(color);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&bytes)?;
        Ok(writer.finish()?)
    })
}
