//! What a scan and its image are: their arrays, the names of their axes, and what else is known of them.

pub(crate) mod acquisition;
pub(crate) mod axes;
pub(crate) mod description;
pub(crate) mod echo_position;
pub(crate) mod field_map;
pub(crate) mod fitting;
pub(crate) mod frame_log;
pub(crate) mod gaps;
pub(crate) mod image;
pub(crate) mod layout;
pub(crate) mod map_axes;
pub(crate) mod metadata;
pub(crate) mod readout;
pub(crate) mod readout_log;
mod series;
pub(crate) mod stored;

use crate::mri::{Axis, AxisNames};
use crate::{ArrayRef, Complex32, Element, Error, NDArray, Result, View};

/// One `index` of `axis` of an `array` whose axes are `axes`, without that axis.
fn pick<'a>(array: &'a ArrayRef<Complex32>, axes: &AxisNames, axis: Axis, index: usize) -> Result<View<'a, Complex32>> {
    match axes.position(axis) {
        Some(position) => array.view().index_axis(position, index),
        None if index == 0 => Ok(array.view()),
        None => Err(Error::invalid(format!("the axes {axes} have no '{axis}', so there is no number {index} of it"))),
    }
}

/// A copy of what `cuts` leave of `array`, if there is an array.
pub(crate) fn copy_of_part<T: Element>(
    array: Option<&NDArray<T>>,
    cuts: &[description::Cut],
) -> Result<Option<NDArray<T>>> {
    let Some(array) = array else { return Ok(None) };
    let mut part = array.view();
    for cut in cuts {
        // An axis of length 1 stands for all of its indices.
        if part.shape().get(cut.axis).is_some_and(|&len| len > 1) {
            part = part.slice(cut.axis, cut.range.clone())?;
        }
    }
    part.copy().map(Some)
}
