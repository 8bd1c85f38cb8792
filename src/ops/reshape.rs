//! Giving arrays another shape: by a view where one can, and otherwise by a copy.

use crate::layout::{Extents, aligned_len, broadcast_shapes, element_count};
use crate::{ArrayRef, Element, Error, NDArray, Result, Shape, View};

/// Which axis of a [`meshgrid`] each vector runs along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Indexing {
    /// The first vector runs along the rows of a picture, which is axis 1, and the second down its columns. Any others have their own
    /// axes. This is NumPy's default.
    Xy,
    /// Each vector runs along the axis that has its number.
    Ij,
}

/// Views that repeat each of `vectors` over the grid that has an axis for each. Nothing is copied.
///
/// ```
/// use larmor::ops::{self, Indexing};
/// let x = ops::arange(0, 3, 1).eval()?;
/// let y = ops::arange(0, 20, 10).eval()?;
/// let grid = ops::meshgrid(&[&x, &y], Indexing::Xy)?;
/// assert_eq!((&grid[0] + &grid[1]).eval()?.to_vec()?, [0, 1, 2, 10, 11, 12]);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// # Errors
/// If a vector has more or fewer axes than one, or the grid has more elements than an `isize` counts.
pub fn meshgrid<'a, T: Element>(vectors: &[&'a ArrayRef<T>], indexing: Indexing) -> Result<Vec<View<'a, T>>> {
    let mut axes: Vec<usize> = (0..vectors.len()).collect();
    if indexing == Indexing::Xy && vectors.len() > 1 {
        axes.swap(0, 1);
    }

    let mut lines = Vec::new();
    for (vector, axis) in vectors.iter().zip(axes) {
        if vector.rank() != 1 {
            return Err(Error::invalid(format!("a grid is made of vectors, and one has shape {:?}", vector.shape())));
        }
        let mut shape = vec![1; vectors.len()];
        shape[axis] = vector.len();
        lines.push(vector.view().reshape(shape)?);
    }
    broadcast_together(lines)
}

/// Views that repeat each of `arrays` to fill the shape that they all broadcast to. Nothing is copied.
///
/// For arrays of several types, find the shape with [`broadcast_shapes`] and give it to [`View::broadcast`].
///
/// # Errors
/// If the shapes do not broadcast, or the common one has more elements than an `isize` counts.
pub fn broadcast_arrays<'a, T: Element>(arrays: &[&'a ArrayRef<T>]) -> Result<Vec<View<'a, T>>> {
    broadcast_together(arrays.iter().map(|array| array.view()).collect())
}

fn broadcast_together<T: Element>(views: Vec<View<T>>) -> Result<Vec<View<T>>> {
    let mut shape = Vec::new();
    for view in &views {
        shape = broadcast_shapes(&shape, view.shape())?;
    }
    views.into_iter().map(|view| view.broadcast(&shape)).collect()
}

/// Other shapes, with a copy where one is needed.
impl<T: Element> ArrayRef<T> {
    /// The elements in another shape: a view of this array if strides can express that, and otherwise a view that owns a copy. They
    /// are read and placed in that shape's order, as by NumPy's `reshape` with its `order`. [`View::reshape`] never copies.
    ///
    /// # Errors
    /// If the shape has another number of elements. Also if a copy is needed, and memory runs out or the array's GPU is lost.
    pub fn reshaped(&self, shape: impl Into<Shape>) -> Result<View<'_, T>> {
        let shape = shape.into();
        if element_count::<usize>(shape.lengths())? != self.len() {
            return Err(Error::shape_mismatch("reshape", self.shape(), shape.lengths()));
        }
        if let Ok(view) = self.view().reshape(shape.clone()) {
            return Ok(view);
        }
        Ok(self.to_order(shape.order())?.reshape(shape)?.into())
    }

    /// The elements along one axis, in row-major order of their indices. They are copied only if they must be.
    ///
    /// # Errors
    /// If a copy is needed, and memory runs out or the array's GPU is lost.
    #[doc(alias = "ravel")]
    pub fn flatten(&self) -> Result<View<'_, T>> {
        self.reshaped(self.len())
    }

    /// A new, row-major array, which has this one as often along each axis as `repetitions` says.
    ///
    /// The last of them is for the last axis. If there are fewer than axes, the first axes are not repeated. If there are more, the
    /// result has new axes in front.
    ///
    /// # Errors
    /// If memory runs out, or the array is on a GPU that is lost or whose limits the result exceeds.
    pub fn tile(&self, repetitions: impl Extents) -> Result<NDArray<T>> {
        let repetitions = repetitions.extents();
        let rank = self.rank().max(repetitions.len());

        // Each axis of the result is two: the slower counts the repetitions, and the faster is the array's own.
        let mut shape = Vec::new();
        let mut split_shape = Vec::new();
        let mut one_tile = Vec::new();
        for axis in 0..rank {
            let count = aligned_len(repetitions, rank, axis);
            let len = aligned_len(self.shape(), rank, axis);
            shape.push(element_count::<usize>(&[count, len])?);
            split_shape.extend([count, len]);
            one_tile.extend([1, len]);
        }

        let mut tiled = NDArray::zeros(shape)?;
        if let Some(device) = self.device() {
            tiled = tiled.on(&device);
        }
        if !tiled.is_empty() {
            tiled.view_mut().reshape(split_shape)?.assign(self.view().reshape(one_tile)?)?;
        }
        Ok(tiled)
    }
}
