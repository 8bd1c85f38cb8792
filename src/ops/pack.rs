//! Arrays of unequal shapes in one.

use crate::array::Placement;
use crate::layout::Layout;
use crate::{ArrayRef, Device, Element, Error, NDArray, Order, Result, View, ViewMut};

/// Arrays of any shapes, one after another in one array, so that they take one buffer and one transfer.
///
/// A kernel finds them through a [table of their layouts](super::Launch::layouts).
///
/// ```
/// use larmor::{NDArray, ops::Pack};
/// let small = NDArray::full([2, 2], 1.0f32)?;
/// let large = NDArray::full([3, 5], 2.0f32)?;
/// let mut pack = Pack::new(&[&small, &large])?;
/// pack.elements_mut().update(|x| -x)?;
/// assert_eq!(pack.get(1)?.host()?[[2, 4]], -2.0);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Debug)]
pub struct Pack<T: Element> {
    elements: NDArray<T>,
    /// Where each array lies among the elements.
    layouts: Vec<Layout>,
}

impl<T: Element> Pack<T> {
    /// Copies `arrays` into a new pack, each in its own memory order.
    ///
    /// # Errors
    /// If the arrays are on two GPUs, there is no memory for them all in one array, or their GPU is lost.
    pub fn new(arrays: &[&ArrayRef<T>]) -> Result<Self> {
        let total = arrays.iter().fold(0usize, |total, array| total.saturating_add(array.len()));
        let placement = Placement::of(arrays.iter().map(|array| array.raw()))?;
        let elements = NDArray::zeros_in(Layout::packed(&[total], Order::RowMajor)?, placement.0)?;

        let mut pack = Self { elements, layouts: Vec::new() };
        let mut offset = 0;
        for (index, &array) in arrays.iter().enumerate() {
            let strides = array.raw().layout().packed_like(array.shape())?.strides().to_vec();
            pack.layouts.push(Layout::new(array.shape().to_vec(), strides, offset)?);
            pack.get_mut(index)?.assign(array)?;
            offset += array.len();
        }
        Ok(pack)
    }

    /// Places all the arrays on `device`.
    #[must_use]
    pub fn on(self, device: &Device) -> Self {
        Self { elements: self.elements.on(device), ..self }
    }

    /// The number of arrays.
    pub fn len(&self) -> usize {
        self.layouts.len()
    }

    /// Whether the pack has no arrays.
    pub fn is_empty(&self) -> bool {
        self.layouts.is_empty()
    }

    /// A view of array number `index`.
    ///
    /// # Errors
    /// If `index` is not below the [number of arrays](Self::len).
    pub fn get(&self, index: usize) -> Result<View<'_, T>> {
        let layout = self.layout_of(index)?;
        self.elements.view().relayout(|_| Ok(layout))
    }

    /// A writable view of array number `index`.
    ///
    /// # Errors
    /// If `index` is not below the [number of arrays](Self::len).
    pub fn get_mut(&mut self, index: usize) -> Result<ViewMut<'_, T>> {
        let layout = self.layout_of(index)?;
        self.elements.view_mut().relayout(|_| Ok(layout))
    }

    fn layout_of(&self, index: usize) -> Result<Layout> {
        self.layouts.get(index).cloned().ok_or(Error::OutOfRange { index: index as i128, axis: 0, len: self.len() })
    }

    /// The elements of all the arrays, as one axis.
    pub fn elements(&self) -> &ArrayRef<T> {
        &self.elements
    }

    /// The elements of all the arrays, as one axis, for writing.
    pub fn elements_mut(&mut self) -> &mut ArrayRef<T> {
        &mut self.elements
    }

    pub(super) fn layouts(&self) -> &[Layout] {
        &self.layouts
    }
}
