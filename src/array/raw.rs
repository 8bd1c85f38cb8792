//! Arrays without their element type, as kernels and file formats see them.
//!
//! Each public form of an array has an untyped twin, which follows the same rules of borrowing:
//!
//! | typed | untyped | what it is |
//! | --- | --- | --- |
//! | `NDArray<T>` | [`RawArray`] | the one owner of some elements |
//! | `View<'a, T>` | [`RawView<'a>`] | a part that can be read for `'a`, and cloned |
//! | `ViewMut<'a, T>` | [`RawViewMut<'a>`] | the only way to the elements for `'a` |
//! | `ArrayRef<T>` | [`RawRef`] | what the other three dereference to |
//!
//! A kernel takes `&RawRef` for what it reads and `&mut RawRef` for what it writes. The few ways around these rules are `unsafe`.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::host_memory::{Access, HostMemory};
use super::{Coverage, DType, FailedUpdate, HostBlock, Mirror, SyncSource};
use crate::device::GpuBuffer;
use crate::layout::{Block, Layout, element_count};
use crate::{Device, Error, Result};

/// Some elements of a storage. A clone reaches the same elements, which is why this type never leaves this file.
#[derive(Clone)]
struct Handle {
    mirror: Arc<Mirror>,
    /// The layout stays inside the storage, and repeats no element unless the handle is a [`RawView`]'s or the storage is read-only.
    layout: Layout,
}

/// A borrowed untyped array: shared as `&RawRef`, and exclusive as `&mut RawRef`.
#[repr(C)]
pub(crate) struct RawRef {
    handle: Handle,
    /// Being unsized keeps `mem::swap` from moving a view's storage out from under its lifetime.
    unsized_tail: [()],
}

/// An untyped array that owns its elements.
pub(crate) struct RawArray {
    handle: Handle,
}

/// A read-only untyped view, which either borrows its elements for `'a` or owns them.
#[derive(Clone)]
pub(crate) struct RawView<'a> {
    handle: Handle,
    borrow: PhantomData<&'a ()>,
}

/// A writable untyped view, which borrows all of its array exclusively for `'a`.
pub(crate) struct RawViewMut<'a> {
    handle: Handle,
    borrow: PhantomData<&'a mut ()>,
}

impl Handle {
    #[inline]
    fn shared(&self) -> &RawRef {
        // SAFETY: a `RawRef` is a `Handle` followed by nothing, and a slice of no `()` gives it its length.
        unsafe { &*(std::ptr::slice_from_raw_parts(self, 0) as *const RawRef) }
    }

    #[inline]
    fn exclusive(&mut self) -> &mut RawRef {
        // SAFETY: a `RawRef` is a `Handle` followed by nothing, and a slice of no `()` gives it its length.
        unsafe { &mut *(std::ptr::slice_from_raw_parts_mut(self, 0) as *mut RawRef) }
    }

    /// Panics unless the layout is one that kernels can trust.
    fn check_layout(&self, is_writable: bool) {
        assert!(self.layout.lies_within(self.mirror.len()), "{:?} leaves its storage", self.layout);
        let is_writable = is_writable && self.mirror.access() == Access::Writable;
        assert!(!(is_writable && self.layout.may_repeat()), "{:?} is writable and repeats elements", self.layout);
    }
}

