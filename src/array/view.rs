//! Parts and rearrangements of an array that share its elements, on the host and on the device.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeBounds};

use super::{ArrayRef, Element, NDArray, RawView, RawViewMut};
use crate::layout::{Block, Extents, Layout, Subscript, check_axis};
use crate::{Error, Result, Shape};

/// A read-only view of an array. Each method narrows or rearranges it, and none copies or transfers anything.
///
/// ```
/// let a = larmor::NDArray::from_fn([3, 4], |i| (10 * i[0] + i[1]) as u32)?;
/// let corner = a.view().slice(0, 1..)?.step(1, -2)?; // NumPy's a[1:, ::-2]
/// assert_eq!(corner.to_vec()?, [13, 11, 23, 21]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone)]
pub struct View<'a, T> {
    raw: RawView<'a>,
    borrow: PhantomData<&'a T>,
}

/// A writable view of an array, which has one at a time:
///
/// ```compile_fail,E0499
/// let mut a = larmor::NDArray::<f32>::zeros([4])?;
/// let mut left = a.view_mut().slice(0, ..2)?;
/// let right = a.view_mut().slice(0, 2..)?;
/// left.host_mut()?;
/// # Ok::<(), larmor::Error>(())
/// ```
pub struct ViewMut<'a, T> {
    raw: RawViewMut<'a>,
    borrow: PhantomData<&'a mut T>,
}

/// Taking views.
impl<T: Element> ArrayRef<T> {
    /// A view of the whole array, from which to take [slices and more](View).
    pub fn view(&self) -> View<'_, T> {
        View { raw: self.raw().view(), borrow: PhantomData }
    }

    /// A writable view of the whole array.
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        ViewMut { raw: self.raw_mut().view_mut(), borrow: PhantomData }
    }

    /// A view of the part that `subscripts` pick, as NumPy's indexing does. [`s!`](crate::s) writes them: `a.at(s![1..-1, 0])?`.
    ///
    /// # Errors
    /// If an index is beyond its axis, a step is 0, there are more subscripts than axes, or `...` comes twice.
    #[doc(alias = "slice", alias = "getitem")]
    pub fn at(&self, subscripts: impl AsRef<[Subscript]>) -> Result<View<'_, T>> {
        self.view().rearrange(|layout| layout.subscript(subscripts.as_ref()))
    }

    /// A writable view of the part that `subscripts` pick, as NumPy's indexing does. [`s!`](crate::s) writes them:
    /// `a.at_mut(s![1..-1, 0])?.assign(0.0)?`.
    ///
    /// # Errors
    /// If an index is beyond its axis, a step is 0, there are more subscripts than axes, or `...` comes twice.
    #[doc(alias = "slice_mut", alias = "setitem")]
    pub fn at_mut(&mut self, subscripts: impl AsRef<[Subscript]>) -> Result<ViewMut<'_, T>> {
        self.view_mut().rearrange(|layout| layout.subscript(subscripts.as_ref()))
    }

    /// A view for each index of `axis`, without that axis. [`stack`](crate::ops::stack) joins them again.
    ///
    /// # Errors
    /// If there is no such axis, or the host has no memory for so many views.
    pub fn unstack(&self, axis: usize) -> Result<Vec<View<'_, T>>> {
        let len = check_axis(self.shape(), axis)?;
        let bytes = len.saturating_mul(size_of::<View<T>>());
        let mut views = Vec::new();
        views.try_reserve_exact(len).map_err(|_| Error::host_out_of_memory(bytes))?;
        for index in 0..len {
            views.push(self.view().index_axis(axis, index)?);
        }
        Ok(views)
    }
}

