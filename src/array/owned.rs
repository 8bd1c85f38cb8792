//! The array that owns its elements.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::{ArrayRef, Element, HostBlock, RawArray, cast};
use crate::layout::{Extents, Layout};
use crate::{Device, Order, Result, Shape};

/// An N-dimensional array that owns its elements, and mirrors them to its device when they are needed there.
///
/// It dereferences to [`ArrayRef`], which has most of the methods. It is not `Clone`, because a copy can fail: use
/// [`copy`](ArrayRef::copy).
///
/// ```
/// use larmor::{Device, NDArray};
/// let a = NDArray::from_fn([2, 3], |i| (10 * i[0] + i[1]) as f32)?.on(&Device::auto()?);
/// let doubled = (&a * 2.0).eval()?;
/// assert_eq!(doubled.host()?[[1, 2]], 24.0);
/// # Ok::<(), larmor::Error>(())
/// ```
pub struct NDArray<T> {
    raw: RawArray,
    element: PhantomData<T>,
}

impl<T: Element> NDArray<T> {
    /// Gives `raw` its element type. Panics if that is not `T`.
    pub(crate) fn from_raw(raw: RawArray) -> Self {
        assert_eq!(raw.dtype(), T::DTYPE);
        Self { raw, element: PhantomData }
    }

    /// The array without its element type.
    pub(crate) fn into_raw(self) -> RawArray {
        self.raw
    }

    /// Zeros in a packed `layout`, as an operation's result starts out.
    pub(crate) fn zeros_in(layout: Layout, device: Option<Device>) -> Result<Self> {
        RawArray::zeros(T::DTYPE, layout, device).map(Self::from_raw)
    }

    /// An array of zeros. They take no memory until they are used, and reach a GPU without an upload.
    ///
    /// # Errors
    /// If the array's size in bytes does not fit an `isize`.
    pub fn zeros(shape: impl Into<Shape>) -> Result<Self> {
        Self::zeros_in(Layout::of_shape(&shape.into())?, None)
    }

    /// Zeros with the shape, memory order and device of `other`, whose element type may differ.
    ///
    /// # Errors
    /// If the array's size in bytes does not fit an `isize`.
    pub fn zeros_like<U: Element>(other: &ArrayRef<U>) -> Result<Self> {
        Self::zeros_in(other.raw().layout().packed_like(other.shape())?, other.device())
    }

    /// An array with `value` everywhere.
    ///
    /// # Errors
    /// If the array's size in bytes does not fit an `isize`, or the host has no memory for it.
    pub fn full(shape: impl Into<Shape>, value: T) -> Result<Self> {
        let mut array = Self::zeros(shape)?;
        array.host_mut()?.storage().fill(value);
        Ok(array)
    }

    /// An array of ones, on the host. [`ones_like`](Self::ones_like) makes them on a GPU.
    ///
    /// # Errors
    /// If the array's size in bytes does not fit an `isize`, or the host has no memory for it.
    pub fn ones(shape: impl Into<Shape>) -> Result<Self> {
        Self::full(shape, cast(1u8))
    }

    /// Takes `elements`, which are in the shape's memory order, without a copy.
    ///
    /// ```
    /// use larmor::{NDArray, Order};
    /// let a = NDArray::from_vec(([2, 2], Order::ColumnMajor), vec![1, 2, 3, 4])?;
    /// assert_eq!(a.host()?[[0, 1]], 3);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are more or fewer elements than the shape has.
    pub fn from_vec(shape: impl Into<Shape>, elements: Vec<T>) -> Result<Self> {
        let layout = Layout::of_shape(&shape.into())?;
        layout.check_len(elements.len())?;
        Ok(Self::from_raw(RawArray::from_host(HostBlock::from_vec(elements), layout)))
    }

