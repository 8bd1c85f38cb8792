//! Arrays in host memory that belongs to another owner, such as NumPy or a mapped file.

use std::any::type_name;
use std::ptr::NonNull;

use super::host_memory::{Access, ForeignBlock, HostMemory, Owner};
use super::{Element, NDArray, RawArray};
use crate::layout::Layout;
use crate::{Error, Order, Result, Shape};

/// Arrays in the memory of another owner, without a copy.
///
/// The array keeps the owner, and drops it together with the last view or expression that was made from the array. The owner's
/// memory is the array's host copy on every device. A result that only a GPU has reaches that memory at [`host`](crate::ArrayRef::host),
/// at [`into_owner`](Self::into_owner), or else just before the owner is dropped, when a failure cannot be reported.
impl<T: Element> NDArray<T> {
    /// A [read-only](crate::ArrayRef::is_read_only) array of the elements of `owner`, which lie in the shape's memory order.
    ///
    /// ```
    /// use std::sync::Arc;
    /// let shared: Arc<[f32]> = Arc::new([1.0, 2.0, 3.0, 4.0]);
    /// let mut array = larmor::NDArray::from_owner([2, 2], shared.clone())?;
    /// assert_eq!(array.sum(..).item()?, 10.0);
    /// assert!(array.assign(0.0).is_err());
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the owner has more or fewer elements than the shape.
    pub fn from_owner(shape: impl Into<Shape>, owner: impl AsRef<[T]> + Send + 'static) -> Result<Self> {
        let layout = Layout::of_shape(&shape.into())?;
        let (owner, value) = Owner::new(owner);
        // SAFETY: this is the only borrow of the value until the owner is dropped or given back.
        let elements = unsafe { value.as_ref() }.as_ref();
        layout.check_len(elements.len())?;
        // SAFETY: the layout covers the slice, which that borrow keeps valid and unchanged.
        unsafe { Self::in_foreign_memory(elements.as_ptr().cast_mut(), layout, Access::ReadOnly, owner) }
    }

    /// A writable array of the elements of `owner`, which lie in the shape's memory order.
    ///
    /// ```
    /// let mut array = larmor::NDArray::from_owner_mut(3, Box::<[f32]>::from([1.0, 2.0, 3.0]))?.on(&larmor::Device::auto()?);
    /// array.update(|x| x * 2.0)?;
    /// assert_eq!(*array.into_owner::<Box<[f32]>>()?, [2.0, 4.0, 6.0]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the owner has more or fewer elements than the shape.
    pub fn from_owner_mut(shape: impl Into<Shape>, owner: impl AsMut<[T]> + Send + 'static) -> Result<Self> {
        let layout = Layout::of_shape(&shape.into())?;
        let (owner, mut value) = Owner::new(owner);
        // SAFETY: this is the only borrow of the value until the owner is dropped or given back.
        let elements = unsafe { value.as_mut() }.as_mut();
        layout.check_len(elements.len())?;
        // SAFETY: the layout covers the slice, which that borrow keeps valid and exclusive.
        unsafe { Self::in_foreign_memory(elements.as_mut_ptr(), layout, Access::Writable, owner) }
    }

    /// A [read-only](crate::ArrayRef::is_read_only) array in the bytes of `owner`, such as a mapped file, from byte `offset` on.
    ///
    /// The elements lie in the shape's memory order and this machine's byte order. Any bytes before and after them are left alone.
    ///
    /// # Errors
    /// If there are too few bytes, or the address of the first element is not a multiple of its type's alignment.
    pub fn from_bytes(
        shape: impl Into<Shape>,
        owner: impl AsRef<[u8]> + Send + 'static,
        offset: usize,
    ) -> Result<Self> {
        let layout = Layout::of_shape(&shape.into())?;
        let (owner, value) = Owner::new(owner);
        // SAFETY: this is the only borrow of the value until the owner is dropped or given back.
        let bytes = unsafe { value.as_ref() }.as_ref();
        check_byte_count::<T>(&layout, offset, bytes.len())?;
        let first = bytes[offset..].as_ptr().cast_mut().cast();
        // SAFETY: the layout stays in the slice, which that borrow keeps valid and unchanged. Any bytes are valid elements.
        unsafe { Self::in_foreign_memory(first, layout, Access::ReadOnly, owner) }
    }

