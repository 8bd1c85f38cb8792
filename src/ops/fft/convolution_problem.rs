//! One convolution, as both back ends are given it: loops, each with the strides of the four operands.

use super::Coupling;
use crate::layout::Loop;

// The place of each operand's stride in a loop.
pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;
pub(super) const MAPS: usize = 2;
pub(super) const WEIGHTS: usize = 3;
/// The number of strides in a loop.
pub(super) const OPERANDS: usize = 4;

/// A convolution for operands with given strides.
pub(super) struct Problem {
    /// The axes that are transformed, the input's fastest first.
    pub axes: Vec<TransformedAxis>,
    /// The loops over the images of a batch, which are convolved independently.
    pub batch: Vec<Loop>,
    /// The loops over the coils, whose images are summed at the end.
    pub coils: Vec<Loop>,
    /// The loop over the sets of coil maps.
    pub sets: Loop,
    pub coupled: Option<Coupled>,
}

/// The images that a matrix mixes at each frequency.
pub(super) struct Coupled {
    pub coupling: Coupling,
    /// The loop over those images. Its stride in the weights is that from one entry of a matrix to the next.
    pub along: Loop,
}

pub(super) struct TransformedAxis {
    /// The loop along the axis, over the image's own length.
    pub along: Loop,
    /// The length of the FFT, to which the image is padded with zeros.
    pub padded_len: usize,
}

impl Problem {
    /// How many images are convolved together, because they are coupled.
    pub fn members(&self) -> usize {
        self.coupled.as_ref().map_or(1, |coupled| coupled.coupling.members)
    }

    /// The loops over an image's lines along the first transformed axis.
    pub fn lines_along_first_axis(&self) -> Vec<Loop> {
        self.axes[1..].iter().map(|axis| axis.along.clone()).collect()
    }
}
