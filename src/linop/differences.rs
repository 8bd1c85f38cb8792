//! Finite differences, which total variation is made of.

use std::ops::Range;

use super::{Array, Linop, Operator};
use crate::layout::axis_flags;
use crate::{Error, Result};

impl Linop<'_> {
    /// `x[i] - x[i - 1]` along each of `axes`, wrapping around. The result has a new first axis, with an entry for each.
    ///
    /// # Errors
    /// If there are no `axes`, one is named twice or is not in `shape`, or an axis has length 0.
    pub fn differences(shape: &[usize], axes: &[usize]) -> Result<Self> {
        axis_flags(shape, axes)?;
        if axes.is_empty() || shape.contains(&0) {
            return Err(Error::invalid(format!("there are no differences along the axes {axes:?} of shape {shape:?}")));
        }
        Ok(Self::built_in(Differences { output_shape: [&[axes.len()], shape].concat(), axes: axes.to_vec() }))
    }
}

/// The operator that takes the difference of neighbours along each of `axes`, and stacks the results.
struct Differences {
    /// The number of axes, and then the input's shape.
    output_shape: Vec<usize>,
    axes: Vec<usize>,
}

/// Some indices of an axis, and the index before each of them.
pub(super) struct Neighbours {
    pub later: Range<usize>,
    pub earlier: Range<usize>,
}

/// All the neighbours on an axis of length `len`: those inside it, and the pair that wraps around its ends.
pub(super) fn neighbours(len: usize) -> [Neighbours; 2] {
    [Neighbours { later: 1..len, earlier: 0..len - 1 }, Neighbours { later: 0..1, earlier: len - 1..len }]
}

impl Operator for Differences {
    fn input_shape(&self) -> &[usize] {
        &self.output_shape[1..]
    }

    fn output_shape(&self) -> &[usize] {
        &self.output_shape
    }

    fn forward(&self, image: &Array, differences: &mut Array) -> Result<()> {
        for (entry, &axis) in self.axes.iter().enumerate() {
            for Neighbours { later, earlier } in neighbours(image.shape()[axis]) {
                let difference = image.view().slice(axis, later.clone())? - image.view().slice(axis, earlier)?;
                differences.view_mut().index_axis(0, entry)?.slice(axis, later)?.assign(difference)?;
            }
        }
        Ok(())
    }

    fn adjoint(&self, differences: &Array, image: &mut Array) -> Result<()> {
        for (entry, &axis) in self.axes.iter().enumerate() {
            let along_axis = differences.view().index_axis(0, entry)?;
            for Neighbours { later, earlier } in neighbours(image.shape()[axis]) {
                let term = along_axis.view().slice(axis, earlier.clone())? - along_axis.view().slice(axis, later)?;
                let mut part = image.view_mut().slice(axis, earlier)?;
                if entry == 0 {
                    part.assign(term)?;
                } else {
                    part.update(|sum| sum + term)?;
                }
            }
        }
        Ok(())
    }

    fn name(&self) -> &str {
        "differences"
    }

    fn norm_bound(&self) -> Option<f32> {
        Some(2.0 * (self.axes.len() as f32).sqrt())
    }

    fn is_complex_linear(&self) -> bool {
        true
    }
}
