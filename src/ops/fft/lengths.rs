//! Giving the input of an FFT the lengths that were asked for, by dropping its end or adding zeros there.

use super::Fft;
use crate::array::{RawArray, RawRef, RawView};
use crate::layout::{Block, axis_flags};
use crate::{ArrayRef, Complex32, Complex64, DType, Device, Element, Error, Result};

impl Fft {
    pub(in crate::ops) fn has_lengths(&self) -> bool {
        self.lengths.is_some()
    }

    /// Checks the axes and their lengths, and returns `shape` with those lengths.
    pub(in crate::ops) fn transformed_shape(&self, shape: &[usize]) -> Result<Vec<usize>> {
        axis_flags(shape, &self.axes)?;
        let mut shape = shape.to_vec();
        let Some(lengths) = &self.lengths else { return Ok(shape) };

        let axes = &self.axes;
        if lengths.len() != axes.len() {
            return Err(Error::invalid(format!(
                "the FFT's axes {axes:?} and its lengths {lengths:?} differ in number"
            )));
        }
        for (&axis, &len) in axes.iter().zip(lengths) {
            if len == 0 {
                return Err(Error::invalid(format!("the FFT's length along axis {axis} must be at least 1")));
            }
            shape[axis] = len;
        }
        Ok(shape)
    }
}

/// The part of `array` that lies within `shape`.
pub(super) fn truncated<'a>(array: &'a RawRef, shape: &[usize]) -> Result<RawView<'a>> {
    let common = array.shape().iter().zip(shape).map(|(&old, &new)| old.min(new)).collect();
    array.block(&Block { start: vec![0; shape.len()], shape: common })
}

/// `array` with exactly `shape`. That is a view, unless zeros must be added, which is done on `device`.
pub(super) fn resized<'a>(array: &'a RawRef, shape: &[usize], device: &Device) -> Result<RawView<'a>> {
    let kept = truncated(array, shape)?;
    if kept.shape() == shape {
        return Ok(kept);
    }
    let mut padded = RawArray::zeros(array.dtype(), array.layout().packed_like(shape)?, Some(device.clone()))?;
    pad_into(&kept, &mut padded)?;
    Ok(padded.into())
}

/// Copies `input` to the start of each axis of `output`, which is no shorter, and fills the rest with zeros.
pub(super) fn pad_into(input: &RawRef, output: &mut RawRef) -> Result<()> {
    match input.dtype() {
        DType::F32 => pad_typed::<f32>(input.typed(), output.typed_mut()),
        DType::F64 => pad_typed::<f64>(input.typed(), output.typed_mut()),
        DType::C32 => pad_typed::<Complex32>(input.typed(), output.typed_mut()),
        _ => pad_typed::<Complex64>(input.typed(), output.typed_mut()),
    }
}

fn pad_typed<T: Element>(input: &ArrayRef<T>, output: &mut ArrayRef<T>) -> Result<()> {
    // The copy comes first, since it takes an output without a device to the input's.
    output.view_mut().corner(input.shape())?.assign(input)?;

    let mut rest = output.view_mut();
    for (axis, &len) in input.shape().iter().enumerate() {
        if len < rest.shape()[axis] {
            rest.view_mut().slice(axis, len..)?.assign(T::default())?;
            rest = rest.slice(axis, ..len)?;
        }
    }
    Ok(())
}