    /// An array of what `element` returns for each index. It is called in memory order.
    ///
    /// # Errors
    /// If the array's size in bytes does not fit an `isize`, or the host has no memory for it.
    pub fn from_fn(shape: impl Into<Shape>, mut element: impl FnMut(&[usize]) -> T) -> Result<Self> {
        let shape = shape.into();
        let lengths = shape.lengths();
        let mut array = Self::zeros(shape.clone())?;
        let axes = shape.order().fastest_first(lengths.len());
        let mut index = vec![0; lengths.len()];
        for slot in array.host_mut()?.storage() {
            *slot = element(&index);

            // Counts up, and carries into the slower axes.
            for &axis in &axes {
                index[axis] += 1;
                if index[axis] < lengths[axis] {
                    break;
                }
                index[axis] = 0;
            }
        }
        Ok(array)
    }

    /// Places the array on `device`, where operations on it then run. Nothing moves until one does.
    #[must_use]
    pub fn on(self, device: &Device) -> Self {
        Self { raw: self.raw.on(device), element: PhantomData }
    }

    /// Gives the elements another shape, without a copy. See [`View::reshape`](crate::View::reshape).
    ///
    /// # Errors
    /// If the shape has another number of elements, or no strides can express it.
    pub fn reshape(self, shape: impl Into<Shape>) -> Result<Self> {
        let shape = shape.into();
        self.rearrange(|layout| layout.reshape(shape.lengths(), shape.order()))
    }

    /// Reorders the axes without a copy: axis `i` of the result is `axes[i]`.
    ///
    /// # Errors
    /// Unless `axes` names each axis once.
    pub fn permute(self, axes: &[usize]) -> Result<Self> {
        self.rearrange(|layout| layout.permute(axes))
    }

    /// Moves the axis `from` to the place `to`, or each of a list of axes to its place. The others keep their sequence.
    ///
    /// # Errors
    /// If an axis or a place is missing or named twice, or there are more or fewer places than axes.
    pub fn moveaxis(self, from: impl Extents, to: impl Extents) -> Result<Self> {
        self.rearrange(|layout| layout.move_axes(from.extents(), to.extents()))
    }

    /// Adds an axis of length 1, which becomes axis `axis`.
    ///
    /// # Errors
    /// If `axis` is above the number of axes.
    #[doc(alias = "expand_dims")]
    pub fn insert_axis(self, axis: usize) -> Result<Self> {
        self.rearrange(|layout| layout.insert_axis(axis))
    }

    /// Drops one axis of length 1, or a list of them.
    ///
    /// # Errors
    /// If an axis is missing, is named twice, or has another length.
    pub fn squeeze_axes(self, axes: impl Extents) -> Result<Self> {
        self.rearrange(|layout| layout.squeeze_axes(axes.extents()))
    }

    /// Drops every axis of length 1.
    #[must_use]
    pub fn squeeze(self) -> Self {
        Self::from_raw(self.raw.squeeze())
    }

    /// Applies one of [`Layout`]'s own methods, whose results need no check.
    fn rearrange(self, change: impl FnOnce(Layout) -> Result<Layout>) -> Result<Self> {
        self.raw.relayout_unchecked(change).map(Self::from_raw)
    }

    /// The elements in `order`. The array's own allocation is reused if they already lie so. Another owner's memory is copied.
    ///
    /// # Errors
    /// If the host has no memory for the elements, or the download fails.
    pub fn into_vec(self, order: Order) -> Result<Vec<T>> {
        if !self.is_packed(order) || self.is_empty() {
            return self.host()?.collect_in(order);
        }
        let (block, layout) = self.raw.into_host()?;
        let (mut elements, skipped) = block.into_vec();
        elements.drain(..skipped + layout.offset());
        elements.truncate(layout.len());
        Ok(elements)
    }
}

impl<T: Element> AsRef<ArrayRef<T>> for NDArray<T> {
    fn as_ref(&self) -> &ArrayRef<T> {
        self
    }
}

impl<T: Element> Deref for NDArray<T> {
    type Target = ArrayRef<T>;

    fn deref(&self) -> &ArrayRef<T> {
        // SAFETY: `from_raw` has checked the type.
        unsafe { ArrayRef::from_raw_ref(&self.raw) }
    }
}

impl<T: Element> DerefMut for NDArray<T> {
    fn deref_mut(&mut self) -> &mut ArrayRef<T> {
        // SAFETY: `from_raw` has checked the type.
        unsafe { ArrayRef::from_raw_mut(&mut self.raw) }
    }
}
