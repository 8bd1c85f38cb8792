//! Temporary arrays that a plan keeps from one launch to the next.

use parking_lot::Mutex;

use super::{Element, NDArray, RawArray};
use crate::layout::Layout;
use crate::{Device, Result};

/// Launches at the same time each get their own.
#[derive(Default)]
pub(crate) struct Spares(Mutex<Vec<RawArray>>);

impl Spares {
    /// Lends `work` an array with the packed `layout` and any content.
    pub fn with<T: Element, R>(
        &self,
        layout: Layout,
        device: &Device,
        work: impl FnOnce(&mut NDArray<T>) -> Result<R>,
    ) -> Result<R> {
        let fits = |raw: &RawArray| {
            raw.dtype() == T::DTYPE && raw.layout == layout && raw.mirror.device().as_ref() == Some(device)
        };
        let kept = {
            let mut spares = self.0.lock();
            spares.iter().rposition(fits).map(|place| spares.remove(place))
        };
        let mut array =
            kept.map_or_else(|| NDArray::zeros_in(layout, Some(device.clone())), |raw| Ok(NDArray::from_raw(raw)))?;
        let result = work(&mut array)?;
        self.0.lock().push(array.into_raw());
        Ok(result)
    }
}

/// A copy starts with none.
impl Clone for Spares {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl std::fmt::Debug for Spares {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} spare arrays", self.0.lock().len())
    }
}