    /// A writable array in the bytes of `owner`, such as a mapped file, from byte `offset` on.
    ///
    /// The elements lie in the shape's memory order and this machine's byte order. Any bytes before and after them are left alone.
    ///
    /// # Errors
    /// If there are too few bytes, or the address of the first element is not a multiple of its type's alignment.
    pub fn from_bytes_mut(
        shape: impl Into<Shape>,
        owner: impl AsMut<[u8]> + Send + 'static,
        offset: usize,
    ) -> Result<Self> {
        let layout = Layout::of_shape(&shape.into())?;
        let (owner, mut value) = Owner::new(owner);
        // SAFETY: this is the only borrow of the value until the owner is dropped or given back.
        let bytes = unsafe { value.as_mut() }.as_mut();
        check_byte_count::<T>(&layout, offset, bytes.len())?;
        let first = bytes[offset..].as_mut_ptr().cast();
        // SAFETY: the layout stays in the slice, which that borrow keeps valid and exclusive. Any bytes are valid elements.
        unsafe { Self::in_foreign_memory(first, layout, Access::Writable, owner) }
    }

    /// A [read-only](crate::ArrayRef::is_read_only) array of any strides, in memory that `owner` keeps alive.
    ///
    /// `first` points to the element whose indices are all 0. The `strides` count elements, and may be negative or 0. The array's
    /// *span* is all the memory from its lowest element to its highest, with any gaps between them.
    ///
    /// # Safety
    /// Unless the array is empty:
    ///
    /// - The span lies in one allocation, is initialised, and can be read from any thread until `owner` is dropped or given back.
    /// - Nothing writes to the span while the array is in use: during a call that takes it, or while a view, a host view, an
    ///   expression or an operator has it. A GPU does not notice what is written at other times, so make a new array then.
    ///
    /// # Errors
    /// If `first` is null or misaligned, the shape and the strides differ in number, or the span's size does not fit an `isize`.
    pub unsafe fn from_raw_parts(
        first: *const T,
        shape: &[usize],
        strides: &[isize],
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let layout = layout_of_span::<T>(shape, strides)?;
        // SAFETY: the caller's promise.
        unsafe { Self::in_foreign_memory(first.cast_mut(), layout, Access::ReadOnly, Owner::new(owner).0) }
    }

    /// A writable array of any strides that repeat no element, in memory that `owner` keeps alive.
    ///
    /// `first` points to the element whose indices are all 0. The `strides` count elements, and may be negative. The array's *span*
    /// is all the memory from its lowest element to its highest. The gaps in it keep their values, but they go to a GPU and back
    /// with the rest.
    ///
    /// ```
    /// let mut numbers = vec![0u32, 1, 2, 3, 4];
    /// let last = numbers.as_mut_ptr().wrapping_add(4);
    /// // SAFETY: the span is the vector's elements, and the array has the vector.
    /// let mut every_other = unsafe { larmor::NDArray::from_raw_parts_mut(last, &[3], &[-2], numbers)? };
    /// assert_eq!(every_other.to_vec()?, [4, 2, 0]);
    /// every_other.assign(9)?;
    /// assert_eq!(every_other.into_owner::<Vec<u32>>()?, [9, 1, 9, 3, 9]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Safety
    /// Unless the array is empty:
    ///
    /// - The span lies in one allocation, is initialised, and can be read and written from any thread until `owner` is dropped or
    ///   given back.
    /// - Nothing else reads or writes the span, not even its gaps, while the array is in use: during a call that takes or drops it,
    ///   or while a view, a host view, an expression or an operator has it.
    ///
    /// Dropping the array need not drop `owner`. That, and a last write, come with the last expression or plan that was made from the
    /// array, perhaps on another thread. So `owner` should really keep the memory alive, or the loan be ended by [`into_owner`](Self::into_owner).
    ///
    /// Other code may use the memory between those times. Call [`host`](crate::ArrayRef::host) before it reads, and
    /// [`host_mut`](crate::ArrayRef::host_mut) before it writes, so that a GPU's copy stays in step.
    ///
    /// # Errors
    /// If `first` is null or misaligned, the shape and the strides differ in number, or the span's size does not fit an `isize`. Also
    /// if an axis does not step over all that the axes of smaller strides span, so that two indices might lead to one element.
    pub unsafe fn from_raw_parts_mut(
        first: *mut T,
        shape: &[usize],
        strides: &[isize],
        owner: impl Send + 'static,
    ) -> Result<Self> {
        let layout = layout_of_span::<T>(shape, strides)?;
        if layout.may_repeat() {
            return Err(Error::invalid(format!(
                "shape {shape:?} with strides {strides:?} may repeat an element, so it can only be read"
            )));
        }
        // SAFETY: the caller's promise.
        unsafe { Self::in_foreign_memory(first, layout, Access::Writable, Owner::new(owner).0) }
    }