/// Describing and reading.
impl RawRef {
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.handle.layout
    }

    /// The storage, of which a shared borrow can only read the copies.
    #[inline]
    pub fn mirror(&self) -> &Mirror {
        &self.handle.mirror
    }

    pub fn dtype(&self) -> DType {
        self.mirror().dtype()
    }

    pub fn shape(&self) -> &[usize] {
        self.layout().shape()
    }

    /// Whether the two are views of one array.
    pub fn shares_storage(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.handle.mirror, &other.handle.mirror)
    }

    /// Whether the two have the same elements under the same indices.
    pub fn is_same_view(&self, other: &Self) -> bool {
        self.shares_storage(other) && self.layout() == other.layout()
    }

    /// Whether this view's elements are all of the storage, in some order of the axes.
    pub fn is_whole(&self) -> bool {
        self.layout().dense_range() == Some(0..self.mirror().len())
    }

    /// What writing every element of this view does to the storage. Views that can be written never repeat an element.
    pub fn overwrite(&self) -> Coverage {
        if self.layout().len() == self.mirror().len() { Coverage::Replace } else { Coverage::Keep }
    }

    /// A number that none of these indices is above, if one is known without looking at them.
    pub fn known_upper_bound(&self) -> Option<u32> {
        self.mirror().known_upper_bound(self.layout())
    }

    /// States that none of these indices is above `upper_bound`, so that a GPU can use them on any longer axis without a read-back.
    ///
    /// Call it after writing them: the next write forgets it. It is kept only if this view is all of its storage.
    pub fn remember_upper_bound(&self, upper_bound: u32) {
        if self.is_whole() {
            self.mirror().remember_upper_bound(upper_bound);
        }
    }

    /// States that each of these elements is one of `source`, so that an upper bound of those holds for these too.
    pub fn inherit_upper_bound(&self, source: &Self) {
        if let Some(upper_bound) = source.known_upper_bound() {
            self.remember_upper_bound(upper_bound);
        }
    }

    /// A read-only view of all the elements.
    #[inline]
    pub fn view(&self) -> RawView<'_> {
        RawView { handle: self.handle.clone(), borrow: PhantomData }
    }

    /// A read-only view of the elements in `block`.
    pub fn block(&self, block: &Block) -> Result<RawView<'_>> {
        self.view().relayout_unchecked(|layout| layout.block(block))
    }
}

/// Writing.
impl RawRef {
    /// Refuses an array whose memory was given only for reading. The methods that give a copy for writing check this too.
    pub fn check_writable(&self) -> Result<()> {
        self.mirror().access().check_writable()
    }

    /// A writable view of all the elements.
    #[inline]
    pub fn view_mut(&mut self) -> RawViewMut<'_> {
        RawViewMut { handle: self.handle.clone(), borrow: PhantomData }
    }

    /// The start of the storage on the host, which becomes the only current copy. After [`Coverage::Replace`] the caller must not
    /// fail to fill it.
    pub fn host_for_writing(&mut self, coverage: Coverage) -> Result<*mut u8> {
        self.mirror().host_for_writing(coverage)
    }

    /// The storage's buffer on the GPU `device`. Call [`Self::buffer_written`] once the work that writes it has been queued, so that
    /// a failure before then loses nothing.
    pub fn buffer_for_writing(&mut self, device: &Device, coverage: Coverage) -> Result<Arc<GpuBuffer>> {
        self.mirror().buffer_for_writing(device, coverage)
    }

    /// The buffer for work that writes every element of this view. Take it after the inputs' buffers, one of which it may be.
    pub fn buffer_to_overwrite(&mut self, device: &Device) -> Result<Arc<GpuBuffer>> {
        self.buffer_for_writing(device, self.overwrite())
    }

    /// Has every later use of the storage's content return `failure`, unless it already returns an earlier one.
    pub fn keep_failure(&mut self, failure: FailedUpdate) {
        self.mirror().keep_failure(failure);
    }

    /// Makes the content usable again, and returns the error that its uses gave, if they gave one.
    pub fn take_failure(&mut self) -> Option<Error> {
        self.mirror().take_failure()
    }

    /// Makes the buffer the only current copy.
    pub fn buffer_written(&mut self) {
        self.written_on_device(SyncSource::Buffer);
    }

    /// Makes the buffer or the texture the only current copy. An array without a device takes that copy's.
    pub fn written_on_device(&mut self, copy: SyncSource) {
        self.mirror().written_on_device(copy);
    }
}

