//! Telling which of the image's axes those of a field map are, and putting it on the grid that is solved on.

use crate::mri::{Axis, AxisNames, ImageLayout};
use crate::{Error, NDArray, Result};

/// A map that could vary along several of these axes is taken to vary along the first.
const LIKELIEST_FIRST: [Axis; 6] = [Axis::Slice, Axis::Rep, Axis::Time, Axis::Echo, Axis::Set, Axis::Other];

/// `hertz` with all the axes of coil images of `layout`, and their size before the `crop`. What it does not cover is NaN.
///
/// Its own axes are some of the image's, in the `sequence` of these positions.
pub(crate) fn on_image_grid(
    hertz: NDArray<f32>,
    sequence: &[usize],
    layout: &ImageLayout,
    crop: Option<[usize; 3]>,
) -> Result<NDArray<f32>> {
    let whole = layout.clone().with_len(Axis::Coil, 1).with_len(Axis::Map, 1);
    let cropped = whole.clone().cropped(crop);
    for image in [&cropped, &whole] {
        if let Some(axes) = axes_of(hertz.shape(), sequence, image) {
            return uncropped(&with_all_axes(hertz, &axes, image)?, &whole);
        }
    }
    Err(misfit(hertz.shape(), sequence, &cropped))
}

/// The error for a map of `shape` that does not fit coil `images`, whose axes it would have in the `sequence` of these positions.
pub(crate) fn misfit(shape: &[usize], sequence: &[usize], images: &ImageLayout) -> Error {
    let mut lengths = Vec::new();
    let mut names = Vec::new();
    for &axis in sequence {
        let name = images.axes.as_slice()[axis];
        if images.shape[axis] > 1 && !matches!(name, Axis::Coil | Axis::Map) {
            lengths.push(images.shape[axis]);
            names.push(name);
        }
    }
    Error::invalid(format!(
        "a field map of shape {shape:?} is not on the grid of the image, which has the shape {lengths:?} with axes {}; \
         resample the map, or set the image's size, as with --size",
        AxisNames::listed(&names)
    ))
}

/// Which axis of the `image` each axis longer than 1 of a map of `shape` is, if it fits. It must have all those of space.
fn axes_of(shape: &[usize], sequence: &[usize], image: &ImageLayout) -> Option<Vec<usize>> {
    let names = image.axes.as_slice();
    let lengths: Vec<usize> = shape.iter().copied().filter(|&len| len != 1).collect();
    let fitting = |others: &[usize]| {
        let is_taken = |axis: &usize| image.shape[*axis] > 1 && (names[*axis].is_spatial() || others.contains(axis));
        let axes: Vec<usize> = sequence.iter().copied().filter(is_taken).collect();
        axes.iter().map(|&axis| image.shape[axis]).eq(lengths.iter().copied()).then_some(axes)
    };

    // A map with a place for every axis says which it has.
    if shape.len() == sequence.len() {
        let long_axes: Vec<usize> =
            (0..shape.len()).filter(|&place| shape[place] > 1).map(|place| sequence[place]).collect();
        if let Some(axes) = fitting(&long_axes) {
            return Some(axes);
        }
    }

    let mut optional = Vec::new();
    for name in LIKELIEST_FIRST {
        optional.extend((0..names.len()).filter(|&axis| names[axis] == name && image.shape[axis] > 1));
    }
    // Each bit of a choice says whether the map has one of those axes.
    for choice in 0..1usize << optional.len() {
        let chosen: Vec<usize> =
            (0..optional.len()).filter(|bit| (choice >> bit) & 1 == 1).map(|bit| optional[bit]).collect();
        if let Some(axes) = fitting(&chosen) {
            return Some(axes);
        }
    }
    None
}

/// `hertz`, whose axes longer than 1 are these `axes` of the `image`, with all of the image's axes in their order.
fn with_all_axes(hertz: NDArray<f32>, axes: &[usize], image: &ImageLayout) -> Result<NDArray<f32>> {
    let mut permutation: Vec<usize> = (0..axes.len()).collect();
    permutation.sort_by_key(|&place| axes[place]);
    let mut shape = vec![1; image.shape.len()];
    for &axis in axes {
        shape[axis] = image.shape[axis];
    }
    hertz.squeeze().permute(&permutation)?.reshape(shape)
}

/// `hertz` with the size in space of the `whole` image. That undoes what [`cropped`](crate::mri::finish::cropped) does.
fn uncropped(hertz: &NDArray<f32>, whole: &ImageLayout) -> Result<NDArray<f32>> {
    let mut shape = hertz.shape().to_vec();
    for axis in whole.axes.spatial() {
        shape[axis] = whole.shape[axis];
    }

    let mut on_grid = NDArray::full(&shape, f32::NAN)?;
    let mut source = hertz.view();
    let mut target = on_grid.view_mut();
    for (axis, (&own_len, &len)) in hertz.shape().iter().zip(&shape).enumerate() {
        if own_len < len {
            let start = (len - own_len) / 2;
            target = target.slice(axis, start..start + own_len)?;
        } else {
            let start = own_len / 2 - len / 2;
            source = source.slice(axis, start..start + len)?;
        }
    }
    target.assign(source)?;
    Ok(on_grid)
}
