//! One step of a stencil, as plain data for both back ends.
//!
//! A *stage* slides a *window* over its input, and combines the elements under it by a rule. Each place in the window is a *tap*. A
//! *side* is an axis as a kernel walks it: the axes that the window does not extend along are merged where they can be.

use crate::array::{RawArray, RawView, cast, with_dtype};
use crate::layout::Layout;
use crate::ops::Border;
use crate::{Complex32, Complex64, DType, Element, NDArray, Result};

/// The most taps in a window. The CPU's working memory grows with them, and a GPU's indices must not overflow.
pub(super) const MOST_TAPS: u64 = 1 << 26;

/// One slide of a window over an array.
pub(super) struct Stage<'a> {
    /// The window along each axis of the array.
    pub window: Vec<Reach>,
    pub rule: Rule<'a>,
    pub outside: Outside,
}

/// A window along one axis. Element `i` of the result has the `size` elements from `i - before` on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Reach {
    pub size: usize,
    pub before: usize,
}

/// How the elements under a window become one.
pub(super) enum Rule<'a> {
    /// The window has one tap, which is copied.
    Copy,
    /// The sum of the elements times their `weights`, which have the window's shape and the array's precision.
    Sum {
        weights: RawView<'a>,
        zeros: ZeroWeights,
    },
    Least,
    Greatest,
    /// The middle element, or the greater of the two in the middle.
    Median,
}

/// What a weight of 0 does with an element that is not finite.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum ZeroWeights {
    /// Nothing, as in SciPy's `convolve`.
    Skipped,
    /// It gives NaN, as in SciPy's filters along one axis.
    Multiplied,
}

/// What lies outside the input.
#[derive(Clone, Copy)]
pub(super) struct Outside {
    pub border: Border,
    /// Starts with the bytes of the element that takes the place of the zeros of [`Border::Zero`].
    pub constant: [u8; 16],
}

/// One axis of a kernel's loops, or several that have been merged.
pub(super) struct Side {
    /// The array's axis, unless the input and the output only correspond element for element along this side.
    pub axis: Option<usize>,
    pub reach: Reach,
    pub input_len: usize,
    pub input_stride: isize,
    pub output_len: usize,
    pub output_stride: isize,
}

impl Reach {
    /// The window along an axis of the batch.
    pub const NONE: Self = Self { size: 1, before: 0 };
}

impl Stage<'_> {
    /// The stage that copies an array of `rank` axes.
    pub fn copy(rank: usize) -> Self {
        Self { window: vec![Reach::NONE; rank], rule: Rule::Copy, outside: Outside::new(Border::Clamp, 0u8) }
    }

    pub fn taps(&self) -> usize {
        self.window.iter().map(|reach| reach.size).product()
    }
}

impl Rule<'_> {
    /// The sum with `weights` along one `axis` of `rank`. They are converted to `dtype`.
    pub fn sum_along(
        axis: usize,
        rank: usize,
        weights: &[Complex64],
        dtype: DType,
        zeros: ZeroWeights,
    ) -> Result<Self> {
        let mut shape = vec![1; rank];
        shape[axis] = weights.len();
        let weights = match dtype {
            DType::F32 => converted::<f32>(&shape, weights)?,
            DType::F64 => converted::<f64>(&shape, weights)?,
            DType::C32 => converted::<Complex32>(&shape, weights)?,
            _ => converted::<Complex64>(&shape, weights)?,
        };
        Ok(Self::Sum { weights: weights.into(), zeros })
    }
}

fn converted<T: Element>(shape: &[usize], values: &[Complex64]) -> Result<RawArray> {
    let elements = values.iter().map(|&value| cast(value)).collect();
    Ok(NDArray::<T>::from_vec(shape, elements)?.into_raw())
}

impl Outside {
    pub fn new<T: Element>(border: Border, value: T) -> Self {
        let mut constant = [0; 16];
        constant[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self { border, constant }
    }

    /// The outside of an array of `dtype`, to which `value` is converted.
    pub fn converting(border: Border, value: Complex64, dtype: DType) -> Self {
        with_dtype!(dtype, T => Self::new(border, cast::<_, T>(value)))
    }
}

impl Side {
    /// The sides of a slide of `window` from `input` to `output`, from the output's fastest on. There is at least one.
    pub fn all(window: &[Reach], input: &Layout, output: &Layout) -> Vec<Self> {
        let mut sides: Vec<Self> = Vec::new();
        for axis in output.fastest_first() {
            let input_len = input.shape()[axis];
            let output_len = output.shape()[axis];
            let is_batch = window[axis] == Reach::NONE && input_len == output_len;
            if is_batch && output_len == 1 {
                continue;
            }

            let side = Self {
                axis: (!is_batch).then_some(axis),
                reach: window[axis],
                input_len,
                input_stride: input.strides()[axis],
                output_len,
                output_stride: output.strides()[axis],
            };
            match sides.last_mut() {
                Some(inner) if inner.runs_on_into(&side) => {
                    inner.input_len *= input_len;
                    inner.output_len *= output_len;
                }
                _ => sides.push(side),
            }
        }

        if sides.is_empty() {
            let reach = Reach::NONE;
            sides.push(Self { axis: None, reach, input_len: 1, input_stride: 1, output_len: 1, output_stride: 1 });
        }
        sides
    }

    /// Whether both sides are of the batch, and a step along `outer` leads just to where this one ends.
    fn runs_on_into(&self, outer: &Self) -> bool {
        let len = self.output_len as isize;
        self.axis.is_none()
            && outer.axis.is_none()
            && self.input_stride.checked_mul(len) == Some(outer.input_stride)
            && self.output_stride.checked_mul(len) == Some(outer.output_stride)
    }
}