impl RawArray {
    /// Zeros in a packed `layout`, which take no memory until they are used.
    pub fn zeros(dtype: DType, layout: Layout, device: Option<Device>) -> Result<Self> {
        element_count::<isize>(&[layout.len(), dtype.size()]).map_err(|_| Error::Overflow {
            what: format!("the size in bytes of a {dtype} array of shape {:?}", layout.shape()),
            target: "isize",
        })?;
        Ok(Self::new(Mirror::zeros(dtype, layout.len(), device), layout))
    }

    /// The elements that `layout` picks of `block`. Panics if it leaves the block or repeats an element.
    pub fn from_host(block: HostBlock, layout: Layout) -> Self {
        Self::from_host_memory(HostMemory::Own(block), layout)
    }

    /// The elements that `layout` picks of `memory`. Panics if it leaves the memory, or repeats an element that can be written.
    pub(super) fn from_host_memory(memory: HostMemory, layout: Layout) -> Self {
        Self::new(Mirror::from_host(memory), layout)
    }

    fn new(mirror: Mirror, layout: Layout) -> Self {
        let handle = Handle { mirror: Arc::new(mirror), layout };
        handle.check_layout(true);
        Self { handle }
    }

    /// Places the array on `device`. Nothing moves yet.
    pub fn on(self, device: &Device) -> Self {
        self.mirror().place(device);
        self
    }

    /// Gives up the storage, current on the host, and the layout of the elements in it. Another owner's memory is copied.
    pub fn into_host(self) -> Result<(HostBlock, Layout)> {
        Ok((self.handle.mirror.take_host()?.into_own()?, self.handle.layout))
    }

    /// Gives up the storage, current on the host, whoever owns its memory.
    pub(super) fn into_host_memory(self) -> Result<HostMemory> {
        self.handle.mirror.take_host()
    }
}

impl RawView<'_> {
    /// Forgets the borrow, for a type that cannot name its lifetime.
    ///
    /// # Safety
    /// Once the borrow has ended, the view and its clones may be dropped, but their elements must not be reached.
    pub unsafe fn without_lifetime(self) -> RawView<'static> {
        RawView { handle: self.handle, borrow: PhantomData }
    }
}

/// A view that owns its elements, which nothing can write any more.
impl From<RawArray> for RawView<'_> {
    fn from(array: RawArray) -> Self {
        Self { handle: array.handle, borrow: PhantomData }
    }
}

/// Implements what [`RawArray`], [`RawView`] and [`RawViewMut`] have in common.
macro_rules! common_to_all_forms {
    ($form:ty, is_writable: $is_writable:literal) => {
        impl $form {
            /// Replaces the layout with what `change` makes of it. Panics if that leaves the storage, or would let
            /// one element be written under two indices.
            pub fn relayout(self, change: impl FnOnce(Layout) -> Result<Layout>) -> Result<Self> {
                let changed = self.relayout_unchecked(change)?;
                changed.handle.check_layout($is_writable);
                Ok(changed)
            }

            /// Applies one of [`Layout`]'s own methods, whose results need no check. Only a [`RawView`] may be broadcast.
            pub(super) fn relayout_unchecked(mut self, change: impl FnOnce(Layout) -> Result<Layout>) -> Result<Self> {
                self.handle.layout = change(self.handle.layout)?;
                Ok(self)
            }

            /// Drops every axis of length 1.
            pub fn squeeze(mut self) -> Self {
                self.handle.layout = self.handle.layout.squeeze();
                self
            }
        }

        impl Deref for $form {
            type Target = RawRef;

            #[inline]
            fn deref(&self) -> &RawRef {
                self.handle.shared()
            }
        }
    };
}

common_to_all_forms!(RawArray, is_writable: true);
common_to_all_forms!(RawView<'_>, is_writable: false);
common_to_all_forms!(RawViewMut<'_>, is_writable: true);

impl DerefMut for RawArray {
    #[inline]
    fn deref_mut(&mut self) -> &mut RawRef {
        self.handle.exclusive()
    }
}

impl DerefMut for RawViewMut<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut RawRef {
        self.handle.exclusive()
    }
}
