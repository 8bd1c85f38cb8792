//! Filling the pixels that a field map has not measured, such as those outside the object.
//!
//! A constant would leave a step at the object's edge, and the blur that spreads beyond that edge would stay. So the map grows outwards,
//! a layer of pixels at a time, each of which gets the mean of its known neighbours.

use crate::mri::{Axis, AxisNames};
use crate::{NDArray, Result};

/// `hertz`, which has the image's `axes`, with each value that is not finite replaced. A slice without any value gets the mean of all.
pub(super) fn filled(hertz: &NDArray<f32>, axes: &AxisNames) -> Result<NDArray<f32>> {
    let space = [Axis::X, Axis::Y, Axis::Z].into_iter().filter_map(|axis| axes.position(axis)).collect();
    let grid = Grid { shape: hertz.shape(), space };
    let mut values = hertz.to_vec()?;
    let mut is_reached: Vec<bool> = values.iter().map(|value| value.is_finite()).collect();
    let known = || values.iter().filter(|value| value.is_finite()).map(|&value| f64::from(value));
    let overall_mean = (known().sum::<f64>() / known().count() as f64) as f32;

    let mut layer = Vec::new();
    for (pixel, is_reached) in is_reached.iter_mut().enumerate() {
        if !*is_reached && grid.neighbours(pixel).any(|neighbour| values[neighbour].is_finite()) {
            *is_reached = true;
            layer.push(pixel);
        }
    }
    while !layer.is_empty() {
        let means: Vec<f32> = layer.iter().map(|&pixel| grid.mean_around(pixel, &values)).collect();
        let mut next_layer = Vec::new();
        for (&pixel, mean) in layer.iter().zip(means) {
            values[pixel] = mean;
            for neighbour in grid.neighbours(pixel) {
                if !is_reached[neighbour] {
                    is_reached[neighbour] = true;
                    next_layer.push(neighbour);
                }
            }
        }
        layer = next_layer;
    }

    for value in values.iter_mut().filter(|value| !value.is_finite()) {
        *value = overall_mean;
    }
    NDArray::from_vec(hertz.shape(), values)
}

/// The pixels of a row-major array, by their numbers.
struct Grid<'a> {
    shape: &'a [usize],
    /// The axes of space, along which pixels are neighbours.
    space: Vec<usize>,
}

impl Grid<'_> {
    /// The pixels that share a face with `pixel`.
    fn neighbours(&self, pixel: usize) -> impl Iterator<Item = usize> {
        self.space.iter().flat_map(move |&axis| {
            let stride: usize = self.shape[axis + 1..].iter().product();
            let index = pixel / stride % self.shape[axis];
            let before = (index > 0).then(|| pixel - stride);
            let after = (index + 1 < self.shape[axis]).then(|| pixel + stride);
            before.into_iter().chain(after)
        })
    }

    /// The mean of the finite `values` among the neighbours of `pixel`.
    fn mean_around(&self, pixel: usize, values: &[f32]) -> f32 {
        let known = || self.neighbours(pixel).map(|neighbour| values[neighbour]).filter(|value| value.is_finite());
        known().sum::<f32>() / known().count() as f32
    }
}
