//! Telling which of the coil images' axes those of the user's maps are.

use super::is_cfl;
use crate::io::Variable;
use crate::mri::{Axis, AxisNames, Dialect, ImageLayout};
use crate::{Error, Result};

/// The shape, with all the axes of the coil `images`, that `maps` have for a scan from a file of `dialect`.
pub(super) fn aligned(maps: &Variable, images: &ImageLayout, dialect: Option<Dialect>) -> Result<Vec<usize>> {
    if dialect.is_some_and(Dialect::is_made_of_readouts)
        && let Some(shape) = aligned_by_long_axes(maps, images)
    {
        check_slices(maps, images, &shape)?;
        return Ok(shape);
    }
    let mut lengths = maps.shape().to_vec();
    // A .cfl says which axis holds sets, and has lost its trailing axes of length 1.
    if has_barts_sets(maps) && lengths.len() < images.shape.len() {
        lengths.resize(images.shape.len(), 1);
    }
    images.axes.align_maps(&lengths, &images.shape)
}

/// A remark if `maps`, whose `aligned` shape has `axes`, were taken to have several sets. That axis may have been meant as slices.
pub(super) fn remark_on_sets(maps: &Variable, axes: &AxisNames, aligned: &[usize]) -> Option<String> {
    let sets = axes.len_of(Axis::Map, aligned);
    if sets == 1 || has_barts_sets(maps) {
        return None;
    }
    Some(format!("the maps, of shape {:?}, are taken to be {sets} sets, each of which gives an image", maps.shape()))
}

/// Whether `maps` are a `.cfl` with several sets where BART has them.
fn has_barts_sets(maps: &Variable) -> bool {
    is_cfl(maps) && AxisNames::bart(maps.shape().len()).len_of(Axis::Map, maps.shape()) > 1
}

/// The aligned shape by the axes of `maps` that are longer than 1. A scan of readouts has many of length 1, which files of maps leave out.
fn aligned_by_long_axes(maps: &Variable, images: &ImageLayout) -> Option<Vec<usize>> {
    let lengths: Vec<usize> = maps.shape().iter().copied().filter(|&len| len != 1).collect();
    if is_cfl(maps) {
        return matched(&lengths, images, has_barts_sets(maps));
    }
    matched(&lengths, images, false).or_else(|| matched(&lengths, images, true))
}

/// `lengths`, none of which is 1, each on the next axis of the `images` that has it. If it `has_sets`, the `map` axis takes any.
fn matched(lengths: &[usize], images: &ImageLayout, has_sets: bool) -> Option<Vec<usize>> {
    let mut lengths = lengths.iter().copied().peekable();
    let mut shape = Vec::new();
    for (&axis, &len) in images.axes.as_slice().iter().zip(&images.shape) {
        let is_required = len > 1 && (axis.is_spatial() || axis == Axis::Coil);
        if axis == Axis::Map && has_sets {
            shape.push(lengths.next()?);
        } else if is_required {
            shape.push(lengths.next_if_eq(&len)?);
        } else {
            shape.push(lengths.next_if_eq(&len).unwrap_or(1));
        }
    }
    lengths.next().is_none().then_some(shape)
}

/// Refuses `maps` that are for another number of slices, which would look like sets that all slices share.
fn check_slices(maps: &Variable, images: &ImageLayout, aligned: &[usize]) -> Result<()> {
    let sets = images.axes.len_of(Axis::Map, aligned);
    let slices = images.len_of(Axis::Slice);
    let is_stated = has_barts_sets(maps) || maps.shape().last() == Some(&1);
    if sets > 1 && images.axes.len_of(Axis::Slice, aligned) < slices && !is_stated {
        return Err(Error::invalid(format!(
            "maps of shape {:?} do not fit a scan of {slices} slices; if they are {sets} sets for all of its slices, give them a \
             last axis of length 1",
            maps.shape()
        )));
    }
    Ok(())
}
