//! Temporary arrays that a plan keeps from one launch to the next.

use super::{Element, NDArray, RawArray};
use crate::device::Kept;
use crate::layout::Layout;
use crate::{Device, Result};

/// A plan's temporary arrays. Launches that run at the same time each get their own.
#[derive(Default)]
pub(crate) struct Spares(Kept<RawArray>);

impl Spares {
    /// Lends `work` an array with the packed `layout` and any content.
    pub fn with<T: Element, R>(
        &self,
        layout: Layout,
        device: &Device,
        work: impl FnOnce(&mut NDArray<T>) -> Result<R>,
    ) -> Result<R> {
        let mut array = match self.0.take(device, |spare| spare.dtype() == T::DTYPE && *spare.layout() == layout) {
            Some(spare) => NDArray::from_raw(spare),
            None => NDArray::zeros_in(layout, Some(device.clone()))?,
        };
        let result = work(&mut array)?;
        // An operator with constants on a GPU may have taken the array there.
        let holder = array.raw().mirror().current_holder();
        self.0.put_held_by(device, holder.as_ref().unwrap_or(device), array.into_raw());
        Ok(result)
    }
}

/// A clone starts with no arrays.
impl Clone for Spares {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl std::fmt::Debug for Spares {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("spare arrays")
    }
}
