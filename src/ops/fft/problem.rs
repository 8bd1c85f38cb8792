//! One FFT, as both back ends are given it.

use crate::array::RawRef;

/// The layouts of a transform's arrays, by which its plan is found.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    pub shape: Vec<usize>,
    pub input_strides: Vec<isize>,
    pub output_strides: Vec<isize>,
    /// The transformed axes that are longer than 1, the output's fastest first.
    pub axes: Vec<usize>,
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
