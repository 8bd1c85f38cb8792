//! Reading the axes of the maps that `--maps` names.

use larmor::io::Variable;
use larmor::mri::{Axis, AxisNames, Dialect};
use larmor::{Error, Result};

use crate::input;

/// The shape, with all of the image's `axes`, that `maps` have for coil images of the shape `image`.
pub fn aligned(maps: &Variable, axes: &AxisNames, image: &[usize], dialect: Option<Dialect>) -> Result<Vec<usize>> {
    if dialect == Some(Dialect::Ismrmrd)
        && let Some(shape) = by_long_axes(maps, axes, image)
    {
        check_slices(maps, axes, image, &shape)?;
        return Ok(shape);
    }
    let mut lengths = maps.shape().to_vec();
    // A .cfl says which axis holds sets, and has lost its trailing axes of length 1.
    if has_barts_sets(maps) && lengths.len() < image.len() {
        lengths.resize(image.len(), 1);
    }
    axes.align_maps(&lengths, image)
}

/// An axis that was taken for sets may have been meant as slices, so the user is told.
pub fn remark_on_sets(maps: &Variable, axes: &AxisNames, aligned: &[usize]) -> Option<String> {
    let sets = axes.len_of(Axis::Map, aligned);
    (sets > 1 && !has_barts_sets(maps)).then(|| {
        format!("the maps, of shape {:?}, are taken to be {sets} sets, each of which gives an image", maps.shape())
    })
}

fn has_barts_sets(maps: &Variable) -> bool {
    input::is_cfl(maps) && AxisNames::bart(maps.shape().len()).len_of(Axis::Map, maps.shape()) > 1
}

/// ISMRMRD's many axes are mostly of length 1, and files of maps leave those out.
fn by_long_axes(maps: &Variable, axes: &AxisNames, image: &[usize]) -> Option<Vec<usize>> {
    let lengths = input::without_ones(maps.shape());
    if input::is_cfl(maps) {
        return matched(&lengths, axes, image, has_barts_sets(maps));
    }
    matched(&lengths, axes, image, false).or_else(|| matched(&lengths, axes, image, true))
}

/// `lengths`, none of which is 1, each on the next axis of the `image` that has it.
fn matched(lengths: &[usize], axes: &AxisNames, image: &[usize], has_sets: bool) -> Option<Vec<usize>> {
    let mut lengths = lengths.iter().copied().peekable();
    let mut shape = Vec::new();
    for (&axis, &len) in axes.as_slice().iter().zip(image) {
        shape.push(match axis {
            Axis::Map if has_sets => lengths.next()?,
            _ if len > 1 && (axis.is_spatial() || axis == Axis::Coil) => lengths.next_if_eq(&len)?,
            _ => lengths.next_if_eq(&len).unwrap_or(1),
        });
    }
    lengths.next().is_none().then_some(shape)
}

/// Maps for another number of slices look like sets that all slices share.
fn check_slices(maps: &Variable, axes: &AxisNames, image: &[usize], aligned: &[usize]) -> Result<()> {
    let sets = axes.len_of(Axis::Map, aligned);
    let slices = axes.len_of(Axis::Slice, image);
    let is_stated = has_barts_sets(maps) || maps.shape().last() == Some(&1);
    if sets > 1 && axes.len_of(Axis::Slice, aligned) < slices && !is_stated {
        return Err(Error::invalid(format!(
            "maps of shape {:?} do not fit a scan of {slices} slices; if they are {sets} sets for all of its slices, give them a \
             last axis of length 1",
            maps.shape()
        )));
    }
    Ok(())
}
