//! What the code of a stencil's kernel depends on.
//!
//! A thread computes a *strip* of results, from one *block* of the window after another. A *side* is an axis, and a *tap* is one place
//! in the window. *Keys* are unsigned integers in the order of the elements.

use crate::ops::parameters::{Stride, Word};
use crate::ops::stencil::stage::ZeroWeights;

/// How the values under a window become one. All but the first two work on keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Combination {
    Copy,
    /// A weighted sum, whose weights may be complex.
    Sum {
        is_complex: bool,
        zeros: ZeroWeights,
    },
    Greatest,
    /// The median of a window that is one block, by a selection network.
    Network,
    /// The median, as the greatest key that no more than half of the window is below. It is built from its highest bit down.
    Bisection,
}

/// What the code knows of one side, and where its other numbers are among the parameters.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SideCode {
    /// The results of a thread. Only one side has more than 1.
    pub strip: usize,
    /// The taps of a block.
    pub block: usize,
    /// Whether there are several blocks, the last of which may reach beyond the window.
    pub has_blocks: bool,
    /// Whether the window never leaves the input.
    pub is_batch: bool,
    pub threads: Word,
    pub blocks: Word,
    pub size: Word,
    pub before: Word,
    pub input_len: Word,
    pub output_len: Word,
    pub input_stride: Stride,
    pub output_stride: Stride,
    pub weight_stride: Stride,
}

impl SideCode {
    /// The places along this side that a thread reads for one block.
    pub fn reads(&self) -> usize {
        self.block + self.strip - 1
    }
}

/// The recipe of the kernel.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct StencilKernel {
    /// The type of an element in WGSL.
    pub element: &'static str,
    pub combination: Combination,
    pub has_constant_border: bool,
    /// Whether the kernel does nothing unless the operand `unless` is 0.
    pub is_conditional: bool,
    pub sides: Vec<SideCode>,
}
