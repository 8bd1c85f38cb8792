//! Indexing and iterating elements that are known to be current on the host.

use std::ops::{Index, IndexMut};

use super::Element;
use crate::layout::{Layout, Loop, merged_loops, offset_at};
use crate::{Error, Order, Result};

/// An array's elements on the host, from [`ArrayRef::host`](crate::ArrayRef::host).
///
/// Index it with `[i, j, k]` or a slice of indices. Indexing out of bounds panics.
#[derive(Clone, Copy)]
pub struct HostView<'a, T> {
    storage: &'a [T],
    layout: &'a Layout,
}

/// An array's elements on the host, writable, from [`ArrayRef::host_mut`](crate::ArrayRef::host_mut).
pub struct HostViewMut<'a, T> {
    storage: &'a mut [T],
    layout: &'a Layout,
}

impl<'a, T: Element> HostView<'a, T> {
    pub(crate) fn new(storage: &'a [T], layout: &'a Layout) -> Self {
        Self { storage, layout }
    }

    /// All of the storage, and where the view's elements lie in it.
    pub(crate) fn parts(self) -> (&'a [T], &'a Layout) {
        (self.storage, self.layout)
    }

    /// The length of each axis.
    pub fn shape(&self) -> &'a [usize] {
        self.layout.shape()
    }

    /// The element at `index`, if there is one.
    pub fn get(&self, index: &[usize]) -> Option<&'a T> {
        self.layout.position(index).map(|position| &self.storage[position])
    }

    /// The elements in memory order, if they lie without gaps.
    pub fn as_slice(&self) -> Option<&'a [T]> {
        self.layout.dense_range().map(|range| &self.storage[range])
    }

    /// The elements in row-major order of their indices.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = T> + use<'a, T> {
        self.iter_in(Order::RowMajor)
    }

    /// Copies the elements in `order` of their indices. A broadcast view can have more than memory holds, which must not abort.
    pub(crate) fn collect_in(&self, order: Order) -> Result<Vec<T>> {
        let elements = self.iter_in(order);
        let bytes = elements.len().saturating_mul(size_of::<T>());
        let mut collected = Vec::new();
        collected.try_reserve_exact(elements.len()).map_err(|_| Error::host_out_of_memory(bytes))?;
        collected.extend(elements);
        Ok(collected)
    }

    /// The elements in `order` of their indices.
    pub fn iter_in(&self, order: Order) -> impl ExactSizeIterator<Item = T> + use<'a, T> {
        let (storage, layout) = self.parts();
        let mut outer = merged_loops(layout.shape(), &[layout.strides()], order.fastest_first(layout.shape().len()));
        let inner = if outer.is_empty() { Loop::unit(1) } else { outer.remove(0) };

        let mut position = 0usize;
        let mut row = 0;
        let mut left_in_row = 0;
        (0..layout.len()).map(move |_| {
            if left_in_row == 0 {
                position = layout.offset().wrapping_add_signed(offset_at(&outer, 0, row));
                row += 1;
                left_in_row = inner.len;
            }
            let element = storage[position];
            position = position.wrapping_add_signed(inner.strides[0]);
            left_in_row -= 1;
            element
        })
    }
}

impl<'a, T: Element> HostViewMut<'a, T> {
    pub(crate) fn new(storage: &'a mut [T], layout: &'a Layout) -> Self {
        Self { storage, layout }
    }

    /// All of the storage, which for a newly made array is its elements in memory order.
    pub(crate) fn storage(self) -> &'a mut [T] {
        self.storage
    }

    /// All of the storage, and where the view's elements lie in it.
    pub(crate) fn parts(self) -> (&'a mut [T], &'a Layout) {
        (self.storage, self.layout)
    }

    /// A read-only view of these elements.
    pub fn as_view(&self) -> HostView<'_, T> {
        HostView::new(self.storage, self.layout)
    }

    /// The element at `index`, if there is one.
    pub fn get_mut(&mut self, index: &[usize]) -> Option<&mut T> {
        self.layout.position(index).map(|position| &mut self.storage[position])
    }

    /// The elements in memory order, if they lie without gaps.
    pub fn into_slice(self) -> Option<&'a mut [T]> {
        self.layout.dense_range().map(|range| &mut self.storage[range])
    }
}

/// Where the element at `index` lies in the storage. Panics if there is no such element.
#[inline]
#[track_caller]
fn position(layout: &Layout, index: &[usize]) -> usize {
    match layout.position(index) {
        Some(position) => position,
        None => panic!("index {index:?} is out of bounds for shape {:?}", layout.shape()),
    }
}

impl<T, I: AsRef<[usize]>> Index<I> for HostView<'_, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: I) -> &T {
        &self.storage[position(self.layout, index.as_ref())]
    }
}

impl<T, I: AsRef<[usize]>> Index<I> for HostViewMut<'_, T> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: I) -> &T {
        &self.storage[position(self.layout, index.as_ref())]
    }
}

impl<T, I: AsRef<[usize]>> IndexMut<I> for HostViewMut<'_, T> {
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        &mut self.storage[position(self.layout, index.as_ref())]
    }
}

impl<T> std::fmt::Debug for HostView<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "host view of shape {:?}", self.layout.shape())
    }
}

impl<T> std::fmt::Debug for HostViewMut<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "mutable host view of shape {:?}", self.layout.shape())
    }
}
