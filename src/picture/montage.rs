//! Lays the planes of an array side by side as *tiles*, and one after another as frames.

use crate::layout::axis_flags;
use crate::{ArrayRef, Element, Error, NDArray, Result, View};

/// The width over the height of a wide screen, which a montage comes close to.
const WANTED_ASPECT: f64 = 1.6;
/// How much the share of blank tiles counts, against the logarithm of the error in the aspect.
const BLANK_WEIGHT: f64 = 4.0;

/// An array seen as a series of tiles.
pub(super) struct Montage<'a, T> {
    /// The array with the plane's two axes last.
    tiles: View<'a, T>,
    /// The axis of the array that each axis of the tiles is.
    sequence: Vec<usize>,
}

/// A view of `array` with leading axes of length 1 added, if it has fewer than two.
fn with_two_axes<T: Element>(array: &ArrayRef<T>) -> Result<View<'_, T>> {
    let mut view = array.view();
    for _ in array.rank()..2 {
        view = view.insert_axis(0)?;
    }
    Ok(view)
}

/// The two longest axes of `array`, in their order.
fn longest_axes<T: Element>(array: &ArrayRef<T>) -> [usize; 2] {
    // Of axes of equal length, those that are fastest in memory are most likely an image's.
    let mut axes = array.raw().layout().fastest_first();
    axes.sort_by_key(|&axis| std::cmp::Reverse(array.shape()[axis]));
    [axes[0].min(axes[1]), axes[0].max(axes[1])]
}

impl<'a, T: Element> Montage<'a, T> {
    /// Makes a tile of each `plane` of `array`, by default that of its two longest axes. Tiles follow the order of memory.
    pub fn new(array: &'a ArrayRef<T>, plane: Option<[usize; 2]>) -> Result<Self> {
        if let Some(axis) = array.shape().iter().position(|&len| len == 0) {
            return Err(Error::EmptyAxis { axis, shape: array.shape().to_vec() });
        }
        let view = with_two_axes(array)?;
        let plane = plane.unwrap_or_else(|| longest_axes(&view));
        let is_in_plane = axis_flags(view.shape(), &plane)?;
        let slowest_first = view.raw().layout().fastest_first().into_iter().rev();
        let sequence: Vec<usize> = slowest_first.filter(|&axis| !is_in_plane[axis]).chain(plane).collect();
        Ok(Self { tiles: view.permute(&sequence)?, sequence })
    }

    /// Puts the axis of the frames first, and returns their number. By default it is the slowest that is longer than 1.
    pub fn animate(&mut self, axis: Option<usize>) -> Result<usize> {
        let others = &self.sequence[..self.sequence.len() - 2];
        let place = match axis {
            None => (0..others.len()).find(|&place| self.tiles.shape()[place] > 1),
            Some(axis) => others.iter().position(|&other| other == axis),
        };
        let Some(place) = place else {
            let Some(axis) = axis else { return Ok(1) };
            let reason = format!("axis {axis} cannot be the frames: the axes outside the plane are {others:?}");
            return Err(Error::invalid(reason));
        };

        let mut moved: Vec<usize> = (0..self.sequence.len()).collect();
        moved[..=place].rotate_right(1);
        self.sequence[..=place].rotate_right(1);
        self.tiles = self.tiles.clone().permute(&moved)?;
        Ok(self.tiles.shape()[0])
    }

    /// The array, arranged so that its row-major order is tile after tile, row after row.
    pub fn tiles(&self) -> &ArrayRef<T> {
        &self.tiles
    }

    /// Arranges `other`, which has the array's shape, as [`Self::tiles`] is.
    pub fn arrange<'b, U: Element>(&self, other: &'b ArrayRef<U>) -> Result<View<'b, U>> {
        with_two_axes(other)?.permute(&self.sequence)
    }

    /// The height and the width of a tile.
    pub fn tile_shape(&self) -> [usize; 2] {
        *self.tiles.shape().last_chunk().expect("there are two axes")
    }

    /// Places `pixels`, which follow [`Self::tiles`], in a grid in each of `frames`.
    pub fn assemble(&self, frames: usize, mut pixels: impl Iterator<Item = u8>) -> Result<NDArray<u8>> {
        let [height, width] = self.tile_shape();
        let count = self.tiles.len() / (frames * height * width);
        let across = self.tiles_across(count);
        let mut picture = NDArray::zeros([frames, count.div_ceil(across) * height, across * width])?;

        let frame_len = picture.len() / frames;
        for canvas in picture.host_mut()?.storage().chunks_mut(frame_len) {
            for tile in 0..count {
                let top = tile / across * height;
                let left = tile % across * width;
                for row in top..top + height {
                    let start = row * across * width + left;
                    for (slot, pixel) in canvas[start..start + width].iter_mut().zip(&mut pixels) {
                        *slot = pixel;
                    }
                }
            }
        }
        Ok(picture)
    }

    /// How many of `count` tiles stand in a row, so that the montage is close to a wide screen's shape, with few left
    /// blank.
    fn tiles_across(&self, count: usize) -> usize {
        let [height, width] = self.tile_shape();
        let badness = |across: usize| {
            let down = count.div_ceil(across);
            let aspect = (across * width) as f64 / (down * height) as f64;
            (aspect / WANTED_ASPECT).ln().abs() + BLANK_WEIGHT * (across * down - count) as f64 / count as f64
        };
        (1..=count).min_by(|&a, &b| badness(a).total_cmp(&badness(b))).unwrap_or(1)
    }
}
