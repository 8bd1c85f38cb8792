//! Host memory for elements of any type, which can come from a `Vec` and go back to one.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::mem::ManuallyDrop;

use super::{DType, Element, with_dtype};
use crate::{Error, Result};

/// The bytes in a cache line. Vector loads that straddle two cost double.
pub(crate) const CACHE_LINE: usize = 64;

/// The allocation of a `Vec` of `dtype`, whose elements from `skipped` on are the block's.
pub(crate) struct HostBlock {
    /// The start of the allocation.
    base: *mut u8,
    /// The elements that the allocation has room for.
    capacity: usize,
    /// The elements before the first cache line, which are not used.
    skipped: usize,
    len: usize,
    dtype: DType,
}

// SAFETY: the block owns plain numbers, as the `Vec` did.
unsafe impl Send for HostBlock {}

impl HostBlock {
    pub fn from_vec<T: Element>(elements: Vec<T>) -> Self {
        let mut elements = ManuallyDrop::new(elements);
        let capacity = elements.capacity();
        let len = elements.len();
        Self { base: elements.as_mut_ptr().cast(), capacity, skipped: 0, len, dtype: T::DTYPE }
    }

    /// Zeros that start on a cache line. Running out of memory is an error, not an abort.
    pub fn zeroed(dtype: DType, len: usize) -> Result<Self> {
        let size = dtype.size();
        let out_of_memory = || Error::host_out_of_memory(len.saturating_mul(size));
        let capacity = len.checked_add(CACHE_LINE / size).ok_or_else(out_of_memory)?;
        let layout = Self::allocation(dtype, capacity).ok_or_else(out_of_memory)?;

        // SAFETY: the layout is at least a cache line, so not empty.
        let base = unsafe { alloc_zeroed(layout) };
        if base.is_null() {
            return Err(out_of_memory());
        }
        advise_huge_pages(base, layout.size());
        let skipped = base.addr().wrapping_neg() % CACHE_LINE / size;
        Ok(Self { base, capacity, skipped, len, dtype })
    }

    /// The size and alignment that a `Vec` of `capacity` has, unless there can be no such `Vec`.
    fn allocation(dtype: DType, capacity: usize) -> Option<Layout> {
        with_dtype!(dtype, T => Layout::array::<T>(capacity)).ok()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The first element. It stays in place until the block is dropped.
    pub fn start(&self) -> *mut u8 {
        self.base.wrapping_add(self.skipped * self.dtype.size())
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the block owns that many initialised bytes.
        unsafe { std::slice::from_raw_parts(self.start(), self.len * self.dtype.size()) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the block owns that many initialised bytes, and every bit pattern is a valid element.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len * self.dtype.size()) }
    }

    /// The whole `Vec`, and where the block's elements start in it. Panics if they are not of type `T`.
    pub fn into_vec<T: Element>(self) -> (Vec<T>, usize) {
        assert_eq!(T::DTYPE, self.dtype);
        let block = ManuallyDrop::new(self);
        // SAFETY: it was allocated as `capacity` elements of `T`, initialised up to the block's end.
        let elements = unsafe { Vec::from_raw_parts(block.base.cast(), block.skipped + block.len, block.capacity) };
        (elements, block.skipped)
    }
}

impl Drop for HostBlock {
    fn drop(&mut self) {
        if let Some(layout) = Self::allocation(self.dtype, self.capacity)
            && layout.size() > 0
        {
            // SAFETY: `base` came from the global allocator with this layout.
            unsafe { dealloc(self.base, layout) }
        }
    }
}

/// Asks Linux to back an allocation with huge pages. Faulting a large array in by 4 KiB pages takes longer than most kernels do.
#[cfg(target_os = "linux")]
pub(crate) fn advise_huge_pages(base: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    if bytes >= 2 * HUGE_PAGE {
        let before = base.addr().wrapping_neg() % HUGE_PAGE;
        let whole_pages = (bytes - before) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies in our allocation, and this advice changes no content. A refusal only costs speed.
        unsafe { libc::madvise(base.add(before).cast(), whole_pages, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn advise_huge_pages(_: *mut u8, _: usize) {}
