//! Where a block's result belongs in the whole result.

use crate::layout::Block;
use crate::{Error, Result};

/// For each axis of a result of `rank`, the input's independent axis that it is, if any.
///
/// With as many axes as the input, each is in its place. Otherwise those before the first whole axis count from the front,
/// and those after the last from the back.
pub(super) fn usual_axes(is_whole: &[bool], rank: usize) -> Vec<Option<usize>> {
    let own = is_whole.len();
    let leading = is_whole.iter().position(|&whole| whole).unwrap_or(own);
    let trailing = is_whole.iter().rposition(|&whole| whole).map_or(0, |last| own - 1 - last);
    let origin = |axis: usize| match axis {
        _ if rank == own => (!is_whole[axis]).then_some(axis),
        _ if axis < leading => Some(axis),
        _ => (rank - axis <= trailing).then(|| own - (rank - axis)),
    };
    (0..rank).map(origin).collect()
}

/// The start of the `result` of `block`, and the shape of all the results together.
pub(super) fn place(
    axes: &[Option<usize>],
    input_shape: &[usize],
    block: &Block,
    result: &[usize],
) -> Result<[Vec<usize>; 2]> {
    let is_cut = |axis: usize| block.shape[axis] < input_shape[axis];
    let fits = |(origin, &len): (&Option<usize>, &usize)| origin.is_none_or(|axis| block.shape.get(axis) == Some(&len));
    let keeps_cuts = (0..input_shape.len()).filter(|&axis| is_cut(axis)).all(|axis| axes.contains(&Some(axis)));
    if (0..input_shape.len()).all(|axis| !is_cut(axis)) {
        return Ok([vec![0; result.len()], result.to_vec()]);
    }
    if axes.len() != result.len() || !axes.iter().zip(result).all(fits) || !keeps_cuts {
        return Err(Error::invalid(format!(
            "a block of shape {:?} gave a result of shape {result:?}, which does not keep the axes that are not whole",
            block.shape
        )));
    }
    let along = |of: &[usize], otherwise: &dyn Fn(usize) -> usize| {
        axes.iter().enumerate().map(|(own, origin)| origin.map_or(otherwise(own), |axis| of[axis])).collect()
    };
    Ok([along(&block.start, &|_| 0), along(input_shape, &|own| result[own])])
}
