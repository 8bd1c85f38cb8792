//! Independent problems that lie side by side along one axis of an array, so that one dispatch serves them all.

use std::ops::Range;

use crate::ops::Axes;
use crate::{ArrayRef, Complex32, Device, Element, NDArray, Result};

/// How arrays divide into pieces that no operator mixes. A number for each piece is an array that broadcasts against them.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pieces {
    /// All of an array is one piece.
    One,
    /// There are `count` pieces along `axis`, and the solution has `rank` axes.
    Along { axis: usize, count: usize, rank: usize },
}

impl Pieces {
    /// One piece for each index on `axis` of `shape`.
    pub fn along(axis: usize, shape: &[usize]) -> Self {
        if shape[axis] == 1 { Self::One } else { Self::Along { axis, count: shape[axis], rank: shape.len() } }
    }

    /// The number of pieces.
    pub fn count(self) -> usize {
        match self {
            Self::One => 1,
            Self::Along { count, .. } => count,
        }
    }

    /// The axes that reduce a solution to a number for each piece.
    pub fn within(self) -> Axes {
        match self {
            Self::One => Axes::from(..),
            Self::Along { axis, rank, .. } => Axes::keep(all_but(axis, rank)),
        }
    }

    /// The shape of one piece of arrays of `shape`.
    pub fn shape_of_one(self, shape: &[usize]) -> Vec<usize> {
        let mut shape = shape.to_vec();
        if let Self::Along { axis, .. } = self {
            shape[axis] = 1;
        }
        shape
    }

    /// The shape of an array with one number for each piece.
    fn shape_of_numbers(self) -> Vec<usize> {
        match self {
            Self::One => Vec::new(),
            Self::Along { axis, count, rank } => (0..rank).map(|each| if each == axis { count } else { 1 }).collect(),
        }
    }

    /// A 0 for each piece, on `device`.
    pub fn zeros<T: Element>(self, device: &Device) -> Result<NDArray<T>> {
        Ok(NDArray::zeros(self.shape_of_numbers())?.on(device))
    }

    /// Makes an array that broadcasts against the pieces, from one of `values` for each.
    pub fn numbers(self, values: Vec<f32>) -> Result<NDArray<f32>> {
        NDArray::from_vec(self.shape_of_numbers(), values)
    }

    /// The Euclidean norm of each piece of `array`.
    pub fn norms(self, array: &ArrayRef<Complex32>) -> Result<Vec<f32>> {
        array.rss(self.within()).eval()?.to_vec()
    }

    /// The greatest of `sizes` for each piece. `sizes` may have length 1 on the pieces' axis.
    pub fn maxima(self, sizes: &ArrayRef<f32>) -> Result<Vec<f32>> {
        match self {
            Self::Along { axis, count, .. } if sizes.shape().get(axis) == Some(&count) => {
                sizes.max(all_but(axis, sizes.rank())).eval()?.to_vec()
            }
            _ => Ok(vec![sizes.max(..).item()?; self.count()]),
        }
    }

    /// Multiplies each piece of `array` by its factor.
    pub fn multiply(self, array: &mut ArrayRef<Complex32>, factors: Vec<f32>) -> Result<()> {
        if factors.iter().all(|&factor| factor == 1.0) {
            return Ok(());
        }
        if let [factor] = factors[..] {
            return array.update(|array| array * factor);
        }
        let factors = self.numbers(factors)?;
        array.update(|array| array * &factors)
    }

    /// Copies the pieces in `range`.
    pub fn copy(self, range: Range<usize>, from: &ArrayRef<Complex32>, to: &mut ArrayRef<Complex32>) -> Result<()> {
        match self {
            Self::One => to.assign(from),
            Self::Along { axis, .. } => {
                to.view_mut().slice(axis, range.clone())?.assign(from.view().slice(axis, range)?)
            }
        }
    }
}

/// The axes of an array of `rank` other than `axis`.
fn all_but(axis: usize, rank: usize) -> Vec<usize> {
    (0..rank).filter(|&other| other != axis).collect()
}
