//! Brings any view into the one form that both back ends sort: lines in an array without gaps.
//!
//! Lines are *interleaved* where a faster axis runs across them, as the columns of a row-major matrix are.

use super::gpu::LONGEST_TILE;
use crate::array::{Placement, RawArray, RawRef, RawView};
use crate::error::check_limit;
use crate::layout::{Layout, merged_loops};
use crate::ops::expr::convert;
use crate::{DType, Device, Result};

/// Which results of a sort are to be made.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Wanted {
    Values,
    Indices,
    Both,
}

impl Wanted {
    pub fn has_values(self) -> bool {
        self != Self::Indices
    }

    pub fn has_indices(self) -> bool {
        self != Self::Values
    }
}

/// The device that works on `operands`. If that is a GPU, it must have their types.
pub(super) fn checked_device<const N: usize>(operands: [&RawRef; N]) -> Result<Device> {
    let device = Placement::of(operands)?.device();
    if device.as_gpu().is_some() {
        for operand in operands {
            operand.dtype().wgsl()?;
        }
    }
    Ok(device)
}

/// Refuses a line of `len` elements if their indices would not fit the result's type.
pub(super) fn check_index_range(len: usize) -> Result<()> {
    check_limit("the number of elements that u32 indices count through", len as u64, u32::MAX.into())
}

/// The lines of an array.
pub(super) struct Lines<'a> {
    /// The elements, without gaps, and of 4 or 8 bytes each.
    pub array: RawView<'a>,
    pub count: usize,
    pub len: usize,
    /// The distance between a line's elements, which is also how many lines are interleaved. It is 1 on the CPU, and for lines that
    /// are longer than a GPU's tile.
    pub step: usize,
    /// The axes that a line runs along.
    axes: Vec<usize>,
    /// All axes in the sequence that they have in memory.
    fastest_first: Vec<usize>,
}

impl<'a> Lines<'a> {
    /// The lines along `axes` of an `array` that is not empty. It is copied unless `device` can sort them where they lie. Along
    /// several axes, a line has its elements in any order.
    pub fn new(array: &'a RawRef, axes: &[usize], device: &Device) -> Result<Self> {
        let layout = array.layout();
        let len: usize = axes.iter().map(|&axis| array.shape()[axis]).product();
        let (along, across): (Vec<usize>, Vec<usize>) =
            layout.fastest_first().into_iter().partition(|axis| axes.contains(axis));

        let loops = merged_loops(array.shape(), &[layout.strides()], along.iter().copied());
        let own_step = loops.first().map_or(1, |each| each.strides[0]);
        let may_interleave = device.as_gpu().is_some() && len <= LONGEST_TILE;
        let dtype = widened(array.dtype());
        let is_usable = dtype == array.dtype()
            && layout.dense_range().is_some()
            && loops.len() <= 1
            && (own_step == 1 || may_interleave);

        let step = if is_usable { own_step } else { 1 };
        let is_faster = |&axis: &usize| is_usable && array.shape()[axis] > 1 && layout.strides()[axis] < step;
        let (faster, slower): (Vec<usize>, Vec<usize>) = across.into_iter().partition(is_faster);
        let fastest_first = [faster, along, slower].concat();

        let mut packed = array.view();
        if !is_usable {
            let packed_layout = Layout::packed_in_sequence(array.shape(), &fastest_first)?;
            let mut copy = RawArray::zeros(dtype, packed_layout, array.mirror().device())?;
            convert(array, &mut copy)?;
            packed = copy.into();
        }
        Ok(Self {
            array: packed,
            count: layout.len() / len,
            len,
            step: step as usize,
            axes: axes.to_vec(),
            fastest_first,
        })
    }

    /// Zeros for a result whose lines lie as these do, but have `len` elements. Those run along the first of the lines' axes, and the
    /// others have length 1.
    pub fn zeros(&self, dtype: DType, len: usize) -> Result<RawArray> {
        let mut shape = self.array.shape().to_vec();
        for &axis in &self.axes {
            shape[axis] = 1;
        }
        shape[self.axis()] = len;
        RawArray::zeros(dtype, Layout::packed_in_sequence(&shape, &self.fastest_first)?, self.array.mirror().device())
    }

    /// The axis that a result's lines run along.
    pub fn axis(&self) -> usize {
        self.axes[0]
    }

    /// Goes on with a `result`, which was made by [`Self::zeros`], in place of the elements.
    pub fn replace(&mut self, result: RawArray) {
        self.len = result.shape()[self.axis()];
        self.array = result.into();
    }
}

/// The type that elements of `dtype` are sorted as, so that kernels are compiled for two sizes only.
fn widened(dtype: DType) -> DType {
    if dtype.size() < 4 { DType::I32 } else { dtype }
}
