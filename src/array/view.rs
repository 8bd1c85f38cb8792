//! Parts and rearrangements of an array that share its elements, on the host and on the device.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, RangeBounds};

use super::{ArrayRef, Element, NDArray, RawArray};
use crate::layout::Layout;
use crate::{Result, Shape};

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
    raw: RawArray,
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
    raw: RawArray,
    borrow: PhantomData<&'a mut T>,
}

macro_rules! view_methods {
    ($View:ident) => {
        impl<T: Element> $View<'_, T> {
            pub(crate) fn new(raw: RawArray) -> Self {
                Self { raw, borrow: PhantomData }
            }

            fn relayout(self, change: impl FnOnce(Layout) -> Result<Layout>) -> Result<Self> {
                self.raw.relayout(change).map(Self::new)
            }

            /// Keeps `range` of `axis`. A range beyond the axis is an error.
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                self.relayout(|layout| layout.slice(axis, range.start_bound().cloned(), range.end_bound().cloned()))
            }

            /// Keeps every `step`th element of `axis`, backwards from the last if `step` is negative.
            pub fn step(self, axis: usize, step: isize) -> Result<Self> {
                self.relayout(|layout| layout.step(axis, step))
            }

            /// Reverses `axis`.
            pub fn flip(self, axis: usize) -> Result<Self> {
                self.step(axis, -1)
            }

            /// Keeps one `index` of `axis`, and drops the axis.
            pub fn index_axis(self, axis: usize, index: usize) -> Result<Self> {
                self.relayout(|layout| layout.index_axis(axis, index))
            }

            /// Reorders the axes: axis `i` of the result is `axes[i]`.
            pub fn permute(self, axes: &[usize]) -> Result<Self> {
                self.relayout(|layout| layout.permute(axes))
            }

            /// Swaps the last two axes, which transposes each matrix of a batch.
            pub fn transpose(self) -> Result<Self> {
                let mut axes: Vec<usize> = (0..self.rank().max(2)).collect();
                axes[self.rank().saturating_sub(2)..].reverse();
                self.permute(&axes)
            }

            /// The same elements under another shape, read and placed in that shape's order, as NumPy's `reshape` with
            /// its `order`. If the strides cannot express it, that is an error and never a copy.
            pub fn reshape(self, shape: impl Into<Shape>) -> Result<Self> {
                let shape = shape.into();
                self.relayout(|layout| layout.reshape(shape.lengths(), shape.order()))
            }

            /// Adds an axis of length 1, which becomes axis `axis`.
            pub fn insert_axis(self, axis: usize) -> Result<Self> {
                self.relayout(|layout| layout.insert_axis(axis))
            }

            /// Drops every axis of length 1.
            #[must_use]
            pub fn squeeze(self) -> Self {
                Self::new(RawArray { layout: self.raw.layout.squeeze(), mirror: self.raw.mirror })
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
                ArrayRef::wrap(&self.raw)
            }
        }
    };
}

view_methods!(View);
view_methods!(ViewMut);

impl<T: Element> View<'_, T> {
    /// Repeats the elements to fill `shape`, by NumPy's rule. Such a view cannot be written:
    ///
    /// ```compile_fail,E0596
    /// let mut a = larmor::NDArray::<f32>::zeros([4])?;
    /// a.view().broadcast(&[3, 4])?.host_mut()?;
    /// # Ok::<(), larmor::Error>(())
    /// ```
    pub fn broadcast(self, shape: &[usize]) -> Result<Self> {
        self.relayout(|layout| layout.broadcast(shape))
    }
}

impl<T: Element> DerefMut for ViewMut<'_, T> {
    fn deref_mut(&mut self) -> &mut ArrayRef<T> {
        ArrayRef::wrap_mut(&mut self.raw)
    }
}

/// A view that owns its elements, so that an operator can either borrow an array or keep it.
impl<T: Element> From<NDArray<T>> for View<'_, T> {
    fn from(array: NDArray<T>) -> Self {
        Self::new(array.into_raw())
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