    /// Gives back the owner that the array was made with, once its memory has the array's elements.
    ///
    /// # Errors
    /// If the download fails, or the array has no other owner of type `O`. The array and its owner are dropped then.
    pub fn into_owner<O: 'static>(self) -> Result<O> {
        let owner = self.into_raw().into_host_memory()?.into_owner();
        match owner.map(|owner| owner.downcast()) {
            Some(Ok(owner)) => Ok(*owner),
            _ => Err(Error::invalid(format!("the array's memory has no owner of type {}", type_name::<O>()))),
        }
    }

    /// The array whose element with all indices 0 is at `first`. The lowest element of `layout` is the first of its storage.
    ///
    /// # Safety
    /// The storage meets the terms of [`ForeignBlock::new`], except that its alignment is checked here.
    unsafe fn in_foreign_memory(first: *mut T, layout: Layout, access: Access, owner: Owner) -> Result<Self> {
        // Other libraries give an empty array any address.
        let first = if layout.len() == 0 { NonNull::dangling() } else { check_address(first)? };
        // SAFETY: the storage starts that many elements earlier.
        let start = unsafe { first.sub(layout.offset()) };
        // SAFETY: the caller's promise.
        let block = unsafe { ForeignBlock::new(start, layout.storage_len(), access, owner) };
        Ok(Self::from_raw(RawArray::from_host_memory(HostMemory::Foreign(block), layout)))
    }
}

/// Kernels read whole elements, which Rust requires to be aligned. They assume no more than that, and no padding.
fn check_address<T: Element>(start: *mut T) -> Result<NonNull<T>> {
    if !start.is_aligned() {
        return Err(Error::invalid(format!(
            "memory for {} must be aligned to {} bytes, and {start:p} is not; copy it",
            T::DTYPE,
            align_of::<T>()
        )));
    }
    NonNull::new(start).ok_or_else(|| Error::invalid("the pointer to an array's elements is null"))
}

/// Refuses a packed `layout` of `T` that does not fit `available` bytes from `offset` on.
fn check_byte_count<T: Element>(layout: &Layout, offset: usize, available: usize) -> Result<()> {
    let needed = offset as u128 + layout.len() as u128 * size_of::<T>() as u128;
    if needed > available as u128 {
        return Err(Error::invalid(format!(
            "a {} array of shape {:?} at byte {offset} needs {needed} bytes, but there are {available}",
            T::DTYPE,
            layout.shape()
        )));
    }
    Ok(())
}

/// The layout of `shape` and `strides` in a storage that starts at their lowest element.
fn layout_of_span<T: Element>(shape: &[usize], strides: &[isize]) -> Result<Layout> {
    if shape.len() != strides.len() {
        return Err(Error::invalid(format!("the shape {shape:?} and the strides {strides:?} differ in number")));
    }
    if shape.contains(&0) {
        return Layout::packed(shape, Order::RowMajor);
    }

    // The stride of an axis of length 1 is never taken, and other libraries leave any value there.
    let mut strides = strides.to_vec();
    let most_elements = isize::MAX as usize / size_of::<T>();
    for (stride, &len) in strides.iter_mut().zip(shape) {
        if len == 1 && stride.unsigned_abs() > most_elements {
            *stride = 0;
        }
    }

    let reach = Layout::new(shape.to_vec(), strides.clone(), 0)?.reach();
    if reach.end() - reach.start() >= most_elements as i128 {
        let what = format!("the span in bytes of a {} array of shape {shape:?} with strides {strides:?}", T::DTYPE);
        return Err(Error::Overflow { what, target: "isize" });
    }
    Layout::new(shape.to_vec(), strides, reach.start().unsigned_abs() as usize)
}
