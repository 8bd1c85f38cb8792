//! Conversions to and from ndarray, none of which copies.

use ndarray::{
    Array, ArrayBase, ArrayD, ArrayViewD, ArrayViewMutD, Axis, Dimension, IxDyn, RawData, ShapeBuilder, Slice,
};

use crate::array::{HostBlock, RawArray};
use crate::layout::Layout;
use crate::{Element, Error, HostView, HostViewMut, NDArray, Result};

/// Takes over the allocation, whatever the strides.
impl<T: Element, D: Dimension> From<Array<T, D>> for NDArray<T> {
    fn from(array: Array<T, D>) -> Self {
        let (shape, strides) = (array.shape().to_vec(), array.strides().to_vec());
        let (elements, offset) = array.into_raw_vec_and_offset();
        let layout = Layout::new(shape, strides, offset.unwrap_or(0)).expect("ndarray keeps the same bound on shapes");
        Self::from_raw(RawArray::from_host(HostBlock::from_vec(elements), layout))
    }
}

/// Hands over the host allocation, downloading first if it is stale. An array with gaps, which only a sliced ndarray
/// gives, is packed.
impl<T: Element> TryFrom<NDArray<T>> for ArrayD<T> {
    type Error = Error;

    fn try_from(array: NDArray<T>) -> Result<Self> {
        let forwards = forwards(array.raw().layout());
        let Some(range) = forwards.dense_range().filter(|range| !range.is_empty()) else {
            return Ok(ArrayViewD::from(array.host()?).to_owned());
        };
        let (block, layout) = array.into_raw().into_host()?;
        let (elements, skipped) = block.into_vec();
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
        restore_directions(Self::from_shape(shape, &storage[start..]).expect("a layout stays in its storage"), layout)
    }
}

impl<'a, T: Element> From<HostViewMut<'a, T>> for ArrayViewMutD<'a, T> {
    fn from(view: HostViewMut<'a, T>) -> Self {
        let (storage, layout) = view.parts();
        let (shape, start) = strided_shape(layout);
        // SAFETY: a writable layout stays in its storage, which is borrowed for `'a`, and repeats no element. The checked
        // constructor would refuse strides that interleave without overlapping.
        restore_directions(unsafe { Self::from_shape_ptr(shape, storage[start..].as_mut_ptr()) }, layout)
    }
}

/// The same elements with no negative stride, which ndarray's constructors do not take.
fn forwards(layout: &Layout) -> Layout {
    let backwards = (0..layout.shape().len()).filter(|&axis| layout.strides()[axis] < 0);
    backwards.fold(layout.clone(), |layout, axis| layout.step(axis, -1).expect("the axis exists"))
}

fn restore_directions<S: RawData>(mut array: ArrayBase<S, IxDyn>, layout: &Layout) -> ArrayBase<S, IxDyn> {
    (0..array.ndim()).filter(|&axis| layout.strides()[axis] < 0).for_each(|axis| array.invert_axis(Axis(axis)));
    array
}

fn strided_shape(layout: &Layout) -> (ndarray::StrideShape<IxDyn>, usize) {
    if layout.len() == 0 {
        return (IxDyn(layout.shape()).into(), 0);
    }
    let forwards = forwards(layout);
    let strides: Vec<usize> = forwards.strides().iter().map(|stride| stride.unsigned_abs()).collect();
    (IxDyn(layout.shape()).strides(IxDyn(&strides)), forwards.offset())
}
