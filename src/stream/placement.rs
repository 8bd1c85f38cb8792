//! Where a block's result belongs in the whole result.
//!
//! An axis of a result either is one of the input's independent axes, its *origin*, or has none and is the
//! computation's own.

use crate::layout::Block;
use crate::{Error, Result};

/// The place of one block's result among all the results.
pub(super) struct Place {
    /// The index of the result's first element.
    pub start: Vec<usize>,
    /// The shape of all the results together.
    pub whole_shape: Vec<usize>,
}

/// The origin of each axis of a result of `rank`, when the user has not said.
///
/// With as many axes as the input, each is in its place. Otherwise those before the first whole axis count from the front,
/// and those after the last from the back.
pub(super) fn usual_origins(is_whole: &[bool], rank: usize) -> Vec<Option<usize>> {
    let input_rank = is_whole.len();
    if rank == input_rank {
        return (0..rank).map(|axis| (!is_whole[axis]).then_some(axis)).collect();
    }

    let leading = is_whole.iter().position(|&whole| whole).unwrap_or(input_rank);
    let trailing = is_whole.iter().rev().position(|&whole| whole).unwrap_or(0);
    let mut origins = vec![None; rank];
    for (axis, origin) in origins.iter_mut().enumerate() {
        let from_back = rank - axis;
        if axis < leading {
            *origin = Some(axis);
        } else if from_back <= trailing {
            *origin = Some(input_rank - from_back);
        }
    }
    origins
}

/// Places the result of `block`, which has `result_shape` and whose axes have `origins`.
pub(super) fn place(
    origins: &[Option<usize>],
    input_shape: &[usize],
    block: &Block,
    result_shape: &[usize],
) -> Result<Place> {
    let mut place = Place { start: vec![0; result_shape.len()], whole_shape: result_shape.to_vec() };
    let cut_axes: Vec<usize> = (0..input_shape.len()).filter(|&axis| block.shape[axis] < input_shape[axis]).collect();
    if cut_axes.is_empty() {
        return Ok(place);
    }

    let keeps_length =
        |(origin, len): (&Option<usize>, &usize)| origin.is_none_or(|axis| block.shape.get(axis) == Some(len));
    let keeps_lengths = origins.len() == result_shape.len() && origins.iter().zip(result_shape).all(keeps_length);
    let keeps_cut_axes = cut_axes.iter().all(|&axis| origins.contains(&Some(axis)));
    if !keeps_lengths || !keeps_cut_axes {
        return Err(Error::invalid(format!(
            "a block of shape {:?} gave a result of shape {result_shape:?}, which does not keep the axes that are not whole",
            block.shape
        )));
    }

    for (axis, &origin) in origins.iter().enumerate() {
        if let Some(origin) = origin {
            place.start[axis] = block.start[origin];
            place.whole_shape[axis] = input_shape[origin];
        }
    }
    Ok(place)
}
