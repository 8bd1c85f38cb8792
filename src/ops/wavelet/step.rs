//! One level of a wavelet transform along one axis, as plain data for both back ends.
//!
//! Both directions turn pairs into pairs. A *pair* is two neighbouring samples on one side of the transform, and a
//! coarse coefficient with its detail on the other. Its two *members* are numbered 0 and 1.

use super::filters::filters;
use crate::array::RawRef;
use crate::layout::{Loop, axes_fastest_first, merged_loops};

// The place of each array in a step's strides.
pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Direction {
    /// From samples to coefficients.
    Forward,
    /// From coefficients to samples.
    Inverse,
}

impl Direction {
    /// Whether `array`, which is [`INPUT`] or [`OUTPUT`], holds samples rather than coefficients.
    #[inline(always)]
    pub fn has_samples_in(self, array: usize) -> bool {
        (array == INPUT) == (self == Self::Forward)
    }
}

/// One level along one axis, from one array to another.
pub(super) struct Step {
    /// The length of the axis.
    pub len: usize,
    /// The stride of the axis, in the input and in the output.
    pub strides: [isize; 2],
    /// The loops over the lines along the axis.
    pub lines: Vec<Loop>,
    /// Sample `i` is the signal's element `i + shift`, wrapped around.
    pub shift: usize,
    pub direction: Direction,
    /// The low-pass filter and the high-pass one.
    filters: [Vec<f32>; 2],
}

impl Step {
    /// Describes the step along `axis` for arrays with the layouts of `input` and `output`, which have one shape.
    pub fn new(
        input: &RawRef,
        output: &RawRef,
        axis: usize,
        moments: usize,
        shift: usize,
        direction: Direction,
    ) -> Self {
        let shape = input.shape();
        let strides = [input.layout().strides(), output.layout().strides()];
        let other_axes = axes_fastest_first(shape, &strides).into_iter().filter(|&other| other != axis);
        Self {
            len: shape[axis],
            strides: strides.map(|strides| strides[axis]),
            lines: merged_loops(shape, &strides, other_axes),
            shift,
            direction,
            filters: filters(moments).map(|filter| filter.into_iter().map(|tap| tap as f32).collect()),
        }
    }

    /// The length of each filter, which is the number of inputs that each result is a sum of.
    pub fn taps(&self) -> usize {
        self.filters[0].len()
    }

    /// The factor on input number `tap` in `member` of a pair of results.
    ///
    /// That input is member `tap % 2` of its pair, which is `tap / 2` after the first pair that the results depend on.
    pub fn factor(&self, member: usize, tap: usize) -> f32 {
        match self.direction {
            Direction::Forward => self.filters[member][tap],
            Direction::Inverse => self.filters[tap % 2][self.taps() - 2 - tap / 2 * 2 + member],
        }
    }

    /// How many pairs the first input pair that a pair of results depends on lies before the results' own number.
    pub fn lead(&self) -> usize {
        match self.direction {
            Direction::Forward => 0,
            Direction::Inverse => self.taps() / 2 - 1,
        }
    }
}
