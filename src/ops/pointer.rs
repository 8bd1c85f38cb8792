//! Host memory that the threads of one kernel share.

/// A pointer that threads may share, because the kernel gives each its own elements to write.
pub(crate) struct SharedPointer<T>(*mut T);

// SAFETY: holding the address is harmless; each use of it is `unsafe` and justified where it is made.
unsafe impl<T> Send for SharedPointer<T> {}
// SAFETY: as for `Send`.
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

    #[inline(always)]
    pub fn offset(self, elements: isize) -> Self {
        Self(self.0.wrapping_offset(elements))
    }

    #[inline(always)]
    pub fn get(self) -> *mut T {
        self.0
    }
}
