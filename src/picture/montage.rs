//! Lays the planes of an array side by side.

use crate::layout::axis_flags;
use crate::{ArrayRef, Element, Error, NDArray, Result, View};

pub(super) struct Montage<'a, T> {
    /// The array with the plane's two axes last.
    tiles: View<'a, T>,
    height: usize,
    width: usize,
}

impl<'a, T: Element> Montage<'a, T> {
    pub fn new(array: &'a ArrayRef<T>, plane: Option<[usize; 2]>) -> Result<Self> {
        if let Some(axis) = array.shape().iter().position(|&len| len == 0) {
            return Err(Error::EmptyAxis { axis, shape: array.shape().to_vec() });
        }
        let mut view = array.view();
        while view.rank() < 2 {
            view = view.insert_axis(0)?;
        }
        let plane = plane.unwrap_or_else(|| {
            // Of axes of equal length, those that are fastest in memory are most likely an image's.
            let mut axes = view.raw().layout.fastest_first();
            axes.sort_by_key(|&axis| std::cmp::Reverse(view.shape()[axis]));
            [axes[0].min(axes[1]), axes[0].max(axes[1])]
        });
        let is_in_plane = axis_flags(view.shape(), &plane)?;
        let slowest_first = view.raw().layout.fastest_first().into_iter().rev();
        let sequence: Vec<usize> = slowest_first.filter(|&axis| !is_in_plane[axis]).chain(plane).collect();
        let [height, width] = plane.map(|axis| view.shape()[axis]);
        Ok(Self { tiles: view.permute(&sequence)?, height, width })
    }

    /// Its row-major order is tile after tile, row after row.
    pub fn tiles(&self) -> &ArrayRef<T> {
        &self.tiles
    }

    /// Places `pixels`, which follow [`Self::tiles`], in a grid.
    pub fn assemble(&self, mut pixels: impl Iterator<Item = u8>) -> Result<NDArray<u8>> {
        let (height, width) = (self.height, self.width);
        let count = self.tiles.len() / (height * width);
        let across = self.tiles_across(count);
        let mut picture = NDArray::zeros([count.div_ceil(across) * height, across * width])?;
        let canvas = picture.host_mut()?.storage();
        for (tile, row) in (0..count).flat_map(|tile| (0..height).map(move |row| (tile, row))) {
            let start = ((tile / across * height + row) * across + tile % across) * width;
            canvas[start..start + width].iter_mut().zip(&mut pixels).for_each(|(slot, pixel)| *slot = pixel);
        }
        Ok(picture)
    }

    /// The count that comes closest to a wide screen's shape, with few tiles left blank.
    fn tiles_across(&self, count: usize) -> usize {
        let badness = |across: usize| {
            let down = count.div_ceil(across);
            let aspect = (across * self.width) as f64 / (down * self.height) as f64;
            (aspect / 1.6).ln().abs() + 4.0 * (across * down - count) as f64 / count as f64
        };
        (1..=count).min_by(|&a, &b| badness(a).total_cmp(&badness(b))).unwrap_or(1)
    }
}