/// Implements what [`View`] and [`ViewMut`] have in common.
macro_rules! view_methods {
    ($View:ident) => {
        impl<T: Element> $View<'_, T> {
            /// Replaces the layout with what `change` makes of it. Panics if that leaves the storage, or would let
            /// one element be written under two indices.
            pub(crate) fn relayout(self, change: impl FnOnce(Layout) -> Result<Layout>) -> Result<Self> {
                Ok(Self { raw: self.raw.relayout(change)?, borrow: PhantomData })
            }

            /// Applies one of [`Layout`]'s own methods, whose results need no check.
            fn rearrange(self, change: impl FnOnce(Layout) -> Result<Layout>) -> Result<Self> {
                Ok(Self { raw: self.raw.relayout_unchecked(change)?, borrow: PhantomData })
            }

            /// Keeps the elements in `block`.
            pub(crate) fn block(self, block: &Block) -> Result<Self> {
                self.rearrange(|layout| layout.block(block))
            }

            /// Keeps the first elements of each axis, as many as `shape` says.
            pub(crate) fn corner(self, shape: &[usize]) -> Result<Self> {
                self.block(&Block { start: vec![0; shape.len()], shape: shape.to_vec() })
            }

            /// Keeps `range` of `axis`.
            ///
            /// # Errors
            /// If there is no such axis, or the range goes beyond it or ends before it starts.
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                self.rearrange(|layout| layout.slice(axis, range.start_bound().cloned(), range.end_bound().cloned()))
            }

            /// Keeps every `step`th element of `axis`, backwards from the last if `step` is negative.
            ///
            /// # Errors
            /// If there is no such axis, or `step` is 0.
            pub fn step(self, axis: usize, step: isize) -> Result<Self> {
                self.rearrange(|layout| layout.step(axis, step))
            }

            /// Reverses `axis`.
            ///
            /// # Errors
            /// If there is no such axis.
            pub fn flip(self, axis: usize) -> Result<Self> {
                self.step(axis, -1)
            }

            /// Keeps one `index` of `axis`, and drops the axis.
            ///
            /// # Errors
            /// If there is no such axis, or `index` is beyond it.
            pub fn index_axis(self, axis: usize, index: usize) -> Result<Self> {
                self.rearrange(|layout| layout.index_axis(axis, index))
            }

            /// Reorders the axes: axis `i` of the result is `axes[i]`.
            ///
            /// # Errors
            /// Unless `axes` names each axis once.
            pub fn permute(self, axes: &[usize]) -> Result<Self> {
                self.rearrange(|layout| layout.permute(axes))
            }

            /// Swaps the last two axes, which transposes each matrix of a batch.
            ///
            /// # Errors
            /// If there are fewer than two axes.
            #[doc(alias = "matrix_transpose")]
            pub fn transpose(self) -> Result<Self> {
                let mut axes: Vec<usize> = (0..self.rank().max(2)).collect();
                axes[self.rank().saturating_sub(2)..].reverse();
                self.permute(&axes)
            }

            /// Keeps one diagonal of each matrix in the last two axes, as the last axis: the one on which `column - row` is `offset`.
            /// It is empty if the matrices do not reach so far.
            ///
            /// # Errors
            /// If there are fewer than two axes.
            pub fn diagonal(self, offset: isize) -> Result<Self> {
                self.rearrange(|layout| layout.diagonal(offset))
            }

            /// Gives the elements another shape, without a copy. They are read and placed in that shape's order, as by NumPy's
            /// `reshape` with its `order`.
            ///
            /// # Errors
            /// If the shape has another number of elements, or no strides can express it.
            pub fn reshape(self, shape: impl Into<Shape>) -> Result<Self> {
                let shape = shape.into();
                self.rearrange(|layout| layout.reshape(shape.lengths(), shape.order()))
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
                Self { raw: self.raw.squeeze(), borrow: PhantomData }
            }
        }

        impl<T: Element> AsRef<ArrayRef<T>> for $View<'_, T> {
            fn as_ref(&self) -> &ArrayRef<T> {
                self
            }
        }

        impl<T: Element> Deref for $View<'_, T> {
            type Target = ArrayRef<T>;

            fn deref(&self) -> &ArrayRef<T> {
                // SAFETY: a view is made only of an array of `T`.
                unsafe { ArrayRef::from_raw_ref(&self.raw) }
            }
        }
    };
}

view_methods!(View);
view_methods!(ViewMut);

impl<'a, T: Element> View<'a, T> {
    /// The view without its element type.
    pub(crate) fn into_raw(self) -> RawView<'a> {
        self.raw
    }

    /// Forgets the borrow, for a type that cannot name its lifetime.
    ///
    /// # Safety
    /// Once the borrow has ended, the view and its clones may be dropped, but their elements must not be reached.
    pub(crate) unsafe fn without_lifetime(self) -> View<'static, T> {
        // SAFETY: the caller's promise.
        View { raw: unsafe { self.raw.without_lifetime() }, borrow: PhantomData }
    }

    /// A view of the part that `subscripts` pick, as [`ArrayRef::at`] gives, but which may outlive this view.
    ///
    /// # Errors
    /// If an index is beyond its axis, a step is 0, there are more subscripts than axes, or `...` comes twice.
    pub fn at(&self, subscripts: impl AsRef<[Subscript]>) -> Result<Self> {
        self.clone().rearrange(|layout| layout.subscript(subscripts.as_ref()))
    }

    /// Repeats the elements to fill `shape`, by NumPy's rule. Such a view cannot be written:
    ///
    /// ```compile_fail,E0596
    /// let mut a = larmor::NDArray::<f32>::zeros([4])?;
    /// a.view().broadcast(&[3, 4])?.host_mut()?;
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the view's shape does not broadcast to `shape`, or that has more elements than an `isize` counts.
    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        self.rearrange(|layout| layout.broadcast(shape))
    }
}

impl<T: Element> DerefMut for ViewMut<'_, T> {
    fn deref_mut(&mut self) -> &mut ArrayRef<T> {
        // SAFETY: a view is made only of an array of `T`.
        unsafe { ArrayRef::from_raw_mut(&mut self.raw) }
    }
}

/// A view that owns its elements, so that an operator can either borrow an array or keep it.
impl<T: Element> From<NDArray<T>> for View<'_, T> {
    fn from(array: NDArray<T>) -> Self {
        Self { raw: array.into_raw().into(), borrow: PhantomData }
    }
}

macro_rules! views_from_references {
    ($($array:ty),*) => {$(
        impl<'a, T: Element> From<&'a $array> for View<'a, T> {
            fn from(array: &'a $array) -> Self {
                array.view()
            }
        }
    )*};
}
views_from_references!(ArrayRef<T>, NDArray<T>, View<'_, T>);
