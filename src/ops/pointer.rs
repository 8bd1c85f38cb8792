//! Host memory that the threads of one kernel share.

use crate::Result;
use crate::array::{Coverage, RawCell, RawRef};

/// A pointer that threads may share, because the kernel gives each its own elements to write.
pub(crate) struct SharedPointer<T>(*mut T);

// SAFETY: holding the address is harmless; each use of it is `unsafe` and justified where it is made.
unsafe impl<T> Send for SharedPointer<T> {}
// SAFETY: sharing the address is harmless; each use of it is `unsafe` and justified where it is made.
unsafe impl<T> Sync for SharedPointer<T> {}

impl<T> Clone for SharedPointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SharedPointer<T> {}

impl<T> SharedPointer<T> {
    pub fn new(start: *mut u8) -> Self {
        Self(start.cast())
    }

    /// The element of `array` whose indices are all 0, current on the host. Nothing may be written through it.
    pub fn to_read(array: &RawRef) -> Result<Self> {
        Ok(Self::first(array, array.mirror().host()?.cast_mut()))
    }

    /// The first element of an `array` all of whose elements will be written, without fail. Take it after the inputs, one of which
    /// it may be.
    pub fn to_overwrite(array: &mut RawRef) -> Result<Self> {
        let storage = array.host_for_writing(array.overwrite())?;
        Ok(Self::first(array, storage))
    }

    /// The first element of an expression's output, all of whose elements will be written, without fail.
    pub fn to_overwrite_cell(array: RawCell) -> Result<Self> {
        Ok(Self::first(&array, array.host_to_overwrite()?))
    }

    /// The first element of an `array` some of whose elements will be written.
    pub fn to_modify(array: &mut RawRef) -> Result<Self> {
        let storage = array.host_for_writing(Coverage::Keep)?;
        Ok(Self::first(array, storage))
    }

    /// The first element of `array`, whose storage starts at `storage`.
    fn first(array: &RawRef, storage: *mut u8) -> Self {
        Self::new(storage.wrapping_add(array.layout().offset() * array.dtype().size()))
    }

    /// The pointer that is this many `elements` further on.
    #[inline(always)]
    pub fn offset(self, elements: isize) -> Self {
        Self(self.0.wrapping_offset(elements))
    }

    #[inline(always)]
    pub fn get(self) -> *mut T {
        self.0
    }
}

/// Prefetches the cache line at an address, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch_cache_line(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address is harmless.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}
