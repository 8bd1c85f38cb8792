//! The host copy of an array, which lies either in larmor's own memory or in another owner's.

use std::any::Any;
use std::ptr::NonNull;

use super::{DType, Element, HostBlock};
use crate::{Error, Result};

/// What an owner allows to be done with its memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    ReadOnly,
    Writable,
}

/// A run of elements on the host, which stays in place until it is dropped.
pub(super) enum HostMemory {
    Own(HostBlock),
    Foreign(ForeignBlock),
}

/// Elements in memory that another owner keeps alive.
pub(super) struct ForeignBlock {
    start: *mut u8,
    len: usize,
    dtype: DType,
    access: Access,
    owner: Owner,
}

// SAFETY: the elements are plain numbers, and the owner is `Send`.
unsafe impl Send for ForeignBlock {}

/// A value that is kept only to be dropped or given back.
///
/// It is a `Box` held as a pointer, because moving a `Box` would end the validity of every other pointer into its value.
pub(super) struct Owner(NonNull<dyn Any + Send>);

impl Owner {
    /// Moves `value` to the heap. The pointer to it is valid as long as the `Owner` lives.
    pub fn new<O: Send + 'static>(value: O) -> (Self, NonNull<O>) {
        let pointer = NonNull::from(Box::leak(Box::new(value)));
        (Self(pointer), pointer)
    }

    fn into_box(self) -> Box<dyn Any + Send> {
        let owner = std::mem::ManuallyDrop::new(self);
        // SAFETY: the pointer came from a `Box`, and `owner` will not free it.
        unsafe { Box::from_raw(owner.0.as_ptr()) }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a `Box`, and is not used again.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl ForeignBlock {
    /// # Safety
    /// `start` is aligned, and leads to `len` initialised elements that last as long as `owner`. While the block reads them nothing
    /// else writes them. If `access` lets the block write them, nothing else reads them meanwhile.
    pub unsafe fn new<T: Element>(start: NonNull<T>, len: usize, access: Access, owner: Owner) -> Self {
        Self { start: start.as_ptr().cast(), len, dtype: T::DTYPE, access, owner }
    }
}

impl Access {
    /// Refuses a write to read-only memory.
    pub fn check_writable(self) -> Result<()> {
        match self {
            Self::Writable => Ok(()),
            Self::ReadOnly => Err(Error::invalid(
                "the array is read-only, because its owner gave the memory only for reading; write to a `copy` of it",
            )),
        }
    }
}

impl HostMemory {
    pub fn access(&self) -> Access {
        match self {
            Self::Own(_) => Access::Writable,
            Self::Foreign(block) => block.access,
        }
    }

    pub fn dtype(&self) -> DType {
        match self {
            Self::Own(block) => block.dtype(),
            Self::Foreign(block) => block.dtype,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        match self {
            Self::Own(block) => block.len(),
            Self::Foreign(block) => block.len,
        }
    }

    /// The first element, for reading.
    pub fn start(&self) -> *const u8 {
        match self {
            Self::Own(block) => block.start(),
            Self::Foreign(block) => block.start,
        }
    }

    /// The first element, for writing, unless the memory is read-only.
    pub fn start_mut(&mut self) -> Result<*mut u8> {
        self.access().check_writable()?;
        Ok(self.start().cast_mut())
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: either kind of block has that many initialised bytes.
        unsafe { std::slice::from_raw_parts(self.start(), self.len() * self.dtype().size()) }
    }

    /// The bytes for writing, unless the memory is read-only.
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        let start = self.start_mut()?;
        // SAFETY: there are that many writable bytes, and every bit pattern is a valid element.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, self.len() * self.dtype().size()) })
    }

    /// The elements in larmor's own memory: as they are, or copied from the other owner's.
    pub fn into_own(self) -> Result<HostBlock> {
        if let Self::Own(block) = self {
            return Ok(block);
        }
        let mut copy = HostBlock::zeroed(self.dtype(), self.len())?;
        copy.bytes_mut().copy_from_slice(self.bytes());
        Ok(copy)
    }

    /// The other owner, if there is one.
    pub fn into_owner(self) -> Option<Box<dyn Any + Send>> {
        match self {
            Self::Own(_) => None,
            Self::Foreign(block) => Some(block.owner.into_box()),
        }
    }
}
