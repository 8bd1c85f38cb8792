//! An array without its element type or lifetime, as kernels see it.

use std::sync::Arc;

use super::{Coverage, DType, HostBlock, Mirror};
use crate::layout::{Layout, element_count};
use crate::{Device, Error, Result};

/// A layout over a mirror. A clone shares the elements, so it must not outlive the borrow that it came from.
#[derive(Clone)]
pub(crate) struct RawArray {
    pub mirror: Arc<Mirror>,
    pub layout: Layout,
}

impl RawArray {
    /// `layout` is packed.
    pub fn zeros(dtype: DType, layout: Layout, device: Option<Device>) -> Result<Self> {
        element_count::<isize>(&[layout.len(), dtype.size()]).map_err(|_| Error::Overflow {
            what: format!("the size in bytes of a {dtype} array of shape {:?}", layout.shape()),
            target: "isize",
        })?;
        Ok(Self { mirror: Arc::new(Mirror::zeros(dtype, layout.len(), device)), layout })
    }

    /// `layout` stays inside `block`.
    pub fn from_host(block: HostBlock, layout: Layout) -> Self {
        Self { mirror: Arc::new(Mirror::from_host(block)), layout }
    }

    pub fn dtype(&self) -> DType {
        self.mirror.dtype()
    }

    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub fn shares_storage(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.mirror, &other.mirror)
    }

    pub fn is_same_view(&self, other: &Self) -> bool {
        self.shares_storage(other) && self.layout == other.layout
    }

    /// Whether this view's elements are all of the storage, in some order of the axes.
    pub fn is_whole(&self) -> bool {
        self.layout.dense_range() == Some(0..self.mirror.len())
    }

    /// What writing every element of this view does to the storage. Views that can be written never repeat an element.
    pub fn overwrite(&self) -> Coverage {
        if self.layout.len() == self.mirror.len() { Coverage::Replace } else { Coverage::Keep }
    }

    /// The same storage under a layout derived from this one.
    pub fn relayout(self, change: impl FnOnce(Layout) -> Result<Layout>) -> Result<Self> {
        Ok(Self { layout: change(self.layout)?, mirror: self.mirror })
    }
}
