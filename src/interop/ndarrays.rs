//! Conversions to and from ndarray, which hand memory over and copy only where they say so.

use ndarray::{
    Array, ArrayBase, ArrayD, ArrayViewD, ArrayViewMutD, Axis, Dimension, IxDyn, RawData, ShapeBuilder, Slice,
};

use crate::array::{HostBlock, RawArray};
use crate::layout::Layout;
use crate::{Element, Error, HostView, HostViewMut, NDArray, Result};

/// Why every shape of ndarray's makes a [`Layout`].
const SAME_BOUND: &str = "ndarray keeps the same bound on shapes";

/// Takes over the allocation, whatever the strides. Only axes that interleave, as no safe code of ndarray makes them, are copied.
impl<T: Element, D: Dimension> From<Array<T, D>> for NDArray<T> {
    fn from(array: Array<T, D>) -> Self {
        let layout = Layout::new(array.shape().to_vec(), array.strides().to_vec(), 0).expect(SAME_BOUND);
        if layout.may_repeat() {
            return array.as_standard_layout().into_owned().into();
        }
        let (elements, offset) = array.into_raw_vec_and_offset();
        let layout =
            Layout::new(layout.shape().to_vec(), layout.strides().to_vec(), offset.unwrap_or(0)).expect(SAME_BOUND);
        Self::from_raw(RawArray::from_host(HostBlock::from_vec(elements), layout))
    }
}

/// Hands over the host allocation, downloading first if it is stale. An array with gaps, or in another owner's memory, is copied.
impl<T: Element> TryFrom<NDArray<T>> for ArrayD<T> {
    type Error = Error;

    fn try_from(array: NDArray<T>) -> Result<Self> {
        let forwards = without_negative_strides(array.raw().layout());
        let Some(range) = forwards.dense_range().filter(|range| !range.is_empty()) else {
            return Ok(ArrayViewD::from(array.host()?).to_owned());
        };
        let (block, layout) = array.into_raw().into_host()?;
        let (elements, skipped) = block.into_vec();

        // The run of elements becomes a row-major array with its axes in memory order, and then each axis goes to its place.
        let slowest_first: Vec<usize> = forwards.fastest_first().into_iter().rev().collect();
        let lengths: Vec<usize> = slowest_first.iter().map(|&axis| layout.shape()[axis]).collect();
        let mut places: Vec<usize> = (0..lengths.len()).collect();
        places.sort_by_key(|&place| slowest_first[place]);
        let packed = Array::from_vec(elements)
            .slice_axis_move(Axis(0), Slice::from(skipped + range.start..skipped + range.end))
            .into_shape_with_order(lengths)
            .expect("a dense run takes any shape of its length");
        Ok(restore_directions(packed.permuted_axes(places), &layout))
    }
}

impl<'a, T: Element> From<HostView<'a, T>> for ArrayViewD<'a, T> {
    fn from(view: HostView<'a, T>) -> Self {
        let (storage, layout) = view.parts();
        let (shape, start) = strided_shape(layout);
        let forwards = Self::from_shape(shape, &storage[start..]).expect("a layout stays in its storage");
        restore_directions(forwards, layout)
    }
}

impl<'a, T: Element> From<HostViewMut<'a, T>> for ArrayViewMutD<'a, T> {
    fn from(view: HostViewMut<'a, T>) -> Self {
        let (storage, layout) = view.parts();
        let (shape, start) = strided_shape(layout);
        // SAFETY: a writable layout stays in its storage, which is borrowed for `'a`, and repeats no element. The checked
        // constructor would refuse strides that interleave without overlapping.
        let forwards = unsafe { Self::from_shape_ptr(shape, storage[start..].as_mut_ptr()) };
        restore_directions(forwards, layout)
    }
}

/// `layout` with each axis that runs backwards reversed, since ndarray's constructors take no negative stride.
fn without_negative_strides(layout: &Layout) -> Layout {
    let mut forwards = layout.clone();
    for (axis, &stride) in layout.strides().iter().enumerate() {
        if stride < 0 {
            forwards = forwards.step(axis, -1).expect("the axis exists");
        }
    }
    forwards
}

/// Reverses each axis of `array` that runs backwards in `layout`, which undoes [`without_negative_strides`].
fn restore_directions<S: RawData>(mut array: ArrayBase<S, IxDyn>, layout: &Layout) -> ArrayBase<S, IxDyn> {
    for (axis, &stride) in layout.strides().iter().enumerate() {
        if stride < 0 {
            array.invert_axis(Axis(axis));
        }
    }
    array
}

/// The shape and strides of `layout` with every axis forwards, as ndarray takes them, and where its lowest element lies.
fn strided_shape(layout: &Layout) -> (ndarray::StrideShape<IxDyn>, usize) {
    if layout.len() == 0 {
        return (IxDyn(layout.shape()).into(), 0);
    }
    let forwards = without_negative_strides(layout);
    let strides: Vec<usize> = forwards.strides().iter().map(|stride| stride.unsigned_abs()).collect();
    (IxDyn(layout.shape()).strides(IxDyn(&strides)), forwards.offset())
}
