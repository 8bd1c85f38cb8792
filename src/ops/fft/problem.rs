//! One FFT, as both back ends are given it.

use crate::array::RawRef;
use crate::layout::axes_fastest_first;

/// The layouts of a transform's arrays, by which its plan is found.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    pub shape: Vec<usize>,
    pub input_strides: Vec<isize>,
    pub output_strides: Vec<isize>,
    /// The transformed axes that are longer than 1, the output's fastest first.
    pub axes: Vec<usize>,
}

impl Problem {
    /// Describes the transform over `axes`, which `shape` has, or gives `None` if it would change nothing.
    pub fn new(shape: &[usize], [input, output]: [&[isize]; 2], axes: &[usize]) -> Option<Self> {
        let mut in_order = axes_fastest_first(shape, &[output]);
        in_order.retain(|axis| axes.contains(axis) && shape[*axis] > 1);
        if in_order.is_empty() || shape.contains(&0) {
            return None;
        }
        Some(Self {
            shape: shape.to_vec(),
            input_strides: input.to_vec(),
            output_strides: output.to_vec(),
            axes: in_order,
        })
    }
}

/// A transform between a real array that is not empty and its half spectrum, by which its plan is found.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct RealProblem {
    /// The shape of the real array.
    pub shape: Vec<usize>,
    pub real_strides: Vec<isize>,
    pub spectrum_strides: Vec<isize>,
    /// The axis along which the spectrum has no negative frequencies.
    pub halved_axis: usize,
    /// The other transformed axes that are longer than 1.
    pub other_axes: Vec<usize>,
    pub direction: RealDirection,
    /// The sign of the exponent. It is never centred.
    pub variant: Variant,
}

/// Which of the arrays of a [`RealProblem`] is the output.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum RealDirection {
    ToSpectrum,
    ToReal,
}

impl RealProblem {
    pub fn spectrum_shape(&self) -> Vec<usize> {
        halved(&self.shape, self.halved_axis)
    }
}

/// `shape` with only the frequencies from 0 upwards along `axis`.
pub(super) fn halved(shape: &[usize], axis: usize) -> Vec<usize> {
    let mut halved = shape.to_vec();
    halved[axis] = shape[axis] / 2 + 1;
    halved
}

/// The arrays of one transform, which may be one and the same.
pub(super) struct Operands<'a> {
    /// The input, or `None` if the transform is in place.
    pub separate_input: Option<&'a RawRef>,
    pub output: &'a mut RawRef,
}

impl Operands<'_> {
    pub fn input(&self) -> &RawRef {
        self.separate_input.unwrap_or(self.output)
    }
}

/// The direction and the centring, which vary between transforms of one [`Problem`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub inverse: bool,
    pub centered: bool,
}

impl Variant {
    /// The position of the origin along a line of `len`, in both the input and the output.
    pub fn origin(self, len: usize) -> usize {
        if self.centered { len / 2 } else { 0 }
    }
}
