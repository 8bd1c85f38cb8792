//! An array that one operation both reads and writes.

use std::ops::Deref;
use std::sync::Arc;

use super::{RawRef, SyncSource};
use crate::device::GpuBuffer;
use crate::{Device, Result};

/// An exclusive borrow that can be copied, as a `&Cell` is made from a `&mut`.
///
/// The outputs of expressions have this form, because `x.update(|x| x + 1.0)` has the same array among its inputs.
#[derive(Clone, Copy)]
pub(crate) struct RawCell<'a>(&'a RawRef);

impl<'a> RawCell<'a> {
    /// Makes a cell of an exclusive borrow.
    ///
    /// # Safety
    /// The cell can be read as any array can, and the compiler does not keep its writes apart from those reads. No reference to
    /// the elements, such as a host view or `host_bytes`, may be alive while the cell or a copy of it is written.
    pub unsafe fn new(array: &'a mut RawRef) -> Self {
        Self(array)
    }

    /// The array, for as long as the cell borrows it.
    pub fn array(self) -> &'a RawRef {
        self.0
    }

    /// The start of the storage on the host, for work that writes every element of this view without fail.
    pub fn host_to_overwrite(self) -> Result<*mut u8> {
        self.mirror().host_for_writing(self.overwrite())
    }

    /// The buffer on the GPU `device`, for work that writes every element of this view.
    pub fn buffer_to_overwrite(self, device: &Device) -> Result<Arc<GpuBuffer>> {
        self.mirror().buffer_for_writing(device, self.overwrite())
    }

    /// Makes the buffer the only current copy, once the work that writes it has been queued.
    pub fn buffer_written(self) {
        self.mirror().written_on_device(SyncSource::Buffer);
    }
}

impl Deref for RawCell<'_> {
    type Target = RawRef;

    fn deref(&self) -> &RawRef {
        self.0
    }
}
