//! Writes an array's elements as one little-endian run.

use std::io::{self, Write};

use crate::array::cast;
use crate::{Element, HostView, Order};

const BLOCK_ELEMENTS: usize = 1 << 15;

/// Writes the elements in `order`, as `U`. Only a block at a time is reordered or converted.
pub(super) fn write_elements<T: Element, U: Element>(
    out: &mut dyn Write,
    host: HostView<T>,
    order: Order,
) -> io::Result<()> {
    let is_as_stored = T::DTYPE == U::DTYPE && host.parts().1.is_packed(order) && cfg!(target_endian = "little");
    if let Some(elements) = host.as_slice().filter(|_| is_as_stored) {
        return out.write_all(bytemuck::cast_slice(elements));
    }
    let mut elements = host.iter_in(order).map(cast::<T, U>);
    let mut block = Vec::new();
    while elements.len() > 0 {
        block.clear();
        block.extend(elements.by_ref().take(BLOCK_ELEMENTS));
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut block);
        if cfg!(target_endian = "big") {
            bytes.chunks_exact_mut(size_of::<U::Real>()).for_each(<[u8]>::reverse);
        }
        out.write_all(bytes)?;
    }
    Ok(())
}
