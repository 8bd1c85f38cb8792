//! Lays the planes of an array side by side, and one after another.

use crate::layout::axis_flags;
use crate::{ArrayRef, Element, Error, NDArray, Result, View};

pub(super) struct Montage<'a, T> {
    /// The array with the plane's two axes last.
    tiles: View<'a, T>,
    /// Where each of those axes was.
    sequence: Vec<usize>,
}

fn with_two_axes<T: Element>(array: &ArrayRef<T>) -> Result<View<'_, T>> {
    (array.rank()..2).try_fold(array.view(), |view, _| view.insert_axis(0))
}

impl<'a, T: Element> Montage<'a, T> {
    pub fn new(array: &'a ArrayRef<T>, plane: Option<[usize; 2]>) -> Result<Self> {
        if let Some(axis) = array.shape().iter().position(|&len| len == 0) {
            return Err(Error::EmptyAxis { axis, shape: array.shape().to_vec() });
        }
        let view = with_two_axes(array)?;
        let plane = plane.unwrap_or_else(|| {
            // Of axes of equal length, those that are fastest in memory are most likely an image's.
            let mut axes = view.raw().layout().fastest_first();
            axes.sort_by_key(|&axis| std::cmp::Reverse(view.shape()[axis]));
            [axes[0].min(axes[1]), axes[0].max(axes[1])]
        });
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
            Some(axis) => Some(others.iter().position(|&other| other == axis).ok_or_else(|| {
                Error::invalid(format!("axis {axis} cannot be the frames: the axes outside the plane are {others:?}"))
            })?),
        };
        let Some(place) = place else { return Ok(1) };
        let mut moved: Vec<usize> = (0..self.sequence.len()).collect();
        moved[..=place].rotate_right(1);
        self.sequence[..=place].rotate_right(1);
        self.tiles = self.tiles.clone().permute(&moved)?;
        Ok(self.tiles.shape()[0])
    }

    /// Its row-major order is tile after tile, row after row.
    pub fn tiles(&self) -> &ArrayRef<T> {
        &self.tiles
    }

    /// `other`, which has the array's shape, arranged as [`Self::tiles`] is.
    pub fn arrange<'b, U: Element>(&self, other: &'b ArrayRef<U>) -> Result<View<'b, U>> {
        with_two_axes(other)?.permute(&self.sequence)
    }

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
            for (tile, row) in (0..count).flat_map(|tile| (0..height).map(move |row| (tile, row))) {
                let start = ((tile / across * height + row) * across + tile % across) * width;
                canvas[start..start + width].iter_mut().zip(&mut pixels).for_each(|(slot, pixel)| *slot = pixel);
            }
        }
        Ok(picture)
    }

    /// The count that comes closest to a wide screen's shape, with few tiles left blank.
    fn tiles_across(&self, count: usize) -> usize {
        let [height, width] = self.tile_shape();
        let badness = |across: usize| {
            let down = count.div_ceil(across);
            let aspect = (across * width) as f64 / (down * height) as f64;
            (aspect / 1.6).ln().abs() + 4.0 * (across * down - count) as f64 / count as f64
        };
        (1..=count).min_by(|&a, &b| badness(a).total_cmp(&badness(b))).unwrap_or(1)
    }
}
